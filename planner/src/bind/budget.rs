//! Bounds on what a statement grows into. The parser bounds its text, but views, CTEs and repeated operands expand.

use tarn_expr::Expr;
use tarn_types::{Error, Result, SqlState};

use super::Binder;
use crate::parse::too_complex;

/// Levels of expressions and queries, with views and inlined CTEs in their places.
const MAX_DEPTH: usize = 4200;
/// Joins, subqueries, windows, views and CTEs that may lie one above another in the plan, however flat the text is.
const MAX_JOINS: usize = 2000;
/// The same, in all the branches of set operations together.
const MAX_ALL_JOINS: usize = 20_000;
/// Expressions that are bound, counting those of a view or an inlined CTE each time, and the nodes of those repeated.
const MAX_NODES: usize = 10_000_000;

/// The entries of a select list with its sort keys, and the keys of a GROUP BY, as in PostgreSQL.
const MAX_TARGETS: usize = 1664;

pub(super) fn check_targets(count: usize) -> Result<()> {
    let message = || format!("target lists can have at most {MAX_TARGETS} entries");
    if count > MAX_TARGETS { Err(Error::new(SqlState::TOO_MANY_COLUMNS, message())) } else { Ok(()) }
}

/// What a statement has used so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Budget {
    depth: usize,
    /// Those that the next one may come to lie above.
    pub joins: usize,
    all_joins: usize,
    nodes: usize,
}

impl Binder<'_> {
    /// Takes a recursive step.
    pub(super) fn descend<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        tarn_types::interrupt::checkpoint();
        self.count_nodes(1)?;
        if self.budget.depth == MAX_DEPTH {
            return Err(too_complex());
        }
        self.budget.depth += 1;
        let result = step(self);
        self.budget.depth -= 1;
        result
    }

    pub(super) fn count_join(&mut self) -> Result<()> {
        self.budget.joins += 1;
        self.budget.all_joins += 1;
        // Shared CTEs are all defined at the top of the plan, wherever they were written.
        let stacked = self.budget.joins.max(self.ctes.definitions.len());
        if stacked > MAX_JOINS || self.budget.all_joins > MAX_ALL_JOINS { Err(too_complex()) } else { Ok(()) }
    }

    /// Binds what will stand beside, and not above, all that has been bound since there were this many `joins`.
    pub(super) fn beside<T>(&mut self, joins: usize, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let others = std::mem::replace(&mut self.budget.joins, joins);
        let result = bind(self);
        self.budget.joins = self.budget.joins.max(others);
        result
    }

    /// Accounts for copies of an expression. They share their memory, but every later step visits each.
    pub(super) fn count_copies(&mut self, expr: &Expr, copies: usize) -> Result<()> {
        self.count_nodes(expr.walk().take(MAX_NODES).count().saturating_mul(copies))
    }

    fn count_nodes(&mut self, nodes: usize) -> Result<()> {
        self.budget.nodes = self.budget.nodes.saturating_add(nodes);
        if self.budget.nodes > MAX_NODES { Err(too_complex()) } else { Ok(()) }
    }
}
