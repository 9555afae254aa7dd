//! Keys: stand-ins for values, whose physical order and equality are SQL's.
//!
//! Comparing, hashing and sorting work on keys only, so they need to know nothing about SQL types. For most types a
//! value is its own key. For the rest, such as floats (-0 = 0, NaN greatest) and numerics (1.0 = 1.00), it is derived.

use std::borrow::Cow;

use crate::{Flat, Physical, Type, Values};

/// Whether values of the type are their own keys. Wide decimals are, once both sides have the same width.
pub fn is_own_key(ty: &Type) -> bool {
    !matches!(
        ty,
        Type::Float4
            | Type::Float8
            | Type::Numeric
            | Type::Char(_)
            | Type::Interval
            | Type::Jsonb
            | Type::Array(_)
            | Type::Record(_)
    )
}

/// Whether [`crate::Value::compare`] gives SQL's order for the type.
pub fn has_physical_order(ty: &Type) -> bool {
    is_own_key(ty) || matches!(ty, Type::Float4 | Type::Float8)
}

/// How the type's keys are stored.
pub fn physical(ty: &Type) -> Physical {
    if matches!(ty, Type::Float4 | Type::Float8) { Physical::I64 } else { ty.physical() }
}

/// The keys of `values`, with the same NULLs. Keys are never `F64`.
pub fn keys<'a>(ty: &Type, values: &'a Flat) -> Cow<'a, Flat> {
    match values.values() {
        Values::F64(floats) if !is_own_key(ty) => {
            let ordered: Vec<i64> = floats.iter().copied().map(ordered_float).collect();
            Cow::Owned(Flat::from(ordered).with_nulls(values.nulls().cloned()))
        }
        _ => Cow::Borrowed(values),
    }
}

/// Maps a float to an integer with PostgreSQL's order: the zeros are equal, and so are the NaNs, above all else.
#[inline]
pub fn ordered_float(value: f64) -> i64 {
    let bits = if value.is_nan() { i64::MAX } else { (value + 0.0).to_bits() as i64 };
    bits ^ (((bits >> 63) as u64) >> 1) as i64
}
