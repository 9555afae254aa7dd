//! Exact arithmetic and rounding. Each operation tries `i128` first, and allocates only if that overflows.

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{Signed, ToPrimitive, Zero};

use super::{MAX_INTEGER_DIGITS, MAX_SCALE, Numeric, POWERS_OF_TEN, Repr, big_power, digits, multiply, shift};
use crate::{Error, Result};

/// Inexact results get at least this many significant digits, so that they are no worse than a float's.
pub(super) const MIN_SIGNIFICANT_DIGITS: i32 = 16;
/// The greatest scale chosen for an inexact result.
pub(super) const MAX_CHOSEN_SCALE: i32 = 1000;

#[derive(Clone, Copy)]
pub(super) enum Rounding {
    HalfAwayFromZero,
    TowardZero,
    Floor,
    Ceiling,
}

impl Rounding {
    #[inline]
    pub(super) fn divide<T: Integer + Signed + Clone>(self, dividend: &T, divisor: &T) -> T {
        let quotient = dividend.clone() / divisor.clone();
        let remainder = dividend.clone() - quotient.clone() * divisor.clone();
        let negative = dividend.is_negative() != divisor.is_negative();
        let away_from_zero = match self {
            Self::HalfAwayFromZero => remainder.abs() >= divisor.abs() - remainder.abs(),
            Self::TowardZero => false,
            Self::Floor => negative && !remainder.is_zero(),
            Self::Ceiling => !negative && !remainder.is_zero(),
        };
        match (away_from_zero, negative) {
            (false, _) => quotient,
            (true, false) => quotient + T::one(),
            (true, true) => quotient - T::one(),
        }
    }
}

impl Numeric {
    #[inline]
    pub fn add(&self, other: &Self) -> Result<Self> {
        match self.align(other).and_then(|(a, b, scale)| Some(Self::small(a.checked_add(b)?, scale))) {
            Some(sum) => Ok(sum),
            None => self.add_big(other),
        }
    }

    /// As [`Self::add`], in place.
    #[inline]
    pub fn increase(&mut self, other: &Self) -> Result<()> {
        if let (Repr::Small { unscaled, scale }, Some((addend, other_scale))) = (&mut self.0, other.parts())
            && *scale == other_scale
            && let Some(sum) = unscaled.checked_add(addend)
        {
            *unscaled = sum;
            return Ok(());
        }
        self.add(other).map(|sum| *self = sum)
    }

    #[cold]
    fn add_big(&self, other: &Self) -> Result<Self> {
        match self.align_big(other) {
            Some((a, b, scale)) => Self::checked(a + b, scale.into()),
            None if self.is_finite() => Ok(other.clone()),
            None if other.is_finite() || self.rank() == other.rank() => Ok(self.clone()),
            None => Ok(Self::NAN),
        }
    }

    #[inline]
    pub fn sub(&self, other: &Self) -> Result<Self> {
        self.add(&other.neg())
    }

    #[inline]
    pub fn mul(&self, other: &Self) -> Result<Self> {
        if let (Some((a, a_scale)), Some((b, b_scale))) = (self.parts(), other.parts())
            && let Some(product) = multiply(a, b)
            && a_scale + b_scale <= MAX_SCALE
        {
            return Ok(Self::small(product, a_scale + b_scale));
        }
        self.mul_big(other)
    }

    #[cold]
    fn mul_big(&self, other: &Self) -> Result<Self> {
        match (self.big_parts(), other.big_parts()) {
            (Some((a, a_scale)), Some((b, b_scale))) => {
                let scale = a_scale + b_scale;
                Self::big(&*a * &*b, scale).rescale_big(scale.min(MAX_SCALE) as i32, Rounding::HalfAwayFromZero)
            }
            _ if self.is_nan() || other.is_nan() || self.is_zero() || other.is_zero() => Ok(Self::NAN),
            _ => Ok(Self::infinity(self.is_negative() != other.is_negative())),
        }
    }

    /// The quotient, at the scale that PostgreSQL's `/` chooses.
    #[inline]
    pub fn div(&self, other: &Self) -> Result<Self> {
        let ((a_weight, a_group), (b_weight, b_group)) = (self.leading_group(), other.leading_group());
        let weight = a_weight - b_weight - i32::from(a_group <= b_group);
        let shown = self.scale().max(other.scale()).unwrap_or(0) as i32;
        let scale = (MIN_SIGNIFICANT_DIGITS - weight * 4).max(shown).min(MAX_CHOSEN_SCALE);
        match self.divide_by_word(other, scale as u32) {
            Some(quotient) => Ok(Self::small(quotient, scale as u32)),
            None => self.divide(other, scale as u32, Rounding::HalfAwayFromZero),
        }
    }

    /// The usual case, in which each step of a long division is one instruction. Halves round away from zero.
    #[inline]
    fn divide_by_word(&self, other: &Self, scale: u32) -> Option<i128> {
        const WORD_DIGITS: u32 = 19;
        let ((a, a_scale), (b, b_scale)) = (self.parts()?, other.parts()?);
        let divisor = u128::from(u64::try_from(b.unsigned_abs()).ok().filter(|&divisor| divisor != 0)?);
        let mut places = (scale + b_scale).checked_sub(a_scale)?;
        let (mut quotient, mut rest) = (0_u128, a.unsigned_abs());
        loop {
            let step = if rest >> 64 == 0 { places.min(WORD_DIGITS) } else { 0 };
            let power = u128::from(POWERS_OF_TEN[step as usize] as u64);
            let part = rest * power / divisor;
            rest = rest * power - part * divisor;
            (quotient, places) = (quotient.checked_mul(power)?.checked_add(part)?, places - step);
            if places == 0 {
                let magnitude = i128::try_from(quotient).ok()?.checked_add((rest * 2 >= divisor).into())?;
                return Some(if (a < 0) == (b < 0) { magnitude } else { -magnitude });
            }
        }
    }

    /// The quotient without its fraction.
    pub fn div_trunc(&self, other: &Self) -> Result<Self> {
        self.divide(other, 0, Rounding::TowardZero)
    }

    fn divide(&self, other: &Self, scale: u32, rounding: Rounding) -> Result<Self> {
        if let (Some((a, a_scale)), Some((b, b_scale))) = (self.parts(), other.parts())
            && let Some(dividend) = (scale + b_scale).checked_sub(a_scale).and_then(|places| shift(a, places))
            && b != 0
            && dividend.min(b) != i128::MIN
        {
            return Ok(Self::small(rounding.divide(&dividend, &b), scale));
        }
        self.divide_long(other, scale, rounding).map_or_else(|| self.divide_big(other, scale, rounding), Ok)
    }

    /// For a dividend that would not fit once shifted: brings down as many zeros at a time as the remainder has room for.
    fn divide_long(&self, other: &Self, scale: u32, rounding: Rounding) -> Option<Self> {
        let ((a, a_scale), (b, b_scale)) = (self.parts()?, other.parts()?);
        let room = 38_u32.checked_sub(digits(b.unsigned_abs())).filter(|&room| room > 0 && b != 0)?;
        let mut places = (scale + b_scale).checked_sub(a_scale)?;
        let mut quotient = a.checked_div(b)?;
        let mut remainder = a - quotient * b;
        while places > room {
            let dividend = shift(remainder, room)?;
            let part = dividend / b;
            (quotient, remainder, places) =
                (shift(quotient, room)?.checked_add(part)?, dividend - part * b, places - room);
        }
        let last = rounding.divide(&shift(remainder, places)?, &b);
        Some(Self::small(shift(quotient, places)?.checked_add(last)?, scale))
    }

    #[cold]
    fn divide_big(&self, other: &Self, scale: u32, rounding: Rounding) -> Result<Self> {
        match self.align_big(other) {
            _ if self.is_nan() || other.is_nan() => Ok(Self::NAN),
            _ if other.is_zero() => Err(Error::division_by_zero()),
            Some((a, b, _)) => Self::checked(rounding.divide(&(a * big_power(scale)), &b), scale.into()),
            None if self.is_finite() => Ok(Self::ZERO),
            None if other.is_finite() => Ok(Self::infinity(self.is_negative() != other.is_negative())),
            None => Ok(Self::NAN),
        }
    }

    /// The position and value of the first digit in base 10,000. PostgreSQL stores numerics in that base, and the
    /// scales that it chooses for results depend on it.
    #[inline]
    pub(super) fn leading_group(&self) -> (i32, u32) {
        // The same in 64 bits, where dividing is one instruction.
        if let Some((unscaled, scale)) = self.parts()
            && let Ok(magnitude @ 1..) = u64::try_from(unscaled.unsigned_abs())
        {
            let weight = (magnitude.ilog10() as i32 - scale as i32).div_euclid(4);
            let below = weight * 4 + scale as i32;
            let power = POWERS_OF_TEN[below.unsigned_abs() as usize] as u64;
            return (weight, if below < 0 { magnitude * power } else { magnitude / power } as u32);
        }
        self.wide_leading_group()
    }

    fn wide_leading_group(&self) -> (i32, u32) {
        let (Some(exponent), Some(scale)) = (self.exponent(), self.scale()) else { return (0, 0) };
        let weight = exponent.div_euclid(4);
        let below = weight * 4 + scale as i32;
        let group = match &self.0 {
            Repr::Small { unscaled, .. } => {
                let power = POWERS_OF_TEN[below.unsigned_abs() as usize] as u128;
                (if below < 0 { unscaled.unsigned_abs() * power } else { unscaled.unsigned_abs() / power }).to_u32()
            }
            Repr::Big { unscaled, .. } => (unscaled.abs() / big_power(below as u32)).to_u32(),
            _ => None,
        };
        (weight, group.unwrap_or(0))
    }

    /// The remainder, which has the dividend's sign.
    pub fn rem(&self, other: &Self) -> Result<Self> {
        if let Some(rest) = self.align(other).and_then(|(a, b, scale)| Some(Self::small(a.checked_rem(b)?, scale))) {
            return Ok(rest);
        }
        match self.align_big(other) {
            _ if self.is_nan() || other.is_nan() => Ok(Self::NAN),
            _ if other.is_zero() => Err(Error::division_by_zero()),
            Some((a, b, scale)) => Ok(Self::big(a % b, scale)),
            None if self.is_finite() => Ok(self.clone()),
            None => Ok(Self::NAN),
        }
    }

    #[inline]
    pub fn neg(&self) -> Self {
        match &self.0 {
            Repr::Small { unscaled: i128::MIN, scale } => Self::big(-BigInt::from(i128::MIN), *scale),
            Repr::Small { unscaled, scale } => Self::small(-unscaled, *scale),
            Repr::Big { unscaled, scale } => Self::big(-&**unscaled, *scale),
            Repr::Infinity { negative } => Self::infinity(!negative),
            Repr::NaN => Self::NAN,
        }
    }

    pub fn abs(&self) -> Self {
        if self.is_negative() { self.neg() } else { self.clone() }
    }

    /// -1, 0, 1 or NaN.
    pub fn sign(&self) -> Self {
        if self.is_nan() { Self::NAN } else { Self::from(self.cmp(&Self::ZERO) as i32) }
    }

    /// Rounds halves away from zero. A negative scale rounds to tens, hundreds and so on.
    pub fn round(&self, scale: i32) -> Result<Self> {
        self.rescale(scale, Rounding::HalfAwayFromZero)
    }

    pub fn trunc(&self, scale: i32) -> Result<Self> {
        self.rescale(scale, Rounding::TowardZero)
    }

    pub fn floor(&self) -> Result<Self> {
        self.rescale(0, Rounding::Floor)
    }

    pub fn ceil(&self) -> Result<Self> {
        self.rescale(0, Rounding::Ceiling)
    }

    #[inline]
    fn rescale(&self, scale: i32, rounding: Rounding) -> Result<Self> {
        let scale = scale.clamp(-(MAX_INTEGER_DIGITS as i32) - 1, MAX_SCALE as i32);
        let small = self.parts().zip(u32::try_from(scale).ok()).and_then(|((unscaled, from), to)| {
            let unscaled = match to.checked_sub(from) {
                Some(places) => shift(unscaled, places)?,
                None => rounding.divide(&unscaled, POWERS_OF_TEN.get((from - to) as usize)?),
            };
            Some(Self::small(unscaled, to))
        });
        small.map_or_else(|| self.rescale_big(scale, rounding), Ok)
    }

    #[cold]
    fn rescale_big(&self, scale: i32, rounding: Rounding) -> Result<Self> {
        let Some((unscaled, from)) = self.big_parts() else { return Ok(self.clone()) };
        let power = big_power(scale.abs_diff(from as i32));
        let unscaled = if scale < from as i32 { rounding.divide(&*unscaled, &power) } else { &*unscaled * power };
        Self::checked(unscaled, scale.into())
    }

    /// The same value without zeros at the end of its fraction.
    pub fn trim_scale(&self) -> Self {
        fn trim<T: Integer>(mut unscaled: T, mut scale: u32, ten: &T) -> (T, u32) {
            while scale > 0
                && let (quotient, remainder) = unscaled.div_rem(ten)
                && Zero::is_zero(&remainder)
            {
                (unscaled, scale) = (quotient, scale - 1);
            }
            (unscaled, scale)
        }
        match &self.0 {
            Repr::Small { unscaled, scale } => {
                let (unscaled, scale) = trim(*unscaled, *scale, &10);
                Self::small(unscaled, scale)
            }
            Repr::Big { unscaled, scale } => {
                let (unscaled, scale) = trim((**unscaled).clone(), *scale, &10.into());
                Self::big(unscaled, scale)
            }
            _ => self.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dividing_by_a_word_agrees_with_big_integers() {
        let mut random = fastrand::Rng::with_seed(9);
        let mut number = |bits: u32| Numeric::new(random.i128(..) >> random.u32(127 - bits..127), random.u8(..25));
        let mut fitted = 0;
        for _ in 0..20_000 {
            let (a, b) = (number(127), number(66));
            let Some(quotient) = a.divide_by_word(&b, 24) else { continue };
            assert_eq!(Numeric::small(quotient, 24), a.divide_big(&b, 24, Rounding::HalfAwayFromZero).unwrap());
            fitted += 1;
        }
        assert!(fitted > 5000);
    }
}
