//! Intervals and their arithmetic.

use super::{MICROS_PER_DAY, MICROS_PER_SECOND, out_of_range};
use crate::{Error, Result};

const SECONDS_PER_DAY: f64 = (MICROS_PER_DAY / MICROS_PER_SECOND) as f64;

/// Months, days and microseconds, kept apart because months and days vary in length. `==` compares the fields, while
/// SQL compares [`Self::span`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Interval {
    pub months: i32,
    pub days: i32,
    pub micros: i64,
}

impl Interval {
    pub const INFINITY: Self = Self::new(i32::MAX, i32::MAX, i64::MAX);
    pub const NEG_INFINITY: Self = Self::new(i32::MIN, i32::MIN, i64::MIN);
    /// What a month counts as where no date says otherwise.
    pub const DAYS_PER_MONTH: i32 = 30;

    pub const fn new(months: i32, days: i32, micros: i64) -> Self {
        Self { months, days, micros }
    }

    /// A finite interval, if the fields fit.
    pub fn checked(months: i128, days: i128, micros: i128) -> Result<Self> {
        let narrow = || Some(Self::new(months.try_into().ok()?, days.try_into().ok()?, micros.try_into().ok()?));
        narrow().filter(|interval| interval.is_finite()).ok_or_else(|| out_of_range("interval"))
    }

    /// The form that vectors store.
    #[inline]
    pub fn pack(self) -> i128 {
        i128::from(self.months) << 96 | i128::from(self.days as u32) << 64 | i128::from(self.micros as u64)
    }

    #[inline]
    pub fn unpack(packed: i128) -> Self {
        Self::new((packed >> 96) as i32, (packed >> 64) as i32, packed as i64)
    }

    #[inline]
    pub fn is_finite(self) -> bool {
        self != Self::INFINITY && self != Self::NEG_INFINITY
    }

    /// The length in microseconds, with 30-day months and 24-hour days.
    #[inline]
    pub fn span(self) -> i128 {
        let (months, days, micros) = self.wide();
        (months * i128::from(Self::DAYS_PER_MONTH) + days) * i128::from(MICROS_PER_DAY) + micros
    }

    #[inline]
    fn wide(self) -> (i128, i128, i128) {
        (self.months.into(), self.days.into(), self.micros.into())
    }

    fn infinity(negative: bool) -> Self {
        if negative { Self::NEG_INFINITY } else { Self::INFINITY }
    }

    pub fn negate(self) -> Result<Self> {
        Self::default().minus(self)
    }

    pub fn plus(self, other: Self) -> Result<Self> {
        self.add_signed(other, 1)
    }

    pub fn minus(self, other: Self) -> Result<Self> {
        self.add_signed(other, -1)
    }

    fn add_signed(self, other: Self, sign: i128) -> Result<Self> {
        if !other.is_finite() {
            let end = Self::infinity(other.span() * sign < 0);
            return if self.is_finite() || self == end { Ok(end) } else { Err(out_of_range("interval")) };
        }
        let (a, b) = (self.wide(), other.wide());
        if self.is_finite() { Self::checked(a.0 + sign * b.0, a.1 + sign * b.1, a.2 + sign * b.2) } else { Ok(self) }
    }

    pub fn times(self, factor: f64) -> Result<Self> {
        if self.is_finite() && factor.is_finite() {
            return self.scale(|field| field * factor);
        }
        Self::infinity_like(self.span() as f64 * factor)
    }

    pub fn divided_by(self, divisor: f64) -> Result<Self> {
        if divisor == 0.0 {
            return Err(Error::division_by_zero());
        }
        if self.is_finite() && !divisor.is_nan() {
            return self.scale(|field| field / divisor);
        }
        Self::infinity_like(self.span() as f64 / divisor)
    }

    /// The infinity with the sign of `value`, if it has one.
    fn infinity_like(value: f64) -> Result<Self> {
        if value.abs() > 0.0 { Ok(Self::infinity(value < 0.0)) } else { Err(out_of_range("interval")) }
    }

    /// Scales each field, and carries fractions of months and days down to the smaller fields.
    fn scale(self, scale: impl Fn(f64) -> f64) -> Result<Self> {
        // Rounding the carries keeps float error from turning a whole day into 23:59:59.999999.
        let tidy = |value: f64| (value * 1e6).round_ties_even() / 1e6;
        let (months, days) = (scale(self.months.into()), scale(self.days.into()));
        let carried_days = tidy(months.fract() * f64::from(Self::DAYS_PER_MONTH));
        let seconds = tidy((days.fract() + carried_days - carried_days.trunc()) * SECONDS_PER_DAY);
        let days = days.trunc() + carried_days.trunc() + (seconds / SECONDS_PER_DAY).trunc();
        let micros = (scale(self.micros as f64) + seconds % SECONDS_PER_DAY * 1e6).round_ties_even();
        if days.is_nan() {
            return Err(out_of_range("interval"));
        }
        Self::checked(months as i128, days as i128, micros as i128)
    }
}
