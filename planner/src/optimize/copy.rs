//! Copies of plans under other column ids.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tarn_expr::{Column, ColumnId, Expr};
use tarn_types::{Type, Value};

use crate::logical::Plan;
use crate::optimize::scalar::{Substitution, substitute};
use crate::optimize::{Optimizer, bottom_up};

/// Gives some columns other ids, where they are defined and wherever they are read.
pub(super) fn rename(plan: &Arc<Plan>, renamed: &FxHashMap<ColumnId, Column>) -> Arc<Plan> {
    let substitution: Substitution = renamed.iter().map(|(id, column)| (*id, Expr::column(column))).collect();
    let rename = |id: &mut ColumnId| *id = renamed.get(id).map_or(*id, |new| new.id);
    bottom_up(plan, &mut |node| {
        let mut node = node.map_exprs(|expr| substitute(expr, &substitution));
        node.defined_mut().into_iter().for_each(|column| rename(&mut column.id));
        match &mut node {
            Plan::Append { inputs, .. } | Plan::Recursive { inputs, .. } => {
                inputs.iter_mut().flat_map(|(_, fed)| fed).for_each(|column| rename(&mut column.id));
            }
            Plan::Shared { columns, .. } => columns.iter_mut().for_each(|(_, source)| rename(source)),
            _ => {}
        }
        Some(Arc::new(node))
    })
}

/// A copy in which every column that the plan defines has a new id, and the new column for each old id.
pub(super) fn fresh_copy(optimizer: &mut Optimizer, plan: &Arc<Plan>) -> (Arc<Plan>, FxHashMap<ColumnId, Column>) {
    let renamed = plan.walk().flat_map(Plan::defined).map(|it| (it.id, optimizer.copy_column(it))).collect();
    (rename(plan, &renamed), renamed)
}

/// Grouping sets as a union of plain aggregates, each over its own copy of the input.
pub(super) fn union_of_sets(optimizer: &mut Optimizer, plan: &Plan) -> Arc<Plan> {
    let Plan::GroupingSets { input, keys, sets, set_number, aggregates } = plan else {
        unreachable!("the caller matched it")
    };
    let columns: Vec<Column> = plan.defined().into_iter().cloned().collect();
    let branch = |(set, number): (&Vec<usize>, i32)| {
        let (present, absent): (Vec<_>, Vec<_>) = (0..keys.len()).partition(|key| set.contains(key));
        let present = present.into_iter().map(|key| keys[key].clone()).collect();
        let aggregate = Plan::Aggregate { input: Arc::clone(input), keys: present, aggregates: aggregates.clone() };
        let nulls =
            absent.into_iter().map(|key| (keys[key].0.clone(), Expr::literal(Value::Null, keys[key].0.ty.clone())));
        let number = (set_number.clone(), Expr::literal(Value::I32(number), Type::Int4));
        let branch = Plan::compute(Arc::new(aggregate), nulls.chain([number]).collect());
        let (branch, renamed) = fresh_copy(optimizer, &branch);
        (branch, columns.iter().map(|column| renamed[&column.id].clone()).collect())
    };
    let inputs = sets.iter().zip(0..).map(branch).collect();
    Arc::new(Plan::Append { columns, inputs })
}
