//! Removes the columns that nothing reads, and reads through those that only rename another.

use std::sync::Arc;

use tarn_expr::{Column, Expr};

use crate::logical::{JoinKind, Plan};
use crate::optimize::scalar::{ColumnSet, Substitution, substitute};
use crate::optimize::{Optimizer, Pass, Rewrite, bottom_up};

pub const PASS: Pass = Pass::new("prune_columns", Rewrite::Plan(apply));

fn apply(optimizer: &mut Optimizer, plan: &Arc<Plan>) -> Arc<Plan> {
    prune(&skip_renames(plan), &mut optimizer.output.iter().copied().collect())
}

/// Wherever the new name is visible, so is the old one, and an outer join pads both alike.
fn skip_renames(plan: &Arc<Plan>) -> Arc<Plan> {
    let mut renames = Substitution::default();
    bottom_up(plan, &mut |node| {
        let node = node.map_exprs(|expr| substitute(expr, &renames));
        if let Plan::Compute { input, exprs } = &node {
            let below = input.column_ids();
            let renamed = exprs.iter().filter(|(_, expr)| expr.as_column().is_some_and(|id| below.contains(&id)));
            renames.extend(renamed.map(|(column, expr)| (column.id, expr.clone())));
        }
        Some(Arc::new(node))
    })
}

/// Visits readers before definers, so that `needed` holds all uses of a node's columns by the time it is reached.
fn prune(plan: &Plan, needed: &mut ColumnSet) -> Arc<Plan> {
    let mut node = plan.clone();
    match &mut node {
        Plan::Scan { columns, filters, .. } => {
            needed.extend(filters.iter().flat_map(Expr::columns));
            columns.retain(|(column, _)| needed.contains(&column.id));
        }
        Plan::Shared { columns, .. } => columns.retain(|(column, _)| needed.contains(&column.id)),
        Plan::Aggregate { aggregates, .. } | Plan::GroupingSets { aggregates, .. } => {
            aggregates.retain(|(column, _)| needed.contains(&column.id))
        }
        Plan::Compute { input, exprs } => {
            exprs.retain(|(column, _)| needed.contains(&column.id));
            if exprs.is_empty() {
                return prune(input, needed);
            }
        }
        Plan::Values { columns, rows } => {
            rows.iter_mut().for_each(|row| retain_needed(row, columns, needed));
            columns.retain(|column| needed.contains(&column.id));
        }
        Plan::Append { columns, inputs } => {
            inputs.iter_mut().for_each(|(_, fed)| retain_needed(fed, columns, needed));
            columns.retain(|column| needed.contains(&column.id));
        }
        Plan::Window { input, calls, .. } => {
            calls.retain(|(column, _)| needed.contains(&column.id));
            if calls.is_empty() {
                return prune(input, needed);
            }
        }
        Plan::Join { kind: JoinKind::Mark { column, .. }, left, .. } if !needed.contains(&column.id) => {
            return prune(left, needed);
        }
        // As in PostgreSQL, a scalar subquery that nothing reads is not run, and so cannot fail.
        Plan::Join { kind: JoinKind::Single, left, right, .. } if right.column_ids().is_disjoint(needed) => {
            return prune(left, needed);
        }
        _ => {}
    }
    if matches!(&node, Plan::Aggregate { keys, aggregates, .. } if keys.is_empty() && aggregates.is_empty()) {
        return Arc::new(Plan::Values { columns: Vec::new(), rows: vec![Vec::new()] });
    }
    needed.extend(node.referenced());
    // A subquery reads the left side of its join, and a body its definition.
    let mut pruned: Vec<_> = node.inputs().into_iter().rev().map(|input| prune(input, needed)).collect();
    node.map_inputs(|input| pruned.pop().unwrap_or_else(|| Arc::clone(input)))
}

/// Keeps the items that stand at the places of needed columns.
fn retain_needed<T>(items: &mut Vec<T>, columns: &[Column], needed: &ColumnSet) {
    let mut columns = columns.iter();
    items.retain(|_| columns.next().is_some_and(|column| needed.contains(&column.id)));
}
