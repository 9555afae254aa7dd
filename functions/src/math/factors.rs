//! Divisors, multiples and factorials.

use tarn_macros::scalar;
use tarn_types::interrupt::checkpoint;
use tarn_types::numeric::Numeric;
use tarn_types::{Error, Result, SqlState};

use super::Integer;

/// The greatest number whose factorial a `numeric` holds.
const MAX_FACTORIAL: i64 = 32_177;

fn common_divisor(a: i64, b: i64) -> u64 {
    let (mut a, mut b) = (a.unsigned_abs(), b.unsigned_abs());
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

/// Gives the greatest common divisor.
#[scalar("gcd(int4, int4) -> int4", "gcd(int8, int8) -> int8", example("gcd(84, -18)", "6"))]
fn gcd<T: Integer>(a: T, b: T) -> Result<T> {
    T::fit(common_divisor(a.into(), b.into()).try_into().ok())
}

/// Gives the least common multiple.
#[scalar("lcm(int4, int4) -> int4", "lcm(int8, int8) -> int8", example("lcm(4, -6)", "12"))]
fn lcm<T: Integer>(a: T, b: T) -> Result<T> {
    let (a, b): (i64, i64) = (a.into(), b.into());
    let multiple = (a.unsigned_abs() / common_divisor(a, b).max(1)).checked_mul(b.unsigned_abs());
    T::fit(multiple.and_then(|multiple| multiple.try_into().ok()))
}

/// Gives the greatest number that divides both without a remainder.
#[scalar("gcd(numeric, numeric) -> numeric", example("gcd(1.5, 0.25)", "0.25"))]
fn numeric_gcd(mut a: Numeric, mut b: Numeric) -> Result<Numeric> {
    let Some((a_scale, b_scale)) = a.scale().zip(b.scale()) else { return Ok(Numeric::NAN) };
    while !b.is_zero() {
        checkpoint();
        let remainder = a.rem(&b)?;
        (a, b) = (b, remainder);
    }
    a.abs().round(a_scale.max(b_scale) as i32)
}

/// Gives the least positive number that both divide without a remainder.
#[scalar("lcm(numeric, numeric) -> numeric", example("lcm(1.5, 2)", "6.0"))]
fn numeric_lcm(a: Numeric, b: Numeric) -> Result<Numeric> {
    let divisor = numeric_gcd(a.clone(), b.clone())?;
    match divisor.scale() {
        Some(scale) if !divisor.is_zero() => a.div_trunc(&divisor)?.mul(&b)?.abs().round(scale as i32),
        _ => Ok(divisor),
    }
}

/// Multiplies the numbers from 1 to the given one.
#[scalar("factorial(int8) -> numeric", example("factorial(21)", "51090942171709440000"))]
fn factorial(n: i64) -> Result<Numeric> {
    let refuse = |message| Err(Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, message));
    match n {
        ..0 => refuse("factorial of a negative number is undefined"),
        0..=MAX_FACTORIAL => product(1, n),
        _ => refuse("value overflows numeric format"),
    }
}

/// Multiplies by halves, so that few of the products are large.
fn product(first: i64, last: i64) -> Result<Numeric> {
    if last <= first {
        return Ok(first.into());
    }
    let middle = first.midpoint(last);
    product(first, middle)?.mul(&product(middle + 1, last)?)
}
