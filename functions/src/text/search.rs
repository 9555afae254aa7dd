//! Measuring and searching.

use tarn_macros::scalar;
use tarn_types::Result;

use super::char_count;
use crate::math::Integer;

/// Counts the characters.
#[scalar(
    "length(text) -> int4",
    "char_length(text) -> int4",
    "character_length(text) -> int4",
    example("length('größe')", "5")
)]
fn length(text: &str, #[ascii] ascii: bool) -> i32 {
    char_count(text, ascii) as i32
}

/// Counts the characters before the padding.
#[scalar(
    "length(bpchar) -> int4",
    "char_length(bpchar) -> int4",
    "character_length(bpchar) -> int4",
    example("length('ab'::char(5))", "2")
)]
fn unpadded_length(text: &str, #[ascii] ascii: bool) -> i32 {
    length(text.trim_end_matches(' '), ascii)
}

/// Counts the bytes.
#[scalar(
    "octet_length(text) -> int4",
    "octet_length(bpchar) -> int4",
    "octet_length(bytea) -> int4",
    "length(bytea) -> int4",
    example("octet_length('größe')", "7")
)]
fn octet_length(bytes: impl AsRef<[u8]>) -> i32 {
    bytes.as_ref().len() as i32
}

/// Counts the bits.
#[scalar("bit_length(text) -> int4", "bit_length(bytea) -> int4", example("bit_length('ö')", "16"))]
fn bit_length(bytes: impl AsRef<[u8]>) -> Result<i32> {
    i32::fit(Some(i64::from(octet_length(bytes)) * 8))
}

/// Gives the position at which the second string first occurs in the first, or 0 if it does not.
#[scalar("strpos(text, text) -> int4", "position(text, text) -> int4", example("position('ai' IN 'mountain')", "6"))]
fn strpos(text: &str, sought: &str, #[ascii] ascii: bool) -> i32 {
    let offset = memchr::memmem::find(text.as_bytes(), sought.as_bytes());
    offset.map_or(0, |offset| char_count(&text[..offset], ascii) as i32 + 1)
}

/// Tests whether the first string begins with the second.
#[scalar("starts_with(text, text) -> bool", "^@(text, text) -> bool", example("starts_with('tarn', 'ta')", "t"))]
fn starts_with(text: &str, prefix: &str) -> bool {
    text.starts_with(prefix)
}
