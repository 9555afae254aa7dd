//! PostgreSQL's `numeric`: exact decimals of any size, each with its own display scale.

mod arithmetic;
mod bytes;
mod math;
mod text;
mod wire;

use std::borrow::Cow;
use std::cmp::Ordering;

use num_bigint::{BigInt, Sign};
use num_traits::ToPrimitive;

pub use text::write_decimal;

use crate::{Error, Result, SqlState};

/// The most digits after the decimal point.
const MAX_SCALE: u32 = 16_383;
/// The most digits before the decimal point.
const MAX_INTEGER_DIGITS: u32 = 131_072;

/// 10^0 to 10^38, which are all that fit.
pub const POWERS_OF_TEN: [i128; 39] = {
    let mut powers = [1; 39];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// A `numeric` value. Equality and order are SQL's: 1.0 = 1.00, and NaN is above all else.
#[derive(Clone, Debug)]
pub struct Numeric(Repr);

/// A finite value is `unscaled / 10^scale`, and is `Big` only if it does not fit `Small`.
#[derive(Clone, Debug)]
enum Repr {
    Small { unscaled: i128, scale: u32 },
    Big { unscaled: Box<BigInt>, scale: u32 },
    Infinity { negative: bool },
    NaN,
}

impl Numeric {
    pub const ZERO: Self = Self::new(0, 0);
    pub const ONE: Self = Self::new(1, 0);
    pub const NAN: Self = Self(Repr::NaN);
    pub const INFINITY: Self = Self::infinity(false);
    pub const NEG_INFINITY: Self = Self::infinity(true);

    /// `unscaled / 10^scale`, shown with `scale` decimals.
    #[inline]
    pub const fn new(unscaled: i128, scale: u8) -> Self {
        Self::small(unscaled, scale as u32)
    }

    #[inline]
    const fn small(unscaled: i128, scale: u32) -> Self {
        Self(Repr::Small { unscaled, scale })
    }

    const fn infinity(negative: bool) -> Self {
        Self(Repr::Infinity { negative })
    }

    fn big(unscaled: BigInt, scale: u32) -> Self {
        match unscaled.to_i128() {
            Some(unscaled) => Self::small(unscaled, scale),
            None => Self(Repr::Big { unscaled: Box::new(unscaled), scale }),
        }
    }

    /// `unscaled / 10^scale` for a scale of either sign, unless that is too large for the type.
    fn checked(unscaled: BigInt, scale: i64) -> Result<Self> {
        if scale > i64::from(MAX_SCALE) {
            return Err(overflow());
        }
        if unscaled.sign() == Sign::NoSign {
            return Ok(Self::small(0, scale.max(0) as u32));
        }
        // A digit takes over three bits, which spares all but huge values an exact count.
        let allowed = i64::from(MAX_INTEGER_DIGITS) + scale;
        if unscaled.bits() as i64 > allowed * 3 && i64::from(big_digits(&unscaled)) > allowed {
            return Err(overflow());
        }
        Ok(if scale < 0 {
            Self::big(unscaled * big_power(-scale as u32), 0)
        } else {
            Self::big(unscaled, scale as u32)
        })
    }

    /// The float's first 15 significant digits, as PostgreSQL's cast keeps.
    pub fn from_f64(value: f64) -> Self {
        Self::from_float(value, f64::DIGITS)
    }

    /// The float's first 6 significant digits, as PostgreSQL's cast keeps.
    pub fn from_f32(value: f32) -> Self {
        Self::from_float(value.into(), f32::DIGITS)
    }

    fn from_float(value: f64, digits: u32) -> Self {
        let text = format!("{value:.*e}", digits as usize - 1);
        Self::parse(&text).expect("every float is a valid numeric").trim_scale()
    }

    /// The nearest `double precision`.
    pub fn to_f64(&self) -> Result<f64> {
        match self.0 {
            // Both operands are exact, so the division rounds only once.
            Repr::Small { unscaled, scale } if unscaled.unsigned_abs() < 1 << 53 && scale <= 18 => {
                Ok(unscaled as i64 as f64 / POWERS_OF_TEN[scale as usize] as i64 as f64)
            }
            _ => crate::text::parse_f64(&self.to_string()),
        }
    }

    /// Rounds to an integer. `type_name` is the target's name in errors.
    pub fn to_integer<T: TryFrom<i128>>(&self, type_name: &str) -> Result<T> {
        let special =
            |name| Error::new(SqlState::FEATURE_NOT_SUPPORTED, format!("cannot convert {name} to {type_name}"));
        match self.0 {
            Repr::NaN => Err(special("NaN")),
            Repr::Infinity { .. } => Err(special("infinity")),
            _ => self
                .to_unscaled(0)
                .and_then(|value| T::try_from(value).ok())
                .ok_or_else(|| Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, format!("{type_name} out of range"))),
        }
    }

    /// The value times 10^`scale`, rounded, if that is finite and fits.
    pub fn to_unscaled(&self, scale: u8) -> Option<i128> {
        Some(self.round(scale.into()).ok()?.parts()?.0)
    }

    /// The stored form of the value as a [`crate::Type::Decimal`].
    pub fn to_decimal(&self, precision: u8, scale: u8) -> Result<i128> {
        if self.is_nan() {
            return Err(Error::unsupported("NaN in a numeric with a fixed scale"));
        }
        let limit = POWERS_OF_TEN[usize::from(precision)].unsigned_abs();
        self.to_unscaled(scale)
            .filter(|unscaled| unscaled.unsigned_abs() < limit)
            .ok_or_else(|| self.field_overflow(precision.into(), scale.into()))
    }

    /// The value as a `numeric(precision, scale)` holds it.
    pub fn fit(&self, precision: u32, scale: i32) -> Result<Self> {
        let rounded = self.round(scale)?;
        let too_large = rounded.exponent().is_some_and(|exponent| exponent >= precision as i32 - scale);
        if too_large || self.is_infinite() { Err(self.field_overflow(precision, scale)) } else { Ok(rounded) }
    }

    #[cold]
    fn field_overflow(&self, precision: u32, scale: i32) -> Error {
        let rule = match precision as i32 - scale {
            _ if self.is_infinite() => "cannot hold an infinite value".to_owned(),
            0 => "must round to an absolute value less than 1".to_owned(),
            digits => format!("must round to an absolute value less than 10^{digits}"),
        };
        Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "numeric field overflow")
            .detail(format!("A field with precision {precision}, scale {scale} {rule}."))
    }

    /// The unscaled value and its scale, if the value is finite and fits.
    #[inline]
    pub fn parts(&self) -> Option<(i128, u32)> {
        if let Repr::Small { unscaled, scale } = self.0 { Some((unscaled, scale)) } else { None }
    }

    /// The unscaled value and its scale, if the value is finite.
    fn big_parts(&self) -> Option<(Cow<'_, BigInt>, u32)> {
        match &self.0 {
            Repr::Small { unscaled, scale } => Some((Cow::Owned((*unscaled).into()), *scale)),
            Repr::Big { unscaled, scale } => Some((Cow::Borrowed(unscaled), *scale)),
            _ => None,
        }
    }

    /// The number of decimals shown, if the value is finite.
    #[inline]
    pub fn scale(&self) -> Option<u32> {
        match self.0 {
            Repr::Small { scale, .. } | Repr::Big { scale, .. } => Some(scale),
            _ => None,
        }
    }

    /// The power of ten of the first significant digit, if there is one.
    pub fn exponent(&self) -> Option<i32> {
        let (digits, scale) = match &self.0 {
            Repr::Small { unscaled, scale } if *unscaled != 0 => (digits(unscaled.unsigned_abs()), scale),
            Repr::Big { unscaled, scale } => (big_digits(unscaled), scale),
            _ => return None,
        };
        Some(digits as i32 - *scale as i32 - 1)
    }

    pub fn is_nan(&self) -> bool {
        matches!(self.0, Repr::NaN)
    }

    pub fn is_infinite(&self) -> bool {
        matches!(self.0, Repr::Infinity { .. })
    }

    pub fn is_finite(&self) -> bool {
        self.scale().is_some()
    }

    pub fn is_zero(&self) -> bool {
        matches!(self.0, Repr::Small { unscaled: 0, .. })
    }

    #[inline]
    pub fn is_negative(&self) -> bool {
        match &self.0 {
            Repr::Small { unscaled, .. } => *unscaled < 0,
            Repr::Big { unscaled, .. } => unscaled.sign() == Sign::Minus,
            Repr::Infinity { negative } => *negative,
            Repr::NaN => false,
        }
    }

    /// Orders the special values among themselves and against all finite ones.
    fn rank(&self) -> i8 {
        match self.0 {
            Repr::Infinity { negative: true } => -1,
            Repr::Small { .. } | Repr::Big { .. } => 0,
            Repr::Infinity { negative: false } => 1,
            Repr::NaN => 2,
        }
    }

    /// Both unscaled values at the greater of their scales, if both are finite and fit.
    #[inline(always)]
    fn align(&self, other: &Self) -> Option<(i128, i128, u32)> {
        let ((a, a_scale), (b, b_scale)) = (self.parts()?, other.parts()?);
        match a_scale.cmp(&b_scale) {
            Ordering::Equal => Some((a, b, a_scale)),
            Ordering::Less => Some((shift(a, b_scale - a_scale)?, b, b_scale)),
            Ordering::Greater => Some((a, shift(b, a_scale - b_scale)?, a_scale)),
        }
    }

    #[cold]
    fn cmp_big(&self, other: &Self) -> Ordering {
        self.align_big(other).map_or_else(|| self.rank().cmp(&other.rank()), |(a, b, _)| a.cmp(&b))
    }

    /// As [`Self::align`], for finite values of any size.
    fn align_big(&self, other: &Self) -> Option<(BigInt, BigInt, u32)> {
        let ((a, a_scale), (b, b_scale)) = (self.big_parts()?, other.big_parts()?);
        let scale = a_scale.max(b_scale);
        Some((&*a * big_power(scale - a_scale), &*b * big_power(scale - b_scale), scale))
    }
}

impl Default for Numeric {
    fn default() -> Self {
        Self::ZERO
    }
}

macro_rules! from_integers {
    ($($integer:ty)*) => {$(
        impl From<$integer> for Numeric {
            #[inline]
            fn from(value: $integer) -> Self {
                Self::new(value.into(), 0)
            }
        }
    )*};
}

from_integers!(i16 i32 i64 u64 i128);

impl Ord for Numeric {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        match self.align(other) {
            Some((a, b, _)) => a.cmp(&b),
            None => self.cmp_big(other),
        }
    }
}

impl PartialOrd for Numeric {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Numeric {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Numeric {}

/// `value * 10^places`, if that fits.
#[inline]
fn shift(value: i128, places: u32) -> Option<i128> {
    multiply(value, *POWERS_OF_TEN.get(places as usize)?)
}

/// As `checked_mul`, which takes many instructions to find that small numbers fit.
#[inline]
fn multiply(a: i128, b: i128) -> Option<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => Some(i128::from(a) * i128::from(b)),
        _ => a.checked_mul(b),
    }
}

/// The number of decimal digits, which is none for zero.
#[inline]
fn digits(magnitude: u128) -> u32 {
    // 1233 / 4096 is just under log10(2), so the estimate is exact or one short.
    let estimate = ((u128::BITS - magnitude.leading_zeros()) * 1233) >> 12;
    estimate + u32::from(magnitude >= POWERS_OF_TEN[estimate as usize] as u128)
}

fn big_digits(value: &BigInt) -> u32 {
    let estimate = (value.bits() as f64 * std::f64::consts::LOG10_2) as u32;
    estimate + u32::from(value.magnitude() >= big_power(estimate).magnitude())
}

fn big_power(exponent: u32) -> BigInt {
    POWERS_OF_TEN.get(exponent as usize).map_or_else(|| BigInt::from(10).pow(exponent), |&power| power.into())
}

#[cold]
fn overflow() -> Error {
    Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "value overflows numeric format")
}
