//! Computes columns only for the rows that a limit keeps, which also brings the limit next to a sort.

use std::sync::Arc;

use crate::logical::Plan;
use crate::optimize::{Pass, Rewrite};

pub const PASS: Pass = Pass::new("push_limits", Rewrite::Node(|_, plan| apply(plan)));

fn apply(plan: &Plan) -> Option<Arc<Plan>> {
    let Plan::Limit { input, .. } = plan else { return None };
    let Plan::Compute { input, exprs } = input.as_ref() else { return None };
    let limit = plan.map_inputs(|_| Arc::clone(input));
    Some(Plan::compute(apply(&limit).unwrap_or(limit), exprs.clone()))
}
