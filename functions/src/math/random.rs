//! Random numbers, which are not fit for cryptography.

use std::f64::consts::TAU;

use tarn_macros::scalar;
use tarn_types::numeric::Numeric;
use tarn_types::{Error, Result, SqlState};

use super::Integer;

/// Gives a random number that is at least 0 and less than 1.
#[scalar("random() -> float8", volatile, example("random() < 1", "t"))]
fn random() -> f64 {
    fastrand::f64()
}

fn bounds_out_of_order() -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, "lower bound must be less than or equal to upper bound")
}

/// Gives a random integer from the first to the second.
#[scalar("random(int4, int4) -> int4", "random(int8, int8) -> int8", volatile, example("random(1, 6) <= 6", "t"))]
fn random_integer<T: Integer>(low: T, high: T) -> Result<T> {
    let range = low.into()..=high.into();
    if range.is_empty() { Err(bounds_out_of_order()) } else { T::fit(Some(fastrand::i64(range))) }
}

/// Gives a random number from the first to the second, with the larger of their scales.
#[scalar("random(numeric, numeric) -> numeric", volatile, example("scale(random(0, 9.99))", "2"))]
fn random_numeric(low: Numeric, high: Numeric) -> Result<Numeric> {
    for (bound, which) in [(&low, "lower"), (&high, "upper")] {
        if !bound.is_finite() {
            let what = if bound.is_nan() { "NaN" } else { "infinity" };
            return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("{which} bound cannot be {what}")));
        }
    }
    let width = high.sub(&low)?;
    if width.is_negative() {
        return Err(bounds_out_of_order());
    }
    // At least a tenth of the numbers with as many digits as the width are within it.
    let digits = width.to_string();
    let first = digits.find(|digit| !"0.".contains(digit)).unwrap_or(digits.len());
    loop {
        let draw = |(at, digit)| if at < first || digit == '.' { digit } else { fastrand::digit(10) };
        let offset = Numeric::parse(&digits.char_indices().map(draw).collect::<String>())?;
        if offset <= width {
            return low.add(&offset);
        }
    }
}

/// Gives a random number from the normal distribution with a mean, or 0, and a standard deviation, or 1.
#[scalar(
    "random_normal() -> float8",
    "random_normal(float8) -> float8",
    "random_normal(float8, float8) -> float8",
    volatile,
    example("random_normal(7, 0)", "7")
)]
fn random_normal(#[default(0.0)] mean: f64, #[default(1.0)] deviation: f64) -> f64 {
    // The Box-Muller transform.
    mean + deviation * (-2.0 * (1.0 - random()).ln()).sqrt() * (TAU * random()).sin()
}
