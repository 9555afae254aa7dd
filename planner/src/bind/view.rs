//! Views: recording what a query's names mean, and binding it again with those meanings.

use rustc_hash::FxHashSet;
use sqlparser::ast::Ident;
use tarn_expr::{ColumnId, Expr};
use tarn_types::{
    AsOf, Binding, BoundColumn, Error, Field, Privileges, Result, SqlState, Type, Value, ViewColumn, ViewDefinition,
};

use super::parameters::Parameters;
use super::stored::Stored;
use super::{Binder, Table};
use crate::ddl::CreateView;
use crate::logical::{Plan, Query};
use crate::parse::{Place, stored_query};
use crate::{Environment, Lookup, QueryText, Relation, Usage};

/// What the query being bound has to do with views.
pub(super) enum Views<'a> {
    None,
    /// It is to become a view. Each reference to a source comes with the columns that it defined.
    Defining(Vec<(Binding, Vec<ColumnId>)>),
    /// It is that of the view with this OID.
    Expanding(u32, &'a [Binding]),
}

impl<'a> Views<'a> {
    /// How the query uses the relations that it reads.
    pub fn reading(&self) -> Usage {
        Usage { needs: Privileges::SELECT, view: if let Self::Expanding(oid, _) = self { Some(*oid) } else { None } }
    }

    pub fn source(&self, name: &[&Ident]) -> Option<&'a Binding> {
        let Self::Expanding(_, sources) = self else { return None };
        sources.iter().find(|source| (source.schema.as_deref(), source.name.as_str()) == written(name))
    }

    pub fn record(&mut self, name: &[&Ident], relation: &Relation, table: &Table) {
        let Self::Defining(references) = self else { return };
        let column =
            |(name, _): &(String, _)| BoundColumn { name: name.clone(), current: Some(name.clone()), used: false };
        let (schema, name) = written(name);
        let source = Binding {
            schema: schema.map(str::to_owned),
            name: name.to_owned(),
            oid: relation.oid,
            columns: table.columns.iter().map(column).collect(),
        };
        references.push((source, table.columns.iter().map(|(_, column)| column.id).collect()));
    }

    /// The sources that were recorded, each once.
    fn into_sources(self, used: &FxHashSet<ColumnId>) -> Vec<Binding> {
        let Self::Defining(references) = self else { return Vec::new() };
        let mut sources: Vec<Binding> = Vec::new();
        for (source, ids) in references {
            let index = sources
                .iter()
                .position(|known| (&known.schema, &known.name) == (&source.schema, &source.name))
                .unwrap_or_else(|| {
                    sources.push(source.clone());
                    sources.len() - 1
                });
            // Two versions of one table may differ in their columns.
            let columns = &mut sources[index].columns;
            for (column, id) in source.columns.into_iter().zip(ids) {
                let position = columns.iter().position(|known| known.name == column.name).unwrap_or_else(|| {
                    columns.push(column);
                    columns.len() - 1
                });
                columns[position].used |= used.contains(&id);
            }
        }
        sources
    }
}

/// The schema and the name among the parts of a dotted name.
fn written<'n>(name: &[&'n Ident]) -> (Option<&'n str>, &'n str) {
    let mut parts = name.iter().rev().map(|part| part.value.as_str());
    let name = parts.next().unwrap_or_default();
    (parts.next(), name)
}

/// Checks the query of a new view, and finds its columns and its sources.
pub fn define_view(view: &CreateView, environment: &Environment) -> Result<(ViewDefinition, Vec<Field>)> {
    let mut binder = Binder::new(&view.query.source, environment, Parameters::Given(&[]), FxHashSet::default());
    binder.views = Views::Defining(Vec::new());
    let Table { plan, columns } = binder.table_of(&view.query.ast)?;
    if view.columns.len() > columns.len() {
        return Err(Error::new(SqlState::SYNTAX_ERROR, "CREATE VIEW specifies more column names than columns"));
    }
    let plan = binder.ctes.define(plan);
    let used = plan.walk().flat_map(Plan::referenced).chain(columns.iter().map(|(_, column)| column.id)).collect();
    let mut fields: Vec<_> = columns.into_iter().map(|(name, column)| Field::new(name, column.ty)).collect();
    fields.iter_mut().zip(&view.columns).for_each(|(field, name)| field.name.clone_from(name));
    let columns = fields.iter().map(|field| ViewColumn { name: field.name.clone(), comment: None }).collect();
    Ok((ViewDefinition { sql: view.sql.clone(), columns, bindings: binder.views.into_sources(&used) }, fields))
}

/// The columns of a view that exists.
pub fn view_fields(oid: u32, view: &ViewDefinition, environment: &Environment) -> Result<Vec<Field>> {
    Ok(view_columns(oid, view, environment)?.into_iter().map(|(field, _)| field).collect())
}

/// The same, each with the type modifier that clients are told.
pub fn view_columns(oid: u32, view: &ViewDefinition, environment: &Environment) -> Result<Vec<(Field, i32)>> {
    let query = stored_query(&view.sql)?;
    let mut binder = Binder::new(&query.source, environment, Parameters::Given(&[]), FxHashSet::default());
    let Table { plan, columns } = binder.expand_view(oid, view)?;
    let bound = Query { plan: binder.ctes.define(plan), output: columns, columns: binder.columns };
    let origins = bound.origins();
    Ok(bound
        .output
        .into_iter()
        .zip(origins)
        .map(|((name, column), it)| (Field::new(name, column.ty), it.typmod))
        .collect())
}

impl Binder<'_> {
    pub(super) fn expand_view(&mut self, oid: u32, view: &ViewDefinition) -> Result<Table> {
        self.count_join()?;
        let expand = |binder: &mut Self| {
            let query = stored_query(&view.sql)?;
            // Without this memory, each level of views that have CTEs would double the time.
            if let Some(inlined) = binder.view_ctes.get(&oid).cloned() {
                return Ok(binder.bind_apart(&query, oid, view, inlined)?.0);
            }
            let (shared, budget) = (binder.ctes.definitions.len(), binder.budget);
            let (table, inlined) = binder.bind_apart(&query, oid, view, FxHashSet::default())?;
            binder.view_ctes.insert(oid, inlined.clone());
            if inlined.is_empty() {
                return Ok(table);
            }
            binder.ctes.definitions.truncate(shared);
            binder.budget = budget;
            Ok(binder.bind_apart(&query, oid, view, inlined)?.0)
        };
        // A position in the view's text would mean nothing in the statement's.
        let Table { plan, columns } = self.descend(expand).map_err(Error::without_position)?;
        if columns.len() != view.columns.len() {
            return Err(Error::new(SqlState::INVALID_TABLE_DEFINITION, "the columns of a view's query have changed"));
        }
        let named = view.columns.iter().zip(columns).map(|(own, (_, column))| (own.name.clone(), column));
        Ok(Table { plan, columns: named.collect() })
    }

    /// Binds a view's query into this plan, with none of this query's names in sight. Gives with its rows those of its
    /// CTEs that are not worth sharing.
    fn bind_apart(
        &mut self,
        query: &QueryText,
        oid: u32,
        view: &ViewDefinition,
        inlined: FxHashSet<Place>,
    ) -> Result<(Table, FxHashSet<Place>)> {
        let mut inner = Binder::new(&query.source, &self.environment, Parameters::Given(&[]), inlined);
        inner.views = Views::Expanding(oid, &view.bindings);
        inner.columns = std::mem::take(&mut self.columns);
        inner.ctes.definitions = std::mem::take(&mut self.ctes.definitions);
        (inner.budget, inner.view_ctes) = (self.budget, std::mem::take(&mut self.view_ctes));
        let table = inner.table_of(&query.ast);
        let inlined = inner.ctes.not_worth_sharing();
        (self.columns, self.ctes.definitions) = (inner.columns, inner.ctes.definitions);
        (self.budget, self.view_ctes) = (inner.budget, inner.view_ctes);
        self.volatile_calls += inner.volatile_calls;
        Ok((table?, inlined))
    }

    /// Reads a source with the columns that it had when the view was made.
    pub(super) fn view_source(&mut self, source: &Binding, as_of: Option<AsOf>) -> Result<Stored> {
        let Some(relation) = self.environment.catalog.find(Lookup::Oid(source.oid), as_of, self.views.reading())?
        else {
            let message = format!("relation \"{}\", which a view reads, no longer exists", source.name);
            return Err(Error::new(SqlState::UNDEFINED_TABLE, message));
        };
        let Table { plan, columns: present } = self.rows_of(&relation)?;
        self.columns.owners.add(&relation, &present);
        let (mut columns, mut absent) = (Vec::new(), Vec::new());
        for BoundColumn { name, current, used } in &source.columns {
            let wanted = if as_of.is_some() { Some(name) } else { current.as_ref() };
            match present.iter().find(|(own, _)| Some(own) == wanted) {
                Some((_, column)) => columns.push((name.clone(), column.clone())),
                None if as_of.is_some() => {}
                None if *used => {
                    let message =
                        format!("column \"{name}\" of \"{}\", which a view reads, no longer exists", relation.name);
                    return Err(Error::new(SqlState::UNDEFINED_COLUMN, message));
                }
                // Nothing reads it, but it holds a place among the columns that an alias renames.
                None => {
                    let column = self.columns.add(name, Type::Text);
                    absent.push((column.clone(), Expr::literal(Value::Null, Type::Text)));
                    columns.push((name.clone(), column));
                }
            }
        }
        let table = Table { plan: Plan::compute(plan, absent), columns };
        Ok(Stored { table, schema: source.schema.clone().unwrap_or(relation.schema), name: source.name.clone() })
    }
}
