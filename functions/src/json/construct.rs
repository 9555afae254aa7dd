//! Making JSON from SQL values.

use tarn_expr::Context;
use tarn_macros::scalar;
use tarn_types::array::Array;
use tarn_types::{Result, Type, ValueRef};

use super::writer::Output;
use super::{MemberRules, Writer, invalid};
use crate::array::{null_error, subscript_error};
use crate::declare::{Datum, List, Variadic};

const NULL: Datum = Datum { ty: &Type::Unknown, value: ValueRef::Null };

fn build<O: Output>(context: &Context, out: &mut O, write: impl FnOnce(&mut Writer) -> Result<()>) -> Result<()> {
    out.write(|out| write(&mut Writer { zone: &context.time_zone, flavor: O::FLAVOR, out }))
}

fn build_members<'a>(
    members: impl Iterator<Item = (Datum<'a>, Datum<'a>)>,
    rules: MemberRules,
    context: &Context,
    out: &mut impl Output,
) -> Result<()> {
    build(context, out, |writer| {
        writer.push("{");
        writer.members(members, rules)?;
        writer.push("}");
        Ok(())
    })
}

/// The first item with the second, the third with the fourth, and so on.
pub fn pairs<T>(mut items: impl Iterator<Item = T>) -> impl Iterator<Item = (T, T)> {
    std::iter::from_fn(move || Some((items.next()?, items.next()?)))
}

/// Converts any value. Arrays become arrays, records objects, and what JSON has no type for strings. A second argument
/// that is true puts each of the outermost elements or fields on a line of its own.
#[scalar(
    "to_json(anyelement) -> json",
    "to_jsonb(anyelement) -> jsonb",
    "array_to_json(anyarray) -> json",
    "array_to_json(anyarray, bool) -> json",
    "row_to_json(record) -> json",
    "row_to_json(record, bool) -> json",
    "json_scalar(any) -> json",
    stable,
    example("to_json(timestamp '2026-05-01 12:00')", r#""2026-05-01T12:00:00""#)
)]
fn to_json(value: Datum, #[default(false)] pretty: bool, context: &Context, out: &mut impl Output) -> Result<()> {
    build(context, out, |writer| {
        writer.value_separated(value, if pretty { ",\n " } else { "," });
        Ok(())
    })
}

/// Makes an array of the arguments.
#[scalar(
    "json_build_array() -> json",
    "json_build_array(variadic any) -> json",
    "jsonb_build_array() -> jsonb",
    "jsonb_build_array(variadic any) -> jsonb",
    stable,
    example("json_build_array(1, 'a', NULL)", r#"[1, "a", null]"#)
)]
fn build_array(#[default(Variadic::none())] values: Variadic, context: &Context, out: &mut impl Output) -> Result<()> {
    construct_array(false, values, context, out)
}

/// Implements `JSON_ARRAY(…)`, where the first argument tells whether NULLs are left out.
#[scalar(
    "json_array_constructor(bool) -> json",
    "json_array_constructor(bool, variadic any) -> json",
    "jsonb_array_constructor(bool) -> jsonb",
    "jsonb_array_constructor(bool, variadic any) -> jsonb",
    stable,
    example("JSON_ARRAY(1, NULL, '[2]' FORMAT JSON)", "[1, [2]]")
)]
fn construct_array(
    drops_nulls: bool,
    #[default(Variadic::none())] values: Variadic,
    context: &Context,
    out: &mut impl Output,
) -> Result<()> {
    build(context, out, |writer| {
        writer.push("[");
        for (index, value) in values.filter(|value| value.is_some() || !drops_nulls).enumerate() {
            writer.push(if index > 0 { ", " } else { "" });
            writer.value(value.unwrap_or(NULL));
        }
        writer.push("]");
        Ok(())
    })
}

/// Makes an object of the arguments, which are keys and values in turn.
#[scalar(
    "json_build_object() -> json",
    "json_build_object(variadic any) -> json",
    "jsonb_build_object() -> jsonb",
    "jsonb_build_object(variadic any) -> jsonb",
    stable,
    example("jsonb_build_object('b', true, 'a', 1.50)", r#"{"a": 1.50, "b": true}"#)
)]
fn build_object(#[default(Variadic::none())] values: Variadic, context: &Context, out: &mut impl Output) -> Result<()> {
    construct_object(false, false, values, context, out)
}

/// Implements `JSON_OBJECT(…)`, where the first arguments tell whether NULLs are left out, and keys must be unique.
#[scalar(
    "json_object_constructor(bool, bool) -> json",
    "json_object_constructor(bool, bool, variadic any) -> json",
    "jsonb_object_constructor(bool, bool) -> jsonb",
    "jsonb_object_constructor(bool, bool, variadic any) -> jsonb",
    stable,
    example("JSON_OBJECT('a': 1, 'b': NULL ABSENT ON NULL)", r#"{"a" : 1}"#)
)]
fn construct_object(
    drops_nulls: bool,
    is_unique: bool,
    #[default(Variadic::none())] values: Variadic,
    context: &Context,
    out: &mut impl Output,
) -> Result<()> {
    if values.clone().count() % 2 == 1 {
        return Err(invalid("argument list must have even number of elements")
            .hint("The arguments must consist of alternating keys and values."));
    }
    build_members(
        pairs(values.map(|value| value.unwrap_or(NULL))),
        MemberRules { drops_nulls, is_unique },
        context,
        out,
    )
}

/// Makes an object of strings from keys and values in turn, or from a two-dimensional array of such pairs.
#[scalar(
    "json_object(text[]) -> json",
    "jsonb_object(text[]) -> jsonb",
    example("json_object('{a,1}')", r#"{"a" : "1"}"#)
)]
fn object_of_pairs(texts: List, context: &Context, out: &mut impl Output) -> Result<()> {
    match texts.array.dimensions().map(|dimension| dimension.len).collect::<Vec<_>>()[..] {
        [len] if len % 2 == 1 => return Err(subscript_error("array must have even number of elements")),
        [] | [_] | [_, 2] => {}
        [_, _] => return Err(subscript_error("array must have two columns")),
        _ => return Err(subscript_error("wrong number of array subscripts")),
    }
    check_keys(texts.array.elements().step_by(2))?;
    build_members(pairs(texts.data()), MemberRules::default(), context, out)
}

/// Makes an object of strings from an array of keys and one of values.
#[scalar(
    "json_object(text[], text[]) -> json",
    "jsonb_object(text[], text[]) -> jsonb",
    example("jsonb_object('{a,b}', '{1,NULL}')", r#"{"a": "1", "b": null}"#)
)]
fn object_of_lists(keys: List, values: List, context: &Context, out: &mut impl Output) -> Result<()> {
    let rank = |array: Array| array.dimensions().len();
    if rank(keys.array) > 1 || rank(keys.array) != rank(values.array) {
        return Err(subscript_error("wrong number of array subscripts"));
    }
    if keys.array.len() != values.array.len() {
        return Err(subscript_error("mismatched array dimensions"));
    }
    check_keys(keys.array.elements())?;
    build_members(keys.data().zip(values.data()), MemberRules::default(), context, out)
}

/// Here a NULL key has the same SQLSTATE for both types.
fn check_keys<'a>(mut keys: impl Iterator<Item = ValueRef<'a>>) -> Result<()> {
    if keys.any(ValueRef::is_null) { Err(null_error("null value not allowed for object key")) } else { Ok(()) }
}
