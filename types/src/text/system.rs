//! The types of the system catalogs as text.

use super::number::{parse_integer, write_integer};
use super::{Setting, parse_in};
use crate::array::{Array, ArrayBuilder, Dimension};
use crate::{Error, Result, SqlState, Type, Value, ValueRef, reg};

/// A negative number stands for the one with the same 32 bits.
pub(super) fn parse_oid(ty: &Type, text: &str) -> Result<Value> {
    let number: i64 = parse_integer(ty, text)?;
    if !(i32::MIN.into()..=u32::MAX.into()).contains(&number) {
        let message = format!("value \"{text}\" is out of range for type {ty}");
        return Err(Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, message));
    }
    Ok(Value::I64((number as u32).into()))
}

/// The text of the `"char"` with this byte.
pub fn byte_text(byte: u8) -> String {
    match byte {
        0 => String::new(),
        1..0x80 => char::from(byte).to_string(),
        _ => format!("\\{byte:o}"),
    }
}

/// The byte of the `"char"` that text stands for.
pub fn text_byte(text: &[u8]) -> u8 {
    match *text {
        [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7'] => (a & 7) << 6 | (b & 7) << 3 | c & 7,
        [first, ..] => first,
        [] => 0,
    }
}

/// The `int2vector` or `oidvector` of these elements.
pub fn vector(elements: impl IntoIterator<Item = Value>) -> Value {
    let mut builder = ArrayBuilder::new();
    elements.into_iter().for_each(|element| builder.push(&element));
    builder.shape([Dimension { len: builder.len(), lower: 0 }]).expect("the dimension is as long as the elements");
    Value::Bytes(builder.finish().into())
}

pub(super) fn parse_vector(element: &Type, text: &str, setting: Setting) -> Result<Value> {
    text.split_whitespace().map(|word| parse_in(element, word, setting)).collect::<Result<Vec<_>>>().map(vector)
}

pub(super) fn write_vector(bytes: &[u8], out: &mut Vec<u8>) {
    for (index, element) in Array::new(bytes).elements().enumerate() {
        out.extend((index > 0).then_some(b' '));
        match element {
            ValueRef::I32(number) => write_integer(number, out),
            ValueRef::I64(number) => write_integer(number, out),
            _ => {}
        }
    }
}

pub(super) fn write_reg(bytes: &[u8], out: &mut Vec<u8>) {
    match reg::split(bytes) {
        (0, []) => out.push(b'-'),
        (oid, []) => write_integer(i64::from(oid), out),
        (_, name) => out.extend_from_slice(name),
    }
}
