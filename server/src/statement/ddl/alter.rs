//! ALTER TABLE and ALTER VIEW.

use std::collections::VecDeque;
use std::sync::Arc;

use tarn_expr::Expr;
use tarn_planner::Identifier;
use tarn_planner::ddl::{Action, Change, Constraint, Rule};
use tarn_storage::{Entry, Relation, Snapshot, TableHandle};
use tarn_types::{Alteration, Check, Error, Result, SqlState};

use super::constraint::{add_key, constraint_exists, new_check};
use super::definition::{check_properties, new_default};
use super::step::{Step, column_position, own_query, spelled, step};
use super::{columns, view};
use crate::session::Session;
use crate::statement::catalog::lake_name;
use crate::statement::dml::rewrite;
use crate::statement::query::Planner;
use crate::statement::upkeep::describe::no_property;

/// What is left to do once an action has done what it can in the catalog.
pub enum Sequel {
    /// The statement fails with the error if the query has a row.
    Verify {
        query: String,
        error: Error,
    },
    /// The table is to become `to`, which has no rows yet, with a new `row` for each of its own.
    Rewrite {
        from: TableHandle,
        to: Arc<Snapshot>,
        row: Vec<Expr>,
    },
    Action(Action),
}

pub async fn relation(session: &mut Session, entry: Entry, change: Change) -> Result<()> {
    let sequel = match change {
        Change::Rename(name) => return step(session, move |step| step.work.rename(entry.oid, &name)).await,
        Change::SetSchema(schema) => {
            return step(session, move |step| step.work.set_schema(&entry, lake_name(&schema))).await;
        }
        Change::Owner(owner) => {
            return step(session, move |step| step.role(&owner).and_then(|it| step.work.set_owner(&entry, it))).await;
        }
        Change::RenameColumn { column, name } => {
            let entry = entry.clone();
            step(session, move |step| rename_column(step, entry, &column, name)).await?
        }
        Change::Table(actions) => actions.into_iter().map(Sequel::Action).collect(),
    };
    let mut pending = VecDeque::from(sequel);
    while let Some(next) = pending.pop_front() {
        match next {
            Sequel::Verify { query, error } => {
                if Planner::new(session).start(own_query(query).await?, Vec::new()).await?.next().await?.is_some() {
                    return Err(error);
                }
            }
            Sequel::Rewrite { from, to, row } => {
                session.work().lock().require_outside_files(session.identity().current_user().oid, &from)?;
                let to = TableHandle { snapshot: to, ..from.clone() };
                let written = rewrite(session, from.clone(), to, row).await?;
                session.work().lock().write(&from, written.snapshot)?;
            }
            Sequel::Action(action) => {
                let entry = entry.clone();
                let sequels = step(session, move |step| act(step, &step.open_table(entry)?, action)).await?;
                sequels.into_iter().rev().for_each(|sequel| pending.push_front(sequel));
            }
        }
    }
    Ok(())
}

fn rename_column(step: &mut Step, entry: Entry, column: &Identifier, name: String) -> Result<Vec<Sequel>> {
    match step.work.open(entry)? {
        Relation::Table(table) => columns::rename(step, &table, column, name),
        Relation::View(view) => view::rename_column(step, view, column, &name).map(|()| Vec::new()),
    }
}

fn act(step: &mut Step, table: &TableHandle, action: Action) -> Result<Vec<Sequel>> {
    let alterations = match action {
        Action::AddColumn { column, constraints, if_exists } => {
            return columns::add(step, table, &column, constraints, if_exists);
        }
        Action::DropColumn { column, missing_ok, cascade } => {
            return columns::drop(step, table, &column, missing_ok, cascade);
        }
        Action::SetType { column, ty, precision, using } => {
            return columns::set_type(step, table, &column, ty, precision, using);
        }
        Action::SetNullable { column, nullable } => return columns::set_nullable(step, table, &column, nullable),
        Action::AddConstraint(constraint) => return add_constraint(step, table, constraint),
        Action::SetDefault { column, default } => {
            let column = column_position(table, &column)?;
            let default = new_default(step, &table.snapshot.fields()[column], default.as_ref())?;
            vec![Alteration::SetDefault { column, default }]
        }
        Action::SetComment { column, comment } => {
            vec![Alteration::SetColumnComment { column: column_position(table, &column)?, comment: Some(comment) }]
        }
        Action::DropConstraint { name, missing_ok } => drop_constraint(step, table, name, missing_ok)?,
        Action::RenameConstraint { name, new_name } => rename_constraint(step, table, name, new_name)?,
        Action::SetProperties(properties) => {
            check_properties(properties.keys())?;
            vec![Alteration::SetProperties(properties)]
        }
        Action::UnsetProperties { keys, missing_ok } => unset_properties(table, keys, missing_ok)?,
    };
    record(step, table, &alterations).map(|()| Vec::new())
}

pub fn altered(step: &Step, table: &TableHandle, alterations: &[Alteration]) -> Result<Arc<Snapshot>> {
    step.work.check_can_write(table, "ALTER TABLE")?;
    alterations.iter().try_fold(Arc::clone(&table.snapshot), |snapshot, alteration| snapshot.alter(alteration))
}

/// Makes alterations that leave the rows alone.
pub fn record(step: &mut Step, table: &TableHandle, alterations: &[Alteration]) -> Result<()> {
    if alterations.is_empty() {
        return Ok(());
    }
    let snapshot = altered(step, table, alterations)?;
    step.work.write(table, snapshot)
}

/// Fails with `error` if any row meets the condition.
pub fn unless_any(table: &TableHandle, condition: &str, error: Error) -> Sequel {
    Sequel::Verify { query: format!("SELECT 1 FROM {} WHERE {condition} LIMIT 1", spelled(table)), error }
}

fn add_constraint(step: &mut Step, table: &TableHandle, constraint: Constraint) -> Result<Vec<Sequel>> {
    add_key(step, table, &constraint)?;
    let not_null = |column| Sequel::Action(Action::SetNullable { column, nullable: false });
    Ok(match constraint.rule {
        Rule::NotNull(column) => vec![not_null(column)],
        Rule::PrimaryKey(columns) => columns.into_iter().map(not_null).collect(),
        Rule::Unique(_) | Rule::ForeignKey { .. } => Vec::new(),
        Rule::Check(condition) => {
            let check =
                new_check(step, &table.name, table.snapshot.definition(), constraint.name.as_deref(), &condition)?;
            let name = &check.name;
            if key_named(step, table, name).is_some() {
                return Err(constraint_exists(&table.name, name));
            }
            let message = format!("check constraint \"{name}\" of relation \"{}\" is violated by some row", table.name);
            let verify =
                unless_any(table, &format!("NOT ({})", check.sql), Error::new(SqlState::CHECK_VIOLATION, message));
            record(step, table, &[Alteration::AddCheck(check)])?;
            vec![verify]
        }
    })
}

fn key_named(step: &Step, table: &TableHandle, name: &str) -> Option<u32> {
    let key = step.work.keys(table.oid).into_iter().find(|handle| handle.key.is_constraint() && handle.name == name);
    key.map(|key| key.oid)
}

fn check_named<'t>(table: &'t TableHandle, name: &str) -> Option<&'t Check> {
    table.snapshot.definition().checks.iter().find(|check| check.name == name)
}

fn no_constraint(table: &TableHandle, name: &str) -> Error {
    let message = format!("constraint \"{name}\" of relation \"{}\" does not exist", table.name);
    Error::new(SqlState::UNDEFINED_OBJECT, message)
}

fn drop_constraint(step: &mut Step, table: &TableHandle, name: String, missing_ok: bool) -> Result<Vec<Alteration>> {
    match key_named(step, table, &name) {
        Some(key) => step.work.drop_key(key)?,
        None if check_named(table, &name).is_some() => return Ok(vec![Alteration::DropCheck { name }]),
        None => step.skip_if(missing_ok, no_constraint(table, &name))?,
    }
    Ok(Vec::new())
}

fn rename_constraint(step: &mut Step, table: &TableHandle, name: String, new: String) -> Result<Vec<Alteration>> {
    if key_named(step, table, &new).is_some() || check_named(table, &new).is_some() {
        return Err(constraint_exists(&table.name, &new));
    }
    if let Some(key) = key_named(step, table, &name) {
        return step.work.rename(key, &new).map(|()| Vec::new());
    }
    let sql = check_named(table, &name).ok_or_else(|| no_constraint(table, &name))?.sql.clone();
    Ok(vec![Alteration::DropCheck { name }, Alteration::AddCheck(Check { name: new, sql })])
}

fn unset_properties(table: &TableHandle, keys: Vec<String>, missing_ok: bool) -> Result<Vec<Alteration>> {
    check_properties(keys.iter())?;
    let properties = &table.snapshot.definition().properties;
    if let Some(key) = keys.iter().find(|key| !missing_ok && !properties.contains_key(*key)) {
        return Err(no_property(&table.name, key));
    }
    Ok(vec![Alteration::UnsetProperties(keys)])
}
