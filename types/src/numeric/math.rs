//! Roots, powers and logarithms, at the scales that PostgreSQL chooses for them.
//!
//! Each result is computed in fixed point with spare digits, and then rounded once.

use std::f64::consts::{LN_10, LOG10_E};

use num_bigint::BigInt;
use num_traits::{Signed, ToPrimitive, Zero};

use super::arithmetic::{MAX_CHOSEN_SCALE, MIN_SIGNIFICANT_DIGITS, Rounding};
use super::{MAX_INTEGER_DIGITS, Numeric, big_digits, big_power, overflow, shift};
use crate::{Error, Result, SqlState};

/// Spare digits, which absorb the error of the steps before the final rounding.
const GUARD: u32 = 30;
/// Beyond this, an exponential overflows or vanishes.
const MAX_EXP_ARGUMENT: f64 = 6000.0;
/// How many times an argument is halved, or its root taken, so that a series converges quickly.
const REDUCTIONS: u32 = 20;

impl Numeric {
    pub fn sqrt(&self) -> Result<Self> {
        self.sqrt_at(choose_scale(self.leading_group().0 * 2 + 1, &[self]))
    }

    /// The square root, rounded to `scale`.
    pub fn sqrt_at(&self, scale: u32) -> Result<Self> {
        if self.is_negative() {
            return Err(invalid_power("cannot take square root of a negative number"));
        }
        if !self.is_finite() {
            return Ok(self.clone());
        }
        if let Some((unscaled, own_scale)) = self.parts()
            && let Some(square) = (2 * scale).checked_sub(own_scale).and_then(|places| shift(unscaled, places))
        {
            // The root is nearer the next integer if the square is above `root² + root`.
            let root = integer_root(square);
            return Ok(Self::small(root + i128::from(square - root * root > root), scale));
        }
        Self::big(self.fixed(2 * (scale + 1)).sqrt(), scale + 1).round(scale as i32)
    }

    pub fn exp(&self) -> Result<Self> {
        if !self.is_finite() {
            return Ok(if self.is_negative() { Self::ZERO } else { self.clone() });
        }
        exp_of(self.approximate(), &[self], |places| self.fixed(places))
    }

    /// The natural logarithm.
    pub fn ln(&self) -> Result<Self> {
        self.check_logarithm()?;
        if !self.is_finite() {
            return Ok(self.clone());
        }
        let scale = choose_scale(self.ln_exponent(), &[self]);
        Self::big(self.ln_fixed(scale + GUARD), scale + GUARD).round(scale as i32)
    }

    /// The logarithm to `base`.
    pub fn log(&self, base: &Self) -> Result<Self> {
        if self.is_nan() || base.is_nan() {
            return Ok(Self::NAN);
        }
        base.check_logarithm()?;
        self.check_logarithm()?;
        match (self.is_finite(), base.is_finite()) {
            (false, false) => return Ok(Self::NAN),
            (false, true) => return Ok(Self::INFINITY),
            (true, false) => return Ok(Self::ZERO),
            (true, true) if *base == Self::ONE => return Err(Error::division_by_zero()),
            (true, true) => {}
        }
        let exponent = self.ln_exponent() - base.ln_exponent();
        let scale = choose_scale(exponent, &[self, base]);
        let places = scale + GUARD + exponent.max(0) as u32 + base.ln_exponent().min(0).unsigned_abs();
        let dividend = self.ln_fixed(places) * big_power(scale);
        Self::checked(Rounding::HalfAwayFromZero.divide(&dividend, &base.ln_fixed(places)), scale.into())
    }

    pub fn power(&self, exponent: &Self) -> Result<Self> {
        if self.is_nan() || exponent.is_nan() {
            return Ok(if *self == Self::ONE || exponent.is_zero() { Self::ONE } else { Self::NAN });
        }
        if self.is_zero() && exponent.is_negative() {
            return Err(invalid_power("zero raised to a negative power is undefined"));
        }
        let integral = exponent.trunc(0)? == *exponent;
        if self.is_negative() && !integral {
            return Err(invalid_power("a negative number raised to a non-integer power yields a complex result"));
        }
        let base = self.abs();
        let magnitude = match exponent.to_unscaled(0).and_then(|count| i32::try_from(count).ok()) {
            _ if base.is_infinite() || exponent.is_infinite() => base.infinite_power(exponent),
            Some(count) if integral => base.integer_power(count, exponent)?,
            _ if base.is_zero() => Self::small(0, MIN_SIGNIFICANT_DIGITS as u32),
            _ => base.real_power(exponent)?,
        };
        let negative = self.is_negative() && exponent.rem(&Self::from(2))?.abs() == Self::ONE;
        Ok(if negative { magnitude.neg() } else { magnitude })
    }

    fn infinite_power(&self, exponent: &Self) -> Self {
        match *self > Self::ONE {
            _ if *self == Self::ONE || exponent.is_zero() => Self::ONE,
            grows if grows != exponent.is_negative() => Self::INFINITY,
            _ => Self::ZERO,
        }
    }

    /// Squares and multiplies, keeping only the digits that can matter, so a result with few digits is exact.
    fn integer_power(&self, count: i32, exponent: &Self) -> Result<Self> {
        let digits = if self.is_zero() { 0.0 } else { f64::from(count) * self.approximate_log10() };
        if digits > f64::from(MAX_INTEGER_DIGITS) {
            return Err(overflow());
        }
        if digits + 1.0 < -f64::from(MAX_CHOSEN_SCALE) {
            return Ok(Self::small(0, MAX_CHOSEN_SCALE as u32));
        }
        let scale = choose_scale(digits as i32, &[self, exponent]);
        let keep = digits.max(0.0) as u32 + scale + GUARD;
        let base_scale = self.scale().unwrap_or(0);
        let base = self.fixed(base_scale);
        // The power so far is `value * 10^shift`.
        let (mut value, mut shift) = (BigInt::from(1), 0i64);
        for bit in (0..u32::BITS - count.unsigned_abs().leading_zeros()).rev() {
            (value, shift) = (&value * &value, shift * 2);
            if count.unsigned_abs() >> bit & 1 == 1 {
                (value, shift) = (value * &base, shift - i64::from(base_scale));
            }
            let excess = big_digits(&value).saturating_sub(keep);
            (value, shift) = (value / big_power(excess), shift + i64::from(excess));
        }
        let (up, down) = (value * big_power(shift.max(0) as u32), big_power((-shift).max(0) as u32));
        let (dividend, divisor) = if count < 0 { (down, up) } else { (up, down) };
        Self::checked(Rounding::HalfAwayFromZero.divide(&(dividend * big_power(scale)), &divisor), scale.into())
    }

    fn real_power(&self, exponent: &Self) -> Result<Self> {
        if *self == Self::ONE {
            return self.round(choose_scale(0, &[self, exponent]) as i32);
        }
        let product =
            |places: u32, ln_places: u32| self.ln_fixed(ln_places) * exponent.fixed(places) / big_power(ln_places);
        let rough = Self::big(product(GUARD, GUARD + self.ln_exponent().min(0).unsigned_abs()), GUARD);
        let exponent_digits = exponent.exponent().unwrap_or(0).max(0) as u32;
        exp_of(rough.approximate(), &[self, exponent], |places| product(places, places + exponent_digits))
    }

    fn check_logarithm(&self) -> Result<()> {
        let what = match self.cmp(&Self::ZERO) {
            std::cmp::Ordering::Less => "a negative number",
            std::cmp::Ordering::Equal => "zero",
            std::cmp::Ordering::Greater => return Ok(()),
        };
        Err(Error::new(SqlState::INVALID_ARGUMENT_FOR_LOG, format!("cannot take logarithm of {what}")))
    }

    /// About the power of ten of the first digit of the natural logarithm.
    fn ln_exponent(&self) -> i32 {
        if (Self::new(9, 1)..=Self::new(11, 1)).contains(self) {
            return self.sub(&Self::ONE).ok().and_then(|distance| distance.exponent()).unwrap_or(0);
        }
        (self.approximate_log10() * LN_10).abs().log10() as i32
    }

    /// The natural logarithm of a positive value, times 10^`places`.
    fn ln_fixed(&self, places: u32) -> BigInt {
        let (exponent, one) = (self.exponent().unwrap_or(0), big_power(places));
        ln_series(self.mantissa(places), &one) + ln_series(&one * 10, &one) * exponent
    }

    /// The finite value times 10^`places`, without its fraction.
    fn fixed(&self, places: u32) -> BigInt {
        self.shifted(places as i32)
    }

    /// The first digit and `places` more.
    fn mantissa(&self, places: u32) -> BigInt {
        self.shifted(places as i32 - self.exponent().unwrap_or(0))
    }

    fn shifted(&self, places: i32) -> BigInt {
        let Some((unscaled, scale)) = self.big_parts() else { return BigInt::ZERO };
        let power = big_power(places.abs_diff(scale as i32));
        if places < scale as i32 { &*unscaled / power } else { &*unscaled * power }
    }

    /// The first digits as a float from 1 to 10, with the value's sign.
    fn approximate_mantissa(&self) -> f64 {
        self.mantissa(f64::DIGITS).to_f64().unwrap_or(0.0) / 1e15
    }

    fn approximate_log10(&self) -> f64 {
        self.approximate_mantissa().log10() + f64::from(self.exponent().unwrap_or(0))
    }

    fn approximate(&self) -> f64 {
        self.approximate_mantissa() * 10f64.powi(self.exponent().unwrap_or(0))
    }
}

/// As `isqrt`, which is several times slower. A float has 53 of the root's bits, and one step of Newton's the rest.
#[inline]
fn integer_root(square: i128) -> i128 {
    let float = |value: i128| (value >> 64) as i64 as f64 * 2f64.powi(64) + value as u64 as f64;
    let rough = float(square).sqrt();
    if !(1.0..2f64.powi(63)).contains(&rough) {
        return square.isqrt();
    }
    let root = i128::from(rough as i64);
    let excess = square - root * root;
    let mut root = root + i128::from((float(excess.abs()) / (2.0 * rough)) as i64) * excess.signum();
    while root * root > square {
        root -= 1;
    }
    while (root + 1) * (root + 1) <= square {
        root += 1;
    }
    root
}

/// The scale for a result of about 10^`exponent`, which shows no fewer decimals than any operand.
fn choose_scale(exponent: i32, operands: &[&Numeric]) -> u32 {
    let shown = operands.iter().filter_map(|operand| operand.scale()).max().unwrap_or(0);
    (MIN_SIGNIFICANT_DIGITS - exponent).max(shown as i32).min(MAX_CHOSEN_SCALE) as u32
}

/// The exponential of an argument that is about `rough`, and that `fixed` gives to any number of places.
fn exp_of(rough: f64, operands: &[&Numeric], fixed: impl Fn(u32) -> BigInt) -> Result<Numeric> {
    if rough.abs() >= MAX_EXP_ARGUMENT {
        return if rough > 0.0 { Err(overflow()) } else { Ok(Numeric::small(0, MAX_CHOSEN_SCALE as u32)) };
    }
    let exponent = (rough * LOG10_E) as i32;
    let scale = choose_scale(exponent, operands);
    let places = scale + GUARD + exponent.max(0) as u32;
    let (reduced, one) = (fixed(places) >> REDUCTIONS, big_power(places));
    let (mut sum, mut term, mut index) = (BigInt::ZERO, one.clone(), 0u32);
    while !term.is_zero() {
        crate::interrupt::checkpoint();
        sum += &term;
        index += 1;
        term = term * &reduced / &one / index;
    }
    Numeric::big((0..REDUCTIONS).fold(sum, |root, _| &root * &root / &one), places).round(scale as i32)
}

/// The natural logarithm of a fixed-point value from 1 to 10, by the series for 2 atanh((x - 1) / (x + 1)).
fn ln_series(value: BigInt, one: &BigInt) -> BigInt {
    let root = (0..REDUCTIONS).fold(value, |value, _| (value * one).sqrt());
    let mut term = (&root - one) * one / (&root + one);
    let (square, mut sum, mut divisor) = (&term * &term / one, BigInt::ZERO, 1u32);
    while term.is_positive() {
        crate::interrupt::checkpoint();
        sum += &term / divisor;
        divisor += 2;
        term = term * &square / one;
    }
    sum << (REDUCTIONS + 1)
}

fn invalid_power(message: &str) -> Error {
    Error::new(SqlState::INVALID_ARGUMENT_FOR_POWER_FUNCTION, message)
}

#[cfg(test)]
mod tests {
    #[test]
    fn integer_roots_are_exact_beside_squares_of_every_size() {
        let mut random = fastrand::Rng::with_seed(5);
        for bits in (0..=63).cycle().take(6400) {
            let root = random.i128(1..=1 << bits);
            for square in [root * root - 1, root * root, root * root + 2 * root] {
                assert_eq!(super::integer_root(square), square.isqrt());
            }
        }
    }
}
