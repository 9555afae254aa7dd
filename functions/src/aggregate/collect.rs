//! Aggregates that put all their values into one array, string or JSON value.

use tarn_expr::{Accumulator, AggregateCall, Context};
use tarn_macros::aggregate;
use tarn_types::array::{self, Array, ArrayBuilder};
use tarn_types::{Result, Type, Value, jsonb, record, text};

use super::reducer::gather;
use crate::array::{null_error, stack, subscript_error};
use crate::declare::Datum;
use crate::json::{Flavor, MemberRules, Writer, pairs};

/// Makes an array of the values, NULLs included.
#[aggregate(
    "array_agg(anynonarray) -> anyarray",
    ordered,
    example("array_agg(x ORDER BY x) FROM (VALUES (2), (NULL), (1)) t(x)", "{1,2,NULL}")
)]
fn array_agg(call: &AggregateCall) -> Box<dyn Accumulator> {
    gather(call, 0, |values| Ok(array::build(values)))
}

/// Makes arrays of equal dimensions into one with a dimension more.
#[aggregate(
    "array_agg(anyarray) -> anyarray",
    ordered,
    example("array_agg('{1,2}'::int4[]) FROM (VALUES (1), (2)) t", "{{1,2},{1,2}}")
)]
fn array_agg_arrays(call: &AggregateCall) -> Box<dyn Accumulator> {
    gather(call, 0, |values| {
        let arrays = values.map(|value| match value.as_bytes().map(Array::new) {
            None => Err(null_error("cannot accumulate null arrays")),
            Some(array) if array.is_empty() => Err(subscript_error("cannot accumulate empty arrays")),
            Some(array) => Ok(array),
        });
        let mut builder = ArrayBuilder::new();
        stack(arrays.collect::<Result<Vec<_>>>()?.into_iter(), &mut builder)?;
        Ok(Value::Bytes(builder.finish().into()))
    })
}

/// Joins the values that are not NULL, with the second argument before each but the first.
#[aggregate(
    "string_agg(text, text) -> text",
    "string_agg(bytea, bytea) -> bytea",
    ordered,
    example("string_agg(x, '-' ORDER BY x) FROM (VALUES ('b'), (NULL), ('a')) t(x)", "a-b")
)]
fn string_agg(call: &AggregateCall) -> Box<dyn Accumulator> {
    gather(call, 0, |values| {
        let mut parts = pairs(values).filter_map(|(value, delimiter)| Some((value.as_bytes()?, delimiter.as_bytes())));
        let Some((first, _)) = parts.next() else { return Ok(Value::Null) };
        let mut joined = first.to_vec();
        for (part, delimiter) in parts {
            joined.extend_from_slice(delimiter.unwrap_or_default());
            joined.extend_from_slice(part);
        }
        Ok(Value::Bytes(joined.into()))
    })
}

/// An aggregate whose result is the JSON text that `write` makes of its rows' values.
fn json(
    call: &AggregateCall,
    context: &Context,
    write: impl Fn(&mut Writer, record::Fields) -> Result<()> + Send + 'static,
) -> Result<Box<dyn Accumulator>> {
    let (zone, flavor) = (context.time_zone.clone(), if call.ty == Type::Json { Flavor::Json } else { Flavor::Jsonb });
    Ok(gather(call, 0, move |values| {
        let mut out = Vec::new();
        write(&mut Writer { zone: &zone, flavor, out: &mut out }, values)?;
        Ok(Value::Bytes(if flavor == Flavor::Json { out } else { jsonb::parse(text::from_utf8(&out)?)? }.into()))
    }))
}

/// Makes a JSON array of the values. The strict forms leave out NULLs.
#[aggregate(
    "json_agg(any) -> json",
    "json_agg_strict(any) -> json",
    "jsonb_agg(any) -> jsonb",
    "jsonb_agg_strict(any) -> jsonb",
    ordered,
    example("json_agg(x ORDER BY x) FROM (VALUES (1), (NULL)) t(x)", "[1, null]")
)]
fn json_agg(call: &AggregateCall, context: &Context) -> Result<Box<dyn Accumulator>> {
    let (ty, is_strict) = (call.args[0].ty.clone(), call.function.name.ends_with("_strict"));
    let is_structured = matches!(ty, Type::Array(_) | Type::Record(_));
    json(call, context, move |writer, values| {
        writer.push("[");
        for (index, value) in values.filter(|value| !(is_strict && value.is_null())).enumerate() {
            if index > 0 {
                writer.push(if is_structured && !value.is_null() { ", \n " } else { ", " });
            }
            writer.value(Datum { ty: &ty, value });
        }
        writer.push("]");
        Ok(())
    })
}

/// Makes a JSON object of keys and values. The strict forms leave out NULL values, and the unique ones refuse a key
/// that comes twice.
#[aggregate(
    "json_object_agg(any, any) -> json",
    "json_object_agg_strict(any, any) -> json",
    "json_object_agg_unique(any, any) -> json",
    "json_object_agg_unique_strict(any, any) -> json",
    "jsonb_object_agg(any, any) -> jsonb",
    "jsonb_object_agg_strict(any, any) -> jsonb",
    "jsonb_object_agg_unique(any, any) -> jsonb",
    "jsonb_object_agg_unique_strict(any, any) -> jsonb",
    ordered,
    example("jsonb_object_agg(k, v) FROM (VALUES ('b', 1), ('a', 2)) t(k, v)", r#"{"a": 2, "b": 1}"#)
)]
fn json_object_agg(call: &AggregateCall, context: &Context) -> Result<Box<dyn Accumulator>> {
    let (key_type, value_type) = (call.args[0].ty.clone(), call.args[1].ty.clone());
    let name = call.function.name;
    let rules = MemberRules { drops_nulls: name.ends_with("_strict"), is_unique: name.contains("_unique") };
    json(call, context, move |writer, values| {
        let members =
            pairs(values).map(|(key, value)| (Datum { ty: &key_type, value: key }, Datum { ty: &value_type, value }));
        writer.push("{ ");
        writer.members(members, rules)?;
        writer.push(" }");
        Ok(())
    })
}
