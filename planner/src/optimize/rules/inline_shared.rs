//! Gives each reader of a shared subplan its own copy, where that is estimated to be cheaper because filters can then
//! reach into it.
//!
//! Applies only to subplans that merely join and filter, and so have about as many rows to keep as to compute.

use std::sync::Arc;

use tarn_expr::Expr;

use crate::logical::Plan;
use crate::optimize::copy::fresh_copy;
use crate::optimize::lower::estimate_cost;
use crate::optimize::rules::push_filters::push;
use crate::optimize::{Optimizer, Pass, Rewrite, bottom_up};

pub const PASS: Pass = Pass::new("inline_shared", Rewrite::Node(apply));

/// The most that the plan may then cost, as a share of what it did, and the least cost that is worth a trial.
const MOST_COST: f64 = 0.7;
const LEAST_COST: f64 = 1e6;
const MOST_READERS: usize = 4;

fn apply(optimizer: &mut Optimizer, plan: &Plan) -> Option<Arc<Plan>> {
    let Plan::With { id, definition, body } = plan else { return None };
    let is_plain = |node: &Plan| {
        matches!(node, Plan::Scan { .. } | Plan::Filter { .. } | Plan::Compute { .. } | Plan::Join { .. })
            && !node.exprs().into_iter().any(Expr::is_volatile)
    };
    let readers = body.walk().filter(|node| matches!(node, Plan::Shared { id: read, .. } if read == id));
    let is_read_repeatedly = body.walk().any(|node| matches!(node, Plan::Recursive { .. }));
    if !definition.walk().all(is_plain) || !(2..=MOST_READERS).contains(&readers.count()) || is_read_repeatedly {
        return None;
    }
    let before = Some(estimate_cost(optimizer, plan)).filter(|&cost| cost > LEAST_COST)?;
    let inlined = bottom_up(body, &mut |node| {
        let Plan::Shared { id: read, columns } = node else { return None };
        (read == id).then(|| {
            let (copy, renamed) = fresh_copy(optimizer, definition);
            let exprs = columns.iter().map(|(column, source)| (column.clone(), Expr::column(&renamed[source])));
            Plan::compute(copy, exprs.collect())
        })
    });
    let inlined = push(&inlined, Vec::new());
    optimizer.survey(&inlined);
    (estimate_cost(optimizer, &inlined) < before * MOST_COST).then_some(inlined)
}
