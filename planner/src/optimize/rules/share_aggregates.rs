//! Keeps one state for aggregates that are the same, and derives an exact `avg(x)` from a `sum(x)` that is there anyway.

use std::sync::Arc;

use tarn_expr::{AggregateCall, Coercion, Column, Expr};
use tarn_types::Type;

use crate::logical::Plan;
use crate::optimize::{Optimizer, Pass, Rewrite};

pub const PASS: Pass = Pass::new("share_aggregates", Rewrite::Node(apply));

type Aggregates = Vec<(Column, AggregateCall)>;

fn apply(optimizer: &mut Optimizer, plan: &Plan) -> Option<Arc<Plan>> {
    let Plan::Aggregate { input, keys, aggregates } = plan else { return None };
    let mut kept = Aggregates::new();
    let mut derived = Vec::new();
    // Averages go last, to find the sums that are written after them.
    let (averages, others): (Vec<_>, Vec<_>) = aggregates.iter().partition(|(_, call)| call.function.name == "avg");
    for (column, call) in others.into_iter().chain(averages) {
        match find(&kept, call).or_else(|| average_from_sum(optimizer, call, &mut kept)) {
            Some(expr) => derived.push((column.clone(), expr)),
            None => kept.push((column.clone(), call.clone())),
        }
    }
    if derived.is_empty() {
        return None;
    }
    let aggregate = Plan::Aggregate { input: Arc::clone(input), keys: keys.clone(), aggregates: kept };
    Some(Plan::compute(Arc::new(aggregate), derived))
}

fn find(aggregates: &Aggregates, call: &AggregateCall) -> Option<Expr> {
    let (column, _) = aggregates.iter().find(|(_, other)| other == call)?;
    (!call.exprs().any(Expr::is_volatile)).then(|| Expr::column(column))
}

/// PostgreSQL defines the average of exact numbers as the `numeric` quotient of their sum and count.
fn average_from_sum(optimizer: &mut Optimizer, average: &AggregateCall, kept: &mut Aggregates) -> Option<Expr> {
    if average.function.name != "avg" || average.ty != Type::Numeric {
        return None;
    }
    let (functions, context) = (optimizer.environment.functions, optimizer.environment.context);
    let sibling = |name| {
        let AggregateCall { function, args, ty, .. } = functions.aggregate(name, average.args.clone(), context).ok()?;
        Some(AggregateCall { function, args, ty, ..average.clone() })
    };
    let sum = find(kept, &sibling("sum")?)?;
    let count = sibling("count")?;
    let count = find(kept, &count).unwrap_or_else(|| {
        let column = optimizer.columns.add("count", count.ty.clone());
        kept.push((column.clone(), count));
        Expr::column(&column)
    });
    let numeric = |expr| functions.cast(expr, &Type::Numeric, Coercion::Assignment, context).ok();
    functions.operator("/", vec![numeric(sum)?, numeric(count)?], context).ok()
}
