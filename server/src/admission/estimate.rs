//! How much memory a plan would like.

use tarn_expr::{AggregateCall, Column};
use tarn_planner::Optimized;
use tarn_planner::physical::{Node, Operator};
use tarn_types::Physical;

/// Hash tables, sort keys and copies take about as much again as the rows.
const OVERHEAD: f64 = 2.0;
/// A write sends its files on as they grow.
pub const MOST_FOR_WRITING: usize = 64 << 20;

/// In bytes, from the planner's estimates. It is 0 for a plan that only streams rows to the client.
pub fn memory(plan: &Optimized) -> usize {
    let root = &plan.query.root;
    let written = if plan.target.is_some() { bytes(root).min(MOST_FOR_WRITING as f64) } else { 0.0 };
    (root.walk().map(kept).sum::<f64>() * OVERHEAD + written) as usize
}

fn kept(node: &Node) -> f64 {
    match &node.operator {
        Operator::Join(join) => bytes(&join.build),
        Operator::With { definition, .. } => bytes(definition),
        Operator::Sort { .. } | Operator::Window { .. } | Operator::Recursive { .. } => bytes(node),
        Operator::Aggregate { input, aggregates, .. } | Operator::GroupingSets { input, aggregates, .. }
            if aggregates.iter().any(|(_, call)| keeps_rows(call)) =>
        {
            bytes(node) + bytes(input)
        }
        Operator::Aggregate { keys, .. } if keys.is_empty() => 0.0,
        Operator::Aggregate { .. } | Operator::GroupingSets { .. } => bytes(node),
        _ => 0.0,
    }
}

fn keeps_rows(call: &AggregateCall) -> bool {
    let name = call.function.name;
    call.distinct || !call.order.is_empty() || name.contains("_agg") || name.starts_with("percentile_")
}

/// The size of all that comes out of a node.
fn bytes(node: &Node) -> f64 {
    let width = |column: &Column| match column.ty.narrowest() {
        Physical::Bytes => 40.0,
        Physical::I128 => 16.0,
        _ => 8.0,
    };
    node.rows.max(1.0) * node.columns().into_iter().map(width).sum::<f64>().max(8.0)
}
