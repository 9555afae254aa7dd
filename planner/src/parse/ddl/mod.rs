//! CREATE, ALTER, DROP and COMMENT, and the statements of the lakehouse.
//!
//! These are read straight from the tokens. Only expressions, types and queries go to sqlparser.

mod alter;
mod element;
mod grant;
mod parts;
mod role;
mod table;
mod upkeep;
mod warehouse;

use sqlparser::tokenizer::Token;
use tarn_types::{Error, Result, SqlState};

use super::cursor::Cursor;
use super::tokens;
use crate::access::RoleName;
use crate::ddl::{CreateIndex, CreateView, Ddl, Expression, IfExists, Kind, Name, quote, syntax_error};
use crate::{QueryText, Statement};

/// The first words of the kinds of object that PostgreSQL has and Tarn lacks, each with its full name if that is longer.
const OTHER_OBJECTS: &str = "access method,aggregate,cast,collation,constraint trigger,constraint,conversion,database,\
    domain,event trigger,extension,foreign data wrapper,foreign table,function,language,\
    large object,materialized view,operator,policy,procedure,publication,routine,rule,sequence,server,\
    statistics,subscription,system,tablespace,text search,transform,trigger,type";

/// Reads one of these statements, or nothing if the statement is of another kind.
pub(super) fn statement(cursor: &mut Cursor) -> Result<Option<Statement>> {
    let statement = if let Some(access) = role::statement(cursor).transpose() {
        access.map(Statement::Access)
    } else if let Some(warehouse) = warehouse::statement(cursor).transpose() {
        warehouse.map(Statement::Warehouse)
    } else if cursor.eat("create") {
        create(cursor).map(Statement::Ddl)
    } else if cursor.eat("alter") {
        alter::statement(cursor).map(Statement::Ddl)
    } else if cursor.eat("drop") {
        drop(cursor).map(Statement::Ddl)
    } else if cursor.eat("comment on") {
        comment(cursor).map(Statement::Ddl)
    } else if let Some(upkeep) = upkeep::statement(cursor).transpose() {
        upkeep.map(Statement::Upkeep)
    } else if let Some(into) = table::into_clause(cursor) {
        table::select_into(cursor, into).map(Statement::Ddl)
    } else {
        return Ok(None);
    };
    match statement {
        Ok(statement) => cursor.finish().map(|()| Some(statement)),
        // Only a syntax error keeps the statements before this one from running.
        Err(error) if error.state == SqlState::SYNTAX_ERROR => Err(error),
        Err(error) => Ok(Some(Statement::Unsupported(error))),
    }
}

pub(crate) fn stored_query(sql: &str) -> Result<QueryText> {
    let (source, tokens) = tokens::tokenize(sql)?;
    Ok(Cursor::new(&tokens, &source.into()).query_until(0)?.0)
}

pub(crate) fn stored_expression(sql: &str) -> Result<Expression> {
    let (source, tokens) = tokens::tokenize(sql)?;
    let source = source.into();
    let mut cursor = Cursor::new(&tokens, &source);
    let expression = cursor.standalone_expression()?;
    cursor.finish().map(|()| expression)
}

fn kind(cursor: &mut Cursor, verb: &str) -> Result<Kind> {
    if let Some(kind) = [Kind::Schema, Kind::Table, Kind::View, Kind::Index].into_iter().find(|k| cursor.eat(k.noun()))
    {
        return Ok(kind);
    }
    Err(match OTHER_OBJECTS.split(',').find(|object| cursor.eat(object)) {
        Some(object) => Error::unsupported(format!("{verb} {}", object.to_uppercase())),
        None => cursor.error(),
    })
}

fn object_name(cursor: &mut Cursor, kind: Kind) -> Result<Name> {
    if kind == Kind::Schema { Ok(Name { schema: None, name: cursor.object()? }) } else { cursor.relation() }
}

/// Reads TEMPORARY, or UNLOGGED, which allows a table to be less durable and does not require it.
fn temporary(cursor: &mut Cursor) -> bool {
    const SPELLINGS: [&str; 6] =
        ["temp", "temporary", "local temp", "local temporary", "global temp", "global temporary"];
    !cursor.eat("unlogged") && SPELLINGS.iter().any(|phrase| cursor.eat(phrase))
}

fn if_exists(cursor: &mut Cursor, replace: bool) -> IfExists {
    match replace {
        true => IfExists::Replace,
        false if cursor.eat("if not exists") => IfExists::Skip,
        false => IfExists::Fail,
    }
}

fn create(cursor: &mut Cursor) -> Result<Ddl> {
    let replace = cursor.eat("or replace");
    if cursor.eat("unique index") {
        return index(cursor, true);
    }
    let temporary = temporary(cursor);
    if cursor.eat("recursive view") {
        return view(cursor, temporary, replace, true);
    }
    let misplaced = cursor.error();
    match kind(cursor, "CREATE")? {
        Kind::Table => table::create(cursor, temporary, replace),
        Kind::View => view(cursor, temporary, replace, false),
        _ if replace || temporary => Err(misplaced),
        Kind::Index => index(cursor, false),
        Kind::Schema => schema(cursor),
    }
}

fn schema(cursor: &mut Cursor) -> Result<Ddl> {
    let if_exists = if_exists(cursor, false);
    let name = if cursor.peek_word() == Some("authorization") { None } else { Some(cursor.object()?.name) };
    let owner = if cursor.eat("authorization") { cursor.role()? } else { RoleName::CurrentUser };
    cursor.refuse(&["create", "grant"].map(|verb| (verb, "a statement inside CREATE SCHEMA")))?;
    Ok(Ddl::CreateSchema { name, owner, if_exists })
}

fn view(cursor: &mut Cursor, temporary: bool, replace: bool, recursive: bool) -> Result<Ddl> {
    let if_exists = if_exists(cursor, replace);
    let name = cursor.relation()?;
    let columns = if recursive { cursor.columns()? } else { cursor.optional_columns()? };
    let columns: Vec<_> = columns.into_iter().map(|column| column.name).collect();
    cursor.refuse(&[("with", "a view option")])?;
    cursor.require("as")?;
    if ["with check option", "with local check option", "with cascaded check option"]
        .iter()
        .any(|end| cursor.ends_with(end))
    {
        return Err(Error::unsupported("WITH CHECK OPTION"));
    }
    let (mut query, mut sql) = cursor.query_until(0)?;
    if recursive {
        let (own, list) =
            (quote(&name.name.name), columns.iter().map(|name| quote(name)).collect::<Vec<_>>().join(", "));
        sql = format!("WITH RECURSIVE {own} ({list}) AS ({sql}) SELECT {list} FROM {own}");
        query = stored_query(&sql)?;
    }
    Ok(Ddl::CreateView(CreateView { name, temporary, if_exists, columns, query, sql }))
}

/// No index is built, so the clauses that only say how to build it are passed over.
fn index(cursor: &mut Cursor, unique: bool) -> Result<Ddl> {
    cursor.eat("concurrently");
    let if_exists = if_exists(cursor, false);
    let unnamed = if_exists == IfExists::Fail && cursor.peek_word() == Some("on");
    let name = if unnamed { None } else { Some(cursor.object()?.name) };
    cursor.require("on")?;
    cursor.eat("only");
    let table = cursor.relation()?;
    if cursor.eat("using") {
        cursor.object()?;
    }
    let keys = cursor.bracketed_list(index_key)?;
    let included = if cursor.eat("include") { cursor.columns()? } else { Vec::new() };
    cursor.eat_any(&["nulls distinct", "nulls not distinct"]);
    if cursor.eat("with") {
        cursor.properties()?;
    }
    cursor.refuse(&[("tablespace", "TABLESPACE")])?;
    let predicate = cursor.eat("where").then(|| cursor.standalone_expression()).transpose()?;
    Ok(Ddl::CreateIndex(CreateIndex { name, table, unique, if_exists, keys, included, predicate }))
}

fn index_key(cursor: &mut Cursor) -> Result<Expression> {
    let key = cursor.standalone_expression()?;
    let has_operator_class = cursor.peek_word().is_some_and(|word| !["asc", "desc", "nulls"].contains(&word));
    if has_operator_class {
        cursor.relation()?;
    }
    cursor.eat_any(&["asc", "desc"]);
    cursor.eat_any(&["nulls first", "nulls last"]);
    Ok(key)
}

fn drop(cursor: &mut Cursor) -> Result<Ddl> {
    let kind = if cursor.eat("index concurrently") { Kind::Index } else { kind(cursor, "DROP")? };
    let missing_ok = cursor.eat("if exists");
    let names = cursor.separated(|cursor| object_name(cursor, kind))?;
    Ok(Ddl::Drop { kind, names, missing_ok, cascade: cursor.cascade() })
}

fn comment_text(cursor: &mut Cursor) -> Result<Option<String>> {
    cursor.require("is")?;
    if cursor.eat("null") { Ok(None) } else { cursor.string().map(|text| Some(text).filter(|text| !text.is_empty())) }
}

fn comment(cursor: &mut Cursor) -> Result<Ddl> {
    if !cursor.eat("column") {
        let kind = kind(cursor, "COMMENT ON")?;
        return Ok(Ddl::Comment { kind, name: object_name(cursor, kind)?, text: comment_text(cursor)? });
    }
    let position = cursor.position();
    let mut parts = cursor.dotted()?;
    match (parts.pop(), parts.pop()) {
        (Some(column), Some(name)) => Ok(Ddl::CommentOnColumn {
            relation: Name { schema: parts.pop(), name },
            column,
            text: comment_text(cursor)?,
        }),
        _ => Err(syntax_error("column name must be qualified", position)),
    }
}

fn at_list_end(cursor: &Cursor) -> bool {
    matches!(cursor.peek(), Token::Comma | Token::RParen | Token::EOF)
}
