//! Turns the keys of a row into one word, its *code*, by which the index finds it.

use tarn_planner::physical::NullKeys;
use tarn_types::{Flat, Physical, Vector};

use crate::keys::{Hasher, Integer, KeyForm, integer_range, match_integers, mix};

/// The code of a row that can match nothing.
pub const NO_CODE: u64 = u64::MAX;

/// The values that one integer key takes on the build side.
#[derive(Clone, Copy)]
pub struct Span {
    min: i64,
    len: u64,
}

#[derive(Clone)]
pub enum Coder {
    /// Numbers the combinations of integer keys from 0, so that codes are equal exactly when keys are.
    Packed {
        spans: Vec<Span>,
        /// Whether the numbers are too far apart for an array, and are scrambled for a hash table.
        scrambled: bool,
    },
    /// A hash, so that equal codes must be confirmed.
    Hashed { hasher: Hasher, nulls: Vec<NullKeys> },
}

impl Coder {
    /// Packs if the build side's `keys` allow it. Also gives the number of codes, if an array can be indexed by them.
    pub fn choose(
        forms: &[KeyForm],
        nulls: &[NullKeys],
        keys: &[Vector],
        rows: usize,
        allow_dense: bool,
    ) -> (Self, Option<u64>) {
        // An array costs two bits per possible key, and a hash table some 24 bytes per row.
        const SPARSEST: u64 = 256;
        const ALWAYS_DENSE: u64 = 1 << 18;
        let span = |(key, &nulls): (&Vector, &NullKeys)| {
            let values = key.base();
            let is_integer = matches!(values.physical(), Physical::Bool | Physical::I32 | Physical::I64);
            if !is_integer || (nulls == NullKeys::Equal && values.nulls().is_some()) {
                return None;
            }
            let (min, max) = integer_range(values).unwrap_or_default();
            Some(Span { min, len: max.abs_diff(min).checked_add(1)? })
        };
        let spans: Option<Vec<Span>> = keys.iter().zip(nulls).map(span).collect();
        let codes =
            spans.as_ref().and_then(|spans| spans.iter().try_fold(1u64, |codes, span| codes.checked_mul(span.len)));
        match spans.zip(codes) {
            Some((spans, codes)) if codes < 1 << 62 => {
                let dense = allow_dense && codes <= (rows as u64 * SPARSEST).max(ALWAYS_DENSE);
                (Self::Packed { spans, scrambled: !dense }, dense.then_some(codes))
            }
            _ => (Self::hashed(forms, nulls, 0), None),
        }
    }

    pub fn hashed(forms: &[KeyForm], nulls: &[NullKeys], seed: u64) -> Self {
        Self::Hashed { hasher: Hasher::new(forms, seed), nulls: nulls.to_vec() }
    }

    pub fn is_exact(&self) -> bool {
        matches!(self, Self::Packed { .. })
    }

    pub fn codes(&mut self, keys: &[Vector], len: usize) -> Vec<u64> {
        match self {
            Self::Packed { spans, scrambled } => {
                let mut codes = None;
                for (key, &span) in keys.iter().zip(&*spans) {
                    let key = key.flat();
                    let mut packed = match_integers!(key, slots => pack(codes, slots, span), _ => unreachable!());
                    rule_out_nulls(&mut packed, &key);
                    codes = Some(packed);
                }
                let mut codes = codes.unwrap_or_else(|| vec![0; len]);
                if *scrambled {
                    // One fixed word would scramble to `NO_CODE`. It is above 2^62, so it is no packed code.
                    codes.iter_mut().for_each(|code| *code = if *code == NO_CODE { NO_CODE } else { mix(*code) });
                }
                codes
            }
            Self::Hashed { hasher, nulls } => {
                let mut codes = hasher.hash(keys, len);
                codes.iter_mut().for_each(|code| *code &= !1);
                for (key, _) in keys
                    .iter()
                    .zip(nulls)
                    .filter(|(key, nulls)| **nulls != NullKeys::Equal && key.base().nulls().is_some())
                {
                    rule_out_nulls(&mut codes, &key.flat());
                }
                codes
            }
        }
    }
}

/// Appends one key to the codes of the keys before it.
fn pack<T: Integer>(codes: Option<Vec<u64>>, slots: &[T], span: Span) -> Vec<u64> {
    let offset = |value: T| value.into().wrapping_sub(span.min) as u64;
    let Some(mut codes) = codes else {
        return slots.iter().map(|&value| if offset(value) < span.len { offset(value) } else { NO_CODE }).collect();
    };
    for (code, &value) in codes.iter_mut().zip(slots) {
        let packed = code.wrapping_mul(span.len).wrapping_add(offset(value));
        *code = if offset(value) < span.len && *code != NO_CODE { packed } else { NO_CODE };
    }
    codes
}

fn rule_out_nulls(codes: &mut [u64], key: &Flat) {
    if let Some(nulls) = key.nulls() {
        (!nulls.inner()).set_indices().for_each(|row| codes[row] = NO_CODE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The inverse of an odd number, modulo 2^64.
    fn inverse(odd: u64) -> u64 {
        (0..6).fold(odd, |guess, _| guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess))))
    }

    #[test]
    fn no_packed_code_scrambles_to_the_code_of_no_match() {
        let [first, second] = crate::keys::MULTIPLIERS;
        let folded = NO_CODE.wrapping_mul(inverse(second));
        let original = (folded ^ folded >> 32).wrapping_mul(inverse(first));
        assert_eq!(mix(original), NO_CODE);
        assert!(original >= 1 << 62);
    }
}
