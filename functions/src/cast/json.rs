//! Casts to `json` and `jsonb`, and from a `jsonb` scalar, where JSON's null becomes SQL's.

use tarn_expr::{Context, Expr, Kernel};
use tarn_macros::{kernel, scalar};
use tarn_types::jsonb::{self, JsonText, Jsonb, JsonbBuilder, Node};
use tarn_types::numeric::Numeric;
use tarn_types::{Error, Result, SqlState};

use super::decimal::numeric_to_float4;
use crate::declare::boxed;
use crate::math::Integer;

/// A `json` value is its text, so the vector is only checked.
#[kernel("cast(text) -> json", "cast(varchar) -> json", can_fail, example("'[1,  2]'::text::json", "[1,  2]"))]
fn text_to_json(_: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    boxed(|args, len| {
        let texts = args[0].strings().texts()?;
        (0..len).try_for_each(|row| jsonb::validate(texts.get(row)))?;
        Ok(args[0].clone())
    })
}

#[scalar("cast(text) -> jsonb", "cast(varchar) -> jsonb", example("'[1,  2]'::text::jsonb", "[1, 2]"))]
fn text_to_jsonb(text: &str, out: &mut JsonbBuilder) -> Result<()> {
    out.json(text)
}

#[scalar("cast(json) -> jsonb", assignment)]
fn json_to_jsonb(value: JsonText, out: &mut JsonbBuilder) -> Result<()> {
    out.json(value.as_str())
}

#[scalar("cast(jsonb) -> json", assignment)]
fn jsonb_to_json(value: Jsonb, out: &mut Vec<u8>) {
    value.write(out);
}

#[cold]
fn mismatch(value: Jsonb, target: &str) -> Error {
    let found = if let Node::Number(_) = value.node() { "numeric" } else { value.kind().name() };
    Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("cannot cast jsonb {found} to type {target}"))
}

fn number(value: Jsonb, target: &str) -> Result<Option<Numeric>> {
    match value.node() {
        Node::Null => Ok(None),
        Node::Number(number) => Ok(Some(number)),
        _ => Err(mismatch(value, target)),
    }
}

#[scalar("cast(jsonb) -> bool", example("'true'::jsonb::bool", "t"))]
fn to_bool(value: Jsonb) -> Result<Option<bool>> {
    match value.node() {
        Node::Null => Ok(None),
        Node::Bool(value) => Ok(Some(value)),
        _ => Err(mismatch(value, "boolean")),
    }
}

#[scalar("cast(jsonb) -> numeric", example("'1.50'::jsonb::numeric", "1.50"))]
fn to_numeric(value: Jsonb) -> Result<Option<Numeric>> {
    number(value, "numeric")
}

#[scalar("cast(jsonb) -> int2", "cast(jsonb) -> int4", "cast(jsonb) -> int8", example("'1.5'::jsonb::int4", "2"))]
fn to_integer<T: Integer>(value: Jsonb) -> Result<Option<T>> {
    number(value, T::NAME)?.map(|number| number.to_integer(T::NAME)).transpose()
}

#[scalar("cast(jsonb) -> float4", example("'1.1'::jsonb::float4", "1.1"))]
fn to_float4(value: Jsonb) -> Result<Option<f32>> {
    number(value, "real")?.map(|number| numeric_to_float4(&number)).transpose()
}

#[scalar("cast(jsonb) -> float8", example("'1.1'::jsonb::float8", "1.1"))]
fn to_float8(value: Jsonb) -> Result<Option<f64>> {
    number(value, "double precision")?.map(|number| number.to_f64()).transpose()
}
