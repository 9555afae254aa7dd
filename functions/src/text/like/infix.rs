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
            let hits = self.probes.iter().fold(u64::MAX, |hits, probe| {
                let bytes = text[from + probe.offset..].first_chunk().expect("the needle fits at all these places");
                hits & equal_bytes(bytes, *probe)
            });
            if hits != 0 {
                return Some(from + hits.trailing_zeros() as usize);
            }
            from += STRIDE;
        }
        (from..places).find(|at| self.probes.iter().all(|probe| text[at + probe.offset] | probe.fold == probe.byte))
    }
}

/// A bit for each byte that is the probe's.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn equal_bytes(bytes: &[u8; STRIDE], probe: Probe) -> u64 {
    #[cfg(not(target_feature = "avx2"))]
    use std::arch::x86_64::{
        __m128i as Lanes, _mm_cmpeq_epi8 as equal, _mm_movemask_epi8 as signs, _mm_or_si128 as or,
        _mm_set1_epi8 as splat,
    };
    #[cfg(target_feature = "avx2")]
    use std::arch::x86_64::{
        __m256i as Lanes, _mm256_cmpeq_epi8 as equal, _mm256_movemask_epi8 as signs, _mm256_or_si256 as or,
        _mm256_set1_epi8 as splat,
    };
    let parts = bytes.chunks_exact(size_of::<Lanes>()).map(bytemuck::pod_read_unaligned::<Lanes>);
    parts.enumerate().fold(0, |bits, (index, lanes)| {
        // SAFETY: the imports above are of an instruction set that this build requires.
        let own = unsafe { signs(equal(or(lanes, splat(probe.fold as i8)), splat(probe.byte as i8))) };
        bits | u64::from(own as u32) << (index * size_of::<Lanes>())
    })
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn equal_bytes(bytes: &[u8; STRIDE], probe: Probe) -> u64 {
    tarn_types::positions::pack_word(&bytes.map(|byte| u8::from(byte | probe.fold == probe.byte)))
}
