//! The least or greatest value of each group.

use std::cmp::Ordering;

use tarn_expr::{Accumulator, AggregateCall, Groups};
use tarn_macros::aggregate;
use tarn_types::{Flat, FlatBuilder, Native, Physical, Result, Type, Value, Values, key};

use super::{allocated, for_each_value, prefetch_states, validity};
use crate::math::narrowed;

/// Gives the least value.
#[aggregate(
    "min(int2) -> int2", "min(int4) -> int4", "min(int8) -> int8", "min(float4) -> float4", "min(float8) -> float8",
    "min(numeric) -> numeric", "min(text) -> text", "min(bpchar) -> bpchar", "min(bytea) -> bytea",
    "min(date) -> date", "min(time) -> time", "min(timestamp) -> timestamp", "min(timestamptz) -> timestamptz",
    "min(timetz) -> timetz", "min(interval) -> interval", "min(anyarray) -> anyarray", "min(record) -> record",
    "min(oid) -> oid",
    specialize = Type::clone, example("min(x) FROM (VALUES ('pear'), ('fig')) t(x)", "fig")
)]
fn min(call: &AggregateCall) -> Box<dyn Accumulator> {
    extreme::<false>(&call.ty)
}

/// Gives the greatest value.
#[aggregate(
    "max(int2) -> int2", "max(int4) -> int4", "max(int8) -> int8", "max(float4) -> float4", "max(float8) -> float8",
    "max(numeric) -> numeric", "max(text) -> text", "max(bpchar) -> bpchar", "max(bytea) -> bytea",
    "max(date) -> date", "max(time) -> time", "max(timestamp) -> timestamp", "max(timestamptz) -> timestamptz",
    "max(timetz) -> timetz", "max(interval) -> interval", "max(anyarray) -> anyarray", "max(record) -> record",
    "max(oid) -> oid",
    specialize = Type::clone, example("max(x) FROM (VALUES (1.5), (2.25)) t(x)", "2.25")
)]
fn max(call: &AggregateCall) -> Box<dyn Accumulator> {
    extreme::<true>(&call.ty)
}

/// Tests whether every value is true.
#[aggregate(
    "bool_and(bool) -> bool",
    "every(bool) -> bool",
    example("bool_and(x) FROM (VALUES (true), (NULL), (false)) t(x)", "f")
)]
fn bool_and(call: &AggregateCall) -> Box<dyn Accumulator> {
    min(call)
}

/// Tests whether any value is true.
#[aggregate("bool_or(bool) -> bool", example("bool_or(x) FROM (VALUES (true), (NULL), (false)) t(x)", "t"))]
fn bool_or(call: &AggregateCall) -> Box<dyn Accumulator> {
    max(call)
}

fn extreme<const MAX: bool>(ty: &Type) -> Box<dyn Accumulator> {
    match ty.physical() {
        Physical::Bool => Box::new(Fixed::<u8, MAX>::default()),
        Physical::I32 => Box::new(Fixed::<i32, MAX>::default()),
        Physical::I64 => Box::new(Fixed::<i64, MAX>::default()),
        Physical::I128 if key::is_own_key(ty) => Box::new(Fixed::<i128, MAX>::default()),
        Physical::F64 => Box::new(Fixed::<f64, MAX>::default()),
        _ => {
            let loses = if MAX { Ordering::Less } else { Ordering::Greater };
            Box::new(Keyed { ty: ty.clone(), loses, best: Vec::new(), heap_bytes: 0 })
        }
    }
}

/// A slot whose order is SQL's, or maps to it.
trait Ordered: Native {
    const LEAST: Self;
    const GREATEST: Self;

    fn rank(self) -> impl Ord;

    fn into_flat(slots: Vec<Self>) -> Flat;
}

macro_rules! ordered {
    ($($slot:ty: $least:expr, $greatest:expr, $rank:path, $into_flat:path;)*) => {$(
        impl Ordered for $slot {
            const LEAST: Self = $least;
            const GREATEST: Self = $greatest;

            #[inline]
            fn rank(self) -> impl Ord {
                $rank(self)
            }

            fn into_flat(slots: Vec<Self>) -> Flat {
                $into_flat(slots)
            }
        }
    )*};
}

ordered! {
    u8: 0, 1, std::convert::identity, Flat::from;
    i32: i32::MIN, i32::MAX, std::convert::identity, Flat::from;
    i64: i64::MIN, i64::MAX, std::convert::identity, Flat::from;
    i128: i128::MIN, i128::MAX, std::convert::identity, narrowed;
    f64: f64::NEG_INFINITY, f64::NAN, key::ordered_float, Flat::from;
}

#[derive(Default)]
struct Fixed<T, const MAX: bool> {
    best: Vec<T>,
    /// The groups that were given `START` itself, and so are not empty although they look it. Usually none are.
    met_start: Vec<bool>,
}

impl<T: Ordered, const MAX: bool> Fixed<T, MAX> {
    /// The value that loses to every other.
    const START: T = if MAX { T::LEAST } else { T::GREATEST };

    #[inline]
    fn pick(best: T, value: T) -> T {
        let keeps = if MAX { best.rank() > value.rank() } else { best.rank() < value.rank() };
        if keeps { best } else { value }
    }

    #[inline]
    fn is_start(value: T) -> bool {
        value.rank() == Self::START.rank()
    }

    fn take(&mut self) -> Flat {
        let Self { best, met_start } = std::mem::take(self);
        let nulls = validity(best.len(), |group| !Self::is_start(best[group]) || met_start.get(group) == Some(&true));
        T::into_flat(best).with_nulls(nulls)
    }
}

impl<T: Ordered, const MAX: bool> Accumulator for Fixed<T, MAX> {
    fn grow(&mut self, groups: usize) {
        self.best.resize(groups.max(self.best.len()), Self::START);
    }

    fn update(&mut self, groups: Groups, args: &[Flat]) -> Result<()> {
        let values = if T::PHYSICAL == Physical::I128 { &args[0].widen() } else { &args[0] };
        let (slots, best) = (values.slots::<T>(), self.best.as_mut_slice());
        prefetch_states(groups, best);
        match (groups, values.nulls()) {
            (Groups::Single { rows }, None) => best[0] = slots[..rows].iter().copied().fold(best[0], Self::pick),
            (Groups::Listed(lists), None) => {
                for &(group, rows) in lists {
                    let best = &mut best[group as usize];
                    *best = rows.iter().map(|&row| slots[row as usize]).fold(*best, Self::pick);
                }
            }
            _ => for_each_value(groups, values, |row, group| best[group] = Self::pick(best[group], slots[row])),
        }
        if slots.iter().fold(false, |any, &slot| any | Self::is_start(slot)) {
            self.met_start.resize(best.len(), false);
            for_each_value(groups, values, |_, group| self.met_start[group] = true);
        }
        Ok(())
    }

    fn merge(&mut self, groups: &[u32], state: &[Flat]) -> Result<()> {
        self.update(Groups::PerRow(groups), state)
    }

    fn take_state(&mut self) -> Vec<Flat> {
        vec![self.take()]
    }

    fn finish(&mut self) -> Result<Flat> {
        Ok(self.take())
    }

    fn bytes(&self) -> usize {
        allocated(&self.best) + allocated(&self.met_start)
    }
}

/// For any type, through its keys.
struct Keyed {
    ty: Type,
    /// How a value compares with the best one when it does not replace it.
    loses: Ordering,
    /// Each group's key and value, which are NULL at first.
    best: Vec<(Value, Value)>,
    heap_bytes: usize,
}

fn heap_bytes((key, value): &(Value, Value)) -> usize {
    [key, value].iter().filter_map(|part| part.as_bytes()).map(<[u8]>::len).sum()
}

impl Keyed {
    fn take(&mut self) -> Flat {
        let mut builder = FlatBuilder::with_capacity(self.ty.physical(), self.best.len());
        std::mem::take(&mut self.best).iter().for_each(|(_, value)| builder.push(value));
        self.heap_bytes = 0;
        builder.finish()
    }
}

impl Accumulator for Keyed {
    fn grow(&mut self, groups: usize) {
        self.best.resize(groups.max(self.best.len()), (Value::Null, Value::Null));
    }

    fn update(&mut self, groups: Groups, args: &[Flat]) -> Result<()> {
        let (values, is_own_key) = (&args[0], key::is_own_key(&self.ty));
        let keys = key::keys(&self.ty, values);
        for_each_value(groups, values, |row, group| {
            let best = &mut self.best[group];
            let order = match keys.values() {
                Values::Bytes(keys) => best.0.as_bytes().map(|best| keys.get(row).cmp(best)),
                _ => keys.get(row).compare(&best.0),
            };
            if order != Some(self.loses) && !(is_own_key && order == Some(Ordering::Equal)) {
                let key = keys.get(row);
                self.heap_bytes -= heap_bytes(best);
                *best = (key.clone(), if is_own_key { key } else { values.get(row) });
                self.heap_bytes += heap_bytes(best);
            }
        });
        Ok(())
    }

    fn merge(&mut self, groups: &[u32], state: &[Flat]) -> Result<()> {
        self.update(Groups::PerRow(groups), state)
    }

    fn take_state(&mut self) -> Vec<Flat> {
        vec![self.take()]
    }

    fn finish(&mut self) -> Result<Flat> {
        Ok(self.take())
    }

    fn bytes(&self) -> usize {
        allocated(&self.best) + self.heap_bytes
    }
}
