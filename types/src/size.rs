//! How large a computed value may be, and a buffer that no query pays for.
//!
//! Functions allocate outside the memory pool, and an allocation that fails ends the process. So they check here first.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::{Error, Result, SqlState};

/// The most bytes in a value, as in PostgreSQL.
const MAX_BYTES: usize = (1 << 30) - 5;
/// Values up to this size are allowed under any memory limit.
const ALWAYS_ALLOWED: usize = 32 << 20;

static MEMORY_LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);

/// Fits the bounds to the memory of the process.
pub fn set_memory_limit(bytes: usize) {
    MEMORY_LIMIT.store(bytes, Relaxed);
}

/// The size of a buffer outside the pool: one part in so many of the memory limit, and no more than it has use for.
#[derive(Clone, Copy)]
pub struct Share {
    pub one_in: usize,
    pub at_most: usize,
}

impl Share {
    pub fn bytes(self) -> usize {
        (MEMORY_LIMIT.load(Relaxed) / self.one_in).min(self.at_most)
    }
}

pub fn memory_limit() -> usize {
    MEMORY_LIMIT.load(Relaxed)
}

/// Refuses to make a value of this many bytes, if that is too many.
#[inline]
pub fn check_value(bytes: usize) -> Result<()> {
    if bytes <= ALWAYS_ALLOWED { Ok(()) } else { check_large(bytes) }
}

#[cold]
fn check_large(bytes: usize) -> Result<()> {
    if bytes > MAX_BYTES {
        let error = Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "requested length too large");
        return Err(error.detail(format!("A value may have {MAX_BYTES} bytes.")));
    }
    // On its way to the client, a value is held about four times over.
    check_share(bytes, 4, "A value may take a quarter of the memory limit.")
}

/// Refuses to go on with the values of one batch, if they take too many bytes together.
#[inline]
pub fn check_batch(bytes: usize) -> Result<()> {
    if bytes <= 2 * ALWAYS_ALLOWED {
        return Ok(());
    }
    check_share(bytes, 2, "The results of a function for one batch of rows may take half of the memory limit.")
}

/// Stops state that the pool is told of only after each batch from outgrowing the whole pool within one.
#[inline]
pub fn check_state(bytes: usize) -> Result<()> {
    if bytes <= 2 * ALWAYS_ALLOWED {
        Ok(())
    } else {
        check_share(bytes, 1, "An aggregate must fit in the memory limit.")
    }
}

#[cold]
fn check_share(bytes: usize, parts: usize, rule: &str) -> Result<()> {
    if bytes <= memory_limit() / parts {
        return Ok(());
    }
    Err(Error::new(SqlState::OUT_OF_MEMORY, "out of memory").detail(format!("{rule} This needs {} MB.", bytes >> 20)))
}
