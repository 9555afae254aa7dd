//! Finding values in arrays.

use tarn_macros::scalar;
use tarn_types::array::{Array, ArrayBuilder, Dimension};
use tarn_types::{Error, Result, ValueRef, key, size};

use super::{needs_equality, null_error, sole_dimension, subscript_error};
use crate::declare::List;

/// Here a NULL equals a NULL.
fn same(list: List, a: ValueRef, b: ValueRef) -> bool {
    key::compare(list.element, a, b).is_eq()
}

/// Tells for each of the `wanted` elements whether the list has it. Here a NULL equals nothing.
fn found<'a>(list: List<'a>, wanted: Array<'a>) -> impl Iterator<Item = bool> {
    /// For more elements than this, sorting the list costs less than going through it for each.
    const FEW: usize = 32;
    let order = move |a: &ValueRef, b: &ValueRef| key::compare(list.element, *a, *b);
    let sorted = wanted.elements().nth(FEW).map(|_| {
        let mut elements: Vec<_> = list.array.elements().filter(|element| !element.is_null()).collect();
        elements.sort_unstable_by(order);
        elements
    });
    wanted.elements().map(move |value| match &sorted {
        _ if value.is_null() => false,
        Some(sorted) => sorted.binary_search_by(|element| order(element, &value)).is_ok(),
        None => list.array.elements().any(|element| same(list, element, value)),
    })
}

/// Tests whether every element of the second array is in the first.
#[scalar("@>(anyarray, anyarray) -> bool", specialize = needs_equality, example("'{1,4,3}'::int4[] @> '{3,1,3}'", "t"))]
fn contains(whole: List, part: Array) -> bool {
    found(whole, part).all(|is_found| is_found)
}

/// Tests whether every element of the first array is in the second.
#[scalar("<@(anyarray, anyarray) -> bool", specialize = needs_equality, example("'{2,2}'::int4[] <@ '{1,2}'", "t"))]
fn is_contained(part: Array, whole: List) -> bool {
    contains(whole, part)
}

/// Tests whether the arrays have an element in common.
#[scalar("&&(anyarray, anyarray) -> bool", specialize = needs_equality, example("'{1,4}'::int4[] && '{2,1}'", "t"))]
fn overlaps(left: List, right: Array) -> bool {
    found(left, right).any(|is_found| is_found)
}

fn positions<'a>(list: List<'a>, value: ValueRef<'a>) -> Result<impl Iterator<Item = i32>> {
    let dimension =
        sole_dimension(list.array, || Error::unsupported("searching for elements in multidimensional arrays"))?;
    let numbered = (dimension.lower..=dimension.upper()).zip(list.array.elements());
    Ok(numbered.filter(move |&(_, element)| same(list, element, value)).map(|(subscript, _)| subscript))
}

/// Gives the subscript of the first element that equals a value, which may be NULL, starting at the third argument.
#[scalar(
    "array_position(anycompatiblearray, anycompatible) -> int4",
    "array_position(anycompatiblearray, anycompatible, int4) -> int4",
    specialize = needs_equality, example("array_position('{a,b,a}'::text[], 'a', 2)", "3")
)]
fn array_position(list: List, value: ValueRef, #[default(Some(i32::MIN))] start: Option<i32>) -> Result<Option<i32>> {
    if list.array.is_empty() {
        return Ok(None);
    }
    let start = start.ok_or_else(|| null_error("initial position must not be null"))?;
    Ok(positions(list, value)?.find(|&subscript| subscript >= start))
}

/// Gives the subscripts of all the elements that equal a value, which may be NULL.
#[scalar(
    "array_positions(anycompatiblearray, anycompatible) -> int4[]",
    specialize = needs_equality, example("array_positions('{a,b,a}'::text[], 'a')", "{1,3}")
)]
fn array_positions(list: List, value: ValueRef, out: &mut ArrayBuilder) -> Result<()> {
    positions(list, value)?.for_each(|subscript| out.push(ValueRef::I32(subscript)));
    Ok(())
}

/// Removes the elements that equal a value, which may be NULL.
#[scalar(
    "array_remove(anycompatiblearray, anycompatible) -> anycompatiblearray",
    specialize = needs_equality, example("array_remove('{1,2,3,2}', 2)", "{1,3}")
)]
fn array_remove(list: List, value: ValueRef, out: &mut ArrayBuilder) -> Result<()> {
    let dimension =
        sole_dimension(list.array, || Error::unsupported("removing elements from multidimensional arrays"))?;
    list.array.elements().filter(|&element| !same(list, element, value)).for_each(|element| out.push(element));
    out.shape([Dimension { len: out.len(), ..dimension }])
}

/// Replaces the elements that equal the second argument, which may be NULL, with the third.
#[scalar(
    "array_replace(anycompatiblearray, anycompatible, anycompatible) -> anycompatiblearray",
    specialize = needs_equality, example("array_replace('{1,NULL}', NULL, 0)", "{1,0}")
)]
fn array_replace(list: List, old: ValueRef, new: ValueRef, out: &mut ArrayBuilder) -> Result<()> {
    let mut added = 0;
    for element in list.array.elements() {
        let element = if same(list, element, old) { new } else { element };
        added += element.as_bytes().map_or(0, <[u8]>::len);
        size::check_value(added)?;
        out.push(element);
    }
    out.shape(list.array.dimensions())
}

/// Gives the number of the bucket that holds a value, where the array has the buckets' lower bounds in order.
#[scalar(
    "width_bucket(anycompatible, anycompatiblearray) -> int4",
    specialize = needs_equality, example("width_bucket(7, '{1,5,10}')", "2")
)]
fn width_bucket(value: ValueRef, bounds: List) -> Result<Option<i32>> {
    if value.is_null() {
        return Ok(None);
    }
    sole_dimension(bounds.array, || subscript_error("thresholds must be one-dimensional array"))?;
    let thresholds: Vec<ValueRef> = bounds.array.elements().collect();
    if thresholds.contains(&ValueRef::Null) {
        return Err(null_error("thresholds array must not contain NULLs"));
    }
    Ok(Some(thresholds.partition_point(|&bound| key::compare(bounds.element, bound, value).is_le()) as i32))
}
