//! Connects each Top-N with the scans that its first key comes from, so that they can drop what cannot be among the best.

use tarn_expr::ColumnId;
use tarn_types::key;

use crate::physical::{Cutoff, JoinKind, Node, Operator, Side};

/// Tells whether the node is a Top-N that has reached a scan. The nodes must have their ids.
pub(super) fn add(node: &mut Node) -> bool {
    let Operator::Sort { input, keys, limit: Some(_) } = &mut node.operator else { return false };
    let first = keys.first().filter(|first| key::has_physical_order(&first.expr.ty));
    first.and_then(|first| first.expr.as_column()).is_some_and(|column| send(input, node.id, column))
}

/// Passes only operators whose every output row comes from one input row, and owes nothing to the others.
fn send(node: &mut Node, top_n: usize, column: ColumnId) -> bool {
    match &mut node.operator {
        Operator::Scan(scan) if scan.rows.is_none() && scan.columns.iter().any(|(it, _)| it.id == column) => {
            scan.cutoff = Some(Cutoff { top_n, column });
            true
        }
        Operator::Filter { input, .. } | Operator::With { body: input, .. } => send(input, top_n, column),
        Operator::Compute { input, exprs } => {
            let source = exprs.iter().find(|(it, _)| it.id == column).map_or(Some(column), |(_, it)| it.as_column());
            source.is_some_and(|source| send(input, top_n, source))
        }
        Operator::Append { columns, inputs } => columns.iter().position(|it| it.id == column).is_some_and(|place| {
            inputs.iter_mut().map(|(input, fed)| send(input, top_n, fed[place].id)).filter(|&sent| sent).count() > 0
        }),
        Operator::Join(join) if !matches!(join.kind, JoinKind::Full | JoinKind::Outer(Side::Build)) => {
            send(&mut join.probe, top_n, column)
        }
        _ => false,
    }
}
