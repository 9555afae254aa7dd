//! Variance and standard deviation: exact for integers and numerics, and numerically stable for floats.

use tarn_expr::{Accumulator, AggregateCall, Groups};
use tarn_macros::aggregate;
use tarn_types::numeric::Numeric;
use tarn_types::{Flat, Result, Type};

use super::count::count;
use super::exact_sum::ExactSum;
use super::fold::{self, Addend};
use super::{Composite, allocated, try_for_each_value};
use crate::declare::sql;
use crate::math::float_overflow;

/// Gives the variance of the values as a sample.
#[aggregate(
    "var_samp(int2) -> numeric",
    "var_samp(int4) -> numeric",
    "var_samp(int8) -> numeric",
    "var_samp(numeric) -> numeric",
    "var_samp(float4) -> float8",
    "var_samp(float8) -> float8",
    "variance(int2) -> numeric",
    "variance(int4) -> numeric",
    "variance(int8) -> numeric",
    "variance(numeric) -> numeric",
    "variance(float4) -> float8",
    "variance(float8) -> float8",
    example("var_samp(x) FROM (VALUES (1), (2), (6)) t(x)", "7.0000000000000000")
)]
fn var_samp(call: &AggregateCall) -> Box<dyn Accumulator> {
    Measure { is_sample: true, takes_root: false }.accumulator(call)
}

/// Gives the variance of the values as a whole population.
#[aggregate(
    "var_pop(int2) -> numeric",
    "var_pop(int4) -> numeric",
    "var_pop(int8) -> numeric",
    "var_pop(numeric) -> numeric",
    "var_pop(float4) -> float8",
    "var_pop(float8) -> float8",
    example("var_pop(x::float8) FROM (VALUES (1), (2)) t(x)", "0.25")
)]
fn var_pop(call: &AggregateCall) -> Box<dyn Accumulator> {
    Measure { is_sample: false, takes_root: false }.accumulator(call)
}

/// Gives the standard deviation of the values as a sample.
#[aggregate(
    "stddev_samp(int2) -> numeric",
    "stddev_samp(int4) -> numeric",
    "stddev_samp(int8) -> numeric",
    "stddev_samp(numeric) -> numeric",
    "stddev_samp(float4) -> float8",
    "stddev_samp(float8) -> float8",
    "stddev(int2) -> numeric",
    "stddev(int4) -> numeric",
    "stddev(int8) -> numeric",
    "stddev(numeric) -> numeric",
    "stddev(float4) -> float8",
    "stddev(float8) -> float8",
    example("stddev_samp(x) FROM (VALUES (1), (2), (6)) t(x)", "2.6457513110645906")
)]
fn stddev_samp(call: &AggregateCall) -> Box<dyn Accumulator> {
    Measure { is_sample: true, takes_root: true }.accumulator(call)
}

/// Gives the standard deviation of the values as a whole population.
#[aggregate(
    "stddev_pop(int2) -> numeric",
    "stddev_pop(int4) -> numeric",
    "stddev_pop(int8) -> numeric",
    "stddev_pop(numeric) -> numeric",
    "stddev_pop(float4) -> float8",
    "stddev_pop(float8) -> float8",
    example("stddev_pop(x::float8) FROM (VALUES (1), (2)) t(x)", "0.5")
)]
fn stddev_pop(call: &AggregateCall) -> Box<dyn Accumulator> {
    Measure { is_sample: false, takes_root: true }.accumulator(call)
}

#[derive(Clone, Copy)]
struct Measure {
    is_sample: bool,
    takes_root: bool,
}

impl Measure {
    fn accumulator(self, call: &AggregateCall) -> Box<dyn Accumulator> {
        if call.ty == Type::Float8 {
            return Box::new(FloatSpread { measure: self, groups: Vec::new() });
        }
        let exact = || ExactSum::new(Type::Decimal { precision: Type::MAX_PRECISION, scale: 0 });
        let parts: Vec<Box<dyn Accumulator>> = match call.args[0].ty {
            Type::Int2 | Type::Int4 => vec![count(call), Box::new(exact()), Box::new(SumOfSquares(exact()))],
            _ => vec![count(call), fold::sum::<Numeric>(), fold::sum_of(|value: Numeric| value.mul(&value))],
        };
        let combine = move |parts: &[Flat]| {
            sql::Numeric::collect(parts[0].len(), |group| {
                self.exact(parts[0].slots()[group], &Numeric::read(&parts[1], group), &Numeric::read(&parts[2], group))
            })
        };
        Box::new(Composite { parts, combine })
    }

    fn exact(self, count: i64, sum: &Numeric, sum_of_squares: &Numeric) -> Result<Option<Numeric>> {
        let degrees_of_freedom = count - i64::from(self.is_sample);
        if degrees_of_freedom <= 0 {
            return Ok(None);
        }
        let spread = match (whole(sum), whole(sum_of_squares)) {
            (Some(sum), Some(squares)) => Numeric::from(i128::from(count) * squares - sum * sum),
            _ => Numeric::from(count).mul(sum_of_squares)?.sub(&sum.mul(sum)?)?,
        };
        if spread <= Numeric::ZERO {
            return Ok(Some(Numeric::ZERO));
        }
        let variance = spread.div(&(i128::from(count) * i128::from(degrees_of_freedom)).into())?;
        match variance.scale() {
            Some(scale) if self.takes_root => variance.sqrt_at(scale).map(Some),
            _ => Ok(Some(variance)),
        }
    }
}

/// The value, if it is an integer whose products cannot overflow.
#[inline]
fn whole(value: &Numeric) -> Option<i128> {
    value.parts().filter(|&(unscaled, scale)| scale == 0 && unscaled.unsigned_abs() < 1 << 62).map(|parts| parts.0)
}

/// Of 32-bit integers.
struct SumOfSquares(ExactSum);

impl Accumulator for SumOfSquares {
    fn grow(&mut self, groups: usize) {
        self.0.grow(groups);
    }

    fn update(&mut self, groups: Groups, args: &[Flat]) -> Result<()> {
        let squares: Vec<i64> = args[0].slots::<i32>().iter().map(|&value| i64::from(value).pow(2)).collect();
        self.0.update(groups, &[Flat::from(squares).with_nulls(args[0].nulls().cloned())])
    }

    fn merge(&mut self, groups: &[u32], state: &[Flat]) -> Result<()> {
        self.0.merge(groups, state)
    }

    fn take_state(&mut self) -> Vec<Flat> {
        self.0.take_state()
    }

    fn finish(&mut self) -> Result<Flat> {
        self.0.finish()
    }

    fn bytes(&self) -> usize {
        self.0.bytes()
    }
}

/// Youngs and Cramer's running sums.
#[derive(Clone, Copy, Default)]
pub struct Moments {
    pub count: f64,
    pub sum: f64,
    /// The sum of the squared distances from the mean.
    pub spread: f64,
}

impl Moments {
    pub fn add(&mut self, value: f64) -> Result<()> {
        let (count, sum) = (self.count + 1.0, self.sum + value);
        let distance = value * count - sum;
        let growth = if self.count > 0.0 { distance * distance / (count * self.count) } else { 0.0 };
        self.replace(Self { count, sum, spread: self.spread + growth }, value)
    }

    pub fn merge(&mut self, other: Self) -> Result<()> {
        let count = self.count + other.count;
        let distance = self.sum / self.count - other.sum / other.count;
        let weight = self.count * other.count;
        let growth = if weight > 0.0 { weight * distance * distance / count } else { 0.0 };
        self.replace(Self { count, sum: self.sum + other.sum, spread: self.spread + other.spread + growth }, other.sum)
    }

    /// Takes the sums that adding `addend` gave. They may be infinite only if an input was.
    fn replace(&mut self, next: Self, addend: f64) -> Result<()> {
        let is_finite = self.sum.is_finite() && addend.is_finite();
        if is_finite && (next.sum.is_infinite() || next.spread.is_infinite()) {
            return Err(float_overflow());
        }
        *self = Self { spread: if is_finite { next.spread } else { f64::NAN }, ..next };
        Ok(())
    }
}

struct FloatSpread {
    measure: Measure,
    groups: Vec<Moments>,
}

impl Accumulator for FloatSpread {
    fn grow(&mut self, groups: usize) {
        self.groups.resize(groups.max(self.groups.len()), Moments::default());
    }

    fn update(&mut self, groups: Groups, args: &[Flat]) -> Result<()> {
        let slots = args[0].slots::<f64>();
        try_for_each_value(groups, &args[0], |row, group| self.groups[group].add(slots[row]))
    }

    fn merge(&mut self, groups: &[u32], state: &[Flat]) -> Result<()> {
        groups.iter().enumerate().try_for_each(|(row, &group)| {
            let [count, sum, spread] = [0, 1, 2].map(|part| f64::read(&state[part], row));
            self.groups[group as usize].merge(Moments { count, sum, spread })
        })
    }

    fn take_state(&mut self) -> Vec<Flat> {
        let groups = std::mem::take(&mut self.groups);
        let column = |part: fn(&Moments) -> f64| groups.iter().map(part).collect::<Vec<_>>().into();
        vec![column(|it| it.count), column(|it| it.sum), column(|it| it.spread)]
    }

    fn finish(&mut self) -> Result<Flat> {
        let (groups, Measure { is_sample, takes_root }) = (std::mem::take(&mut self.groups), self.measure);
        sql::Float8::collect(groups.len(), |group| {
            let degrees_of_freedom = groups[group].count - f64::from(is_sample);
            let variance = groups[group].spread / degrees_of_freedom;
            Ok((degrees_of_freedom > 0.0).then(|| if takes_root { variance.sqrt() } else { variance }))
        })
    }

    fn bytes(&self) -> usize {
        allocated(&self.groups)
    }
}
