//! Operands that begin with a word or an operator.
//!
//! As in PostgreSQL, special syntax becomes ordinary nodes here: a typed literal is a cast, and `TRIM(LEADING …)` is a
//! call of `ltrim`.

use sqlparser::ast::{
    Array, CastKind, Expr, Function, FunctionArg, FunctionArgExpr, FunctionArgumentList, FunctionArguments, Ident,
    ObjectName, StructField, UnaryOperator, Value,
};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Span, Token, Word};

use super::cursor::word;
use super::dialect::binds;
use super::{json_query, keywords, marker, sql_json, type_name};

pub(super) type Parsed<T = Expr> = Result<T, ParserError>;

/// A syntax error at the next token.
pub(super) fn unexpected<T>(parser: &Parser) -> Parsed<T> {
    parser.expected_ref("another token", parser.peek_token_ref())
}

/// Moves past all the words of `phrase`, or none.
pub(super) fn eat(parser: &mut Parser, phrase: &str) -> bool {
    let mut words = phrase.split(' ').enumerate();
    let found = words.all(|(index, expected)| word(&parser.peek_nth_token_ref(index).token) == Some(expected));
    if found {
        phrase.split(' ').for_each(|_| parser.advance_token());
    }
    found
}

pub(super) fn expect(parser: &mut Parser, phrase: &str) -> Parsed<()> {
    if eat(parser, phrase) { Ok(()) } else { unexpected(parser) }
}

/// Gives `None` for literals and parentheses, which sqlparser reads as PostgreSQL does.
pub(super) fn parse(parser: &mut Parser) -> Option<Parsed> {
    let token = parser.peek_token();
    Some(match token.token {
        _ if at_subquery(parser) => parser.parse_query().map(Expr::Subquery),
        Token::LBracket if at_file_option(parser) => {
            parser.expect_token(&Token::LBracket).and_then(|_| array(parser, true))
        }
        Token::LBrace if at_file_option(parser) => column_types(parser, token.span),
        Token::Plus => unary(parser, UnaryOperator::Plus, binds::SIGN),
        Token::Minus => unary(parser, UnaryOperator::Minus, binds::SIGN),
        Token::CustomBinaryOperator(symbol) => prefixed(parser, Ident::with_span(token.span, symbol), binds::OTHER),
        Token::Word(word) => after_word(parser, &word, token.span),
        Token::EscapedStringLiteral(text) => {
            parser.advance_token();
            Ok(Expr::Value(Value::SingleQuotedString(text).with_span(token.span)))
        }
        Token::LParen if parser.consume_tokens(&[Token::LParen, Token::RParen]) => {
            Ok(Expr::Identifier(Ident::with_span(token.span, marker::EMPTY)))
        }
        Token::LParen | Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_) => return None,
        Token::HexStringLiteral(_) | Token::SingleQuotedByteStringLiteral(_) => return None,
        _ => unexpected(parser),
    })
}

/// Whether the value comes next of an option for files that DuckDB's users write in brackets or braces.
fn at_file_option(parser: &Parser) -> bool {
    let name = word(&parser.get_previous_token().token);
    matches!(parser.get_current_token().token, Token::Eq | Token::RArrow)
        && matches!(name, Some("columns" | "types" | "dtypes" | "column_types" | "nullstr"))
}

/// Reads `{'id': 'bigint'}` as the string `"id" bigint`.
fn column_types(parser: &mut Parser, span: Span) -> Parsed {
    parser.advance_token();
    let columns = parser.parse_comma_separated(|parser| {
        let name = parser.parse_identifier()?.value;
        parser.expect_token(&Token::Colon)?;
        Ok(format!("\"{}\" {}", name.replace('"', "\"\""), parser.parse_identifier()?.value))
    })?;
    parser.expect_token(&Token::RBrace)?;
    Ok(Expr::Value(Value::SingleQuotedString(columns.join(", ")).with_span(span)))
}

/// Whether a subquery that begins with neither SELECT nor WITH, and that sqlparser would therefore take for an
/// expression, follows the parenthesis that the parser has just taken.
fn at_subquery(parser: &Parser) -> bool {
    let ahead = |distance| &parser.token_at(parser.index() + distance).token;
    if parser.get_current_token().token != Token::LParen {
        return false;
    }
    if *ahead(0) != Token::LParen {
        return word(ahead(0)) == Some("values") && *ahead(1) == Token::LParen;
    }
    let mut open = 0;
    let close = (0..).find(|&distance| {
        open += i32::from(*ahead(distance) == Token::LParen) - i32::from(*ahead(distance) == Token::RParen);
        open == 0 || *ahead(distance) == Token::EOF
    });
    let follower = close.and_then(|close| word(ahead(close + 1)));
    let first = (0..).map(ahead).find(|token| **token != Token::LParen).and_then(word);
    // In `string_agg((SELECT …) ORDER BY x)`, the parenthesis that was taken is a call's.
    let in_call = matches!(&parser.get_previous_token().token, Token::Word(name) if !keywords::is_reserved(&name.value) && ![marker::ANY, marker::ALL].contains(&name.value.as_str()));
    matches!(first, Some("select" | "with" | "values"))
        && matches!(follower, Some("union" | "intersect" | "except" | "order" | "limit" | "offset" | "fetch"))
        && !in_call
}

fn unary(parser: &mut Parser, op: UnaryOperator, precedence: u8) -> Parsed {
    parser.advance_token();
    Ok(Expr::UnaryOp { op, expr: Box::new(parser.parse_subexpr(precedence)?) })
}

/// Holds any other prefix operator, VARIADIC, and the SYMMETRIC before BETWEEN's first bound.
fn prefixed(parser: &mut Parser, prefix: Ident, precedence: u8) -> Parsed {
    parser.advance_token();
    Ok(Expr::Prefixed { prefix, value: Box::new(parser.parse_subexpr(precedence)?) })
}

fn after_word(parser: &mut Parser, first: &Word, span: Span) -> Parsed {
    let ident = first.to_ident(span);
    let previous = &parser.get_current_token().token;
    let is_call = parser.peek_nth_token_ref(1).token == Token::LParen;
    if first.quote_style.is_some() || *previous == Token::Period {
        return name_or_call(parser, ident, is_call);
    }
    match first.value.as_str() {
        "not" => unary(parser, UnaryOperator::Not, binds::NOT),
        "symmetric" if word(previous) == Some("between") => prefixed(parser, ident, binds::BETWEEN),
        "variadic" if matches!(previous, Token::LParen | Token::Comma) => prefixed(parser, ident, 0),
        "operator" if is_call => qualified_operator(parser, span),
        "null" | "true" | "false" => parser.parse_value().map(Expr::Value),
        "case" | "cast" | "array" => {
            parser.advance_token();
            match first.value.as_str() {
                "case" => parser.parse_case_expr(),
                "cast" => parser.parse_cast_expr(CastKind::Cast),
                _ if is_call => parenthesized(parser, |parser| {
                    Ok(function(ident.clone(), FunctionArguments::Subquery(parser.parse_query()?)))
                }),
                _ => parser.expect_token(&Token::LBracket).and_then(|_| array(parser, true)),
            }
        }
        "try_cast" if is_call => {
            parser.advance_token();
            parser.parse_cast_expr(CastKind::TryCast)
        }
        marker::ANY | marker::ALL => {
            parser.advance_token();
            // The parentheses are a subquery's own, or else those of an expression.
            parser.parse_prefix().map(|operand| call(ident, vec![operand]))
        }
        "normalize" | "exists" | "row" | "extract" | "position" | "substring" | "overlay" | "trim" if is_call => {
            parser.advance_token();
            parenthesized(parser, |parser| special_form(parser, ident.clone()))
        }
        name if is_call && json_query::is_query_function(name) => {
            parser.advance_token();
            parenthesized(parser, |parser| json_query::inside(parser, &ident))
        }
        name if is_call && sql_json::is_constructor(name) => {
            parser.advance_token();
            sql_json::constructor(parser, &ident)
        }
        "current_date" | "current_time" | "current_timestamp" | "localtime" | "localtimestamp" | "current_user"
        | "current_role" | "session_user" | "system_user" | "user" | "current_catalog" | "current_schema" => {
            parser.advance_token();
            if is_call { parser.parse_function(ident.into()) } else { Ok(function(ident, FunctionArguments::None)) }
        }
        name if keywords::is_reserved(name) && !(is_call && keywords::can_name_function(name)) => unexpected(parser),
        _ => name_or_call(parser, ident, is_call),
    }
}

fn name_or_call(parser: &mut Parser, ident: Ident, is_call: bool) -> Parsed {
    if let Some(literal) = parser.maybe_parse(typed_literal)? {
        return Ok(literal);
    }
    parser.advance_token();
    if !is_call {
        return Ok(Expr::Identifier(ident));
    }
    let call = parser.parse_function(ident.into())?;
    if eat(parser, "as") {
        if eat(parser, marker::COLUMNS) {
            return parenthesized(parser, |parser| column_definitions(parser, call));
        }
        parser.prev_token();
    }
    Ok(call)
}

/// A call in ROWS FROM with a column definition list becomes a struct of that one value.
fn column_definitions(parser: &mut Parser, call: Expr) -> Parsed {
    let fields = parser.parse_comma_separated(|parser| {
        let field_name = Some(parser.parse_identifier()?);
        Ok(StructField { field_name, field_type: type_name::parse(parser)?, options: None })
    })?;
    Ok(Expr::Struct { values: vec![call], fields })
}

/// Reads `OPERATOR(pg_catalog.-) operand`.
fn qualified_operator(parser: &mut Parser, span: Span) -> Parsed {
    parser.advance_token();
    parser.expect_token(&Token::LParen)?;
    if eat(parser, "pg_catalog") {
        parser.expect_token(&Token::Period)?;
    }
    let symbol = parser.next_token().to_string();
    if parser.peek_token_ref().token != Token::RParen {
        return unexpected(parser);
    }
    prefixed(parser, Ident::with_span(span, symbol), binds::OTHER)
}

/// Reads the rest of an array after its bracket. Only the outermost is `named` by the keyword.
fn array(parser: &mut Parser, named: bool) -> Parsed {
    let is_nested = parser.peek_token_ref().token == Token::LBracket;
    let element = |parser: &mut Parser| match is_nested {
        true => parser.expect_token(&Token::LBracket).and_then(|_| array(parser, false)),
        false => parser.parse_expr(),
    };
    let elem = parser.parse_comma_separated0(element, Token::RBracket)?;
    parser.expect_token(&Token::RBracket)?;
    Ok(Expr::Array(Array { elem, named }))
}

fn typed_literal(parser: &mut Parser) -> Parsed {
    let mut name = type_name::simple(parser)?;
    if !matches!(parser.peek_token_ref().token, Token::SingleQuotedString(_)) {
        return unexpected(parser);
    }
    let text = Expr::Value(parser.parse_value()?);
    name.follow_literal(parser)?;
    Ok(Expr::Cast { kind: CastKind::DoubleColon, expr: Box::new(text), data_type: name.into(), format: None })
}

pub(super) fn parenthesized(parser: &mut Parser, inside: impl FnOnce(&mut Parser) -> Parsed) -> Parsed {
    parser.expect_token(&Token::LParen)?;
    let expr = inside(parser)?;
    parser.expect_token(&Token::RParen)?;
    Ok(expr)
}

pub(super) fn function(name: Ident, args: FunctionArguments) -> Expr {
    Expr::Function(Function {
        name: ObjectName::from(name),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args,
        within_group: Vec::new(),
        filter: None,
        null_treatment: None,
        over: None,
    })
}

/// Reads what stands between the parentheses after `name`.
fn special_form(parser: &mut Parser, mut name: Ident) -> Parsed {
    let args = match name.value.as_str() {
        "exists" => return Ok(Expr::Exists { subquery: parser.parse_query()?, negated: false }),
        "row" => return parser.parse_comma_separated0(Parser::parse_expr, Token::RParen).map(Expr::Tuple),
        "extract" => extract(parser)?,
        "position" => position(parser)?,
        "substring" => substring(parser)?,
        "overlay" => overlay(parser)?,
        "normalize" => normalize(parser)?,
        _ => trim(parser, &mut name)?,
    };
    Ok(call(name, args))
}

pub(super) fn call(name: Ident, args: Vec<Expr>) -> Expr {
    let args = args.into_iter().map(|arg| FunctionArg::Unnamed(FunctionArgExpr::Expr(arg))).collect();
    let list = FunctionArgumentList { duplicate_treatment: None, args, clauses: Vec::new() };
    function(name, FunctionArguments::List(list))
}

fn normalize(parser: &mut Parser) -> Parsed<Vec<Expr>> {
    let mut args = vec![parser.parse_expr()?];
    if parser.consume_token(&Token::Comma) {
        let span = parser.peek_token_ref().span;
        let Some(form) = ["nfc", "nfd", "nfkc", "nfkd"].into_iter().find(|form| eat(parser, form)) else {
            return unexpected(parser);
        };
        args.push(Expr::Value(Value::SingleQuotedString(form.to_uppercase()).with_span(span)));
    }
    Ok(args)
}

fn extract(parser: &mut Parser) -> Parsed<Vec<Expr>> {
    let field = parser.parse_identifier()?;
    expect(parser, "from")?;
    Ok(vec![Expr::Value(Value::SingleQuotedString(field.value).with_span(field.span)), parser.parse_expr()?])
}

fn position(parser: &mut Parser) -> Parsed<Vec<Expr>> {
    let needle = parser.parse_subexpr(binds::BETWEEN)?;
    expect(parser, "in")?;
    Ok(vec![parser.parse_expr()?, needle])
}

/// Reads an argument that is introduced by a keyword.
fn after(parser: &mut Parser, keyword: &str) -> Parsed<Option<Expr>> {
    eat(parser, keyword).then(|| parser.parse_expr()).transpose()
}

fn substring(parser: &mut Parser) -> Parsed<Vec<Expr>> {
    let mut args = parser.parse_comma_separated(Parser::parse_expr)?;
    if args.len() == 1 {
        if let Some(length) = after(parser, "for")? {
            let first = Value::Number("1".to_owned(), false).with_span(parser.peek_token_ref().span);
            args.extend([after(parser, "from")?.unwrap_or(Expr::Value(first)), length]);
        } else if let Some(start) = after(parser, "from")? {
            args.push(start);
            args.extend(after(parser, "for")?);
        } else if let Some(pattern) = after(parser, "similar")? {
            expect(parser, "escape")?;
            args.extend([pattern, parser.parse_expr()?]);
        }
    }
    Ok(args)
}

fn overlay(parser: &mut Parser) -> Parsed<Vec<Expr>> {
    let mut args = parser.parse_comma_separated(Parser::parse_expr)?;
    if args.len() == 1 && eat(parser, "placing") {
        args.push(parser.parse_expr()?);
        expect(parser, "from")?;
        args.push(parser.parse_expr()?);
        args.extend(after(parser, "for")?);
    }
    Ok(args)
}

fn trim(parser: &mut Parser, name: &mut Ident) -> Parsed<Vec<Expr>> {
    let sides = [("leading", "ltrim"), ("trailing", "rtrim"), ("both", "btrim")];
    name.value = sides.into_iter().find(|(side, _)| eat(parser, side)).map_or("btrim", |(_, name)| name).to_owned();
    let only_text = eat(parser, "from");
    let mut args = parser.parse_comma_separated(Parser::parse_expr)?;
    if !only_text && args.len() == 1 && eat(parser, "from") {
        args.insert(0, parser.parse_expr()?);
    }
    Ok(args)
}
