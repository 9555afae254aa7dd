//! Names the remedy for what a plan's figures, or a table's files, show to be wasteful.
//!
//! Advice rests on counts and never on times, so the same run always gets the same advice.

mod joins;
mod scans;
mod spill;
mod tables;

use tarn_planner::ddl::quote;
use tarn_planner::physical::{Actual, Operator, Scan};
use tarn_planner::{Advice, Outline};
use tarn_storage::TableHandle;

pub use self::spill::Ceiling;
pub use self::tables::{small_files, vacuum};
use super::Recorded;

/// A plan that has run, or is running.
struct Run<'a> {
    plan: &'a Outline,
    actual: &'a [Actual],
    tables: &'a [TableHandle],
}

pub(super) fn on_plan(Recorded { plan, tables, ceiling, .. }: &Recorded, actual: &[Actual]) -> Vec<Advice> {
    let (run, mut all) = (Run { plan, actual, tables }, Vec::<Advice>::new());
    for node in plan.query.root.walk() {
        let pieces = match &node.operator {
            Operator::Scan(scan) => scans::advise(&run, node, scan),
            Operator::Join(join) => Vec::from_iter(joins::exploding(&run, node, join)),
            _ => Vec::new(),
        };
        for piece in pieces {
            if piece.statement.is_none() || all.iter().all(|earlier| earlier.statement != piece.statement) {
                all.push(Advice { node: Some(node.id), ..piece });
            }
        }
    }
    all.extend(spill::advise(&run, ceiling));
    all
}

impl Run<'_> {
    /// The table of a scan, if a statement can name it.
    fn table(&self, scan: &Scan) -> Option<&TableHandle> {
        self.tables.get(scan.table.0).filter(|table| table.oid != 0)
    }
}

fn advice(kind: &str, evidence: String, remedy: &str, statement: Option<String>) -> Advice {
    Advice { kind: kind.to_owned(), node: None, table: None, evidence, remedy: remedy.to_owned(), statement }
}

fn about(table: &TableHandle, advice: Advice) -> Advice {
    Advice { table: Some(spelled(table)), ..advice }
}

fn spelled(table: &TableHandle) -> String {
    format!("{}.{}", quote(&table.schema), quote(&table.name))
}
