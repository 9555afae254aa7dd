//! Numerics as text.

use std::fmt;

use num_bigint::BigInt;

use super::{MAX_SCALE, Numeric, Repr, overflow};
use crate::text::{digit_run, invalid_syntax, split_radix, split_sign, trim};
use crate::{Result, Type};

/// No valid numeric has more digits in any base. Checking it first bounds the work spent on an absurd input.
const MAX_INPUT_DIGITS: usize = 500_000;

impl Numeric {
    /// Reads PostgreSQL's input forms. The digits written after the point give the scale.
    pub fn parse(text: &str) -> Result<Self> {
        let trimmed = trim(text);
        let (negative, unsigned) = split_sign(trimmed);
        let Some(literal) = Literal::split(unsigned) else {
            return match unsigned.to_ascii_lowercase().as_str() {
                "nan" if unsigned == trimmed => Ok(Self::NAN),
                "inf" | "infinity" => Ok(Self::infinity(negative)),
                _ => Err(invalid_syntax(&Type::Numeric, text)),
            };
        };
        let magnitude = literal.value()?;
        Ok(if negative { magnitude.neg() } else { magnitude })
    }

    /// Appends the text form.
    pub fn write(&self, out: &mut Vec<u8>) {
        match &self.0 {
            Repr::Small { unscaled, scale } => write_decimal(*unscaled, *scale, out),
            Repr::Big { unscaled, scale } => place_point(&unscaled.to_string(), *scale, out),
            Repr::Infinity { negative: false } => out.extend_from_slice(b"Infinity"),
            Repr::Infinity { negative: true } => out.extend_from_slice(b"-Infinity"),
            Repr::NaN => out.extend_from_slice(b"NaN"),
        }
    }
}

impl fmt::Display for Numeric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.write(&mut text);
        f.write_str(&String::from_utf8_lossy(&text))
    }
}

/// The parts of an unsigned number. Its digits may have underscores between them.
struct Literal<'a> {
    radix: u32,
    whole: &'a str,
    fraction: &'a str,
    exponent: i64,
}

impl<'a> Literal<'a> {
    fn split(text: &'a str) -> Option<Self> {
        let (radix, text) = split_radix(text);
        let (whole, mut rest) = digit_run(text, radix);
        let mut literal = Self { radix, whole, fraction: "", exponent: 0 };
        if radix == 10 {
            if let Some(after) = rest.strip_prefix('.') {
                (literal.fraction, rest) = digit_run(after, 10);
            }
            if let Some((negative, after)) = rest.strip_prefix(['e', 'E']).map(split_sign)
                && let (digits, "") = digit_run(after, 10)
                && !digits.is_empty()
            {
                let magnitude = i64::from(digits.replace('_', "").parse().unwrap_or(i32::MAX));
                (literal.exponent, rest) = (if negative { -magnitude } else { magnitude }, "");
            }
        }
        (rest.is_empty() && whole.len() + literal.fraction.len() > 0).then_some(literal)
    }

    fn value(&self) -> Result<Numeric> {
        let values = |digits: &'a str| digits.chars().filter_map(|digit| digit.to_digit(16));
        let digits = || values(self.whole).chain(values(self.fraction));
        let scale = values(self.fraction).count() as i64 - self.exponent;
        let small =
            digits().try_fold(0i128, |value, digit| value.checked_mul(self.radix.into())?.checked_add(digit.into()));
        if let Some(unscaled) = small
            && (0..=MAX_SCALE.into()).contains(&scale)
        {
            return Ok(Numeric::small(unscaled, scale as u32));
        }
        let digits: Vec<u8> = digits().map(|digit| digit as u8).skip_while(|&digit| digit == 0).collect();
        if digits.len() > MAX_INPUT_DIGITS || self.exponent.abs() > i64::from(i32::MAX / 2) {
            return Err(overflow());
        }
        Numeric::checked(BigInt::from_radix_be(num_bigint::Sign::Plus, &digits, self.radix).unwrap_or_default(), scale)
    }
}

/// Appends `unscaled / 10^scale` with exactly `scale` decimals.
#[inline]
pub fn write_decimal(unscaled: i128, scale: u32, out: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = match i64::try_from(unscaled) {
        Ok(narrow) => buffer.format(narrow),
        Err(_) => buffer.format(unscaled),
    };
    place_point(digits, scale, out);
}

fn place_point(integer: &str, scale: u32, out: &mut Vec<u8>) {
    let (negative, digits) = split_sign(integer);
    let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(scale as usize));
    if negative {
        out.push(b'-');
    }
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + scale as usize - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}
