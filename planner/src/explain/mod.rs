//! EXPLAIN. A join's probe side comes first, then its build side.

mod json;
mod sql;
mod text;

use std::time::Duration;

use crate::Optimized;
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
    pub plan: Optimized,
    /// By node, or empty if the plan was not run.
    pub actual: Vec<Actual>,
}

/// The rows of EXPLAIN's result, for a statement that took `total` to plan and perhaps to run.
pub fn explain(plans: &[Explained], total: Duration, planning: Duration, options: &ExplainOptions) -> Vec<String> {
    let times =
        [(true, "Planning Time", planning), (options.analyze, "Execution Time", total.saturating_sub(planning))];
    let times = times.into_iter().filter(|(applies, ..)| *applies && options.summary);
    let times: Vec<_> = times.map(|(_, name, time)| (name, milliseconds(time))).collect();
    if options.json {
        return vec![json::document(plans, &times, options)];
    }
    let mut lines = Vec::new();
    plans.iter().for_each(|plan| text::write(plan, options, &mut lines));
    lines.extend(times.iter().map(|(name, time)| format!("{name}: {time} ms")));
    lines
}

fn milliseconds(time: Duration) -> String {
    format!("{:.3}", time.as_secs_f64() * 1e3)
}
