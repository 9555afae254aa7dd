//! Statements about cursors and prepared statements.

use sqlparser::tokenizer::Token;
use tarn_types::{Error, Result, SqlState};

use super::cursor::Cursor;
use super::query_or_other;
use crate::cursor::{CursorOptions, CursorStatement, Motion};
use crate::{Execute, Statement};

/// Reads one of these statements, or nothing if the statement is of another kind.
pub(super) fn statement(cursor: &mut Cursor) -> Result<Option<Statement>> {
    let statement = if cursor.eat("declare") {
        Statement::Cursor(declare(cursor)?)
    } else if cursor.eat("fetch") {
        Statement::Cursor(motion(cursor).map(|(name, motion)| CursorStatement::Fetch(name, motion))?)
    } else if cursor.eat("move") {
        Statement::Cursor(motion(cursor).map(|(name, motion)| CursorStatement::Move(name, motion))?)
    } else if cursor.eat("close") {
        Statement::Cursor(CursorStatement::Close(if cursor.eat("all") { None } else { Some(cursor.object()?.name) }))
    } else if cursor.eat("prepare") {
        prepare(cursor)?
    } else if cursor.eat("execute") {
        Statement::Execute(execute(cursor)?)
    } else {
        return Ok(None);
    };
    cursor.finish().map(|()| Some(statement))
}

fn declare(cursor: &mut Cursor) -> Result<CursorStatement> {
    let name = cursor.object()?.name;
    let mut options = CursorOptions::default();
    // Every cursor reads a snapshot, which both of these words allow.
    let (mut insensitive, mut asensitive) = (false, false);
    let (mut scroll, mut no_scroll) = (false, false);
    while !cursor.eat("cursor") {
        let flag = match () {
            () if cursor.eat("binary") => &mut options.binary,
            () if cursor.eat("insensitive") => &mut insensitive,
            () if cursor.eat("asensitive") => &mut asensitive,
            () if cursor.eat("scroll") => &mut scroll,
            () if cursor.eat("no scroll") => &mut no_scroll,
            () => return Err(cursor.error()),
        };
        *flag = true;
    }
    options.scroll = (scroll || no_scroll).then_some(scroll);
    options.hold = !cursor.eat("without hold") && cursor.eat("with hold");
    cursor.require("for")?;
    let (query, _) = cursor.query_until(if cursor.ends_with("for read only") { 3 } else { 0 })?;
    cursor.eat("for read only");
    let both = match (scroll && no_scroll, insensitive && asensitive) {
        (true, _) => "SCROLL and NO SCROLL",
        (_, true) => "ASENSITIVE and INSENSITIVE",
        _ => return Ok(CursorStatement::Declare { name, options, query }),
    };
    Err(Error::new(SqlState::INVALID_CURSOR_DEFINITION, format!("cannot specify both {both}")))
}

/// The words for directions are also valid names, and the last token is always the name.
fn motion(cursor: &mut Cursor) -> Result<(String, Motion)> {
    let motion = match () {
        () if cursor.rest().len() == 1 || cursor.eat("next") => Motion::Over(1),
        () if cursor.eat("prior") => Motion::Over(-1),
        () if cursor.eat("first") => Motion::Absolute(1),
        () if cursor.eat("last") => Motion::Absolute(-1),
        () if cursor.eat("absolute") => Motion::Absolute(signed(cursor)?),
        () if cursor.eat("relative") => Motion::Relative(signed(cursor)?),
        () if cursor.eat("backward") => Motion::Over(-count(cursor)?),
        () => {
            cursor.eat("forward");
            Motion::Over(count(cursor)?)
        }
    };
    cursor.eat_any(&["from", "in"]);
    Ok((cursor.object()?.name, motion))
}

fn count(cursor: &mut Cursor) -> Result<i64> {
    match cursor.peek() {
        _ if cursor.eat("all") => Ok(i64::MAX),
        Token::Word(_) => Ok(1),
        _ => signed(cursor),
    }
}

fn signed(cursor: &mut Cursor) -> Result<i64> {
    let is_negative = !cursor.eat_token(&Token::Plus) && cursor.eat_token(&Token::Minus);
    cursor.unsigned().map(|number: i64| if is_negative { -number } else { number })
}

fn prepare(cursor: &mut Cursor) -> Result<Statement> {
    let name = cursor.object()?.name;
    if name == "transaction" && matches!(cursor.peek(), Token::SingleQuotedString(_)) {
        return Err(Error::unsupported("PREPARE TRANSACTION"));
    }
    let has_types = *cursor.peek() == Token::LParen;
    let types = if has_types { cursor.bracketed_list(|cursor| Ok(cursor.column_type()?.0))? } else { Vec::new() };
    cursor.require("as")?;
    let statement = rows_statement(cursor)?;
    cursor.advance(cursor.rest().len());
    Ok(Statement::Prepare { name, types, statement })
}

/// Takes all the rest as a query, or as an INSERT, UPDATE, DELETE or MERGE.
pub(super) fn rows_statement(cursor: &Cursor) -> Result<Box<Statement>> {
    match query_or_other(cursor)? {
        statement @ (Statement::Query(_) | Statement::Change(_)) => Ok(Box::new(statement)),
        Statement::Unsupported(error) => Err(error),
        _ => Err(cursor.error()),
    }
}

fn execute(cursor: &mut Cursor) -> Result<Execute> {
    let name = cursor.object()?.name;
    let has_arguments = *cursor.peek() == Token::LParen;
    let arguments = if has_arguments { cursor.bracketed_list(Cursor::standalone_expression)? } else { Vec::new() };
    Ok(Execute { name, arguments })
}
