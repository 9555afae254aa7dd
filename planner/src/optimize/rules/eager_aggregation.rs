//! Aggregates one side of a join by its join keys first, where that is clearly cheaper (Yan and Larson).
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
use crate::optimize::lower::estimate_cost;
use crate::optimize::properties::{is_pinned, strict_columns};
use crate::optimize::rules::push_filters::push;
use crate::optimize::scalar::{ColumnSet, equal_columns, reads_any, reads_only, substitute, substitution};
use crate::optimize::{Optimizer, Pass, Rewrite};

pub const PASS: Pass = Pass::new("eager_aggregation", Rewrite::Node(apply));

/// The share of the plan's estimated cost that must be saved, and the least saving in nanoseconds, for the rewrite to
/// be worth the risk that the estimates are wrong.
const MIN_SAVED_SHARE: f64 = 0.15;
const MIN_SAVED: f64 = 100_000.0;

fn apply(optimizer: &mut Optimizer, plan: &Plan) -> Option<Arc<Plan>> {
    let Plan::Aggregate { input, keys, aggregates } = plan else { return None };
    let joins = match input.as_ref() {
        Plan::Join { kind: JoinKind::Left, .. } => vec![Arc::clone(input)],
        Plan::Join { kind: JoinKind::Inner, .. } => {
            let grouped = keys.iter().flat_map(|(_, key)| key.columns()).collect();
            let measured = aggregates.iter().flat_map(|(_, call)| call.exprs()).flat_map(Expr::columns).collect();
            divisions(input, &grouped, &measured)
        }
        _ => return None,
    };
    let rewritten: Vec<_> = joins.iter().filter_map(|join| aggregate_early(optimizer, plan, join)).collect();
    let before = rewritten.first().map(|_| estimate_cost(optimizer, plan)).filter(|&cost| cost > MIN_SAVED)?;
    let costs = rewritten.into_iter().map(|plan| (estimate_cost(optimizer, &plan), plan));
    let (after, cheapest) = costs.min_by(|a, b| a.0.total_cmp(&b.0))?;
    (before - after >= MIN_SAVED.max(before * MIN_SAVED_SHARE)).then_some(cheapest)
}

/// Ways to rearrange inner joins so that the right side has the `measured` columns: with all that joins to them without
/// bringing in `grouped` ones, or with everything but the input that has the most of those.
fn divisions(joins: &Arc<Plan>, grouped: &ColumnSet, measured: &ColumnSet) -> Vec<Arc<Plan>> {
    let (mut left, mut conjuncts) = (Vec::new(), Vec::new());
    collect_joins(joins, &mut left, &mut conjuncts);
    if conjuncts.iter().any(is_pinned) {
        return Vec::new();
    }
    let count = |input: &Plan, columns: &ColumnSet| input.column_ids().intersection(columns).count();
    let mut right: Vec<_> = left.extract_if(.., |input| count(input, measured) > 0).collect();
    if right.is_empty() {
        right.extend(left.iter().position(|input| count(input, grouped) == 0).map(|place| left.remove(place)));
    }
    let mut visited = 0;
    while let Some(columns) = right.get(visited).map(|input| input.column_ids()) {
        let linked = conjuncts.iter().filter(|it| reads_any(it, &columns)).flat_map(Expr::columns).collect();
        right.extend(left.extract_if(.., |input| count(input, &linked) > 0 && count(input, grouped) == 0));
        visited += 1;
    }
    let join = |left: &[Arc<Plan>], right: &[Arc<Plan>]| {
        let cross = |left, right| Plan::join(JoinKind::Inner, left, right, Vec::new());
        let (left, right) = (left.iter().cloned().reduce(cross)?, right.iter().cloned().reduce(cross)?);
        Some(push(&cross(left, right), conjuncts.clone()))
    };
    let first = join(&left, &right);
    let widest = (0..left.len()).max_by_key(|&place| count(&left[place], grouped));
    let widest = widest.filter(|&place| left.len() > 1 && count(&left[place], grouped) > 2);
    let second = widest.and_then(|place| join(&[left.remove(place)], &[right, left].concat()));
    first.into_iter().chain(second).collect()
}

fn collect_joins(plan: &Arc<Plan>, inputs: &mut Vec<Arc<Plan>>, all_conjuncts: &mut Vec<Expr>) {
    let Plan::Join { kind: JoinKind::Inner, left, right, conjuncts, .. } = plan.as_ref() else {
        return inputs.push(Arc::clone(plan));
    };
    collect_joins(left, inputs, all_conjuncts);
    collect_joins(right, inputs, all_conjuncts);
    all_conjuncts.extend_from_slice(conjuncts);
}

/// The aggregate `plan`, over `join` with its right side aggregated first.
fn aggregate_early(optimizer: &mut Optimizer, plan: &Plan, join: &Plan) -> Option<Arc<Plan>> {
    let Plan::Aggregate { keys, aggregates, .. } = plan else { return None };
    let Plan::Join { kind, left, right: side, conjuncts, .. } = join else { return None };
    if conjuncts.is_empty() || conjuncts.iter().any(|conjunct| equal_columns(conjunct).is_none()) {
        return None;
    }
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
    // Without keys there would be a row even for an empty side.
    if early_keys.is_empty() {
        return None;
    }
    let early = Arc::new(Plan::Aggregate { input: Arc::clone(side), keys: early_keys, aggregates: partials });
    let conjuncts = conjuncts.iter().map(|conjunct| substitute(conjunct, &renames)).collect();
    let input = Plan::join(kind.clone(), Arc::clone(left), early, conjuncts);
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
    let result = functions.cast(Expr::column(&column), &call.ty, Coercion::Assignment, context).ok()?;
    Some(((column, total), if is_count { or_else(result, 0) } else { result }))
}
