//! COPY INTO, as Databricks spells it.

use sqlparser::tokenizer::Token;
use tarn_types::{Error, FileOptions, Result, SqlState};

use super::bracketed_tokens;
use crate::QueryText;
use crate::ddl::{Format, syntax_error};
use crate::load::{CopyInto, FileChoice};
use crate::parse::cursor::{Cursor, word};

/// Reads what follows the words COPY INTO.
pub(in crate::parse) fn statement(cursor: &mut Cursor) -> Result<CopyInto> {
    let table = cursor.relation()?;
    let by_position = cursor.eat("by position");
    let columns = if by_position { Vec::new() } else { cursor.optional_columns()? };
    cursor.require("from")?;
    let (location, query) = match cursor.eat_token(&Token::LParen) {
        true => query(cursor).map(|(location, query)| (location, Some(query)))?,
        false => (cursor.string()?, None),
    };
    if cursor.eat("with") {
        return Err(Error::unsupported("a credential or key in COPY INTO")
            .hint("The server takes its credentials from environment variables."));
    }
    cursor.require("fileformat")?;
    cursor.eat_token(&Token::Eq);
    let mut load = CopyInto {
        table,
        columns,
        by_position,
        location,
        query,
        format: format(cursor)?,
        validate: None,
        choice: FileChoice::All,
        format_options: Vec::new(),
        force: false,
        merge_schema: false,
        reject_limit: None,
    };
    let mut seen = Vec::new();
    loop {
        let position = cursor.position();
        let Some(name) = clause(cursor, &mut load)? else { return Ok(load) };
        if seen.contains(&name) {
            return Err(syntax_error(format!("COPY INTO takes {name} only once"), position));
        }
        seen.push(name);
    }
}

/// Reads a query in which a string stands where a table's name would, and gives that string too.
fn query(cursor: &mut Cursor) -> Result<(String, QueryText)> {
    let (position, mut tokens) = (cursor.position(), bracketed_tokens(cursor)?.to_vec());
    let mut depth = 0;
    let found = tokens.windows(3).enumerate().find_map(|(index, three)| {
        depth += i32::from(three[0].token == Token::LParen) - i32::from(three[0].token == Token::RParen);
        let is_clause = word(&three[1].token) == Some("from") && word(&three[0].token) != Some("distinct");
        match &three[2].token {
            Token::SingleQuotedString(location) if depth == 0 && is_clause => Some((index + 2, location.clone())),
            _ => None,
        }
    });
    let missing = || syntax_error("the query of COPY INTO must select FROM a path in quotes", position);
    let (index, location) = found.ok_or_else(missing)?;
    tokens[index].token = Token::make_word(&location, Some('"'));
    Ok((location, Cursor::new(&tokens, cursor.source).query_until(0)?.0))
}

fn format(cursor: &mut Cursor) -> Result<Format> {
    let position = cursor.position();
    match cursor.value()?.to_lowercase().as_str() {
        "csv" => Ok(Format::Csv),
        "json" => Ok(Format::Json),
        "parquet" => Ok(Format::Parquet),
        other => Err(Error::unsupported(format!("FILEFORMAT = {}", other.to_uppercase()))
            .at(position)
            .hint("The formats are CSV, JSON and PARQUET.")),
    }
}

/// Reads one of the clauses that may follow the format in any order, and tells which.
fn clause(cursor: &mut Cursor, load: &mut CopyInto) -> Result<Option<&'static str>> {
    Ok(Some(if cursor.eat("validate") {
        load.validate = Some(match cursor.peek() {
            Token::Number(..) => cursor.unsigned().and_then(|rows| cursor.require("rows").map(|()| rows))?,
            _ => {
                cursor.eat("all");
                u64::MAX
            }
        });
        "VALIDATE"
    } else if cursor.eat("files") {
        cursor.eat_token(&Token::Eq);
        load.choice = FileChoice::Named(cursor.bracketed_list(Cursor::string)?);
        "FILES or PATTERN"
    } else if cursor.eat("pattern") {
        cursor.eat_token(&Token::Eq);
        load.choice = FileChoice::Matching(cursor.string()?);
        "FILES or PATTERN"
    } else if cursor.eat("format_options") {
        load.format_options = cursor.option_list()?;
        "FORMAT_OPTIONS"
    } else if cursor.eat("copy_options") {
        copy_options(cursor, load)?;
        "COPY_OPTIONS"
    } else {
        return Ok(None);
    }))
}

fn copy_options(cursor: &mut Cursor, load: &mut CopyInto) -> Result<()> {
    let position = cursor.position();
    let invalid = |message: String| Error::new(SqlState::INVALID_PARAMETER_VALUE, message).at(position);
    let (mut rejects, mut limit) = (false, None);
    for (key, value) in cursor.option_list()? {
        let either = |no: &str, yes: &str| match value.to_lowercase() {
            given if given == no || given == yes => Ok(given == yes),
            _ => Err(invalid(format!("copy option \"{key}\" must be '{no}' or '{yes}'"))),
        };
        match FileOptions::plain_name(&key).as_str() {
            "force" => load.force = either("false", "true")?,
            "mergeschema" => load.merge_schema = either("false", "true")?,
            "onerror" => rejects = either("stop", "reject")?,
            "rejectlimit" => {
                let not_a_count = |_| invalid(format!("copy option \"{key}\" must be a number of rows"));
                limit = Some(value.parse().map_err(not_a_count)?);
            }
            _ => {
                return Err(invalid(format!("copy option \"{key}\" not recognized"))
                    .hint("The options are force, mergeSchema, onError and rejectLimit."));
            }
        }
    }
    if limit.is_some() && !rejects {
        return Err(invalid("copy option \"rejectLimit\" requires 'onError' = 'reject'".into()));
    }
    load.reject_limit = rejects.then(|| limit.unwrap_or(u64::MAX));
    Ok(())
}
