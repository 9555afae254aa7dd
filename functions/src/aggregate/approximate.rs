//! Estimates from sketches, whose size hardly grows with the number of rows.

use datasketches::common::SearchCriteria;
use datasketches::hll::{HllSketch, HllType, HllUnion};
use datasketches::kll::KllSketch;
use tarn_expr::{Accumulator, AggregateCall, Context};
use tarn_macros::aggregate;
use tarn_types::{Error, Flat, Result, Type, Value, ValueRef, key, record};

use super::ordered_set::for_fractions;
use super::reducer::{Reducer, reduce};
use crate::resolve::require_order;

fn sketch_error(error: datasketches::error::Error) -> Error {
    Error::internal(format!("could not use a sketch: {error}"))
}

/// Estimates the number of distinct values, usually to within 2%.
#[aggregate(
    "approx_count_distinct(any) -> int8",
    example("approx_count_distinct(x) FROM (VALUES (1.0), (1.00), (2), (NULL)) t(x)", "2")
)]
fn approx_count_distinct(call: &AggregateCall, _: &Context) -> Result<Box<dyn Accumulator>> {
    require_order(&call.args[0].ty)?;
    Ok(reduce(call, DistinctCount(call.args[0].ty.clone())))
}

struct DistinctCount(Type);

impl DistinctCount {
    /// 16,384 registers, for a standard error of 0.8%.
    const LOG_REGISTERS: u8 = 14;

    #[inline]
    fn sketch(state: &mut Option<HllUnion>) -> Result<&mut HllUnion> {
        match state {
            Some(sketch) => Ok(sketch),
            None => Ok(state.insert(HllUnion::new(Self::LOG_REGISTERS).map_err(sketch_error)?)),
        }
    }
}

impl Reducer for DistinctCount {
    type State = Option<HllUnion>;

    #[inline]
    fn add(&self, state: &mut Self::State, args: &[Flat], row: usize) -> Result<()> {
        match ValueRef::at(&args[0], row) {
            ValueRef::Null => {}
            ValueRef::I32(value) => Self::sketch(state)?.update_value(value),
            ValueRef::I64(value) if self.0.narrowest() == self.0.physical() => Self::sketch(state)?.update_value(value),
            ValueRef::Bytes(bytes) if key::is_own_key(&self.0) => Self::sketch(state)?.update_value(bytes),
            value => {
                let mut key = Vec::new();
                key::write_key(&self.0, value, &mut key);
                Self::sketch(state)?.update_value(key);
            }
        }
        Ok(())
    }

    fn save(&self, state: Self::State, out: &mut Vec<u8>) {
        out.extend(state.map_or_else(Vec::new, |sketch| sketch.serialize(HllType::Hll8)));
    }

    fn merge(&self, state: &mut Self::State, saved: &[u8]) -> Result<()> {
        if !saved.is_empty() {
            Self::sketch(state)?.update(&HllSketch::deserialize(saved).map_err(sketch_error)?);
        }
        Ok(())
    }

    /// This estimate does not depend on the order of the rows, so a query gives the same one each time.
    fn finish(&self, state: Self::State) -> Result<Value> {
        Ok(Value::I64(state.map_or(0, |sketch| sketch.composite_estimate().round() as i64)))
    }

    #[inline]
    fn heap_bytes(state: &Self::State) -> usize {
        state.as_ref().map_or(0, HllUnion::estimated_size)
    }
}

/// Gives a value whose rank is within about 0.3% of the given fraction of the way through, or one for each fraction.
#[aggregate(
    "approx_percentile(float8, float8) -> float8",
    "approx_percentile(float8, float8[]) -> float8[]",
    example("approx_percentile(x, 0.5) FROM (VALUES (1), (5), (9)) t(x)", "5")
)]
fn approx_percentile(call: &AggregateCall) -> Box<dyn Accumulator> {
    reduce(call, Quantiles)
}

struct Quantiles;

impl Quantiles {
    /// The size parameter, which decides the error.
    const K: u16 = 1000;

    #[inline]
    fn sketch<'a>(
        state: &'a mut Option<(Value, KllSketch<i64>)>,
        fractions: ValueRef,
    ) -> Result<&'a mut KllSketch<i64>> {
        match state {
            Some((_, sketch)) => Ok(sketch),
            None => Ok(&mut state.insert((fractions.to_value(), KllSketch::new(Self::K).map_err(sketch_error)?)).1),
        }
    }
}

impl Reducer for Quantiles {
    /// The fractions of the first value's row, and the values as integers that order as they do.
    type State = Option<(Value, KllSketch<i64>)>;

    #[inline]
    fn add(&self, state: &mut Self::State, args: &[Flat], row: usize) -> Result<()> {
        if let Some(value) = ValueRef::at(&args[0], row).as_f64() {
            Self::sketch(state, ValueRef::at(&args[1], row))?.update(key::ordered_float(value));
        }
        Ok(())
    }

    fn save(&self, state: Self::State, out: &mut Vec<u8>) {
        if let Some((fractions, sketch)) = state {
            record::push((&fractions).into(), out);
            out.extend(sketch.serialize());
        }
    }

    fn merge(&self, state: &mut Self::State, saved: &[u8]) -> Result<()> {
        let mut saved = record::fields(saved);
        if let Some(fractions) = saved.next() {
            Self::sketch(state, fractions)?.merge(&KllSketch::deserialize(saved.rest()).map_err(sketch_error)?);
        }
        Ok(())
    }

    fn finish(&self, state: Self::State) -> Result<Value> {
        let Some((fractions, sketch)) = state else { return Ok(Value::Null) };
        for_fractions((&fractions).into(), |fraction| {
            let found = sketch.quantile(fraction, SearchCriteria::Inclusive).map_err(sketch_error)?;
            Ok(found.map_or(Value::Null, |found| Value::F64(key::unordered_float(found))))
        })
    }

    #[inline]
    fn heap_bytes(state: &Self::State) -> usize {
        state.as_ref().map_or(0, |(_, sketch)| sketch.estimated_size())
    }
}
