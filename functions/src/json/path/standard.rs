//! What `JSON_VALUE` and `JSON_QUERY` are bound to.

use tarn_macros::scalar;
use tarn_types::jsonb::{Jsonb, JsonbBuilder, Kind, Node};
use tarn_types::{Error, Result, SqlState};

use super::{Path, items, parse, silenced};
use crate::text::write_bytes;

/// The one item that a path stands for in this `form`, if it finds any.
fn result(target: Jsonb, path: &Path, variables: Jsonb, form: &str) -> Result<Option<Vec<u8>>> {
    let mut items = items(target, path, variables, false)?;
    let not_scalar = |state| Error::new(state, "JSON path expression in JSON_VALUE must return single scalar item");
    match (&items[..], form) {
        ([_, ..], "wrapped") | ([_, _, ..], "conditional") => {
            let mut array = JsonbBuilder::new();
            array.array(items.iter().map(|item| Jsonb::new(item)));
            Ok(Some(array.finish()?.to_vec()))
        }
        ([_, _, ..], "scalar" | "quoted scalar") => Err(not_scalar(SqlState::MORE_THAN_ONE_SQL_JSON_ITEM)),
        ([_, _, ..], _) => {
            let message = "JSON path expression in JSON_QUERY must return single item when no wrapper is requested";
            Err(Error::new(SqlState::MORE_THAN_ONE_SQL_JSON_ITEM, message)
                .hint("Use the WITH WRAPPER clause to wrap SQL/JSON items into an array."))
        }
        ([item], "scalar" | "quoted scalar") if matches!(Jsonb::new(item).kind(), Kind::Array | Kind::Object) => {
            Err(not_scalar(SqlState::SQL_JSON_SCALAR_REQUIRED))
        }
        _ => Ok(items.pop()),
    }
}

/// Tells whether `json_path_text` finds an item, giving 0, finds none, giving 1, or fails, giving 2. The last two
/// arguments turn each of those into an error.
#[scalar(
    "json_path_outcome(jsonb, text, jsonb, text, bool, bool) -> int4",
    example("json_path_outcome('[1, 2]', '$[*]', '{}', 'scalar', false, false)", "2")
)]
fn outcome(
    target: Jsonb,
    #[prepare(parse)] path: &Path,
    variables: Jsonb,
    form: &str,
    needs_item: bool,
    raises: bool,
) -> Result<i32> {
    match silenced(result(target, path, variables, form), !raises)? {
        Some(Some(_)) => Ok(0),
        Some(None) if needs_item => {
            Err(Error::new(SqlState::NO_SQL_JSON_ITEM, "no SQL/JSON item found for specified path"))
        }
        Some(None) => Ok(1),
        None => Ok(2),
    }
}

/// Gives the text of the result of `JSON_VALUE`, whose forms are `scalar` and `quoted scalar`, or of `JSON_QUERY`, whose
/// forms are `item`, `unquoted`, `wrapped` and `conditional`. Without a result, it gives NULL.
#[scalar(
    "json_path_text(jsonb, text, jsonb, text) -> text",
    example("json_path_text('[1, 2]', '$[0]', '{}', 'wrapped')", "[1]")
)]
fn text(
    target: Jsonb,
    #[prepare(parse)] path: &Path,
    variables: Jsonb,
    form: &str,
    out: &mut String,
) -> Result<Option<()>> {
    let Some(item) = silenced(result(target, path, variables, form), true)?.flatten() else { return Ok(None) };
    match (Jsonb::new(&item).node(), form) {
        (Node::Null, "scalar" | "quoted scalar") => return Ok(None),
        (Node::Bool(truth), "scalar") => out.push(if truth { 't' } else { 'f' }),
        (Node::String(text), "scalar" | "unquoted") => out.push_str(text),
        _ => write_bytes(out, |bytes| Jsonb::new(&item).write(bytes)),
    }
    Ok(Some(()))
}
