//! The two byte forms of a numeric: the one that vectors store, and the one that sorts.
//!
//! The stored form of an ordinary value is a byte of scale, then the unscaled value in as few little-endian bytes as
//! hold it. Up to 26 digits, both forms take at most 12 bytes, and so stay inside a vector's view.

use num_bigint::BigInt;

use super::{Numeric, POWERS_OF_TEN, Repr, digits};
use crate::{Strings, StringsBuilder, Value, View};

/// First bytes that are not a scale. After `LONG` come two bytes of scale and an unscaled value of any length.
const LONG: u8 = 252;
const NEG_INFINITY: u8 = 253;
const INFINITY: u8 = 254;
const NAN: u8 = 255;

/// A key holds its digits in groups of this many, each in `GROUP_BYTES` with a last bit that says if more follow.
const GROUP_DIGITS: u32 = 26;
const GROUP_BYTES: usize = 11;

/// The first byte of a positive value's key is its exponent plus `KEY_BIAS`. Exponents beyond `KEY_EXPONENTS` take the
/// byte next to that range, and follow in full. A negative value's key is the complement of its magnitude's.
const KEY_BIAS: i32 = 0xBE;
const KEY_EXPONENTS: i32 = 60;
const KEY_ZERO: u8 = 0x80;

/// The bytes in the stored form of an ordinary value.
#[inline]
fn stored_len(unscaled: i128) -> usize {
    2 + (i128::BITS - (unscaled ^ (unscaled >> 127)).leading_zeros()) as usize / 8
}

impl Numeric {
    /// Reads the stored form. No bytes at all, as in the slot of a NULL, read as zero.
    #[inline]
    pub fn decode(bytes: &[u8]) -> Self {
        match *bytes {
            [scale, ref rest @ ..] if scale < LONG => Self::new(read_signed(rest), scale),
            _ => Self::decode_rare(bytes),
        }
    }

    #[cold]
    fn decode_rare(bytes: &[u8]) -> Self {
        match *bytes {
            [LONG, low, high, ref rest @ ..] => {
                Self::big(BigInt::from_signed_bytes_le(rest), u16::from_le_bytes([low, high]).into())
            }
            [NEG_INFINITY] => Self::NEG_INFINITY,
            [INFINITY] => Self::INFINITY,
            [NAN] => Self::NAN,
            _ => Self::ZERO,
        }
    }

    /// Lends the stored form to `consume`.
    #[inline]
    pub fn encode<R>(&self, consume: impl FnOnce(&[u8]) -> R) -> R {
        let (mut short, long);
        consume(match self.0 {
            Repr::Small { unscaled, scale } if scale < u32::from(LONG) => {
                short = [scale as u8; 17];
                short[1..].copy_from_slice(&unscaled.to_le_bytes());
                &short[..stored_len(unscaled)]
            }
            _ => {
                long = self.encode_rare();
                &long
            }
        })
    }

    #[cold]
    fn encode_rare(&self) -> Vec<u8> {
        match self.big_parts() {
            Some((unscaled, scale)) => {
                [&[LONG][..], &(scale as u16).to_le_bytes(), &unscaled.to_signed_bytes_le()].concat()
            }
            None if self.is_nan() => vec![NAN],
            None => vec![if self.is_negative() { NEG_INFINITY } else { INFINITY }],
        }
    }

    /// Appends the value as a row of a [`crate::Type::Numeric`] vector.
    #[inline(always)]
    pub fn push_to(&self, rows: &mut StringsBuilder) {
        if let Repr::Small { unscaled, scale } = self.0
            && let len @ ..=View::INLINE = stored_len(unscaled)
            && scale < u32::from(LONG)
        {
            return rows.push_inline((unscaled as u128) << 8 | u128::from(scale), len);
        }
        self.push_long(rows);
    }

    #[inline(never)]
    fn push_long(&self, rows: &mut StringsBuilder) {
        self.encode(|bytes| rows.push(bytes));
    }

    /// As [`Self::decode`] of a row's bytes, but straight from its view where that holds them.
    #[inline(always)]
    pub fn at(rows: &Strings, row: usize) -> Self {
        let view = rows.view(row);
        match (view.length(), (view.0 >> 32) as u8) {
            (len @ 2..=View::INLINE, scale @ ..LONG) => {
                Self::new((view.0 << (8 * (View::INLINE - len))) as i128 >> (8 * (17 - len)), scale)
            }
            _ => Self::at_long(rows, row),
        }
    }

    #[inline(never)]
    fn at_long(rows: &Strings, row: usize) -> Self {
        Self::decode(rows.get(row))
    }

    pub fn to_value(&self) -> Value {
        self.encode(|bytes| Value::Bytes(bytes.into()))
    }

    /// Appends bytes that order and equal as the value does. No key is a prefix of another.
    #[inline]
    pub fn write_key(&self, out: &mut Vec<u8>) {
        let start = out.len();
        match &self.0 {
            Repr::Small { unscaled: 0, .. } => out.push(KEY_ZERO),
            Repr::Small { unscaled, scale } => write_small_key(unscaled.unsigned_abs(), *scale, out),
            Repr::Big { unscaled, scale } => write_big_key(&unscaled.magnitude().to_string(), *scale, out),
            Repr::Infinity { .. } => out.push(INFINITY),
            Repr::NaN => out.push(NAN),
        }
        if self.is_negative() {
            out[start..].iter_mut().for_each(|byte| *byte = !*byte);
        }
    }
}

#[inline]
fn read_signed(bytes: &[u8]) -> i128 {
    // Two overlapping loads cover any length from one word to two, with no loop and no call to copy.
    if let (Some(&low), Some(&high)) = (bytes.first_chunk(), bytes.last_chunk()) {
        return i128::from(i64::from_le_bytes(high)) << (8 * (bytes.len() - 8)) | i128::from(u64::from_le_bytes(low));
    }
    let sign = bytes.last().map_or(0, |&last| i64::from(last as i8 >> 7));
    bytes.iter().rev().fold(sign, |value, &byte| value << 8 | i64::from(byte)).into()
}

#[inline]
fn write_small_key(magnitude: u128, scale: u32, out: &mut Vec<u8>) {
    let power = |exponent: u32| POWERS_OF_TEN[exponent as usize] as u128;
    let digits = digits(magnitude);
    write_exponent(digits as i32 - scale as i32, out);
    if digits <= GROUP_DIGITS {
        return write_group(magnitude * power(GROUP_DIGITS - digits), false, out);
    }
    let extra = digits - GROUP_DIGITS;
    let rest = magnitude % power(extra);
    write_group(magnitude / power(extra), rest != 0, out);
    if rest != 0 {
        write_group(rest * power(GROUP_DIGITS - extra), false, out);
    }
}

#[cold]
fn write_big_key(digits: &str, scale: u32, out: &mut Vec<u8>) {
    write_exponent(digits.len() as i32 - scale as i32, out);
    let mut groups = digits.trim_end_matches('0').as_bytes().chunks(GROUP_DIGITS as usize).peekable();
    while let Some(group) = groups.next() {
        let value = group.iter().fold(0, |value, digit| value * 10 + u128::from(digit - b'0'));
        write_group(value * POWERS_OF_TEN[GROUP_DIGITS as usize - group.len()] as u128, groups.peek().is_some(), out);
    }
}

#[inline]
fn write_exponent(exponent: i32, out: &mut Vec<u8>) {
    out.push((exponent.clamp(-KEY_EXPONENTS - 1, KEY_EXPONENTS + 1) + KEY_BIAS) as u8);
    if exponent.abs() > KEY_EXPONENTS {
        out.extend_from_slice(&(exponent ^ i32::MIN).to_be_bytes());
    }
}

#[inline]
fn write_group(group: u128, more: bool, out: &mut Vec<u8>) {
    out.extend_from_slice(&(group << 1 | u128::from(more)).to_be_bytes()[16 - GROUP_BYTES..]);
}
