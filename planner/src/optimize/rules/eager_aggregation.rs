//! Aggregates one side of a join by its join keys first, where that leaves the join far fewer rows (Yan and Larson).
//!
//! ```text
//! Aggregate count(b.v) by a.g             Aggregate sum(n) by a.g
//!   Left join on a.k = b.k         =>       Left join on a.k = k
//!     Scan a                                  Scan a
//!     Scan b                                  Aggregate n = count(b.v) by k = b.k
//!                                               Scan b
//! ```
//!
//! Applies to `count`, `sum`, `min` and `max` of that side's columns. They then see rows that have no match, so their
//! arguments must not be able to raise.

use std::sync::Arc;

use tarn_expr::{AggregateCall, Coercion, Column, Expr, ExprKind};
use tarn_types::{Type, Value};

use crate::logical::{JoinKind, Plan};
use crate::optimize::lower::estimate_rows;
use crate::optimize::properties::{is_pinned, strict_columns};
use crate::optimize::scalar::{ColumnSet, equal_columns, reads_only, substitute, substitution};
use crate::optimize::{Optimizer, Pass, Rewrite};

pub const PASS: Pass = Pass::new("eager_aggregation", Rewrite::Node(apply));

/// How many of the join's rows each early group must stand for.
const MIN_REDUCTION: f64 = 4.0;

/// Below this, the extra operator costs more than it can save.
const MIN_ROWS: f64 = 10_000.0;

fn apply(optimizer: &mut Optimizer, plan: &Plan) -> Option<Arc<Plan>> {
    let Plan::Aggregate { input, .. } = plan else { return None };
    let Plan::Join { kind, left, right, conjuncts, .. } = input.as_ref() else { return None };
    if conjuncts.is_empty() || conjuncts.iter().any(|conjunct| equal_columns(conjunct).is_none()) {
        return None;
    }
    match kind {
        JoinKind::Left => aggregate_early(optimizer, plan, input, right),
        // Grouping part of a larger join would take choices away from join ordering.
        JoinKind::Inner if [left, right].iter().all(|side| matches!(side.as_ref(), Plan::Scan { .. })) => {
            [left, right].into_iter().find_map(|side| aggregate_early(optimizer, plan, input, side))
        }
        _ => None,
    }
}

fn aggregate_early(optimizer: &mut Optimizer, plan: &Plan, join: &Plan, side: &Arc<Plan>) -> Option<Arc<Plan>> {
    let Plan::Aggregate { keys, aggregates, .. } = plan else { return None };
    let columns = side.column_ids();
    if aggregates.iter().any(|(_, call)| !is_divisible(call, &columns)) || keys.iter().any(|it| it.1.is_volatile()) {
        return None;
    }
    let read: ColumnSet = keys.iter().flat_map(|(_, key)| key.columns()).chain(join.referenced()).collect();
    let grouped: Vec<&Column> = side.columns().into_iter().filter(|column| read.contains(&column.id)).collect();
    let early_keys: Vec<_> = grouped.iter().map(|&it| (optimizer.copy_column(it), Expr::column(it))).collect();
    let renames = grouped.iter().zip(&early_keys).map(|(&old, (new, _))| (old.clone(), Expr::column(new)));
    let renames = substitution(&renames.collect::<Vec<_>>());

    let (mut partials, mut totals, mut results) = (Vec::new(), Vec::new(), Vec::new());
    for (column, call) in aggregates {
        let partial = optimizer.copy_column(column);
        let (total, result) = combine(optimizer, call, &partial)?;
        partials.push((partial, call.clone()));
        totals.push(total);
        results.push((column.clone(), result));
    }
    let early = Arc::new(Plan::Aggregate { input: Arc::clone(side), keys: early_keys, aggregates: partials });
    if !pays(optimizer, join, side, &early) {
        return None;
    }
    let join = join.map_exprs(|conjunct| substitute(conjunct, &renames));
    let input = join.map_inputs(|input| Arc::clone(if Arc::ptr_eq(input, side) { &early } else { input }));
    let keys = keys.iter().map(|(column, key)| (column.clone(), substitute(key, &renames))).collect();
    Some(Plan::compute(Arc::new(Plan::Aggregate { input, keys, aggregates: totals }), results))
}

/// An argument must be NULL in a padded row, as the partial result will be.
fn is_divisible(call: &AggregateCall, columns: &ColumnSet) -> bool {
    matches!(call.function.name, "count" | "sum" | "min" | "max")
        && !call.distinct
        && call.filter.is_none()
        && call.args.iter().all(|arg| reads_only(arg, columns) && !is_pinned(arg) && !strict_columns(arg).is_empty())
}

/// The aggregate over the `partial` results, and the expression that makes the original's result from it.
fn combine(
    optimizer: &mut Optimizer,
    call: &AggregateCall,
    partial: &Column,
) -> Option<((Column, AggregateCall), Expr)> {
    let (functions, context) = (optimizer.environment.functions, optimizer.environment.context);
    let or_else =
        |expr, count| Expr::new(ExprKind::Coalesce, [expr, Expr::literal(Value::I64(count), Type::Int8)], Type::Int8);
    let is_count = call.function.name == "count";
    // A padded row counts once for `count(*)`.
    let argument = if call.args.is_empty() { or_else(Expr::column(partial), 1) } else { Expr::column(partial) };
    let total = functions.aggregate(if is_count { "sum" } else { call.function.name }, vec![argument], context).ok()?;
    let column = optimizer.columns.add(total.function.name, total.ty.clone());
    let result = functions.cast(Expr::column(&column), &call.ty, Coercion::Explicit, context).ok()?;
    Some(((column, total), if is_count { or_else(result, 0) } else { result }))
}

/// It does not pay if the join would have dropped most of the side's rows.
fn pays(optimizer: &Optimizer, join: &Plan, side: &Plan, early: &Plan) -> bool {
    let [joined, ungrouped, groups] = [join, side, early].map(|plan| estimate_rows(optimizer, plan));
    ungrouped >= MIN_ROWS && joined >= ungrouped / 2.0 && ungrouped >= groups * MIN_REDUCTION
}
