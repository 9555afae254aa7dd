//! INSERT, UPDATE, DELETE, MERGE and TRUNCATE, by PostgreSQL's grammar.

use std::sync::Arc;

use sqlparser::ast::{self, AccessExpr, Ident, ObjectName};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, TokenWithSpan};
use tarn_types::{Error, Result};

use super::cursor::{Cursor, word};
use super::dialect::binds;
use super::primary::{Parsed, eat, expect, unexpected};
use super::{Place, is_reserved, marker, read, starts_query};
use crate::dml::ChangeText;
use crate::dml::syntax::{
    Action, Assignee, Assignment, Body, Given, Last, Match, Nested, NewRows, Returning, Script, Statement, When,
};

/// Whether two tokens begin a statement that a WITH clause can lead or hold.
fn starts_change(first: &Token, second: &Token) -> bool {
    match word(first) {
        Some("insert" | "merge") => word(second) == Some("into"),
        Some("delete") => word(second) == Some("from"),
        Some("update") => is_name(second) || word(second) == Some("only"),
        _ => false,
    }
}

fn has_change_by_bracket(tokens: &[TokenWithSpan]) -> bool {
    let is_bracket = |token: &Token| matches!(token, Token::LParen | Token::RParen);
    tokens.windows(3).any(|three| is_bracket(&three[0].token) && starts_change(&three[1].token, &three[2].token))
}

/// Reads the statement, if it is one that changes rows.
pub(super) fn statement(cursor: &Cursor) -> Option<Result<crate::Statement>> {
    let text = |ast| ChangeText { ast: Arc::new(ast), source: Arc::clone(cursor.source) };
    match cursor.peek_word()? {
        "with" if has_change_by_bracket(cursor.rest()) => {}
        "insert" | "update" | "delete" | "merge" => {}
        "truncate" => {
            let mut names = Cursor::new(cursor.rest(), cursor.source);
            _ = names.eat("truncate table") || names.eat("truncate");
            let tables = read(&names, truncate);
            return Some(tables.map(|tables| crate::Statement::Truncate(tables.into_iter().map(text).collect())));
        }
        _ => return None,
    }
    let mut refusal = None;
    let script = read(cursor, |parser| script(parser, &mut refusal));
    Some(match refusal {
        Some((place, error)) => Err(error.at(cursor.source.offset(place))),
        None => script.map(|script| crate::Statement::Change(text(script))),
    })
}

/// The clause at which parsing stopped, if it is one that Tarn cannot run.
type Refusal = Option<(Place, Error)>;

fn script(parser: &mut Parser, refusal: &mut Refusal) -> Parsed<Script> {
    let Some(empty) = with_keywords(parser) else {
        return Ok(alone(change(parser, None, refusal)?));
    };
    let (mut nested, mut queries) = (Vec::new(), Vec::new());
    let clause = |cte_tables| Some(ast::With { cte_tables, ..empty.clone() });
    loop {
        match parser.maybe_parse(nested_head)? {
            Some((alias, with)) => {
                let (statement, end) = (change(parser, with, refusal)?, here(parser));
                parser.expect_token(&Token::RParen)?;
                nested.push(Nested { before: clause(std::mem::take(&mut queries)), alias, statement, end });
            }
            None => queries.push(parser.parse_cte()?),
        }
        if !parser.consume_token(&Token::Comma) {
            break;
        }
    }
    let last = match word(ahead(parser, 0)) {
        Some("insert" | "update" | "delete" | "merge") => {
            Last::Change(change(parser, clause(queries), refusal)?.into())
        }
        Some("with") => return unexpected(parser),
        _ => Last::Query(Box::new(ast::Query { with: clause(queries), ..*parser.parse_query()? })),
    };
    Ok(Script { is_recursive: empty.recursive, nested, last })
}

fn alone(statement: Statement) -> Script {
    Script { is_recursive: false, nested: Vec::new(), last: Last::Change(Box::new(statement)) }
}

/// Reads an item of a WITH clause up to the verb of its statement, and fails if it is a query.
fn nested_head(parser: &mut Parser) -> Parsed<(ast::TableAlias, Option<ast::With>)> {
    let column = |parser: &mut Parser| Ok(ast::TableAliasColumnDef { name: name(parser)?, data_type: None });
    let name = name(parser)?;
    let columns = if *ahead(parser, 0) == Token::LParen { bracketed(parser, column)? } else { Vec::new() };
    expect(parser, "as")?;
    _ = eat(parser, "materialized") || eat(parser, "not materialized");
    parser.expect_token(&Token::LParen)?;
    let mut with = with_keywords(parser);
    if let Some(with) = &mut with {
        with.cte_tables = list(parser, |parser| parser.parse_cte())?;
    }
    let alias = ast::TableAlias { explicit: false, name, columns, at: None };
    if starts_change(ahead(parser, 0), ahead(parser, 1)) { Ok((alias, with)) } else { unexpected(parser) }
}

fn change(parser: &mut Parser, with: Option<ast::With>, refusal: &mut Refusal) -> Parsed<Statement> {
    let (table, alias, body);
    if eat(parser, "insert") {
        expect(parser, "into")?;
        table = table_name(parser)?;
        alias = eat(parser, "as").then(|| name(parser)).transpose()?;
        body = insert(parser)?;
    } else if eat(parser, "update") {
        (table, alias) = target(parser)?;
        let assignments = expect(parser, "set").and_then(|()| list(parser, assignment))?;
        body = Body::Update { assignments, from: tables(parser, "from")?, condition: condition(parser)? };
    } else if eat(parser, "delete") {
        (table, alias) = expect(parser, "from").and_then(|()| target(parser))?;
        body = Body::Delete { using: tables(parser, "using")?, condition: condition(parser)? };
    } else {
        (table, alias) = expect(parser, "merge").and_then(|()| expect(parser, "into")).and_then(|()| target(parser))?;
        body = merge(parser)?;
    }
    *refusal = refused_clause(parser, &body);
    if refusal.is_some() {
        return unexpected(parser);
    }
    let returning = eat(parser, "returning").then(|| returning(parser)).transpose()?;
    Ok(Statement { with, table, alias, body, returning })
}

fn refused_clause(parser: &mut Parser, body: &Body) -> Refusal {
    let place = here(parser);
    let error = match body {
        Body::Insert { .. } if eat(parser, "on conflict") => Error::unsupported("INSERT ... ON CONFLICT")
            .detail("Tarn does not enforce unique keys.")
            .hint("Use MERGE to update the rows that exist and insert the others."),
        Body::Update { .. } | Body::Delete { .. } if eat(parser, "where current of") => {
            Error::unsupported("WHERE CURRENT OF")
        }
        _ => return None,
    };
    Some((place, error))
}

fn here(parser: &Parser) -> Place {
    Place::of(parser.peek_token_ref().span)
}

fn ahead<'p>(parser: &'p Parser, distance: usize) -> &'p Token {
    &parser.peek_nth_token_ref(distance).token
}

fn list<T>(parser: &mut Parser, item: impl Fn(&mut Parser) -> Parsed<T>) -> Parsed<Vec<T>> {
    let mut items = vec![item(parser)?];
    while parser.consume_token(&Token::Comma) {
        items.push(item(parser)?);
    }
    Ok(items)
}

fn bracketed<T>(parser: &mut Parser, item: impl Fn(&mut Parser) -> Parsed<T>) -> Parsed<Vec<T>> {
    parser.expect_token(&Token::LParen)?;
    let items = list(parser, item)?;
    parser.expect_token(&Token::RParen).map(|_| items)
}

fn is_name(token: &Token) -> bool {
    matches!(token, Token::Word(_)) && !word(token).is_some_and(is_reserved)
}

fn name(parser: &mut Parser) -> Parsed<Ident> {
    if is_name(ahead(parser, 0)) { parser.parse_identifier() } else { unexpected(parser) }
}

fn table_name(parser: &mut Parser) -> Parsed<ObjectName> {
    if is_name(ahead(parser, 0)) { parser.parse_object_name(false) } else { unexpected(parser) }
}

/// No table has children, so ONLY and `*` change nothing.
fn table_or_children(parser: &mut Parser) -> Parsed<ObjectName> {
    if !eat(parser, "only") {
        return table_name(parser).inspect(|_| _ = parser.consume_token(&Token::Mul));
    }
    let is_bracketed = parser.consume_token(&Token::LParen);
    let table = table_name(parser)?;
    if is_bracketed { parser.expect_token(&Token::RParen).map(|_| table) } else { Ok(table) }
}

fn target(parser: &mut Parser) -> Parsed<(ObjectName, Option<Ident>)> {
    let table = table_or_children(parser)?;
    let has_alias = eat(parser, "as") || (is_name(ahead(parser, 0)) && word(ahead(parser, 0)) != Some("set"));
    Ok((table, has_alias.then(|| name(parser)).transpose()?))
}

/// Reads WITH and RECURSIVE, and gives a clause that has no queries yet.
fn with_keywords(parser: &mut Parser) -> Option<ast::With> {
    let with_token = parser.peek_token().into();
    eat(parser, "with").then(|| ast::With { with_token, recursive: eat(parser, "recursive"), cte_tables: Vec::new() })
}

fn tables(parser: &mut Parser, keyword: &str) -> Parsed<Vec<ast::TableWithJoins>> {
    if eat(parser, keyword) { list(parser, |parser| parser.parse_table_and_joins()) } else { Ok(Vec::new()) }
}

fn condition(parser: &mut Parser) -> Parsed<Option<ast::Expr>> {
    let is_cursor = word(ahead(parser, 1)) == Some("current") && word(ahead(parser, 2)) == Some("of");
    (!is_cursor && eat(parser, "where")).then(|| parser.parse_expr()).transpose()
}

fn assignee(parser: &mut Parser) -> Parsed<Assignee> {
    let name = name(parser)?;
    if !matches!(ahead(parser, 0), Token::LBracket | Token::Period) {
        return Ok(Assignee { name, path: Vec::new() });
    }
    parser.prev_token();
    let path = match parser.parse_subexpr(binds::CAST)? {
        ast::Expr::CompoundFieldAccess { access_chain, .. } => access_chain,
        ast::Expr::CompoundIdentifier(parts) => {
            parts.into_iter().skip(1).map(|field| AccessExpr::Dot(ast::Expr::Identifier(field))).collect()
        }
        _ => return unexpected(parser),
    };
    Ok(Assignee { name, path })
}

fn given(parser: &mut Parser) -> Parsed<Given> {
    let place = here(parser);
    let expr = match (ahead(parser, 0), ahead(parser, 1)) {
        // Long lists of rows are mostly bare constants, which need none of the expression grammar.
        (Token::Number(..) | Token::SingleQuotedString(_), Token::Comma | Token::RParen) => {
            ast::Expr::Value(parser.parse_value()?)
        }
        (first, _) if word(first) == Some("default") => {
            parser.advance_token();
            return Ok(Given::Default(place));
        }
        _ => parser.parse_expr()?,
    };
    Ok(Given::Expr(Box::new(expr)))
}

/// Whether a query in parentheses comes next.
fn at_subquery(parser: &Parser) -> bool {
    let brackets = (0..).take_while(|&distance| *ahead(parser, distance) == Token::LParen).count();
    let first = parser.peek_nth_token_ref(brackets);
    let is_column = word(&first.token) == Some("values") && *ahead(parser, brackets + 1) != Token::LParen;
    brackets > 0 && starts_query(std::slice::from_ref(first)) && !is_column
}

/// Reads a list of columns, and OVERRIDING, which concerns identity columns and so none that Tarn writes.
fn insert_columns(parser: &mut Parser) -> Parsed<Vec<Assignee>> {
    let is_listed = *ahead(parser, 0) == Token::LParen && !at_subquery(parser);
    let columns = if is_listed { bracketed(parser, assignee)? } else { Vec::new() };
    _ = eat(parser, "overriding system value") || eat(parser, "overriding user value");
    Ok(columns)
}

fn insert(parser: &mut Parser) -> Parsed<Body> {
    if eat(parser, "default values") {
        return Ok(Body::Insert { columns: Vec::new(), rows: NewRows::Values(vec![Vec::new()]) });
    }
    let columns = insert_columns(parser)?;
    let rows = if word(ahead(parser, 1)) == Some(marker::LONG_ROWS) && eat(parser, "values") {
        NewRows::Long(Place::of(parser.next_token().span))
    } else if is_plain_values(parser) {
        parser.advance_token();
        NewRows::Values(rows(parser)?)
    } else {
        NewRows::Query(parser.parse_query()?)
    };
    Ok(Body::Insert { columns, rows })
}

pub(super) fn rows(parser: &mut Parser) -> Parsed<Vec<Vec<Given>>> {
    list(parser, |parser| bracketed(parser, given))
}

/// Whether VALUES comes next and is the whole query. Only then may it hold DEFAULT, and only then is each value cast
/// straight to its column's type.
fn is_plain_values(parser: &Parser) -> bool {
    if word(ahead(parser, 0)) != Some("values") {
        return false;
    }
    let mut open = 0;
    let follower = (parser.index() + 1..).map(|index| &parser.token_at(index).token).find(|token| {
        open += i64::from(**token == Token::LParen) - i64::from(**token == Token::RParen);
        **token == Token::EOF || (open == 0 && matches!(token, Token::Word(_)))
    });
    follower.and_then(word).is_none_or(|word| matches!(word, "returning" | "on"))
}

fn assignment(parser: &mut Parser) -> Parsed<Assignment> {
    if *ahead(parser, 0) != Token::LParen {
        let column = assignee(parser)?;
        parser.expect_token(&Token::Eq)?;
        return Ok(Assignment::One(column, given(parser)?));
    }
    let columns = bracketed(parser, assignee)?;
    parser.expect_token(&Token::Eq)?;
    let row = parser.maybe_parse(|parser| {
        let is_explicit = eat(parser, "row");
        let values = bracketed(parser, given)?;
        if is_explicit || values.len() > 1 { Ok(values) } else { unexpected(parser) }
    })?;
    Ok(match row {
        Some(values) => Assignment::Row(columns, values),
        None => Assignment::Subquery(columns, Box::new(parser.parse_expr()?)),
    })
}

fn merge(parser: &mut Parser) -> Parsed<Body> {
    expect(parser, "using")?;
    let source = Box::new(parser.parse_table_and_joins()?);
    expect(parser, "on")?;
    let on = parser.parse_expr()?;
    expect(parser, "when")?;
    let mut clauses = vec![when(parser)?];
    while eat(parser, "when") {
        clauses.push(when(parser)?);
    }
    Ok(Body::Merge { source, on, clauses })
}

fn when(parser: &mut Parser) -> Parsed<When> {
    let matching = if eat(parser, "not matched by source") {
        Match::TargetOnly
    } else if eat(parser, "not matched by target") || eat(parser, "not matched") {
        Match::SourceOnly
    } else {
        expect(parser, "matched").map(|()| Match::Both)?
    };
    let condition = eat(parser, "and").then(|| parser.parse_expr()).transpose()?;
    expect(parser, "then")?;
    Ok(When { matching, condition, action: action(parser, matching)? })
}

fn action(parser: &mut Parser, matching: Match) -> Parsed<Action> {
    if eat(parser, "do nothing") {
        return Ok(Action::Nothing);
    }
    if matching == Match::SourceOnly {
        expect(parser, "insert")?;
    } else if eat(parser, "delete") {
        return Ok(Action::Delete);
    } else {
        expect(parser, "update").and_then(|()| expect(parser, "set"))?;
    }
    let place = here(parser);
    if matching != Match::TargetOnly && parser.consume_token(&Token::Mul) {
        Ok(Action::Copy(place))
    } else if matching != Match::SourceOnly {
        list(parser, assignment).map(Action::Update)
    } else if eat(parser, "default values") {
        Ok(Action::Insert(Vec::new(), Vec::new()))
    } else {
        let columns = insert_columns(parser)?;
        expect(parser, "values")?;
        Ok(Action::Insert(columns, bracketed(parser, given)?))
    }
}

fn returning(parser: &mut Parser) -> Parsed<Returning> {
    let (mut old, mut new) = (None, None);
    if eat(parser, "with") {
        parser.expect_token(&Token::LParen)?;
        loop {
            if old.is_none() && eat(parser, "old as") {
                old = Some(name(parser)?);
            } else if new.is_none() && eat(parser, "new as") {
                new = Some(name(parser)?);
            } else {
                return unexpected(parser);
            }
            if !parser.consume_token(&Token::Comma) {
                break;
            }
        }
        parser.expect_token(&Token::RParen)?;
    }
    Ok(Returning { old, new, items: list(parser, |parser| parser.parse_select_item())? })
}

/// There are no sequences to restart, and no enforced foreign keys to follow.
fn truncate(parser: &mut Parser) -> Parsed<Vec<Script>> {
    let tables = list(parser, table_or_children)?;
    _ = eat(parser, "restart identity") || eat(parser, "continue identity");
    _ = eat(parser, "cascade") || eat(parser, "restrict");
    let statement = |table| Statement { with: None, table, alias: None, body: Body::Truncate, returning: None };
    Ok(tables.into_iter().map(statement).map(alone).collect())
}
