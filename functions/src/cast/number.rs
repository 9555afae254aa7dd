//! Casts among integers, floats and booleans.

use tarn_macros::scalar;
use tarn_types::Result;

use crate::math::{Float, Integer, in_range};

#[scalar("cast(int2) -> int8", "cast(int4) -> int8", implicit)]
fn widen_integer(value: impl Integer) -> i64 {
    value.into()
}

#[scalar("cast(int4) -> int2", "cast(int8) -> int2", "cast(int8) -> int4", assignment, example("7::int8::int2", "7"))]
fn narrow_integer<T: Integer>(value: impl Integer) -> Result<T> {
    T::fit(Some(value.into()))
}

#[scalar(
    "cast(int2) -> float4",
    "cast(int4) -> float4",
    "cast(int8) -> float4",
    "cast(int2) -> float8",
    "cast(int4) -> float8",
    "cast(int8) -> float8",
    implicit,
    example("16777217::float4", "1.6777216e+07")
)]
fn integer_to_float<T: Float>(value: impl Integer) -> T {
    T::from_integer(value.into())
}

#[scalar(
    "cast(float4) -> int2",
    "cast(float4) -> int4",
    "cast(float4) -> int8",
    "cast(float8) -> int2",
    "cast(float8) -> int4",
    "cast(float8) -> int8",
    assignment,
    example("2.5::float8::int4", "2")
)]
fn float_to_integer<T: Integer>(value: impl Float) -> Result<T> {
    let rounded = value.into().round_ties_even();
    T::fit((i64::MIN as f64..-(i64::MIN as f64)).contains(&rounded).then_some(rounded as i64))
}

#[scalar("cast(float8) -> float4", assignment, example("0.1::float8::float4", "0.1"))]
fn narrow_float(value: f64) -> Result<f32> {
    let narrow = value as f32;
    in_range(narrow.into(), value.is_infinite(), value == 0.0).map(|_| narrow)
}

#[scalar("cast(bool) -> int4", example("true::int4", "1"))]
fn bool_to_integer(value: bool) -> i32 {
    value.into()
}

#[scalar("cast(int4) -> bool", example("(-3)::bool", "t"))]
fn integer_to_bool(value: i32) -> bool {
    value != 0
}

#[scalar("cast(int2) -> bytea", "cast(int4) -> bytea", "cast(int8) -> bytea", example("(-2)::int2::bytea", "\\xfffe"))]
fn integer_to_bytes<T: Integer>(value: T, out: &mut Vec<u8>) {
    out.extend_from_slice(&value.into().to_be_bytes()[size_of::<i64>() - size_of::<T>()..]);
}

#[scalar("cast(bytea) -> int2", "cast(bytea) -> int4", "cast(bytea) -> int8", example("'\\xfffe'::bytea::int2", "-2"))]
fn bytes_to_integer<T: Integer>(bytes: &[u8]) -> Result<T> {
    let unsigned = bytes.iter().fold(0i64, |value, &byte| value << 8 | i64::from(byte));
    let unused = 8 * (size_of::<i64>() - size_of::<T>());
    T::fit((bytes.len() <= size_of::<T>()).then_some(unsigned << unused >> unused))
}
