//! Bit-packing: value `i` is `base` plus the `width` bits that start at bit `i * width`.
//!
//! Interleaved layouts unpack a whole block a little faster, but most columns of a filtered scan are read at scattered
//! rows, and here each of those costs one unaligned load, a shift and a mask.

use std::mem::MaybeUninit;

use tarn_types::BATCH_ROWS;

use super::Mask;
#[cfg(all(target_arch = "x86_64", target_feature = "avx2"))]
use super::avx2;

/// An integer type that packed values are decoded to.
pub trait Lane: Copy {
    /// The low bits of `value`.
    fn truncate(value: i64) -> Self;
}

macro_rules! lanes {
    ($($lane:ty),*) => {$(
        impl Lane for $lane {
            #[inline(always)]
            fn truncate(value: i64) -> Self {
                value as Self
            }
        }
    )*};
}

lanes!(u8, u32, i32, i64);

/// The bits to store per value when the greatest is `range` above the least.
///
/// A value starts up to seven bits into a byte, and must end within one 32-bit or 64-bit load. Widths for which it
/// might not are rounded up to whole words.
pub fn width_of(range: u64) -> u8 {
    match u64::BITS - range.leading_zeros() {
        26..=32 => 32,
        57.. => 64,
        bits => bits as u8,
    }
}

pub fn pack(values: &[i64], base: i64, width: u8, out: &mut Vec<u8>) {
    match width {
        0 => {}
        1..=7 => pack_groups::<8>(values, base, width.into(), out),
        8..=14 => pack_groups::<4>(values, base, width.into(), out),
        15..=28 => pack_groups::<2>(values, base, width.into(), out),
        29..64 => pack_groups::<1>(values, base, width.into(), out),
        64.. => values.iter().for_each(|value| out.extend_from_slice(&value.wrapping_sub(base).to_le_bytes())),
    }
}

/// Packs `N` values, of at most 56 bits together, per store, which shortens the chain of dependent instructions.
fn pack_groups<const N: usize>(values: &[i64], base: i64, width: usize, out: &mut Vec<u8>) {
    let join = |group: &[i64]| group.iter().rev().fold(0, |all, value| all << width | value.wrapping_sub(base) as u64);
    let len = (values.len() * width).div_ceil(8);
    out.reserve(len + size_of::<u64>());
    let target = out.spare_capacity_mut();
    let (mut pending, mut bit) = (0u64, 0);
    let mut store = |group: u64| {
        pending |= group << (bit % 8);
        target[bit / 8..][..8].write_copy_of_slice(&pending.to_le_bytes());
        pending >>= (bit % 8 + N * width) & !7;
        bit += N * width;
    };
    let (groups, rest) = values.as_chunks::<N>();
    groups.iter().for_each(|group| store(join(group)));
    store(join(rest));
    // SAFETY: the stores above overlap, start at the first spare byte and end after the last value.
    unsafe { out.set_len(out.len() + len) };
}

/// One block of packed values.
#[derive(Clone, Copy)]
pub struct Packed<'a> {
    /// Long enough for `rows`, rounded up to a multiple of 64, and a 16-byte load after that.
    bytes: &'a [u8],
    rows: usize,
    base: i64,
    width: usize,
}

impl<'a> Packed<'a> {
    /// From this many wanted rows on, unpacking the whole block first is the faster way to get them.
    const DENSE_ROWS: usize = BATCH_ROWS / 8;

    pub fn new(bytes: &'a [u8], rows: usize, base: i64, width: u8) -> Self {
        let width = usize::from(width);
        assert!(rows <= BATCH_ROWS && (1..=64).contains(&width) && rows.div_ceil(64) * 8 * width + 16 <= bytes.len());
        Self { bytes, rows, base, width }
    }

    /// # Safety
    ///
    /// `row` must be less than `self.rows`, rounded up to a multiple of 64.
    #[inline(always)]
    unsafe fn delta(self, row: usize) -> u64 {
        let bit = row * self.width;
        // SAFETY: `new` checked that the bytes reach that far.
        let word = unsafe { self.bytes.as_ptr().add(bit / 8).cast::<u64>().read_unaligned() };
        u64::from_le(word) >> (bit % 8) & u64::MAX >> (64 - self.width)
    }

    #[inline(always)]
    fn value<T: Lane>(self, delta: u64) -> T {
        T::truncate(self.base.wrapping_add(delta as i64))
    }

    pub fn unpack<T: Lane>(self) -> Vec<T> {
        let mut values = Vec::with_capacity(self.rows.next_multiple_of(64));
        self.unpack_into(&mut values.spare_capacity_mut()[..self.rows.next_multiple_of(64)]);
        // SAFETY: `unpack_into` filled at least that many slots.
        unsafe { values.set_len(self.rows) };
        values
    }

    /// Fills `out`, which has a slot for each row, rounded up to a multiple of 64.
    fn unpack_into<T: Lane>(self, out: &mut [MaybeUninit<T>]) {
        assert_eq!(out.len(), self.rows.next_multiple_of(64));
        #[cfg(all(target_arch = "x86_64", target_feature = "avx2"))]
        if let Some(groups) = avx2::Groups::new(self.bytes, self.width) {
            return groups.unpack(out, |delta| self.value(delta.into()));
        }
        for (row, slot) in out.iter_mut().enumerate() {
            // SAFETY: the length of `out` was checked above.
            slot.write(self.value(unsafe { self.delta(row) }));
        }
    }

    pub fn gather<T: Lane>(self, rows: &[u32]) -> Vec<T> {
        let highest = rows.iter().fold(0, |highest, &row| highest.max(row));
        assert!((highest as usize) < self.rows, "row {highest} is out of range");
        if rows.len() >= Self::DENSE_ROWS && self.width <= 32 {
            let mut deltas = [MaybeUninit::<u32>::uninit(); BATCH_ROWS];
            Self { base: 0, ..self }.unpack_into(&mut deltas[..self.rows.next_multiple_of(64)]);
            // SAFETY: every row is in range, and so its slot has just been filled.
            let delta = |row: u32| unsafe { deltas.get_unchecked(row as usize).assume_init() };
            return rows.iter().map(|&row| self.value(delta(row).into())).collect();
        }
        // SAFETY: every row is in range.
        rows.iter().map(move |&row| self.value(unsafe { self.delta(row as usize) })).collect()
    }

    /// Clears the bit of each row outside `low..=high`. Both must lie between the block's least and greatest values.
    pub fn retain(self, low: i64, high: i64, mask: &mut Mask) {
        let (start, span) = (low.wrapping_sub(self.base) as u64, high.wrapping_sub(low) as u64);
        let words = &mut mask[..self.rows.div_ceil(64)];
        #[cfg(all(target_arch = "x86_64", target_feature = "avx2"))]
        if let Some(groups) = avx2::Groups::new(self.bytes, self.width) {
            return groups.retain(start as u32, span as u32, words);
        }
        for (index, word) in words.iter_mut().enumerate().filter(|(_, word)| **word != 0) {
            // SAFETY: `words` covers the rows, rounded up to a multiple of 64, and no more.
            let delta = |bit: usize| unsafe { self.delta(index * 64 + bit) };
            *word &= (0..64).fold(0, |kept, bit| kept | u64::from(delta(bit).wrapping_sub(start) <= span) << bit);
        }
    }
}
