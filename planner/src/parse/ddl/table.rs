//! CREATE TABLE, and SELECT INTO.

use sqlparser::tokenizer::{Token, TokenWithSpan};
use tarn_types::{Error, Result};

use super::{element, if_exists, temporary};
use crate::ddl::{CreateTable, Ddl, Element, Format, IfExists, OnCommit, syntax_error};
use crate::parse::cursor::{Cursor, word};
use crate::parse::file_options;

const OTHER_CLAUSES: [(&str, &str); 8] = [
    ("inherits", "table inheritance"),
    ("of", "a typed table"),
    ("partition of", "PARTITION OF"),
    ("tablespace", "TABLESPACE"),
    ("cluster by", "CLUSTER BY"),
    ("clustered by", "CLUSTERED BY"),
    ("shallow clone", "CLONE"),
    ("deep clone", "CLONE"),
];

const ON_COMMIT: [(&str, OnCommit); 3] = [
    ("on commit preserve rows", OnCommit::PreserveRows),
    ("on commit delete rows", OnCommit::DeleteRows),
    ("on commit drop", OnCommit::Drop),
];

pub(super) fn create(cursor: &mut Cursor, temporary: bool, replace: bool) -> Result<Ddl> {
    let if_exists = if_exists(cursor, replace);
    let mut table = CreateTable::new(cursor.relation()?, temporary, if_exists);
    if starts_name_list(cursor.rest()) {
        table.column_names = cursor.columns()?.into_iter().map(|column| column.name).collect();
    } else if *cursor.peek() == Token::LParen {
        table.elements = Some(cursor.bracketed(|cursor| element::elements(cursor, &table.name))?);
    } else if cursor.eat("like") {
        table.elements = Some(vec![Element::Like(element::like(cursor)?)]);
    }
    while clause(cursor, &mut table)? {}
    if table.elements.is_none() && cursor.eat("as") {
        cursor.refuse(&[("execute", "CREATE TABLE AS EXECUTE")])?;
        table.with_data = !cursor.ends_with("with no data");
        let last = if table.with_data { 2 * usize::from(cursor.ends_with("with data")) } else { 3 };
        table.query = Some(cursor.query_until(last)?.0);
        cursor.advance(last);
    } else if !table.column_names.is_empty() {
        return Err(cursor.error());
    } else if table.elements.is_none() && table.location.is_none() {
        // COPY INTO can give it its columns.
        table.elements = Some(Vec::new());
    }
    Ok(Ddl::CreateTable(table.into()))
}

/// Whether a list of columns without types comes next.
fn starts_name_list(tokens: &[TokenWithSpan]) -> bool {
    matches!(tokens, [open, name, next, ..] if open.token == Token::LParen
        && matches!((&name.token, &next.token), (Token::Word(_), Token::Comma | Token::RParen)))
}

/// Reads one of the clauses that may follow the columns in any order.
fn clause(cursor: &mut Cursor, table: &mut CreateTable) -> Result<bool> {
    cursor.refuse(&OTHER_CLAUSES)?;
    let position = cursor.position();
    let refusal = |feature: &str, hint: &str| Err(Error::unsupported(feature).at(position).hint(hint));
    let repeated = if cursor.eat("using") {
        table.format = format(cursor)?;
        false
    } else if cursor.eat("partitioned by") {
        !std::mem::replace(&mut table.partition_by, cursor.columns()?).is_empty()
    } else if cursor.eat("location") {
        table.location.replace(cursor.string()?).is_some()
    } else if cursor.eat("options") {
        let options = file_options(cursor.option_list()?).map_err(|error| error.at(position))?;
        !std::mem::replace(&mut table.options, options).is_empty()
    } else if cursor.eat("tblproperties") {
        !std::mem::replace(&mut table.properties, cursor.properties()?).is_empty()
    } else if cursor.eat("comment") {
        table.comment.replace(cursor.string()?).is_some()
    } else if let Some(&(_, action)) = ON_COMMIT.iter().find(|(phrase, _)| cursor.eat(phrase)) {
        table.on_commit.replace(action).is_some()
    } else if cursor.eat("partition by") {
        return refusal("PARTITION BY", "Use PARTITIONED BY (column), which needs no partitions to be declared.");
    } else if cursor.eat("with") {
        return refusal("a storage parameter", "Use TBLPROPERTIES to set the properties of a Delta table.");
    } else {
        return Ok(cursor.eat("without oids"));
    };
    if repeated { Err(syntax_error("conflicting or redundant options", position)) } else { Ok(true) }
}

fn format(cursor: &mut Cursor) -> Result<Format> {
    let position = cursor.position();
    match cursor.name()?.to_lowercase().as_str() {
        "delta" => Ok(Format::Delta),
        "parquet" => Ok(Format::Parquet),
        "csv" => Ok(Format::Csv),
        "json" => Ok(Format::Json),
        other => Err(Error::unsupported(format!("a table USING {}", other.to_uppercase())).at(position)),
    }
}

/// How many tokens come before the INTO of a query's outermost SELECT.
pub(super) fn into_clause(cursor: &Cursor) -> Option<usize> {
    cursor.peek_word().filter(|first| ["select", "with"].contains(first))?;
    let mut depth = 0;
    let before = cursor.rest().windows(2).position(|pair| {
        depth += i32::from(pair[0].token == Token::LParen) - i32::from(pair[0].token == Token::RParen);
        let is_other =
            pair[0].token == Token::Period || matches!(word(&pair[0].token), Some("as" | "insert" | "merge"));
        depth == 0 && !is_other && word(&pair[1].token) == Some("into")
    });
    before.map(|before| before + 1)
}

pub(super) fn select_into(cursor: &mut Cursor, into: usize) -> Result<Ddl> {
    let before = &cursor.rest()[..into];
    cursor.advance(into + 1);
    let temporary = temporary(cursor);
    cursor.eat("table");
    let mut table = CreateTable::new(cursor.relation()?, temporary, IfExists::Fail);
    let query = [before, cursor.rest()].concat();
    cursor.advance(cursor.rest().len());
    table.query = Some(Cursor::new(&query, cursor.source).query_until(0)?.0);
    Ok(Ddl::CreateTable(table.into()))
}
