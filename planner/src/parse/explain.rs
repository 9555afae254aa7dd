//! EXPLAIN and its options.

use sqlparser::tokenizer::Token;
use tarn_types::{Error, Result, SqlState};

use super::cursor::Cursor;
use super::starts_query;
use crate::cursor::CursorStatement;
use crate::ddl::Ddl;
use crate::{ExplainOptions, Statement};

pub(super) fn statement(mut cursor: Cursor) -> Result<Statement> {
    let mut options = ExplainOptions { costs: true, ..ExplainOptions::default() };
    let (mut timing, mut summary, mut refusal) = (None, None, None);
    for ExplainOption { name, value, position } in explain_options(&mut cursor)? {
        let invalid = |message| Error::new(SqlState::SYNTAX_ERROR, message);
        let flag = || match value.as_deref() {
            None | Some("true" | "on" | "1") => Ok(true),
            Some("false" | "off" | "0") => Ok(false),
            Some(_) => Err(invalid(format!("{name} requires a Boolean value"))),
        };
        match (name.as_str(), value.as_deref()) {
            ("analyze" | "analyse", _) => options.analyze = flag()?,
            ("costs", _) => options.costs = flag()?,
            ("verbose", _) => options.verbose = flag()?,
            ("timing", _) => timing = Some(flag()?),
            ("summary", _) => summary = Some(flag()?),
            // What a scan read is always shown.
            ("buffers", _) => _ = flag()?,
            ("format", Some(format @ ("text" | "json"))) => options.json = format == "json",
            ("format", Some(format @ ("xml" | "yaml"))) => refusal = Some(format!("format {format}")),
            ("format", format) => {
                let message = format!("unrecognized value for EXPLAIN option \"format\": \"{}\"", format.unwrap_or(""));
                return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message).at(position));
            }
            ("settings" | "generic_plan" | "serialize" | "wal" | "memory", _) => {
                if flag()? {
                    refusal.get_or_insert(name);
                }
            }
            _ => return Err(invalid(format!("unrecognized EXPLAIN option \"{name}\"")).at(position)),
        }
    }
    if timing == Some(true) && !options.analyze {
        return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, "EXPLAIN option TIMING requires ANALYZE"));
    }
    (options.timing, options.summary) = (timing.unwrap_or(options.analyze), summary.unwrap_or(options.analyze));
    let unexplainable = cursor.error();
    // Reading it first would recurse without a bound.
    if cursor.peek_word() == Some("explain") {
        return Err(cursor.error());
    }
    let statement = super::statement(cursor)?;
    Ok(match (&statement, refusal) {
        (_, Some(option)) => Statement::Unsupported(Error::unsupported(format!("EXPLAIN {}", option.to_uppercase()))),
        (Statement::Unsupported(_), _) => statement,
        (Statement::Query(_) | Statement::Change(_) | Statement::Execute(_), _) => {
            Statement::Explain(Box::new(statement), options)
        }
        (Statement::Cursor(CursorStatement::Declare { query, .. }), _) => {
            Statement::Explain(Box::new(Statement::Query(query.clone())), options)
        }
        (Statement::Ddl(Ddl::CreateTable(table)), _) if table.query.is_some() => {
            Statement::Explain(Box::new(statement), options)
        }
        _ => return Err(unexplainable),
    })
}

struct ExplainOption {
    name: String,
    value: Option<String>,
    position: usize,
}

fn explain_options(cursor: &mut Cursor) -> Result<Vec<ExplainOption>> {
    let mut options = Vec::new();
    if starts_query(cursor.rest()) || !cursor.eat_token(&Token::LParen) {
        while matches!(cursor.peek_word(), Some("analyze" | "analyse" | "verbose")) {
            options.push(ExplainOption { position: cursor.position(), name: cursor.name()?, value: None });
        }
        return Ok(options);
    }
    loop {
        let (position, name) = (cursor.position(), cursor.name()?);
        let bare = matches!(cursor.peek(), Token::Comma | Token::RParen);
        let value = if bare { None } else { Some(cursor.value()?.to_lowercase()) };
        options.push(ExplainOption { name, value, position });
        if !cursor.eat_token(&Token::Comma) {
            return if cursor.eat_token(&Token::RParen) { Ok(options) } else { Err(cursor.error()) };
        }
    }
}
