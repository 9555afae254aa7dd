//! The binary form of a numeric: four words of header, then digits in base 10,000.

use num_bigint::BigInt;

use super::{MAX_SCALE, Numeric, Repr};
use crate::{Error, Result, SqlState};

const POSITIVE: u16 = 0x0000;
const NEGATIVE: u16 = 0x4000;
const NAN: u16 = 0xC000;
const INFINITY: u16 = 0xD000;
const NEG_INFINITY: u16 = 0xF000;

/// The scale that PostgreSQL sends with an infinity. Readers ignore it.
const INFINITY_SCALE: u32 = 32;

impl Numeric {
    /// Appends the binary form.
    pub(crate) fn send(&self, out: &mut Vec<u8>) {
        let sign = if self.is_negative() { NEGATIVE } else { POSITIVE };
        match &self.0 {
            Repr::Small { unscaled, scale } => {
                send_digits(itoa::Buffer::new().format(unscaled.unsigned_abs()), sign, *scale, out);
            }
            Repr::Big { unscaled, scale } => send_digits(&unscaled.magnitude().to_string(), sign, *scale, out),
            Repr::Infinity { negative } => {
                send_digits("", if *negative { NEG_INFINITY } else { INFINITY }, INFINITY_SCALE, out)
            }
            Repr::NaN => send_digits("", NAN, 0, out),
        }
    }

    /// The value of a binary form, whose first group counts in 10,000^`weight`.
    pub(crate) fn receive(weight: i16, sign: u16, scale: u16, groups: &[u16]) -> Result<Self> {
        let invalid = |part: &str| {
            Error::new(SqlState::INVALID_BINARY_REPRESENTATION, format!("invalid {part} in external \"numeric\" value"))
        };
        match sign {
            NAN => Ok(Self::NAN),
            INFINITY | NEG_INFINITY => Ok(Self::infinity(sign == NEG_INFINITY)),
            _ if sign != POSITIVE && sign != NEGATIVE => Err(invalid("sign")),
            _ if u32::from(scale) > MAX_SCALE => Err(invalid("scale")),
            _ if groups.iter().any(|&group| group >= 10_000) => Err(invalid("digit")),
            _ => {
                let magnitude = groups.iter().fold(BigInt::ZERO, |value, &group| value * 10_000 + group);
                let unscaled = if sign == NEGATIVE { -magnitude } else { magnitude };
                match 4 * (groups.len() as i64 - 1 - i64::from(weight)) {
                    decimals @ ..0 => Self::checked(unscaled, decimals)?.trunc(scale.into()),
                    decimals => Self::big(unscaled, decimals as u32).trunc(scale.into()),
                }
            }
        }
    }
}

fn send_digits(digits: &str, sign: u16, scale: u32, out: &mut Vec<u8>) {
    let significant = digits.trim_end_matches('0').as_bytes();
    let exponent = if significant.is_empty() { 0 } else { digits.len() as i32 - scale as i32 - 1 };
    // Groups are aligned on the decimal point, so the first may begin with zeros.
    let padding = 3 - exponent.rem_euclid(4) as usize;
    let count = if significant.is_empty() { 0 } else { (padding + significant.len()).div_ceil(4) };
    let digit = |at: usize| significant.get(at.wrapping_sub(padding)).map_or(0, |digit| u16::from(digit - b'0'));
    let groups = (0..count).map(|group| (group * 4..group * 4 + 4).fold(0, |value, at| value * 10 + digit(at)));
    let header = [count as u16, exponent.div_euclid(4) as u16, sign, scale as u16];
    out.extend(header.into_iter().chain(groups).flat_map(u16::to_be_bytes));
}
