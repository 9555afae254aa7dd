//! EXPLAIN, and the profile of a statement that has run. A join's probe side comes first, then its build side.

mod analyzed;
mod json;
mod outline;
mod pipelines;
mod sql;
mod text;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use self::outline::Outline;
use crate::physical::Actual;

#[derive(Clone, Copy, Debug, Default)]
pub struct ExplainOptions {
    /// Whether the statement is run.
    pub analyze: bool,
    /// Whether estimates are shown.
    pub costs: bool,
    /// Whether the figures that differ from run to run are shown: each node's time and memory.
    pub timing: bool,
    /// Whether the times of planning and running are shown.
    pub summary: bool,
    /// Whether JSON lists each node's columns.
    pub verbose: bool,
    pub json: bool,
}

/// One of a statement's plans.
pub struct Explained {
    pub plan: Arc<Outline>,
    /// By node, or empty if the plan was not run.
    pub actual: Vec<Actual>,
    pub advice: Vec<Advice>,
}

/// A way to make a query faster or a table smaller.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Advice {
    pub kind: String,
    /// The node whose figures it rests on.
    pub node: Option<usize>,
    /// With its schema.
    pub table: Option<String>,
    pub evidence: String,
    pub remedy: String,
    pub statement: Option<String>,
}

/// The rows of EXPLAIN's result, for a statement that took so long to plan and perhaps to run.
pub fn explain(plans: &[Explained], planning: Duration, running: Duration, options: &ExplainOptions) -> Vec<String> {
    let times = times(planning, running, options);
    if options.json {
        return vec![json::document(plans, &times, options, json::Layout::Indented)];
    }
    let mut lines = Vec::new();
    for plan in plans {
        if options.analyze {
            analyzed::write(plan, options, &mut lines)
        } else {
            text::write(plan, options, &mut lines)
        }
    }
    lines.extend(times.iter().map(|(name, time)| format!("{name}: {time} ms")));
    lines
}

/// What `EXPLAIN (ANALYZE, FORMAT JSON)` gives, on one line and with very long expressions cut short.
pub fn profile(plans: &[Explained], planning: Duration, running: Duration) -> String {
    let options =
        ExplainOptions { analyze: true, costs: true, timing: true, summary: true, verbose: false, json: true };
    json::document(plans, &times(planning, running, &options), &options, json::Layout::Compact)
}

fn times(planning: Duration, running: Duration, options: &ExplainOptions) -> Vec<(&'static str, String)> {
    let times = [(true, "Planning Time", planning), (options.analyze, "Execution Time", running)];
    let times = times.into_iter().filter(|(applies, ..)| *applies && options.summary);
    times.map(|(_, name, time)| (name, milliseconds(time))).collect()
}

fn milliseconds(time: Duration) -> String {
    format!("{:.3}", time.as_secs_f64() * 1e3)
}

/// A number of bytes in the largest unit that leaves it at least 1.
pub fn size_text(bytes: u64) -> String {
    const UNITS: [&str; 5] = ["bytes", "kB", "MB", "GB", "TB"];
    let power = (bytes.max(1).ilog2() as usize / 10).min(UNITS.len() - 1);
    let amount = bytes as f64 / 1024f64.powi(power as i32);
    format!("{amount:.*} {}", usize::from(power > 0 && amount < 100.0), UNITS[power])
}
