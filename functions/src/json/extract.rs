//! Taking one value out of another. What is not there is NULL.

use tarn_macros::scalar;
use tarn_types::array::Array;
use tarn_types::jsonb::{JsonText, Jsonb, Kind};
use tarn_types::{Result, ValueRef};

use super::document::parse_index;
use super::from_text::from_text;
use super::{Document, invalid};
use crate::declare::Variadic;

#[inline]
fn write_text<'a>(found: Option<impl Document<'a>>, out: &mut String) -> Result<Option<()>> {
    let Some(found) = found else { return Ok(None) };
    Ok(found.sql_text()?.map(|text| out.push_str(&text)))
}

/// Gives an object's member.
#[scalar(
    "->(json, text) -> json", "->(jsonb, text) -> jsonb",
    "json_object_field(json, text) -> json", "jsonb_object_field(jsonb, text) -> jsonb",
    shortcut = from_text, example(r#"'{"a": [1]}'::jsonb -> 'a'"#, "[1]")
)]
fn member<'a, D: Document<'a>>(value: D, key: &str) -> Result<Option<D>> {
    Ok(value.readable()?.member(key))
}

/// Gives an object's member as text.
#[scalar(
    "->>(json, text) -> text", "->>(jsonb, text) -> text",
    "json_object_field_text(json, text) -> text", "jsonb_object_field_text(jsonb, text) -> text",
    shortcut = from_text, example(r#"'{"a": "b"}'::json ->> 'a'"#, "b")
)]
fn member_text<'a>(value: impl Document<'a>, key: &str, out: &mut String) -> Result<Option<()>> {
    write_text(member(value, key)?, out)
}

/// Gives an array's element, counting from 0, or from the end if the index is negative.
#[scalar("->(json, int4) -> json", "json_array_element(json, int4) -> json", example("'[1, 2, 3]'::json -> -1", "3"))]
fn element(value: JsonText<'_>, index: i32) -> Result<Option<JsonText<'_>>> {
    Ok(value.readable()?.element(index))
}

/// Gives an array's element as text.
#[scalar(
    "->>(json, int4) -> text",
    "json_array_element_text(json, int4) -> text",
    example("'[1, 2]'::json ->> 0", "1")
)]
fn element_text(value: JsonText, index: i32, out: &mut String) -> Result<Option<()>> {
    write_text(element(value, index)?, out)
}

/// As for `json`, but a scalar is taken for an array of itself alone.
#[scalar("->(jsonb, int4) -> jsonb", "jsonb_array_element(jsonb, int4) -> jsonb", example("'7'::jsonb -> 0", "7"))]
fn binary_element(value: Jsonb<'_>, index: i32) -> Option<Jsonb<'_>> {
    if value.kind().is_scalar() { matches!(index, 0 | -1).then_some(value) } else { value.element(index) }
}

/// As for `json`, but a scalar is taken for an array of itself alone.
#[scalar(
    "->>(jsonb, int4) -> text",
    "jsonb_array_element_text(jsonb, int4) -> text",
    example("'[1, 2, 3]'::jsonb ->> 0", "1")
)]
fn binary_element_text(value: Jsonb, index: i32, out: &mut String) -> Result<Option<()>> {
    write_text(binary_element(value, index), out)
}

fn follow<'a, 'p, D: Document<'a>>(value: D, mut path: impl Iterator<Item = ValueRef<'p>>) -> Result<Option<D>> {
    Ok(path.try_fold(value.readable()?, |value, step| match value.kind() {
        Kind::Array => value.element(parse_index(step.as_str()?)?),
        _ => value.member(step.as_str()?),
    }))
}

/// Follows a path of keys and indexes.
#[scalar(
    "#>(json, text[]) -> json", "#>(jsonb, text[]) -> jsonb",
    shortcut = from_text, example(r#"'{"a": [1, 2]}'::json #> '{a,1}'"#, "2")
)]
fn at_path<'a, D: Document<'a>>(value: D, path: Array) -> Result<Option<D>> {
    follow(value, path.elements())
}

/// Follows a path of keys and indexes, and gives what is there as text.
#[scalar(
    "#>>(json, text[]) -> text", "#>>(jsonb, text[]) -> text",
    shortcut = from_text, example(r#"'[["x"]]'::jsonb #>> '{0,0}'"#, "x")
)]
fn text_at_path<'a>(value: impl Document<'a>, path: Array, out: &mut String) -> Result<Option<()>> {
    write_text(at_path(value, path)?, out)
}

/// As `#>`, with an argument for each step.
#[scalar(
    "json_extract_path(json, variadic text) -> json",
    "jsonb_extract_path(jsonb, variadic text) -> jsonb",
    example(r#"json_extract_path('{"a": {"b": "c"}}', 'a', 'b')"#, r#""c""#)
)]
fn extract_path<'a, D: Document<'a>>(value: D, path: Variadic) -> Result<Option<D>> {
    follow(value, path.map(ValueRef::from))
}

/// As `#>>`, with an argument for each step.
#[scalar(
    "json_extract_path_text(json, variadic text) -> text",
    "jsonb_extract_path_text(jsonb, variadic text) -> text",
    example(r#"jsonb_extract_path_text('{"a": {"b": "c"}}', 'a', 'b')"#, "c")
)]
fn extract_path_text<'a>(value: impl Document<'a>, path: Variadic, out: &mut String) -> Result<Option<()>> {
    write_text(extract_path(value, path)?, out)
}

/// Names the type of the outermost value.
#[scalar("json_typeof(json) -> text", "jsonb_typeof(jsonb) -> text", example("json_typeof('-1.5')", "number"))]
fn type_of<'a>(value: impl Document<'a>) -> &'static str {
    value.kind().name()
}

/// Counts an array's elements.
#[scalar(
    "json_array_length(json) -> int4",
    "jsonb_array_length(jsonb) -> int4",
    example("json_array_length('[1, [2, 3]]')", "2")
)]
fn array_length<'a>(value: impl Document<'a>) -> Result<i32> {
    match value.kind() {
        Kind::Array => Ok(value.elements().count() as i32),
        Kind::Object => Err(invalid("cannot get array length of a non-array")),
        _ => Err(invalid("cannot get array length of a scalar")),
    }
}
