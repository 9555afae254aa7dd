//! Reading and assigning through subscripts. A slice has two bounds for each dimension, and one that is left out is
//! passed as the least or the greatest integer.

use tarn_macros::scalar;
use tarn_types::array::{self, Array, ArrayBuilder, Dimension};
use tarn_types::{Result, ValueRef};

use super::{null_error, subscript_error};
use crate::declare::Variadic;

fn integers(subscripts: Variadic) -> Option<Vec<i32>> {
    subscripts.map(|subscript| subscript?.value.as_i32()).collect()
}

/// Calls `visit` with the subscripts of each element of an array of these dimensions, in order.
fn for_each_subscript(dimensions: &[Dimension], mut visit: impl FnMut(&[i32])) {
    let mut subscripts: Vec<i32> = dimensions.iter().map(|dimension| dimension.lower).collect();
    for _ in 0..dimensions.iter().map(|dimension| dimension.len).product() {
        visit(&subscripts);
        for (subscript, dimension) in subscripts.iter_mut().zip(dimensions).rev() {
            if *subscript < dimension.upper() {
                *subscript += 1;
                break;
            }
            *subscript = dimension.lower;
        }
    }
}

/// Implements `a[i]`, which is NULL where there is no such element.
#[scalar(
    "array_subscript(anyarray, variadic int4) -> anyelement",
    example("array_subscript('{{1,2}}'::int4[], 1, 2)", "2")
)]
fn array_subscript<'a>(array: Array<'a>, subscripts: Variadic) -> Option<ValueRef<'a>> {
    Some(array.get(&integers(subscripts)?))
}

/// Implements `a[i:j]`, which gives the part of the slice that is inside the array, with subscripts from 1.
#[scalar("array_slice(anyarray, variadic int4) -> anyarray", example("array_slice('{1,2,3}'::int4[], 2, 9)", "{2,3}"))]
fn array_slice(array: Array, bounds: Variadic, out: &mut ArrayBuilder) -> Result<Option<()>> {
    let Some(bounds) = integers(bounds) else { return Ok(None) };
    let bounds = bounds.as_chunks::<2>().0;
    if bounds.len() > array.dimensions().len() || array.is_empty() {
        return Ok(Some(()));
    }
    let bounds = bounds.iter().chain(std::iter::repeat(&[i32::MIN, i32::MAX]));
    let clip = |(whole, &[lower, upper]): (Dimension, &[i32; 2])| {
        Dimension::between(whole.lower.max(lower), whole.upper().min(upper))
    };
    let slice: Vec<Dimension> = array.dimensions().zip(bounds).map(clip).collect();
    let elements: Vec<ValueRef> = array.elements().collect();
    for_each_subscript(&slice, |subscripts| {
        out.push(array::position(array.dimensions(), subscripts).map(|at| elements[at]))
    });
    out.shape(slice.iter().map(|dimension| Dimension::new(dimension.len))).map(Some)
}

fn assigned_subscripts(subscripts: Variadic) -> Result<Vec<i32>> {
    integers(subscripts).ok_or_else(|| null_error("array subscript in assignment must not be null"))
}

/// Implements `SET a[i] = value`. A one-dimensional array grows to reach the subscript.
#[scalar(
    "array_assign(anyarray, anyelement, variadic int4) -> anyarray",
    example("array_assign('{1}'::int4[], 3, 3)", "{1,NULL,3}")
)]
fn array_assign(array: Option<Array>, value: ValueRef, subscripts: Variadic, out: &mut ArrayBuilder) -> Result<()> {
    let array = array.unwrap_or(Array::new(&[]));
    let place: Vec<_> = assigned_subscripts(subscripts)?.into_iter().map(|lower| Dimension { len: 1, lower }).collect();
    overwrite(array, &place, [value].into_iter(), out)
}

/// Implements `SET a[i:j] = values`. A one-dimensional array grows to reach the slice.
#[scalar(
    "array_assign_slice(anyarray, anyarray, variadic int4) -> anyarray",
    example("array_assign_slice('{1,2}'::int4[], '{8,9}', 2, 3)", "{1,8,9}")
)]
fn array_assign_slice(
    array: Option<Array>,
    values: Option<Array>,
    bounds: Variadic,
    out: &mut ArrayBuilder,
) -> Result<Option<()>> {
    let bounds = assigned_subscripts(bounds)?;
    if bounds.is_empty() || bounds.len() % 2 != 0 {
        return Err(subscript_error("wrong number of array subscripts"));
    }
    let Some(values) = values else {
        return array.map(|unchanged| copy(unchanged, out)).transpose();
    };
    let array = array.unwrap_or(Array::new(&[]));
    let slice = assigned_slice(array, bounds.as_chunks().0)?;
    if values.len() < array::element_count(&slice)? {
        return Err(subscript_error("source array too small"));
    }
    overwrite(array, &slice, values.elements(), out).map(Some)
}

fn copy(array: Array, out: &mut ArrayBuilder) -> Result<()> {
    out.extend(array);
    out.shape(array.dimensions())
}

/// Takes the bounds and the dimensions that are left out from the array.
fn assigned_slice(array: Array, bounds: &[[i32; 2]]) -> Result<Vec<Dimension>> {
    let mut own = array.dimensions();
    let mut slice = Vec::new();
    for &[lower, upper] in bounds {
        let (lower, upper) = match own.next() {
            Some(own) => {
                (if lower == i32::MIN { own.lower } else { lower }, if upper == i32::MAX { own.upper() } else { upper })
            }
            None if lower == i32::MIN || upper == i32::MAX => {
                return Err(subscript_error("array slice subscript must provide both boundaries"));
            }
            None => (lower, upper),
        };
        if upper < lower {
            return Err(subscript_error("upper bound cannot be less than lower bound"));
        }
        slice.push(Dimension::between(lower, upper));
    }
    slice.extend(own);
    Ok(slice)
}

/// Writes `array` with `values` in the place of `slice`.
fn overwrite<'a>(
    array: Array<'a>,
    slice: &[Dimension],
    mut values: impl Iterator<Item = ValueRef<'a>>,
    out: &mut ArrayBuilder,
) -> Result<()> {
    array::element_count(slice)?;
    let dimensions = grown(array, slice)?;
    // Each NULL that fills a gap takes a byte.
    tarn_types::size::check_value(array::element_count(&dimensions)?)?;
    let mut old = array.elements();
    for_each_subscript(&dimensions, |subscripts| {
        let was_there = !array.is_empty() && array::position(array.dimensions(), subscripts).is_some();
        let old = if was_there { old.next() } else { None };
        out.push(if array::position(slice.iter().copied(), subscripts).is_some() { values.next() } else { old });
    });
    out.shape(dimensions)
}

/// The dimensions that hold both the array and the slice.
fn grown(array: Array, slice: &[Dimension]) -> Result<Vec<Dimension>> {
    if array.is_empty() {
        return Ok(slice.to_vec());
    }
    if slice.len() != array.dimensions().len() {
        return Err(subscript_error("wrong number of array subscripts"));
    }
    let cover = |(a, b): (Dimension, &Dimension)| Dimension::between(a.lower.min(b.lower), a.upper().max(b.upper()));
    let dimensions: Vec<Dimension> = array.dimensions().zip(slice).map(cover).collect();
    if dimensions.len() > 1 && !array.dimensions().eq(dimensions.iter().copied()) {
        return Err(subscript_error("array subscript out of range"));
    }
    Ok(dimensions)
}
