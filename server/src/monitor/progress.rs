//! How far a statement has got. Each node counts for the rows that it is expected to read or to give.

use tarn_planner::physical::{Actual, Node, Operator, SharedId};

use super::Recorded;

#[derive(Default)]
struct Work {
    done: f64,
    all: f64,
    rows_read: u64,
    /// Whether rows come from the client, which does not say how many there will be.
    is_fed: bool,
}

/// The share of the work that is done, if that can be told, and the rows that have been read.
pub fn of(plans: &[Recorded]) -> (Option<f64>, u64) {
    let mut work = Work::default();
    for recorded in plans {
        work.add(recorded, &recorded.profile.read(), &recorded.plan.query.root, false);
    }
    ((!plans.is_empty() && !work.is_fed).then(|| work.done / work.all.max(1.0)), work.rows_read)
}

impl Work {
    /// A node `is_over` once one above it has ended, whether or not it ever ran.
    fn add(&mut self, recorded: &Recorded, actuals: &[Actual], node: &Node, is_over: bool) {
        let actual = &actuals[node.id];
        let (given, is_over) = (actual.rows as f64, is_over || (actual.runs > 0 && actual.ends == actual.runs));
        let (rows, share) = match &node.operator {
            Operator::Scan(scan) if let Some(table) = recorded.tables.get(scan.table.0) => {
                (table.snapshot.statistics().rows(), scanned_share(actual))
            }
            _ if is_over => (given, 1.0),
            // Past its estimate, it is as likely to be before its middle as after.
            _ if given >= node.rows => (2.0 * given, 0.5),
            _ => (node.rows, given / node.rows),
        };
        self.all += rows;
        self.done += if is_over { rows } else { rows * share };
        let is_feed = matches!(node.operator, Operator::Shared { id: SharedId::FED, .. });
        self.rows_read += if is_feed { actual.rows } else { actual.rows_read };
        self.is_fed |= is_feed;
        node.inputs().into_iter().for_each(|input| self.add(recorded, actuals, input, is_over));
    }
}

/// Files are opened ahead of need, so each of those counts by the share of their blocks that has been passed.
fn scanned_share(actual: &Actual) -> f64 {
    let (files, blocks) = actual.skipped.iter().fold((0, 0), |sum, it| (sum.0 + it.files, sum.1 + it.blocks));
    let of_opened = (actual.blocks_read + blocks) as f64 / actual.blocks.max(1) as f64;
    (files as f64 + actual.files_read as f64 * of_opened.min(1.0)) / actual.files.max(1) as f64
}
