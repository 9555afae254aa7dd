//! What is kept of a statement that has ended.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tarn_planner::physical::Actual;
use tarn_planner::{Advice, Explained};
use tarn_storage::Oid;
use tarn_types::{Error, SqlState};

use super::trace::Times;
use super::{Recorded, Trace, secrets};

/// Who began a statement, where and when.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    pub id: i64,
    pub pid: i32,
    /// The session's user, and the role that it had taken.
    pub user: Oid,
    pub role: Oid,
    pub user_name: String,
    pub application_name: String,
    pub warehouse: String,
    /// As a `timestamptz`.
    pub started_at: i64,
}

/// A statement's figures, before anything has been spent on writing them out.
pub(super) struct Ended {
    pub trace: Arc<Trace>,
    pub times: Times,
    pub rows: u64,
    pub error: Option<Error>,
    plans: Vec<Explained>,
}

/// A row of the history. Its fields are stored by name, so one may be added without a new version of the format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub origin: Origin,
    pub query: String,
    pub queue_ms: f64,
    pub plan_ms: f64,
    pub run_ms: f64,
    pub rows: u64,
    pub cache_bytes: u64,
    pub store_bytes: u64,
    pub memory_bytes: u64,
    pub spilled_bytes: u64,
    pub sqlstate: Option<String>,
    pub error: Option<String>,
    /// As JSON.
    pub profile: Option<String>,
    pub advice: Vec<Advice>,
}

/// To the microsecond.
pub fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1e3
}

impl Ended {
    pub fn new(trace: Arc<Trace>, rows: u64, error: Option<Error>) -> Self {
        let (times, plans) = (trace.times(), trace.take_plans().iter().map(Recorded::explained).collect());
        Self { trace, times, rows, error, plans }
    }

    fn figures(&self, figure: fn(&Actual) -> u64) -> impl Iterator<Item = u64> {
        self.plans.iter().flat_map(|plan| &plan.actual).map(figure)
    }

    pub fn spilled_bytes(&self) -> u64 {
        self.figures(|actual| actual.spilled).sum()
    }

    pub fn into_record(self) -> Record {
        let (shown, profile) = (self.trace.shown(), self.trace.render(&self.plans, self.times));
        // An error may quote any part of its statement.
        let message = |error: &Error| {
            if shown.had_secret { secrets::HIDDEN.to_owned() } else { secrets::show(&error.message).text }
        };
        Record {
            origin: self.trace.origin.clone(),
            query: shown.text.clone(),
            queue_ms: milliseconds(self.times.queue),
            plan_ms: milliseconds(self.times.plan),
            run_ms: milliseconds(self.times.run),
            rows: self.rows,
            cache_bytes: self.figures(|actual| actual.cache_bytes).sum(),
            store_bytes: self.figures(|actual| actual.store_bytes).sum(),
            memory_bytes: self.figures(|actual| actual.peak_memory).max().unwrap_or(0),
            spilled_bytes: self.spilled_bytes(),
            sqlstate: self.error.as_ref().map(|error| error.state.code().to_owned()),
            error: self.error.as_ref().map(message),
            advice: self.plans.iter().filter(|_| profile.is_some()).flat_map(|plan| plan.advice.clone()).collect(),
            profile,
        }
    }
}

impl Record {
    pub fn status(&self) -> &'static str {
        let stops = [SqlState::QUERY_CANCELED, SqlState::CONNECTION_FAILURE].map(SqlState::code);
        self.sqlstate.as_deref().map_or("finished", |code| if stops.contains(&code) { "canceled" } else { "failed" })
    }

    /// About what it takes in memory, or in a file.
    pub(super) fn bytes(&self) -> usize {
        let texts = [&self.error, &self.profile].into_iter().flatten().chain([&self.query, &self.origin.user_name]);
        size_of::<Self>() + texts.map(String::len).sum::<usize>()
    }
}
