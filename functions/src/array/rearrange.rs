//! Reordering and shortening an array along its first dimension, whose items may be whole subarrays.

use std::cmp::Ordering;

use tarn_macros::scalar;
use tarn_types::array::{Array, ArrayBuilder, Dimension};
use tarn_types::{Error, Result, SqlState, ValueRef, key};

use super::subscript_error;
use crate::declare::List;
use crate::resolve::is_comparable;

type Item<'i, 'a> = &'i [ValueRef<'a>];

fn rearrange(array: Array, out: &mut ArrayBuilder, arrange: impl FnOnce(&mut Vec<Item>)) -> Result<()> {
    rearrange_from(array.outermost().map_or(1, |dimension| dimension.lower), array, out, arrange)
}

/// Writes the items that `arrange` leaves, with subscripts from `lower`.
fn rearrange_from(
    lower: i32,
    array: Array,
    out: &mut ArrayBuilder,
    arrange: impl FnOnce(&mut Vec<Item>),
) -> Result<()> {
    let Some(outermost) = array.outermost() else { return Ok(()) };
    let elements: Vec<ValueRef> = array.elements().collect();
    let mut items: Vec<Item> = elements.chunks(elements.len() / outermost.len).collect();
    arrange(&mut items);
    items.iter().copied().flatten().for_each(|&element| out.push(element));
    out.shape([Dimension { len: items.len(), lower }].into_iter().chain(array.dimensions().skip(1)))
}

fn item_count(array: Array) -> usize {
    array.outermost().map_or(0, |dimension| dimension.len)
}

/// Reverses the first dimension.
#[scalar("array_reverse(anyarray) -> anyarray", example("array_reverse('{{1,2},{3,4}}'::int4[])", "{{3,4},{1,2}}"))]
fn array_reverse(array: Array, out: &mut ArrayBuilder) -> Result<()> {
    rearrange(array, out, |items| items.reverse())
}

/// Sorts the first dimension, in descending order if the second argument is true.
#[scalar(
    "array_sort(anyarray) -> anyarray",
    "array_sort(anyarray, bool) -> anyarray",
    example("array_sort('{2,NULL,1}'::int4[])", "{1,2,NULL}")
)]
fn array_sort(list: List, #[default(false)] descending: bool, out: &mut ArrayBuilder) -> Result<()> {
    array_sort_nulls(list, descending, descending, out)
}

/// Sorts the first dimension, in descending order or not, and with NULLs first or not.
#[scalar(
    "array_sort(anyarray, bool, bool) -> anyarray",
    example("array_sort('{1,NULL,2}'::int4[], true, false)", "{2,1,NULL}")
)]
fn array_sort_nulls(list: List, descending: bool, nulls_first: bool, out: &mut ArrayBuilder) -> Result<()> {
    if !is_comparable(list.element) && item_count(list.array) > 1 {
        let message = format!("could not identify a comparison function for type {}", list.element);
        return Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, message));
    }
    // A subarray is never NULL itself, whatever its elements are.
    let is_null = |item: Item| list.array.dimensions().len() == 1 && item[0].is_null();
    let compare = |a: &Item, b: &Item| {
        let mut orders = a.iter().zip(*b).map(|(&a, &b)| key::compare(list.element, a, b));
        let order = orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal);
        let reverses = if is_null(a) || is_null(b) { nulls_first } else { descending };
        if reverses { order.reverse() } else { order }
    };
    rearrange(list.array, out, |items| items.sort_by(compare))
}

/// Shuffles the first dimension.
#[scalar(
    "array_shuffle(anyarray) -> anyarray",
    volatile,
    example("array_sort(array_shuffle('{1,2}'::int4[]))", "{1,2}")
)]
fn array_shuffle(array: Array, out: &mut ArrayBuilder) -> Result<()> {
    rearrange(array, out, |items| fastrand::shuffle(items))
}

/// Picks so many items of the first dimension at random.
#[scalar("array_sample(anyarray, int4) -> anyarray", volatile, example("array_sample('{7,7,7}'::int4[], 2)", "{7,7}"))]
fn array_sample(array: Array, count: i32, out: &mut ArrayBuilder) -> Result<()> {
    let most = item_count(array);
    let Some(count) = usize::try_from(count).ok().filter(|&count| count <= most) else {
        return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("sample size must be between 0 and {most}")));
    };
    rearrange_from(1, array, out, |items| {
        fastrand::shuffle(items);
        items.truncate(count);
    })
}

/// Removes so many items from the end of the first dimension.
#[scalar("trim_array(anyarray, int4) -> anyarray", example("trim_array('{1,2,3}'::int4[], 2)", "{1}"))]
fn trim_array(array: Array, count: i32, out: &mut ArrayBuilder) -> Result<()> {
    let most = item_count(array);
    let Some(kept) = usize::try_from(count).ok().and_then(|count| most.checked_sub(count)) else {
        return Err(subscript_error(format!("number of elements to trim must be between 0 and {most}")));
    };
    array.elements().take(array.len() / most.max(1) * kept).for_each(|element| out.push(element));
    out.shape([kept].into_iter().chain(array.dimensions().skip(1).map(|inner| inner.len)).map(Dimension::new))
}
