//! Computes once an aggregate or a join that a query has in several places.
//!
//! ```text
//! Join                                 With s = Aggregate count(*), avg(x)
//!   Aggregate count(*)                            Scan t where k < 5
//!     Scan t where k < 5        =>       Join
//!   Aggregate avg(x)                       Shared s
//!     Scan t where k < 5                   Shared s
//! ```
//!
//! The copies must have the same rows, but may have different columns. No join filter reaches into a shared subplan,
//! so this is done only where it is estimated to pay.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxHasher;
use tarn_expr::{Column, Expr};

use crate::logical::{JoinKind, Plan, SharedId};
use crate::optimize::copy::fresh_copy;
use crate::optimize::lower::estimate_cost;
use crate::optimize::properties::has_one_row;
use crate::optimize::scalar::{Substitution, substitute};
use crate::optimize::{Optimizer, Pass, Rewrite};

pub const PASS: Pass = Pass::new("share_subplans", Rewrite::Plan(apply));

/// The most that the plan may then cost, as a share of what it did.
const MOST_COST: f64 = 0.9;
/// Each trial plans the whole query.
const MOST_TRIALS: usize = 4;
/// Copies are compared in pairs.
const MOST_CANDIDATES: usize = 256;

fn apply(optimizer: &mut Optimizer, plan: &Arc<Plan>) -> Arc<Plan> {
    let mut candidates = Vec::new();
    outline(plan, &mut candidates);
    candidates.reverse();
    candidates.truncate(MOST_CANDIDATES);
    let (mut body, mut definitions) = (Arc::clone(plan), Vec::new());
    let (mut cost, mut trials) = (None, 0);
    while !candidates.is_empty() {
        let (shape, first) = candidates.remove(0);
        let (mut merged, mut sources, mut copies) = (Arc::clone(first), Substitution::default(), vec![first]);
        for (_, other) in candidates.iter().filter(|(other, _)| *other == shape) {
            let mut with_other = sources.clone();
            if let Some(both) = merge(&merged, other, &mut with_other) {
                (merged, sources) = (both, with_other);
                copies.push(other);
            }
        }
        let needs_trial = !has_one_row(&merged);
        if copies.len() == 1 || (needs_trial && trials == MOST_TRIALS) {
            continue;
        }
        let (id, (definition, renamed)) = (optimizer.new_shared_id(), fresh_copy(optimizer, &merged));
        let read = |column: &Column| {
            let source = sources.get(&column.id).and_then(Expr::as_column).unwrap_or(column.id);
            (column.clone(), renamed[&source].id)
        };
        let reader =
            |copy: &Plan| Arc::new(Plan::Shared { id, columns: copy.columns().into_iter().map(read).collect() });
        let shared = replace(&body, &|node| copies.iter().any(|it| Arc::ptr_eq(it, node)).then(|| reader(node)));
        definitions.push((id, definition));
        if needs_trial {
            trials += 1;
            let before = *cost.get_or_insert_with(|| estimate_cost(optimizer, plan));
            let trial = define(&definitions, &shared);
            optimizer.survey(&trial);
            let after = estimate_cost(optimizer, &trial);
            if after > before * MOST_COST {
                definitions.pop();
                continue;
            }
            cost = Some(after);
        }
        body = shared;
        let is_gone = |node: &Arc<Plan>| copies.iter().flat_map(|it| it.walk()).any(|it| std::ptr::eq(it, &**node));
        candidates.retain(|(_, node)| !is_gone(node));
    }
    define(&definitions, &body)
}

fn define(definitions: &[(SharedId, Arc<Plan>)], body: &Arc<Plan>) -> Arc<Plan> {
    let with = |body, (id, definition)| Arc::new(Plan::With { id, definition, body });
    definitions.iter().cloned().fold(Arc::clone(body), with)
}

/// Leaves the untouched parts of the plan as the very nodes that they were.
fn replace(plan: &Arc<Plan>, replacement: &dyn Fn(&Arc<Plan>) -> Option<Arc<Plan>>) -> Arc<Plan> {
    replacement(plan).unwrap_or_else(|| plan.share_inputs(|input| replace(input, replacement)))
}

/// A hash of the plan's nodes and tables, if all of it could be merged. Adds the candidates in it, inputs first.
fn outline<'a>(plan: &'a Arc<Plan>, candidates: &mut Vec<(u64, &'a Arc<Plan>)>) -> Option<u64> {
    let inputs: Vec<_> = plan.inputs().into_iter().map(|input| outline(input, candidates)).collect();
    let mut hasher = FxHasher::default();
    (std::mem::discriminant(&**plan), inputs.into_iter().collect::<Option<Vec<u64>>>()?).hash(&mut hasher);
    match &**plan {
        _ if plan.exprs().into_iter().any(Expr::is_volatile) => return None,
        Plan::Scan { table, filters, .. } => (table.id, filters.len()).hash(&mut hasher),
        Plan::Filter { .. } | Plan::Compute { .. } => {}
        Plan::Join { kind: JoinKind::Mark { .. }, .. } => return None,
        Plan::Join { .. } | Plan::Aggregate { .. } => candidates.push((hasher.finish(), plan)),
        _ => return None,
    }
    Some(hasher.finish())
}

/// If two plans of one outline have the same rows: `ours`, with the columns that only `theirs` has.
/// For the columns that both have, adds to `sources` what to read in the place of theirs.
fn merge(ours: &Plan, theirs: &Plan, sources: &mut Substitution) -> Option<Arc<Plan>> {
    let inputs = ours.inputs().into_iter().zip(theirs.inputs()).map(|(ours, theirs)| merge(ours, theirs, sources));
    let mut inputs = inputs.collect::<Option<Vec<_>>>()?.into_iter();
    let mut merged = Arc::unwrap_or_clone(ours.map_inputs(|own| inputs.next().unwrap_or_else(|| Arc::clone(own))));
    if let (Plan::Scan { table, columns, .. }, Plan::Scan { table: other, columns: more, .. }) = (&mut merged, theirs) {
        (table.id == other.id).then(|| add(columns, more, sources))?;
    }
    let is_same = match (&mut merged, &theirs.map_exprs(|expr| substitute(expr, sources))) {
        (Plan::Scan { filters: ours, .. }, Plan::Scan { filters: theirs, .. })
        | (Plan::Filter { conjuncts: ours, .. }, Plan::Filter { conjuncts: theirs, .. }) => ours == theirs,
        (Plan::Join { kind, conjuncts, .. }, Plan::Join { kind: other, conjuncts: theirs, .. }) => {
            kind == other && conjuncts == theirs
        }
        (Plan::Compute { exprs, .. }, Plan::Compute { exprs: more, .. }) => {
            add(exprs, more, sources);
            true
        }
        (Plan::Aggregate { keys, aggregates, .. }, Plan::Aggregate { keys: theirs, aggregates: more, .. }) => {
            let has_same_keys = keys.iter().map(|(_, key)| key).eq(theirs.iter().map(|(_, key)| key));
            add(keys, theirs, sources);
            add(aggregates, more, sources);
            has_same_keys
        }
        _ => false,
    };
    is_same.then(|| Arc::new(merged))
}

fn add<T: Clone + PartialEq>(ours: &mut Vec<(Column, T)>, theirs: &[(Column, T)], sources: &mut Substitution) {
    for (column, definition) in theirs {
        match ours.iter().find(|(own, other)| other == definition && own.ty == column.ty) {
            Some((own, _)) => _ = sources.insert(column.id, Expr::column(own)),
            None => ours.push((column.clone(), definition.clone())),
        }
    }
}
