//! Rewriting a whole value.

use tarn_macros::scalar;
use tarn_types::jsonb::{self, Jsonb, Kind, Node};
use tarn_types::{Result, size};

use super::Document;
use super::writer::Output;

/// Writes the value with a line for each member and element.
#[scalar("jsonb_pretty(jsonb) -> text", example(r"replace(jsonb_pretty('[1]'), E'\n', '/')", "[/    1/]"))]
fn jsonb_pretty(value: Jsonb, out: &mut String) -> Result<()> {
    crate::text::write_bytes(out, |bytes| write_indented(value, 0, bytes))
}

fn write_indented(value: Jsonb, depth: usize, out: &mut Vec<u8>) -> Result<()> {
    size::check_value(out.len())?;
    let new_line =
        |depth: usize, out: &mut Vec<u8>| out.extend([b'\n'].into_iter().chain(std::iter::repeat_n(b' ', 4 * depth)));
    let (brackets, children): (_, Vec<_>) = match value.node() {
        Node::Array(elements) => (b"[]", elements.iter().map(|element| (None, element)).collect()),
        Node::Object(members) => (b"{}", members.iter().map(|(key, value)| (Some(key), value)).collect()),
        _ => {
            value.write(out);
            return Ok(());
        }
    };
    out.push(brackets[0]);
    for (index, (key, child)) in children.into_iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        new_line(depth + 1, out);
        if let Some(key) = key {
            jsonb::write_string(key, out);
            out.extend_from_slice(b": ");
        }
        write_indented(child, depth + 1, out)?;
    }
    new_line(depth, out);
    out.push(brackets[1]);
    Ok(())
}

/// Removes the members that are null, at every depth, and such elements too if the second argument is true.
#[scalar(
    "json_strip_nulls(json) -> json",
    "json_strip_nulls(json, bool) -> json",
    "jsonb_strip_nulls(jsonb) -> jsonb",
    "jsonb_strip_nulls(jsonb, bool) -> jsonb",
    example(r#"json_strip_nulls('[{"a": null, "b": 1}, null]')"#, r#"[{"b":1},null]"#)
)]
fn strip_nulls<'a>(value: impl Document<'a>, #[default(false)] in_arrays: bool, out: &mut impl Output) -> Result<()> {
    out.write(|text| write_stripped(value, in_arrays, 0, text))
}

fn write_stripped<'a>(value: impl Document<'a>, in_arrays: bool, depth: usize, out: &mut Vec<u8>) -> Result<()> {
    let brackets = match value.kind() {
        Kind::Array => b"[]",
        Kind::Object => b"{}",
        Kind::String => return value.unquoted().map(|content| jsonb::write_string(&content, out)),
        _ => {
            out.extend_from_slice(value.text().as_bytes());
            return Ok(());
        }
    };
    if depth == jsonb::MAX_DEPTH {
        return Err(jsonb::too_deep());
    }
    out.push(brackets[0]);
    let start = out.len();
    let members = value.members().map(|member| member.map(|(key, value)| (Some(key), value)));
    for child in members.chain(value.elements().map(|element| Ok((None, element)))) {
        let (key, child) = child?;
        if child.kind() == Kind::Null && (key.is_some() || in_arrays) {
            continue;
        }
        out.extend((out.len() > start).then_some(b','));
        if let Some(key) = key {
            jsonb::write_string(&key, out);
            out.push(b':');
        }
        write_stripped(child, in_arrays, depth + 1, out)?;
    }
    out.push(brackets[1]);
    Ok(())
}
