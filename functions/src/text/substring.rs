//! Parts of a string, which share its bytes.

use tarn_expr::{Context, Expr, ScalarFunction, Syntax};
use tarn_macros::scalar;
use tarn_types::{Error, Result, SqlState};

use super::{char_count, offset_of};
use crate::declare::{boxed, call, specialized, sql};
use crate::math::Integer;

/// The characters from position `start` up to, but not including, `end`.
#[inline]
fn between(text: &str, start: i64, end: i64, ascii: bool) -> &str {
    let start = start.max(1);
    let rest = &text[offset_of(text, start as usize - 1, ascii)..];
    &rest[..offset_of(rest, (end - start).max(0) as usize, ascii)]
}

/// Gives `count` characters from position `start`, where the first is 1.
#[scalar(
    "substring(text, int4, int4) -> text", "substr(text, int4, int4) -> text",
    specialize = with_literal_count, example("substr('mountain', 3, 4)", "unta")
)]
fn substring(text: &str, start: i32, count: i32, #[ascii] ascii: bool) -> Result<&str> {
    if count < 0 {
        return Err(negative_length());
    }
    Ok(between(text, start.into(), i64::from(start) + i64::from(count), ascii))
}

/// A call with a valid literal count cannot fail, which leaves the optimizer free to move it.
fn with_literal_count(general: &Expr, _: &Context) -> Result<Option<Expr>> {
    static SUBSTRING: ScalarFunction = specialized("substring", Syntax::Function, false, |_, _| {
        boxed(|args, _| {
            let (texts, starts, counts) = (args[0].strings().texts()?, args[1].slots::<i32>(), args[2].slots::<i32>());
            let ascii = texts.is_ascii();
            sql::Text::slices(args[0].strings(), |row| {
                let start = i64::from(starts[row]);
                Ok(Some(between(texts.get(row), start, start + i64::from(counts[row]), ascii)))
            })
        })
    });
    let is_valid = general.args[2].as_literal().and_then(|count| count.as_integer()).is_some_and(|count| count >= 0);
    Ok(is_valid.then(|| call(&SUBSTRING, general.args.to_vec(), general.ty.clone())))
}

/// Gives the characters from position `start` on.
#[scalar("substring(text, int4) -> text", "substr(text, int4) -> text", example("substr('mountain', 5)", "tain"))]
fn substring_to_end(text: &str, start: i32, #[ascii] ascii: bool) -> &str {
    &text[offset_of(text, start.max(1) as usize - 1, ascii)..]
}

/// Gives the first `n` characters, or all but the last `-n` if `n` is negative.
#[scalar("left(text, int4) -> text", example("left('tarn', -1)", "tar"))]
fn left(text: &str, n: i32, #[ascii] ascii: bool) -> &str {
    let count = n.unsigned_abs() as usize;
    let kept = if n < 0 { char_count(text, ascii).saturating_sub(count) } else { count };
    &text[..offset_of(text, kept, ascii)]
}

/// Gives the last `n` characters, or all but the first `-n` if `n` is negative.
#[scalar("right(text, int4) -> text", example("right('tarn', 3)", "arn"))]
fn right(text: &str, n: i32, #[ascii] ascii: bool) -> &str {
    let count = n.unsigned_abs() as usize;
    // PostgreSQL's negation of the least integer overflows, so it drops nothing.
    let dropped = if n < 0 { n.wrapping_neg().max(0) as usize } else { char_count(text, ascii).saturating_sub(count) };
    &text[offset_of(text, dropped, ascii)..]
}

/// Removes spaces from both ends.
#[scalar("btrim(text) -> text", example("btrim('  tarn ')", "tarn"))]
fn btrim_spaces(text: &str) -> &str {
    text.trim_matches(' ')
}

/// Removes spaces from the start.
#[scalar("ltrim(text) -> text", example("ltrim('  tarn')", "tarn"))]
fn ltrim_spaces(text: &str) -> &str {
    text.trim_start_matches(' ')
}

/// Removes spaces from the end.
#[scalar("rtrim(text) -> text", example("rtrim('tarn  ')", "tarn"))]
fn rtrim_spaces(text: &str) -> &str {
    text.trim_end_matches(' ')
}

/// Removes any of the given characters from both ends.
#[scalar("btrim(text, text) -> text", example("btrim('xytarnyx', 'xy')", "tarn"))]
fn btrim<'a>(text: &'a str, characters: &str) -> &'a str {
    text.trim_matches(|character| characters.contains(character))
}

/// Removes any of the given characters from the start.
#[scalar("ltrim(text, text) -> text", example("ltrim('0070', '0')", "70"))]
fn ltrim<'a>(text: &'a str, characters: &str) -> &'a str {
    text.trim_start_matches(|character| characters.contains(character))
}

/// Removes any of the given characters from the end.
#[scalar("rtrim(text, text) -> text", example("rtrim('0070', '0')", "007"))]
fn rtrim<'a>(text: &'a str, characters: &str) -> &'a str {
    text.trim_end_matches(|character| characters.contains(character))
}

/// Replaces `count` characters from position `start` with another string.
#[scalar("overlay(text, text, int4, int4) -> text", example("overlay('tarn' PLACING 'rai' FROM 2 FOR 2)", "train"))]
fn overlay(text: &str, placed: &str, start: i32, count: i32, #[ascii] ascii: bool, out: &mut String) -> Result<()> {
    let end = overlay_end(start, count)?;
    out.extend([left(text, start - 1, ascii), placed, substring_to_end(text, end, ascii)]);
    Ok(())
}

/// Replaces as many characters as the other string has.
#[scalar("overlay(text, text, int4) -> text", example("overlay('tarn' PLACING 'or' FROM 2)", "torn"))]
fn overlay_same_length(text: &str, placed: &str, start: i32, #[ascii] ascii: bool, out: &mut String) -> Result<()> {
    overlay(text, placed, start, placed.chars().count() as i32, ascii, out)
}

/// The position after the part that `overlay` replaces.
pub fn overlay_end(start: i32, count: i32) -> Result<i32> {
    if start <= 0 { Err(negative_length()) } else { i32::fit(Some(i64::from(start) + i64::from(count))) }
}

#[cold]
pub fn negative_length() -> Error {
    Error::new(SqlState::SUBSTRING_ERROR, "negative substring length not allowed")
}

/// Splits at a delimiter, and gives part number `n`. A negative `n` counts from the end.
#[scalar("split_part(text, text, int4) -> text", example("split_part('a/b/c', '/', -1)", "c"))]
fn split_part<'a>(text: &'a str, delimiter: &str, n: i32) -> Result<&'a str> {
    let index = match n {
        0 => return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, "field position must not be zero")),
        1.. => Some(n as usize - 1),
        _ if delimiter.is_empty() => (n == -1).then_some(0),
        _ => text.split(delimiter).count().checked_sub(n.unsigned_abs() as usize),
    };
    let part = index.and_then(|index| match *delimiter.as_bytes() {
        [] => (index == 0).then_some(text),
        [byte] => text.split(char::from(byte)).nth(index),
        _ => text.split(delimiter).nth(index),
    });
    Ok(part.unwrap_or(""))
}
