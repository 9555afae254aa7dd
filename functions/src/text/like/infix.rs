//! Finds where some bytes may be in a long text, by testing three of them at 64 places at once.

use tarn_types::prefetch;

/// The bit that tells an ASCII letter's cases apart.
const CASE_BIT: u8 = 0x20;
const STRIDE: usize = 64;

/// A byte of the needle: where it is, and what it is once `fold` is set in it.
#[derive(Clone, Copy)]
struct Probe {
    offset: usize,
    byte: u8,
    fold: u8,
}

pub struct Infix {
    pub needle: Vec<u8>,
    probes: [Probe; 3],
}

impl Infix {
    /// `needle` is not empty, and is in lower case if the search `folds_case`.
    pub fn new(needle: &[u8], folds_case: bool) -> Self {
        let probe = |offset: usize| {
            let byte = needle[offset];
            Probe { offset, byte, fold: if folds_case && byte.is_ascii_lowercase() { CASE_BIT } else { 0 } }
        };
        Self { needle: needle.to_vec(), probes: [0, needle.len() / 2, needle.len() - 1].map(probe) }
    }

    /// The first place at or after `from` where the needle may start.
    #[inline]
    pub fn candidate(&self, text: &[u8], mut from: usize) -> Option<usize> {
        const PREFETCH_BYTES: usize = 1024;
        let places = (text.len() + 1).checked_sub(self.needle.len())?;
        while from + STRIDE <= places {
            prefetch(text, from + PREFETCH_BYTES);
            let window =
                |offset: usize| text[from + offset..].first_chunk().expect("the needle fits at all these places");
            let [first, middle, last] = &self.probes;
            let hits = hits([(window(0), first), (window(middle.offset), middle), (window(last.offset), last)]);
            if hits != 0 {
                return Some(from + hits.trailing_zeros() as usize);
            }
            from += STRIDE;
        }
        (from..places).find(|at| self.probes.iter().all(|probe| text[at + probe.offset] | probe.fold == probe.byte))
    }
}

/// The bytes that a probe meets at each of the places.
type Window<'a> = (&'a [u8; STRIDE], &'a Probe);

/// A bit for each place at which every probe finds its byte.
#[cfg(all(target_arch = "x86_64", target_feature = "avx2"))]
#[inline(always)]
fn hits([a, b, c]: [Window; 3]) -> u64 {
    use std::arch::x86_64::*;
    // SAFETY: this function is built only for AVX2.
    let half = |at: usize| unsafe {
        let equal = |(bytes, probe): Window| {
            let folded =
                _mm256_or_si256(bytemuck::pod_read_unaligned(&bytes[at..at + 32]), _mm256_set1_epi8(probe.fold as i8));
            _mm256_cmpeq_epi8(folded, _mm256_set1_epi8(probe.byte as i8))
        };
        u64::from(_mm256_movemask_epi8(_mm256_and_si256(_mm256_and_si256(equal(a), equal(b)), equal(c))) as u32)
    };
    half(0) | half(32) << 32
}

#[cfg(not(all(target_arch = "x86_64", target_feature = "avx2")))]
#[inline(always)]
fn hits(windows: [Window; 3]) -> u64 {
    let is_hit =
        |at: usize| windows.iter().fold(1, |all, (bytes, probe)| all & u8::from(bytes[at] | probe.fold == probe.byte));
    tarn_types::positions::pack_word(&std::array::from_fn(is_hit))
}
