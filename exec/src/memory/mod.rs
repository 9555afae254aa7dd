//! Who may keep how much. Large state is reserved before it is allocated, from a [`Pool`], through an [`Account`].
//!
//! State that can spill asks with [`Reservation::try_grow`], and is told no well before the pool is empty:
//! - Together, such state leaves a quarter of the pool to small queries and to state that cannot spill.
//! - The queries that hold much have equal shares of the rest.
//! - An operator gets two thirds of what the query's other operators leave of its share, so the next one never starves.
//!
//! Other state uses [`Reservation::grow`], which fails only when the pool is empty.

mod pool;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tarn_types::{Error, Result, SqlState};

pub use pool::Pool;

use crate::profile::Meter;

/// What one query holds.
struct Holdings {
    pool: Arc<Pool>,
    /// The session's own bound on the query's share.
    cap: usize,
    /// With more than this, the query counts as large. So much it may have even when others have taken its share.
    small: usize,
    held: AtomicUsize,
}

impl Holdings {
    /// What the query may hold before it spills.
    fn share(&self) -> usize {
        let held = self.held.load(Relaxed);
        let share_of = |pool: &Pool| {
            let (limit, others) = (pool.limit(), pool.reserved().saturating_sub(held));
            let sharers = pool.large_queries.load(Relaxed) + usize::from(held <= self.small);
            let fair = (limit / 4 * 3 / sharers.max(1)).min((limit / 4 * 3).saturating_sub(others));
            fair.max(self.small.min((limit / 8 * 7).saturating_sub(others)))
        };
        self.pool.chain().map(share_of).fold(self.cap, usize::min)
    }

    fn add(&self, bytes: usize) {
        let before = self.held.fetch_add(bytes, Relaxed);
        if before <= self.small && before + bytes > self.small {
            self.pool.chain().for_each(|pool| _ = pool.large_queries.fetch_add(1, Relaxed));
        }
    }

    fn subtract(&self, bytes: usize) {
        let before = self.held.fetch_sub(bytes, Relaxed);
        if before > self.small && before - bytes <= self.small {
            self.pool.chain().for_each(|pool| _ = pool.large_queries.fetch_sub(1, Relaxed));
        }
    }
}

/// One plan node's access to the pool. A clone with another meter is that of another node of the same query.
#[derive(Clone)]
pub struct Account {
    query: Arc<Holdings>,
    pub meter: Arc<Meter>,
}

impl Account {
    /// The account of a new query, which spills rather than hold more than `cap`.
    pub fn new(pool: &Arc<Pool>, cap: Option<usize>) -> Self {
        let small = pool.chain().map(Pool::limit).min().unwrap_or(0) / 32;
        let query = Holdings { pool: Arc::clone(pool), cap: cap.unwrap_or(usize::MAX), small, held: 0.into() };
        Self { query: Arc::new(query), meter: Arc::default() }
    }

    pub fn pool(&self) -> &Arc<Pool> {
        &self.query.pool
    }

    /// How much this node may hold in all, as things stand.
    pub fn allowance(&self) -> usize {
        let (share, others) = (self.query.share(), self.query.held.load(Relaxed).saturating_sub(self.meter.memory()));
        (share.saturating_sub(others) / 3 * 2).max(share / 16)
    }

    /// Whether this node may hold so much more than it does.
    pub fn has_room(&self, bytes: usize) -> bool {
        self.meter.memory().saturating_add(bytes) <= self.allowance()
    }

    /// An empty reservation. `purpose` completes "memory for …" in the error.
    pub fn reservation(&self, purpose: &'static str) -> Reservation {
        Reservation { account: self.clone(), purpose, used: 0, held: 0 }
    }
}

/// A share of the pool, given back when dropped.
pub struct Reservation {
    account: Account,
    pub purpose: &'static str,
    used: usize,
    /// What was taken from the pool: `used`, rounded up so that most batches leave the shared counter alone.
    held: usize,
}

impl Reservation {
    /// The grain is finer for little, since a recursion leaves a reservation downstream in each of its rounds.
    fn rounded(bytes: usize) -> usize {
        bytes.next_multiple_of(if bytes <= 4 << 10 { 1 << 10 } else { 64 << 10 })
    }

    pub fn bytes(&self) -> usize {
        self.used
    }

    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        self.resize(self.used + bytes)
    }

    pub fn shrink(&mut self, bytes: usize) {
        self.settle(self.used.saturating_sub(bytes));
    }

    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        let more = Self::rounded(bytes).saturating_sub(self.held);
        if more > 0 {
            self.account.pool().take(more).map_err(|pool| self.refusal(pool, more))?;
            self.account.query.add(more);
            self.account.meter.resize(self.held, self.held + more);
            self.held += more;
        }
        self.settle(bytes);
        Ok(())
    }

    /// As [`Self::grow`], for state that can spill. False means that it should, and leaves the reservation as it was.
    #[must_use]
    pub fn try_grow(&mut self, bytes: usize) -> bool {
        self.try_resize(self.used + bytes)
    }

    /// As [`Self::try_grow`].
    #[must_use]
    pub fn try_resize(&mut self, bytes: usize) -> bool {
        let more = Self::rounded(bytes).saturating_sub(self.held);
        (more == 0 || self.account.has_room(more)) && self.resize(bytes).is_ok()
    }

    /// Uses `bytes` of what is held, and gives back the rest.
    fn settle(&mut self, bytes: usize) {
        let wanted = Self::rounded(bytes);
        if wanted < self.held {
            self.account.meter.resize(self.held, wanted);
            self.account.query.subtract(self.held - wanted);
            self.account.pool().give_back(self.held - wanted);
        }
        (self.used, self.held) = (bytes, wanted);
    }

    fn refusal(&self, pool: &Pool, more: usize) -> Error {
        let megabytes = |bytes: usize| bytes.div_ceil(1 << 20);
        Error::new(SqlState::OUT_OF_MEMORY, "out of memory")
            .detail(format!(
                "Could not reserve {} MB more for {}: running queries hold {} MB of the {} MB limit.",
                megabytes(more),
                self.purpose,
                megabytes(pool.reserved()),
                megabytes(pool.limit()),
            ))
            .hint("Start the server with a higher --memory-limit, or make the query select fewer rows or columns.")
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.settle(0);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    const MB: usize = 1 << 20;

    fn pool(megabytes: usize) -> Arc<Pool> {
        Pool::new(megabytes * MB, std::env::temp_dir())
    }

    /// All that another node of the query is given.
    fn greedy(query: &Account) -> Reservation {
        let mut memory = Account { meter: Arc::default(), ..query.clone() }.reservation("a join");
        while memory.try_grow(MB) {}
        memory
    }

    #[test]
    fn a_refusal_takes_nothing_and_a_drop_returns_everything() {
        let server = pool(4);
        let part = server.child(3 * MB);
        let [mut first, mut second] = [&server, &part].map(|pool| Account::new(pool, None).reservation("a sort"));
        assert_eq!(second.grow(4 * MB).unwrap_err().state, SqlState::OUT_OF_MEMORY);
        first.grow(2 * MB).unwrap();
        assert_eq!(second.grow(3 * MB).unwrap_err().state, SqlState::OUT_OF_MEMORY);
        assert_eq!((server.reserved(), part.reserved()), (2 * MB, 0));
        let mut waiting = Box::pin(part.until(|pool| pool.free() >= 3 * MB));
        assert!((&mut waiting).now_or_never().is_none());
        drop(first);
        assert!(waiting.now_or_never().is_some());
        second.grow(3 * MB).unwrap();
        drop(second);
        assert_eq!((server.reserved(), part.reserved()), (0, 0));
    }

    #[test]
    fn state_that_can_spill_leaves_room_for_other_operators_and_queries() {
        let pool = pool(1200);
        let (first, second) = (Account::new(&pool, None), Account::new(&pool, None));
        let held = [greedy(&first), greedy(&second), greedy(&first)];
        assert_eq!(held.each_ref().map(|memory| memory.bytes() / MB), [600, 200, 28]);
        assert!(greedy(&Account::new(&pool, None)).bytes() >= 16 * MB);
        drop(held);
        assert_eq!(greedy(&Account::new(&pool, Some(30 * MB))).bytes(), 20 * MB);
    }
}
