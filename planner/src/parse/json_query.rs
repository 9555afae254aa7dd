//! JSON_EXISTS, JSON_VALUE and JSON_QUERY. Each becomes a call of its own name, whose arguments are its options, the
//! document, the path, and then each variable's name and value.

use sqlparser::ast::{CastKind, Expr, Ident, Value};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::primary::{Parsed, call, eat, expect, unexpected};
use super::sql_json::{value, with_format};
use super::{marker, type_name};

pub(super) fn is_query_function(name: &str) -> bool {
    matches!(name, "json_exists" | "json_value" | "json_query")
}

/// Reads what stands between the parentheses.
pub(super) fn inside(parser: &mut Parser, name: &Ident) -> Parsed {
    let constant = |value: Value| Expr::Value(value.with_span(name.span));
    let string = |text: &str| constant(Value::SingleQuotedString(text.to_owned()));
    let document = value(parser)?;
    parser.expect_token(&Token::Comma)?;
    let mut args = vec![document, parser.parse_expr()?];
    if eat(parser, "passing") {
        let variables = parser.parse_comma_separated(|parser| {
            let value = value(parser)?;
            expect(parser, "as")?;
            Ok([string(&parser.parse_identifier()?.value), value])
        })?;
        args.extend(variables.into_iter().flatten());
    }
    let mut returning = constant(Value::Null);
    if name.value != "json_exists" && eat(parser, "returning") {
        let (expr, data_type) = (Box::new(returning), type_name::parse(parser)?);
        returning = Expr::Cast { kind: CastKind::DoubleColon, expr, data_type, format: None };
        if name.value == "json_query" {
            returning = with_format(returning, parser)?;
        }
    }
    let form = if name.value == "json_query" { form(parser)? } else { "scalar" };

    let mut on_empty = constant(Value::Null);
    let mut on_error = behaviour(parser, name)?;
    if let Some(given) = on_error.take_if(|_| name.value != "json_exists" && eat(parser, "on empty")) {
        (on_empty, on_error) = (given, behaviour(parser, name)?);
    }
    let on_error = match on_error {
        Some(given) => expect(parser, "on error").map(|()| given)?,
        None => constant(if name.value == "json_exists" { Value::Boolean(false) } else { Value::Null }),
    };
    let options = vec![returning, string(form), on_empty, on_error];
    args.insert(0, call(Ident::with_span(name.span, marker::JSON_PATH_OPTIONS), options));
    Ok(call(name.clone(), args))
}

/// Reads the clauses about a wrapper and about quotes.
fn form(parser: &mut Parser) -> Parsed<&'static str> {
    let wrappers = [
        ("without", "item"),
        ("with conditional", "conditional"),
        ("with unconditional", "wrapped"),
        ("with", "wrapped"),
    ];
    let wrapper = wrappers.into_iter().find(|(phrase, _)| eat(parser, phrase)).map(|(_, form)| form);
    if wrapper.is_some() {
        eat(parser, "array");
        expect(parser, "wrapper")?;
    }
    let form = wrapper.unwrap_or("item");
    let omits_quotes = form == "item" && eat(parser, "omit quotes");
    if omits_quotes || eat(parser, "keep quotes") {
        eat(parser, "on scalar string");
    }
    Ok(if omits_quotes { "unquoted" } else { form })
}

/// Reads what stands before ON EMPTY or ON ERROR, as the value that it gives.
fn behaviour(parser: &mut Parser, name: &Ident) -> Parsed<Option<Expr>> {
    if eat(parser, "error") {
        return Ok(Some(Expr::Identifier(Ident::with_span(name.span, marker::RAISE))));
    }
    let value = match name.value.as_str() {
        "json_exists" if eat(parser, "true") => Value::Boolean(true),
        "json_exists" if eat(parser, "false") => Value::Boolean(false),
        "json_exists" if eat(parser, "unknown") => Value::Null,
        "json_exists" => return Ok(None),
        _ if eat(parser, "default") => return parser.parse_expr().map(Some),
        _ if eat(parser, "null") => Value::Null,
        "json_query" if eat(parser, "empty object") => Value::SingleQuotedString("{}".to_owned()),
        "json_query" if eat(parser, "empty array") || eat(parser, "empty") => {
            Value::SingleQuotedString("[]".to_owned())
        }
        _ if parser.peek_token_ref().token == Token::RParen => return Ok(None),
        _ => return unexpected(parser),
    };
    Ok(Some(Expr::Value(value.with_span(name.span))))
}
