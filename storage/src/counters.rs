//! What the process has asked of its stores and its cache since it started.

use std::sync::atomic::AtomicU64;

/// See [`COUNTERS`].
pub struct Counters {
    /// A read of several ranges of a file counts once, and so does a listing of several pages.
    pub store_requests: AtomicU64,
    pub store_bytes_read: AtomicU64,
    pub store_bytes_written: AtomicU64,
    /// Each is one column of one row group.
    pub cache_hits: AtomicU64,
    pub cache_misses: AtomicU64,
    pub commits: AtomicU64,
    /// Commits that failed with `40001`.
    pub conflicts: AtomicU64,
}

pub static COUNTERS: Counters = Counters {
    store_requests: AtomicU64::new(0),
    store_bytes_read: AtomicU64::new(0),
    store_bytes_written: AtomicU64::new(0),
    cache_hits: AtomicU64::new(0),
    cache_misses: AtomicU64::new(0),
    commits: AtomicU64::new(0),
    conflicts: AtomicU64::new(0),
};
