//! Quoting for SQL text.

use tarn_expr::{Coercion, Context, Expr, ExprKind, Kernel};
use tarn_macros::{kernel, scalar};
use tarn_types::array::ArrayBuilder;
use tarn_types::{Error, Result, SqlState, Type, ValueRef};

use crate::catalog::keywords::needs_quotes;
use crate::resolve::cast;

/// Puts a name in double quotes if it needs them.
#[scalar("quote_ident(text) -> text", example("quote_ident('order')", "\"order\""))]
pub fn quote_ident(name: &str, out: &mut String) {
    let is_plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && !needs_quotes(name);
    if is_plain { out.push_str(name) } else { enclose(name, '"', &['"'], out) }
}

/// Splits a qualified name into its parts. Unless the second argument is false, nothing else may follow the name.
#[scalar(
    "parse_ident(text) -> text[]",
    "parse_ident(text, bool) -> text[]",
    example("parse_ident('Sales.\"Q1\"')", "{sales,Q1}")
)]
fn parse_ident(text: &str, #[default(true)] is_strict: bool, out: &mut ArrayBuilder) -> Result<()> {
    let invalid =
        || Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("string is not a valid identifier: \"{text}\""));
    let mut rest = text;
    loop {
        let (name, after) = split_identifier(rest.trim_ascii_start()).ok_or_else(invalid)?;
        out.push(ValueRef::Bytes(name.as_bytes()));
        match after.trim_ascii_start().strip_prefix('.') {
            Some(next) => rest = next,
            None if is_strict && !after.trim_ascii().is_empty() => return Err(invalid()),
            None => return Ok(()),
        }
    }
}

/// The name that `text` begins with, and what follows it.
fn split_identifier(text: &str) -> Option<(String, &str)> {
    let Some(mut rest) = text.strip_prefix('"') else {
        let is_start = |it: char| it.is_ascii_alphabetic() || it == '_' || !it.is_ascii();
        let end = text.find(|it: char| !is_start(it) && !it.is_ascii_digit() && it != '$').unwrap_or(text.len());
        return text.starts_with(is_start).then(|| (text[..end].to_ascii_lowercase(), &text[end..]));
    };
    let mut name = String::new();
    loop {
        let (part, after) = rest.split_once('"')?;
        name.push_str(part);
        let Some(more) = after.strip_prefix('"') else { return (!name.is_empty()).then_some((name, after)) };
        name.push('"');
        rest = more;
    }
}

/// Writes a value as a string literal.
#[scalar("quote_literal(text) -> text", example("quote_literal('it''s')", "'it''s'"))]
pub fn quote_literal(text: &str, out: &mut String) {
    out.extend(text.contains('\\').then_some('E'));
    enclose(text, '\'', &['\'', '\\'], out);
}

/// Writes a value as a string literal, or as `NULL`.
#[scalar("quote_nullable(text) -> text", example("quote_nullable(NULL) || '!'", "NULL!"))]
fn quote_nullable(text: Option<&str>, out: &mut String) {
    match text {
        Some(text) => quote_literal(text, out),
        None => out.push_str("NULL"),
    }
}

/// Casts a value to text, and quotes that.
#[kernel(
    "quote_literal(any) -> text", "quote_nullable(any) -> text",
    specialize = with_text_argument, example("quote_literal(1.50)", "'1.50'")
)]
fn quote_value(call: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    crate::declare::never_run(call)
}

fn with_text_argument(call: &Expr, context: &Context) -> Result<Option<Expr>> {
    let ExprKind::Call(function) = call.kind else { return Ok(None) };
    let text = cast(call.args[0].clone(), &Type::Text, Coercion::Explicit, context)?;
    crate::registry().scalar(function.name, vec![text], context).map(Some)
}

fn enclose(text: &str, quote: char, doubled: &[char], out: &mut String) {
    out.push(quote);
    for character in text.chars() {
        out.extend(std::iter::repeat_n(character, 1 + usize::from(doubled.contains(&character))));
    }
    out.push(quote);
}
