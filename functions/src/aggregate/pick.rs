//! Aggregates whose state is one value.

use std::cmp::Ordering;

use tarn_expr::{Accumulator, AggregateCall, Context};
use tarn_macros::aggregate;
use tarn_types::{Flat, Result, Type, Value, ValueRef, key, record};

use super::reducer::{Reducer, reduce};
use crate::resolve::require_order;

/// Gives the bitwise AND of the values.
#[aggregate(
    "bit_and(int2) -> int2",
    "bit_and(int4) -> int4",
    "bit_and(int8) -> int8",
    example("bit_and(x) FROM (VALUES (6), (3)) t(x)", "2")
)]
fn bit_and(call: &AggregateCall) -> Box<dyn Accumulator> {
    reduce(call, Bits { is_wide: call.ty == Type::Int8, combine: |a, b| a & b })
}

/// Gives the bitwise OR of the values.
#[aggregate(
    "bit_or(int2) -> int2",
    "bit_or(int4) -> int4",
    "bit_or(int8) -> int8",
    example("bit_or(x) FROM (VALUES (6), (3)) t(x)", "7")
)]
fn bit_or(call: &AggregateCall) -> Box<dyn Accumulator> {
    reduce(call, Bits { is_wide: call.ty == Type::Int8, combine: |a, b| a | b })
}

/// Gives the bitwise exclusive OR of the values.
#[aggregate(
    "bit_xor(int2) -> int2",
    "bit_xor(int4) -> int4",
    "bit_xor(int8) -> int8",
    example("bit_xor(x) FROM (VALUES (6), (3)) t(x)", "5")
)]
fn bit_xor(call: &AggregateCall) -> Box<dyn Accumulator> {
    reduce(call, Bits { is_wide: call.ty == Type::Int8, combine: |a, b| a ^ b })
}

struct Bits {
    is_wide: bool,
    combine: fn(i64, i64) -> i64,
}

impl Bits {
    #[inline]
    fn fold(&self, bits: &mut Option<i64>, value: i64) {
        *bits = Some(bits.map_or(value, |bits| (self.combine)(bits, value)));
    }
}

impl Reducer for Bits {
    type State = Option<i64>;

    #[inline]
    fn add(&self, bits: &mut Option<i64>, args: &[Flat], row: usize) -> Result<()> {
        match ValueRef::at(&args[0], row) {
            ValueRef::I32(value) => self.fold(bits, value.into()),
            ValueRef::I64(value) => self.fold(bits, value),
            _ => {}
        }
        Ok(())
    }

    fn save(&self, bits: Option<i64>, out: &mut Vec<u8>) {
        out.extend(bits.into_iter().flat_map(i64::to_ne_bytes));
    }

    fn merge(&self, bits: &mut Option<i64>, saved: &[u8]) -> Result<()> {
        saved.as_chunks().0.iter().for_each(|&value| self.fold(bits, i64::from_ne_bytes(value)));
        Ok(())
    }

    fn finish(&self, bits: Option<i64>) -> Result<Value> {
        Ok(bits.map_or(Value::Null, |bits| if self.is_wide { Value::I64(bits) } else { Value::I32(bits as i32) }))
    }
}

/// Gives one of the values that are not NULL.
#[aggregate(
    "any_value(anyelement) -> anyelement",
    ordered,
    example("any_value(x) FROM (VALUES (NULL), (7)) t(x)", "7")
)]
fn any_value(call: &AggregateCall) -> Box<dyn Accumulator> {
    reduce(call, Best { ranking: None })
}

/// Gives the first argument of a row in which the second is least. Rows in which that is NULL are ignored.
#[aggregate(
    "min_by(anyelement, any) -> anyelement",
    ordered,
    example("min_by(k, v) FROM (VALUES ('a', 2), ('b', 1)) t(k, v)", "b")
)]
fn min_by(call: &AggregateCall, _: &Context) -> Result<Box<dyn Accumulator>> {
    best_by(call, Ordering::Less)
}

/// Gives the first argument of a row in which the second is greatest. Rows in which that is NULL are ignored.
#[aggregate(
    "max_by(anyelement, any) -> anyelement",
    ordered,
    example("max_by(k, v) FROM (VALUES ('a', 2), ('b', 1)) t(k, v)", "a")
)]
fn max_by(call: &AggregateCall, _: &Context) -> Result<Box<dyn Accumulator>> {
    best_by(call, Ordering::Greater)
}

fn best_by(call: &AggregateCall, wins: Ordering) -> Result<Box<dyn Accumulator>> {
    require_order(&call.args[1].ty)?;
    Ok(reduce(call, Best { ranking: Some((call.args[1].ty.clone(), wins)) }))
}

/// Keeps the first of the rows whose last argument ranks best.
struct Best {
    /// The type of the last argument, and how a better one compares. Without them, all rank alike.
    ranking: Option<(Type, Ordering)>,
}

impl Best {
    #[inline]
    fn offer<'a>(&self, best: &mut Vec<u8>, rank: ValueRef, value: impl FnOnce() -> ValueRef<'a>) {
        let wins = match (record::fields(best).next(), &self.ranking) {
            _ if rank.is_null() => false,
            (Some(held), Some((ty, wins))) => key::compare(ty, rank, held) == *wins,
            (held, _) => held.is_none(),
        };
        if wins {
            best.clear();
            record::push(rank, best);
            record::push(value(), best);
        }
    }
}

impl Reducer for Best {
    /// A record of the rank and the value, or at first of nothing.
    type State = Vec<u8>;

    #[inline]
    fn add(&self, best: &mut Vec<u8>, args: &[Flat], row: usize) -> Result<()> {
        self.offer(best, ValueRef::at(&args[args.len() - 1], row), || ValueRef::at(&args[0], row));
        Ok(())
    }

    fn save(&self, best: Vec<u8>, out: &mut Vec<u8>) {
        *out = best;
    }

    fn merge(&self, best: &mut Vec<u8>, saved: &[u8]) -> Result<()> {
        let mut saved = record::fields(saved);
        self.offer(best, saved.next().into(), || saved.next().into());
        Ok(())
    }

    fn finish(&self, best: Vec<u8>) -> Result<Value> {
        Ok(record::fields(&best).nth(1).map_or(Value::Null, ValueRef::to_value))
    }

    fn heap_bytes(best: &Vec<u8>) -> usize {
        best.capacity()
    }
}
