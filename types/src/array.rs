//! Arrays. The stored form is the number of dimensions, the length and lower bound of each, and then the elements in
//! row-major order, laid out like the fields of a [`record`]. An empty array has no dimensions.

use crate::{Error, Result, SqlState, Value, ValueRef, record};

/// The most dimensions of an array.
pub const MAX_DIMENSIONS: usize = 6;
/// The most elements of an array, as in PostgreSQL.
const MAX_ELEMENTS: usize = (1 << 27) - 1;

/// The range of one subscript.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dimension {
    pub len: usize,
    pub lower: i32,
}

impl Dimension {
    const BYTES: usize = 8;

    /// Subscripts from 1 to `len`.
    pub fn new(len: usize) -> Self {
        Self { len, lower: 1 }
    }

    /// Subscripts from `lower` to `upper`, or none if `upper` is less.
    pub fn between(lower: i32, upper: i32) -> Self {
        Self { len: (i64::from(upper) - i64::from(lower) + 1).max(0) as usize, lower }
    }

    /// The last subscript.
    pub fn upper(self) -> i32 {
        self.lower + (self.len as i32 - 1)
    }

    fn encode(self) -> [u8; Self::BYTES] {
        bytemuck::cast([self.len as i32, self.lower])
    }

    fn decode(bytes: &[u8; Self::BYTES]) -> Self {
        let [len, lower]: [i32; 2] = bytemuck::cast(*bytes);
        Self { len: len as usize, lower }
    }
}

/// An array, read in place.
#[derive(Clone, Copy, Debug)]
pub struct Array<'a> {
    dimensions: &'a [[u8; Dimension::BYTES]],
    elements: &'a [u8],
}

impl<'a> Array<'a> {
    /// Views bytes that an [`ArrayBuilder`] made. No bytes at all, as in the slot of a NULL, read as an empty array.
    pub fn new(bytes: &'a [u8]) -> Self {
        let (&count, rest) = bytes.split_first().unwrap_or((&0, &[]));
        let (dimensions, elements) = rest.split_at(usize::from(count) * Dimension::BYTES);
        Self { dimensions: dimensions.as_chunks().0, elements }
    }

    /// From the outermost in.
    pub fn dimensions(self) -> impl ExactSizeIterator<Item = Dimension> + Clone {
        self.dimensions.iter().map(Dimension::decode)
    }

    /// The number of elements, over all dimensions.
    pub fn len(self) -> usize {
        if self.is_empty() { 0 } else { self.dimensions().map(|dimension| dimension.len).product() }
    }

    pub fn is_empty(self) -> bool {
        self.dimensions.is_empty()
    }

    /// All elements, with the last subscript varying fastest.
    pub fn elements(self) -> record::Fields<'a> {
        record::fields(self.elements)
    }

    /// The first dimension, unless the array is empty.
    pub fn outermost(self) -> Option<Dimension> {
        self.dimensions().next()
    }

    /// The element at these subscripts, or NULL if there is none.
    pub fn get(self, subscripts: &[i32]) -> ValueRef<'a> {
        let position = position(self.dimensions(), subscripts).filter(|_| subscripts.len() == self.dimensions.len());
        position.and_then(|position| self.elements().nth(position)).unwrap_or(ValueRef::Null)
    }
}

/// Which element has these subscripts in an array of these dimensions, counting from 0.
pub fn position(dimensions: impl IntoIterator<Item = Dimension>, subscripts: &[i32]) -> Option<usize> {
    dimensions.into_iter().zip(subscripts).try_fold(0, |position, (dimension, &subscript)| {
        let inside = (dimension.lower..=dimension.upper()).contains(&subscript);
        inside.then(|| position * dimension.len + subscript.abs_diff(dimension.lower) as usize)
    })
}

/// The one-dimensional array of these elements.
pub fn build<'a>(elements: impl IntoIterator<Item = impl Into<ValueRef<'a>>>) -> Value {
    let mut builder = ArrayBuilder::new();
    elements.into_iter().for_each(|element| builder.push(element));
    Value::Bytes(builder.finish().into())
}

/// Collects elements into an array. Finishing one leaves the builder ready for the next.
#[derive(Clone, Debug, Default)]
pub struct ArrayBuilder {
    elements: Vec<u8>,
    len: usize,
    /// Empty unless [`Self::shape`] gave them.
    dimensions: Vec<Dimension>,
    finished: Vec<u8>,
}

impl ArrayBuilder {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn push<'a>(&mut self, element: impl Into<ValueRef<'a>>) {
        record::push(element.into(), &mut self.elements);
        self.len += 1;
    }

    /// Appends every element of `array`.
    pub fn extend(&mut self, array: Array) {
        self.elements.extend_from_slice(array.elements);
        self.len += array.len();
    }

    /// Arranges the elements that were pushed in dimensions that hold exactly so many.
    pub fn shape(&mut self, dimensions: impl IntoIterator<Item = Dimension>) -> Result<()> {
        self.dimensions.extend(dimensions);
        if element_count(&self.dimensions)? != self.len {
            return Err(Error::internal("array dimensions do not match its elements"));
        }
        Ok(())
    }

    /// The stored form. Unless it was given a [`Self::shape`], the array has one dimension, with subscripts from 1.
    pub fn finish(&mut self) -> &[u8] {
        match std::mem::take(&mut self.len) {
            0 => self.dimensions.clear(),
            len if self.dimensions.is_empty() => self.dimensions.push(Dimension::new(len)),
            _ => {}
        }
        self.finished.clear();
        self.finished.push(self.dimensions.len() as u8);
        self.finished.extend(self.dimensions.drain(..).flat_map(Dimension::encode));
        self.finished.append(&mut self.elements);
        &self.finished
    }
}

/// How many elements an array of these dimensions has, if there can be such an array.
pub fn element_count(dimensions: &[Dimension]) -> Result<usize> {
    check_dimension_count(dimensions.len())?;
    let count = dimensions.iter().fold(dimensions.len().min(1), |count, dimension| count.saturating_mul(dimension.len));
    if count > MAX_ELEMENTS {
        return Err(limit(format!("array size exceeds the maximum allowed ({MAX_ELEMENTS})")));
    }
    match dimensions.iter().find(|dimension| dimension.lower.checked_add_unsigned(dimension.len as u32).is_none()) {
        Some(dimension) => Err(limit(format!("array lower bound is too large: {}", dimension.lower))),
        None => Ok(count),
    }
}

pub fn check_dimension_count(count: usize) -> Result<()> {
    if count > MAX_DIMENSIONS {
        return Err(limit(format!("number of array dimensions exceeds the maximum allowed ({MAX_DIMENSIONS})")));
    }
    Ok(())
}

fn limit(message: String) -> Error {
    Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message)
}
