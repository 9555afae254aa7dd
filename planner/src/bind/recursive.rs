//! WITH queries that read themselves.

use std::sync::Arc;

use sqlparser::ast::{self, Ident, SetExpr, SetOperator, SetQuantifier};
use tarn_expr::{Coercion, Column, Expr};
use tarn_types::{Error, Result, SqlState};

use super::cte::Cte;
use super::parameters::without_modifiers;
use super::place::{Located, output_place};
use super::{Binder, Rows, Table, filter};
use crate::logical::{Plan, SharedId};
use crate::parse::Place;

/// A query of a WITH RECURSIVE clause that is being bound.
pub(super) struct Recursion<'a> {
    pub cte: Cte<'a>,
    stage: Stage,
}

enum Stage {
    /// It is not a UNION, so it must not read itself.
    Plain,
    FirstTerm,
    SecondTerm(WorkingTable),
}

/// The rows of the latest round.
struct WorkingTable {
    id: SharedId,
    columns: Vec<(String, Column)>,
    /// How many of them are the query's own, and not those of SEARCH or CYCLE.
    own: usize,
    /// Which rows the next round starts from.
    condition: Option<Expr>,
    /// The columns as the second term has read them.
    read: Option<Vec<(String, Column)>>,
}

/// A place where a WITH query reads itself. An inlined CTE around it may have it bound several times.
#[derive(Clone, PartialEq)]
pub(super) struct SelfReference {
    id: SharedId,
    name: String,
    place: Place,
}

/// The two terms of a UNION, and whether it removes duplicates.
fn terms(body: &SetExpr) -> Option<(&SetExpr, &SetExpr, bool)> {
    match body {
        SetExpr::SetOperation { op: SetOperator::Union, set_quantifier, left, right } => {
            Some((left, right, *set_quantifier != SetQuantifier::All))
        }
        _ => None,
    }
}

fn has_tail(query: &ast::Query) -> bool {
    query.order_by.is_some() || query.limit_clause.is_some() || !query.locks.is_empty()
}

impl<'a> Binder<'a> {
    fn invalid_recursion(&self, message: String, node: &impl Located) -> Error {
        self.error(SqlState::INVALID_RECURSION, message, node)
    }

    /// Binds a query of a WITH RECURSIVE clause, which need not read itself.
    pub(super) fn recursive_definition(&mut self, cte: Cte<'a>) -> Result<Table> {
        let mut query = &*cte.ast.query;
        while let SetExpr::Query(inner) = &*query.body
            && query.with.is_none()
            && !has_tail(query)
        {
            query = inner;
        }
        self.ctes.recursions.push(Recursion { cte, stage: Stage::FirstTerm });
        let table = match terms(&query.body) {
            Some(terms) => {
                self.as_own_query(|binder| binder.with_ctes(query.with.as_ref(), |it| it.recursion(cte, terms)))
            }
            None => Ok(None),
        };
        self.set_stage(Stage::Plain);
        let table = table.and_then(|table| match table {
            Some(_) if has_tail(query) => {
                Err(self.unsupported("ORDER BY, LIMIT or OFFSET in a recursive query", query))
            }
            Some(table) => Ok(table),
            None => self.plain_definition(cte),
        });
        self.ctes.recursions.pop();
        table
    }

    fn set_stage(&mut self, stage: Stage) -> Option<Stage> {
        self.ctes.recursions.last_mut().map(|recursion| std::mem::replace(&mut recursion.stage, stage))
    }

    /// Gives `None` if the second term does not read the query.
    fn recursion(
        &mut self,
        cte: Cte<'a>,
        (first, second, distinct): (&'a SetExpr, &'a SetExpr, bool),
    ) -> Result<Option<Table>> {
        let mut start = self.first_term(cte, first)?;
        let own = start.columns.len();
        let tracking = self.tracking(cte, &start.columns)?;
        start = self.with_tracked(&tracking, start, None)?;
        let columns = self.fresh_columns(&start.columns);
        let (id, condition) = (self.shared_id(), self.acyclic_condition(&tracking, &columns)?);
        self.set_stage(Stage::SecondTerm(WorkingTable { id, columns: columns.clone(), own, condition, read: None }));
        let rows = self.body(second)?;
        self.ctes.self_references.retain(|reference| reference.id != id);
        let Some(Stage::SecondTerm(WorkingTable { read: Some(read), .. })) = self.set_stage(Stage::Plain) else {
            return Ok(None);
        };
        let mut step = self.second_term(rows, &columns[..own], cte, second)?;
        if read.len() > own {
            self.check_trackable(&step.plan, &read[own].1, [first, second])?;
            step = self.with_tracked(&tracking, step, Some(&read[own..]))?;
        }
        if distinct {
            columns.iter().try_for_each(|(_, column)| self.require_operator("equality", &column.ty, second))?;
        }
        let unnamed = |columns: &[(String, Column)]| columns.iter().map(|(_, column)| column.clone()).collect();
        let inputs = [start, step].map(|table| (table.plan, unnamed(&table.columns))).into();
        Ok(Some(Table {
            plan: Arc::new(Plan::Recursive { id, columns: unnamed(&columns), inputs, distinct }),
            columns,
        }))
    }

    /// Its types are the whole query's, less their modifiers, since later rounds may give longer values.
    fn first_term(&mut self, cte: Cte<'a>, ast: &'a SetExpr) -> Result<Table> {
        let Rows { plan, mut outputs } = self.body(ast)?;
        for (_, expr) in &mut outputs {
            *expr = self.cast(expr.clone(), &without_modifiers(&expr.ty), Coercion::Implicit)?;
        }
        let mut table = self.materialize(Rows { plan, outputs })?;
        self.rename_columns("WITH query", &cte.ast.alias, &mut table.columns)?;
        Ok(table)
    }

    fn second_term(&mut self, mut rows: Rows, columns: &[(String, Column)], cte: Cte, ast: &SetExpr) -> Result<Table> {
        if rows.outputs.len() != columns.len() {
            let message = "each UNION query must have the same number of columns";
            return Err(self.error(SqlState::SYNTAX_ERROR, message, &output_place(ast, 0)));
        }
        for (index, ((_, expr), (_, column))) in rows.outputs.iter_mut().zip(columns).enumerate() {
            let place = output_place(ast, index);
            let common = self.environment.functions.common_type("UNION", &[Expr::column(column), expr.clone()]);
            let common = common.map_err(|error| self.point(error, &place))?;
            if common.oid() != column.ty.oid() {
                let (name, number, ty) = (&cte.ast.alias.name.value, index + 1, &column.ty);
                let message = format!(
                    "recursive query \"{name}\" column {number} has type {ty} in non-recursive term but type {common} overall"
                );
                let error = self.error(SqlState::DATATYPE_MISMATCH, message, &place);
                return Err(error.hint("Cast the output of the non-recursive term to the correct type."));
            }
            *expr =
                self.cast(expr.clone(), &column.ty, Coercion::Implicit).map_err(|error| self.point(error, &place))?;
        }
        self.materialize(rows)
    }

    /// Binds a reference to the query of `ctes.recursions[index]` from within it.
    pub(super) fn working_table(&mut self, index: usize, name: &Ident) -> Result<Table> {
        let Recursion { cte, stage } = &self.ctes.recursions[index];
        if self.ctes.recursions[index + 1..].iter().any(|inner| inner.cte.clause == cte.clause) {
            return Err(self.unsupported("mutual recursion between WITH items", name));
        }
        let misplaced = |problem| format!("recursive reference to query \"{}\" must not appear {problem}", name.value);
        let WorkingTable { id, columns, own, condition, .. } = match stage {
            Stage::SecondTerm(table) => table,
            Stage::FirstTerm => return Err(self.invalid_recursion(misplaced("within its non-recursive term"), name)),
            Stage::Plain => {
                let form = "non-recursive-term UNION [ALL] recursive-term";
                let message = format!("recursive query \"{}\" does not have the form {form}", name.value);
                return Err(self.invalid_recursion(message, &cte.ast.alias.name));
            }
        };
        let reference = SelfReference { id: *id, name: name.value.clone(), place: name.place() };
        if self.ctes.self_references.iter().any(|other| other.id == *id && *other != reference) {
            return Err(self.invalid_recursion(misplaced("more than once"), name));
        }
        let (defined, own, condition) = (columns.clone(), *own, condition.clone());
        let mut table = self.read_shared(reference.id, &defined);
        if let Some(condition) = condition {
            let read = |id| {
                defined.iter().position(|(_, column)| column.id == id).map(|at| Expr::column(&table.columns[at].1))
            };
            table.plan = filter(Arc::clone(&table.plan), &condition.replace(&mut |part| read(part.as_column()?)));
        }
        self.unlisted.extend(table.columns[own..].iter().map(|(_, column)| column.id));
        self.ctes.self_references.push(reference);
        self.level().working_table = Some(name.place());
        if let Stage::SecondTerm(working) = &mut self.ctes.recursions[index].stage {
            working.read = Some(table.columns.clone());
        }
        Ok(table)
    }

    /// Refuses any self-reference after the first `known`, since they stand `within` something that needs all the rows
    /// at once.
    pub(super) fn forbid_recursion(&self, known: usize, within: &str) -> Result<()> {
        let (earlier, later) = self.ctes.self_references.split_at(known);
        later.iter().find(|reference| !earlier.contains(reference)).map_or(
            Ok(()),
            |SelfReference { name, place, .. }| {
                Err(self.invalid_recursion(
                    format!("recursive reference to query \"{name}\" must not appear within {within}"),
                    place,
                ))
            },
        )
    }
}
