//! The one pool that every query's large state is reserved from.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tarn_types::{Error, Result, SqlState};

use crate::profile::Meter;

pub struct Pool {
    limit: usize,
    reserved: AtomicUsize,
}

impl Pool {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self { limit, reserved: AtomicUsize::new(0) })
    }

    pub fn reserved(&self) -> usize {
        self.reserved.load(Ordering::Relaxed)
    }
}

/// One plan node's access to the pool.
#[derive(Clone)]
pub struct Account {
    pub pool: Arc<Pool>,
    pub meter: Arc<Meter>,
}

impl Account {
    pub fn free(&self) -> usize {
        self.pool.limit.saturating_sub(self.pool.reserved())
    }

    /// An empty reservation. `purpose` completes "memory for …" in the error.
    pub fn reservation(&self, purpose: &'static str) -> Reservation {
        Reservation { pool: Arc::clone(&self.pool), meter: Arc::clone(&self.meter), purpose, used: 0, held: 0 }
    }
}

/// A share of the pool, given back when dropped.
pub struct Reservation {
    pool: Arc<Pool>,
    meter: Arc<Meter>,
    pub purpose: &'static str,
    used: usize,
    /// What was taken from the pool: `used`, rounded up so that most batches leave the shared counter alone.
    held: usize,
}

impl Reservation {
    const GRAIN: usize = 64 << 10;

    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        self.resize(self.used + bytes)
    }

    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        let wanted = bytes.next_multiple_of(Self::GRAIN);
        if wanted != self.held {
            let update = |all: usize| Some(all - self.held + wanted).filter(|&after| after <= self.pool.limit);
            self.pool
                .reserved
                .fetch_update(Ordering::Relaxed, Ordering::Relaxed, update)
                .map_err(|all| self.refusal(all, wanted))?;
            self.meter.resize(self.held, wanted);
        }
        (self.used, self.held) = (bytes, wanted);
        Ok(())
    }

    fn refusal(&self, all: usize, wanted: usize) -> Error {
        let megabytes = |bytes: usize| bytes.div_ceil(1 << 20);
        Error::new(SqlState::OUT_OF_MEMORY, "out of memory")
            .detail(format!(
                "Could not reserve {} MB more for {}: running queries hold {} MB of the {} MB limit.",
                megabytes(wanted - self.held),
                self.purpose,
                megabytes(all),
                megabytes(self.pool.limit),
            ))
            .hint("Start the server with a higher --memory-limit, or make the query select fewer rows or columns.")
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.pool.reserved.fetch_sub(self.held, Ordering::Relaxed);
        self.meter.resize(self.held, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_takes_nothing_and_a_drop_returns_everything() {
        let pool = Pool::new(1 << 20);
        let account = Account { pool: Arc::clone(&pool), meter: Arc::default() };
        let (mut first, mut second) = (account.reservation("a sort"), account.reservation("a join"));
        first.grow(768 << 10).unwrap();
        assert_eq!(second.grow(512 << 10).unwrap_err().state, SqlState::OUT_OF_MEMORY);
        assert_eq!(pool.reserved(), 768 << 10);
        drop(first);
        second.grow(512 << 10).unwrap();
        drop(second);
        assert_eq!(pool.reserved(), 0);
    }
}
