//! The text form of each type, as PostgreSQL reads and writes it.

mod array;
mod datetime_input;
mod datetime_output;
mod datetime_tokens;
mod interval_input;
mod interval_output;
mod number;
mod record;
mod string;
mod system;

pub use datetime_input::parse_zone;
use datetime_input::{Setting, parse_date, parse_time, parse_timestamp, parse_zoned_time};
pub(crate) use datetime_output::write_offset;
use datetime_output::{write_date, write_time, write_timestamp};
pub use interval_input::{IntervalUnit, parse_interval};
use interval_output::write_interval;
pub(crate) use number::{digit_run, parse_f64, split_radix, split_sign};
use number::{parse_float, parse_integer, write_float, write_integer};
pub use string::{parse_escaped_bytes, parse_hex, write_hex};
pub use system::{byte_text, text_byte, vector};

use crate::array::Array;
use crate::datetime::{Interval, ZonedTime};
use crate::jsonb::{self, Jsonb};
use crate::numeric::{Numeric, write_decimal};
use crate::{Error, Flat, Result, SqlState, Type, Value, ValueRef, Zone, reg};

/// Reads a value. `zone` is the session's, and words such as `today` go by the system clock.
pub fn parse(ty: &Type, text: &str, zone: &Zone) -> Result<Value> {
    parse_in(ty, text, Setting { zone, now: &|| jiff::Timestamp::now().as_microsecond() })
}

/// As [`parse`], within a transaction that began at the `timestamptz` `now`.
pub fn parse_at(ty: &Type, text: &str, zone: &Zone, now: i64) -> Result<Value> {
    parse_in(ty, text, Setting { zone, now: &|| now })
}

fn parse_in(ty: &Type, text: &str, setting: Setting) -> Result<Value> {
    Ok(match ty {
        Type::Bool => Value::Bool(string::parse_bool(text)?),
        Type::Int2 => Value::I32(parse_integer::<i16>(ty, text)?.into()),
        Type::Int4 => Value::I32(parse_integer(ty, text)?),
        Type::Int8 => Value::I64(parse_integer(ty, text)?),
        Type::Float4 => Value::F64(parse_float::<f32>(ty, text)?.into()),
        Type::Float8 => Value::F64(parse_f64(text)?),
        Type::Decimal { precision, scale } => Value::decimal(Numeric::parse(text)?.to_decimal(*precision, *scale)?),
        Type::Numeric => Numeric::parse(text)?.to_value(),
        Type::WideNumeric { precision, scale } => {
            Numeric::parse(text)?.fit((*precision).into(), (*scale).into())?.to_value()
        }
        Type::Unknown | Type::Text | Type::Varchar(None) | Type::Char(None) => Value::text(text),
        Type::Varchar(Some(length)) | Type::Char(Some(length)) => string::parse_limited(ty, *length, text)?,
        Type::Bytea => Value::Bytes(string::parse_bytea(text)?.into()),
        Type::Uuid => Value::Bytes(string::parse_uuid(text)?.into()),
        Type::Date => Value::I32(parse_date(text, setting)?),
        Type::Time => Value::I64(parse_time(text, setting)?),
        Type::TimeTz => Value::I64(parse_zoned_time(text, setting)?.pack()),
        Type::Timestamp => Value::I64(parse_timestamp(text, false, setting)?),
        Type::TimestampTz => Value::I64(parse_timestamp(text, true, setting)?),
        Type::Interval => Value::I128(
            parse_interval(text, IntervalUnit::Second, IntervalUnit::Second, setting.zone.style.intervals)?.pack(),
        ),
        Type::Json => jsonb::validate(text).map(|()| Value::text(text))?,
        Type::Jsonb => Value::Bytes(jsonb::parse(text)?.into()),
        Type::Name | Type::Opaque(_) => Value::text(text),
        Type::Byte => Value::text(&byte_text(text_byte(text.as_bytes()))),
        Type::Oid | Type::Xid => system::parse_oid(ty, text)?,
        Type::Reg(_) => reg::build(0, text),
        Type::Int2Vector => system::parse_vector(&Type::Int2, text, setting)?,
        Type::OidVector => system::parse_vector(&Type::Oid, text, setting)?,
        Type::Void => Value::text(""),
        Type::Array(element) => array::parse(element, text, setting)?,
        Type::Record(fields) => record::parse(fields, text, setting)?,
    })
}

/// Appends the text of a row that is not NULL.
#[inline]
pub fn write(ty: &Type, values: &Flat, row: usize, zone: &Zone, out: &mut Vec<u8>) {
    write_value(ty, ValueRef::at(values, row), zone, out);
}

/// The text of a value, or `NULL`.
pub fn to_string(ty: &Type, value: &Value, zone: &Zone) -> String {
    let mut text = Vec::new();
    write_value(ty, value.into(), zone, &mut text);
    String::from_utf8_lossy(&text).into_owned()
}

/// Appends the text of a value, or `NULL`.
pub fn write_value(ty: &Type, value: ValueRef, zone: &Zone, out: &mut Vec<u8>) {
    match (value, ty) {
        (ValueRef::Null, _) => out.extend_from_slice(b"NULL"),
        (ValueRef::Bool(value), _) => out.push(if value { b't' } else { b'f' }),
        (ValueRef::I32(date), Type::Date) => write_date(date, out),
        (ValueRef::I32(value), _) => write_integer(value, out),
        (ValueRef::I64(unscaled), Type::Decimal { scale, .. }) => write_decimal(unscaled.into(), (*scale).into(), out),
        (ValueRef::I64(time), Type::Time) => write_time(time, out),
        (ValueRef::I64(packed), Type::TimeTz) => {
            let ZonedTime { time, offset } = ZonedTime::unpack(packed);
            write_time(time, out);
            write_offset(offset, out);
        }
        (ValueRef::I64(timestamp), Type::Timestamp) => write_timestamp(timestamp, None, out),
        (ValueRef::I64(timestamp), Type::TimestampTz) => write_timestamp(timestamp, Some(zone), out),
        (ValueRef::I64(value), _) => write_integer(value, out),
        (ValueRef::I128(unscaled), Type::Decimal { scale, .. }) => write_decimal(unscaled, (*scale).into(), out),
        (ValueRef::I128(packed), _) => write_interval(Interval::unpack(packed), zone.style.intervals, out),
        (ValueRef::F64(value), Type::Float4) => write_float(value as f32, f32::DIGITS, out),
        (ValueRef::F64(value), _) => write_float(value, f64::DIGITS, out),
        (ValueRef::Bytes(bytes), Type::Numeric | Type::WideNumeric { .. }) => Numeric::decode(bytes).write(out),
        (ValueRef::Bytes(bytes), Type::Bytea) => {
            out.extend_from_slice(b"\\x");
            write_hex(bytes, out);
        }
        (ValueRef::Bytes(bytes), Type::Uuid) => string::write_uuid(bytes, out),
        (ValueRef::Bytes(bytes), Type::Jsonb) => Jsonb::new(bytes).write(out),
        (ValueRef::Bytes(bytes), Type::Array(element)) => array::write(element, Array::new(bytes), zone, out),
        (ValueRef::Bytes(bytes), Type::Record(fields)) => record::write(fields, bytes, zone, out),
        (ValueRef::Bytes(bytes), Type::Reg(_)) => system::write_reg(bytes, out),
        (ValueRef::Bytes(bytes), Type::Int2Vector | Type::OidVector) => system::write_vector(bytes, out),
        (ValueRef::Bytes(text), _) => out.extend_from_slice(text),
    }
}

/// Checks that bytes from a client are text: UTF-8 without a zero byte.
pub fn from_utf8(bytes: &[u8]) -> Result<&str> {
    let bad = match std::str::from_utf8(bytes) {
        Ok(text) if !text.contains('\0') => return Ok(text),
        Ok(_) => 0,
        Err(error) => bytes[error.valid_up_to()],
    };
    let message = format!("invalid byte sequence for encoding \"UTF8\": 0x{bad:02x}");
    Err(Error::new(SqlState::CHARACTER_NOT_IN_REPERTOIRE, message))
}

/// Puts the element or field at `out[start..]` in quotes if `force` is set or it would not read back without them.
/// `escape` gives the byte to put before a quote or backslash.
fn quote_from(start: usize, force: bool, brackets: [u8; 2], escape: fn(u8) -> u8, out: &mut Vec<u8>) {
    let special = |byte: &u8| b"\"\\,".contains(byte) || brackets.contains(byte) || is_space(char::from(*byte));
    if !force && start < out.len() && !out[start..].iter().any(special) {
        return;
    }
    let end = out.len();
    out.push(b'"');
    for at in start..end {
        let byte = out[at];
        out.extend(matches!(byte, b'"' | b'\\').then(|| escape(byte)));
        out.push(byte);
    }
    out.push(b'"');
    out.drain(start..end);
}

/// White space as C's `isspace` has it.
fn is_space(c: char) -> bool {
    matches!(c, ' ' | '\t'..='\r')
}

pub(crate) fn trim(text: &str) -> &str {
    text.trim_matches(is_space)
}

#[cold]
pub(crate) fn invalid_syntax(ty: &Type, text: &str) -> Error {
    Error::new(SqlState::INVALID_TEXT_REPRESENTATION, format!("invalid input syntax for type {ty}: \"{text}\""))
}
