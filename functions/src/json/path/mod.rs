//! The SQL/JSON path language. A path is given as text, and is parsed again only when it changes.

mod evaluate;
mod methods;
mod parse;
mod standard;
mod tokens;
mod tree;

use std::cell::Cell;

use tarn_macros::{scalar, table};
use tarn_types::jsonb::{Jsonb, JsonbBuilder, Kind, Node};
use tarn_types::{Error, Result, SqlState, ValueRef};

use super::invalid;
use crate::declare::Rows;
use evaluate::{Scope, tolerate};
use parse::parse;
use tree::Path;

fn scope<'a>(root: Jsonb<'a>, path: &Path, variables: Jsonb<'a>, spent: &'a Cell<usize>) -> Result<Scope<'a>> {
    if variables.kind() != Kind::Object {
        return Err(invalid("\"vars\" argument is not an object"));
    }
    Ok(Scope { root, variables, current: root, last: 0, is_lax: path.is_lax, skips_misfits: path.is_lax, spent })
}

fn silenced<T>(result: Result<T>, is_silent: bool) -> Result<Option<T>> {
    if is_silent { tolerate(result) } else { result.map(Some) }
}

fn items(target: Jsonb, path: &Path, variables: Jsonb, is_silent: bool) -> Result<Vec<Vec<u8>>> {
    let mut items = Vec::new();
    silenced(scope(target, path, variables, &Cell::new(0))?.collect(&path.term, &mut items), is_silent).map(|_| items)
}

/// Gives a row for each item that a JSON path finds. The third argument is an object of the path's variables, and the
/// fourth, if it is true, silences the errors that a document can cause.
#[table(
    "jsonb_path_query(jsonb, text) -> jsonb",
    "jsonb_path_query(jsonb, text, jsonb) -> jsonb",
    "jsonb_path_query(jsonb, text, jsonb, bool) -> jsonb",
    example(r#"* FROM jsonb_path_query('{"a": [1, 5]}', '$.a[*] ? (@ > $least)', '{"least": 2}')"#, "5")
)]
fn query(
    target: Jsonb,
    #[prepare(parse)] path: &Path,
    #[default(Jsonb::EMPTY_OBJECT)] variables: Jsonb,
    #[default(false)] is_silent: bool,
    out: &mut Rows,
) -> Result<()> {
    items(target, path, variables, is_silent)?.iter().for_each(|item| out.push(ValueRef::Bytes(item)));
    Ok(())
}

/// As `jsonb_path_query`, with the items in an array.
#[scalar(
    "jsonb_path_query_array(jsonb, text) -> jsonb",
    "jsonb_path_query_array(jsonb, text, jsonb) -> jsonb",
    "jsonb_path_query_array(jsonb, text, jsonb, bool) -> jsonb",
    example("jsonb_path_query_array('[1, 2, 3]', '$[1 to last]')", "[2, 3]")
)]
fn query_array(
    target: Jsonb,
    #[prepare(parse)] path: &Path,
    #[default(Jsonb::EMPTY_OBJECT)] variables: Jsonb,
    #[default(false)] is_silent: bool,
    out: &mut JsonbBuilder,
) -> Result<()> {
    items(target, path, variables, is_silent).map(|items| out.array(items.iter().map(|item| Jsonb::new(item))))
}

/// As `jsonb_path_query`, with only the first item, or NULL.
#[scalar(
    "jsonb_path_query_first(jsonb, text) -> jsonb",
    "jsonb_path_query_first(jsonb, text, jsonb) -> jsonb",
    "jsonb_path_query_first(jsonb, text, jsonb, bool) -> jsonb",
    example("jsonb_path_query_first('[1.5, 2]', '$[*].floor()')", "1")
)]
fn query_first(
    target: Jsonb,
    #[prepare(parse)] path: &Path,
    #[default(Jsonb::EMPTY_OBJECT)] variables: Jsonb,
    #[default(false)] is_silent: bool,
    out: &mut JsonbBuilder,
) -> Result<Option<()>> {
    Ok(items(target, path, variables, is_silent)?.first().map(|item| out.value(Jsonb::new(item))))
}

/// Tests whether `jsonb_path_query` finds an item.
#[scalar(
    "jsonb_path_exists(jsonb, text) -> bool",
    "jsonb_path_exists(jsonb, text, jsonb) -> bool",
    "jsonb_path_exists(jsonb, text, jsonb, bool) -> bool",
    example("jsonb_path_exists('[1]', '$[1]')", "f")
)]
fn exists(
    target: Jsonb,
    #[prepare(parse)] path: &Path,
    #[default(Jsonb::EMPTY_OBJECT)] variables: Jsonb,
    #[default(false)] is_silent: bool,
) -> Result<Option<bool>> {
    silenced(scope(target, path, variables, &Cell::new(0))?.exists(&path.term), is_silent)
}

/// Gives the result of a JSON path that is a predicate. The arguments are those of `jsonb_path_query`.
#[scalar(
    "jsonb_path_match(jsonb, text) -> bool",
    "jsonb_path_match(jsonb, text, jsonb) -> bool",
    "jsonb_path_match(jsonb, text, jsonb, bool) -> bool",
    example("jsonb_path_match('[1, 5]', '$[*] > 2')", "t")
)]
fn matches(
    target: Jsonb,
    #[prepare(parse)] path: &Path,
    #[default(Jsonb::EMPTY_OBJECT)] variables: Jsonb,
    #[default(false)] is_silent: bool,
) -> Result<Option<bool>> {
    let items = items(target, path, variables, is_silent)?;
    match items.first().filter(|_| items.len() == 1).map(|item| Jsonb::new(item).node()) {
        Some(Node::Bool(truth)) => Ok(Some(truth)),
        Some(Node::Null) => Ok(None),
        _ if is_silent => Ok(None),
        _ => Err(Error::new(SqlState::SINGLETON_SQL_JSON_ITEM_REQUIRED, "single boolean result is expected")),
    }
}

/// As `jsonb_path_exists`, silently.
#[scalar("@?(jsonb, text) -> bool", example(r#"'{"a": 1}'::jsonb @? '$.a'"#, "t"))]
fn exists_silently(target: Jsonb, #[prepare(parse)] path: &Path) -> Result<Option<bool>> {
    exists(target, path, Jsonb::EMPTY_OBJECT, true)
}

/// As `jsonb_path_match`, silently.
#[scalar("@@(jsonb, text) -> bool", example(r#"'{"a": 1}'::jsonb @@ '$.a == 2'"#, "f"))]
fn matches_silently(target: Jsonb, #[prepare(parse)] path: &Path) -> Result<Option<bool>> {
    matches(target, path, Jsonb::EMPTY_OBJECT, true)
}
