//! Unpacks eight values at a time: a shuffle brings each value's bytes into its own lane, then a shift and a mask.

use std::arch::x86_64::*;
use std::mem::MaybeUninit;

/// How far ahead to prefetch. The hardware stops at each page boundary, and a scan leaves a column after every block.
const PREFETCH_BYTES: usize = 2048;

/// For each width, the bytes and the shift of each lane. A half of the vector is loaded from where its first value is.
static CONTROLS: [([u32; 8], [u32; 8]); 33] = {
    let mut controls = [([0; 8], [0; 8]); 33];
    let mut index = 0;
    while index < 33 * 8 {
        let (width, lane) = (index / 8, index % 8);
        let bit = lane * width - lane / 4 * (width / 2 * 8);
        controls[width].0[lane] = (bit / 8) as u32 * 0x0101_0101 + 0x0302_0100;
        controls[width].1[lane] = (bit % 8) as u32;
        index += 1;
    }
    controls
};

/// For each width of up to a byte, the bytes of each 16-bit lane, and the factor that moves its value to the top.
static NARROW_CONTROLS: [[[u16; 16]; 2]; 9] = {
    let mut controls = [[[0; 16]; 2]; 9];
    let mut index = 16;
    while index < 9 * 16 {
        let (width, lane) = (index / 16, index % 16);
        controls[width][0][lane] = (lane * width / 8) as u16 * 0x0101 + 0x0100;
        controls[width][1][lane] = 1 << (16 - width - lane * width % 8);
        index += 1;
    }
    controls
};

/// Packed values, as groups of eight, each of which takes `width` bytes.
#[derive(Clone, Copy)]
pub struct Groups<'a> {
    bytes: &'a [u8],
    width: usize,
    shuffle: __m256i,
    shift: __m256i,
    mask: __m256i,
}

impl<'a> Groups<'a> {
    /// Gives `None` if the values are too wide for the lanes.
    #[inline(always)]
    pub fn new(bytes: &'a [u8], width: usize) -> Option<Self> {
        let &(shuffle, shift) = CONTROLS.get(width)?;
        Some(Self {
            bytes,
            width,
            shuffle: vector(shuffle),
            shift: vector(shift),
            mask: splat(u32::MAX >> (32 - width)),
        })
    }

    /// Calls `visit` with each of `items`, and the eight groups of the 64 rows that it stands for.
    #[inline(always)]
    fn for_each<I>(self, items: &mut [I], mut visit: impl FnMut(&mut I, [__m256i; 8])) {
        let stride = 8 * self.width;
        assert!(items.len() * stride + 16 <= self.bytes.len());
        for (index, item) in items.iter_mut().enumerate() {
            // SAFETY: this module is built only for AVX2, the loads are within the length checked above, and a
            // prefetch may name any address.
            unsafe {
                let start = self.bytes.as_ptr().add(index * stride);
                for line in [0, stride / 3, stride - stride / 3] {
                    _mm_prefetch::<_MM_HINT_T1>(start.wrapping_add(PREFETCH_BYTES + line).cast());
                }
                let group = |group: usize| {
                    let low = start.add(group * self.width);
                    let bytes = _mm256_loadu2_m128i(low.add(self.width / 2).cast(), low.cast());
                    _mm256_and_si256(_mm256_srlv_epi32(_mm256_shuffle_epi8(bytes, self.shuffle), self.shift), self.mask)
                };
                visit(item, [group(0), group(1), group(2), group(3), group(4), group(5), group(6), group(7)]);
            }
        }
    }

    /// Fills `out`, whose length is a multiple of 64.
    #[inline(always)]
    pub fn unpack<T>(self, out: &mut [MaybeUninit<T>], value: impl Fn(u32) -> T) {
        self.for_each(out.as_chunks_mut::<64>().0, |slots, groups| {
            for (slots, group) in slots.as_chunks_mut::<8>().0.iter_mut().zip(groups) {
                *slots = bytemuck::cast::<_, [u32; 8]>(group).map(|delta| MaybeUninit::new(value(delta)));
            }
        });
    }

    /// Clears the bit of each value outside `start..=start + span`.
    #[inline(always)]
    pub fn retain(self, start: u32, span: u32, words: &mut [u64]) {
        if self.width < NARROW_CONTROLS.len() {
            return self.retain_narrow(start, span, words);
        }
        // Flipping the sign bits turns the one unsigned comparison that tests a range into a signed one.
        let (start, span) = (splat(start ^ 1 << 31), splat(span ^ 1 << 31));
        let row_order = vector([0, 4, 1, 5, 2, 6, 3, 7]);
        // SAFETY: this module is built only for AVX2.
        self.for_each(words, |word, groups| unsafe {
            let outside = |group: usize| _mm256_cmpgt_epi32(_mm256_sub_epi32(groups[group], start), span);
            let pair = |first: usize| _mm256_packs_epi32(outside(first), outside(first + 1));
            let half = |first: usize| {
                let bytes = _mm256_permutevar8x32_epi32(_mm256_packs_epi16(pair(first), pair(first + 2)), row_order);
                u64::from(_mm256_movemask_epi8(bytes) as u32)
            };
            *word &= !(half(0) | half(4) << 32);
        });
    }

    /// The same, for sixteen values at a time. Each is moved to the top of its lane, where the bits below it cannot
    /// change how it compares.
    #[inline(always)]
    fn retain_narrow(self, start: u32, span: u32, words: &mut [u64]) {
        let (stride, below) = (8 * self.width, 16 - self.width);
        let [shuffle, factors]: [__m256i; 2] = bytemuck::cast(NARROW_CONTROLS[self.width]);
        let [start, span] =
            [start << below, ((span + 1) << below) - 1].map(|bound| splat((bound ^ 1 << 15) * 0x1_0001));
        assert!(words.len() * stride + 16 <= self.bytes.len());
        for (index, word) in words.iter_mut().enumerate() {
            // SAFETY: as in `for_each`.
            unsafe {
                let first = self.bytes.as_ptr().add(index * stride);
                _mm_prefetch::<_MM_HINT_T1>(first.wrapping_add(PREFETCH_BYTES).cast());
                let outside = |quarter: usize| {
                    let bytes =
                        _mm256_broadcastsi128_si256(_mm_loadu_si128(first.add(quarter * 2 * self.width).cast()));
                    let values = _mm256_mullo_epi16(_mm256_shuffle_epi8(bytes, shuffle), factors);
                    _mm256_cmpgt_epi16(_mm256_sub_epi16(values, start), span)
                };
                let half = |first: usize| {
                    let bytes = _mm256_packs_epi16(outside(first), outside(first + 1));
                    u64::from(_mm256_movemask_epi8(_mm256_permute4x64_epi64::<0b11_01_10_00>(bytes)) as u32)
                };
                *word &= !(half(0) | half(2) << 32);
            }
        }
    }
}

#[inline(always)]
fn vector(lanes: [u32; 8]) -> __m256i {
    bytemuck::cast(lanes)
}

#[inline(always)]
fn splat(lane: u32) -> __m256i {
    vector([lane; 8])
}
