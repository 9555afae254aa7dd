//! Removes dependent joins, so that no subquery runs once per row.
//!
//! Joins are taken from the outside in, so the left side of each is already free of outer references. The cheap way,
//! [`hoist`], moves the correlated conjuncts up into the join. Where that is not possible, [`domain`] computes the
//! subquery for all distinct values of the outer columns at once.

mod domain;
mod hoist;

use std::sync::Arc;

use tarn_expr::{AggregateCall, Column, Expr, ExprKind};

use super::properties::{has_one_row, value_when_empty};
use super::scalar::{ColumnSet, reads_only, substitute, substitution};
use super::{Optimizer, Pass, Rewrite};
use crate::logical::{JoinKind, Plan};

pub(super) const PASS: Pass = Pass { name: "decorrelate", rewrite: Rewrite::Plan(decorrelate), required: true };

/// The parts of a dependent join.
struct Subquery {
    kind: JoinKind,
    left: Arc<Plan>,
    right: Arc<Plan>,
    conjuncts: Vec<Expr>,
}

fn decorrelate(optimizer: &mut Optimizer, plan: &Arc<Plan>) -> Arc<Plan> {
    let mut plan = Arc::clone(plan);
    if let Plan::Join { kind, left, right, conjuncts, dependent: true } = plan.as_ref() {
        let (left, right) = (Arc::clone(left), Arc::clone(right));
        plan = unnest(optimizer, Subquery { kind: kind.clone(), left, right, conjuncts: conjuncts.clone() });
    }
    plan.map_inputs(|input| decorrelate(optimizer, input))
}

/// Gives a plan in which this one join is no longer dependent.
fn unnest(optimizer: &mut Optimizer, mut subquery: Subquery) -> Arc<Plan> {
    while let Some(simpler) = peel(&subquery) {
        subquery = simpler;
    }
    let outer = subquery.left.column_ids();
    if !is_correlated(&subquery.right, &outer) {
        return Plan::join(subquery.kind, subquery.left, subquery.right, subquery.conjuncts);
    }
    let keeps_all_pairs = subquery.kind == JoinKind::Inner
        || (matches!(subquery.kind, JoinKind::Left | JoinKind::Single)
            && subquery.conjuncts.is_empty()
            && has_one_row(&subquery.right));
    if keeps_all_pairs && let Some(plan) = unnest_inner(optimizer, &subquery, &outer) {
        return plan;
    }
    match hoist::hoist(optimizer, &subquery.right, &outer) {
        Some((right, hoisted)) => {
            // What reads only the left side may be there to keep the subquery from failing.
            let guards = subquery.conjuncts.iter().take_while(|conjunct| reads_only(conjunct, &outer)).count();
            let (guards, others) = subquery.conjuncts.split_at(guards);
            Plan::join(subquery.kind, subquery.left, right, [guards, &hoisted, others].concat())
        }
        None => domain::unnest(optimizer, subquery, &outer),
    }
}

/// Takes off the top node of a subquery that is only tested for matches, if the join can do that node's work.
fn peel(subquery: &Subquery) -> Option<Subquery> {
    let Subquery { kind, left, right, conjuncts } = subquery;
    if kind.yields_right() {
        return None;
    }
    let over = |right: &Arc<Plan>, kind, conjuncts| {
        Some(Subquery { kind, left: Arc::clone(left), right: Arc::clone(right), conjuncts })
    };
    match right.as_ref() {
        Plan::Sort { input, .. } => over(input, kind.clone(), conjuncts.clone()),
        Plan::Limit { input, count: None | Some(1..), offset: 0 } if conjuncts.is_empty() && kind.test().is_none() => {
            over(input, kind.clone(), Vec::new())
        }
        Plan::Compute { input, exprs } if exprs.iter().all(|(_, expr)| !expr.is_volatile()) => {
            let definitions = substitution(exprs);
            let mut kind = kind.clone();
            if let JoinKind::Mark { test: Some(test), .. } = &mut kind {
                *test = substitute(test, &definitions);
            }
            over(input, kind, conjuncts.iter().map(|conjunct| substitute(conjunct, &definitions)).collect())
        }
        _ => None,
    }
}

/// Moves the top node of a subquery above its join, which is an inner join or as good as one.
fn unnest_inner(optimizer: &mut Optimizer, subquery: &Subquery, outer: &ColumnSet) -> Option<Arc<Plan>> {
    let left = Arc::clone(&subquery.left);
    let plan = match subquery.right.as_ref() {
        Plan::Compute { input, .. } | Plan::Filter { input, .. } | Plan::Unnest { input, .. } => {
            let below = Subquery { kind: JoinKind::Inner, left, right: Arc::clone(input), conjuncts: Vec::new() };
            let joined = unnest(optimizer, below);
            subquery.right.map_inputs(|_| Arc::clone(&joined))
        }
        Plan::Aggregate { input, keys, aggregates } if keys.is_empty() => {
            let (aggregates, defaults) = with_defaults(optimizer, aggregates);
            let aggregate = Plan::Aggregate { input: Arc::clone(input), keys: Vec::new(), aggregates };
            let (grouped, conjuncts) = hoist::hoist_through_aggregate(optimizer, &aggregate, outer)?;
            Plan::compute(Plan::join(JoinKind::Left, left, grouped, conjuncts), defaults)
        }
        _ => return None,
    };
    Some(Plan::filter(plan, subquery.conjuncts.clone()))
}

type Aggregates = Vec<(Column, AggregateCall)>;

/// An aggregate without keys has a row even for no input, but once it is grouped, a left join pads that row with NULLs.
/// Gives the aggregates, with `count` and its like renamed, and the expressions that restore those above the join.
fn with_defaults(optimizer: &mut Optimizer, aggregates: &Aggregates) -> (Aggregates, Vec<(Column, Expr)>) {
    let mut renamed = aggregates.clone();
    let mut defaults = Vec::new();
    for (column, call) in &mut renamed {
        if let Some(empty) = value_when_empty(call, optimizer.environment.context) {
            let padded = optimizer.copy_column(column);
            let restored = Expr::new(ExprKind::Coalesce, [Expr::column(&padded), empty], column.ty.clone());
            defaults.push((std::mem::replace(column, padded), restored));
        }
    }
    (renamed, defaults)
}

fn is_correlated(plan: &Plan, outer: &ColumnSet) -> bool {
    plan.walk().any(|node| node.referenced().iter().any(|id| outer.contains(id)))
}
