//! Computes columns only for the rows that a limit keeps, which also brings the limit next to a sort.
//!
//! Also limits to one row a subquery that is asked only whether it has any.

use std::sync::Arc;

use crate::logical::Plan;
use crate::optimize::{Pass, Rewrite};

pub const PASS: Pass = Pass::new("push_limits", Rewrite::Node(|_, plan| apply(plan)));

fn apply(plan: &Plan) -> Option<Arc<Plan>> {
    if let Plan::Join { kind, left, right, conjuncts, dependent: false } = plan {
        let is_exists = !kind.yields_right() && kind.test().is_none() && conjuncts.is_empty();
        let first = || Arc::new(Plan::Limit { input: Arc::clone(right), count: Some(1), offset: 0 });
        return is_exists.then(|| Plan::join(kind.clone(), Arc::clone(left), first(), Vec::new()));
    }
    let Plan::Limit { input, .. } = plan else { return None };
    let Plan::Compute { input, exprs } = input.as_ref() else { return None };
    let limit = plan.map_inputs(|_| Arc::clone(input));
    Some(Plan::compute(apply(&limit).unwrap_or(limit), exprs.clone()))
}
