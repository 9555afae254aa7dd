//! Runs CREATE, ALTER, DROP and COMMENT.
//!
//! A statement is a series of [`step`]s on the catalog. Between them, whatever reads or writes rows runs as a query.

mod alter;
mod columns;
mod constraint;
mod create;
mod definition;
pub(super) mod step;
mod view;

use tarn_planner::Identifier;
use tarn_planner::ddl::{Change, Ddl, IfExists, Kind, Name};
use tarn_storage::{self as storage, Entry, Relation};
use tarn_types::{Alteration, Result, SqlState, Type, Value};

pub use self::columns::check_views;
pub use self::definition::check_columns;
use self::step::{Step, column_position, lake_names, step};
use super::Outcome;
use super::catalog::lake_name;
use crate::session::Session;

pub async fn execute(session: &mut Session, ddl: Ddl, parameters: Vec<(Type, Value)>) -> Result<Outcome> {
    let tag = tag(&ddl);
    session.work().lock().check_not_read_only(tag)?;
    match ddl {
        Ddl::CreateTable(table) => return create::table(session, table, parameters).await,
        Ddl::CreateSchema { name, owner, if_exists } => {
            step(session, move |step| {
                let owner = step.role(&owner)?;
                let name = name.unwrap_or_else(|| step.work.roles().name(owner));
                step.notices.extend(step.work.create_schema_for(owner, &name, if_exists == IfExists::Skip)?);
                Ok(())
            })
            .await
        }
        Ddl::CreateView(view) => step(session, move |step| view::create(step, &view)).await,
        Ddl::CreateIndex(index) => step(session, move |step| constraint::create_index(step, &index)).await,
        Ddl::Alter { kind: Kind::Schema, name, change: Change::Rename(new), .. } => {
            step(session, move |step| step.work.rename_schema(lake_name(&name.name), &new)).await
        }
        Ddl::Alter { kind: Kind::Schema, name, change: Change::Owner(owner), .. } => {
            step(session, move |step| {
                step.role(&owner).and_then(|it| step.work.set_schema_owner(lake_name(&name.name), it))
            })
            .await
        }
        Ddl::Alter { kind, name, missing_ok, change } => {
            match step(session, move |step| target(step, kind, &name, missing_ok)).await? {
                Some(entry) => alter::relation(session, entry, change).await,
                None => Ok(()),
            }
        }
        Ddl::Drop { kind, names, missing_ok, cascade } => {
            step(session, move |step| drop(step, kind, &names, missing_ok, cascade)).await
        }
        Ddl::Comment { kind, name, text } => step(session, move |step| comment(step, kind, &name, text)).await,
        Ddl::CommentOnColumn { relation, column, text } => {
            step(session, move |step| comment_on_column(step, &relation, &column, text)).await
        }
    }?;
    Ok(Outcome::Done(tag))
}

fn tag(ddl: &Ddl) -> &'static str {
    match ddl {
        Ddl::CreateSchema { .. } => "CREATE SCHEMA",
        Ddl::CreateTable(table) if table.query.is_some() => "CREATE TABLE AS",
        Ddl::CreateTable(_) => "CREATE TABLE",
        Ddl::CreateView(_) => "CREATE VIEW",
        Ddl::CreateIndex(_) => "CREATE INDEX",
        Ddl::Alter { kind: Kind::Schema, .. } => "ALTER SCHEMA",
        Ddl::Alter { kind: Kind::Table, .. } => "ALTER TABLE",
        Ddl::Alter { kind: Kind::View, .. } => "ALTER VIEW",
        Ddl::Alter { kind: Kind::Index, .. } => "ALTER INDEX",
        Ddl::Drop { kind: Kind::Schema, .. } => "DROP SCHEMA",
        Ddl::Drop { kind: Kind::Table, .. } => "DROP TABLE",
        Ddl::Drop { kind: Kind::View, .. } => "DROP VIEW",
        Ddl::Drop { kind: Kind::Index, .. } => "DROP INDEX",
        Ddl::Comment { .. } | Ddl::CommentOnColumn { .. } => "COMMENT",
    }
}

/// A schema is no relation.
fn relation_kind(kind: Kind) -> Option<storage::Kind> {
    match kind {
        Kind::Schema => None,
        Kind::Table => Some(storage::Kind::Table),
        Kind::View => Some(storage::Kind::View),
        Kind::Index => Some(storage::Kind::Index),
    }
}

/// What an ALTER is to change. As in PostgreSQL, ALTER TABLE and ALTER INDEX also rename other relations.
fn target(step: &mut Step, kind: Kind, name: &Name, missing_ok: bool) -> Result<Option<Entry>> {
    match step.own_entry(name) {
        Ok(entry) if kind == Kind::View => entry.expect(storage::Kind::View).map(|()| Some(entry)),
        Err(error) if [SqlState::UNDEFINED_TABLE, SqlState::INVALID_SCHEMA_NAME].contains(&error.state) => {
            step.skip_if(missing_ok, error).map(|()| None)
        }
        found => found.map(Some),
    }
}

fn drop(step: &mut Step, kind: Kind, names: &[Name], missing_ok: bool, cascade: bool) -> Result<()> {
    let (names, schemas): (Vec<_>, Vec<_>) = names.iter().map(|name| (lake_names(name), lake_name(&name.name))).unzip();
    step.notices.extend(match relation_kind(kind) {
        Some(kind) => step.work.drop_relations(kind, &names, missing_ok, cascade)?,
        None => step.work.drop_schemas(&schemas, missing_ok, cascade)?,
    });
    Ok(())
}

fn comment(step: &mut Step, kind: Kind, name: &Name, text: Option<String>) -> Result<()> {
    let Some(kind) = relation_kind(kind) else { return step.work.comment_on_schema(lake_name(&name.name), text) };
    let entry = step.own_entry(name)?;
    entry.expect(kind)?;
    if kind != storage::Kind::Table {
        return step.work.comment(entry.oid, text);
    }
    let table = step.open_table(entry)?;
    alter::record(step, &table, &[Alteration::SetComment(text)])
}

fn comment_on_column(step: &mut Step, relation: &Name, column: &Identifier, comment: Option<String>) -> Result<()> {
    let entry = step.own_entry(relation)?;
    match step.work.open(entry)? {
        Relation::View(view) => view::comment_on_column(step, view, column, comment),
        Relation::Table(table) => {
            let column = column_position(&table, column)?;
            alter::record(step, &table, &[Alteration::SetColumnComment { column, comment }])
        }
    }
}
