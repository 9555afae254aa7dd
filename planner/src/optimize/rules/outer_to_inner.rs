//! Stops an outer join from padding rows with NULLs that a condition above would reject.
//!
//! ```text
//! Filter b.v > 1                  Filter b.v > 1
//!   Left join a, b        =>        Join a, b
//! ```

use std::sync::Arc;

use tarn_expr::{Column, Expr};

use crate::logical::{JoinKind, Plan};
use crate::optimize::properties::{rejected_nulls, strict_columns};
use crate::optimize::scalar::ColumnSet;
use crate::optimize::{Pass, Rewrite};

pub const PASS: Pass = Pass::new("outer_to_inner", Rewrite::Plan(|_, plan| reduce(plan, &ColumnSet::default())));

/// A row that is NULL in any of the `rejected` columns makes no difference to the result.
fn reduce(plan: &Plan, rejected: &ColumnSet) -> Arc<Plan> {
    let below = match plan {
        Plan::Join { kind, left, right, conjuncts, .. } => return reduce_join(kind, left, right, conjuncts, rejected),
        Plan::Filter { conjuncts, .. } => rejected | &rejected_by(conjuncts),
        Plan::Compute { exprs, .. } => rejected | &through(exprs, rejected),
        Plan::Aggregate { keys, .. } => through(keys, rejected),
        Plan::Sort { .. } | Plan::With { .. } => rejected.clone(),
        _ => ColumnSet::default(),
    };
    plan.map_inputs(|input| reduce(input, &below))
}

fn rejected_by(conjuncts: &[Expr]) -> ColumnSet {
    conjuncts.iter().flat_map(rejected_nulls).collect()
}

/// The columns whose NULLs make a rejected definition NULL.
fn through(definitions: &[(Column, Expr)], rejected: &ColumnSet) -> ColumnSet {
    let definitions = definitions.iter().filter(|(column, _)| rejected.contains(&column.id));
    definitions.flat_map(|(_, expr)| strict_columns(expr)).collect()
}

fn reduce_join(kind: &JoinKind, left: &Plan, right: &Plan, conjuncts: &[Expr], rejected: &ColumnSet) -> Arc<Plan> {
    let is_required = |side: &Plan| side.columns().iter().any(|column| rejected.contains(&column.id));
    let (kind, left, right) = match kind {
        JoinKind::Left if is_required(right) => (JoinKind::Inner, left, right),
        JoinKind::Full => match (is_required(left), is_required(right)) {
            (true, true) => (JoinKind::Inner, left, right),
            (true, false) => (JoinKind::Left, left, right),
            (false, true) => (JoinKind::Left, right, left),
            (false, false) => (JoinKind::Full, left, right),
        },
        _ => (kind.clone(), left, right),
    };
    let on = rejected_by(conjuncts);
    let (for_left, for_right) = match kind {
        JoinKind::Inner | JoinKind::Semi => (rejected | &on, rejected | &on),
        JoinKind::Full => (ColumnSet::default(), ColumnSet::default()),
        _ => (rejected.clone(), on),
    };
    Plan::join(kind, reduce(left, &for_left), reduce(right, &for_right), conjuncts.to_vec())
}
