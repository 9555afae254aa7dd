//! The actions of ALTER TABLE on a column, which may have to read or rewrite the rows.

use std::sync::Arc;

use tarn_expr::{Column, ColumnId, Expr};
use tarn_planner::Identifier;
use tarn_planner::ddl::{
    Action, ColumnSpec, Condition, Constraint, Expression, IfExists, Role, bind_row_expression, quote,
};
use tarn_storage::{Edit, KeyKind, Reads, Snapshot, TableHandle};
use tarn_types::{Alteration, Check, Error, Field, Result, SqlState, TableDefinition, TimePrecision, Type};

use super::alter::{Sequel, altered, record, unless_any};
use super::definition::{check_columns, new_column};
use super::step::{Step, column_exists, column_names, column_position};

/// A row as it is.
fn values(table: &TableHandle) -> Vec<Expr> {
    let fields = table.snapshot.fields().iter().zip(0..);
    fields.map(|(field, id)| Expr::column(&Column { id: ColumnId(id), ty: field.ty.clone() })).collect()
}

/// Makes the alterations. If one needs it, each row is written again as `row`.
fn apply(step: &mut Step, table: &TableHandle, alterations: &[Alteration], row: Vec<Expr>) -> Result<Vec<Sequel>> {
    if alterations.iter().any(|alteration| table.snapshot.needs_rewrite(alteration)) {
        return Ok(vec![Sequel::Rewrite { from: table.clone(), to: altered(step, table, alterations)?, row }]);
    }
    record(step, table, alterations).map(|()| Vec::new())
}

/// Delta ignores case in the names of columns.
fn namesake(table: &TableHandle, name: &str) -> Option<usize> {
    column_names(table).iter().position(|other| other.to_lowercase() == name.to_lowercase())
}

pub fn add(
    step: &mut Step,
    table: &TableHandle,
    spec: &ColumnSpec,
    constraints: Vec<Constraint>,
    if_exists: IfExists,
) -> Result<Vec<Sequel>> {
    if namesake(table, &spec.name).is_some() {
        return step.skip_if(if_exists == IfExists::Skip, column_exists(&table.name, &spec.name)).map(|()| Vec::new());
    }
    check_columns([&column_names(table)[..], &[&spec.name]].concat().into_iter())?;
    // A rewrite gives the default to a column that it has no value for.
    let mut sequels = apply(step, table, &[Alteration::AddColumn(new_column(step, spec)?)], values(table))?;
    if spec.not_null && sequels.is_empty() {
        sequels.push(unless_any(table, "true", has_nulls(table, &spec.name)));
    }
    sequels.extend(constraints.into_iter().map(|constraint| Sequel::Action(Action::AddConstraint(constraint))));
    Ok(sequels)
}

/// The checks that read a column.
fn checks_on(table: &TableHandle, column: usize) -> Result<Vec<(&Check, Condition)>> {
    let (names, mut found) = (column_names(table), Vec::new());
    for check in &table.snapshot.definition().checks {
        let condition = Condition::of(check, &names).map_err(|cause| {
            Error::unsupported(format!("changing a column of a table with the check constraint \"{}\"", check.name))
                .detail(format!("In {}: {}.", check.sql, cause.message))
        })?;
        if condition.reads(&names).contains(&column) {
            found.push((check, condition));
        }
    }
    Ok(found)
}

pub fn drop(
    step: &mut Step,
    table: &TableHandle,
    name: &Identifier,
    missing_ok: bool,
    cascade: bool,
) -> Result<Vec<Sequel>> {
    let column = match column_position(table, name) {
        Ok(column) => column,
        Err(missing) => return step.skip_if(missing_ok, missing).map(|()| Vec::new()),
    };
    step.notices.extend(step.work.drop_column(table.oid, column_names(table)[column], cascade)?);
    let checks =
        checks_on(table, column)?.into_iter().map(|(check, _)| Alteration::DropCheck { name: check.name.clone() });
    let alterations: Vec<_> = checks.chain([Alteration::DropColumn { column }]).collect();
    let mut values = values(table);
    values.remove(column);
    apply(step, table, &alterations, values)
}

pub fn rename(step: &mut Step, table: &TableHandle, old: &Identifier, name: String) -> Result<Vec<Sequel>> {
    let (column, names) = (column_position(table, old)?, column_names(table));
    if names[column] == name || namesake(table, &name).is_some_and(|other| other != column) {
        return Err(column_exists(&table.name, &name));
    }
    let mut new_names = names.clone();
    new_names[column] = &name;
    let mut alterations = vec![Alteration::RenameColumn { column, name: name.clone() }];
    for (Check { name, .. }, condition) in checks_on(table, column)? {
        alterations.insert(0, Alteration::DropCheck { name: name.clone() });
        alterations.push(Alteration::AddCheck(Check { name: name.clone(), sql: condition.text(&names, &new_names) }));
    }
    step.work.rename_column(table.oid, names[column], &name);
    apply(step, table, &alterations, values(table))
}

pub fn set_type(
    step: &mut Step,
    table: &TableHandle,
    name: &Identifier,
    ty: Type,
    precision: Option<TimePrecision>,
    using: Option<Expression>,
) -> Result<Vec<Sequel>> {
    let column = column_position(table, name)?;
    let old = &table.snapshot.definition().columns[column];
    step.work.check_can_retype(table.oid, &old.name)?;
    let (new, mut values) = (Field::new(&old.name, ty.clone()), values(table));
    let bind = |expression: &Expression, role| {
        bind_row_expression(expression, role, &table.name, table.snapshot.fields(), &step.environment)
    };
    values[column] = match &using {
        Some(using) => bind(using, Role::Conversion(&new)),
        None => bind(&Expression::parse(&quote(&old.name))?, Role::Conversion(&new)).map_err(Error::without_position),
    }?;
    if let Some(default) = &old.default {
        let message = format!("default for column \"{}\" cannot be cast automatically to type {ty}", old.name);
        let bound = Expression::parse(default).and_then(|default| bind(&default, Role::Default(&new)));
        bound.map_err(|_| Error::new(SqlState::DATATYPE_MISMATCH, message))?;
    }
    let alterations = [Alteration::SetType { column, ty, precision }];
    if using.is_some() && !table.snapshot.needs_rewrite(&alterations[0]) {
        let to = emptied(&altered(step, table, &alterations)?)?;
        return Ok(vec![Sequel::Rewrite { from: table.clone(), to, row: values }]);
    }
    apply(step, table, &alterations, values)
}

fn emptied(table: &Arc<Snapshot>) -> Result<Arc<Snapshot>> {
    let (removed, reads) = ((0..table.reader(false).file_count()).collect(), Reads::everything());
    table.change(Edit { operation: "CHANGE COLUMN", removed, data_change: true, reads, ..Edit::default() })
}

pub fn set_nullable(step: &mut Step, table: &TableHandle, name: &Identifier, nullable: bool) -> Result<Vec<Sequel>> {
    let column = column_position(table, name)?;
    let old = &table.snapshot.definition().columns[column];
    if old.nullable == nullable {
        return Ok(Vec::new());
    }
    let mut keys = step.work.keys(table.oid).into_iter().map(|handle| handle.key);
    if nullable && keys.any(|key| key.kind == KeyKind::PrimaryKey && key.columns.contains(&old.name)) {
        let message = format!("column \"{}\" is in a primary key", old.name);
        return Err(Error::new(SqlState::INVALID_TABLE_DEFINITION, message));
    }
    record(step, table, &[Alteration::SetNullable { column, nullable }])?;
    let verify = || unless_any(table, &format!("{} IS NULL", quote(&old.name)), has_nulls(table, &old.name));
    Ok((!nullable).then(verify).into_iter().collect())
}

fn has_nulls(table: &TableHandle, column: &str) -> Error {
    let message = format!("column \"{column}\" of relation \"{}\" contains null values", table.name);
    Error::new(SqlState::NOT_NULL_VIOLATION, message)
}

/// Refuses to give a table a whole new definition that lacks, or retypes, a column that a view reads.
pub fn check_views(step: &mut Step, table: &TableHandle, definition: &TableDefinition) -> Result<()> {
    for old in table.snapshot.fields() {
        match definition.columns.iter().find(|new| new.name == old.name) {
            Some(new) if new.ty.oid() == old.ty.oid() => {}
            Some(_) => step.work.check_can_retype(table.oid, &old.name)?,
            None => _ = step.work.drop_column(table.oid, &old.name, false)?,
        }
    }
    Ok(())
}
