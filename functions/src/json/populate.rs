//! Making SQL values from JSON.

use tarn_expr::{Context, Expr, Generator, TableCall};
use tarn_macros::{kernel, scalar, table};
use tarn_types::array::{self, ArrayBuilder, Dimension};
use tarn_types::jsonb::{Jsonb, Kind};
use tarn_types::{Error, Field, Result, SqlState, Type, Value, ValueRef, record};

use super::expand::expect_object;
use super::{Document, invalid};
use crate::cast::parse;
use crate::declare::{Nullable, Rows};

/// Gives the first argument with each field replaced by the object's member of that name, where it has one.
#[scalar(
    "json_populate_record(record, json) -> record",
    "jsonb_populate_record(record, jsonb) -> record",
    stable,
    example(r#"json_populate_record(ROW(1, 2), '{"f2": "7"}')"#, "(1,7)")
)]
fn populate_record<'a>(
    Nullable(base): Nullable,
    object: Option<impl Document<'a>>,
    context: &Context,
    out: &mut Vec<u8>,
) -> Result<Option<()>> {
    match object {
        Some(object) => fill(fields(base.ty)?, base.value, object.readable()?, context, out).map(Some),
        None => Ok(base.value.as_bytes().map(|unchanged| out.extend_from_slice(unchanged))),
    }
}

/// Tests whether `jsonb_populate_record` would succeed.
#[scalar(
    "jsonb_populate_record_valid(record, jsonb) -> bool",
    stable,
    example(r#"jsonb_populate_record_valid(ROW(1), '{"f1": "x"}')"#, "f")
)]
fn populate_record_valid(base: Nullable, object: Option<Jsonb>, context: &Context) -> bool {
    populate_record(base, object, context, &mut Vec::new()).is_ok()
}

/// As `json_populate_record`, with a row for each object in an array.
#[table(
    "json_populate_recordset(record, json) -> record",
    "jsonb_populate_recordset(record, jsonb) -> record",
    example(r#"f2 FROM json_populate_recordset(ROW(1, 2), '[{"f1": 7}]')"#, "2")
)]
fn populate_recordset<'a>(
    Nullable(base): Nullable,
    objects: impl Document<'a>,
    context: &Context,
    out: &mut Rows,
) -> Result<()> {
    if objects.readable()?.kind() != Kind::Array || objects.elements().any(|element| element.kind() != Kind::Object) {
        return Err(invalid("argument must be an array of objects"));
    }
    let (fields, mut row) = (fields(base.ty)?, Vec::new());
    for object in objects.elements() {
        row.clear();
        fill(fields, base.value, object, context, &mut row)?;
        out.push(ValueRef::Bytes(&row));
    }
    Ok(())
}

/// In FROM, gives an object as a row of the columns that a definition list describes.
#[kernel(
    "json_to_record(json) -> any", "jsonb_to_record(jsonb) -> any",
    specialize = to_record, example(r#"b FROM json_to_record('{"a": 1, "b": [2]}') AS t(b int4[])"#, "{2}")
)]
fn to_record<T>(_: &Expr, _: &Context) -> Result<T> {
    Err(undefined_row())
}

/// In FROM, gives each object in an array as a row of the columns that a definition list describes.
#[table(
    "json_to_recordset(json) -> any",
    "jsonb_to_recordset(jsonb) -> any",
    example(r#"sum(a) FROM jsonb_to_recordset('[{"a": 1}, {"a": 2}]') AS t(a int4)"#, "3")
)]
fn to_recordset(_: &TableCall, _: &Context) -> Result<Box<dyn Generator>> {
    Err(undefined_row())
}

/// Where there is a column definition list, the binder calls a populating function with a NULL of that type instead.
fn undefined_row() -> Error {
    Error::new(SqlState::FEATURE_NOT_SUPPORTED, "could not determine row type for the result")
        .hint("Provide a non-null record argument, or call the function in FROM with a column definition list.")
}

fn fields(ty: &Type) -> Result<&[Field]> {
    match ty {
        Type::Record(fields) if !fields.is_empty() => Ok(fields),
        _ => Err(undefined_row()),
    }
}

fn fill<'a>(
    fields: &[Field],
    base: ValueRef,
    object: impl Document<'a>,
    context: &Context,
    out: &mut Vec<u8>,
) -> Result<()> {
    expect_object(object.kind())?;
    let mut defaults = record::fields(base.as_bytes().unwrap_or_default());
    for field in fields {
        let default = defaults.next().into();
        match object.member(&field.name) {
            Some(member) => record::push((&convert(&field.ty, default, member, context)?).into(), out),
            None => record::push(default, out),
        }
    }
    Ok(())
}

fn convert<'a>(ty: &Type, base: ValueRef, value: impl Document<'a>, context: &Context) -> Result<Value> {
    match (ty, value.kind()) {
        (_, Kind::Null) => Ok(Value::Null),
        (Type::Json | Type::Jsonb, _) => parse(ty, &value.text(), context),
        (Type::Array(element), kind) if kind != Kind::String => convert_array(element, value, context),
        (Type::Record(fields), kind) if kind != Kind::String => {
            let mut row = Vec::new();
            fill(fields, base, value, context, &mut row).map(|()| Value::Bytes(row.into()))
        }
        _ => parse(ty, &value.unquoted()?, context),
    }
}

/// The first element of each level tells how many dimensions there are.
fn convert_array<'a, D: Document<'a>>(element: &Type, value: D, context: &Context) -> Result<Value> {
    let malformed = |message| Error::new(SqlState::INVALID_TEXT_REPRESENTATION, message);
    let (mut items, mut dimensions) = (vec![value], Vec::new());
    while items.first().is_some_and(|first| dimensions.is_empty() || first.kind() == Kind::Array) {
        let len = items[0].elements().count();
        if items.iter().any(|item| item.kind() != Kind::Array) {
            return Err(malformed("expected JSON array"));
        }
        if items.iter().any(|item| item.elements().count() != len) {
            return Err(malformed("malformed JSON array")
                .detail("Multidimensional arrays must have sub-arrays with matching dimensions."));
        }
        dimensions.push(Dimension::new(len));
        array::check_dimension_count(dimensions.len())?;
        items = items.into_iter().flat_map(D::elements).collect();
    }
    let mut builder = ArrayBuilder::new();
    for item in items {
        builder.push(&convert(element, ValueRef::Null, item, context)?);
    }
    builder.shape(dimensions)?;
    Ok(Value::Bytes(builder.finish().into()))
}
