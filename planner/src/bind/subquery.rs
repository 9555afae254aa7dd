//! Subqueries in expressions.

use std::sync::Arc;

use sqlparser::ast;
use tarn_expr::{ColumnId, Expr, ExprKind};
use tarn_types::{Error, Result, SqlState, Type};

use super::attachment::Attachment;
use super::place::Located;
use super::{Binder, Table};
use crate::logical::{JoinKind, Plan};
use crate::parse::too_complex;

/// The most nodes of an expression that is to be repeated. Repeats within repeats grow exponentially.
const MAX_REPEATED_NODES: usize = 100_000;

fn has_at_most_one_row(plan: &Plan) -> bool {
    match plan {
        Plan::Aggregate { keys, .. } => keys.is_empty(),
        Plan::Values { rows, .. } => rows.len() <= 1,
        Plan::Limit { count: Some(0 | 1), .. } => true,
        Plan::Compute { input, .. } | Plan::Filter { input, .. } => has_at_most_one_row(input),
        _ => false,
    }
}

/// Whether a subquery could raise an error on behalf of one outer row and not of another.
fn may_fail_by_row(kind: &JoinKind, plan: &Plan, references: &[ColumnId]) -> bool {
    let has_many_rows = |kind: &JoinKind, plan: &Plan| *kind == JoinKind::Single && !has_at_most_one_row(plan);
    let fails = |node: &Plan| {
        matches!(node, Plan::Join { kind, right, .. } if has_many_rows(kind, right))
            || node.exprs().into_iter().flat_map(Expr::walk).any(|part| {
                matches!(part.kind, ExprKind::Call(function) if function.can_fail) && part.columns().next().is_some()
            })
    };
    has_many_rows(kind, plan) || (!references.is_empty() && plan.walk().any(fails))
}

impl<'a> Binder<'a> {
    pub(super) fn take_attachments(&mut self) -> Vec<Attachment> {
        std::mem::take(&mut self.level().attachments)
    }

    /// Binds a subquery, and gives with it the columns of this level that it refers to.
    pub(super) fn subquery(&mut self, query: &'a ast::Query) -> Result<(Table, Vec<ColumnId>)> {
        self.count_join()?;
        let before = self.level().references.len();
        let self_references = self.ctes.self_references.len();
        let table = self.table_of(query)?;
        self.forbid_recursion(self_references, "a subquery")?;
        let references = self.level().references[before..].to_vec();
        Ok((table, references))
    }

    /// The columns of a subquery's one row, which are NULL if it has none.
    pub(super) fn row_subquery(&mut self, query: &'a ast::Query) -> Result<Vec<Expr>> {
        let (Table { plan, columns }, references) = self.subquery(query)?;
        self.attach_row(plan, references);
        if let [(name, _)] = &columns[..] {
            self.subquery_names.insert(query.place(), name.clone());
        }
        Ok(columns.iter().map(|(_, column)| Expr::column(column)).collect())
    }

    pub(super) fn attach_row(&mut self, plan: Arc<Plan>, references: Vec<ColumnId>) {
        self.level().attachments.push(Attachment::Subquery { kind: JoinKind::Single, plan, references, guard: None });
    }

    pub(super) fn scalar_subquery(&mut self, query: &'a ast::Query) -> Result<Expr> {
        let columns = <[Expr; 1]>::try_from(self.row_subquery(query)?);
        let message = "subquery must return only one column";
        columns.map(|[column]| column).map_err(|_| self.error(SqlState::SYNTAX_ERROR, message, &query.place().back(1)))
    }

    pub(super) fn exists(&mut self, query: &'a ast::Query) -> Result<Expr> {
        let (table, references) = self.subquery(query)?;
        Ok(self.mark("exists", table.plan, references, None))
    }

    pub(super) fn mark(&mut self, name: &str, plan: Arc<Plan>, references: Vec<ColumnId>, test: Option<Expr>) -> Expr {
        let column = self.columns.add(name, Type::Bool);
        let result = Expr::column(&column);
        let kind = JoinKind::Mark { column, test };
        self.level().attachments.push(Attachment::Subquery { kind, plan, references, guard: None });
        result
    }

    /// An expression that may be written several times and has the same value each time.
    pub(super) fn repeatable(&mut self, expr: Expr) -> Result<Expr> {
        if expr.walk().nth(MAX_REPEATED_NODES).is_some() {
            return Err(too_complex());
        }
        if !expr.is_volatile() {
            return self.count_copies(&expr, 1).map(|()| expr);
        }
        self.count_join()?;
        let column = self.columns.add("value", expr.ty.clone());
        let value = Expr::column(&column);
        self.level().attachments.push(Attachment::Value(column, expr));
        Ok(value)
    }

    /// Binds a part of a CASE or COALESCE, which is [guarded](Self::guarded) and must have one value for a row.
    pub(super) fn branch<T>(
        &mut self,
        skipped: &[Expr],
        taken: Option<&Expr>,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let set_calls = self.level().set_calls;
        let result = self.guarded(skipped, taken, bind)?;
        if self.level().set_calls > set_calls {
            let message = "set-returning functions are not allowed in CASE or COALESCE";
            return Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, message)
                .hint("You might be able to move the set-returning function into a LATERAL FROM item."));
        }
        Ok(result)
    }

    /// Binds what only some rows reach: those for which none of `skipped` is true, and `taken` is. A subquery in it must
    /// not fail on behalf of the others.
    pub(super) fn guarded<T>(
        &mut self,
        skipped: &[Expr],
        taken: Option<&Expr>,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let (before, window_calls) = (self.level().attachments.len(), self.level().window_calls);
        let result = bind(self)?;
        // A window reads its arguments in the other rows too.
        if self.level().window_calls > window_calls {
            return Ok(result);
        }
        let conditions = || skipped.iter().chain(taken);
        for attachment in &mut self.level().attachments[before..] {
            if let Attachment::Subquery { kind, plan, guard, references } = attachment
                && conditions().next().is_some()
                && may_fail_by_row(kind, plan, references)
                && !conditions().any(Expr::is_volatile)
            {
                let inner = guard.take().unwrap_or(Expr::boolean(true));
                let mut args: Vec<_> = skipped.iter().flat_map(|test| [test.clone(), Expr::boolean(false)]).collect();
                match taken {
                    Some(taken) => args.extend([taken.clone(), inner, Expr::boolean(false)]),
                    None => args.push(inner),
                }
                *guard = Some(Expr::new(ExprKind::Case, args, Type::Bool));
            }
        }
        Ok(result)
    }
}
