//! Counters of the server's work, and their form for Prometheus.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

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
}

impl Metrics {
    /// Prometheus's text format.
    pub fn render(&self) -> String {
        let (closed, opened) = (self.sessions_closed.get(), self.sessions_opened.get());
        [
            ("sessions", "gauge", "Sessions that are open.", opened.saturating_sub(closed)),
            ("sessions_total", "counter", "Sessions that were opened.", opened),
            ("statements_total", "counter", "Statements that began to run.", self.statements.get()),
            ("errors_total", "counter", "Errors sent to open sessions.", self.errors.get()),
            ("rows_sent_total", "counter", "Result rows sent to clients.", self.rows_sent.get()),
        ]
        .map(|(name, kind, help, value)| {
            format!("# HELP tarn_{name} {help}\n# TYPE tarn_{name} {kind}\ntarn_{name} {value}\n")
        })
        .concat()
    }
}
