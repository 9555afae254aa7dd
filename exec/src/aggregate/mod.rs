//! Grouping and aggregation.
//!
//! Each task aggregates into a table small enough for its cache, and sets it aside as a *run* of partial states when it
//! is full. The runs are then merged, a partition per morsel. A coarser grouping set merges the states of a finer one.
//! Spilling is writing the runs to disk.

mod direct;
mod grouping;
mod groups;
mod key_column;
mod runs;
mod sink;
mod spilled;
mod stages;
mod states;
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

const PURPOSE: &str = "grouping";
/// A hash table of so many groups still fits the CPU's cache.
const MOST_GROUPS: usize = 1 << 17;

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
    aggregation.complete(query).await?.finish(Vec::new(), &downstream).await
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
    let all: Vec<usize> = (0..keys.len()).collect();
    let fed = if shares_states { std::slice::from_ref(&all) } else { sets };
    let aggregations: Vec<_> =
        fed.iter().map(|set| Aggregation::new(query, keys_of(set), aggregates, &mut exprs, &mut tee)).collect();
    run_exprs(query, input, exprs, &Downstream::new(query, Arc::new(tee))).await?;

    let destination = |number: usize| {
        let layout = layout(keys_of(&sets[number]), aggregates);
        let value = |column: &Column| match layout.iter().any(|own| own.id == column.id) {
            true => Expr::column(column),
            false if column.id == set_number.id => Expr::literal(Value::I32(number as i32), Type::Int4),
            false => Expr::literal(Value::Null, column.ty.clone()),
        };
        project(query, &layout, wanted.iter().map(value).collect(), downstream)
    };
    if !shares_states {
        for (number, aggregation) in aggregations.into_iter().enumerate() {
            aggregation.complete(query).await?.finish(Vec::new(), &destination(number)).await?;
        }
        return Ok(());
    }
    // The first grouping has all the keys. If no set does, its results go nowhere.
    let first = usize::from(sets.first() != Some(&all));
    let members: Vec<&Vec<usize>> = std::iter::repeat_n(&all, first).chain(sets).collect();
    let sources = sources(&members);
    let mut groupings = vec![None; members.len()];
    for aggregation in aggregations {
        groupings[0] = Some(aggregation.complete(query).await?);
    }
    for (index, own) in members.iter().enumerate() {
        let Some(grouping) = groupings[index].take() else { break };
        let mut coarser = Vec::new();
        for next in (1..members.len()).filter(|&next| sources[next] == index) {
            let places = members[next].iter().filter_map(|key| own.iter().position(|other| other == key));
            groupings[next] = Some(Arc::clone(&coarser.push_mut(grouping.coarser(places.collect())).grouping));
        }
        let nowhere = || Downstream::new(query, Arc::new(Tee::default()));
        grouping.finish(coarser, &index.checked_sub(first).map_or_else(nowhere, destination)).await?;
    }
    Ok(())
}

/// For each set, the smallest earlier one that has all its keys, which the first does.
fn sources(sets: &[&Vec<usize>]) -> Vec<usize> {
    let source = |(index, set): (usize, &&Vec<usize>)| {
        let finer = (0..index).filter(|&earlier| set.iter().all(|key| sets[earlier].contains(key)));
        finer.min_by_key(|&earlier| sets[earlier].len()).unwrap_or(0)
    };
    sets.iter().enumerate().map(source).collect()
}
