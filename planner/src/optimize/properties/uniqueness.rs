//! How many rows a plan can have. Only its structure counts: tables have no keys that can be trusted.

use crate::logical::{JoinKind, Plan};
use crate::optimize::scalar::ColumnSet;

/// Whether no two rows agree on all of `columns`. With no columns, that means at most one row.
pub fn is_unique(plan: &Plan, columns: &ColumnSet) -> bool {
    match plan {
        Plan::Aggregate { keys, .. } => keys.iter().all(|(key, _)| columns.contains(&key.id)),
        Plan::Values { rows, .. } => rows.len() <= 1,
        Plan::Limit { count: Some(0 | 1), .. } => true,
        Plan::Compute { input, exprs } => {
            let renamed = exprs.iter().filter(|(column, _)| columns.contains(&column.id));
            let sources = renamed.filter_map(|(_, expr)| expr.as_column());
            is_unique(input, &columns.iter().copied().chain(sources).collect())
        }
        Plan::Filter { input, .. }
        | Plan::Window { input, .. }
        | Plan::Sort { input, .. }
        | Plan::Limit { input, .. }
        | Plan::With { body: input, .. } => is_unique(input, columns),
        Plan::Join { kind: JoinKind::Full, .. } => false,
        Plan::Join { kind: JoinKind::Inner | JoinKind::Left, left, right, .. } => {
            is_unique(left, columns) && is_unique(right, &ColumnSet::default())
        }
        Plan::Join { left, .. } => is_unique(left, columns),
        _ => false,
    }
}

/// Whether there is always exactly one row.
pub fn has_one_row(plan: &Plan) -> bool {
    match plan {
        Plan::Aggregate { keys, .. } => keys.is_empty(),
        Plan::Values { rows, .. } => rows.len() == 1,
        Plan::Compute { input, .. } | Plan::Sort { input, .. } | Plan::With { body: input, .. } => has_one_row(input),
        _ => false,
    }
}
