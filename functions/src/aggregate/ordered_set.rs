//! Percentiles and the mode. NULLs are ignored. A percentile is found by selection, which is cheaper than sorting.

use std::cmp::Ordering;

use tarn_expr::{Accumulator, AggregateCall, InputOrder};
use tarn_macros::aggregate;
use tarn_types::array::{Array, ArrayBuilder};
use tarn_types::datetime::Interval;
use tarn_types::{Error, Flat, Physical, Result, SqlState, Type, Value, ValueRef, Values, key, record};

use super::allocated;
use super::reducer::{Reducer, gather, reduce};

/// The value of `percentile` for a fraction, or an array of those for an array of fractions.
pub fn for_fractions(fractions: ValueRef, mut percentile: impl FnMut(f64) -> Result<Value>) -> Result<Value> {
    let mut checked = |fraction: ValueRef| match fraction.as_f64() {
        None => Ok(Value::Null),
        Some(fraction @ 0.0..=1.0) => percentile(fraction),
        Some(fraction) => {
            let message = format!("percentile value {fraction} is not between 0 and 1");
            Err(Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, message))
        }
    };
    let Some(fractions) = fractions.as_bytes().map(Array::new) else { return checked(fractions) };
    let mut builder = ArrayBuilder::new();
    for fraction in fractions.elements() {
        builder.push(&checked(fraction)?);
    }
    builder.shape(fractions.dimensions())?;
    Ok(Value::Bytes(builder.finish().into()))
}

/// The values that a call is ordered by.
struct Ranking {
    ty: Type,
    descending: bool,
}

impl Ranking {
    fn of(call: &AggregateCall) -> Self {
        Self { ty: call.args[call.args.len() - 1].ty.clone(), descending: is_descending(call) }
    }

    fn compare(&self, a: ValueRef, b: ValueRef) -> Ordering {
        if self.descending { key::compare(&self.ty, b, a) } else { key::compare(&self.ty, a, b) }
    }

    fn nth<'a>(&self, values: &mut [ValueRef<'a>], rank: usize) -> ValueRef<'a> {
        *values.select_nth_unstable_by(rank, |&a, &b| self.compare(a, b)).1
    }
}

fn is_descending(call: &AggregateCall) -> bool {
    call.function.input_order == InputOrder::WithinGroup && call.order.iter().any(|key| key.descending)
}

/// A percentile of any type. Without a direct argument, it is the median.
fn percentile(call: &AggregateCall, pick: fn(&Ranking, &mut [ValueRef], f64) -> Result<Value>) -> Box<dyn Accumulator> {
    let (ranking, direct) = (Ranking::of(call), call.args.len() - 1);
    gather(call, direct, move |mut values| {
        let fractions = if direct == 0 { ValueRef::F64(0.5) } else { values.next().into() };
        let mut values: Vec<ValueRef> = values.filter(|value| !value.is_null()).collect();
        if values.is_empty() {
            return Ok(Value::Null);
        }
        for_fractions(fractions, |fraction| pick(&ranking, &mut values, fraction))
    })
}

/// `WITHIN GROUP`, gives the first value whose position is at least the given fraction of the way through.
#[aggregate(
    "percentile_disc(float8, anyelement) -> anyelement",
    "percentile_disc(float8[], anyelement) -> anyarray",
    within_group,
    example("percentile_disc(0.5) WITHIN GROUP (ORDER BY x) FROM (VALUES ('b'), ('a')) t(x)", "a")
)]
fn percentile_disc(call: &AggregateCall) -> Box<dyn Accumulator> {
    of_words(call, Pick::Discrete).unwrap_or_else(|| {
        percentile(call, |ranking, values, fraction| {
            Ok(ranking.nth(values, reaching(values.len(), fraction)).to_value())
        })
    })
}

/// The first rank that is at least a fraction of the way through `len` values.
fn reaching(len: usize, fraction: f64) -> usize {
    ((fraction * len as f64).ceil() as usize).saturating_sub(1)
}

/// The rank at or before a fraction of the way through `len` values, and how far it is from there to the next.
fn between(len: usize, fraction: f64) -> (usize, f64) {
    let position = fraction * (len - 1) as f64;
    (position as usize, position.fract())
}

/// `WITHIN GROUP`, gives the value at a fraction of the way through, interpolating between the two nearest.
#[aggregate(
    "percentile_cont(float8, float8) -> float8",
    "percentile_cont(float8[], float8) -> float8[]",
    "percentile_cont(float8, interval) -> interval",
    "percentile_cont(float8[], interval) -> interval[]",
    within_group,
    example("percentile_cont(0.25) WITHIN GROUP (ORDER BY x) FROM (VALUES (1), (3)) t(x)", "1.5")
)]
fn percentile_cont(call: &AggregateCall) -> Box<dyn Accumulator> {
    if let Some(of_floats) = of_words(call, Pick::Continuous) {
        return of_floats;
    }
    percentile(call, |ranking, values, fraction| {
        let (rank, share) = between(values.len(), fraction);
        let mut nth = |rank| Interval::unpack(ranking.nth(values, rank).to_value().as_integer().unwrap_or_default());
        let low = nth(rank);
        Ok(Value::I128(if share > 0.0 { low.plus(nth(rank + 1).minus(low)?.times(share)?)? } else { low }.pack()))
    })
}

/// Gives the middle value, or the mean of the two in the middle.
#[aggregate(
    "median(float8) -> float8",
    "median(interval) -> interval",
    selecting,
    example("median(x) FROM (VALUES (1), (2), (4), (9)) t(x)", "3")
)]
fn median(call: &AggregateCall) -> Box<dyn Accumulator> {
    percentile_cont(call)
}

/// `WITHIN GROUP`, gives the most frequent value, or the first of several.
#[aggregate(
    "mode(anyelement) -> anyelement",
    within_group,
    example("mode() WITHIN GROUP (ORDER BY x) FROM (VALUES (1), (2), (2)) t(x)", "2")
)]
fn mode(call: &AggregateCall) -> Box<dyn Accumulator> {
    if let Some(of_integers) = of_words(call, Pick::Mode) {
        return of_integers;
    }
    let ranking = Ranking::of(call);
    gather(call, 0, move |values| {
        let mut values: Vec<ValueRef> = values.filter(|value| !value.is_null()).collect();
        values.sort_by(|&a, &b| ranking.compare(a, b));
        let runs = values.chunk_by(|&a, &b| ranking.compare(a, b).is_eq());
        Ok(runs.rev().max_by_key(|run| run.len()).map_or(Value::Null, |run| run[0].to_value()))
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Pick {
    Continuous,
    Discrete,
    Mode,
}

/// The common case, in which the values can be kept as 64-bit integers that order as they do.
fn of_words(call: &AggregateCall, pick: Pick) -> Option<Box<dyn Accumulator>> {
    let ty = &call.args[call.args.len() - 1].ty;
    let physical = ty.physical();
    let fits = match physical {
        Physical::I32 | Physical::I64 => key::is_own_key(ty),
        Physical::F64 => pick == Pick::Continuous,
        _ => false,
    };
    fits.then(|| reduce(call, Words { pick, physical, flip: -i64::from(is_descending(call)) }))
}

struct Words {
    pick: Pick,
    physical: Physical,
    /// All ones if the order is descending.
    flip: i64,
}

#[derive(Default)]
struct Keys {
    /// Those of the first value's row.
    fractions: Option<Value>,
    keys: Vec<i64>,
}

impl Words {
    fn integer(&self, key: i64) -> Value {
        if self.physical == Physical::I32 { Value::I32((key ^ self.flip) as i32) } else { Value::I64(key ^ self.flip) }
    }

    fn percentile(&self, keys: &mut [i64], fraction: f64) -> Value {
        if self.pick == Pick::Discrete {
            return self.integer(*keys.select_nth_unstable(reaching(keys.len(), fraction)).1);
        }
        let (rank, share) = between(keys.len(), fraction);
        let (_, &mut low, above) = keys.select_nth_unstable(rank);
        let [low, high] =
            [low, above.iter().copied().min().unwrap_or(low)].map(|it| key::unordered_float(it ^ self.flip));
        Value::F64(if share > 0.0 { low + share * (high - low) } else { low })
    }
}

impl Reducer for Words {
    type State = Keys;

    #[inline]
    fn add(&self, state: &mut Keys, args: &[Flat], row: usize) -> Result<()> {
        self.add_all(state, args, &[row as u32])
    }

    #[inline]
    fn add_all(&self, Keys { fractions, keys }: &mut Keys, args: &[Flat], rows: &[u32]) -> Result<()> {
        let values = &args[args.len() - 1];
        let mut valid = rows.iter().map(|&row| row as usize).filter(|&row| !values.is_null(row)).peekable();
        if let Some(&first) = valid.peek() {
            fractions.get_or_insert_with(|| if args.len() == 1 { Value::F64(0.5) } else { args[0].get(first) });
        }
        match values.values() {
            Values::I32(slots) => keys.extend(valid.map(|row| i64::from(slots[row]) ^ self.flip)),
            Values::F64(slots) => keys.extend(valid.map(|row| key::ordered_float(slots[row]) ^ self.flip)),
            _ => keys.extend(valid.map(|row| values.slots::<i64>()[row] ^ self.flip)),
        }
        Ok(())
    }

    fn save(&self, Keys { fractions, keys }: Keys, out: &mut Vec<u8>) {
        fractions.iter().for_each(|fractions| record::push(fractions.into(), out));
        out.extend_from_slice(bytemuck::cast_slice(&keys));
    }

    fn merge(&self, state: &mut Keys, saved: &[u8]) -> Result<()> {
        let mut saved = record::fields(saved);
        if let Some(fractions) = saved.next() {
            state.fractions.get_or_insert_with(|| fractions.to_value());
            state.keys.extend(saved.rest().as_chunks().0.iter().copied().map(i64::from_ne_bytes));
        }
        Ok(())
    }

    fn finish(&self, Keys { fractions, mut keys }: Keys) -> Result<Value> {
        if self.pick != Pick::Mode {
            return for_fractions(fractions.as_ref().into(), |fraction| Ok(self.percentile(&mut keys, fraction)));
        }
        keys.sort_unstable();
        let longest = keys.chunk_by(i64::eq).rev().max_by_key(|run| run.len());
        Ok(longest.map_or(Value::Null, |run| self.integer(run[0])))
    }

    #[inline]
    fn heap_bytes(state: &Keys) -> usize {
        allocated(&state.keys)
    }
}
