//! COPY, with its options in either syntax.

pub(super) mod into;
mod options;

use std::sync::Arc;

use sqlparser::ast::{Ident, ObjectName};
use sqlparser::tokenizer::{Token, TokenWithSpan};
use tarn_types::{Error, Result, SqlState};

use self::options::{Argument, Setting};
use super::cursor::Cursor;
use super::portal::rows_statement;
use crate::copy::{Chosen, CopyStatement, Direction};
use crate::dml::ChangeText;
use crate::dml::syntax::{Assignee, Body, Last, Script, Statement};

/// Reads what follows the word COPY.
pub(super) fn statement(cursor: &mut Cursor) -> Result<CopyStatement> {
    if cursor.eat_token(&Token::LParen) {
        let query = query(cursor)?;
        cursor.require("to")?;
        let location = location(cursor, "to")?;
        let (options, file) = options::check(settings(cursor)?, location, false, false)?;
        return Ok(CopyStatement { direction: Direction::QueryOut(query), options, file });
    }
    let mut settings = Vec::new();
    if cursor.eat("binary") {
        settings.push(Setting::word("format", "binary", cursor.position()));
    }
    let mut words = Cursor::new(cursor.rest(), cursor.source);
    let (table, columns) = (cursor.relation()?, cursor.optional_columns()?);
    let is_in = cursor.eat("from");
    if !is_in {
        cursor.require("to")?;
    }
    let location = location(cursor, if is_in { "from" } else { "to" })?;
    settings.extend(self::settings(cursor)?);
    let position = cursor.position();
    let condition = cursor.eat("where").then(|| cursor.standalone_expression()).transpose()?;
    if condition.is_some() && !is_in {
        return Err(Error::new(SqlState::SYNTAX_ERROR, "WHERE clause not allowed with COPY TO").at(position));
    }
    let (options, file) = options::check(settings, location, is_in, !columns.is_empty())?;
    if !is_in {
        return Ok(CopyStatement { direction: Direction::TableOut(table, columns), options, file });
    }
    let (table, columns) = target(&mut words)?;
    let body = Body::Copy { columns, has_defaults: options.default.is_some(), condition: condition.map(|it| it.ast) };
    let statement = Statement { with: None, table, alias: None, body, returning: None };
    let script = Script { is_recursive: false, nested: Vec::new(), last: Last::Change(Box::new(statement)) };
    let change = ChangeText { ast: Arc::new(script), source: Arc::clone(cursor.source) };
    Ok(CopyStatement { direction: Direction::In(change), options, file })
}

/// Reads a statement and the bracket that closes it.
fn query(cursor: &mut Cursor) -> Result<Box<crate::Statement>> {
    rows_statement(&Cursor::new(bracketed_tokens(cursor)?, cursor.source))
}

/// Moves past the bracket that closes one which has been read, and gives what lies between them.
fn bracketed_tokens<'a>(cursor: &mut Cursor<'a>) -> Result<&'a [TokenWithSpan]> {
    let mut open = 1;
    let length = cursor.rest().iter().take_while(|token| {
        open += i64::from(token.token == Token::LParen) - i64::from(token.token == Token::RParen);
        open > 0
    });
    let tokens = &cursor.rest()[..length.count()];
    if tokens.is_empty() {
        return Err(cursor.error());
    }
    cursor.advance(tokens.len());
    cursor.require_token(&Token::RParen).map(|()| tokens)
}

/// Reads the table and its columns as the binder takes them.
fn target(cursor: &mut Cursor) -> Result<(ObjectName, Vec<Assignee>)> {
    let ident = |cursor: &mut Cursor| {
        let Some((Token::Word(word), span)) = cursor.rest().first().map(|next| (&next.token, next.span)) else {
            return Err(cursor.error());
        };
        cursor.advance(1);
        Ok(Ident { value: word.value.clone(), quote_style: word.quote_style, span })
    };
    let mut parts = vec![ident(cursor)?];
    while cursor.eat_token(&Token::Period) {
        parts.push(ident(cursor)?);
    }
    let names = if *cursor.peek() == Token::LParen { cursor.bracketed_list(ident)? } else { Vec::new() };
    Ok((parts.into(), names.into_iter().map(|name| Assignee { name, path: Vec::new() }).collect()))
}

/// Gives `None` for the client. As in PostgreSQL, either word means that in either direction.
fn location(cursor: &mut Cursor, preposition: &str) -> Result<Option<String>> {
    if cursor.eat_any(&["stdin", "stdout"]) {
        return Ok(None);
    }
    if !cursor.eat("program") {
        return cursor.string().map(Some);
    }
    cursor.string()?;
    Err(Error::unsupported(format_args!("COPY {preposition} a program"))
        .hint("Use STDIN or STDOUT, as psql's \\copy command does."))
}

fn settings(cursor: &mut Cursor) -> Result<Vec<Setting>> {
    let mut settings = Vec::new();
    let position = cursor.position();
    if cursor.eat_any(&["using delimiters", "delimiters"]) {
        settings.push(Setting::word("delimiter", &cursor.string()?, position));
    }
    cursor.eat("with");
    if *cursor.peek() == Token::LParen {
        settings.extend(cursor.bracketed_list(listed_setting)?);
    } else {
        while let Some(setting) = bare_setting(cursor)? {
            settings.push(setting);
        }
    }
    Ok(settings)
}

fn listed_setting(cursor: &mut Cursor) -> Result<Setting> {
    let (position, name) = (cursor.position(), cursor.name()?);
    let argument = match cursor.peek() {
        Token::Comma | Token::RParen => Argument::Absent,
        Token::LParen => Argument::Columns(Chosen::Named(cursor.bracketed_list(column)?)),
        _ if cursor.eat_token(&Token::Mul) => Argument::Columns(Chosen::All),
        _ => Argument::Word(cursor.value()?),
    };
    Ok(Setting { name, argument, position })
}

/// In a list of options, a string may name a column.
fn column(cursor: &mut Cursor) -> Result<crate::Identifier> {
    Ok(crate::Identifier { quoted: cursor.peek_word().is_none(), name: cursor.value()? })
}

/// Reads an option in the syntax from before PostgreSQL 9.0.
fn bare_setting(cursor: &mut Cursor) -> Result<Option<Setting>> {
    let position = cursor.position();
    let mut one_of = |phrases: &[&'static str]| phrases.iter().copied().find(|phrase| cursor.eat(phrase));
    let (name, argument) = if let Some(format) = one_of(&["binary", "csv"]) {
        ("format", Argument::Word(format.to_owned()))
    } else if let Some(name) = one_of(&["freeze", "header"]) {
        (name, Argument::Absent)
    } else if let Some(name) = one_of(&["delimiter", "null", "quote", "escape", "encoding"]) {
        cursor.eat("as");
        (name, Argument::Word(cursor.string()?))
    } else if let Some(name) = one_of(&["force quote", "force not null", "force null"]) {
        let all = cursor.eat_token(&Token::Mul);
        (name, Argument::Columns(if all { Chosen::All } else { Chosen::Named(cursor.separated(Cursor::object)?) }))
    } else {
        return Ok(None);
    };
    Ok(Some(Setting { name: name.replace(' ', "_"), argument, position }))
}
