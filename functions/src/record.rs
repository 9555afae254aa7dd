//! Row values.

use tarn_expr::{Coercion, Context, Expr, Kernel};
use tarn_macros::{kernel, scalar};
use tarn_types::{Error, Field, Flat, Result, SqlState, Type, Value, ValueRef, record};

use crate::declare::{Datum, boxed, sql};
use crate::resolve::cast;

/// Implements `ROW(…)`, whose fields are named `f1`, `f2` and so on.
#[kernel(
    "row_constructor() -> any", "row_constructor(variadic any) -> any",
    takes_nulls, specialize = with_fields, example("row_constructor(1, 'a b', NULL)", r#"(1,"a b",)"#)
)]
fn row_constructor(_: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    boxed(assemble)
}

/// A record for each row of the columns.
pub fn assemble(columns: &[Flat], len: usize) -> Result<Flat> {
    sql::Record::write(len, |row, out| {
        columns.iter().for_each(|column| record::push(ValueRef::at(column, row), out));
        Ok(Some(()))
    })
}

/// A bare NULL stays untyped, so that it can match a field of any type in another record.
fn with_fields(call: &Expr, context: &Context) -> Result<Option<Expr>> {
    let typed = call.args.iter().map(|arg| match arg.as_literal() {
        Some(Value::Bytes(_)) if arg.ty == Type::Unknown => cast(arg.clone(), &Type::Text, Coercion::Implicit, context),
        _ => Ok(arg.clone()),
    });
    let args = typed.collect::<Result<Vec<_>>>()?;
    let fields = args.iter().zip(1..).map(|(arg, number)| Field::new(format!("f{number}"), arg.ty.clone()));
    Ok(Some(Expr { ty: Type::Record(fields.collect()), ..call.with_args(args) }))
}

/// Implements `(r).name`, by the field's position, which is a constant that counts from 0.
#[scalar(
    "record_field(record, int4) -> any",
    specialize = with_field_type, example("record_field(row_constructor(1, 'a'), 1)", "a")
)]
fn record_field(record: Datum<'_>, position: i32) -> Option<ValueRef<'_>> {
    record::fields(record.value.as_bytes()?).nth(position as usize)
}

fn with_field_type(call: &Expr, _: &Context) -> Result<Option<Expr>> {
    let field = match (&call.args[0].ty, call.args[1].as_literal()) {
        (Type::Record(fields), Some(&Value::I32(position))) => fields.get(position as usize),
        _ => None,
    };
    let field =
        field.ok_or_else(|| Error::new(SqlState::UNDEFINED_COLUMN, "could not identify the record's column"))?;
    Ok(Some(Expr { ty: if field.ty == Type::Unknown { Type::Text } else { field.ty.clone() }, ..call.clone() }))
}
