//! From the type in which a file stores a column to the type that the table now gives it.

use tarn_types::{
    Bounds, Charset, Error, Flat, Native, Physical, Result, SqlState, Strings, Type, Value, Values, Vector,
};

const MICROS_PER_DAY: i128 = 86_400_000_000;

/// A change of type that keeps the values' order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Conversion {
    Identity,
    /// Multiplies integers, decimals or dates.
    Scale {
        factor: i128,
        to: Physical,
    },
    IntegerToFloat,
    /// Checks strings that their writer did not mark as text.
    BytesToText,
    /// Undoes the cache's narrowing of 128-bit values that are not decimals.
    Widen,
}

impl Conversion {
    /// `None` if the types are unrelated.
    pub fn between(stored: &Type, wanted: &Type) -> Option<Self> {
        let scale = |factor| match (factor, stored.physical(), wanted.physical()) {
            // A wide decimal may come in narrow vectors.
            (1, from, to) if from == to || (from, to) == (Physical::I64, Physical::I128) => Self::Identity,
            (_, _, to) => Self::Scale { factor, to },
        };
        Some(match (stored, wanted) {
            _ if stored == wanted => Self::Identity,
            (Type::Float4, Type::Float8) | (Type::Text, Type::Bytea) | (Type::Int4, Type::Date) => Self::Identity,
            (Type::Timestamp | Type::Int8, Type::Timestamp | Type::TimestampTz) => Self::Identity,
            (Type::Bytea, Type::Uuid) => Self::Identity,
            (Type::Text, _) if super::is_textual(wanted) => Self::Identity,
            (Type::Bytea, _) if super::is_textual(wanted) => Self::BytesToText,
            (Type::Int2 | Type::Int4, Type::Float8) => Self::IntegerToFloat,
            (Type::Date, Type::Timestamp) => scale(MICROS_PER_DAY),
            _ => scale(10i128.pow(decimal_places(wanted)?.checked_sub(decimal_places(stored)?)?.into())),
        })
    }

    pub fn apply(self, stored: Vector) -> Result<Vector> {
        if self == Self::Identity { Ok(stored) } else { self.apply_flat(stored.into_flat()).map(Vector::Flat) }
    }

    pub fn apply_flat(self, stored: Flat) -> Result<Flat> {
        let slots = match self {
            Self::Identity => return Ok(stored),
            Self::Widen => return Ok(stored.widen()),
            Self::Scale { factor, to: Physical::I32 } => scaled::<i32>(&stored, factor)?,
            Self::Scale { factor, to: Physical::I64 } => scaled::<i64>(&stored, factor)?,
            Self::Scale { factor, .. } => scaled::<i128>(&stored, factor)?,
            Self::IntegerToFloat => {
                stored.slots::<i32>().iter().map(|&slot| f64::from(slot)).collect::<Vec<_>>().into()
            }
            Self::BytesToText if stored.strings().charset() != Charset::Binary => return Ok(stored),
            Self::BytesToText => {
                let texts = stored.strings().texts()?;
                (0..stored.len()).map(|row| texts.get(row)).collect::<Strings>().into()
            }
        };
        Ok(slots.with_nulls(stored.nulls().cloned()))
    }

    pub fn bounds(self, stored: Bounds) -> Bounds {
        if matches!(self, Self::Identity | Self::BytesToText) {
            return stored;
        }
        let convert =
            |bound: Option<Value>| Some(self.apply_flat(Flat::from_value(&bound?, Physical::I64)).ok()?.get(0));
        Bounds { min: convert(stored.min), max: convert(stored.max), ..stored }
    }
}

fn decimal_places(ty: &Type) -> Option<u8> {
    match ty {
        Type::Int2 | Type::Int4 | Type::Int8 => Some(0),
        Type::Decimal { scale, .. } => Some(*scale),
        _ => None,
    }
}

fn scaled<T: Native + TryFrom<i128>>(stored: &Flat, factor: i128) -> Result<Flat> {
    let slot = |row: usize| match stored.values() {
        Values::I32(slots) => i128::from(slots[row]),
        Values::I64(slots) => i128::from(slots[row]),
        _ => stored.slots::<i128>()[row],
    };
    let scale =
        |row| if stored.is_null(row) { Some(T::default()) } else { slot(row).checked_mul(factor)?.try_into().ok() };
    let slots: Option<Vec<T>> = (0..stored.len()).map(scale).collect();
    slots.map(Flat::from).ok_or_else(|| {
        Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "a stored value is out of range for its column's type")
    })
}
