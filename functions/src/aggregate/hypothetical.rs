//! Where one more row would rank. Its values are the direct arguments, and the group's rows are the rest.

use std::cmp::Ordering;

use tarn_expr::{Accumulator, AggregateCall, Context, SortKey};
use tarn_macros::aggregate;
use tarn_types::{Error, Result, SqlState, Value, ValueRef, key};

use super::reducer::gather_or;

/// `WITHIN GROUP`, gives the rank that a row of the arguments would have, with gaps.
#[aggregate(
    "rank(variadic any) -> int8",
    within_group,
    example("rank(2) WITHIN GROUP (ORDER BY x) FROM (VALUES (1), (1)) t(x)", "3")
)]
fn rank(call: &AggregateCall, _: &Context) -> Result<Box<dyn Accumulator>> {
    hypothetical(call, |place| Value::I64(place.before.len() as i64 + 1))
}

/// `WITHIN GROUP`, gives the rank that a row of the arguments would have, without gaps.
#[aggregate(
    "dense_rank(variadic any) -> int8",
    within_group,
    example("dense_rank(2) WITHIN GROUP (ORDER BY x) FROM (VALUES (1), (1)) t(x)", "2")
)]
fn dense_rank(call: &AggregateCall, _: &Context) -> Result<Box<dyn Accumulator>> {
    hypothetical(call, |Place { order, mut before, .. }| {
        before.sort_unstable_by(|a, b| compare(order, a, b));
        before.dedup_by(|a, b| compare(order, a, b).is_eq());
        Value::I64(before.len() as i64 + 1)
    })
}

/// `WITHIN GROUP`, gives the share of the rows that would come before a row of the arguments.
#[aggregate(
    "percent_rank(variadic any) -> float8",
    within_group,
    example("percent_rank(2) WITHIN GROUP (ORDER BY x) FROM (VALUES (1), (2)) t(x)", "0.5")
)]
fn percent_rank(call: &AggregateCall, _: &Context) -> Result<Box<dyn Accumulator>> {
    hypothetical(call, |place| Value::F64(place.before.len() as f64 / place.rows.max(1) as f64))
}

/// `WITHIN GROUP`, gives the share of the rows, with a row of the arguments among them, that would not come after it.
#[aggregate(
    "cume_dist(variadic any) -> float8",
    within_group,
    example("cume_dist(0) WITHIN GROUP (ORDER BY x) FROM (VALUES (1)) t(x)", "0.5")
)]
fn cume_dist(call: &AggregateCall, _: &Context) -> Result<Box<dyn Accumulator>> {
    hypothetical(call, |place| Value::F64((place.before.len() + place.peers + 1) as f64 / (place.rows + 1) as f64))
}

/// How a group's rows stand to the hypothetical one.
#[derive(Default)]
struct Place<'a> {
    order: &'a [SortKey],
    before: Vec<&'a [ValueRef<'a>]>,
    peers: usize,
    rows: usize,
}

fn compare(order: &[SortKey], a: &[ValueRef], b: &[ValueRef]) -> Ordering {
    let mut orders = order.iter().zip(a.iter().zip(b)).map(|(sort, (&a, &b))| {
        let reverses = if a.is_null() || b.is_null() { sort.nulls_first } else { sort.descending };
        if reverses { key::compare(&sort.expr.ty, b, a) } else { key::compare(&sort.expr.ty, a, b) }
    });
    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

fn hypothetical(call: &AggregateCall, measure: fn(Place) -> Value) -> Result<Box<dyn Accumulator>> {
    let (order, width) = (call.order.clone(), call.order.len());
    if call.args.len() != 2 * width {
        let message = format!("function {} takes one direct argument for each ordering column", call.function.name);
        return Err(Error::new(SqlState::UNDEFINED_FUNCTION, message));
    }
    Ok(gather_or(call, width, measure(Place::default()), move |values| {
        let values: Vec<ValueRef> = values.collect();
        let (own, rows) = values.split_at(width);
        let mut place = Place { order: &order, rows: rows.len() / width, ..Place::default() };
        for row in rows.chunks(width) {
            match compare(&order, row, own) {
                Ordering::Less => place.before.push(row),
                Ordering::Equal => place.peers += 1,
                Ordering::Greater => {}
            }
        }
        Ok(measure(place))
    }))
}
