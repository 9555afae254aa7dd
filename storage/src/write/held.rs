//! Small files that wait in memory until their transaction commits, within limits.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use tarn_types::size::Share;

/// A larger file gains too little from being merged to be worth encoding twice.
const LARGEST_FILE: usize = 1 << 20;
/// Bounds the merging that one statement can leave for its commit.
const MOST_PER_STATEMENT: usize = 16 << 20;
const MOST_IN_ALL: Share = Share { one_in: 32, at_most: 256 << 20 };

static HELD_IN_ALL: AtomicUsize = AtomicUsize::new(0);

struct Held(Box<[u8]>);

/// Counts a file against the limits until it is dropped, or gives it back if that would pass one.
pub(super) fn hold(file: Vec<u8>, of_statement: &AtomicUsize) -> Result<Bytes, Vec<u8>> {
    let size = file.len();
    let fits = size <= LARGEST_FILE
        && HELD_IN_ALL.load(Relaxed) + size <= MOST_IN_ALL.bytes()
        && of_statement.fetch_add(size, Relaxed) + size <= MOST_PER_STATEMENT;
    if !fits {
        return Err(file);
    }
    HELD_IN_ALL.fetch_add(size, Relaxed);
    Ok(Bytes::from_owner(Held(file.into())))
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        HELD_IN_ALL.fetch_sub(self.0.len(), Relaxed);
    }
}
