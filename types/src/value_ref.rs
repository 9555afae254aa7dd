//! A borrowed value: a row of a vector, or an element of an array or record.

use crate::{Flat, Value, Values};

/// A [`Value`] whose bytes belong to something else.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ValueRef<'a> {
    Null,
    Bool(bool),
    I32(i32),
    I64(i64),
    I128(i128),
    F64(f64),
    Bytes(&'a [u8]),
}

impl<'a> ValueRef<'a> {
    /// A row of a vector.
    #[inline]
    pub fn at(values: &'a Flat, row: usize) -> Self {
        if values.is_null(row) {
            return Self::Null;
        }
        match values.values() {
            Values::Bool(slots) => Self::Bool(slots[row] != 0),
            Values::I32(slots) => Self::I32(slots[row]),
            Values::I64(slots) => Self::I64(slots[row]),
            Values::I128(slots) => Self::I128(slots[row]),
            Values::F64(slots) => Self::F64(slots[row]),
            Values::Bytes(strings) => Self::Bytes(strings.get(row)),
        }
    }

    pub fn is_null(self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn as_bytes(self) -> Option<&'a [u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    pub fn as_str(self) -> Option<&'a str> {
        std::str::from_utf8(self.as_bytes()?).ok()
    }

    pub fn as_i32(self) -> Option<i32> {
        if let Self::I32(value) = self { Some(value) } else { None }
    }

    pub fn as_f64(self) -> Option<f64> {
        if let Self::F64(value) = self { Some(value) } else { None }
    }

    pub fn to_value(self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(value),
            Self::I32(value) => Value::I32(value),
            Self::I64(value) => Value::I64(value),
            Self::I128(value) => Value::I128(value),
            Self::F64(value) => Value::F64(value),
            Self::Bytes(bytes) => Value::Bytes(bytes.into()),
        }
    }
}

impl<'a> From<&'a Value> for ValueRef<'a> {
    fn from(value: &'a Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(*value),
            Value::I32(value) => Self::I32(*value),
            Value::I64(value) => Self::I64(*value),
            Value::I128(value) => Self::I128(*value),
            Value::F64(value) => Self::F64(*value),
            Value::Bytes(bytes) => Self::Bytes(bytes),
        }
    }
}

impl<'a> From<&'a str> for ValueRef<'a> {
    fn from(text: &'a str) -> Self {
        Self::Bytes(text.as_bytes())
    }
}

impl<T: Into<Self>> From<Option<T>> for ValueRef<'_> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, T::into)
    }
}
