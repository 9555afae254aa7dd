//! A container's contents as rows.

use tarn_expr::Expr;
use tarn_macros::table;
use tarn_types::jsonb::Kind;
use tarn_types::{Field, Result, Type};

use super::{Document, invalid};
use crate::declare::Rows;

fn expect_array(kind: Kind) -> Result<()> {
    match kind {
        Kind::Array => Ok(()),
        Kind::Object => Err(invalid("cannot extract elements from an object")),
        _ => Err(invalid("cannot extract elements from a scalar")),
    }
}

pub fn expect_object(kind: Kind) -> Result<()> {
    match kind {
        Kind::Object => Ok(()),
        Kind::Array => Err(invalid("cannot deconstruct an array as an object")),
        _ => Err(invalid("cannot deconstruct a scalar")),
    }
}

fn value(args: &[Expr]) -> Vec<Field> {
    vec![Field::new("value", args[0].ty.clone())]
}

fn text_value(_: &[Expr]) -> Vec<Field> {
    vec![Field::new("value", Type::Text)]
}

fn key_and_value(args: &[Expr]) -> Vec<Field> {
    [vec![Field::new("key", Type::Text)], value(args)].concat()
}

fn key_and_text_value(args: &[Expr]) -> Vec<Field> {
    [vec![Field::new("key", Type::Text)], text_value(args)].concat()
}

/// Gives a row for each element of an array, in the column `value`.
#[table(
    "json_array_elements(json) -> json", "jsonb_array_elements(jsonb) -> jsonb",
    specialize = value, example(r#"value FROM json_array_elements('["a"]')"#, r#""a""#)
)]
fn array_elements<'a>(array: impl Document<'a>, out: &mut Rows) -> Result<()> {
    expect_array(array.kind())?;
    array.elements().for_each(|element| out.push(element.stored()));
    Ok(())
}

/// Gives a row for each element of an array, as text in the column `value`.
#[table(
    "json_array_elements_text(json) -> text", "jsonb_array_elements_text(jsonb) -> text",
    specialize = text_value, example(r#"value FROM jsonb_array_elements_text('["a"]')"#, "a")
)]
fn array_elements_text<'a>(array: impl Document<'a>, out: &mut Rows) -> Result<()> {
    expect_array(array.readable()?.kind())?;
    array.elements().try_for_each(|element| element.sql_text().map(|text| out.push(text.as_deref())))
}

/// Gives a row for each member of an object, with the columns `key` and `value`.
#[table(
    "json_each(json) -> any", "jsonb_each(jsonb) -> any",
    specialize = key_and_value, example(r#"value FROM json_each('{"a": "b"}')"#, r#""b""#)
)]
fn each<'a>(object: impl Document<'a>, out: &mut Rows) -> Result<()> {
    expect_object(object.readable()?.kind())?;
    for member in object.members() {
        let (key, value) = member?;
        out.push(&*key);
        out.push(value.stored());
    }
    Ok(())
}

/// Gives a row for each member of an object, with the text columns `key` and `value`.
#[table(
    "json_each_text(json) -> any", "jsonb_each_text(jsonb) -> any",
    specialize = key_and_text_value, example(r#"key || value FROM jsonb_each_text('{"a": "b"}')"#, "ab")
)]
fn each_text<'a>(object: impl Document<'a>, out: &mut Rows) -> Result<()> {
    expect_object(object.readable()?.kind())?;
    for member in object.members() {
        let (key, value) = member?;
        out.push(&*key);
        out.push(value.sql_text()?.as_deref());
    }
    Ok(())
}

/// Gives a row for each key of an object.
#[table(
    "json_object_keys(json) -> text",
    "jsonb_object_keys(jsonb) -> text",
    example(r#"* FROM json_object_keys('{"a": 1}')"#, "a")
)]
fn object_keys<'a>(object: impl Document<'a>, out: &mut Rows) -> Result<()> {
    expect_object(object.readable()?.kind())?;
    object.members().try_for_each(|member| member.map(|(key, _)| out.push(&*key)))
}
