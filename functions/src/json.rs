//! Operators on `jsonb`, which is how a table's structs and maps are read.

use tarn_macros::scalar;
use tarn_types::jsonb::{Jsonb, JsonbBuilder, Node};

fn member<'a>(value: Jsonb<'a>, key: &str) -> Option<Jsonb<'a>> {
    if let Node::Object(members) = value.node() { members.get(key) } else { None }
}

/// A negative index counts from the end. A scalar is taken for an array of itself alone.
fn element(value: Jsonb<'_>, index: i32) -> Option<Jsonb<'_>> {
    match value.node() {
        Node::Array(elements) if index < 0 => elements.get(elements.len().checked_add_signed(index as isize)?),
        Node::Array(elements) => elements.get(index as usize),
        Node::Object(_) => None,
        _ => matches!(index, 0 | -1).then_some(value),
    }
}

/// Writes a string without its quotes. JSON's null becomes SQL's.
fn write_unquoted(value: Jsonb, out: &mut String) -> Option<()> {
    match value.node() {
        Node::Null => return None,
        Node::String(text) => out.push_str(text),
        _ => crate::text::write_bytes(out, |bytes| value.write(bytes)),
    }
    Some(())
}

/// Gives an object's member.
#[scalar("->(jsonb, text) -> jsonb", example(r#"'{"a": [1]}'::jsonb -> 'a'"#, "[1]"))]
fn get_member(value: Jsonb, key: &str, out: &mut JsonbBuilder) -> Option<()> {
    member(value, key).map(|member| out.value(member))
}

/// Gives an array's element, counting from 0, or from the end if the index is negative.
#[scalar("->(jsonb, int4) -> jsonb", example("'[1, 2, 3]'::jsonb -> -1", "3"))]
fn get_element(value: Jsonb, index: i32, out: &mut JsonbBuilder) -> Option<()> {
    element(value, index).map(|element| out.value(element))
}

/// Gives an object's member as text.
#[scalar("->>(jsonb, text) -> text", example(r#"'{"a": "b"}'::jsonb ->> 'a'"#, "b"))]
fn get_member_text(value: Jsonb, key: &str, out: &mut String) -> Option<()> {
    write_unquoted(member(value, key)?, out)
}

/// Gives an array's element as text.
#[scalar("->>(jsonb, int4) -> text", example("'[1, 2, 3]'::jsonb ->> 0", "1"))]
fn get_element_text(value: Jsonb, index: i32, out: &mut String) -> Option<()> {
    write_unquoted(element(value, index)?, out)
}

/// Merges two objects, where the second one's members win. Anything else is joined into an array.
#[scalar("||(jsonb, jsonb) -> jsonb", example("'[1]'::jsonb || '2'", "[1, 2]"))]
fn join(left: Jsonb, right: Jsonb, out: &mut JsonbBuilder) {
    if let (Node::Object(left), Node::Object(right)) = (left.node(), right.node()) {
        out.begin_object();
        for (key, value) in left.iter().chain(right.iter()) {
            out.key(key);
            out.value(value);
        }
        return out.end();
    }
    out.begin_array();
    for side in [left, right] {
        match side.node() {
            Node::Array(elements) => elements.iter().for_each(|element| out.value(element)),
            _ => out.value(side),
        }
    }
    out.end();
}
