//! Booleans, character strings, byte strings and UUIDs as text.

use super::{invalid_syntax, is_space, trim};
use crate::{Error, Result, SqlState, Type, Value};

pub(super) fn parse_bool(text: &str) -> Result<bool> {
    let word = trim(text).to_ascii_lowercase();
    let abbreviates = |names: [&str; 4]| !word.is_empty() && names.iter().any(|name| name.starts_with(&word));
    match (abbreviates(["true", "yes", "on", "1"]), abbreviates(["false", "no", "off", "0"])) {
        (true, false) => Ok(true),
        (false, true) => Ok(false),
        _ => Err(invalid_syntax(&Type::Bool, text)),
    }
}

/// Fits `text` to a `varchar(length)` or `char(length)`. Only spaces may be cut off.
pub(super) fn parse_limited(ty: &Type, length: u32, text: &str) -> Result<Value> {
    let end = text.char_indices().nth(length as usize).map_or(text.len(), |(end, _)| end);
    let (kept, excess) = text.split_at(end);
    if excess.bytes().any(|byte| byte != b' ') {
        let message = format!("value too long for type {ty}({length})");
        return Err(Error::new(SqlState::STRING_DATA_RIGHT_TRUNCATION, message));
    }
    let padding = if matches!(ty, Type::Char(_)) { length as usize - kept.chars().count() } else { 0 };
    Ok(Value::Bytes(kept.bytes().chain(std::iter::repeat_n(b' ', padding)).collect()))
}

pub(super) fn parse_bytea(text: &str) -> Result<Vec<u8>> {
    text.strip_prefix("\\x").map_or_else(|| parse_escaped_bytes(text), parse_hex)
}

/// Reads bytes that stand for themselves, apart from `\\` and octal escapes.
pub fn parse_escaped_bytes(text: &str) -> Result<Vec<u8>> {
    let (mut rest, mut bytes) = (text.as_bytes(), Vec::with_capacity(text.len()));
    loop {
        let (byte, length) = match *rest {
            [] => return Ok(bytes),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => ((a & 7) << 6 | (b & 7) << 3 | c & 7, 4),
            [b'\\', ..] => {
                return Err(Error::new(SqlState::INVALID_TEXT_REPRESENTATION, "invalid input syntax for type bytea"));
            }
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}

/// Reads pairs of hexadecimal digits, which may have white space between them.
pub fn parse_hex(text: &str) -> Result<Vec<u8>> {
    let invalid =
        |problem: &str| Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("invalid hexadecimal {problem}"));
    let digit = |c: char| c.to_digit(16).ok_or_else(|| invalid(&format!("digit: \"{c}\"")));
    let (mut chars, mut bytes) = (text.chars(), Vec::with_capacity(text.len() / 2));
    while let Some(high) = chars.find(|&c| !is_space(c)) {
        let high = digit(high)?;
        let low = digit(chars.next().ok_or_else(|| invalid("data: odd number of digits"))?)?;
        bytes.push((high << 4 | low) as u8);
    }
    Ok(bytes)
}

/// Appends two lowercase hexadecimal digits per byte.
pub fn write_hex(bytes: &[u8], out: &mut Vec<u8>) {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    out.extend(bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
}

/// Reads 32 hexadecimal digits, perhaps in braces, with a hyphen allowed after any group of four.
pub(super) fn parse_uuid(text: &str) -> Result<[u8; 16]> {
    let mut rest = text.strip_prefix('{').and_then(|inner| inner.strip_suffix('}')).unwrap_or(text);
    let value = (0..32).try_fold(0u128, |value, index| {
        if index > 0 && index % 4 == 0 {
            rest = rest.strip_prefix('-').unwrap_or(rest);
        }
        let digit = rest.chars().next()?.to_digit(16)?;
        rest = &rest[1..];
        Some(value << 4 | u128::from(digit))
    });
    value.filter(|_| rest.is_empty()).map(u128::to_be_bytes).ok_or_else(|| invalid_syntax(&Type::Uuid, text))
}

pub(super) fn write_uuid(bytes: &[u8], out: &mut Vec<u8>) {
    for (index, group) in bytes.chunks(2).enumerate() {
        if (2..6).contains(&index) {
            out.push(b'-');
        }
        write_hex(group, out);
    }
}
