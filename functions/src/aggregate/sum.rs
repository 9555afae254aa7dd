//! Sums and averages.

use tarn_expr::{Accumulator, AggregateCall};
use tarn_macros::aggregate;
use tarn_types::datetime::Interval;
use tarn_types::numeric::Numeric;
use tarn_types::{Flat, Result, Type};

use super::Composite;
use super::count::count;
use super::exact_sum::ExactSum;
use super::fold::{self, Addend};
use crate::declare::sql;
use crate::math::{Digits, widened};

fn widest_decimal(argument: &Type) -> Type {
    Type::Decimal { precision: Type::MAX_PRECISION, scale: Digits::scale_of(argument) }
}

/// Adds up the values.
#[aggregate(
    "sum(int2) -> int8", "sum(int4) -> int8", "sum(int8) -> numeric", "sum(numeric) -> numeric",
    "sum(float4) -> float4", "sum(float8) -> float8", "sum(interval) -> interval",
    specialize = widest_decimal, example("sum(x) FROM (VALUES (1.25), (NULL), (2.50)) t(x)", "3.75")
)]
fn sum(call: &AggregateCall) -> Box<dyn Accumulator> {
    sum_as(&call.ty)
}

fn sum_as(ty: &Type) -> Box<dyn Accumulator> {
    match ty {
        Type::Float4 => fold::sum::<f32>(),
        Type::Float8 => fold::sum::<f64>(),
        Type::Numeric => fold::sum::<Numeric>(),
        Type::Interval => fold::sum::<Interval>(),
        _ => Box::new(ExactSum::new(ty.clone())),
    }
}

/// Gives the mean.
#[aggregate(
    "avg(int2) -> numeric", "avg(int4) -> numeric", "avg(int8) -> numeric", "avg(numeric) -> numeric",
    "avg(float4) -> float8", "avg(float8) -> float8", "avg(interval) -> interval",
    example("avg(x) FROM (VALUES (1), (NULL), (2)) t(x)", "1.5000000000000000"), specialize = always_numeric
)]
fn avg(call: &AggregateCall) -> Box<dyn Accumulator> {
    let argument = &call.args[0].ty;
    let sum_type = if Digits::of(argument).is_some() { widest_decimal(argument) } else { call.ty.clone() };
    let parts = vec![sum_as(&sum_type), count(call)];
    Box::new(Composite { parts, combine: move |parts: &[Flat]| divide(&sum_type, &parts[0], parts[1].slots()) })
}

fn always_numeric(_: &Type) -> Type {
    Type::Numeric
}

fn divide(ty: &Type, sums: &Flat, counts: &[i64]) -> Result<Flat> {
    let groups = counts.len();
    let count = |group: usize| Some(counts[group]).filter(|&count| count > 0);
    let mean = |sum: Numeric, group| count(group).map(|count| sum.div(&count.into())).transpose();
    match *ty {
        Type::Decimal { scale, .. } => {
            let sums = widened(sums);
            sql::Numeric::collect(groups, |group| mean(Numeric::new(sums[group], scale), group))
        }
        Type::Numeric => sql::Numeric::collect(groups, |group| mean(Numeric::read(sums, group), group)),
        Type::Interval => sql::Interval::collect(groups, |group| {
            count(group).map(|count| Interval::read(sums, group).divided_by(count as f64)).transpose()
        }),
        _ => sql::Float8::collect(groups, |group| Ok(count(group).map(|count| f64::read(sums, group) / count as f64))),
    }
}
