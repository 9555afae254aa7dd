//! Computes once each subexpression that is repeated among a select list, or among an aggregate's keys and arguments.
//!
//! ```text
//! Aggregate sum(a * b), sum(a * b * c)     =>     Aggregate sum(common), sum(common * c)
//!                                                   Compute common = a * b
//! ```
//!
//! Only occurrences that every row reaches count: not those in a branch, or under a FILTER.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tarn_expr::{Expr, ExprKind};

use crate::logical::Plan;
use crate::optimize::{Optimizer, Pass, Rewrite};

pub const PASS: Pass =
    Pass::new("share_expressions", Rewrite::Node(|optimizer, plan| apply(optimizer, plan, MOST_SHARED)));

/// Each takes a pass over all the node's expressions.
const MOST_SHARED: usize = 32;

fn apply(optimizer: &mut Optimizer, plan: &Plan, most: usize) -> Option<Arc<Plan>> {
    let (input, exprs): (_, Vec<&Expr>) = match plan {
        Plan::Compute { input, .. } => (input, plan.exprs()),
        Plan::Aggregate { input, keys, aggregates } => {
            let arguments =
                aggregates.iter().filter(|(_, call)| call.filter.is_none()).flat_map(|(_, call)| &call.args);
            (input, keys.iter().map(|(_, key)| key).chain(arguments).collect())
        }
        _ => return None,
    };
    let (mut seen, most) = (FxHashSet::default(), most.checked_sub(1)?);
    let repeated = exprs.into_iter().find_map(|expr| first_repeat(expr, &mut seen))?;

    let column = optimizer.column_for(repeated, "common");
    let reader = Expr::column(&column);
    let computed = Plan::compute(Arc::clone(input), vec![(column, repeated.clone())]);
    let shared = plan
        .map_exprs(|expr| expr.replace(&mut |expr| (expr == repeated).then(|| reader.clone())))
        .map_inputs(|_| Arc::clone(&computed));
    Some(apply(optimizer, &shared, most).unwrap_or(shared))
}

/// The outermost subexpression that was `seen` before.
fn first_repeat<'a>(expr: &'a Expr, seen: &mut FxHashSet<&'a Expr>) -> Option<&'a Expr> {
    if !expr.args.is_empty() && !expr.is_volatile() && !seen.insert(expr) {
        return Some(expr);
    }
    let always_evaluated = match expr.kind {
        ExprKind::Case | ExprKind::Coalesce | ExprKind::And | ExprKind::Or => 1,
        _ => expr.args.len(),
    };
    expr.args.iter().take(always_evaluated).find_map(|arg| first_repeat(arg, seen))
}
