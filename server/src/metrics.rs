//! Counters of the server's work, and their form for Prometheus.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tarn_storage::COUNTERS;
use tarn_types::SqlState;

use crate::database::Database;
use crate::monitor::Phase;

/// The upper bounds of the histogram's buckets, in seconds.
const BUCKETS: [f64; 12] = [0.001, 0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 120.0, 600.0, f64::INFINITY];

/// A count since start-up.
#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

#[derive(Default)]
pub struct Metrics {
    pub sessions_opened: Counter,
    pub sessions_closed: Counter,
    pub statements: Counter,
    pub errors: Counter,
    pub rows_sent: Counter,
    spilled_bytes: Counter,
    /// Each statement counts only in the first bucket that it fits.
    durations: [Counter; BUCKETS.len()],
    microseconds: Counter,
    /// By the first two characters of the SQLSTATE.
    failures: Mutex<BTreeMap<&'static str, u64>>,
}

impl Metrics {
    /// Counts a statement that has ended.
    pub fn note_statement(&self, time: Duration, failure: Option<SqlState>, spilled_bytes: u64) {
        self.durations[BUCKETS.partition_point(|&bound| bound < time.as_secs_f64())].add(1);
        self.microseconds.add(time.as_micros() as u64);
        self.spilled_bytes.add(spilled_bytes);
        if let Some(state) = failure {
            *self.failures.lock().entry(&state.code()[..2]).or_default() += 1;
        }
    }

    fn histogram(&self) -> Vec<(String, String)> {
        let (mut samples, mut count) = (Vec::new(), 0);
        for (bound, bucket) in BUCKETS.iter().zip(&self.durations) {
            count += bucket.get();
            let bound = if bound.is_finite() { bound.to_string() } else { "+Inf".to_owned() };
            samples.push((format!("_bucket{{le=\"{bound}\"}}"), count.to_string()));
        }
        let seconds = self.microseconds.get() as f64 / 1e6;
        samples.extend([("_sum".to_owned(), seconds.to_string()), ("_count".to_owned(), count.to_string())]);
        samples
    }
}

/// Prometheus's text format.
pub fn render(database: &Database) -> String {
    let (metrics, running, cache) = (&database.metrics, database.monitor.running(), database.lake.cache_fullness());
    let (closed, opened) = (metrics.sessions_closed.get(), metrics.sessions_opened.get());
    let queued = running.iter().filter(|trace| trace.phase() == Phase::Queued).count() as u64;
    let plain = [
        ("sessions", "Sessions that are open.", opened.saturating_sub(closed)),
        ("sessions_total", "Sessions that were opened.", opened),
        ("statements_running", "Statements that are being planned or run.", running.len() as u64 - queued),
        ("statements_queued", "Statements that wait for their warehouse.", queued),
        ("statements_total", "Statements that began to run.", metrics.statements.get()),
        ("errors_total", "Errors sent to open sessions.", metrics.errors.get()),
        ("rows_sent_total", "Result rows sent to clients.", metrics.rows_sent.get()),
        ("memory_bytes", "Memory that running queries hold.", database.engine.reserved_memory() as u64),
        ("spilled_bytes_total", "Bytes that ended statements had spilled to disk.", metrics.spilled_bytes.get()),
        ("cache_bytes", "What the cache holds.", cache.bytes),
        ("cache_capacity_bytes", "The most that the cache may hold.", cache.capacity),
        ("cache_hits_total", "Columns of row groups found in the cache.", COUNTERS.cache_hits.load(Relaxed)),
        ("cache_misses_total", "Columns of row groups not found there.", COUNTERS.cache_misses.load(Relaxed)),
        ("store_requests_total", "Requests to stores.", COUNTERS.store_requests.load(Relaxed)),
        ("store_read_bytes_total", "Bytes read from stores.", COUNTERS.store_bytes_read.load(Relaxed)),
        ("store_written_bytes_total", "Bytes written to stores.", COUNTERS.store_bytes_written.load(Relaxed)),
        ("commits_total", "Commits to tables.", COUNTERS.commits.load(Relaxed)),
        ("commit_conflicts_total", "Commits that lost to another writer's change.", COUNTERS.conflicts.load(Relaxed)),
    ];
    let kind = |name: &str| if name.ends_with("_total") { "counter" } else { "gauge" };
    let failures = metrics.failures.lock().clone();
    let failures = failures.into_iter().map(|(class, count)| (format!("{{class=\"{class}\"}}"), count));
    plain.map(|(name, help, value)| family(name, kind(name), help, [(String::new(), value)])).concat()
        + &family("statement_errors_total", "counter", "Statements that failed, by class of SQLSTATE.", failures)
        + &family("statement_duration_seconds", "histogram", "How long statements took.", metrics.histogram())
}

/// Each sample comes with what follows the family's name in its own.
fn family(name: &str, kind: &str, help: &str, samples: impl IntoIterator<Item = (String, impl Display)>) -> String {
    let lines: String = samples.into_iter().map(|(suffix, value)| format!("tarn_{name}{suffix} {value}\n")).collect();
    format!("# HELP tarn_{name} {help}\n# TYPE tarn_{name} {kind}\n{lines}")
}
