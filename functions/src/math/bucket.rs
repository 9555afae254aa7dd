//! `width_bucket`.

use tarn_macros::scalar;
use tarn_types::numeric::Numeric;
use tarn_types::{Error, Result, SqlState};

use super::Integer;

/// Checks the histogram, and gives the bucket of an operand that lies outside it.
fn outer_bucket<T: PartialOrd>(
    values: [&T; 3],
    count: i32,
    is_nan: fn(&T) -> bool,
    is_infinite: fn(&T) -> bool,
) -> Result<Option<i32>> {
    let [operand, low, high] = values;
    let faults = [
        (count <= 0, "count must be greater than zero"),
        (values.into_iter().any(is_nan), "operand, lower bound, and upper bound cannot be NaN"),
        (is_infinite(low) || is_infinite(high), "lower and upper bounds must be finite"),
        (low == high, "lower bound cannot equal upper bound"),
    ];
    if let Some((_, message)) = faults.into_iter().find(|(is_present, _)| *is_present) {
        return Err(Error::new(SqlState::INVALID_ARGUMENT_FOR_WIDTH_BUCKET_FUNCTION, message));
    }
    match if low < high { (operand < low, operand >= high) } else { (operand > low, operand <= high) } {
        (true, _) => Ok(Some(0)),
        (_, true) => i32::fit(Some(i64::from(count) + 1)).map(Some),
        _ => Ok(None),
    }
}

/// Gives the bucket of the first number, among `count` equal ones between two bounds. Outside them it is 0 or
/// `count + 1`.
#[scalar("width_bucket(float8, float8, float8, int4) -> int4", example("width_bucket(35, 0, 100, 10)", "4"))]
fn width_bucket(operand: f64, low: f64, high: f64, count: i32) -> Result<i32> {
    let outer = outer_bucket([&operand, &low, &high], count, |it| it.is_nan(), |it| it.is_infinite())?;
    Ok(outer.unwrap_or_else(|| {
        let scale = if (high - low).is_infinite() { 0.5 } else { 1.0 };
        let fraction = (operand * scale - low * scale) / (high * scale - low * scale);
        // Rounding can make the fraction 1.
        ((f64::from(count) * fraction) as i32).min(count - 1) + 1
    }))
}

/// The same, computed exactly.
#[scalar("width_bucket(numeric, numeric, numeric, int4) -> int4", example("width_bucket(0.3, 0, 1.0, 10)", "4"))]
fn exact_width_bucket(operand: Numeric, low: Numeric, high: Numeric, count: i32) -> Result<i32> {
    if let Some(outer) = outer_bucket([&operand, &low, &high], count, Numeric::is_nan, Numeric::is_infinite)? {
        return Ok(outer);
    }
    let before = operand.sub(&low)?.mul(&count.into())?.div_trunc(&high.sub(&low)?)?;
    Ok(before.to_integer::<i32>(i32::NAME)? + 1)
}
