//! Trigonometric, hyperbolic and special functions.

use std::f64::consts::PI;

use tarn_macros::scalar;
use tarn_types::{Error, Result, SqlState};

use super::{float_overflow, in_range};

const RADIANS_PER_DEGREE: f64 = PI / 180.0;

/// Passes on an argument that is NaN or in the function's domain.
fn in_domain(a: f64, is_inside: bool) -> Result<f64> {
    if is_inside || a.is_nan() {
        return Ok(a);
    }
    Err(Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "input is out of range"))
}

fn angle(a: f64) -> Result<f64> {
    in_domain(a, a.is_finite())
}

fn ratio(a: f64) -> Result<f64> {
    in_domain(a, a.abs() <= 1.0)
}

/// Gives π.
#[scalar("pi() -> float8", example("pi()", "3.141592653589793"))]
fn pi() -> f64 {
    PI
}

/// Converts radians to degrees.
#[scalar("degrees(float8) -> float8", example("degrees(pi())", "180"))]
fn degrees(a: f64) -> Result<f64> {
    in_range(a / RADIANS_PER_DEGREE, a.is_infinite(), a == 0.0)
}

/// Converts degrees to radians.
#[scalar("radians(float8) -> float8", example("radians(180)", "3.141592653589793"))]
fn radians(a: f64) -> Result<f64> {
    in_range(a * RADIANS_PER_DEGREE, a.is_infinite(), a == 0.0)
}

/// Gives the sine.
#[scalar("sin(float8) -> float8", example("sin(pi() / 2)", "1"))]
fn sin(a: f64) -> Result<f64> {
    angle(a).map(f64::sin)
}

/// Gives the cosine.
#[scalar("cos(float8) -> float8", example("cos(pi())", "-1"))]
fn cos(a: f64) -> Result<f64> {
    angle(a).map(f64::cos)
}

/// Gives the tangent.
#[scalar("tan(float8) -> float8", example("tan(2)", "-2.185039863261519"))]
fn tan(a: f64) -> Result<f64> {
    angle(a).map(f64::tan)
}

/// Gives the cotangent.
#[scalar("cot(float8) -> float8", example("cot(0)", "Infinity"))]
fn cot(a: f64) -> Result<f64> {
    tan(a).map(f64::recip)
}

/// Gives the inverse sine.
#[scalar("asin(float8) -> float8", example("asin(1) = pi() / 2", "t"))]
fn asin(a: f64) -> Result<f64> {
    ratio(a).map(f64::asin)
}

/// Gives the inverse cosine.
#[scalar("acos(float8) -> float8", example("acos(-1) = pi()", "t"))]
fn acos(a: f64) -> Result<f64> {
    ratio(a).map(f64::acos)
}

/// Gives the inverse tangent.
#[scalar("atan(float8) -> float8", example("atan(1) = pi() / 4", "t"))]
fn atan(a: f64) -> f64 {
    a.atan()
}

/// Gives the angle of the point with this y and this x.
#[scalar("atan2(float8, float8) -> float8", example("atan2(0, -1) = pi()", "t"))]
fn atan2(y: f64, x: f64) -> f64 {
    y.atan2(x)
}

/// The sine of 0 to 90 degrees. Each part of the range is scaled so that the results at its ends are exact.
fn quadrant_sine(degrees: f64) -> f64 {
    if degrees > 30.0 {
        return quadrant_cosine(90.0 - degrees);
    }
    (degrees * RADIANS_PER_DEGREE).sin() / (30.0 * RADIANS_PER_DEGREE).sin() / 2.0
}

fn quadrant_cosine(degrees: f64) -> f64 {
    if degrees > 60.0 {
        return quadrant_sine(90.0 - degrees);
    }
    let versine = |degrees: f64| 1.0 - (degrees * RADIANS_PER_DEGREE).cos();
    1.0 - versine(degrees) / versine(60.0) / 2.0
}

/// The sine and cosine of an angle in degrees.
fn sine_and_cosine(degrees: f64) -> Result<(f64, f64)> {
    let turn = angle(degrees)? % 360.0;
    let half = if turn.abs() > 180.0 { 360.0 - turn.abs() } else { turn.abs() };
    let quarter = if half > 90.0 { 180.0 - half } else { half };
    let sign = |is_negative: bool| if is_negative { -1.0 } else { 1.0 };
    let sine = sign((turn < 0.0) != (turn.abs() > 180.0)) * quadrant_sine(quarter);
    Ok((sine, sign(half > 90.0) * quadrant_cosine(quarter)))
}

/// Gives the sine of an angle in degrees.
#[scalar("sind(float8) -> float8", example("sind(150)", "0.5"))]
fn sind(a: f64) -> Result<f64> {
    Ok(sine_and_cosine(a)?.0)
}

/// Gives the cosine of an angle in degrees.
#[scalar("cosd(float8) -> float8", example("cosd(120)", "-0.5"))]
fn cosd(a: f64) -> Result<f64> {
    Ok(sine_and_cosine(a)?.1)
}

/// Gives the tangent of an angle in degrees.
#[scalar("tand(float8) -> float8", example("tand(135)", "-1"))]
fn tand(a: f64) -> Result<f64> {
    let (sine, cosine) = sine_and_cosine(a)?;
    // Adding zero turns a negative zero into a plain one.
    Ok(sine / cosine / (quadrant_sine(45.0) / quadrant_cosine(45.0)) + 0.0)
}

/// Gives the cotangent of an angle in degrees.
#[scalar("cotd(float8) -> float8", example("cotd(90)", "0"))]
fn cotd(a: f64) -> Result<f64> {
    let (sine, cosine) = sine_and_cosine(a)?;
    Ok(cosine / sine / (quadrant_cosine(45.0) / quadrant_sine(45.0)) + 0.0)
}

/// Gives the inverse sine, in degrees.
#[scalar("asind(float8) -> float8", example("asind(-0.5)", "-30"))]
fn asind(a: f64) -> Result<f64> {
    let size = ratio(a)?.abs();
    let degrees =
        if size <= 0.5 { size.asin() / 0.5f64.asin() * 30.0 } else { 90.0 - size.acos() / 0.5f64.acos() * 60.0 };
    Ok(degrees.copysign(a))
}

/// Gives the inverse cosine, in degrees.
#[scalar("acosd(float8) -> float8", example("acosd(-0.5)", "120"))]
fn acosd(a: f64) -> Result<f64> {
    Ok(if ratio(a)? > 0.5 { a.acos() / 0.5f64.acos() * 60.0 } else { 90.0 - asind(a)? })
}

/// Gives the inverse tangent, in degrees.
#[scalar("atand(float8) -> float8", example("atand(-1)", "-45"))]
fn atand(a: f64) -> f64 {
    a.atan() / 1f64.atan() * 45.0
}

/// Gives the angle of the point with this y and this x, in degrees.
#[scalar("atan2d(float8, float8) -> float8", example("atan2d(1, -1)", "135"))]
fn atan2d(y: f64, x: f64) -> f64 {
    y.atan2(x) / 1f64.atan() * 45.0
}

/// Gives the hyperbolic sine.
#[scalar("sinh(float8) -> float8", example("sinh(1000)", "Infinity"))]
fn sinh(a: f64) -> f64 {
    a.sinh()
}

/// Gives the hyperbolic cosine.
#[scalar("cosh(float8) -> float8", example("cosh(0)", "1"))]
fn cosh(a: f64) -> f64 {
    a.cosh()
}

/// Gives the hyperbolic tangent.
#[scalar("tanh(float8) -> float8", example("tanh(-50)", "-1"))]
fn tanh(a: f64) -> f64 {
    a.tanh()
}

/// Gives the inverse hyperbolic sine.
#[scalar("asinh(float8) -> float8", example("asinh(2)", "1.4436354751788103"))]
fn asinh(a: f64) -> f64 {
    libm::asinh(a)
}

/// Gives the inverse hyperbolic cosine.
#[scalar("acosh(float8) -> float8", example("acosh(1)", "0"))]
fn acosh(a: f64) -> Result<f64> {
    in_domain(a, a >= 1.0).map(libm::acosh)
}

/// Gives the inverse hyperbolic tangent.
#[scalar("atanh(float8) -> float8", example("atanh(-1)", "-Infinity"))]
fn atanh(a: f64) -> Result<f64> {
    ratio(a).map(libm::atanh)
}

/// Gives the error function.
#[scalar("erf(float8) -> float8", example("erf(10)", "1"))]
fn erf(a: f64) -> f64 {
    libm::erf(a)
}

/// Gives 1 less the error function, without losing precision.
#[scalar("erfc(float8) -> float8", example("erfc(-10)", "2"))]
fn erfc(a: f64) -> f64 {
    libm::erfc(a)
}

/// Gives the gamma function.
#[scalar("gamma(float8) -> float8", example("gamma(5)", "24"))]
fn gamma(a: f64) -> Result<f64> {
    match libm::tgamma(a) {
        pole if pole.is_nan() && !a.is_nan() => Err(float_overflow()),
        result => in_range(result, a == f64::INFINITY, false),
    }
}

/// Gives the natural logarithm of the gamma function's absolute value.
#[scalar("lgamma(float8) -> float8", example("lgamma(2)", "0"))]
fn lgamma(a: f64) -> Result<f64> {
    in_range(libm::lgamma(a), a.is_infinite(), true)
}
