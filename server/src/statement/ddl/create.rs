//! CREATE TABLE in all its forms.

use std::sync::Arc;

use tarn_planner::ddl::{CreateTable, Format, IfExists, OnCommit, table_fields};
use tarn_planner::logical::Query;
use tarn_storage::{self as storage, Place, TableHandle};
use tarn_types::{ColumnDefinition, Declared, Error, Field, Result, SqlState, TableDefinition, Type, Value};

use super::constraint;
use super::definition::{Declaration, declare};
use super::step::{Step, lake_names, step_aside};
use crate::session::Session;
use crate::statement::Outcome;
use crate::statement::catalog::table_format;
use crate::statement::dml::write_query;

pub async fn table(
    session: &mut Session,
    statement: Box<CreateTable>,
    parameters: Vec<(Type, Value)>,
) -> Result<Outcome> {
    let tag = if statement.query.is_some() { "CREATE TABLE AS" } else { "CREATE TABLE" };
    let (rows, mut work, planner) = step_aside(session, move |step| create(step, &statement, &parameters)).await?;
    let outcome = match rows {
        Some((table, query)) => {
            let written = write_query(session, planner, table.clone(), query).await?;
            work.write(&table, written.snapshot)?;
            Outcome::Counted("SELECT", written.rows)
        }
        None => Outcome::Done(tag),
    };
    *session.work().lock() = work;
    Ok(outcome)
}

/// Gives the table and the query that is to fill it, if there is one.
fn create(
    step: &mut Step,
    statement: &CreateTable,
    parameters: &[(Type, Value)],
) -> Result<Option<(TableHandle, Query)>> {
    let (schema, name) = lake_names(&statement.name);
    let place = step.work.place(schema, name.name, statement.temporary)?;
    if let Some(notice) = place.skip_notice().filter(|_| statement.if_exists == IfExists::Skip) {
        step.notices.push(notice);
        return Ok(None);
    }
    let query =
        statement.query.as_ref().map(|query| tarn_planner::bind(query, &step.environment, parameters)).transpose()?;
    if statement.format == Format::Delta && !statement.options.is_empty() {
        return Err(Error::unsupported("OPTIONS on a Delta table").hint("Use TBLPROPERTIES."));
    }
    let is_text = matches!(statement.format, Format::Csv | Format::Json);
    let table = match (&statement.location, &statement.elements, &statement.query) {
        (Some(location), elements, None) if elements.is_none() || is_text => attach(step, &place, statement, location)?,
        _ => define(step, &place, statement, query.as_ref())?,
    };
    if let Some(action) = statement.on_commit {
        let action = match action {
            OnCommit::PreserveRows => storage::OnCommit::PreserveRows,
            OnCommit::DeleteRows => storage::OnCommit::DeleteRows,
            OnCommit::Drop => storage::OnCommit::Drop,
        };
        step.work.set_on_commit(&table, action)?;
    }
    Ok(query.filter(|_| statement.with_data).map(|query| (table, query)))
}

fn attach(step: &mut Step, place: &Place, statement: &CreateTable, location: &str) -> Result<TableHandle> {
    if !statement.partition_by.is_empty() || !statement.properties.is_empty() || statement.comment.is_some() {
        return Err(Error::unsupported("PARTITIONED BY, TBLPROPERTIES or COMMENT on a table that is attached")
            .hint("Attach the table as it is, and then use ALTER TABLE or COMMENT ON."));
    }
    if statement.if_exists == IfExists::Replace && place.occupant.is_some() {
        return Err(Error::unsupported("replacing a table by one that is attached").hint("Drop the table first."));
    }
    let mut options = statement.options.clone();
    if statement.elements.is_some() {
        if !options.columns.is_empty() {
            return Err(Error::new(SqlState::SYNTAX_ERROR, "columns cannot be declared both in a list and in OPTIONS"));
        }
        (options.columns, options.declared) = (plain_columns(step, statement)?, Declared::Columns);
    }
    step.work.attach_table(place, table_format(statement.format), location, options)
}

/// Nothing is written to the table, so nothing could keep a constraint or fill in a default.
fn plain_columns(step: &mut Step, statement: &CreateTable) -> Result<Vec<Field>> {
    let Declaration { definition, constraints, copied_keys } = declare(step, statement, Vec::new())?;
    let is_plain = |column: &ColumnDefinition| *column == ColumnDefinition::new(&column.name, column.ty.clone());
    if !definition.columns.iter().all(is_plain) || definition.checks.len() + constraints.len() + copied_keys.len() > 0 {
        return Err(Error::unsupported("a constraint, default, comment or time precision on a column of text files")
            .hint("Give each column only a name and a type, or load the files into a table with COPY INTO."));
    }
    Ok(definition.columns.into_iter().map(|column| Field::new(column.name, column.ty)).collect())
}

fn define(step: &mut Step, place: &Place, statement: &CreateTable, query: Option<&Query>) -> Result<TableHandle> {
    if statement.format != Format::Delta {
        return Err(Error::unsupported("creating a table that is not a Delta table")
            .hint("Tarn writes only Delta tables. To attach files, give their LOCATION, with no query and, for Parquet, no columns."));
    }
    let declaration = declare(step, statement, query.map(table_fields).unwrap_or_default())?;
    let location = statement.location.as_deref();
    let table = match &place.occupant {
        Some(old) if statement.if_exists == IfExists::Replace => {
            step.work.require_owner(old)?;
            let old = step.open_table(old.clone())?;
            replace(step, old, location, &declaration.definition)?
        }
        _ => step.work.create_table(place, location, &declaration.definition)?,
    };
    for key in declaration.copied_keys {
        constraint::record(step, &table, None, key)?;
    }
    declaration.constraints.iter().try_for_each(|key| constraint::add_key(step, &table, key))?;
    Ok(table)
}

/// The table keeps its folder and its history. Its views go on to read the columns of the same names.
fn replace(
    step: &mut Step,
    old: TableHandle,
    location: Option<&str>,
    definition: &TableDefinition,
) -> Result<TableHandle> {
    step.work.check_can_write(&old, "CREATE TABLE")?;
    if let Some(location) = location
        && step.work.files(storage::TableFormat::Delta, location)?.snapshot.location() != old.snapshot.location()
    {
        let message = format!("cannot replace table \"{}\" at another location", old.name);
        return Err(Error::new(SqlState::INVALID_TABLE_DEFINITION, message).hint("Drop the table first."));
    }
    for key in step.work.keys(old.oid) {
        step.work.drop_key(key.oid)?;
    }
    super::columns::check_views(step, &old, definition)?;
    let snapshot = old.snapshot.replace(definition)?;
    step.work.write(&old, Arc::clone(&snapshot))?;
    Ok(TableHandle { snapshot, ..old })
}
