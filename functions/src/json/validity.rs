//! Whether text is JSON, and whether its keys are unique.

use std::collections::HashSet;

use tarn_macros::scalar;
use tarn_types::jsonb::{self, JsonText};
use tarn_types::{Error, Result, SqlState};

use super::Document;

#[cold]
pub fn duplicate_key(key: &str) -> Error {
    Error::new(SqlState::DUPLICATE_JSON_OBJECT_KEY_VALUE, format!("duplicate JSON object key value: {key}"))
}

/// The value must be valid, which bounds the recursion.
fn check_unique(value: JsonText) -> Result<()> {
    let mut seen = HashSet::new();
    for member in Document::members(value) {
        let (key, member) = member?;
        if let Some(key) = seen.replace(key) {
            return Err(duplicate_key(&format!("\"{key}\"")));
        }
        check_unique(member)?;
    }
    value.elements().try_for_each(check_unique)
}

fn check(text: &str, unique_keys: bool) -> Result<()> {
    jsonb::validate(text)?;
    if unique_keys { check_unique(JsonText::new(text).readable()?) } else { Ok(()) }
}

/// Implements `IS JSON`, for a kind that is `value`, `scalar`, `array` or `object`, and optionally with unique keys.
#[scalar("is_json(text, text, bool) -> bool", example(r#"'{"a": 1, "a": 2}' IS JSON OBJECT WITH UNIQUE KEYS"#, "f"))]
fn is_json(text: &str, kind: &str, unique_keys: bool) -> bool {
    let own = JsonText::new(text).kind();
    let has_kind = kind == "value" || kind == if own.is_scalar() { "scalar" } else { own.name() };
    has_kind && check(text, unique_keys).is_ok()
}

/// Implements `JSON(text WITH UNIQUE KEYS)`.
#[scalar("json_with_unique_keys(text) -> json", example(r#"JSON('{"a": 1}' WITH UNIQUE KEYS)"#, r#"{"a": 1}"#))]
fn with_unique_keys(text: &str, out: &mut Vec<u8>) -> Result<()> {
    check(text, true).map(|()| out.extend_from_slice(text.as_bytes()))
}
