//! From SQL text to statements.
//!
//! sqlparser reads queries, behind a pass over the tokens and a dialect that together hold it to PostgreSQL's grammar.
//! Session statements are simple enough to read straight from the tokens.

mod copy;
mod cursor;
mod ddl;
mod depth;
mod dialect;
mod dml;
mod explain;
mod file_options;
mod json_query;
mod keywords;
pub(crate) mod marker;
mod portal;
mod primary;
mod refused;
mod session;
mod source;
mod sql_json;
mod tokens;
mod type_name;

use std::ops::Range;
use std::sync::Arc;

use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan};
use tarn_types::{Error, Result, SqlState};

use self::cursor::{Cursor, word};
pub(crate) use self::ddl::{stored_expression, stored_query};
pub use self::depth::STACK_SIZE;
pub(crate) use self::depth::too_complex;
use self::dialect::TarnDialect;
pub use self::file_options::file_options;
pub(crate) use self::keywords::is_reserved;
pub(crate) use self::session::quote_if_needed;
pub(crate) use self::source::{Place, Source};
pub(crate) use self::tokens::pieces;
use crate::dml::syntax::Given;
use crate::{QueryText, Statement};

/// The first words of PostgreSQL's and the lakehouse's other statements.
const OTHER_STATEMENTS: &str = "alter analyse analyze call checkpoint close cluster comment copy create declare \
    describe do drop execute fetch import listen load lock move notify optimize prepare \
    refresh reindex restore security unlisten vacuum";

/// Parses statements separated by semicolons, leaving out empty ones. A syntax error in any fails them all.
///
/// The calling thread needs a stack of [`STACK_SIZE`].
pub fn parse(sql: &str) -> Result<Vec<Statement>> {
    Ok(parse_script(sql)?.into_iter().map(|(statement, _)| statement).collect())
}

/// As [`parse`], with the bytes of each statement. They include the comments before it, and its semicolon.
pub fn parse_script(sql: &str) -> Result<Vec<(Statement, Range<usize>)>> {
    let (source, tokens) = tokens::tokenize(sql)?;
    let source = Arc::new(source);
    // The actions of a rule have semicolons between them, in parentheses.
    let mut open = 0;
    let ends_statement = |token: &TokenWithSpan| {
        open += i64::from(token.token == Token::LParen) - i64::from(token.token == Token::RParen);
        token.token == Token::SemiColon && open <= 0
    };
    let statements = tokens.split(ends_statement).filter(|tokens| !tokens.is_empty());
    let mut start = 0;
    let placed = |tokens: &[TokenWithSpan]| {
        let semicolon = Place(Place::of(tokens[tokens.len() - 1].span).0 + 1);
        let end = source.range(semicolon, semicolon).map_or(sql.len(), |bytes| bytes.end);
        Ok((statement(Cursor::new(tokens, &source))?, std::mem::replace(&mut start, end)..end))
    };
    statements.map(placed).collect()
}

/// Parses text that is only the name of a type.
pub(crate) fn written_type(text: &str) -> Result<sqlparser::ast::DataType> {
    let (source, tokens) = tokens::tokenize(text)?;
    read(&Cursor::new(&tokens, &Arc::new(source)), type_name::parse)
}

/// Parses one of the [`pieces`] of a long list of rows.
pub(crate) fn written_rows(text: &str) -> Result<(Arc<Source>, Vec<Vec<Given>>)> {
    let (source, tokens) = tokens::tokenize(text)?;
    let source = Arc::new(source);
    read(&Cursor::new(&tokens, &source), dml::rows).map(|rows| (source, rows))
}

/// Parses text that is only the name of a relation.
pub(crate) fn written_relation(text: &str) -> Result<crate::ddl::Name> {
    let (source, tokens) = tokens::tokenize(text)?;
    let source = Arc::new(source);
    let mut cursor = Cursor::new(&tokens, &source);
    let name = cursor.relation()?;
    cursor.finish().map(|()| name)
}

fn statement(mut cursor: Cursor) -> Result<Statement> {
    if cursor.eat("explain") {
        return explain::statement(cursor);
    }
    if cursor.eat("cache") {
        return cache(&cursor);
    }
    if let Some(statement) = transfer(&mut cursor).transpose() {
        // Only a syntax error keeps the statements before this one from running.
        return statement.or_else(|error| match error.state {
            SqlState::SYNTAX_ERROR => Err(error),
            _ => Ok(Statement::Unsupported(error)),
        });
    }
    if let Some(statement) = ddl::statement(&mut cursor)? {
        return Ok(statement);
    }
    match session::statement(&mut cursor)? {
        Some(Statement::Unsupported(error)) => Ok(Statement::Unsupported(error)),
        Some(statement) => cursor.finish().map(|()| statement),
        None => query_or_other(&cursor),
    }
}

/// Reads a statement that concerns how rows reach or leave the client, or nothing if it is of another kind.
fn transfer(cursor: &mut Cursor) -> Result<Option<Statement>> {
    if !cursor.eat("copy") {
        return portal::statement(cursor);
    }
    let statement = match cursor.eat("into") {
        true => Statement::CopyInto(Box::new(copy::into::statement(cursor)?)),
        false => Statement::Copy(Box::new(copy::statement(cursor)?)),
    };
    cursor.finish().map(|()| Some(statement))
}

fn cache(cursor: &Cursor) -> Result<Statement> {
    match cursor.peek_word() {
        Some("select") => Ok(match query(cursor)? {
            Statement::Query(query) => Statement::Cache(query),
            unsupported => unsupported,
        }),
        Some("table" | "lazy") => {
            Ok(Statement::Unsupported(Error::unsupported("CACHE TABLE").hint("Use CACHE SELECT * FROM the table.")))
        }
        _ => Err(cursor.error()),
    }
}

fn query_or_other(cursor: &Cursor) -> Result<Statement> {
    let tokens = cursor.rest();
    let unsupported = |name: &str| Ok(Statement::Unsupported(Error::unsupported(name.to_uppercase())));
    if let Some(change) = dml::statement(cursor) {
        return deferring(change);
    }
    match cursor.peek_word() {
        Some("select" | "values" | "table" | "with") => query(cursor),
        Some(first) if OTHER_STATEMENTS.split(' ').any(|name| name == first) => unsupported(first),
        None if starts_query(tokens) => query(cursor),
        _ => Err(cursor.error()),
    }
}

fn starts_query(tokens: &[TokenWithSpan]) -> bool {
    let first = tokens.iter().find(|token| token.token != Token::LParen);
    matches!(first.and_then(|token| word(&token.token)), Some("select" | "values" | "table" | "with"))
}

fn query(cursor: &Cursor) -> Result<Statement> {
    let ast = read(cursor, |parser| parser.parse_query());
    let (source, is_trivial) = (Arc::clone(cursor.source), is_trivial(cursor.rest()));
    deferring(ast.map(|ast| Statement::Query(QueryText { ast: ast.into(), source, is_trivial })))
}

/// Whether a query is a few constants, with at most plain arithmetic and aliases.
fn is_trivial(tokens: &[TokenWithSpan]) -> bool {
    const MOST_TOKENS: usize = 32;
    tokens.len() <= MOST_TOKENS
        && tokens.first().and_then(|first| word(&first.token)) == Some("select")
        && tokens.windows(2).all(|pair| match &pair[1].token {
            Token::Number(..) | Token::SingleQuotedString(_) | Token::Placeholder(_) | Token::Comma => true,
            Token::Plus | Token::Minus | Token::Mul | Token::Div => true,
            token => {
                matches!(word(token), Some("as" | "true" | "false" | "null")) || word(&pair[0].token) == Some("as")
            }
        })
}

/// Lets the statements before one that Tarn cannot run go ahead.
fn deferring(statement: Result<Statement>) -> Result<Statement> {
    match statement {
        Err(error) if error.state == SqlState::FEATURE_NOT_SUPPORTED => Ok(Statement::Unsupported(error)),
        other => other,
    }
}

/// Has sqlparser read all the rest of a statement by some rule of the grammar.
fn read<T>(cursor: &Cursor, rule: impl FnOnce(&mut Parser) -> Result<T, ParserError>) -> Result<T> {
    let whole = |parser: &mut Parser| {
        let tree = rule(parser)?;
        parser.expect_token(&Token::EOF).map(|_| tree)
    };
    read_start(cursor.source, cursor.rest(), cursor.end(), whole).map(|(tree, _)| tree)
}

/// Has sqlparser read as much as it will of some tokens, which stop before `end`. Also gives where it got to.
fn read_start<T>(
    source: &Source,
    tokens: &[TokenWithSpan],
    end: Place,
    rule: impl FnOnce(&mut Parser) -> Result<T, ParserError>,
) -> Result<(T, Place)> {
    depth::check(tokens)?;
    refused::check(tokens, source)?;
    let dialect = TarnDialect::for_tokens(tokens.len());
    let mut parser = Parser::new(&dialect)
        .with_recursion_limit(depth::PARSER_RECURSION)
        .with_tokens_with_locations(tokens::rewrite(tokens));
    match rule(&mut parser) {
        Ok(tree) => Ok((tree, Place::of(parser.peek_token_ref().span))),
        Err(ParserError::RecursionLimitExceeded) => Err(too_complex()),
        // The parser backtracks, and reports its last attempt. PostgreSQL reports the attempt that got furthest.
        Err(error) => Err(source.syntax_error(Place::in_message(&error.to_string()).max(dialect.furthest()).min(end))),
    }
}
