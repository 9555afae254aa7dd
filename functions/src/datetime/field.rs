//! The names that `extract` and `date_trunc` take.

use tarn_types::text::IntervalUnit;
use tarn_types::{Error, Result, SqlState, Type};

#[derive(Clone, Copy, PartialEq)]
pub enum Field {
    Unit(IntervalUnit),
    Quarter,
    DayOfWeek,
    IsoDayOfWeek,
    DayOfYear,
    IsoYear,
    Epoch,
    Julian,
    Offset,
    OffsetHour,
    OffsetMinute,
}

/// A name as it was given. Whether it is an error, and which, depends on the type that it is used with.
pub struct FieldName {
    name: String,
    field: Option<Field>,
}

impl FieldName {
    pub fn parse(name: &str) -> Result<Self> {
        let name = name.to_ascii_lowercase();
        let field = match name.as_str() {
            "quarter" | "qtr" => Some(Field::Quarter),
            "mm" => Some(Field::Unit(IntervalUnit::Minute)),
            "dow" => Some(Field::DayOfWeek),
            "isodow" => Some(Field::IsoDayOfWeek),
            "doy" => Some(Field::DayOfYear),
            "isoyear" => Some(Field::IsoYear),
            "epoch" => Some(Field::Epoch),
            "julian" | "j" | "jd" => Some(Field::Julian),
            "timezone" => Some(Field::Offset),
            "timezone_hour" | "timezone_h" => Some(Field::OffsetHour),
            "timezone_minute" | "timezone_m" => Some(Field::OffsetMinute),
            unit => IntervalUnit::from_name(unit).map(Field::Unit),
        };
        Ok(Self { name, field })
    }

    #[inline]
    pub fn field(&self, ty: &Type) -> Result<Field> {
        self.field.ok_or_else(|| self.unrecognized(ty))
    }

    #[cold]
    pub fn unrecognized(&self, ty: &Type) -> Error {
        Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("unit \"{}\" not recognized for type {ty}", self.name))
    }

    #[cold]
    pub fn unsupported(&self, ty: &Type) -> Error {
        Error::new(SqlState::FEATURE_NOT_SUPPORTED, format!("unit \"{}\" not supported for type {ty}", self.name))
    }
}
