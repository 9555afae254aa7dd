//! OPTIMIZE, VACUUM, ANALYZE, RESTORE, CONVERT TO DELTA, DESCRIBE and SHOW TBLPROPERTIES.

use sqlparser::tokenizer::{Token, TokenWithSpan};
use tarn_types::{Error, Field, Result};

use super::at_list_end;
use crate::QueryText;
use crate::ddl::{Moment, Target, Upkeep, Vacuum, syntax_error};
use crate::load::{Convert, Convertible};
use crate::parse::cursor::Cursor;
use crate::parse::starts_query;

/// PostgreSQL's options, which tune work on heaps and indexes that a Delta table does not have.
const ANALYZE_OPTIONS: &str = "verbose skip_locked buffer_usage_limit";
const VACUUM_OPTIONS: &str = "full freeze verbose analyze analyse disable_page_skipping skip_locked index_cleanup \
    process_main process_toast truncate parallel skip_database_stats only_database_stats buffer_usage_limit";

pub(super) fn statement(cursor: &mut Cursor) -> Result<Option<Upkeep>> {
    Ok(Some(if cursor.eat("optimize") {
        optimize(cursor)?
    } else if cursor.eat("vacuum") {
        Upkeep::Vacuum(vacuum(cursor)?)
    } else if cursor.eat_any(&["analyze table", "analyse table"]) {
        Upkeep::Analyze(vec![compute_statistics(cursor)?])
    } else if cursor.eat_any(&["analyze", "analyse"]) {
        options(cursor, "ANALYZE", &["verbose"], ANALYZE_OPTIONS)?;
        Upkeep::Analyze(targets(cursor)?)
    } else if cursor.eat_any(&["restore table", "restore"]) {
        Upkeep::Restore { table: cursor.relation()?, moment: moment(cursor)? }
    } else if cursor.eat("convert to delta") {
        Upkeep::Convert(convert(cursor)?)
    } else if cursor.eat_any(&["describe history", "desc history"]) {
        Upkeep::History {
            table: cursor.relation()?,
            limit: cursor.eat("limit").then(|| cursor.unsigned()).transpose()?,
        }
    } else if cursor.eat_any(&["describe detail", "desc detail"]) {
        Upkeep::Detail(cursor.relation()?)
    } else if cursor.eat_any(&["describe query", "desc query", "describe", "desc"]) {
        Upkeep::Columns(described(cursor)?)
    } else if cursor.eat("show tblproperties") {
        let table = cursor.relation()?;
        let key = (*cursor.peek() == Token::LParen).then(|| cursor.bracketed(Cursor::property_key)).transpose()?;
        Upkeep::Properties { table, key }
    } else {
        return Ok(None);
    }))
}

/// A query, or a table's name, which stands for all its columns.
fn described(cursor: &mut Cursor) -> Result<QueryText> {
    cursor.refuse(&[("extended", "DESCRIBE EXTENDED"), ("table extended", "DESCRIBE EXTENDED")])?;
    let tokens = cursor.rest();
    if starts_query(tokens) {
        return Ok(cursor.query_until(0)?.0);
    }
    cursor.relation()?;
    let table = TokenWithSpan::new(Token::make_word("table", None), tokens[0].span);
    let query = [&[table], &tokens[..tokens.len() - cursor.rest().len()]].concat();
    Ok(Cursor::new(&query, cursor.source).query_until(0)?.0)
}

fn optimize(cursor: &mut Cursor) -> Result<Upkeep> {
    let table = cursor.relation()?;
    cursor.refuse(&[("full", "OPTIMIZE FULL")])?;
    let filter = cursor.eat("where").then(|| cursor.standalone_expression()).transpose()?;
    let zorder_by = match cursor.eat("zorder by") {
        true if *cursor.peek() == Token::LParen => cursor.columns()?,
        true => cursor.separated(Cursor::object)?,
        false => Vec::new(),
    };
    Ok(Upkeep::Optimize { table, filter, zorder_by })
}

fn convert(cursor: &mut Cursor) -> Result<Convert> {
    let next: Vec<_> = cursor.rest().iter().take(3).map(|token| &token.token).collect();
    let source = match next[..] {
        [Token::Word(format), Token::Period, Token::SingleQuotedString(_)] => {
            if !cursor.eat("parquet") {
                let feature = format!("converting {} files", format.value.to_uppercase());
                return Err(Error::unsupported(feature).at(cursor.position()));
            }
            cursor.advance(1);
            Convertible::Folder(cursor.string()?)
        }
        [Token::SingleQuotedString(_), ..] => Convertible::Folder(cursor.string()?),
        _ => Convertible::Table(cursor.relation()?),
    };
    let with_statistics = !cursor.eat("no statistics");
    let column = |cursor: &mut Cursor| {
        let name = cursor.object()?.name;
        Ok(Field::new(name, if cursor.eat("string") { tarn_types::Type::Text } else { cursor.column_type()?.0 }))
    };
    let partition_by = cursor.eat("partitioned by").then(|| cursor.bracketed_list(column)).transpose()?;
    Ok(Convert { source, with_statistics, partition_by })
}

fn vacuum(cursor: &mut Cursor) -> Result<Vacuum> {
    let options = options(cursor, "VACUUM", &["full", "freeze", "verbose", "analyze", "analyse"], VACUUM_OPTIONS)?;
    let analyze = options.iter().any(|(name, on)| *on && name.starts_with("analy"));
    let targets = targets(cursor)?;
    if !analyze && targets.iter().any(|target| !target.columns.is_empty()) {
        return Err(Error::unsupported("VACUUM with a column list but no ANALYZE option"));
    }
    let mut vacuum =
        Vacuum { targets, postgres_options: !options.is_empty(), analyze, retain_hours: None, dry_run: false };
    if options.is_empty() && vacuum.targets.len() == 1 {
        if cursor.eat("retain") {
            vacuum.retain_hours = Some(cursor.unsigned()?);
            cursor.require("hours")?;
        }
        vacuum.dry_run = cursor.eat("dry run");
    }
    Ok(vacuum)
}

/// Reads either `bare` words in their order, or `listed` options in brackets, each with whether it is on.
fn options(cursor: &mut Cursor, verb: &str, bare: &[&str], listed: &str) -> Result<Vec<(String, bool)>> {
    if *cursor.peek() != Token::LParen {
        return Ok(bare.iter().filter(|word| cursor.eat(word)).map(|&word| (word.to_owned(), true)).collect());
    }
    cursor.bracketed_list(|cursor| {
        let (position, name) = (cursor.position(), cursor.name()?);
        if !listed.split(' ').any(|option| option == name) {
            return Err(syntax_error(format!("unrecognized {verb} option \"{name}\""), position));
        }
        let off = !at_list_end(cursor) && ["false", "off", "0"].contains(&cursor.value()?.as_str());
        Ok((name, !off))
    })
}

fn targets(cursor: &mut Cursor) -> Result<Vec<Target>> {
    if cursor.rest().is_empty() {
        return Ok(Vec::new());
    }
    cursor.separated(|cursor| {
        cursor.eat("only");
        Ok(Target { table: cursor.relation()?, columns: cursor.optional_columns()? })
    })
}

fn compute_statistics(cursor: &mut Cursor) -> Result<Target> {
    let table = cursor.relation()?;
    cursor.require("compute statistics")?;
    let named = !cursor.eat("for all columns") && cursor.eat("for columns");
    Ok(Target { table, columns: if named { cursor.separated(Cursor::object)? } else { Vec::new() } })
}

fn moment(cursor: &mut Cursor) -> Result<Moment> {
    cursor.eat("to");
    if cursor.eat("version as of") {
        return cursor.standalone_expression().map(Moment::Version);
    }
    cursor.require("timestamp as of")?;
    cursor.standalone_expression().map(Moment::Timestamp)
}
