//! The dimensions of an array, and its elements and subscripts as rows.

use std::fmt::Write;

use tarn_macros::{scalar, table};
use tarn_types::ValueRef;
use tarn_types::array::{Array, Dimension};

use crate::declare::Rows;

fn dimension(array: Array, number: i32) -> Option<Dimension> {
    array.dimensions().nth(usize::try_from(number).ok()?.checked_sub(1)?)
}

/// Counts the elements, over all dimensions.
#[scalar("cardinality(anyarray) -> int4", example("cardinality('{{1,2},{3,4}}'::int4[])", "4"))]
fn cardinality(array: Array) -> i32 {
    array.len() as i32
}

/// Counts the dimensions. An empty array has none, and gives NULL.
#[scalar("array_ndims(anyarray) -> int4", example("array_ndims('{{1,2}}'::int4[])", "2"))]
fn array_ndims(array: Array) -> Option<i32> {
    (!array.is_empty()).then(|| array.dimensions().len() as i32)
}

/// Gives the bounds of every dimension as text.
#[scalar("array_dims(anyarray) -> text", example("array_dims('{{1,2}}'::int4[])", "[1:1][1:2]"))]
fn array_dims(array: Array, out: &mut String) -> Option<()> {
    array.outermost()?;
    array.dimensions().try_for_each(|dimension| write!(out, "[{}:{}]", dimension.lower, dimension.upper()).ok())
}

/// Gives the length of a dimension.
#[scalar("array_length(anyarray, int4) -> int4", example("array_length('{{1,2,3}}'::int4[], 2)", "3"))]
fn array_length(array: Array, number: i32) -> Option<i32> {
    Some(dimension(array, number)?.len as i32)
}

/// Gives the first subscript of a dimension.
#[scalar("array_lower(anyarray, int4) -> int4", example("array_lower('[0:1]={7,8}'::int4[], 1)", "0"))]
fn array_lower(array: Array, number: i32) -> Option<i32> {
    Some(dimension(array, number)?.lower)
}

/// Gives the last subscript of a dimension.
#[scalar("array_upper(anyarray, int4) -> int4", example("array_upper('[0:1]={7,8}'::int4[], 1)", "1"))]
fn array_upper(array: Array, number: i32) -> Option<i32> {
    Some(dimension(array, number)?.upper())
}

/// Gives a row for each element.
#[table("unnest(anyarray) -> anyelement", example("sum(x) FROM unnest('{{1,2},{3,4}}'::int4[]) x", "10"))]
fn unnest(array: Array, out: &mut Rows) {
    array.elements().for_each(|element| out.push(element));
}

/// Gives a row for each subscript of a dimension, from the last to the first if the third argument is true.
#[table(
    "generate_subscripts(anyarray, int4) -> int4",
    "generate_subscripts(anyarray, int4, bool) -> int4",
    example("* FROM generate_subscripts('[5:5]={a}'::text[], 1)", "5")
)]
fn generate_subscripts(array: Array, number: i32, #[default(false)] reverse: bool, out: &mut Rows) -> Option<()> {
    let dimension = dimension(array, number)?;
    for step in 0..dimension.len as i32 {
        out.push(ValueRef::I32(if reverse { dimension.upper() - step } else { dimension.lower + step }));
    }
    Some(())
}
