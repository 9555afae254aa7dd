//! Vectors: one column of a batch, in Arrow's layouts.

mod builder;
mod concat;
mod flat;
mod strings;

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_buffer::ScalarBuffer;

pub use builder::FlatBuilder;
pub use flat::{Flat, Native, Values, gather, prefetch};
pub use strings::{Charset, Strings, StringsBuilder, Texts, View};

use crate::{Physical, Value};

/// A column of values. Cloning shares the buffers.
#[derive(Clone, Debug)]
pub enum Vector {
    Flat(Flat),
    /// The one row of `value`, `len` times.
    Constant {
        value: Flat,
        len: usize,
    },
    /// Row `i` is entry `codes[i]`. A NULL is an entry like any other.
    Dictionary {
        codes: ScalarBuffer<u32>,
        dictionary: Arc<Dictionary>,
    },
}

/// Values that many vectors refer to by position. They need not be distinct.
#[derive(Debug)]
pub struct Dictionary {
    id: u64,
    values: Flat,
}

impl Dictionary {
    pub fn new(values: Flat) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Arc::new(Self { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), values })
    }

    /// Never zero and never reused, so work done per entry can be remembered under it.
    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn values(&self) -> &Flat {
        &self.values
    }
}

impl Vector {
    /// `value`, `len` times. `physical` is needed only to lay out a NULL.
    pub fn constant(value: &Value, physical: Physical, len: usize) -> Self {
        Self::Constant { value: Flat::from_value(value, physical), len }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Flat(flat) => flat.len(),
            Self::Constant { len, .. } => *len,
            Self::Dictionary { codes, .. } => codes.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The values that rows refer to: the rows themselves, the constant, or the dictionary's entries.
    pub fn base(&self) -> &Flat {
        match self {
            Self::Flat(flat) | Self::Constant { value: flat, .. } => flat,
            Self::Dictionary { dictionary, .. } => dictionary.values(),
        }
    }

    /// Where in [`Self::base`] a row's value is.
    #[inline]
    pub fn base_index(&self, row: usize) -> usize {
        match self {
            Self::Flat(_) => row,
            Self::Constant { .. } => 0,
            Self::Dictionary { codes, .. } => codes[row] as usize,
        }
    }

    pub fn get(&self, row: usize) -> Value {
        self.base().get(self.base_index(row))
    }

    pub fn flat(&self) -> Cow<'_, Flat> {
        match self {
            Self::Flat(flat) => Cow::Borrowed(flat),
            Self::Constant { value, len } => Cow::Owned(value.repeat(*len)),
            Self::Dictionary { codes, dictionary } => Cow::Owned(dictionary.values().take(codes)),
        }
    }

    pub fn into_flat(self) -> Flat {
        match self {
            Self::Flat(flat) => flat,
            other => other.flat().into_owned(),
        }
    }

    /// The given rows, in the same encoding.
    pub fn take(&self, rows: &[u32]) -> Self {
        match self {
            Self::Flat(flat) => Self::Flat(flat.take(rows)),
            Self::Constant { value, .. } => Self::Constant { value: value.clone(), len: rows.len() },
            Self::Dictionary { codes, dictionary } => {
                Self::Dictionary { codes: gather(codes, rows).into(), dictionary: Arc::clone(dictionary) }
            }
        }
    }

    pub fn slice(&self, offset: usize, len: usize) -> Self {
        match self {
            Self::Flat(flat) => Self::Flat(flat.slice(offset, len)),
            Self::Constant { value, .. } => Self::Constant { value: value.clone(), len },
            Self::Dictionary { codes, dictionary } => {
                Self::Dictionary { codes: codes.slice(offset, len), dictionary: Arc::clone(dictionary) }
            }
        }
    }

    /// About how much memory the rows take, not counting a shared dictionary.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Flat(flat) | Self::Constant { value: flat, .. } => flat.bytes(),
            Self::Dictionary { codes, .. } => size_of_val::<[u32]>(codes),
        }
    }
}

impl From<Flat> for Vector {
    fn from(flat: Flat) -> Self {
        Self::Flat(flat)
    }
}
