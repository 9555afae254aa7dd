//! Removes work with a known outcome: conjuncts that are always true, plans that a conjunct makes empty, and joins
//! with the one empty row of a query without FROM.

use std::sync::Arc;

use crate::Source;
use crate::logical::{JoinKind, Plan};
use crate::optimize::scalar::{flatten, is_false_or_null};
use crate::optimize::{Optimizer, Pass, Rewrite, bottom_up};

pub const PASS: Pass = Pass::new("remove_trivial", Rewrite::Node(|_, plan| apply(plan)));

/// Runs first, since much of what clients ask of the catalogs is about tables that are empty, and then needs no plan.
pub const EMPTY_TABLES: Pass = Pass::new("remove_trivial", Rewrite::Plan(without_empty_tables));

fn without_empty_tables(_: &mut Optimizer, plan: &Arc<Plan>) -> Arc<Plan> {
    let is_empty_table = |node: &Plan| matches!(node, Plan::Scan { table, .. } if matches!(&table.source, Source::Computed(rows) if rows.is_empty()));
    if !plan.walk().any(is_empty_table) {
        return Arc::clone(plan);
    }
    bottom_up(plan, &mut |node| (is_empty_table(node) || gives_no_rows(node)).then(|| no_rows(node)))
}

fn no_rows(plan: &Plan) -> Arc<Plan> {
    Arc::new(Plan::Values { columns: plan.columns().into_iter().cloned().collect(), rows: Vec::new() })
}

fn apply(plan: &Plan) -> Option<Arc<Plan>> {
    if gives_no_rows(plan) {
        return Some(no_rows(plan));
    }
    Some(match plan {
        Plan::Scan { table, columns, filters } => {
            Arc::new(Plan::Scan { table: Arc::clone(table), columns: columns.clone(), filters: flatten(filters) })
        }
        Plan::Filter { input, conjuncts } => Plan::filter(Arc::clone(input), flatten(conjuncts)),
        Plan::Join { kind: JoinKind::Inner, left, right, conjuncts, .. } if is_unit(left) || is_unit(right) => {
            Plan::filter(Arc::clone(if is_unit(left) { right } else { left }), flatten(conjuncts))
        }
        Plan::Join { kind, left, right, conjuncts, .. } => {
            Plan::join(kind.clone(), Arc::clone(left), Arc::clone(right), flatten(conjuncts))
        }
        _ => return None,
    })
}

fn gives_no_rows(plan: &Plan) -> bool {
    let is_empty = |input: &Plan| matches!(input, Plan::Values { rows, .. } if rows.is_empty());
    match plan {
        Plan::Scan { filters, .. } => filters.iter().any(is_false_or_null),
        Plan::Filter { input, conjuncts } => is_empty(input) || conjuncts.iter().any(is_false_or_null),
        Plan::Join { kind: JoinKind::Inner | JoinKind::Semi, left, right, conjuncts, .. } => {
            is_empty(left) || is_empty(right) || conjuncts.iter().any(is_false_or_null)
        }
        Plan::Join { kind, left, .. } => *kind != JoinKind::Full && is_empty(left),
        Plan::Limit { input, count, .. } => is_empty(input) || *count == Some(0),
        Plan::Compute { input, .. }
        | Plan::Sort { input, .. }
        | Plan::Window { input, .. }
        | Plan::Unnest { input, .. } => is_empty(input),
        Plan::Aggregate { input, keys, .. } => !keys.is_empty() && is_empty(input),
        Plan::Append { inputs, .. } => inputs.iter().all(|(input, _)| is_empty(input)),
        _ => false,
    }
}

fn is_unit(plan: &Plan) -> bool {
    matches!(plan, Plan::Values { columns, rows } if columns.is_empty() && rows.len() == 1)
}
