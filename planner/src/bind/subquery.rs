//! Subqueries in expressions.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use sqlparser::ast;
use tarn_expr::{Column, ColumnId, CompareOp, Expr, ExprKind};
use tarn_types::{Result, SqlState, Type};

use super::place::Located;
use super::{Binder, Table};
use crate::logical::{JoinKind, Plan};
use crate::parse::{Place, too_complex};

/// The most nodes of an expression that is to be repeated. Repeats within repeats grow exponentially.
const MAX_REPEATED_NODES: usize = 100_000;

/// Something that must be put on an expression's input, to provide a column that the expression reads.
pub(super) enum Attachment {
    Subquery {
        kind: JoinKind,
        plan: Arc<Plan>,
        /// The columns of the enclosing level that the plan refers to.
        references: Vec<ColumnId>,
        /// The rows that reach the subquery, where not all do.
        guard: Option<Expr>,
    },
    /// A volatile value that is used more than once.
    Value(Column, Expr),
}

impl Attachment {
    /// The expressions that belong to the enclosing level.
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        match self {
            Self::Subquery { kind: JoinKind::Mark { test: expr, .. }, .. } | Self::Subquery { guard: expr, .. } => {
                expr.as_mut()
            }
            Self::Value(_, expr) => Some(expr),
        }
        .into_iter()
    }

    pub fn reads_any(&self, columns: &FxHashSet<ColumnId>) -> bool {
        let (expr, references) = match self {
            Self::Subquery { kind: JoinKind::Mark { test: expr, .. }, references, .. }
            | Self::Subquery { guard: expr, references, .. } => (expr.as_ref(), &references[..]),
            Self::Value(_, expr) => (Some(expr), &[][..]),
        };
        expr.into_iter().flat_map(Expr::columns).chain(references.iter().copied()).any(|id| columns.contains(&id))
    }
}

pub(super) fn attach(input: Arc<Plan>, attachments: Vec<Attachment>) -> Arc<Plan> {
    attachments.into_iter().fold(input, |input, attachment| {
        Arc::new(match attachment {
            Attachment::Subquery { kind, plan, guard, .. } => {
                Plan::Join { kind, left: input, right: plan, conjuncts: guard.into_iter().collect(), dependent: true }
            }
            Attachment::Value(column, expr) => Plan::Compute { input, exprs: vec![(column, expr)] },
        })
    })
}

fn has_at_most_one_row(plan: &Plan) -> bool {
    match plan {
        Plan::Aggregate { keys, .. } => keys.is_empty(),
        Plan::Values { rows, .. } => rows.len() <= 1,
        Plan::Limit { count: Some(0 | 1), .. } => true,
        Plan::Compute { input, .. } | Plan::Filter { input, .. } => has_at_most_one_row(input),
        _ => false,
    }
}

impl<'a> Binder<'a> {
    pub(super) fn take_attachments(&mut self) -> Vec<Attachment> {
        std::mem::take(&mut self.level().attachments)
    }

    /// Binds a subquery, and gives with it the columns of this level that it refers to.
    fn subquery(&mut self, query: &'a ast::Query) -> Result<(Table, Vec<ColumnId>)> {
        self.count_join()?;
        let before = self.level().references.len();
        let table = self.table_of(query)?;
        let references = self.level().references[before..].to_vec();
        Ok((table, references))
    }

    /// The columns of a subquery's one row, which are NULL if it has none.
    pub(super) fn row_subquery(&mut self, query: &'a ast::Query) -> Result<Vec<Expr>> {
        let (Table { plan, columns }, references) = self.subquery(query)?;
        self.level().attachments.push(Attachment::Subquery { kind: JoinKind::Single, plan, references, guard: None });
        if let [(name, _)] = &columns[..] {
            self.subquery_names.insert(query.place(), name.clone());
        }
        Ok(columns.iter().map(|(_, column)| Expr::column(column)).collect())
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

    /// `left op ANY (query)`, where the operator is at `place`.
    pub(super) fn any(
        &mut self,
        left: &'a ast::Expr,
        op: CompareOp,
        query: &'a ast::Query,
        place: Place,
    ) -> Result<Expr> {
        let left = self.fields(left)?;
        // The test runs for each pair of rows, but the left side has one value for all of them.
        let left = self.all_repeatable(left)?;
        let (Table { plan, columns }, references) = self.subquery(query)?;
        if left.len() != columns.len() {
            let amount = if columns.len() > left.len() { "many" } else { "few" };
            return Err(self.error(SqlState::SYNTAX_ERROR, format!("subquery has too {amount} columns"), &place));
        }
        let right = columns.iter().map(|(_, column)| Expr::column(column)).collect();
        let test = self.compare_rows(op, left, right).map_err(|error| self.point(error, &place))?;
        Ok(self.mark("any", plan, references, Some(test)))
    }

    fn mark(&mut self, name: &str, plan: Arc<Plan>, references: Vec<ColumnId>, test: Option<Expr>) -> Expr {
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
            return Ok(expr);
        }
        self.count_join()?;
        let column = self.columns.add("value", expr.ty.clone());
        let value = Expr::column(&column);
        self.level().attachments.push(Attachment::Value(column, expr));
        Ok(value)
    }

    /// Binds a branch that only some rows reach: those for which none of `skipped` is true, and `taken` is. A scalar
    /// subquery in it must not fail for having many rows on behalf of the others.
    pub(super) fn branch<T>(
        &mut self,
        skipped: &[Expr],
        taken: Option<&Expr>,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let before = self.level().attachments.len();
        let result = bind(self)?;
        let conditions = || skipped.iter().chain(taken);
        for attachment in &mut self.level().attachments[before..] {
            if let Attachment::Subquery { kind: JoinKind::Single, plan, guard, .. } = attachment
                && !has_at_most_one_row(plan)
                && conditions().next().is_some()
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
