//! The precision and scale of exact numbers, and the ranges that follow from them.

use std::ops::RangeInclusive;

use tarn_expr::Expr;
use tarn_types::numeric::POWERS_OF_TEN;
use tarn_types::{Type, Value};

/// The size of an integer or a decimal. The precision is not yet limited to what a decimal can hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Digits {
    pub precision: u8,
    pub scale: u8,
}

impl Digits {
    pub fn of(ty: &Type) -> Option<Self> {
        let (precision, scale) = match *ty {
            Type::Int2 => (5, 0),
            Type::Int4 => (10, 0),
            Type::Int8 => (19, 0),
            Type::Decimal { precision, scale } => (precision, scale),
            _ => return None,
        };
        Some(Self { precision, scale })
    }

    pub fn scale_of(ty: &Type) -> u8 {
        Self::of(ty).map_or(0, |digits| digits.scale)
    }

    /// The digits before the point.
    pub fn whole(self) -> u8 {
        self.precision.saturating_sub(self.scale)
    }

    /// The size of the same values at another scale, allowing for a carry if they are rounded.
    pub fn at_scale(self, scale: u8) -> Self {
        let precision = (self.precision + scale).saturating_sub(self.scale) + u8::from(scale < self.scale);
        Self { precision, scale }
    }

    /// Whether a decimal holds every value of this size.
    pub fn fits(self) -> bool {
        self.precision <= Type::MAX_PRECISION
    }

    pub fn ty(self) -> Type {
        Type::Decimal { precision: self.precision.max(self.scale).clamp(1, Type::MAX_PRECISION), scale: self.scale }
    }
}

/// For an exponent of at most 38.
pub fn power_of_ten(exponent: u8) -> i128 {
    POWERS_OF_TEN[usize::from(exponent)]
}

/// The slot values that an integer or decimal type allows.
pub fn integer_range(ty: &Type) -> RangeInclusive<i128> {
    match *ty {
        Type::Int2 => i16::MIN.into()..=i16::MAX.into(),
        Type::Int4 => i32::MIN.into()..=i32::MAX.into(),
        Type::Decimal { precision, .. } => 1 - power_of_ten(precision)..=power_of_ten(precision) - 1,
        _ => i64::MIN.into()..=i64::MAX.into(),
    }
}

/// A literal of the least precision that holds it.
pub fn decimal_literal(unscaled: i128, scale: u8) -> Expr {
    let precision = unscaled.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1;
    Expr::literal(Value::decimal(unscaled), Digits { precision, scale }.ty())
}
