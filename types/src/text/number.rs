//! Integers and floats as text.

use std::fmt::LowerExp;
use std::str::FromStr;

use num_traits::Float;

use super::{invalid_syntax, trim};
use crate::{Error, Result, SqlState, Type};

/// Whether `text` begins with a minus, and what follows its sign.
pub(crate) fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

/// The base that a prefix such as `0x` gives, and what follows that prefix.
pub(crate) fn split_radix(text: &str) -> (u32, &str) {
    let radix = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => 16,
        [b'0', b'o' | b'O', ..] => 8,
        [b'0', b'b' | b'B', ..] => 2,
        _ => return (10, text),
    };
    (radix, text[2..].strip_prefix('_').unwrap_or(&text[2..]))
}

/// Splits off the leading digits, which may have single underscores between them.
pub(crate) fn digit_run(text: &str, radix: u32) -> (&str, &str) {
    let bytes = text.as_bytes();
    let is_digit = |at: usize| bytes.get(at).is_some_and(|&byte| char::from(byte).is_digit(radix));
    let mut end = 0;
    while is_digit(end) || (end > 0 && bytes.get(end) == Some(&b'_') && is_digit(end + 1)) {
        end += 1;
    }
    text.split_at(end)
}

pub(super) fn parse_integer<T: TryFrom<i128>>(ty: &Type, text: &str) -> Result<T> {
    let (negative, unsigned) = split_sign(trim(text));
    let (radix, unsigned) = split_radix(unsigned);
    let (digits, rest) = digit_run(unsigned, radix);
    if digits.is_empty() || !rest.is_empty() {
        return Err(invalid_syntax(ty, text));
    }
    let mut digits = digits.chars().filter_map(|digit| digit.to_digit(radix));
    let magnitude = digits.try_fold(0u64, |value, digit| value.checked_mul(radix.into())?.checked_add(digit.into()));
    let value = magnitude.map(i128::from).map(|magnitude| if negative { -magnitude } else { magnitude });
    value.and_then(|value| T::try_from(value).ok()).ok_or_else(|| {
        Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, format!("value \"{text}\" is out of range for type {ty}"))
    })
}

pub(crate) fn parse_f64(text: &str) -> Result<f64> {
    parse_float(&Type::Float8, text)
}

pub(super) fn parse_float<T: Float + FromStr>(ty: &Type, text: &str) -> Result<T> {
    let number = trim(text);
    let (value, is_significant) = match number.parse::<T>() {
        Ok(value) => {
            let mut mantissa = number.bytes().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
            (value, mantissa.any(|byte| matches!(byte, b'1'..=b'9')))
        }
        Err(_) => parse_hex_float(number).ok_or_else(|| invalid_syntax(ty, text))?,
    };
    if (value.is_infinite() || value.is_zero()) && is_significant {
        let message = format!("\"{number}\" is out of range for type {ty}");
        return Err(Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, message));
    }
    Ok(value)
}

/// Reads C's form, such as `0x1.8p3`, and tells whether any digit is other than 0.
fn parse_hex_float<T: Float>(text: &str) -> Option<(T, bool)> {
    let (negative, unsigned) = split_sign(text);
    let unsigned = unsigned.strip_prefix("0x").or_else(|| unsigned.strip_prefix("0X"))?;
    let (mantissa, exponent) = unsigned.split_once(['p', 'P']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let (mut bits, mut twos) = (0u64, i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64);
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16)?);
        // Digits beyond the first 15 matter only in breaking a tie.
        (bits, twos) =
            if bits >> 60 == 0 { (bits << 4 | digit, twos) } else { (bits | u64::from(digit != 0), twos + 4) };
    }
    // In two steps, so that neither power overflows unless the result does.
    let twos = twos.clamp(-2000, 2000) as i32;
    let magnitude = T::from(T::from(bits)?.to_f64()? * 2f64.powi(twos / 2) * 2f64.powi(twos - twos / 2))?;
    (whole.len() + fraction.len() > 0).then_some((if negative { -magnitude } else { magnitude }, bits != 0))
}

#[inline]
pub(super) fn write_integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// Appends at least `width` digits.
#[inline]
pub(super) fn write_padded(value: u32, width: usize, out: &mut Vec<u8>) {
    if width == 2 && value < 100 {
        return out.extend_from_slice(&[b'0' + (value / 10) as u8, b'0' + (value % 10) as u8]);
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(value);
    out.resize(out.len() + width.saturating_sub(digits.len()), b'0');
    out.extend_from_slice(digits.as_bytes());
}

/// Appends the fewest digits that read back as `value`, with an exponent if the value is under 0.0001 or has more than
/// `plain_digits` before the point.
pub(super) fn write_float<T: Float + ryu::Float + LowerExp + FromStr>(value: T, plain_digits: u32, out: &mut Vec<u8>) {
    if value.is_nan() {
        return out.extend_from_slice(b"NaN");
    }
    if value.is_sign_negative() {
        out.push(b'-');
    }
    if value.is_infinite() || value.is_zero() {
        return out.extend_from_slice(if value.is_zero() { b"0" } else { b"Infinity" });
    }
    let (digits, exponent) = shortest_digits(value.abs());
    let plain = (-4..plain_digits as i32).contains(&exponent);
    let decimals = digits.ilog10() as i32 - if plain { exponent } else { 0 };
    crate::numeric::write_decimal(digits.into(), decimals.max(0) as u32, out);
    out.resize(out.len() + (-decimals).max(0) as usize, b'0');
    if !plain {
        out.extend_from_slice(if exponent < 0 { b"e-" } else { b"e+" });
        write_padded(exponent.unsigned_abs(), 2, out);
    }
}

/// The significant digits of a positive float, and the power of ten of the first.
fn shortest_digits<T: Float + ryu::Float + LowerExp + FromStr>(value: T) -> (u64, i32) {
    let shortest = split_float(ryu::Buffer::new().format_finite(value));
    if !is_halfway(value, shortest) {
        return shortest;
    }
    // PostgreSQL never prints digits that read back only by the rule for ties, which a few large floats have.
    let longer = (shortest.0.ilog10() as usize + 1..17).map(|decimals| format!("{value:.decimals$e}"));
    let exact = longer.filter(|text| text.parse().is_ok_and(|read: T| read == value));
    exact.map(|text| split_float(&text)).find(|&digits| !is_halfway(value, digits)).unwrap_or(shortest)
}

/// Whether the digits are an integer exactly between `value` and a neighbouring float.
fn is_halfway(value: impl Float, (digits, exponent): (u64, i32)) -> bool {
    let (mantissa, twos, _) = value.integer_decode();
    let Ok(zeros) = u32::try_from(exponent - digits.ilog10() as i32) else { return false };
    let odd_part = 5u64.checked_pow(zeros).and_then(|fives| fives.checked_mul(digits >> digits.trailing_zeros()));
    (digits.trailing_zeros() + zeros) as i32 == i32::from(twos) - 1
        && odd_part.is_some_and(|odd| odd.abs_diff(2 * mantissa) == 1)
}

fn split_float(text: &str) -> (u64, i32) {
    let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
    let decimals = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
    let mut digits =
        mantissa.bytes().filter(u8::is_ascii_digit).fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
    let exponent = exponent.parse().unwrap_or(0) + digits.ilog10() as i32 - decimals;
    while digits % 10 == 0 {
        digits /= 10;
    }
    (digits, exponent)
}
