//! Removes duplicates once below grouping sets whose aggregates are all DISTINCT, since each set reads the whole input.
//!
//! ```text
//! GroupingSets(a, b: count(DISTINCT x))   =>   GroupingSets(a, b: count(DISTINCT x)) over Aggregate(a, b, x)
//! ```

use std::sync::Arc;

use tarn_expr::{Column, Expr};
use tarn_types::key;

use crate::logical::Plan;
use crate::optimize::{Optimizer, Pass, Rewrite};

pub const PASS: Pass = Pass::new("distinct_first", Rewrite::Node(apply));

fn apply(optimizer: &mut Optimizer, plan: &Plan) -> Option<Arc<Plan>> {
    let mut rewritten = matches!(plan, Plan::GroupingSets { .. }).then(|| plan.clone())?;
    let Plan::GroupingSets { input, keys, sets, aggregates, .. } = &mut rewritten else { return None };
    let args = &aggregates.first()?.1.args;
    let is_alike = aggregates.iter().all(|(_, call)| call.distinct && call.filter.is_none() && call.args == *args);
    let is_done = matches!(&**input, Plan::Aggregate { aggregates, .. } if aggregates.is_empty());
    if !is_alike || is_done || sets.len() < 3 {
        return None;
    }
    let mut distinct: Vec<(Column, Expr)> = Vec::new();
    let exprs = keys.iter_mut().map(|(_, key)| key).chain(aggregates.iter_mut().flat_map(|(_, call)| call.exprs_mut()));
    for expr in exprs.filter(|expr| expr.as_literal().is_none()) {
        (!expr.is_volatile() && key::is_own_key(&expr.ty)).then_some(())?;
        let place = distinct.iter().position(|(_, known)| known == expr).unwrap_or_else(|| {
            distinct.push((optimizer.columns.add("distinct", expr.ty.clone()), expr.clone()));
            distinct.len() - 1
        });
        *expr = Expr::column(&distinct[place].0);
    }
    // A grouping without keys would make a row of no rows.
    distinct.first()?;
    *input = Arc::new(Plan::Aggregate { input: Arc::clone(input), keys: distinct, aggregates: Vec::new() });
    Some(Arc::new(rewritten))
}
