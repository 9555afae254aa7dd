//! Grouping and aggregation.
//!
//! Each task aggregates into a table small enough for its cache, and sets it aside as a *run* of partial states when it
//! is full. The runs are then merged, a partition per morsel. Coarser grouping sets merge the finest one's runs.

mod direct;
mod groups;
mod runs;
mod sink;
mod stages;
mod table;

use std::sync::Arc;

use tarn_expr::{AggregateCall, Column, Expr};
use tarn_planner::physical::Node;
use tarn_types::{Result, Type, Value};

pub use groups::GroupTable;
pub use runs::{Parts, Run};
pub use table::run_numbers;

use crate::pipeline::Downstream;
use crate::project::{project, references};
use crate::query::Query;
use crate::run::run_exprs;
use stages::{Aggregation, Tee};

type Keys = [(Column, Expr)];
type Aggregates = [(Column, AggregateCall)];

/// The columns that a grouping gives.
fn layout<'a>(keys: impl Iterator<Item = &'a (Column, Expr)>, aggregates: &Aggregates) -> Vec<Column> {
    keys.map(|(key, _)| key.clone()).chain(aggregates.iter().map(|(result, _)| result.clone())).collect()
}

pub async fn run(
    query: &Arc<Query>,
    input: &Node,
    (keys, aggregates): (&Keys, &Aggregates),
    wanted: &[Column],
    downstream: &Downstream,
) -> Result<()> {
    let (mut exprs, mut tee) = (Vec::new(), Tee::default());
    let aggregation = Aggregation::new(query, keys.iter(), aggregates, &mut exprs, &mut tee);
    run_exprs(query, input, exprs, &Downstream::new(query, Arc::new(tee))).await?;
    let downstream = project(query, &layout(keys.iter(), aggregates), references(wanted), downstream);
    aggregation.complete(query).await?.finish(&downstream).await
}

pub async fn run_sets(
    query: &Arc<Query>,
    input: &Node,
    (keys, aggregates): (&Keys, &Aggregates),
    (sets, set_number): (&[Vec<usize>], &Column),
    wanted: &[Column],
    downstream: &Downstream,
) -> Result<()> {
    let (mut exprs, mut tee) = (Vec::new(), Tee::default());
    let keys_of = |set: &[usize]| set.iter().map(|&key| &keys[key]).collect::<Vec<_>>().into_iter();
    // The states of DISTINCT and ordered aggregates cannot be merged across groups, so each set reads the input.
    let shares_states = !aggregates.iter().any(|(_, call)| stages::needs_stage(call));
    let mut aggregations: Vec<Aggregation> = match shares_states {
        true => vec![Aggregation::new(query, keys.iter(), aggregates, &mut exprs, &mut tee)],
        false => sets
            .iter()
            .rev()
            .map(|set| Aggregation::new(query, keys_of(set), aggregates, &mut exprs, &mut tee))
            .collect(),
    };
    run_exprs(query, input, exprs, &Downstream::new(query, Arc::new(tee))).await?;

    let mut latest = None;
    for (set, number) in sets.iter().zip(0..) {
        if let Some(aggregation) = aggregations.pop() {
            latest = Some(aggregation.complete(query).await?);
        }
        let Some(grouping) = &latest else { break };
        let layout = layout(keys_of(set), aggregates);
        let value = |column: &Column| match layout.iter().any(|own| own.id == column.id) {
            true => Expr::column(column),
            false if column.id == set_number.id => Expr::literal(Value::I32(number), Type::Int4),
            false => Expr::literal(Value::Null, column.ty.clone()),
        };
        let downstream = project(query, &layout, wanted.iter().map(value).collect(), downstream);
        if shares_states { grouping.coarser(set) } else { Arc::clone(grouping) }.finish(&downstream).await?;
    }
    Ok(())
}
