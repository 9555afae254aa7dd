//! Measuring and searching.

use tarn_expr::{CompareOp, Context, Expr, ExprKind, Kernel};
use tarn_macros::{kernel, scalar};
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

/// Compares byte by byte, as the ordinary operators do in the C collation.
#[kernel(
    "~<~(text, text) -> bool", "~<=~(text, text) -> bool", "~>=~(text, text) -> bool", "~>~(text, text) -> bool",
    "~<~(bpchar, bpchar) -> bool", "~<=~(bpchar, bpchar) -> bool",
    "~>=~(bpchar, bpchar) -> bool", "~>~(bpchar, bpchar) -> bool",
    specialize = as_comparison, example("'Z' ~<~ 'a'", "t")
)]
fn compare_bytes(call: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    crate::declare::never_run(call)
}

fn as_comparison(call: &Expr, context: &Context) -> Result<Option<Expr>> {
    let ExprKind::Call(function) = call.kind else { return Ok(None) };
    let orders = [CompareOp::Less, CompareOp::LessEq, CompareOp::GreaterEq, CompareOp::Greater];
    let op = orders.into_iter().find(|op| op.symbol() == function.name.trim_matches('~'));
    op.map(|op| crate::registry().compare(op, call.args[0].clone(), call.args[1].clone(), context)).transpose()
}
