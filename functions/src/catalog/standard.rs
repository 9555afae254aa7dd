//! The functions in `information_schema`, which clients call as its views do.

use tarn_expr::Expr;
use tarn_macros::{scalar, table};
use tarn_types::array::Array;
use tarn_types::built_in::{format_type, numeric_digits};
use tarn_types::{Field, Type, ValueRef};

use crate::declare::Rows;

fn numbered_element(args: &[Expr]) -> Vec<Field> {
    vec![Field::new("x", args[0].ty.element().unwrap_or(&args[0].ty).clone()), Field::new("n", Type::Int4)]
}

/// Gives each element of an array as `x`, with its number from 1 as `n`.
#[table(
    "_pg_expandarray(anyarray) -> any",
    specialize = numbered_element, example("n FROM information_schema._pg_expandarray('{7}'::int[])", "1")
)]
fn expand_array(array: Array, out: &mut Rows) {
    for (element, number) in array.elements().zip(1..) {
        out.push(element);
        out.push(ValueRef::I32(number));
    }
}

/// Gives the most characters of a type with a modifier.
#[scalar("_pg_char_max_length(oid, int4) -> int4", example("information_schema._pg_char_max_length(1043, 14)", "10"))]
fn max_length(ty: u32, modifier: i32) -> Option<i32> {
    (matches!(Type::from_oid(ty)?, Type::Varchar(_) | Type::Char(_)) && modifier > 0).then(|| modifier - 4)
}

/// Gives the most bytes of a string type.
#[scalar(
    "_pg_char_octet_length(oid, int4) -> int4",
    example("information_schema._pg_char_octet_length(1043, 14)", "40")
)]
fn octet_length(ty: u32, modifier: i32) -> Option<i32> {
    let is_string = matches!(Type::from_oid(ty)?, Type::Text | Type::Varchar(_) | Type::Char(_));
    is_string.then(|| max_length(ty, modifier).map_or(1 << 30, |length| length.saturating_mul(4)))
}

/// Gives the digits of a number type.
#[scalar("_pg_numeric_precision(oid, int4) -> int4", example("information_schema._pg_numeric_precision(23, -1)", "32"))]
fn precision(ty: u32, modifier: i32) -> Option<i32> {
    match Type::from_oid(ty)? {
        ty @ (Type::Int2 | Type::Int4 | Type::Int8) => Some(i32::from(ty.typlen()) * 8),
        Type::Float4 => Some(f32::MANTISSA_DIGITS as i32),
        Type::Float8 => Some(f64::MANTISSA_DIGITS as i32),
        Type::Numeric if modifier >= 0 => Some(numeric_digits(modifier).0),
        _ => None,
    }
}

/// Gives the base in which those digits are counted.
#[scalar(
    "_pg_numeric_precision_radix(oid, int4) -> int4",
    example("information_schema._pg_numeric_precision_radix(23, -1)", "2")
)]
fn radix(ty: u32, modifier: i32) -> Option<i32> {
    if ty == Type::Numeric.oid() { Some(10) } else { precision(ty, modifier).map(|_| 2) }
}

/// Gives the decimal places of an exact number type.
#[scalar("_pg_numeric_scale(oid, int4) -> int4", example("information_schema._pg_numeric_scale(20, -1)", "0"))]
fn scale(ty: u32, modifier: i32) -> Option<i32> {
    match Type::from_oid(ty)? {
        Type::Int2 | Type::Int4 | Type::Int8 => Some(0),
        Type::Numeric if modifier >= 0 => Some(numeric_digits(modifier).1),
        _ => None,
    }
}

/// Gives the decimal places of a type's seconds.
#[scalar(
    "_pg_datetime_precision(oid, int4) -> int4",
    example("information_schema._pg_datetime_precision(1114, -1)", "6")
)]
fn datetime_precision(ty: u32, modifier: i32) -> Option<i32> {
    match Type::from_oid(ty)? {
        Type::Date => Some(0),
        Type::Time | Type::TimeTz | Type::Timestamp | Type::TimestampTz | Type::Interval => {
            Some((modifier & 0xffff).min(6))
        }
        _ => None,
    }
}

/// Gives the fields of an interval type.
#[scalar("_pg_interval_type(oid, int4) -> text", example("information_schema._pg_interval_type(1186, 589823)", "DAY"))]
fn interval_fields(ty: u32, modifier: i32, out: &mut String) -> Option<()> {
    format_type(ty, Some(modifier))?.strip_prefix("interval ").map(|fields| out.push_str(&fields.to_uppercase()))
}
