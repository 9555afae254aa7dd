//! The SQL/JSON constructors. Each becomes a call of its own name, whose first argument holds its options.

use sqlparser::ast::{CastKind, Expr, FunctionArgumentClause, FunctionArguments, Ident, Value, WindowType};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use super::cursor::word;
use super::primary::{Parsed, call, eat, expect, function, parenthesized, unexpected};
use super::{marker, type_name};

pub(super) fn is_constructor(name: &str) -> bool {
    matches!(name, "json" | "json_serialize" | "json_array" | "json_object" | "json_arrayagg" | "json_objectagg")
}

/// Reads what follows the constructor's name.
pub(super) fn constructor(parser: &mut Parser, name: &Ident) -> Parsed {
    let mut call = parenthesized(parser, |parser| inside(parser, name))?;
    if let Expr::Function(aggregate) = &mut call
        && name.value.ends_with("agg")
    {
        if eat(parser, "filter") {
            let condition = parenthesized(parser, |parser| expect(parser, "where").and_then(|()| parser.parse_expr()));
            aggregate.filter = Some(Box::new(condition?));
        }
        if eat(parser, "over") {
            aggregate.over = Some(match parser.consume_token(&Token::LParen) {
                true => WindowType::WindowSpec(parser.parse_window_spec()?),
                false => WindowType::NamedWindow(parser.parse_identifier()?),
            });
        }
    }
    Ok(call)
}

fn inside(parser: &mut Parser, name: &Ident) -> Parsed {
    let (kind, next) = (name.value.as_str(), parser.peek_token());
    let is_empty = next.token == Token::RParen || word(&next.token) == Some("returning");
    let is_query = kind == "json_array" && matches!(word(&next.token), Some("select" | "values" | "with"));
    let values = match kind {
        "json_array" | "json_object" if is_empty => Vec::new(),
        "json_array" if is_query => {
            let rows = FunctionArguments::Subquery(parser.parse_query()?);
            vec![with_format(function(Ident::with_span(next.span, marker::JSON_ROWS), rows), parser)?]
        }
        "json_array" => parser.parse_comma_separated(value)?,
        "json_object" => {
            let first = parser.parse_expr()?;
            if matches!(parser.peek_token_ref().token, Token::Comma | Token::RParen) {
                return object_of_arrays(parser, name, first);
            }
            let mut members = member(first, parser)?;
            while parser.consume_token(&Token::Comma) {
                members.extend(member(parser.parse_expr()?, parser)?);
            }
            members
        }
        "json_objectagg" => member(parser.parse_expr()?, parser)?,
        _ => vec![value(parser)?],
    };
    let is_ordered = kind == "json_arrayagg" && eat(parser, "order by");
    let order = is_ordered.then(|| parser.parse_comma_separated(Parser::parse_order_by_expr)).transpose()?;
    let options = options(parser, name, is_query)?;
    let mut call = call(name.clone(), std::iter::once(options).chain(values).collect());
    if let Expr::Function(function) = &mut call
        && let FunctionArguments::List(list) = &mut function.args
    {
        list.clauses.extend(order.map(FunctionArgumentClause::OrderBy));
    }
    Ok(call)
}

/// Reads the rest of a call of the ordinary function `json_object`.
fn object_of_arrays(parser: &mut Parser, name: &Ident, first: Expr) -> Parsed {
    let mut args = vec![first];
    if parser.consume_token(&Token::Comma) {
        args.extend(parser.parse_comma_separated(Parser::parse_expr)?);
    }
    Ok(call(name.clone(), args))
}

fn member(key: Expr, parser: &mut Parser) -> Parsed<Vec<Expr>> {
    if !parser.consume_token(&Token::Colon) {
        expect(parser, "value")?;
    }
    Ok(vec![key, value(parser)?])
}

pub(super) fn value(parser: &mut Parser) -> Parsed {
    with_format(parser.parse_expr()?, parser)
}

pub(super) fn with_format(value: Expr, parser: &mut Parser) -> Parsed {
    let span = parser.peek_token_ref().span;
    if !eat(parser, "format json") {
        return Ok(value);
    }
    let mut args = vec![value];
    if eat(parser, "encoding") {
        let encoding = parser.parse_identifier()?;
        args.push(Expr::Value(Value::SingleQuotedString(encoding.value).with_span(encoding.span)));
    }
    Ok(call(Ident::with_span(span, marker::FORMAT_JSON), args))
}

fn options(parser: &mut Parser, name: &Ident, is_query: bool) -> Parsed {
    let (is_array, is_object) = (name.value.starts_with("json_array"), name.value.starts_with("json_object"));
    let mut drops_nulls = is_array;
    if (is_array || is_object) && !is_query {
        drops_nulls = eat(parser, "absent on null") || (!eat(parser, "null on null") && is_array);
    }
    let mut is_unique = false;
    if is_object || name.value == "json" {
        is_unique = eat(parser, "with unique");
        if is_unique || eat(parser, "without unique") {
            eat(parser, "keys");
        }
    }
    let constant = |value: Value| Expr::Value(value.with_span(name.span));
    let mut options = vec![constant(Value::Boolean(drops_nulls)), constant(Value::Boolean(is_unique))];
    if name.value != "json" && eat(parser, "returning") {
        let (expr, data_type) = (Box::new(constant(Value::Null)), type_name::parse(parser)?);
        options.push(with_format(Expr::Cast { kind: CastKind::DoubleColon, expr, data_type, format: None }, parser)?);
    }
    if parser.peek_token_ref().token != Token::RParen {
        return unexpected(parser);
    }
    Ok(call(Ident::with_span(name.span, marker::JSON_OPTIONS), options))
}
