//! Arithmetic on `int2`, `int4` and `int8`.

use tarn_expr::{Context, Expr, Kernel};
use tarn_macros::{kernel, scalar};
use tarn_types::{Error, Flat, Result, Type, Values};

use super::lanes::{Lane, one_by_one};
use super::out_of_range;
use crate::declare::boxed;

/// The Rust type of a SQL integer.
pub trait Integer: Copy + Into<i64> + TryFrom<i64> + TryFrom<i128> {
    const NAME: &str;

    #[inline]
    fn fit(value: Option<i64>) -> Result<Self> {
        value.and_then(|value| value.try_into().ok()).ok_or_else(|| out_of_range(Self::NAME))
    }
}

impl Integer for i16 {
    const NAME: &str = "smallint";
}

impl Integer for i32 {
    const NAME: &str = "integer";
}

impl Integer for i64 {
    const NAME: &str = "bigint";
}

type Operation<T> = fn(&[T], &[T]) -> Option<Vec<T>>;

/// The kernel for any pair of integer types, whose result has the wider of the two.
fn binary(call: &Expr, narrow: Operation<i32>, wide: Operation<i64>) -> Result<Box<dyn Kernel>> {
    let ty = call.ty.clone();
    boxed(move |args, _| {
        let results = if ty == Type::Int8 {
            wide(&as_i64(&args[0]), &as_i64(&args[1])).map(Flat::from)
        } else {
            let in_range = |results: &Vec<i32>| ty == Type::Int4 || i32::magnitude_bits(results) < i16::BITS;
            narrow(args[0].slots(), args[1].slots()).filter(in_range).map(Flat::from)
        };
        results.ok_or_else(|| out_of_range(&ty))
    })
}

pub fn as_i64(values: &Flat) -> std::borrow::Cow<'_, [i64]> {
    match values.values() {
        Values::I32(slots) => slots.iter().map(|&slot| i64::from(slot)).collect(),
        _ => values.slots::<i64>().into(),
    }
}

/// Adds.
#[kernel(
    "+(int2, int2) -> int2",
    "+(int2, int4) -> int4",
    "+(int2, int8) -> int8",
    "+(int4, int2) -> int4",
    "+(int4, int4) -> int4",
    "+(int4, int8) -> int8",
    "+(int8, int2) -> int8",
    "+(int8, int4) -> int8",
    "+(int8, int8) -> int8",
    can_fail,
    example("2 + 3", "5")
)]
fn add(call: &Expr, context: &Context) -> Result<Box<dyn Kernel>> {
    match context.without_simd {
        false => binary(call, Lane::add, Lane::add),
        true => binary(call, |a, b| one_by_one(a, b, i32::checked_add), |a, b| one_by_one(a, b, i64::checked_add)),
    }
}

/// Subtracts.
#[kernel(
    "-(int2, int2) -> int2",
    "-(int2, int4) -> int4",
    "-(int2, int8) -> int8",
    "-(int4, int2) -> int4",
    "-(int4, int4) -> int4",
    "-(int4, int8) -> int8",
    "-(int8, int2) -> int8",
    "-(int8, int4) -> int8",
    "-(int8, int8) -> int8",
    can_fail,
    example("2 - 3", "-1")
)]
fn subtract(call: &Expr, context: &Context) -> Result<Box<dyn Kernel>> {
    match context.without_simd {
        false => binary(call, Lane::subtract, Lane::subtract),
        true => binary(call, |a, b| one_by_one(a, b, i32::checked_sub), |a, b| one_by_one(a, b, i64::checked_sub)),
    }
}

/// Multiplies.
#[kernel(
    "*(int2, int2) -> int2",
    "*(int2, int4) -> int4",
    "*(int2, int8) -> int8",
    "*(int4, int2) -> int4",
    "*(int4, int4) -> int4",
    "*(int4, int8) -> int8",
    "*(int8, int2) -> int8",
    "*(int8, int4) -> int8",
    "*(int8, int8) -> int8",
    can_fail,
    example("2 * 3", "6")
)]
fn multiply(call: &Expr, context: &Context) -> Result<Box<dyn Kernel>> {
    match context.without_simd {
        false => binary(call, Lane::multiply, Lane::multiply),
        true => binary(call, |a, b| one_by_one(a, b, i32::checked_mul), |a, b| one_by_one(a, b, i64::checked_mul)),
    }
}

/// Divides, rounding toward zero.
#[scalar(
    "/(int2, int2) -> int2",
    "/(int2, int4) -> int4",
    "/(int2, int8) -> int8",
    "/(int4, int2) -> int4",
    "/(int4, int4) -> int4",
    "/(int4, int8) -> int8",
    "/(int8, int2) -> int8",
    "/(int8, int4) -> int8",
    "/(int8, int8) -> int8",
    example("-7 / 2", "-3")
)]
fn divide<T: Integer>(a: impl Integer, b: impl Integer) -> Result<T> {
    match b.into() {
        0 => Err(Error::division_by_zero()),
        b => T::fit(a.into().checked_div(b)),
    }
}

/// Gives the remainder, which has the sign of the dividend.
#[scalar(
    "%(int2, int2) -> int2",
    "%(int4, int4) -> int4",
    "%(int8, int8) -> int8",
    "mod(int2, int2) -> int2",
    "mod(int4, int4) -> int4",
    "mod(int8, int8) -> int8",
    example("-7 % 2", "-1")
)]
fn remainder<T: Integer>(a: T, b: T) -> Result<T> {
    match b.into() {
        0 => Err(Error::division_by_zero()),
        b => T::fit(Some(a.into().wrapping_rem(b))),
    }
}

/// Negates.
#[scalar("-(int2) -> int2", "-(int4) -> int4", "-(int8) -> int8", example("-(2 + 3)", "-5"))]
fn negate<T: Integer>(a: T) -> Result<T> {
    T::fit(a.into().checked_neg())
}

/// Gives the absolute value.
#[scalar(
    "abs(int2) -> int2",
    "abs(int4) -> int4",
    "abs(int8) -> int8",
    "@(int2) -> int2",
    "@(int4) -> int4",
    "@(int8) -> int8",
    example("abs(-4)", "4")
)]
fn abs<T: Integer>(a: T) -> Result<T> {
    T::fit(a.into().checked_abs())
}

/// Gives the bits that are set in both.
#[scalar("&(int2, int2) -> int2", "&(int4, int4) -> int4", "&(int8, int8) -> int8", example("6 & 3", "2"))]
fn and<T: std::ops::BitAnd<Output = T>>(a: T, b: T) -> T {
    a & b
}

/// Gives the bits that are set in either.
#[scalar("|(int2, int2) -> int2", "|(int4, int4) -> int4", "|(int8, int8) -> int8", example("6 | 3", "7"))]
fn or<T: std::ops::BitOr<Output = T>>(a: T, b: T) -> T {
    a | b
}

/// Gives the bits that are set in only one.
#[scalar("#(int2, int2) -> int2", "#(int4, int4) -> int4", "#(int8, int8) -> int8", example("6 # 3", "5"))]
fn xor<T: std::ops::BitXor<Output = T>>(a: T, b: T) -> T {
    a ^ b
}

/// Inverts every bit.
#[scalar("~(int2) -> int2", "~(int4) -> int4", "~(int8) -> int8", example("~1", "-2"))]
fn not<T: std::ops::Not<Output = T>>(a: T) -> T {
    !a
}

/// Shifts the bits left. The count wraps around at 32, or at 64 for a `bigint`.
#[scalar("<<(int4, int4) -> int4", "<<(int8, int4) -> int8", example("3 << 4", "48"))]
fn shift_left<T: std::ops::Shl<u32, Output = T>>(a: T, count: i32) -> T {
    a << (count as u32 % (8 * size_of::<T>() as u32))
}

/// Shifts the bits right, keeping the sign.
#[scalar(">>(int4, int4) -> int4", ">>(int8, int4) -> int8", example("-48 >> 4", "-3"))]
fn shift_right<T: std::ops::Shr<u32, Output = T>>(a: T, count: i32) -> T {
    a >> (count as u32 % (8 * size_of::<T>() as u32))
}

/// Shifts left as an `integer`, and keeps the low bits.
#[scalar("<<(int2, int4) -> int2", example("1::int2 << 15", "-32768"))]
fn shift_small_left(a: i16, count: i32) -> i16 {
    shift_left(i32::from(a), count) as i16
}

/// Shifts right as an `integer`.
#[scalar(">>(int2, int4) -> int2", example("256::int2 >> 20", "0"))]
fn shift_small_right(a: i16, count: i32) -> i16 {
    shift_right(i32::from(a), count) as i16
}
