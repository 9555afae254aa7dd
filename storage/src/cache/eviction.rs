//! Which segment to give up when the cache is full.
//!
//! A scan that is larger than the cache writes segments that nobody reads. Those go first, so the scan replaces its
//! own data rather than the working set. Only part of the cache is protected, so that a new working set can get in.

use std::cmp::Reverse;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// How a segment has been used since start-up.
#[derive(Debug, Default)]
pub struct Usage {
    last_use: AtomicU64,
    /// The total size of the entries that have been looked up, each counted once.
    read_bytes: AtomicU64,
}

impl Usage {
    pub fn note(&self, newly_read_bytes: u64) {
        static CLOCK: AtomicU64 = AtomicU64::new(1);
        self.last_use.store(CLOCK.fetch_add(1, Relaxed), Relaxed);
        self.read_bytes.fetch_add(newly_read_bytes, Relaxed);
    }
}

/// The position of the segment to evict, given each one's usage and size.
pub fn victim<'a>(segments: impl Iterator<Item = (&'a Usage, u64)>, capacity: u64) -> Option<usize> {
    let mut segments: Vec<_> = segments.enumerate().collect();
    segments.sort_by_cached_key(|(_, (usage, _))| Reverse(usage.last_use.load(Relaxed)));
    let mut protected = 0;
    let mut unprotected = None;
    for &(position, (usage, size)) in &segments {
        // A few footers that are read again do not earn a whole segment its place.
        if usage.read_bytes.load(Relaxed) > size / 16 && protected + size <= capacity / 4 * 3 {
            protected += size;
        } else {
            unprotected = Some(position);
        }
    }
    unprotected.or(segments.last().map(|&(position, _)| position))
}
