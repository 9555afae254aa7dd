//! Advice on a query that had too little memory.

use tarn_planner::ddl::quote;
use tarn_planner::physical::Node;
use tarn_planner::{Advice, size_text};

use super::{Run, advice};

/// Rows take several times as much in a hash table as in a file, and a query gets only a share of a limit.
const HEADROOM: u64 = 4;

/// The lowest of the limits on a query's memory.
#[derive(Clone)]
pub enum Ceiling {
    /// `tarn.query_memory`.
    Setting,
    /// Its name, and its limit in bytes.
    Warehouse(String, u64),
    Server,
}

/// Goes with the node that spilled most.
pub fn advise(Run { plan, actual, .. }: &Run, ceiling: &Ceiling) -> Option<Advice> {
    let spilled = |node: &&Node| actual[node.id].spilled;
    let node = plan.query.root.walk().filter(|node| spilled(node) > 0).max_by_key(spilled)?;
    let (on_disk, held) = actual.iter().fold((0, 0), |sum, it| (sum.0 + it.spilled, sum.1 + it.peak_memory));
    let (all, most, name) = (size_text(on_disk), size_text(spilled(&node)), plan.name(node));
    let evidence = format!("The query wrote {all} to disk for lack of memory, {most} of it in {name}.");
    let (remedy, statement) = match ceiling {
        Ceiling::Setting => ("Lift the session's limit.", Some("SET tarn.query_memory = 0".to_owned())),
        Ceiling::Warehouse(name, limit) => {
            let megabytes = (HEADROOM * (on_disk + held)).max(2 * limit).div_ceil(1 << 20).next_power_of_two();
            let statement = format!("ALTER WAREHOUSE {} SET (memory = '{megabytes}MB')", quote(name));
            ("Give its warehouse more memory, or select fewer rows or columns.", Some(statement))
        }
        Ceiling::Server => {
            ("Raise --memory-limit, run it beside fewer queries, or select fewer rows or columns.", None)
        }
    };
    Some(Advice { node: Some(node.id), ..advice("spill", evidence, remedy, statement) })
}
