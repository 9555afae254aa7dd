//! SEARCH and CYCLE, which give a recursive query columns that track the way to each row.

use sqlparser::ast::{self, Ident, SelectItem, SetExpr};
use tarn_expr::{Coercion, Column, CompareOp, Expr, ExprKind};
use tarn_types::{Error, Result, SqlState, Type, Value};

use super::attachment::attach;
use super::cte::Cte;
use super::names::positions;
use super::parameters::without_modifiers;
use super::scope::Clause;
use super::{Binder, Rows, Table};
use crate::logical::Plan;
use crate::parse::marker;

/// An added column. `by` lists positions among the query's own.
pub(super) struct Tracked {
    name: String,
    by: Vec<usize>,
    kind: Kind,
}

enum Kind {
    /// The rows on the way, which order a depth-first search and show a cycle.
    Path,
    /// A row that begins with the depth.
    Breadth,
    /// Whether the row is on the path, which is the next column.
    Mark { marked: Expr, unmarked: Expr },
}

impl<'a> Binder<'a> {
    pub(super) fn tracking(&mut self, cte: Cte<'a>, own: &[(String, Column)]) -> Result<Vec<Tracked>> {
        let mut tracked: Vec<Tracked> = Vec::new();
        for clause in cte.extensions {
            let marker = marker::of(&clause.alias.name);
            let (what, added) = if marker == Some(marker::CYCLE) { ("cycle", 2) } else { ("search", 1) };
            let names: Vec<_> = clause.alias.columns.iter().map(|column| &column.name).collect();
            let (by, added) = names.split_at(names.len() - added);
            let by = self.tracked_columns(what, by, own)?;
            let kinds = match marker {
                Some(marker::CYCLE) => vec![self.cycle_mark(&clause.query)?, Kind::Path],
                Some(marker::DEPTH_FIRST) => vec![Kind::Path],
                _ => vec![Kind::Breadth],
            };
            for (&name, kind) in added.iter().zip(kinds) {
                let mut taken = own.iter().map(|(name, _)| name).chain(tracked.iter().map(|column| &column.name));
                if taken.any(|other| *other == name.value) {
                    let message =
                        format!("{what} column name \"{}\" already used in WITH query column list", name.value);
                    return Err(self.error(SqlState::SYNTAX_ERROR, message, name));
                }
                tracked.push(Tracked { name: name.value.clone(), by: by.clone(), kind });
            }
        }
        Ok(tracked)
    }

    fn tracked_columns(&self, what: &str, names: &[&Ident], own: &[(String, Column)]) -> Result<Vec<usize>> {
        let mut found = Vec::with_capacity(names.len());
        for &name in names {
            let (state, problem) = match positions(name, own.iter().map(|(name, _)| name.as_str()))[..] {
                [] => (SqlState::SYNTAX_ERROR, "not in WITH query column list"),
                [position, ..] if found.contains(&position) => (SqlState::DUPLICATE_COLUMN, "specified more than once"),
                [position, ..] => {
                    found.push(position);
                    continue;
                }
            };
            return Err(self.error(state, format!("{what} column \"{}\" {problem}", name.value), name));
        }
        Ok(found)
    }

    fn cycle_mark(&mut self, values: &'a ast::Query) -> Result<Kind> {
        let items = values.body.as_select().map_or(&[][..], |select| &select.projection);
        let [SelectItem::UnnamedExpr(marked), SelectItem::UnnamedExpr(unmarked)] = items else {
            return Err(self.error(
                SqlState::SYNTAX_ERROR,
                "CYCLE takes one value after TO and one after DEFAULT",
                values,
            ));
        };
        let asts = [marked, unmarked];
        let exprs = self.in_level(Clause::Input("CYCLE"), |binder| binder.exprs(&asts))?;
        if exprs.iter().any(|expr| expr.columns().next().is_some()) {
            return Err(self.error(SqlState::SYNTAX_ERROR, "the values of a cycle mark must be constants", values));
        }
        let (ty, exprs) = self.unify_written("CYCLE", exprs, &asts)?;
        let mut value = |index: usize| self.cast(exprs[index].clone(), &without_modifiers(&ty), Coercion::Implicit);
        Ok(Kind::Mark { marked: value(0)?, unmarked: value(1)? })
    }

    /// Adds the columns to the rows of a term, given those of the row that led to each.
    pub(super) fn with_tracked(
        &mut self,
        tracking: &[Tracked],
        term: Table,
        parent: Option<&[(String, Column)]>,
    ) -> Result<Table> {
        self.in_level(Clause::Input("CYCLE"), |binder| {
            let Rows { plan, mut outputs } = term.into();
            for (index, Tracked { name, by, kind }) in tracking.iter().enumerate() {
                let by = by.iter().map(|&position| outputs[position].clone()).collect();
                let index = index + usize::from(matches!(kind, Kind::Mark { .. }));
                let before = parent.map(|parent| Expr::column(&parent[index].1));
                outputs.push((name.clone(), binder.tracked_value(kind, by, before)?));
            }
            let plan = attach(plan, binder.take_attachments());
            Ok(binder.compute(plan, outputs))
        })
    }

    fn tracked_value(&mut self, kind: &Kind, mut by: Vec<(String, Expr)>, before: Option<Expr>) -> Result<Expr> {
        let values: Vec<Expr> = by.iter().map(|(_, value)| value.clone()).collect();
        let count = |value| Expr::literal(Value::I64(value), Type::Int8);
        match (kind, before) {
            (Kind::Breadth, before) => {
                let depth =
                    before.map(|row| self.field(row, 0).and_then(|depth| self.operator("+", vec![depth, count(1)])));
                by.insert(0, ("*DEPTH*".to_owned(), depth.transpose()?.unwrap_or(count(0))));
                self.record(by)
            }
            (Kind::Path, before) => {
                let step = self.row(values).and_then(|row| self.scalar("array_constructor", vec![row]))?;
                before.map_or(Ok(step.clone()), |path| self.scalar("array_cat", vec![path, step]))
            }
            (Kind::Mark { unmarked, .. }, None) => Ok(unmarked.clone()),
            (Kind::Mark { marked, unmarked }, Some(path)) => {
                let seen = self.row(values).and_then(|row| self.any_element(row, "=", path, false))?;
                Ok(Expr::new(ExprKind::Case, [seen, marked.clone(), unmarked.clone()], marked.ty.clone()))
            }
        }
    }

    /// The condition that a row with all these `columns` closes no cycle.
    pub(super) fn acyclic_condition(
        &mut self,
        tracking: &[Tracked],
        columns: &[(String, Column)],
    ) -> Result<Option<Expr>> {
        let added = tracking.iter().zip(&columns[columns.len() - tracking.len()..]);
        let mut marks = added.filter_map(|(tracked, (_, column))| match &tracked.kind {
            Kind::Mark { marked, .. } => Some((Expr::column(column), marked.clone())),
            _ => None,
        });
        marks.next().map(|(mark, marked)| self.compare(CompareOp::NotEq, mark, marked)).transpose()
    }

    /// Each row of the second term must come from one row of the working table, whose added `column` it still has.
    pub(super) fn check_trackable(&self, second: &Plan, column: &Column, terms: [&SetExpr; 2]) -> Result<()> {
        for mut term in terms {
            while let SetExpr::Query(query) = term {
                term = &query.body;
            }
            if matches!(term, SetExpr::SetOperation { .. }) {
                let message = "with a SEARCH or CYCLE clause, each side of the UNION must be a SELECT";
                return Err(self.error(SqlState::SYNTAX_ERROR, message, term));
            }
        }
        let message = "SEARCH or CYCLE over a recursive term that groups its rows";
        if second.column_ids().contains(&column.id) { Ok(()) } else { Err(Error::unsupported(message)) }
    }
}
