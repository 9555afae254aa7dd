//! Making arrays, and joining them.

use tarn_expr::{Coercion, Context, Expr, ScalarFunction, Syntax};
use tarn_macros::scalar;
use tarn_types::array::{self, Array, ArrayBuilder, Dimension};
use tarn_types::{Error, Result, SqlState, Type, ValueRef};

use super::{null_error, sole_dimension, subscript_error};
use crate::declare::{Variadic, boxed, call, specialized, sql};
use crate::resolve::cast;

/// Implements `ARRAY[…]`. Elements that are arrays themselves make an array with one more dimension.
#[scalar(
    "array_constructor() -> anycompatiblearray", "array_constructor(variadic any) -> anycompatiblearray",
    specialize = with_common_type, example("array_constructor(1, 2.5, NULL)", "{1,2.5,NULL}")
)]
fn array_constructor(#[default(Variadic::none())] elements: Variadic, out: &mut ArrayBuilder) {
    elements.for_each(|element| out.push(element));
}

fn with_common_type(tentative: &Expr, context: &Context) -> Result<Option<Expr>> {
    static STACK: ScalarFunction = ScalarFunction {
        strict: false,
        ..specialized("array_constructor", Syntax::Function, true, |_, _| {
            boxed(|args, len| {
                sql::write_arrays(len, |row, out| {
                    let parts = args.iter().map(|arg| ValueRef::at(arg, row).as_bytes().unwrap_or_default());
                    stack(parts.map(Array::new), out).map(Some)
                })
            })
        })
    };
    if tentative.args.is_empty() {
        return Err(Error::new(SqlState::INDETERMINATE_DATATYPE, "cannot determine type of empty array")
            .hint("Explicitly cast to the desired type, for example ARRAY[]::integer[]."));
    }
    let ty = crate::registry().common_type("ARRAY", &tentative.args)?;
    let args = tentative.args.iter().map(|arg| cast(arg.clone(), &ty, Coercion::Implicit, context));
    let args = args.collect::<Result<Vec<_>>>()?;
    Ok(Some(match ty {
        Type::Array(_) => call(&STACK, args, ty),
        _ => Expr { ty: Type::Array(ty.into()), ..tentative.with_args(args) },
    }))
}

/// Makes arrays of equal dimensions the elements of a new outermost one.
pub fn stack<'a>(parts: impl Iterator<Item = Array<'a>> + Clone, out: &mut ArrayBuilder) -> Result<()> {
    let Some(first) = parts.clone().next() else { return Ok(()) };
    let mut count = 0;
    for part in parts {
        if !part.dimensions().eq(first.dimensions()) {
            return Err(subscript_error(
                "multidimensional arrays must have array expressions with matching dimensions",
            ));
        }
        out.extend(part);
        count += 1;
    }
    if first.is_empty() { Ok(()) } else { out.shape([Dimension::new(count)].into_iter().chain(first.dimensions())) }
}

/// Makes an array of copies of a value, whose dimensions have the given lengths.
#[scalar("array_fill(anyelement, int4[]) -> anyarray", example("array_fill(7, '{2,1}')", "{{7},{7}}"))]
fn array_fill(value: ValueRef, lengths: Option<Array>, out: &mut ArrayBuilder) -> Result<()> {
    let lengths = numbers(lengths)?;
    fill(value, &lengths, &vec![1; lengths.len()], out)
}

/// Makes an array of copies of a value, whose dimensions have the given lengths and lower bounds.
#[scalar("array_fill(anyelement, int4[], int4[]) -> anyarray", example("array_fill(7, '{2}', '{0}')", "[0:1]={7,7}"))]
fn array_fill_from(
    value: ValueRef,
    lengths: Option<Array>,
    lowers: Option<Array>,
    out: &mut ArrayBuilder,
) -> Result<()> {
    fill(value, &numbers(lengths)?, &numbers(lowers)?, out)
}

fn numbers(array: Option<Array>) -> Result<Vec<i32>> {
    let array = array.ok_or_else(|| null_error("dimension array or low bound array cannot be null"))?;
    sole_dimension(array, || {
        subscript_error("wrong number of array subscripts").detail("Dimension array must be one dimensional.")
    })?;
    array.elements().map(|it| it.as_i32().ok_or_else(|| null_error("dimension values cannot be null"))).collect()
}

fn fill(value: ValueRef, lengths: &[i32], lowers: &[i32], out: &mut ArrayBuilder) -> Result<()> {
    if lengths.len() != lowers.len() {
        return Err(subscript_error("wrong number of array subscripts")
            .detail("Low bound array has different size than dimensions array."));
    }
    let dimensions: Vec<_> =
        lengths.iter().zip(lowers).map(|(&len, &lower)| Dimension { len: len as usize, lower }).collect();
    let count = array::element_count(&dimensions)?;
    let mut element = Vec::new();
    tarn_types::record::push(value, &mut element);
    tarn_types::size::check_value(count * element.len())?;
    (0..count).for_each(|_| out.push(value));
    out.shape(dimensions)
}

/// The dimension of a list that is about to get one more element.
fn lengthened(array: Option<Array>) -> Result<Dimension> {
    let dimension = sole_dimension(array.unwrap_or(Array::new(&[])), || {
        Error::new(SqlState::DATA_EXCEPTION, "argument must be empty or one-dimensional array")
    })?;
    Ok(Dimension { len: dimension.len + 1, ..dimension })
}

/// Adds an element at the end.
#[scalar(
    "array_append(anycompatiblearray, anycompatible) -> anycompatiblearray",
    "||(anycompatiblearray, anycompatible) -> anycompatiblearray",
    example("array_append('{1,2}', 3)", "{1,2,3}")
)]
fn array_append(array: Option<Array>, element: ValueRef, out: &mut ArrayBuilder) -> Result<()> {
    array.into_iter().for_each(|array| out.extend(array));
    out.push(element);
    out.shape([lengthened(array)?])
}

/// Adds an element at the start.
#[scalar(
    "array_prepend(anycompatible, anycompatiblearray) -> anycompatiblearray",
    "||(anycompatible, anycompatiblearray) -> anycompatiblearray",
    example("0 || '{1,2}'::int4[]", "{0,1,2}")
)]
fn array_prepend(element: ValueRef, array: Option<Array>, out: &mut ArrayBuilder) -> Result<()> {
    out.push(element);
    array.into_iter().for_each(|array| out.extend(array));
    out.shape([lengthened(array)?])
}

/// Joins two arrays along the first dimension. One may have a dimension less, and is then one item of the other.
#[scalar(
    "array_cat(anycompatiblearray, anycompatiblearray) -> anycompatiblearray",
    "||(anycompatiblearray, anycompatiblearray) -> anycompatiblearray",
    example("'{{1,2}}'::int4[] || '{3,4}'", "{{1,2},{3,4}}")
)]
fn array_cat(left: Option<Array>, right: Option<Array>, out: &mut ArrayBuilder) -> Result<Option<()>> {
    [left, right].into_iter().flatten().for_each(|array| out.extend(array));
    match (left, right) {
        (Some(left), Some(right)) if !left.is_empty() && !right.is_empty() => {
            out.shape(joined_dimensions(left, right)?).map(Some)
        }
        _ => {
            left.filter(|left| !left.is_empty()).or(right).or(left).map(|only| out.shape(only.dimensions())).transpose()
        }
    }
}

fn joined_dimensions(left: Array, right: Array) -> Result<Vec<Dimension>> {
    let (larger, other) =
        if right.dimensions().len() > left.dimensions().len() { (right, left) } else { (left, right) };
    let mut dimensions: Vec<Dimension> = larger.dimensions().collect();
    let mut item = other.dimensions();
    dimensions[0].len +=
        if item.len() == dimensions.len() { item.next().map_or(0, |outermost| outermost.len) } else { 1 };
    if !item.eq(dimensions[1..].iter().copied()) {
        return Err(subscript_error("cannot concatenate incompatible arrays")
            .detail("Arrays with differing dimensions are not compatible for concatenation."));
    }
    Ok(dimensions)
}
