//! Quoting for SQL text.

use tarn_expr::{Coercion, Context, Expr, ExprKind, Kernel};
use tarn_macros::{kernel, scalar};
use tarn_types::{Result, Type};

use crate::resolve::cast;

/// The keywords that cannot stand as a name everywhere.
const KEYWORDS: &str = "\
    all analyse analyze and any array as asc asymmetric authorization between bigint binary bit boolean both case \
    cast char character check coalesce collate collation column concurrently constraint create cross \
    current_catalog current_date current_role current_schema current_time current_timestamp current_user dec \
    decimal default deferrable desc distinct do else end except exists extract false fetch float for foreign freeze \
    from full grant greatest group grouping having ilike in initially inner inout int integer intersect interval \
    into is isnull join json json_array json_arrayagg json_exists json_object json_objectagg json_query json_scalar \
    json_serialize json_table json_value lateral leading least left like limit localtime localtimestamp \
    merge_action national natural nchar none normalize not notnull null nullif numeric offset on only or order out \
    outer overlaps overlay placing position precision primary real references returning right row select \
    session_user setof similar smallint some substring symmetric system_user table tablesample then time timestamp \
    to trailing treat trim true union unique user using values varchar variadic verbose when where window with \
    xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize \
    xmltable";

/// Puts a name in double quotes if it needs them.
#[scalar("quote_ident(text) -> text", example("quote_ident('order')", "\"order\""))]
pub fn quote_ident(name: &str, out: &mut String) {
    let is_plain = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
        && !KEYWORDS.split(' ').any(|keyword| keyword == name);
    if is_plain { out.push_str(name) } else { enclose(name, '"', &['"'], out) }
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
