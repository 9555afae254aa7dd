//! A flat vector: one slot per row, and a validity mask if any row is NULL.

use arrow_buffer::{ArrowNativeType, BooleanBuffer, NullBuffer, ScalarBuffer};

use super::{Strings, StringsBuilder};
use crate::interrupt::{STRETCH, checkpoint};
use crate::{Physical, Value};

/// The slots of a flat vector.
#[derive(Clone, Debug)]
pub enum Values {
    Bool(ScalarBuffer<u8>),
    I32(ScalarBuffer<i32>),
    I64(ScalarBuffer<i64>),
    I128(ScalarBuffer<i128>),
    F64(ScalarBuffer<f64>),
    Bytes(Strings),
}

/// Matches [`Values`], with one arm for all the fixed-width types and one for strings.
#[macro_export]
macro_rules! match_values {
    ($values:expr, $fixed:pat => $on_fixed:expr, $strings:pat => $on_strings:expr $(,)?) => {
        match $values {
            $crate::Values::Bool($fixed) => $on_fixed,
            $crate::Values::I32($fixed) => $on_fixed,
            $crate::Values::I64($fixed) => $on_fixed,
            $crate::Values::I128($fixed) => $on_fixed,
            $crate::Values::F64($fixed) => $on_fixed,
            $crate::Values::Bytes($strings) => $on_strings,
        }
    };
}

/// The Rust type of a fixed-width slot.
pub trait Native: ArrowNativeType {
    const PHYSICAL: Physical;

    fn wrap(buffer: ScalarBuffer<Self>) -> Values;

    fn unwrap(values: &Values) -> Option<&[Self]>;

    fn into_value(self) -> Value;
}

macro_rules! native {
    ($($native:ty => $variant:ident, $into_value:expr;)*) => {$(
        impl Native for $native {
            const PHYSICAL: Physical = Physical::$variant;

            fn wrap(buffer: ScalarBuffer<Self>) -> Values {
                Values::$variant(buffer)
            }

            #[inline]
            fn unwrap(values: &Values) -> Option<&[Self]> {
                if let Values::$variant(buffer) = values { Some(buffer) } else { None }
            }

            fn into_value(self) -> Value {
                $into_value(self)
            }
        }
    )*};
}

native! {
    u8 => Bool, |byte| Value::Bool(byte != 0);
    i32 => I32, Value::I32;
    i64 => I64, Value::I64;
    i128 => I128, Value::I128;
    f64 => F64, Value::F64;
}

/// One slot per row. A NULL's slot holds an arbitrary value, which for strings is still a readable view.
#[derive(Clone, Debug)]
pub struct Flat {
    values: Values,
    /// Present only if some row is NULL, so a nullable column without NULLs costs nothing.
    nulls: Option<NullBuffer>,
}

impl Flat {
    pub fn new(values: Values, nulls: Option<NullBuffer>) -> Self {
        let flat = Self { values, nulls: nulls.filter(|nulls| nulls.null_count() > 0) };
        assert!(flat.nulls.as_ref().is_none_or(|nulls| nulls.len() == flat.len()));
        flat
    }

    /// `len` NULLs.
    pub fn null(physical: Physical, len: usize) -> Self {
        let zeros: Self = match physical {
            Physical::Bool => vec![0u8; len].into(),
            Physical::I32 => vec![0i32; len].into(),
            Physical::I64 => vec![0i64; len].into(),
            Physical::I128 => vec![0i128; len].into(),
            Physical::F64 => vec![0f64; len].into(),
            Physical::Bytes => Strings::empty(len).into(),
        };
        zeros.with_nulls(Some(NullBuffer::new_null(len)))
    }

    /// One row. `physical` is needed only to lay out a NULL.
    pub fn from_value(value: &Value, physical: Physical) -> Self {
        match value {
            Value::Null => Self::null(physical, 1),
            Value::Bool(value) => vec![u8::from(*value)].into(),
            Value::I32(value) => vec![*value].into(),
            Value::I64(value) => vec![*value].into(),
            Value::I128(value) => vec![*value].into(),
            Value::F64(value) => vec![*value].into(),
            Value::Bytes(bytes) => {
                let mut builder = StringsBuilder::with_capacity(1);
                match std::str::from_utf8(bytes) {
                    Ok(text) => builder.push_str(text),
                    Err(_) => builder.push(bytes),
                }
                builder.finish().into()
            }
        }
    }

    /// The same slots under another validity mask.
    pub fn with_nulls(self, nulls: Option<NullBuffer>) -> Self {
        Self::new(self.values, nulls)
    }

    /// The same slots, NULL also where `nulls` says so.
    pub fn with_more_nulls(self, nulls: Option<&NullBuffer>) -> Self {
        let nulls = NullBuffer::union(self.nulls.as_ref(), nulls);
        self.with_nulls(nulls)
    }

    pub fn values(&self) -> &Values {
        &self.values
    }

    pub fn nulls(&self) -> Option<&NullBuffer> {
        self.nulls.as_ref()
    }

    #[inline]
    pub fn len(&self) -> usize {
        match_values!(&self.values, slots => slots.len(), strings => strings.len())
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn physical(&self) -> Physical {
        fn of<T: Native>(_: &[T]) -> Physical {
            T::PHYSICAL
        }
        match_values!(&self.values, slots => of(slots), _ => Physical::Bytes)
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// The slots of a vector whose physical type the binder has fixed. Panics on any other.
    #[inline]
    pub fn slots<T: Native>(&self) -> &[T] {
        T::unwrap(&self.values).unwrap_or_else(|| self.mistyped(T::PHYSICAL))
    }

    /// As [`Self::slots`], for strings.
    #[inline]
    pub fn strings(&self) -> &Strings {
        match &self.values {
            Values::Bytes(strings) => strings,
            _ => self.mistyped(Physical::Bytes),
        }
    }

    #[cold]
    fn mistyped(&self, expected: Physical) -> ! {
        panic!("expected a vector of {expected:?}, found {:?}", self.physical())
    }

    pub fn get(&self, row: usize) -> Value {
        if self.is_null(row) {
            return Value::Null;
        }
        match_values!(&self.values, slots => slots[row].into_value(), strings => Value::Bytes(strings.get(row).into()))
    }

    /// The given rows, in the given order.
    pub fn take(&self, rows: &[u32]) -> Self {
        let values = match_values!(&self.values,
            slots => Native::wrap(gather(slots, rows).into()),
            strings => Values::Bytes(strings.take(rows)),
        );
        let nulls = self.nulls.as_ref().map(|nulls| {
            // SAFETY: taking the slots has checked that each row is in range, and the mask is as long as they are.
            let is_valid = |&row: &u32| u8::from(unsafe { nulls.inner().value_unchecked(row as usize) });
            let words = crate::positions::pack(&rows.iter().map(is_valid).collect::<Vec<_>>());
            NullBuffer::new(BooleanBuffer::new(words.into(), 0, rows.len()))
        });
        Self::new(values, nulls)
    }

    /// The reverse of [`Self::take`]: `len` rows, with this vector's at the positions `rows` and NULLs elsewhere.
    pub fn spread(&self, rows: &[u32], len: usize) -> Self {
        if rows.is_empty() {
            return Self::null(self.physical(), len);
        }
        let (mut sources, mut present) = (vec![0; len], vec![false; len]);
        for (source, &row) in rows.iter().enumerate() {
            (sources[row as usize], present[row as usize]) = (source as u32, true);
        }
        self.take(&sources).with_more_nulls(Some(&NullBuffer::from(present)))
    }

    /// The positions of the rows that are not NULL, if any row is.
    pub fn valid_rows(&self) -> Option<Vec<u32>> {
        Some(self.nulls.as_ref()?.inner().set_indices_u32().collect())
    }

    /// The first row, `len` times.
    pub fn repeat(&self, len: usize) -> Self {
        let values = match_values!(&self.values,
            slots => Native::wrap(vec![slots[0]; len].into()),
            strings => Values::Bytes(strings.repeat(len)),
        );
        Self::new(values, self.is_null(0).then(|| NullBuffer::new_null(len)))
    }

    pub fn slice(&self, offset: usize, len: usize) -> Self {
        let values = match_values!(&self.values,
            slots => Native::wrap(slots.slice(offset, len)),
            strings => Values::Bytes(strings.slice(offset, len)),
        );
        Self::new(values, self.nulls.as_ref().map(|nulls| nulls.slice(offset, len)))
    }

    /// Turns a narrow vector of a wide decimal into `I128`. Any other vector is returned as it is.
    pub fn widen(&self) -> Self {
        match &self.values {
            Values::I64(narrow) => Self::from(narrow.iter().map(|&value| i128::from(value)).collect::<Vec<_>>())
                .with_nulls(self.nulls.clone()),
            _ => self.clone(),
        }
    }

    /// About how much memory the rows take.
    pub fn bytes(&self) -> usize {
        match_values!(&self.values, slots => slots.inner().len(), strings => strings.bytes())
    }
}

impl<T: Native> From<Vec<T>> for Flat {
    fn from(slots: Vec<T>) -> Self {
        Self { values: T::wrap(slots.into()), nulls: None }
    }
}

impl From<Strings> for Flat {
    fn from(strings: Strings) -> Self {
        Self { values: Values::Bytes(strings), nulls: None }
    }
}

/// `values[row]` for each of `rows`.
#[inline]
pub fn gather<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
    if rows.len() > STRETCH {
        return gather_in_pieces(values, rows);
    }
    gathering(values, rows).collect()
}

#[inline(always)]
fn gathering<T: Copy>(values: &[T], rows: &[u32]) -> impl Iterator<Item = T> {
    // One vectorized pass checks all the indexes, which leaves the copying loop without branches.
    let highest = rows.iter().fold(0, |highest, &row| highest.max(row));
    assert!(rows.is_empty() || (highest as usize) < values.len(), "row {highest} is out of range");
    // SAFETY: no index is above `highest`, which is in range.
    rows.iter().map(|&row| unsafe { *values.get_unchecked(row as usize) })
}

#[inline(never)]
fn gather_in_pieces<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
    let mut gathered = Vec::with_capacity(rows.len());
    for piece in rows.chunks(STRETCH) {
        checkpoint();
        gathered.extend(gathering(values, piece));
    }
    gathered
}

/// Asks the CPU to start loading `items[index]`, which may be out of range.
#[inline]
pub fn prefetch<T>(items: &[T], index: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch is only a hint, and touches no memory whatever its address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(items.as_ptr().wrapping_add(index).cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = (items, index);
}
