//! The parts, bytes and bits of a byte string.

use tarn_macros::scalar;
use tarn_types::{Error, Result, SqlState};

use crate::text::{negative_length, overlay_end};

/// The bytes from position `start` up to, but not including, `end`.
fn between(bytes: &[u8], start: i32, end: i64) -> &[u8] {
    let offset = |position: i64| (position.max(1) as usize - 1).min(bytes.len());
    &bytes[offset(start.into())..offset(end.max(start.into()))]
}

/// Gives `count` bytes from position `start`, where the first is 1.
#[scalar(
    "substring(bytea, int4, int4) -> bytea",
    "substr(bytea, int4, int4) -> bytea",
    example("substr('\\x0a0b0c'::bytea, 2, 1)", "\\x0b")
)]
fn substring(bytes: &[u8], start: i32, count: i32, out: &mut Vec<u8>) -> Result<()> {
    if count < 0 {
        return Err(negative_length());
    }
    out.extend_from_slice(between(bytes, start, i64::from(start) + i64::from(count)));
    Ok(())
}

/// Gives the bytes from position `start` on.
#[scalar(
    "substring(bytea, int4) -> bytea",
    "substr(bytea, int4) -> bytea",
    example("substr('\\x0a0b0c'::bytea, 2)", "\\x0b0c")
)]
fn substring_to_end(bytes: &[u8], start: i32, out: &mut Vec<u8>) {
    out.extend_from_slice(between(bytes, start, i64::MAX));
}

/// Replaces `count` bytes from position `start` with others.
#[scalar(
    "overlay(bytea, bytea, int4, int4) -> bytea",
    example("overlay('\\x0a0b0c'::bytea PLACING '\\xff' FROM 1 FOR 2)", "\\xff0c")
)]
fn overlay(bytes: &[u8], placed: &[u8], start: i32, count: i32, out: &mut Vec<u8>) -> Result<()> {
    let end = overlay_end(start, count)?;
    out.extend_from_slice(between(bytes, 1, start.into()));
    out.extend_from_slice(placed);
    substring_to_end(bytes, end, out);
    Ok(())
}

/// Replaces as many bytes as are placed.
#[scalar(
    "overlay(bytea, bytea, int4) -> bytea",
    example("overlay('\\x0a0b'::bytea PLACING '\\xff' FROM 2)", "\\x0aff")
)]
fn overlay_same_length(bytes: &[u8], placed: &[u8], start: i32, out: &mut Vec<u8>) -> Result<()> {
    overlay(bytes, placed, start, placed.len() as i32, out)
}

/// Gives the position at which the second string first occurs in the first, or 0 if it does not.
#[scalar("position(bytea, bytea) -> int4", example("position('\\x0b' IN '\\x0a0b'::bytea)", "2"))]
fn position(bytes: &[u8], sought: &[u8]) -> i32 {
    memchr::memmem::find(bytes, sought).map_or(0, |offset| offset as i32 + 1)
}

fn trim_start<'a>(bytes: &'a [u8], set: &[u8]) -> &'a [u8] {
    &bytes[bytes.iter().take_while(|byte| set.contains(byte)).count()..]
}

/// Removes any of the given bytes from the start.
#[scalar("ltrim(bytea, bytea) -> bytea", example("ltrim('\\x000700'::bytea, '\\x00')", "\\x0700"))]
fn ltrim(bytes: &[u8], set: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(trim_start(bytes, set));
}

/// Removes any of the given bytes from the end.
#[scalar("rtrim(bytea, bytea) -> bytea", example("rtrim('\\x000700'::bytea, '\\x00')", "\\x0007"))]
fn rtrim(bytes: &[u8], set: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&bytes[..bytes.iter().rposition(|byte| !set.contains(byte)).map_or(0, |last| last + 1)]);
}

/// Removes any of the given bytes from both ends.
#[scalar("btrim(bytea, bytea) -> bytea", example("btrim('\\x000700'::bytea, '\\x00')", "\\x07"))]
fn btrim(bytes: &[u8], set: &[u8], out: &mut Vec<u8>) {
    rtrim(trim_start(bytes, set), set, out);
}

/// Reverses the bytes.
#[scalar("reverse(bytea) -> bytea", example("reverse('\\x0a0b'::bytea)", "\\x0b0a"))]
fn reverse(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend(bytes.iter().rev());
}

/// Counts the bits that are set.
#[scalar("bit_count(bytea) -> int8", example("bit_count('\\xff01'::bytea)", "9"))]
fn bit_count(bytes: &[u8]) -> i64 {
    bytes.iter().map(|byte| i64::from(byte.count_ones())).sum()
}

fn checked_index(index: i64, count: usize) -> Result<usize> {
    usize::try_from(index).ok().filter(|&index| index < count).ok_or_else(|| {
        let message = format!("index {index} out of valid range, 0..{}", count as i64 - 1);
        Error::new(SqlState::ARRAY_SUBSCRIPT_ERROR, message)
    })
}

/// Gives a byte, where the first is 0.
#[scalar("get_byte(bytea, int4) -> int4", example("get_byte('\\x0a0b', 1)", "11"))]
fn get_byte(bytes: &[u8], index: i32) -> Result<i32> {
    Ok(bytes[checked_index(index.into(), bytes.len())?].into())
}

/// Changes a byte.
#[scalar("set_byte(bytea, int4, int4) -> bytea", example("set_byte('\\x0a0b', 1, 255)", "\\x0aff"))]
fn set_byte(bytes: &[u8], index: i32, value: i32, out: &mut Vec<u8>) -> Result<()> {
    out.extend_from_slice(bytes);
    out[checked_index(index.into(), bytes.len())?] = value as u8;
    Ok(())
}

/// Gives a bit, where 0 is the lowest of the first byte.
#[scalar("get_bit(bytea, int8) -> int4", example("get_bit('\\x0002', 9)", "1"))]
fn get_bit(bytes: &[u8], index: i64) -> Result<i32> {
    let index = checked_index(index, bytes.len() * 8)?;
    Ok((bytes[index / 8] >> (index % 8) & 1).into())
}

/// Changes a bit.
#[scalar("set_bit(bytea, int8, int4) -> bytea", example("set_bit('\\x0000', 9, 1)", "\\x0002"))]
fn set_bit(bytes: &[u8], index: i64, value: i32, out: &mut Vec<u8>) -> Result<()> {
    let index = checked_index(index, bytes.len() * 8)?;
    if !matches!(value, 0 | 1) {
        return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, "new bit must be 0 or 1"));
    }
    out.extend_from_slice(bytes);
    out[index / 8] = bytes[index / 8] & !(1 << (index % 8)) | (value as u8) << (index % 8);
    Ok(())
}
