//! Keys: stand-ins for values, whose physical order and equality are SQL's.
//!
//! Comparing, hashing and sorting work on keys only, so they need to know nothing about SQL types. For most types a
//! value is its own key. For the rest, such as floats (-0 = 0, NaN greatest) and numerics (1.0 = 1.00), it is derived.

use std::borrow::Cow;
use std::cmp::Ordering;

use crate::array::Array;
use crate::datetime::Interval;
use crate::jsonb::Jsonb;
use crate::numeric::Numeric;
use crate::{Flat, Physical, StringsBuilder, Type, ValueRef, Values, record};

/// What comes before each element or field in a key, and after an array's last. NULLs sort after other values.
const END: u8 = 0;
const PRESENT: u8 = 1;
const ABSENT: u8 = 2;

/// Whether values of the type are their own keys. Wide decimals are, once both sides have the same width.
pub fn is_own_key(ty: &Type) -> bool {
    !matches!(
        ty,
        Type::Float4
            | Type::Float8
            | Type::Numeric
            | Type::WideNumeric { .. }
            | Type::Char(_)
            | Type::Interval
            | Type::Jsonb
            | Type::Int2Vector
            | Type::OidVector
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
    let keys = match values.values() {
        _ if is_own_key(ty) => return Cow::Borrowed(values),
        Values::F64(floats) => Flat::from(floats.iter().copied().map(ordered_float).collect::<Vec<_>>()),
        Values::I128(packed) => {
            Flat::from(packed.iter().map(|&slot| Interval::unpack(slot).span()).collect::<Vec<_>>())
        }
        _ => match ty {
            Type::Numeric | Type::WideNumeric { .. } => {
                byte_keys(values, |bytes, key| Numeric::decode(bytes).write_key(key))
            }
            Type::Char(_) => byte_keys(values, |bytes, key| key.extend_from_slice(unpadded(bytes))),
            _ => byte_keys(values, |bytes, key| write_key(ty, ValueRef::Bytes(bytes), key)),
        },
    };
    Cow::Owned(keys.with_nulls(values.nulls().cloned()))
}

fn byte_keys(values: &Flat, write: impl Fn(&[u8], &mut Vec<u8>)) -> Flat {
    let (mut keys, mut key) = (StringsBuilder::with_capacity(values.len()), Vec::new());
    let strings = values.strings();
    for row in 0..values.len() {
        key.clear();
        if !values.is_null(row) {
            write(strings.get(row), &mut key);
        }
        keys.push(&key);
    }
    keys.finish().into()
}

/// Orders two values of a type. NULLs are equal, and come after other values.
pub fn compare(ty: &Type, a: ValueRef, b: ValueRef) -> Ordering {
    match (a, b) {
        (ValueRef::I32(a), ValueRef::I32(b)) => a.cmp(&b),
        (ValueRef::I64(a), ValueRef::I64(b)) => a.cmp(&b),
        (ValueRef::F64(a), ValueRef::F64(b)) => ordered_float(a).cmp(&ordered_float(b)),
        (ValueRef::Bytes(a), ValueRef::Bytes(b)) if is_own_key(ty) => a.cmp(b),
        (ValueRef::Bytes(a), ValueRef::Bytes(b)) if *ty == Type::Numeric => Numeric::decode(a).cmp(&Numeric::decode(b)),
        _ => {
            let mut keys = Vec::new();
            write_member(ty, a, &mut keys);
            let middle = keys.len();
            write_member(ty, b, &mut keys);
            keys[..middle].cmp(&keys[middle..])
        }
    }
}

/// Appends a key that is no prefix of another of its type, so that keys can be joined.
pub fn write_key(ty: &Type, value: ValueRef, out: &mut Vec<u8>) {
    match (value, ty) {
        (ValueRef::Null, _) => {}
        (ValueRef::Bool(value), _) => out.push(value.into()),
        (ValueRef::I32(value), _) => out.extend((value ^ i32::MIN).to_be_bytes()),
        (ValueRef::I64(narrow), Type::Decimal { .. }) => write_key(ty, ValueRef::I128(narrow.into()), out),
        (ValueRef::I64(value), _) => out.extend((value ^ i64::MIN).to_be_bytes()),
        (ValueRef::I128(packed), Type::Interval) => {
            out.extend((Interval::unpack(packed).span() ^ i128::MIN).to_be_bytes())
        }
        (ValueRef::I128(value), _) => out.extend((value ^ i128::MIN).to_be_bytes()),
        (ValueRef::F64(value), _) => write_key(ty, ValueRef::I64(ordered_float(value)), out),
        (ValueRef::Bytes(bytes), Type::Numeric | Type::WideNumeric { .. }) => Numeric::decode(bytes).write_key(out),
        (ValueRef::Bytes(bytes), Type::Char(_)) => write_terminated(unpadded(bytes), out),
        (ValueRef::Bytes(bytes), Type::Jsonb) => Jsonb::new(bytes).write_key(out),
        (ValueRef::Bytes(bytes), _) if let Some(element) = ty.element() => {
            write_array_key(element, Array::new(bytes), out)
        }
        (ValueRef::Bytes(bytes), Type::Record(fields)) => {
            fields.iter().zip(record::fields(bytes)).for_each(|(field, value)| write_member(&field.ty, value, out));
        }
        (ValueRef::Bytes(bytes), _) => write_terminated(bytes, out),
    }
}

fn write_member(ty: &Type, value: ValueRef, out: &mut Vec<u8>) {
    out.push(if value.is_null() { ABSENT } else { PRESENT });
    write_key(ty, value, out);
}

/// Arrays compare by their elements, and only then by their shapes.
fn write_array_key(element: &Type, array: Array, out: &mut Vec<u8>) {
    array.elements().for_each(|value| write_member(element, value, out));
    out.extend([END, array.dimensions().len() as u8]);
    let lengths = array.dimensions().map(|dimension| dimension.len as i32);
    let shape = lengths.chain(array.dimensions().map(|dimension| dimension.lower));
    shape.for_each(|number| write_key(&Type::Int4, ValueRef::I32(number), out));
}

/// Appends `bytes` and an end that sorts before any byte: two zeros, where a zero of their own is followed by a one.
pub(crate) fn write_terminated(bytes: &[u8], out: &mut Vec<u8>) {
    for &byte in bytes {
        out.push(byte);
        out.extend((byte == 0).then_some(1));
    }
    out.extend([0, 0]);
}

fn unpadded(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)]
}

/// Maps a float to an integer with PostgreSQL's order: the zeros are equal, and so are the NaNs, above all else.
#[inline]
pub fn ordered_float(value: f64) -> i64 {
    let bits = if value.is_nan() { i64::MAX } else { (value + 0.0).to_bits() as i64 };
    bits ^ (((bits >> 63) as u64) >> 1) as i64
}

/// The reverse of [`ordered_float`].
pub fn unordered_float(key: i64) -> f64 {
    f64::from_bits((key ^ (((key >> 63) as u64) >> 1) as i64) as u64)
}
