//! Tests of what a `jsonb` value holds.

use tarn_macros::scalar;
use tarn_types::array::Array;
use tarn_types::jsonb::{Jsonb, Node};

use super::Document;

fn includes(whole: Jsonb, part: Jsonb) -> bool {
    match (whole.node(), part.node()) {
        (Node::Object(whole), Node::Object(part)) => {
            part.iter().all(|(key, part)| whole.get(key).is_some_and(|whole| includes(whole, part)))
        }
        (Node::Array(whole), Node::Array(part)) => {
            part.iter().all(|part| whole.iter().any(|whole| includes(whole, part)))
        }
        (Node::Number(whole), Node::Number(part)) => whole == part,
        _ => whole.as_bytes() == part.as_bytes(),
    }
}

/// Tests whether the first value has all of the second one's members or elements, at every depth.
#[scalar(
    "@>(jsonb, jsonb) -> bool",
    "jsonb_contains(jsonb, jsonb) -> bool",
    example(r#"'{"a": [1, 2], "b": 3}'::jsonb @> '{"a": [2]}'"#, "t")
)]
fn contains(whole: Jsonb, part: Jsonb) -> bool {
    // Only at the top does an array contain a bare scalar.
    includes(whole, part) || (part.kind().is_scalar() && whole.elements().any(|element| includes(element, part)))
}

/// Tests whether the second value contains the first.
#[scalar("<@(jsonb, jsonb) -> bool", "jsonb_contained(jsonb, jsonb) -> bool", example("'1'::jsonb <@ '[1, 2]'", "t"))]
fn is_contained(part: Jsonb, whole: Jsonb) -> bool {
    contains(whole, part)
}

pub fn is_string(value: Jsonb, text: &str) -> bool {
    matches!(value.node(), Node::String(own) if own == text)
}

/// Tests whether the text is a key of an object, or a string in an array.
#[scalar("?(jsonb, text) -> bool", "jsonb_exists(jsonb, text) -> bool", example(r#"'["a", "b"]'::jsonb ? 'b'"#, "t"))]
fn exists(value: Jsonb, key: &str) -> bool {
    value.member(key).is_some() || value.elements().chain([value]).any(|element| is_string(element, key))
}

/// Tests whether any of the texts exists, as for `?`.
#[scalar(
    "?|(jsonb, text[]) -> bool",
    "jsonb_exists_any(jsonb, text[]) -> bool",
    example(r#"'{"a": 1}'::jsonb ?| '{a,b}'"#, "t")
)]
fn exists_any(value: Jsonb, keys: Array) -> bool {
    keys.elements().filter_map(|key| key.as_str()).any(|key| exists(value, key))
}

/// Tests whether all of the texts exist, as for `?`.
#[scalar(
    "?&(jsonb, text[]) -> bool",
    "jsonb_exists_all(jsonb, text[]) -> bool",
    example(r#"'{"a": 1}'::jsonb ?& '{a,b}'"#, "f")
)]
fn exists_all(value: Jsonb, keys: Array) -> bool {
    keys.elements().filter_map(|key| key.as_str()).all(|key| exists(value, key))
}
