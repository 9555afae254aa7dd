//! Checks, which are enforced, and keys and indexes, which are only recorded.

use std::collections::HashSet;

use tarn_planner::Identifier;
use tarn_planner::ddl::{
    Condition, Constraint, CreateIndex, Expression, IfExists, Name, Role, Rule, bind_row_expression,
};
use tarn_storage::{Key, KeyKind, TableHandle};
use tarn_types::{Check, Error, Field, Privileges, Result, SqlState, TableDefinition};

use super::step::{Step, column_names, column_position};

/// Binds a condition, and gives it the name that PostgreSQL would if it has none.
pub fn new_check(
    step: &Step,
    table: &str,
    definition: &TableDefinition,
    name: Option<&str>,
    condition: &Expression,
) -> Result<Check> {
    let fields: Vec<_> = definition.columns.iter().map(|column| Field::new(&column.name, column.ty.clone())).collect();
    bind_row_expression(condition, Role::Check, table, &fields, &step.environment)?;
    let columns: Vec<_> = fields.iter().map(|field| field.name.as_str()).collect();
    let condition = Condition::new(condition.clone());
    let taken: HashSet<_> = definition.checks.iter().map(|check| check.name.to_ascii_lowercase()).collect();
    let is_taken = |name: &str| taken.contains(&name.to_ascii_lowercase());
    let stem = match (name, &condition.reads(&columns)[..]) {
        (Some(name), _) if is_taken(name) => return Err(constraint_exists(table, name)),
        (Some(name), _) => name.to_owned(),
        (None, &[column]) => format!("{table}_{}_check", columns[column]),
        (None, _) => format!("{table}_check"),
    };
    let (mut name, mut number) = (stem.clone(), 0);
    while is_taken(&name) {
        number += 1;
        name = format!("{stem}{number}");
    }
    Ok(Check { name, sql: condition.text(&columns, &columns) })
}

pub fn constraint_exists(table: &str, name: &str) -> Error {
    Error::new(SqlState::DUPLICATE_OBJECT, format!("constraint \"{name}\" for relation \"{table}\" already exists"))
}

/// Records a constraint if it is a key.
pub fn add_key(step: &mut Step, table: &TableHandle, Constraint { name, rule }: &Constraint) -> Result<()> {
    let (kind, columns) = match rule {
        Rule::NotNull(_) | Rule::Check(_) => return Ok(()),
        Rule::PrimaryKey(columns) => (KeyKind::PrimaryKey, columns),
        Rule::Unique(columns) => (KeyKind::Unique, columns),
        Rule::ForeignKey { columns, table, referenced } => {
            (foreign_key(step, table, referenced, columns.len())?, columns)
        }
    };
    if let Some(check) = table.snapshot.definition().checks.iter().find(|check| Some(&check.name) == name.as_ref()) {
        return Err(constraint_exists(&table.name, &check.name));
    }
    record(step, table, name.as_deref(), Key { kind, columns: key_columns(table, columns)? })
}

pub fn record(step: &mut Step, table: &TableHandle, name: Option<&str>, key: Key) -> Result<()> {
    let (kind, fate) = match key.kind {
        KeyKind::PrimaryKey => ("primary key", "not enforced"),
        KeyKind::Unique => ("unique constraint", "not enforced"),
        KeyKind::ForeignKey { .. } => ("foreign key", "not enforced"),
        KeyKind::Index { unique: true } => ("unique index", "neither built nor enforced"),
        KeyKind::Index { unique: false } => ("index", "not built"),
    };
    let name = step.work.create_key(table, name, key)?;
    step.notice(format!("{kind} \"{name}\" is recorded but {fate}"));
    Ok(())
}

fn key_columns(table: &TableHandle, columns: &[Identifier]) -> Result<Vec<String>> {
    let (names, mut found) = (column_names(table), Vec::new());
    for column @ Identifier { name, .. } in columns {
        let missing =
            || Error::new(SqlState::UNDEFINED_COLUMN, format!("column \"{name}\" named in key does not exist"));
        let own = names[column.position(&names).ok_or_else(missing)?].to_owned();
        if found.contains(&own) {
            return Err(Error::new(SqlState::DUPLICATE_COLUMN, format!("column \"{name}\" appears twice in a key")));
        }
        found.push(own);
    }
    Ok(found)
}

fn foreign_key(step: &mut Step, table: &Name, columns: &[Identifier], width: usize) -> Result<KeyKind> {
    let table = step.table(table, Privileges::REFERENCES)?;
    let referenced_columns = if columns.is_empty() {
        let primary = step.work.keys(table.oid).into_iter().find(|handle| handle.key.kind == KeyKind::PrimaryKey);
        let message = format!("there is no primary key for referenced table \"{}\"", table.name);
        primary.ok_or_else(|| Error::new(SqlState::UNDEFINED_OBJECT, message))?.key.columns
    } else {
        key_columns(&table, columns)?
    };
    if referenced_columns.len() != width {
        let message = "number of referencing and referenced columns for foreign key disagree";
        return Err(Error::new(SqlState::INVALID_FOREIGN_KEY, message));
    }
    Ok(KeyKind::ForeignKey { references: table.oid, referenced_columns })
}

pub fn create_index(step: &mut Step, index: &CreateIndex) -> Result<()> {
    let table = step.own_table(&index.table)?;
    let (fields, names) = (table.snapshot.fields(), column_names(&table));
    let predicate = index.predicate.iter().map(|predicate| (predicate, Role::Where));
    for (expression, role) in index.keys.iter().map(|key| (key, Role::IndexKey)).chain(predicate) {
        bind_row_expression(expression, role, &table.name, fields, &step.environment)?;
    }
    index.included.iter().try_for_each(|column| column_position(&table, column).map(drop))?;
    let columns = index.keys.iter().map(|key| {
        let column = key.as_column().and_then(|column| column.position(&names));
        column.map_or(key.text(), |position| names[position]).to_owned()
    });
    // The record has no room for a predicate, and must not claim that all the rows are unique.
    let kind = KeyKind::Index { unique: index.unique && index.predicate.is_none() };
    match record(step, &table, index.name.as_deref(), Key { kind, columns: columns.collect() }) {
        Err(error) if error.state == SqlState::DUPLICATE_TABLE => {
            step.skip_if(index.if_exists == IfExists::Skip, error)
        }
        other => other,
    }
}
