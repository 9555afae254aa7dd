//! From the clauses of CREATE TABLE to a table's definition.

use std::collections::HashSet;

use tarn_planner::Identifier;
use tarn_planner::ddl::{
    ColumnSpec, Constraint, CreateTable, Element, Expression, Like, Role, Rule, bind_row_expression,
};
use tarn_storage::{Key, KeyKind, Relation};
use tarn_types::{ColumnDefinition, Error, Field, Privileges, Result, SqlState, TableDefinition};

use super::constraint::new_check;
use super::step::Step;

/// PostgreSQL's limit.
const MAX_COLUMNS: usize = 1600;

/// A table as it is declared. Its keys are recorded in the catalog once it exists.
#[derive(Default)]
pub struct Declaration {
    pub definition: TableDefinition,
    pub constraints: Vec<Constraint>,
    pub copied_keys: Vec<Key>,
}

/// `fields` are those of the statement's query, if it has one.
pub fn declare(step: &mut Step, table: &CreateTable, fields: Vec<Field>) -> Result<Declaration> {
    let mut declaration = Declaration::default();
    declaration.definition.columns = named(fields, &table.column_names)?;
    let mut constraints = Vec::new();
    for element in table.elements.iter().flatten() {
        match element {
            Element::Column(column) => declaration.definition.columns.push(new_column(step, column)?),
            Element::Like(like) => copy(step, like, &mut declaration)?,
            Element::Constraint(constraint) => constraints.push(constraint),
        }
    }
    let definition = &mut declaration.definition;
    check_columns(definition.columns.iter().map(|column| column.name.as_str()))?;
    for constraint in constraints {
        match &constraint.rule {
            Rule::NotNull(column) => column_in(definition, column, "not-null constraint")?.nullable = false,
            Rule::Check(condition) => {
                let check = new_check(step, &table.name.name.name, definition, constraint.name.as_deref(), condition)?;
                definition.checks.push(check);
            }
            Rule::PrimaryKey(columns) => {
                for column in columns {
                    column_in(definition, column, "key")?.nullable = false;
                }
                // A foreign key of this very table may refer to it.
                declaration.constraints.insert(0, constraint.clone());
            }
            Rule::Unique(_) | Rule::ForeignKey { .. } => declaration.constraints.push(constraint.clone()),
        }
    }
    for column in &table.partition_by {
        let name = column_in(definition, column, "partition key")?.name.clone();
        definition.partition_by.push(name);
    }
    check_columns(definition.partition_by.iter().map(String::as_str))?;
    check_properties(table.properties.keys())?;
    (definition.properties, definition.comment) = (table.properties.clone(), table.comment.clone());
    Ok(declaration)
}

fn named(fields: Vec<Field>, names: &[String]) -> Result<Vec<ColumnDefinition>> {
    if names.len() > fields.len() {
        return Err(Error::new(SqlState::SYNTAX_ERROR, "too many column names were specified"));
    }
    let mut names = names.iter().cloned();
    Ok(fields.into_iter().map(|field| ColumnDefinition::new(names.next().unwrap_or(field.name), field.ty)).collect())
}

fn column_in<'d>(table: &'d mut TableDefinition, column: &Identifier, part: &str) -> Result<&'d mut ColumnDefinition> {
    let names: Vec<_> = table.columns.iter().map(|column| column.name.as_str()).collect();
    let position = column.position(&names).ok_or_else(|| {
        Error::new(SqlState::UNDEFINED_COLUMN, format!("column \"{}\" named in {part} does not exist", column.name))
    })?;
    Ok(&mut table.columns[position])
}

pub fn check_columns<'n>(mut names: impl ExactSizeIterator<Item = &'n str>) -> Result<()> {
    if names.len() > MAX_COLUMNS {
        return Err(Error::new(SqlState::TOO_MANY_COLUMNS, format!("tables can have at most {MAX_COLUMNS} columns")));
    }
    let mut seen = HashSet::new();
    names.find(|&name| !seen.insert(name)).map_or(Ok(()), |name| {
        Err(Error::new(SqlState::DUPLICATE_COLUMN, format!("column \"{name}\" specified more than once")))
    })
}

/// A check that came as a property would be neither bound nor tested on the rows that exist.
pub fn check_properties<'k>(mut keys: impl Iterator<Item = &'k String>) -> Result<()> {
    keys.find(|key| key.to_ascii_lowercase().starts_with("delta.constraints.")).map_or(Ok(()), |key| {
        Err(Error::unsupported(format!("changing the property \"{key}\""))
            .hint("Use ALTER TABLE with ADD CONSTRAINT or DROP CONSTRAINT."))
    })
}

pub fn new_column(step: &Step, column: &ColumnSpec) -> Result<ColumnDefinition> {
    let default = new_default(step, &Field::new(&column.name, column.ty.clone()), column.default.as_ref())?;
    let (name, ty, comment) = (column.name.clone(), column.ty.clone(), column.comment.clone());
    Ok(ColumnDefinition { name, ty, precision: column.precision.clone(), nullable: !column.not_null, default, comment })
}

/// Checks a default, and gives the text to store.
pub fn new_default(step: &Step, column: &Field, default: Option<&Expression>) -> Result<Option<String>> {
    let Some(default) = default.filter(|default| !default.is_null()) else { return Ok(None) };
    bind_row_expression(default, Role::Default(column), "", &[], &step.environment)?;
    Ok(Some(default.text().to_owned()))
}

fn copy(step: &mut Step, like: &Like, into: &mut Declaration) -> Result<()> {
    let entry = step.entry(&like.source)?;
    step.work.require(step.work.role(), entry.oid, Privileges::SELECT)?;
    let keys = step.work.keys(entry.oid).into_iter().map(|handle| handle.key);
    into.copied_keys.extend(keys.filter(|key| like.indexes && !matches!(key.kind, KeyKind::ForeignKey { .. })));
    let source = match step.work.open(entry)? {
        Relation::Table(table) => table.snapshot.definition().clone(),
        Relation::View(view) => {
            let fields = tarn_planner::ddl::view_fields(view.oid, &view.definition, &step.environment)?;
            TableDefinition { columns: named(fields, &[])?, ..TableDefinition::default() }
        }
    };
    into.definition.checks.extend(source.checks.into_iter().filter(|_| like.constraints));
    into.definition.columns.extend(source.columns.into_iter().map(|column| ColumnDefinition {
        default: column.default.filter(|_| like.defaults),
        comment: column.comment.filter(|_| like.comments),
        ..column
    }));
    Ok(())
}
