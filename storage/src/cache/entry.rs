//! One cached value, in memory or in a segment.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::Instant;

use tarn_types::Result;
use tarn_types::buffer::Buffer;

use super::Key;
use super::segment::{Record, Segment};
use crate::encoding::Chunk;

/// For how long pages that were seen in memory are assumed to stay there. Being wrong costs only page faults.
const RESIDENT_MILLIS: u64 = 2000;

/// A cached value. Holding it, or anything made from it, keeps its segment mapped and its disk space in use.
pub struct Entry {
    pub(super) key: Key,
    bytes: Buffer,
    chunk: OnceLock<Result<Arc<Chunk>>>,
    /// `None` until the entry has been written.
    pub(super) place: Option<Place>,
}

/// Where an entry is stored, and what is known of those bytes.
pub(super) struct Place {
    pub segment: Arc<Segment>,
    pub record: Record,
    /// When the bytes were last seen in memory, or zero if they have never been verified.
    seen_at: AtomicU64,
    was_used: AtomicBool,
}

impl Entry {
    pub fn bytes(&self) -> &Buffer {
        &self.bytes
    }

    /// The entry as an encoded column. It is opened once, and shared by all queries.
    pub fn chunk(&self) -> Result<Arc<Chunk>> {
        self.chunk.get_or_init(|| Chunk::open(self.bytes.clone()).map(Arc::new)).clone()
    }

    pub(super) fn in_memory(key: Key, bytes: Buffer) -> Self {
        Self { key, bytes, chunk: OnceLock::new(), place: None }
    }

    /// An entry that is not to be trusted until [`Place::admit`] is called.
    pub(super) fn stored(segment: &Arc<Segment>, record: Record) -> Self {
        let place = Place {
            segment: Arc::clone(segment),
            record,
            seen_at: AtomicU64::new(0),
            was_used: AtomicBool::new(false),
        };
        Self { place: Some(place), ..Self::in_memory(record.key(), segment.buffer(record.range())) }
    }

    /// Makes the next lookup ask the system whether the pages are in memory.
    #[cfg(test)]
    pub(super) fn forget_residency(&self) {
        self.place.iter().for_each(|place| place.seen_at.store(1, Relaxed));
    }
}

impl Place {
    pub fn note_use(&self) {
        let is_first = !self.was_used.swap(true, Relaxed);
        self.segment.usage.note(if is_first { self.record.len } else { 0 });
    }

    /// Whether the bytes have been verified, and have stayed in memory since.
    pub fn is_ready(&self) -> bool {
        let (seen_at, now) = (self.seen_at.load(Relaxed), now());
        if now < seen_at + RESIDENT_MILLIS {
            return true;
        }
        let is_ready = seen_at != 0 && self.segment.is_resident(self.record.range());
        if is_ready {
            self.seen_at.store(now, Relaxed);
        }
        is_ready
    }

    /// Declares the bytes sound and in the page cache, and maps them at one go rather than fault by fault.
    pub fn admit(&self) {
        self.segment.populate(self.record.range());
        self.seen_at.store(now(), Relaxed);
    }
}

/// Milliseconds on a clock that starts well above zero.
fn now() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_millis() as u64 + 2 * RESIDENT_MILLIS
}
