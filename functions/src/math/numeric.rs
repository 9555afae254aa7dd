//! Arithmetic on `numeric`. Where the result's scale is known at bind time, `decimal` takes over.

use tarn_macros::scalar;
use tarn_types::Result;
use tarn_types::numeric::Numeric;

use super::decimal;

/// Adds. The result has the larger of the two scales.
#[scalar("+(numeric, numeric) -> numeric", specialize = decimal::add, example("1.5 + 0.25", "1.75"))]
fn add(a: Numeric, b: Numeric) -> Result<Numeric> {
    a.add(&b)
}

/// Subtracts. The result has the larger of the two scales.
#[scalar("-(numeric, numeric) -> numeric", specialize = decimal::subtract, example("1 - 0.05", "0.95"))]
fn subtract(a: Numeric, b: Numeric) -> Result<Numeric> {
    a.sub(&b)
}

/// Multiplies. The result has the sum of the two scales.
#[scalar("*(numeric, numeric) -> numeric", specialize = decimal::multiply, example("1.50 * 0.2", "0.300"))]
fn multiply(a: Numeric, b: Numeric) -> Result<Numeric> {
    a.mul(&b)
}

/// Divides, to at least 16 significant digits.
#[scalar("/(numeric, numeric) -> numeric", example("2 / 3.0", "0.66666666666666666667"))]
fn divide(a: Numeric, b: Numeric) -> Result<Numeric> {
    a.div(&b)
}

/// Divides, and drops the fraction.
#[scalar("div(numeric, numeric) -> numeric", example("div(9.5, 2)", "4"))]
fn div(a: Numeric, b: Numeric) -> Result<Numeric> {
    a.div_trunc(&b)
}

/// Gives the remainder, which has the sign of the dividend.
#[scalar("%(numeric, numeric) -> numeric", "mod(numeric, numeric) -> numeric", example("9.5 % 2", "1.5"))]
fn remainder(a: Numeric, b: Numeric) -> Result<Numeric> {
    a.rem(&b)
}

/// Negates.
#[scalar("-(numeric) -> numeric", specialize = decimal::negate, example("-(1 + 0.50)", "-1.50"))]
fn negate(a: Numeric) -> Numeric {
    a.neg()
}

/// Gives the absolute value.
#[scalar("abs(numeric) -> numeric", "@(numeric) -> numeric", specialize = decimal::abs, example("abs(-1.50)", "1.50"))]
fn abs(a: Numeric) -> Numeric {
    a.abs()
}

/// Gives -1, 0 or 1, as the number is negative, zero or positive.
#[scalar("sign(numeric) -> numeric", example("sign(-8.4)", "-1"))]
fn sign(a: Numeric) -> Numeric {
    a.sign()
}

/// Rounds to the nearest whole number, and halves away from zero.
#[scalar("round(numeric) -> numeric", specialize = decimal::round, example("round(-2.5)", "-3"))]
fn round(a: Numeric) -> Result<Numeric> {
    a.round(0)
}

/// Rounds to a number of decimal places, which may be negative.
#[scalar("round(numeric, int4) -> numeric", specialize = decimal::round, example("round(9.995, 2)", "10.00"))]
fn round_to(a: Numeric, scale: i32) -> Result<Numeric> {
    a.round(scale)
}

/// Rounds toward zero.
#[scalar("trunc(numeric) -> numeric", specialize = decimal::trunc, example("trunc(-2.7)", "-2"))]
fn trunc(a: Numeric) -> Result<Numeric> {
    a.trunc(0)
}

/// Rounds toward zero at a number of decimal places, which may be negative.
#[scalar("trunc(numeric, int4) -> numeric", specialize = decimal::trunc, example("trunc(1299.5, -2)", "1200"))]
fn trunc_to(a: Numeric, scale: i32) -> Result<Numeric> {
    a.trunc(scale)
}

/// Rounds down.
#[scalar("floor(numeric) -> numeric", specialize = decimal::floor, example("floor(-2.2)", "-3"))]
fn floor(a: Numeric) -> Result<Numeric> {
    a.floor()
}

/// Rounds up.
#[scalar(
    "ceil(numeric) -> numeric", "ceiling(numeric) -> numeric",
    specialize = decimal::ceil, example("ceil(2.2)", "3")
)]
fn ceil(a: Numeric) -> Result<Numeric> {
    a.ceil()
}

/// Gives the square root.
#[scalar("sqrt(numeric) -> numeric", example("sqrt(2.0)", "1.414213562373095"))]
fn sqrt(a: Numeric) -> Result<Numeric> {
    a.sqrt()
}

/// Raises the first number to the power of the second.
#[scalar(
    "power(numeric, numeric) -> numeric",
    "pow(numeric, numeric) -> numeric",
    "^(numeric, numeric) -> numeric",
    example("power(1.5, 2)", "2.2500000000000000")
)]
fn power(base: Numeric, exponent: Numeric) -> Result<Numeric> {
    base.power(&exponent)
}

/// Raises e to a power.
#[scalar("exp(numeric) -> numeric", example("exp(1.0)", "2.7182818284590452"))]
fn exp(a: Numeric) -> Result<Numeric> {
    a.exp()
}

/// Gives the natural logarithm.
#[scalar("ln(numeric) -> numeric", example("ln(2.0)", "0.6931471805599453"))]
fn ln(a: Numeric) -> Result<Numeric> {
    a.ln()
}

/// Gives the logarithm to base 10.
#[scalar("log(numeric) -> numeric", "log10(numeric) -> numeric", example("log(100.0)", "2.0000000000000000"))]
fn log10(a: Numeric) -> Result<Numeric> {
    a.log(&10.into())
}

/// Gives the logarithm of the second number to the base of the first.
#[scalar("log(numeric, numeric) -> numeric", example("log(2, 64)", "6.0000000000000000"))]
fn log(base: Numeric, a: Numeric) -> Result<Numeric> {
    a.log(&base)
}

/// Counts the decimal places that are shown.
#[scalar("scale(numeric) -> int4", example("scale(2.500)", "3"))]
fn scale(a: Numeric) -> Option<i32> {
    a.scale().map(|scale| scale as i32)
}

/// Counts the decimal places that are needed.
#[scalar("min_scale(numeric) -> int4", example("min_scale(2.500)", "1"))]
fn min_scale(a: Numeric) -> Option<i32> {
    scale(a.trim_scale())
}

/// Drops the zeros at the end of the fraction.
#[scalar("trim_scale(numeric) -> numeric", example("trim_scale(2.500)", "2.5"))]
fn trim_scale(a: Numeric) -> Numeric {
    a.trim_scale()
}
