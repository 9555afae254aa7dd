//! Checks on what a pass did.

use rustc_hash::FxHashSet;
use tarn_expr::ColumnId;
use tarn_types::{Error, Result};

use super::scalar::ColumnSet;
use crate::logical::{Columns, Plan};

/// Checks that each column is defined once, and is read only where it can be seen.
pub(super) fn verify(plan: &Plan, output: &[ColumnId], columns: &Columns, after: &str) -> Result<()> {
    let fault = |id: ColumnId, what: &str| {
        Err(Error::internal(format!("after {after}, column \"{}\" ({id}) is {what}", columns.name(id))))
    };
    let mut defined = FxHashSet::default();
    if let Some(column) = plan.walk().flat_map(Plan::defined).find(|column| !defined.insert(column.id)) {
        return fault(column.id, "defined twice");
    }
    let produced = plan.column_ids();
    let missing = output.iter().copied().find(|id| !produced.contains(id));
    match missing.or_else(|| out_of_scope(plan, &ColumnSet::default())) {
        Some(id) => fault(id, "read where it is not defined"),
        None => Ok(()),
    }
}

/// Finds a column that is neither an input's nor among the `outer` ones.
fn out_of_scope(plan: &Plan, outer: &ColumnSet) -> Option<ColumnId> {
    let inputs = plan.inputs();
    let mut visible = outer.clone();
    match plan {
        Plan::Shared { id, .. } if id.is_given() => return None,
        Plan::Scan { .. } => visible.extend(plan.column_ids()),
        _ => visible.extend(inputs.iter().flat_map(|input| input.column_ids())),
    }
    plan.referenced().into_iter().find(|id| !visible.contains(id)).or_else(|| match plan {
        Plan::Join { left: first, right: second, dependent: true, .. }
        | Plan::With { definition: first, body: second, .. } => {
            out_of_scope(first, outer).or_else(|| out_of_scope(second, &(outer | &first.column_ids())))
        }
        Plan::Recursive { .. } => inputs.iter().find_map(|input| out_of_scope(input, &(outer | &plan.column_ids()))),
        _ => inputs.iter().find_map(|input| out_of_scope(input, outer)),
    })
}

/// Whether two plans have the same nodes, with the same columns and expressions.
pub(super) fn are_alike(a: &Plan, b: &Plan) -> bool {
    if std::ptr::eq(a, b) {
        return true;
    }
    let same_join = |a: &Plan, b: &Plan| match (a, b) {
        (Plan::Join { kind, dependent, .. }, Plan::Join { kind: other_kind, dependent: other_dependent, .. }) => {
            kind == other_kind && dependent == other_dependent
        }
        _ => true,
    };
    let (a_inputs, b_inputs) = (a.inputs(), b.inputs());
    std::mem::discriminant(a) == std::mem::discriminant(b)
        && same_join(a, b)
        && a.defined() == b.defined()
        && a.exprs() == b.exprs()
        && a_inputs.len() == b_inputs.len()
        && a_inputs.iter().zip(b_inputs).all(|(a, b)| are_alike(a, b))
}
