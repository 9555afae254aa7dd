//! Decorrelation without a domain: lifts the conjuncts that read outer columns to the top of the subquery.
//!
//! ```text
//! Join dependent                          Join on a.k = k
//!   Scan a                                  Scan a
//!   Aggregate min(b.v) by b.g       =>      Aggregate min(b.v) by b.g, k = b.k
//!     Scan b where b.k = a.k                  Scan b
//! ```
//!
//! The nodes that a conjunct passes see more rows than before, so it passes none that may raise.

use std::sync::Arc;

use tarn_expr::Expr;

use super::is_correlated;
use crate::logical::{JoinKind, Plan};
use crate::optimize::Optimizer;
use crate::optimize::properties::{is_pinned, node_may_raise};
use crate::optimize::scalar::{ColumnSet, join_key, reads_any, reads_only};

/// A plan that reads no outer column, and the conjuncts that its rows must meet to be those of the original.
type Hoisted = (Arc<Plan>, Vec<Expr>);

pub(super) fn hoist(optimizer: &mut Optimizer, plan: &Arc<Plan>, outer: &ColumnSet) -> Option<Hoisted> {
    if !is_correlated(plan, outer) {
        return Some((Arc::clone(plan), Vec::new()));
    }
    match plan.as_ref() {
        Plan::Scan { table, columns, filters } => {
            let mut hoisted = Vec::new();
            let filters = keep_uncorrelated(filters, outer, &mut hoisted);
            Some((Arc::new(Plan::Scan { table: Arc::clone(table), columns: columns.clone(), filters }), hoisted))
        }
        Plan::Filter { input, conjuncts } => {
            let (input, mut hoisted) = hoist(optimizer, input, outer)?;
            let kept = keep_uncorrelated(conjuncts, outer, &mut hoisted);
            Some((Plan::filter(input, kept), hoisted))
        }
        Plan::Join { kind: JoinKind::Inner, left, right, conjuncts, dependent: false } => {
            let (left, mut hoisted) = hoist(optimizer, left, outer)?;
            let (right, from_right) = hoist(optimizer, right, outer)?;
            hoisted.extend(from_right);
            let kept = keep_uncorrelated(conjuncts, outer, &mut hoisted);
            Some((Plan::join(JoinKind::Inner, left, right, kept), hoisted))
        }
        Plan::Join { kind, left, right, conjuncts, dependent } if *kind != JoinKind::Full => {
            let right_may_raise = *dependent && right.walk().any(node_may_raise);
            if !is_transparent(plan, outer) || is_correlated(right, outer) || right_may_raise {
                return None;
            }
            let (left, hoisted) = hoist(optimizer, left, outer)?;
            let (kind, right, conjuncts) = (kind.clone(), Arc::clone(right), conjuncts.clone());
            Some((Arc::new(Plan::Join { kind, left, right, conjuncts, dependent: *dependent }), hoisted))
        }
        Plan::Compute { input, .. } if is_transparent(plan, outer) => {
            let (input, hoisted) = hoist(optimizer, input, outer)?;
            Some((plan.map_inputs(|_| Arc::clone(&input)), hoisted))
        }
        Plan::Aggregate { keys, .. } if !keys.is_empty() => hoist_through_aggregate(optimizer, plan, outer),
        _ => None,
    }
}

/// Equalities pass an aggregate by making their inner sides keys. If it had no keys, the caller must make up for the
/// row that it no longer gives for an empty input.
pub(super) fn hoist_through_aggregate(optimizer: &mut Optimizer, plan: &Plan, outer: &ColumnSet) -> Option<Hoisted> {
    let Plan::Aggregate { input, keys, aggregates } = plan else { return None };
    if !is_transparent(plan, outer) {
        return None;
    }
    let (input, below) = hoist(optimizer, input, outer)?;
    let mut keys = keys.clone();
    let mut hoisted = Vec::new();
    for conjunct in below {
        if is_pinned(&conjunct) {
            return None;
        }
        if reads_only(&conjunct, outer) {
            hoisted.push(conjunct);
            continue;
        }
        let (outer_side, op, inner_side) = join_key(&conjunct, outer)?;
        let place = keys.iter().position(|(_, key)| key == inner_side).unwrap_or_else(|| {
            keys.push((optimizer.column_for(inner_side, "key"), inner_side.clone()));
            keys.len() - 1
        });
        hoisted.push(Expr::compare(op, outer_side.clone(), Expr::column(&keys[place].0)));
    }
    Some((Arc::new(Plan::Aggregate { input, keys, aggregates: aggregates.clone() }), hoisted))
}

/// Whether a node does the same for every outer row, and can be shown any row.
fn is_transparent(plan: &Plan, outer: &ColumnSet) -> bool {
    !node_may_raise(plan) && plan.exprs().iter().all(|expr| !reads_any(expr, outer) && !expr.is_volatile())
}

/// Moves to `hoisted` the conjuncts that read outer columns, and those that must not run before them.
fn keep_uncorrelated(conjuncts: &[Expr], outer: &ColumnSet, hoisted: &mut Vec<Expr>) -> Vec<Expr> {
    let mut kept = Vec::new();
    for conjunct in conjuncts {
        let moves = reads_any(conjunct, outer) || (!hoisted.is_empty() && is_pinned(conjunct));
        if moves { hoisted.push(conjunct.clone()) } else { kept.push(conjunct.clone()) }
    }
    kept
}
