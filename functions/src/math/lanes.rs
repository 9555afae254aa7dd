//! Integer loops without branches, which the compiler turns into SIMD.
//!
//! Each operation returns its wrapped result and some evidence. The evidence of a whole vector is ORed together and
//! judged once, after the loop.

use std::ops::BitOr;

use tarn_types::{Flat, Values};

/// Applies `op` to each pair, and ORs together the two kinds of evidence that it gives.
#[inline(always)]
fn map_pairs<T: Copy + Default + BitOr<Output = T>>(a: &[T], b: &[T], op: impl Fn(T, T) -> [T; 3]) -> (Vec<T>, T, T) {
    let len = a.len().min(b.len());
    let mut results = Vec::with_capacity(len);
    let (mut first, mut second) = (T::default(), T::default());
    for (slot, (&a, &b)) in results.spare_capacity_mut().iter_mut().zip(a.iter().zip(b)) {
        let [result, x, y] = op(a, b);
        slot.write(result);
        (first, second) = (first | x, second | y);
    }
    // SAFETY: the capacity is at least `len`, so the loop wrote the first `len` slots.
    unsafe { results.set_len(len) };
    (results, first, second)
}

/// What the operations of a [`Lane`] amount to. It stops at the first overflow, which keeps it from being vectorized.
pub fn one_by_one<T: Copy + Default>(a: &[T], b: &[T], op: impl Fn(T, T) -> Option<T>) -> Option<Vec<T>> {
    let mut results = vec![T::default(); a.len()];
    for (result, (&a, &b)) in results.iter_mut().zip(a.iter().zip(b)) {
        *result = op(a, b)?;
    }
    Some(results)
}

/// An integer slot. Each operation gives `None` if any row overflows.
pub trait Lane: tarn_types::Native + Into<i128> {
    fn add(a: &[Self], b: &[Self]) -> Option<Vec<Self>>;

    fn subtract(a: &[Self], b: &[Self]) -> Option<Vec<Self>>;

    fn multiply(a: &[Self], b: &[Self]) -> Option<Vec<Self>>;

    /// An `n` such that no value's magnitude is above 2^n.
    fn magnitude_bits(values: &[Self]) -> u32;
}

macro_rules! lane {
    ($($int:ty),*) => {$(
        impl Lane for $int {
            fn add(a: &[Self], b: &[Self]) -> Option<Vec<Self>> {
                let (sums, signs, _) = map_pairs(a, b, |a, b| {
                    let sum = a.wrapping_add(b);
                    [sum, (a ^ sum) & (b ^ sum), 0]
                });
                (signs >= 0).then_some(sums)
            }

            fn subtract(a: &[Self], b: &[Self]) -> Option<Vec<Self>> {
                let (differences, signs, _) = map_pairs(a, b, |a, b| {
                    let difference = a.wrapping_sub(b);
                    [difference, (a ^ b) & (a ^ difference), 0]
                });
                (signs >= 0).then_some(differences)
            }

            fn multiply(a: &[Self], b: &[Self]) -> Option<Vec<Self>> {
                // A bit of `x ^ (x << 1)` is set where `x` changes, so the highest is just above its magnitude.
                let (products, a_edges, b_edges) =
                    map_pairs(a, b, |a, b| [a.wrapping_mul(b), a ^ (a << 1), b ^ (b << 1)]);
                let must_fit = a_edges.leading_zeros() + b_edges.leading_zeros() >= Self::BITS;
                (must_fit || a.iter().zip(b).all(|(a, &b)| a.checked_mul(b).is_some())).then_some(products)
            }

            fn magnitude_bits(values: &[Self]) -> u32 {
                let edges = values.iter().fold(1, |edges, &value| edges | (value ^ (value << 1)));
                Self::BITS - 1 - edges.leading_zeros()
            }
        }
    )*};
}

lane!(i32, i64);

/// The slots of an integer or decimal vector of any width.
pub fn widened(values: &Flat) -> std::borrow::Cow<'_, [i128]> {
    match values.values() {
        Values::I32(slots) => slots.iter().map(|&slot| i128::from(slot)).collect(),
        Values::I64(slots) => slots.iter().map(|&slot| i128::from(slot)).collect(),
        _ => values.slots::<i128>().into(),
    }
}

/// A vector of a wide decimal: `I64` if all the values allow.
pub fn narrowed(values: Vec<i128>) -> Flat {
    if values.iter().all(|&value| i64::try_from(value).is_ok()) {
        return values.iter().map(|&value| value as i64).collect::<Vec<_>>().into();
    }
    values.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overflow_is_found_exactly_at_every_magnitude() {
        let around_powers = (0..64).flat_map(|bit| [-1, 0, 1].map(|offset| (1i64 << bit).wrapping_add(offset)));
        let values: Vec<i64> = around_powers.flat_map(|value| [value, value.wrapping_neg()]).collect();
        for &a in &values {
            assert!(u128::from(a.unsigned_abs()) <= 1 << i64::magnitude_bits(&[a]));
            for &b in &values {
                assert_eq!(i64::add(&[a], &[b]), a.checked_add(b).map(|it| vec![it]), "{a} + {b}");
                assert_eq!(i64::subtract(&[a], &[b]), a.checked_sub(b).map(|it| vec![it]), "{a} - {b}");
                assert_eq!(i64::multiply(&[a], &[b]), a.checked_mul(b).map(|it| vec![it]), "{a} * {b}");
            }
        }
    }
}
