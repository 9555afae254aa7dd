//! Moves each conjunct as near to the scans as it can go.
//!
//! ```text
//! Filter a.k = b.k AND b.v > 1          Join on a.k = b.k
//!   Join                           =>     Scan a
//!     Scan a                              Scan b where b.v > 1
//!     Scan b
//! ```
//!
//! A conjunct that is volatile or may raise is *pinned*: it passes only nodes that drop no rows, and never overtakes
//! an earlier conjunct. The exception is an equality that becomes the key of an inner join.

use std::sync::Arc;

use tarn_expr::{Column, Expr};

use crate::logical::{JoinKind, Plan};
use crate::optimize::properties::is_pinned;
use crate::optimize::scalar::{ColumnSet, flatten, join_key, reads_any, reads_only, substitute, substitution};
use crate::optimize::{Pass, Rewrite};

pub const PASS: Pass = Pass::new("push_filters", Rewrite::Plan(|_, plan| push(plan, Vec::new())));

/// Putting definitions in the place of columns can double a conjunct's size at each step, and in a chain of subqueries
/// each step adds a conjunct too. So this bounds each definition, and together the conjuncts that one step enlarges.
const MAX_INLINED_NODES: usize = 1000;

/// `plan`, filtered by `conjuncts`, with those and all its own pushed down.
pub fn push(plan: &Arc<Plan>, conjuncts: Vec<Expr>) -> Arc<Plan> {
    let mut conjuncts = flatten(&conjuncts);
    let moved = match plan.as_ref() {
        Plan::Scan { table, columns, filters } => {
            let filters = flatten(&[filters.clone(), conjuncts].concat());
            return Arc::new(Plan::Scan { table: Arc::clone(table), columns: columns.clone(), filters });
        }
        Plan::Filter { input, conjuncts: first } => return push(input, [first.clone(), conjuncts].concat()),
        Plan::Join { kind, left, right, conjuncts: on, dependent } => {
            return push_into_join(kind, [left, right], on, *dependent, conjuncts);
        }
        Plan::With { id, definition, body } => {
            return Arc::new(Plan::With {
                id: *id,
                definition: push(definition, Vec::new()),
                body: push(body, conjuncts),
            });
        }
        Plan::Append { columns, inputs } => return push_into_append(columns, inputs, &conjuncts),
        Plan::Sort { .. } => std::mem::take(&mut conjuncts),
        Plan::Compute { exprs, .. } => take_inlined(&mut conjuncts, exprs, |_| true),
        Plan::Aggregate { keys, .. } if !keys.is_empty() => {
            let columns: ColumnSet = keys.iter().map(|(key, _)| key.id).collect();
            take_inlined(&mut conjuncts, keys, |conjunct| reads_only(conjunct, &columns) && !conjunct.is_volatile())
        }
        Plan::Window { partition, .. } => {
            let columns: ColumnSet = partition.iter().filter_map(Expr::as_column).collect();
            take(&mut conjuncts, |conjunct| reads_only(conjunct, &columns) && !conjunct.is_volatile())
        }
        Plan::Unnest { input, .. } => {
            let columns = input.column_ids();
            take(&mut conjuncts, |conjunct| reads_only(conjunct, &columns) && !is_pinned(conjunct))
        }
        Plan::Aggregate { .. }
        | Plan::GroupingSets { .. }
        | Plan::Recursive { .. }
        | Plan::Limit { .. }
        | Plan::Values { .. }
        | Plan::Shared { .. } => Vec::new(),
    };
    Plan::filter(plan.map_inputs(|input| push(input, moved.clone())), conjuncts)
}

/// Removes the conjuncts that `can_move`, except pinned ones behind one that stays.
fn take(conjuncts: &mut Vec<Expr>, mut can_move: impl FnMut(&Expr) -> bool) -> Vec<Expr> {
    let mut moved = Vec::new();
    for conjunct in std::mem::take(conjuncts) {
        let moves = can_move(&conjunct) && (conjuncts.is_empty() || !is_pinned(&conjunct));
        if moves { moved.push(conjunct) } else { conjuncts.push(conjunct) }
    }
    moved
}

/// As [`take`], for a node that defines columns: the conjuncts come out reading the definitions instead.
fn take_inlined(conjuncts: &mut Vec<Expr>, exprs: &[(Column, Expr)], can_move: impl Fn(&Expr) -> bool) -> Vec<Expr> {
    let definitions = substitution(exprs);
    let is_repeatable = |expr: &Expr| !expr.is_volatile() && expr.walk().nth(MAX_INLINED_NODES).is_none();
    let mut room = MAX_INLINED_NODES;
    let moved = take(conjuncts, |conjunct| {
        let read = || conjunct.columns().filter_map(|id| definitions.get(&id));
        if !can_move(conjunct) || !read().all(is_repeatable) {
            return false;
        }
        if read().all(|definition| definition.args.is_empty()) {
            return true;
        }
        let left = room.checked_sub(conjunct.walk().take(room + 1).count());
        !conjunct.is_volatile() && left.inspect(|left| room = *left).is_some()
    });
    moved.iter().map(|conjunct| substitute(conjunct, &definitions)).collect()
}

fn push_into_append(columns: &[Column], inputs: &[(Arc<Plan>, Vec<Column>)], conjuncts: &[Expr]) -> Arc<Plan> {
    let inputs = inputs.iter().map(|(input, fed)| {
        let renames = columns.iter().map(|column| column.id).zip(fed.iter().map(Expr::column)).collect();
        (push(input, conjuncts.iter().map(|conjunct| substitute(conjunct, &renames)).collect()), fed.clone())
    });
    Arc::new(Plan::Append { columns: columns.to_vec(), inputs: inputs.collect() })
}

fn push_into_join(
    kind: &JoinKind,
    [left, right]: [&Arc<Plan>; 2],
    on: &[Expr],
    dependent: bool,
    mut above: Vec<Expr>,
) -> Arc<Plan> {
    let (left_columns, mut right_columns) = (left.column_ids(), right.column_ids());
    if let JoinKind::Mark { column, .. } = kind {
        right_columns.insert(column.id);
    }
    // A conjunct that reads neither side is constant, or reads the columns of an outer query.
    let fits_left = |conjunct: &Expr| !reads_any(conjunct, &right_columns);
    let fits_right = |conjunct: &Expr| !reads_any(conjunct, &left_columns);
    let mut on = flatten(on);
    if *kind == JoinKind::Inner {
        on = flatten(&[on, std::mem::take(&mut above)].concat());
    }

    let mut to_left = Vec::new();
    if matches!(kind, JoinKind::Inner | JoinKind::Semi) {
        to_left = take_unpinned(&mut on, left, fits_left);
    }
    if *kind != JoinKind::Full {
        to_left.extend(take_unpinned(&mut above, left, fits_left));
    }
    if matches!(kind, JoinKind::Left | JoinKind::Single | JoinKind::Mark { .. }) {
        to_left.extend(take(&mut above, |conjunct| fits_left(conjunct) && !conjunct.is_volatile()));
    }
    let to_right = if *kind == JoinKind::Full { Vec::new() } else { take_unpinned(&mut on, right, fits_right) };

    let (left, right) = (push(left, to_left), push(right, to_right));
    Plan::filter(Arc::new(Plan::Join { kind: kind.clone(), left, right, conjuncts: on, dependent }), above)
}

/// Removes the conjuncts that fit one side of a join, and may see rows there that the join would drop.
fn take_unpinned(conjuncts: &mut Vec<Expr>, side: &Plan, fits: impl Fn(&Expr) -> bool) -> Vec<Expr> {
    conjuncts.extract_if(.., |it| fits(it) && (!is_pinned(it) || is_key_within(side, it))).collect()
}

/// Whether a conjunct would end up as the key of an inner join. Without it, that join might be a cross product.
fn is_key_within(plan: &Plan, conjunct: &Expr) -> bool {
    match plan {
        Plan::Join { kind, left, right, .. } if *kind != JoinKind::Full => {
            let left_columns = left.column_ids();
            if reads_only(conjunct, &left_columns) {
                return is_key_within(left, conjunct);
            }
            *kind == JoinKind::Inner && (join_key(conjunct, &left_columns).is_some() || is_key_within(right, conjunct))
        }
        Plan::Filter { input, .. } | Plan::Compute { input, .. } => {
            reads_only(conjunct, &input.column_ids()) && is_key_within(input, conjunct)
        }
        _ => false,
    }
}
