//! Creates and changes views.

use std::collections::HashSet;

use tarn_planner::Identifier;
use tarn_planner::ddl::{CreateView, IfExists, define_view, view_fields};
use tarn_storage::{Entry, Kind, Relation, ViewHandle};
use tarn_types::{Error, Field, Result, SqlState, ViewDefinition};

use super::definition::check_columns;
use super::step::{Step, column_exists, lake_names, no_column};

pub fn create(step: &mut Step, view: &CreateView) -> Result<()> {
    let (definition, fields) = define_view(view, &step.environment)?;
    check_columns(fields.iter().map(|field| field.name.as_str()))?;
    let (schema, name) = lake_names(&view.name);
    let must_be_temporary = tarn_storage::reads_temporary(&definition);
    if must_be_temporary && !view.temporary {
        step.notice(format!("view \"{}\" will be a temporary view", name.name));
    }
    let place = step.work.place(schema, name.name, view.temporary || must_be_temporary)?;
    match (&place.occupant, view.if_exists) {
        (Some(old), IfExists::Replace) => return replace(step, old, definition, &fields),
        (Some(_), IfExists::Skip) => step.notices.extend(place.skip_notice()),
        _ => _ = step.work.create_view(&place, definition)?,
    }
    Ok(())
}

fn replace(step: &mut Step, entry: &Entry, mut definition: ViewDefinition, fields: &[Field]) -> Result<()> {
    entry.expect(Kind::View)?;
    step.work.require_owner(entry)?;
    let Relation::View(old) = step.work.open(entry.clone())? else { return Err(Error::internal("a view is a table")) };
    if reads(step, &definition, old.oid)? {
        let message = format!("infinite recursion detected in rules for relation \"{}\"", old.name);
        return Err(Error::new(SqlState::INVALID_OBJECT_DEFINITION, message));
    }
    check_extends(&view_fields(old.oid, &old.definition, &step.environment)?, fields)?;
    definition.columns.iter_mut().zip(old.definition.columns).for_each(|(column, old)| *column = old);
    step.work.replace_view(old.oid, definition)
}

/// Whether a view reads the relation `oid`, however indirectly.
fn reads(step: &mut Step, view: &ViewDefinition, oid: u32) -> Result<bool> {
    let mut pending: Vec<_> = view.bindings.iter().map(|binding| binding.oid).collect();
    let mut seen = HashSet::new();
    while let Some(next) = pending.pop() {
        if seen.insert(next)
            && let Some(Relation::View(source)) = step.work.relation_by_oid(next)?
        {
            pending.extend(source.definition.bindings.iter().map(|binding| binding.oid));
        }
    }
    Ok(seen.contains(&oid))
}

/// Other views may read the old columns.
fn check_extends(old: &[Field], new: &[Field]) -> Result<()> {
    let invalid = |message: String| Error::new(SqlState::INVALID_TABLE_DEFINITION, message);
    if new.len() < old.len() {
        return Err(invalid("cannot drop columns from view".to_owned()));
    }
    for (Field { name, ty }, new) in old.iter().zip(new) {
        if *name != new.name {
            return Err(invalid(format!("cannot change name of view column \"{name}\" to \"{}\"", new.name))
                .hint("Use ALTER VIEW ... RENAME COLUMN ... to change name of view column instead."));
        }
        if ty.oid() != new.ty.oid() {
            return Err(invalid(format!("cannot change data type of view column \"{name}\" from {ty} to {}", new.ty)));
        }
    }
    Ok(())
}

fn position(view: &ViewHandle, column: &Identifier) -> Result<usize> {
    let names: Vec<_> = view.definition.columns.iter().map(|column| column.name.as_str()).collect();
    column.position(&names).ok_or_else(|| no_column(&view.name, column))
}

pub fn rename_column(step: &mut Step, mut view: ViewHandle, column: &Identifier, name: &str) -> Result<()> {
    let position = position(&view, column)?;
    if view.definition.columns.iter().any(|column| column.name == name) {
        return Err(column_exists(&view.name, name));
    }
    let old = std::mem::replace(&mut view.definition.columns[position].name, name.to_owned());
    step.work.rename_column(view.oid, &old, name);
    step.work.replace_view(view.oid, view.definition)
}

pub fn comment_on_column(
    step: &mut Step,
    mut view: ViewHandle,
    column: &Identifier,
    text: Option<String>,
) -> Result<()> {
    let position = position(&view, column)?;
    view.definition.columns[position].comment = text;
    step.work.replace_view(view.oid, view.definition)
}
