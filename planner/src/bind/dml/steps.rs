//! Statements inside WITH.
//!
//! Each is bound to a change of its own, which runs before whatever follows it. All read the tables as they were when
//! the whole statement began, so only the rows of RETURNING pass from one to the next.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use sqlparser::ast::Ident;
use tarn_expr::{Column, Expr};
use tarn_types::{Error, Result, SqlState};

use crate::bind::names::positions;
use crate::bind::place::Located;
use crate::bind::{Binder, Table};
use crate::dml::syntax::{Last, Nested, Script};
use crate::dml::{Change, Listed, Steps};
use crate::logical::{Plan, Query, SharedId};

/// The statements in a WITH clause.
#[derive(Default)]
pub(in crate::bind) struct Nesting<'a> {
    /// Those that have been bound, in the order in which they are to run.
    changes: Vec<Change>,
    returned: Vec<Returned<'a>>,
    /// Under WITH RECURSIVE, all of them, since any may be read before its turn.
    in_reach: &'a [Nested],
    /// Those that are being bound.
    open: Vec<&'a Nested>,
    /// What the change that is being bound must be handed.
    pub(super) listed: Option<Listed>,
}

/// The rows of a statement in WITH, as those after it see them.
struct Returned<'a> {
    nested: &'a Nested,
    id: SharedId,
    columns: Vec<(String, Column)>,
}

impl<'a> Binder<'a> {
    pub(super) fn script(&mut self, script: &'a Script) -> Result<Steps> {
        check_unique_names(script).map_err(|(error, name)| self.point(error, name))?;
        self.nesting.in_reach = if script.is_recursive { &script.nested } else { &[] };
        let query = self.steps(&script.nested, &script.last)?;
        Ok(Steps { changes: std::mem::take(&mut self.nesting.changes), query })
    }

    fn steps(&mut self, nested: &'a [Nested], last: &'a Last) -> Result<Option<Query>> {
        let [first, rest @ ..] = nested else { return self.last_step(last) };
        self.with_ctes(first.before.as_ref(), |binder| {
            binder.nested_change(first)?;
            binder.descend(|binder| binder.steps(rest, last))
        })
    }

    fn last_step(&mut self, last: &'a Last) -> Result<Option<Query>> {
        let change = match last {
            Last::Change(statement) => self.change(statement)?,
            Last::Query(query) => return self.table_of(query).map(|table| Some(self.whole_query(table))),
        };
        self.nesting.changes.push(change);
        Ok(None)
    }

    pub(super) fn whole_query(&self, Table { plan, columns }: Table) -> Query {
        Query { plan: self.ctes.define(plan), output: columns, columns: self.columns.clone() }
    }

    /// Binds a statement unless it has been, and gives its place among those that are.
    fn nested_change(&mut self, nested: &'a Nested) -> Result<usize> {
        if let Some(index) = self.nesting.returned.iter().position(|it| std::ptr::eq(it.nested, nested)) {
            return Ok(index);
        }
        if self.nesting.open.iter().any(|open| std::ptr::eq(*open, nested)) {
            let name = &nested.alias.name;
            let message = format!("recursive query \"{}\" must not contain data-modifying statements", name.value);
            return Err(self.error(SqlState::INVALID_RECURSION, message, name));
        }
        self.nesting.open.push(nested);
        let reader = (std::mem::take(&mut self.levels), self.merge_action.take());
        let change = self.descend(|binder| binder.change(&nested.statement));
        (self.levels, self.merge_action) = reader;
        self.nesting.open.pop();

        let mut change = change?;
        let fields = change.returned().unwrap_or_default().into_iter();
        let mut columns: Vec<_> =
            fields.map(|field| (field.name.clone(), self.columns.add(field.name, field.ty))).collect();
        self.rename_columns("WITH query", &nested.alias, &mut columns)?;
        let index = self.nesting.returned.len();
        let id = SharedId::given(index);
        change.shared_as = Some((id, columns.iter().map(|(_, column)| column.clone()).collect()));
        self.nesting.returned.push(Returned { nested, id, columns });
        self.nesting.changes.push(change);
        Ok(index)
    }

    /// Reads the rows of the statement in WITH that has this name, if one is in sight of where the name stands.
    pub(in crate::bind) fn returned_rows(&mut self, name: &Ident) -> Result<Option<Table>> {
        let earlier = self.nesting.returned.iter().map(|it| it.nested).filter(|nested| nested.end < name.place());
        let in_sight: Vec<&'a Nested> = earlier.chain(self.nesting.in_reach).collect();
        let Some(found) = positions(name, in_sight.iter().map(|nested| nested.alias.name.value.as_str())).pop() else {
            return Ok(None);
        };
        let index = self.nested_change(in_sight[found])?;
        let Returned { id, columns: given, .. } = &self.nesting.returned[index];
        if given.is_empty() {
            let message = format!("WITH query \"{}\" does not have a RETURNING clause", name.value);
            return Err(self.error(SqlState::FEATURE_NOT_SUPPORTED, message, name));
        }
        let fresh = |(name, column): &(String, Column)| (name.clone(), self.columns.add(name, column.ty.clone()));
        let columns: Vec<_> = given.iter().map(fresh).collect();
        let reads = columns.iter().zip(given).map(|((_, column), (_, source))| (column.clone(), source.id));
        Ok(Some(Table { plan: Arc::new(Plan::Shared { id: *id, columns: reads.collect() }), columns }))
    }
}

fn check_unique_names(script: &Script) -> Result<(), (Error, &Ident)> {
    let mut seen = FxHashSet::default();
    let Some(name) = script.names().find(|name| !seen.insert(&name.value)) else { return Ok(()) };
    let message = format!("WITH query name \"{}\" specified more than once", name.value);
    Err((Error::new(SqlState::DUPLICATE_ALIAS, message), name))
}

/// Refuses what would come out wrong from running the steps one after another.
pub(super) fn check_separable(script: &Script, steps: &Steps) -> Result<()> {
    if script.nested.is_empty() {
        return Ok(());
    }
    let plans = || steps.changes.iter().map(|change| &change.query).chain(&steps.query).map(|query| &query.plan);
    let readers = |read: SharedId| {
        plans().filter(|plan| plan.walk().any(|node| matches!(node, Plan::Shared { id, .. } if *id == read))).count()
    };
    let is_volatile = |plan: &Plan| plan.walk().flat_map(Plan::exprs).any(Expr::is_volatile);
    for node in plans().flat_map(|plan| plan.walk()) {
        let feature = match node {
            Plan::With { id, definition, .. } if is_volatile(definition) && readers(*id) > 1 => {
                "a volatile WITH query that is shared with a data-modifying one"
            }
            Plan::Scan { table, .. } if script.is_recursive && script.names().any(|name| name.value == table.name) => {
                "a table with the name of a WITH RECURSIVE query, beside a data-modifying one,"
            }
            _ => continue,
        };
        return Err(Error::unsupported(feature));
    }
    Ok(())
}
