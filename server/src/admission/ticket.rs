//! What admission knows about one session.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

#[derive(Default)]
pub struct Ticket(pub(super) Mutex<State>);

#[derive(Default)]
pub(super) struct State {
    /// Runs while the session waits for its client or for a lock.
    pub away: Stopwatch,
    /// How many of its queries wait to be admitted.
    pub queued: usize,
    pub obstacle: Option<Obstacle>,
    /// Whether the current statement has shared the memory with another session's.
    pub had_company: bool,
    pub wants_all_memory: bool,
}

/// What a query waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Obstacle {
    Concurrency,
    Memory,
}

/// Runs for as long as it has been started more often than stopped.
#[derive(Default)]
pub(super) struct Stopwatch {
    before: Duration,
    since: Option<Instant>,
    starts: usize,
}

impl Stopwatch {
    fn start(&mut self) {
        self.starts += 1;
        self.since.get_or_insert_with(Instant::now);
    }

    fn stop(&mut self) {
        self.starts -= 1;
        if self.starts == 0 {
            (self.before, self.since) = (self.read(), None);
        }
    }

    pub fn read(&self) -> Duration {
        self.before + self.since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}

/// See [`Ticket::away`].
pub struct Away(Arc<Ticket>);

impl Drop for Away {
    fn drop(&mut self) {
        self.0.0.lock().away.stop();
    }
}

impl Ticket {
    /// Until the result is dropped, the session waits for its client or for a lock. If it does little else, its
    /// queries keep no others out.
    pub fn away(self: &Arc<Self>) -> Away {
        self.0.lock().away.start();
        Away(Arc::clone(self))
    }

    /// The type and name for `pg_stat_activity`, while the session waits to be admitted.
    pub fn wait_event(&self) -> Option<(&'static str, &'static str)> {
        let state = self.0.lock();
        state.obstacle.filter(|_| state.queued > 0).map(|obstacle| match obstacle {
            Obstacle::Concurrency => ("Warehouse", "Concurrency"),
            Obstacle::Memory => ("Warehouse", "Memory"),
        })
    }

    pub fn start_statement(&self) {
        let mut state = self.0.lock();
        (state.had_company, state.wants_all_memory) = (false, false);
    }

    /// Tells whether a statement that ran out of memory may do better without company. If so, it next waits for that.
    pub fn ask_for_all_memory(&self) -> bool {
        let mut state = self.0.lock();
        state.wants_all_memory = std::mem::take(&mut state.had_company);
        state.wants_all_memory
    }
}
