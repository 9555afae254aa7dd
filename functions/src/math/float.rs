//! Arithmetic on `float4` and `float8`. A finite computation that reaches infinity or zero is an error.

use std::ops::Neg;

use tarn_expr::{Context, Expr, Kernel};
use tarn_macros::{kernel, scalar};
use tarn_types::{Error, Result, SqlState, Type};

use crate::declare::boxed;

/// The Rust type of a SQL float.
pub trait Float: Copy + Into<f64> {
    fn from_integer(value: i64) -> Self;
}

impl Float for f32 {
    fn from_integer(value: i64) -> Self {
        value as Self
    }
}

impl Float for f64 {
    fn from_integer(value: i64) -> Self {
        value as Self
    }
}

#[cold]
pub fn float_overflow() -> Error {
    Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "value out of range: overflow")
}

#[cold]
fn float_underflow() -> Error {
    Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "value out of range: underflow")
}

/// Refuses an infinity or a zero that the operands do not account for.
pub fn in_range(result: f64, may_be_infinite: bool, may_be_zero: bool) -> Result<f64> {
    if result.is_infinite() && !may_be_infinite {
        Err(float_overflow())
    } else if result == 0.0 && !may_be_zero {
        Err(float_underflow())
    } else {
        Ok(result)
    }
}

/// Computes a whole vector, and then `check`s its rows only if some result is `suspect`.
///
/// A `float4` is computed as a `float8` and rounded, which for the four basic operations gives the same result.
fn binary(
    call: &Expr,
    op: impl Fn(f64, f64) -> f64 + Send + 'static,
    suspect: impl Fn(f64, f64, f64) -> bool + Send + 'static,
    check: fn(f64, f64, f64) -> Result<f64>,
) -> Result<Box<dyn Kernel>> {
    let is_float4 = call.ty == Type::Float4;
    boxed(move |args, _| {
        let pairs = args[0].slots::<f64>().iter().zip(args[1].slots::<f64>());
        let mut results: Vec<f64> = pairs.clone().map(|(&a, &b)| op(a, b)).collect();
        if is_float4 {
            results.iter_mut().for_each(|result| *result = f64::from(*result as f32));
        }
        let mut rows = pairs.zip(&results).map(|((&a, &b), &result)| (a, b, result));
        if rows.clone().fold(false, |any, (a, b, result)| any | suspect(a, b, result)) {
            rows.try_for_each(|(a, b, result)| check(a, b, result).map(drop))?;
        }
        Ok(results.into())
    })
}

fn check_sum(a: f64, b: f64, sum: f64) -> Result<f64> {
    in_range(sum, a.is_infinite() || b.is_infinite(), true)
}

/// Adds.
#[kernel(
    "+(float4, float4) -> float4",
    "+(float4, float8) -> float8",
    "+(float8, float4) -> float8",
    "+(float8, float8) -> float8",
    can_fail,
    example("0.1::float8 + 0.2", "0.30000000000000004")
)]
fn add(call: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    binary(call, |a, b| a + b, |_, _, sum| sum.is_infinite(), check_sum)
}

/// Subtracts.
#[kernel(
    "-(float4, float4) -> float4",
    "-(float4, float8) -> float8",
    "-(float8, float4) -> float8",
    "-(float8, float8) -> float8",
    can_fail,
    example("1::float8 - 0.25", "0.75")
)]
fn subtract(call: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    binary(call, |a, b| a - b, |_, _, difference| difference.is_infinite(), check_sum)
}

/// Multiplies.
#[kernel(
    "*(float4, float4) -> float4",
    "*(float4, float8) -> float8",
    "*(float8, float4) -> float8",
    "*(float8, float8) -> float8",
    can_fail,
    example("1.5::float8 * 3", "4.5")
)]
fn multiply(call: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    binary(
        call,
        |a, b| a * b,
        |a, b, product| product.is_infinite() | ((product == 0.0) & (a != 0.0) & (b != 0.0)),
        |a, b, product| in_range(product, a.is_infinite() || b.is_infinite(), a == 0.0 || b == 0.0),
    )
}

/// Divides.
#[kernel(
    "/(float4, float4) -> float4",
    "/(float4, float8) -> float8",
    "/(float8, float4) -> float8",
    "/(float8, float8) -> float8",
    can_fail,
    example("1::float4 / 3::float4", "0.33333334")
)]
fn divide(call: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    binary(
        call,
        |a, b| a / b,
        |a, _, quotient| !quotient.is_finite() | ((quotient == 0.0) & (a != 0.0)),
        |a, b, quotient| {
            if b == 0.0 && !a.is_nan() {
                return Err(Error::division_by_zero());
            }
            in_range(quotient, a.is_infinite(), a == 0.0 || b.is_infinite())
        },
    )
}

/// Negates.
#[scalar("-(float4) -> float4", "-(float8) -> float8", example("-(1.5::float8)", "-1.5"))]
fn negate<T: Neg<Output = T>>(a: T) -> T {
    -a
}

/// Gives the absolute value.
#[scalar(
    "abs(float4) -> float4",
    "abs(float8) -> float8",
    "@(float4) -> float4",
    "@(float8) -> float8",
    example("abs(-1.5::float8)", "1.5")
)]
fn abs<T: Float + Neg<Output = T>>(a: T) -> T {
    if a.into().is_sign_negative() { -a } else { a }
}

/// Rounds to the nearest whole number, and halves to the even one.
#[scalar("round(float8) -> float8", example("round(2.5::float8)", "2"))]
fn round(a: f64) -> f64 {
    a.round_ties_even()
}

/// Rounds toward zero.
#[scalar("trunc(float8) -> float8", example("trunc(-2.7::float8)", "-2"))]
fn trunc(a: f64) -> f64 {
    a.trunc()
}

/// Rounds down.
#[scalar("floor(float8) -> float8", example("floor(-2.2::float8)", "-3"))]
fn floor(a: f64) -> f64 {
    a.floor()
}

/// Rounds up.
#[scalar("ceil(float8) -> float8", "ceiling(float8) -> float8", example("ceil(2.2::float8)", "3"))]
fn ceil(a: f64) -> f64 {
    a.ceil()
}

/// Gives -1, 0 or 1, as the number is negative, zero or positive.
#[scalar("sign(float8) -> float8", example("sign(-8)", "-1"))]
fn sign(a: f64) -> f64 {
    f64::from(i8::from(a > 0.0) - i8::from(a < 0.0))
}

fn invalid_power(message: &str) -> Error {
    Error::new(SqlState::INVALID_ARGUMENT_FOR_POWER_FUNCTION, message)
}

/// Gives the square root.
#[scalar("sqrt(float8) -> float8", "|/(float8) -> float8", example("sqrt(2)", "1.4142135623730951"))]
fn sqrt(a: f64) -> Result<f64> {
    if a < 0.0 { Err(invalid_power("cannot take square root of a negative number")) } else { Ok(a.sqrt()) }
}

/// Raises the first number to the power of the second.
#[scalar(
    "power(float8, float8) -> float8",
    "pow(float8, float8) -> float8",
    "^(float8, float8) -> float8",
    example("power(2, 10)", "1024")
)]
fn power(base: f64, exponent: f64) -> Result<f64> {
    if base == 0.0 && exponent < 0.0 {
        return Err(invalid_power("zero raised to a negative power is undefined"));
    }
    if base < 0.0 && exponent.is_finite() && exponent.fract() != 0.0 {
        return Err(invalid_power("a negative number raised to a non-integer power yields a complex result"));
    }
    let has_infinity = base.is_infinite() || exponent.is_infinite();
    in_range(base.powf(exponent), has_infinity, has_infinity || base == 0.0)
}

/// Gives the cube root.
#[scalar("cbrt(float8) -> float8", "||/(float8) -> float8", example("cbrt(-8)", "-2"))]
fn cbrt(a: f64) -> f64 {
    a.cbrt()
}

/// Raises e to a power.
#[scalar("exp(float8) -> float8", example("exp(1)", "2.718281828459045"))]
fn exp(a: f64) -> Result<f64> {
    in_range(a.exp(), a.is_infinite(), a.is_infinite())
}

fn logarithm(a: f64, log: fn(f64) -> f64) -> Result<f64> {
    if a > 0.0 || a.is_nan() {
        return Ok(log(a));
    }
    let what = if a == 0.0 { "zero" } else { "a negative number" };
    Err(Error::new(SqlState::INVALID_ARGUMENT_FOR_LOG, format!("cannot take logarithm of {what}")))
}

/// Gives the natural logarithm.
#[scalar("ln(float8) -> float8", example("ln(2)", "0.6931471805599453"))]
fn ln(a: f64) -> Result<f64> {
    logarithm(a, f64::ln)
}

/// Gives the logarithm to base 10.
#[scalar("log(float8) -> float8", "log10(float8) -> float8", example("log(1000)", "3"))]
fn log10(a: f64) -> Result<f64> {
    logarithm(a, f64::log10)
}
