//! Statistics of pairs. The first argument is the dependent variable, and rows with a NULL in either are ignored.

use tarn_expr::{Accumulator, AggregateCall};
use tarn_macros::aggregate;
use tarn_types::{Flat, Result, Value};

use super::reducer::{Reducer, reduce};
use super::variance::Moments;
use crate::math::float_overflow;

/// Counts the pairs.
#[aggregate(
    "regr_count(float8, float8) -> int8",
    example("regr_count(y, x) FROM (VALUES (1, 2), (NULL, 3)) t(y, x)", "1")
)]
fn regr_count(call: &AggregateCall) -> Box<dyn Accumulator> {
    reduce(call, Regression(|sums: Sums| Value::I64(sums.x.count as i64)))
}

/// A statistic that is NULL if there are no pairs.
fn statistic(call: &AggregateCall, compute: fn(Sums) -> Option<f64>) -> Box<dyn Accumulator> {
    reduce(
        call,
        Regression(move |sums: Sums| compute(sums).filter(|_| sums.x.count > 0.0).map_or(Value::Null, Value::F64)),
    )
}

/// Gives the correlation coefficient.
#[aggregate("corr(float8, float8) -> float8", example("corr(y, x) FROM (VALUES (3, 1), (7, 3)) t(y, x)", "1"))]
fn corr(call: &AggregateCall) -> Box<dyn Accumulator> {
    statistic(call, |sums| {
        (sums.x.spread != 0.0 && sums.y.spread != 0.0).then(|| sums.products / (sums.x.spread * sums.y.spread).sqrt())
    })
}

/// Gives the covariance of the pairs as a whole population.
#[aggregate(
    "covar_pop(float8, float8) -> float8",
    example("covar_pop(y, x) FROM (VALUES (3, 1), (7, 3)) t(y, x)", "2")
)]
fn covar_pop(call: &AggregateCall) -> Box<dyn Accumulator> {
    statistic(call, |sums| Some(sums.products / sums.x.count))
}

/// Gives the covariance of the pairs as a sample.
#[aggregate(
    "covar_samp(float8, float8) -> float8",
    example("covar_samp(y, x) FROM (VALUES (3, 1), (7, 3)) t(y, x)", "4")
)]
fn covar_samp(call: &AggregateCall) -> Box<dyn Accumulator> {
    statistic(call, |sums| (sums.x.count > 1.0).then(|| sums.products / (sums.x.count - 1.0)))
}

/// Gives the mean of the independent variable, which is the second argument.
#[aggregate(
    "regr_avgx(float8, float8) -> float8",
    example("regr_avgx(y, x) FROM (VALUES (3, 1), (7, 3)) t(y, x)", "2")
)]
fn regr_avgx(call: &AggregateCall) -> Box<dyn Accumulator> {
    statistic(call, |sums| Some(sums.x.sum / sums.x.count))
}

/// Gives the mean of the dependent variable, which is the first argument.
#[aggregate(
    "regr_avgy(float8, float8) -> float8",
    example("regr_avgy(y, x) FROM (VALUES (3, 1), (7, 3)) t(y, x)", "5")
)]
fn regr_avgy(call: &AggregateCall) -> Box<dyn Accumulator> {
    statistic(call, |sums| Some(sums.y.sum / sums.y.count))
}

/// Gives the sum of squares of the independent variable.
#[aggregate("regr_sxx(float8, float8) -> float8", example("regr_sxx(y, x) FROM (VALUES (3, 1), (7, 3)) t(y, x)", "2"))]
fn regr_sxx(call: &AggregateCall) -> Box<dyn Accumulator> {
    statistic(call, |sums| Some(sums.x.spread))
}

/// Gives the sum of squares of the dependent variable.
#[aggregate("regr_syy(float8, float8) -> float8", example("regr_syy(y, x) FROM (VALUES (3, 1), (7, 3)) t(y, x)", "8"))]
fn regr_syy(call: &AggregateCall) -> Box<dyn Accumulator> {
    statistic(call, |sums| Some(sums.y.spread))
}

/// Gives the sum of products of the two variables.
#[aggregate("regr_sxy(float8, float8) -> float8", example("regr_sxy(y, x) FROM (VALUES (3, 1), (7, 3)) t(y, x)", "4"))]
fn regr_sxy(call: &AggregateCall) -> Box<dyn Accumulator> {
    statistic(call, |sums| Some(sums.products))
}

/// Gives the slope of the least-squares line.
#[aggregate(
    "regr_slope(float8, float8) -> float8",
    example("regr_slope(y, x) FROM (VALUES (3, 1), (7, 3)) t(y, x)", "2")
)]
fn regr_slope(call: &AggregateCall) -> Box<dyn Accumulator> {
    statistic(call, |sums| (sums.x.spread != 0.0).then(|| sums.products / sums.x.spread))
}

/// Gives the y-intercept of the least-squares line.
#[aggregate(
    "regr_intercept(float8, float8) -> float8",
    example("regr_intercept(y, x) FROM (VALUES (3, 1), (7, 3)) t(y, x)", "1")
)]
fn regr_intercept(call: &AggregateCall) -> Box<dyn Accumulator> {
    statistic(call, |sums| {
        (sums.x.spread != 0.0).then(|| (sums.y.sum - sums.x.sum * sums.products / sums.x.spread) / sums.x.count)
    })
}

/// Gives the square of the correlation coefficient.
#[aggregate("regr_r2(float8, float8) -> float8", example("regr_r2(y, x) FROM (VALUES (3, 1), (7, 3)) t(y, x)", "1"))]
fn regr_r2(call: &AggregateCall) -> Box<dyn Accumulator> {
    statistic(call, |sums| match (sums.x.spread, sums.y.spread) {
        (0.0, _) => None,
        (_, 0.0) => Some(1.0),
        (x, y) => Some(sums.products * sums.products / (x * y)),
    })
}

#[derive(Clone, Copy, Default)]
struct Sums {
    x: Moments,
    y: Moments,
    /// The sum of the products of the distances from the two means.
    products: f64,
}

impl Sums {
    /// Takes the sum of products that goes with the present moments.
    fn set_products(&mut self, products: f64) -> Result<()> {
        let is_finite = self.x.sum.is_finite() && self.y.sum.is_finite();
        if is_finite && products.is_infinite() {
            return Err(float_overflow());
        }
        self.products = if is_finite { products } else { f64::NAN };
        Ok(())
    }
}

struct Regression<F>(F);

impl<F: Fn(Sums) -> Value + Send + 'static> Reducer for Regression<F> {
    type State = Sums;

    #[inline]
    fn add(&self, sums: &mut Sums, args: &[Flat], row: usize) -> Result<()> {
        if args[0].is_null(row) || args[1].is_null(row) {
            return Ok(());
        }
        let (y, x, before) = (args[0].slots::<f64>()[row], args[1].slots::<f64>()[row], sums.x.count);
        sums.x.add(x)?;
        sums.y.add(y)?;
        let count = sums.x.count;
        let growth =
            if before > 0.0 { (x * count - sums.x.sum) * (y * count - sums.y.sum) / (count * before) } else { 0.0 };
        sums.set_products(sums.products + growth)
    }

    fn save(&self, Sums { x, y, products }: Sums, out: &mut Vec<u8>) {
        out.extend([x.count, x.sum, x.spread, y.sum, y.spread, products].into_iter().flat_map(f64::to_ne_bytes));
    }

    fn merge(&self, sums: &mut Sums, saved: &[u8]) -> Result<()> {
        let [count, x_sum, x_spread, y_sum, y_spread, products] =
            std::array::from_fn(|at| f64::from_ne_bytes(saved.as_chunks().0[at]));
        let (own, weight) = (sums.x.count, sums.x.count * count);
        let distances = (sums.x.sum / own - x_sum / count) * (sums.y.sum / own - y_sum / count);
        sums.x.merge(Moments { count, sum: x_sum, spread: x_spread })?;
        sums.y.merge(Moments { count, sum: y_sum, spread: y_spread })?;
        sums.set_products(
            sums.products + products + if weight > 0.0 { weight * distances / (own + count) } else { 0.0 },
        )
    }

    fn finish(&self, sums: Sums) -> Result<Value> {
        Ok((self.0)(sums))
    }
}
