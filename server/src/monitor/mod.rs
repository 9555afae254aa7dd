//! What statements are doing and have done: the running ones, the history, the advice and the slow-query log.
//!
//! Invariants:
//! - A statement pays for a few clock readings and two short locks. Its record is written out later, by other threads.
//! - Nothing that outlives a statement keeps a version of a table alive.
//! - Text leaves this module only through [`secrets`].

pub mod advice;
mod archive;
mod history;
mod progress;
mod record;
pub mod secrets;
mod trace;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tarn_storage::Lake;
use tarn_types::{Error, Result};

use self::history::History;
use self::record::Ended;
pub use self::record::{Origin, Record, milliseconds};
pub use self::trace::{Phase, Recorded, Text, Trace};
use crate::database::Database;

pub struct Monitor {
    running: Mutex<Register>,
    pub history: Arc<History>,
    slow_query: Option<Duration>,
}

#[derive(Default)]
struct Register {
    by_id: BTreeMap<i64, Arc<Trace>>,
    last_id: i64,
}

impl Monitor {
    /// Without a `lake` to keep it in, the history lasts only as long as the process.
    pub fn start(lake: Option<Arc<Lake>>, slow_query: Option<Duration>) -> Result<Self> {
        Ok(Self { running: Mutex::default(), history: History::start(lake)?, slow_query })
    }

    /// Oldest first.
    pub fn running(&self) -> Vec<Arc<Trace>> {
        self.running.lock().by_id.values().cloned().collect()
    }
}

/// A statement that has not ended. Dropping this ends it, and puts it in the history.
pub struct Running {
    database: Arc<Database>,
    pub trace: Arc<Trace>,
    /// Returned or changed.
    pub rows: u64,
    pub error: Option<Error>,
    /// Whether the history can do without it, if it succeeds and reads no table.
    pub is_dispensable: bool,
    /// The session's own threshold for the log.
    slow_query: Option<Duration>,
}

impl Running {
    /// Ids are times, so they go on rising after a restart, and those of servers that share a lake interleave.
    pub fn begin(database: &Arc<Database>, mut trace: Trace, slow_query: Option<Duration>) -> Self {
        let mut register = database.monitor.running.lock();
        register.last_id = trace.origin.started_at.max(register.last_id + 1);
        trace.origin.id = register.last_id;
        let trace = Arc::new(trace);
        register.by_id.insert(trace.origin.id, Arc::clone(&trace));
        Self { database: Arc::clone(database), trace, rows: 0, error: None, is_dispensable: false, slow_query }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let Database { monitor, metrics, .. } = &*self.database;
        let is_left_out = self.is_dispensable && self.error.is_none() && self.trace.reads_no_table();
        let ended = Ended::new(Arc::clone(&self.trace), self.rows, self.error.take());
        let total = ended.times.total();
        metrics.note_statement(total, ended.error.as_ref().map(|error| error.state), ended.spilled_bytes());
        if [monitor.slow_query, self.slow_query].into_iter().flatten().any(|threshold| total >= threshold) {
            log_slow(&ended);
        }
        if !is_left_out {
            monitor.history.add(ended);
        }
        monitor.running.lock().by_id.remove(&self.trace.origin.id);
    }
}

fn log_slow(Ended { trace, times, rows, error, .. }: &Ended) {
    tracing::info!(
        query_id = trace.origin.id,
        user = trace.origin.user_name.as_str(),
        total_ms = milliseconds(times.total()),
        queue_ms = milliseconds(times.queue),
        rows,
        sqlstate = error.as_ref().map(|error| error.state.code()),
        query = trace.shown().text.as_str(),
        "slow query"
    );
}
