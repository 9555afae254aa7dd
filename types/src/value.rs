//! A single value, for literals, parameters and bounds.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::key::ordered_float;

/// One value in its physical form. `==` compares representations, not SQL values.
#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Bool(bool),
    I32(i32),
    I64(i64),
    I128(i128),
    F64(f64),
    Bytes(Arc<[u8]>),
}

impl Value {
    pub fn text(text: &str) -> Self {
        Self::Bytes(text.as_bytes().into())
    }

    /// A [`crate::Type::Decimal`] value, as narrow as it can be.
    pub fn decimal(unscaled: i128) -> Self {
        i64::try_from(unscaled).map_or(Self::I128(unscaled), Self::I64)
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The value of an integer of any width.
    pub fn as_integer(&self) -> Option<i128> {
        match *self {
            Self::I32(value) => Some(value.into()),
            Self::I64(value) => Some(value.into()),
            Self::I128(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Self::Bytes(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        std::str::from_utf8(self.as_bytes()?).ok()
    }

    /// Compares physically, which is SQL's order for the types that [`crate::key::has_physical_order`] accepts.
    /// Gives `None` for NULLs and for values of different kinds.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => Some(a.cmp(b)),
            (Self::F64(a), Self::F64(b)) => Some(ordered_float(*a).cmp(&ordered_float(*b))),
            (Self::Bytes(a), Self::Bytes(b)) => Some(a.cmp(b)),
            _ => Some(self.as_integer()?.cmp(&other.as_integer()?)),
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::F64(a), Self::F64(b)) => a.to_bits() == b.to_bits(),
            _ => self.compare(other) == Some(Ordering::Equal),
        }
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Bool(value) => value.hash(state),
            Self::F64(value) => value.to_bits().hash(state),
            Self::Bytes(bytes) => bytes.hash(state),
            _ => self.as_integer().hash(state),
        }
    }
}
