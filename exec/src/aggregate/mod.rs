//! Grouping and aggregation.
//!
//! Each task aggregates into a table small enough for its cache, and sets it aside as a *run* of partial states when it
//! is full. The runs are then merged, a partition per morsel. The arguments of DISTINCT aggregates first go through a
//! grouping of their own, so they are partitioned the same way.

mod direct;
mod groups;
mod runs;
mod sink;
mod table;

use std::sync::Arc;

use tarn_expr::{AggregateCall, Column, Expr};
use tarn_planner::physical::Node;
use tarn_types::{Batch, Result};

use crate::keys::KeyForm;
use crate::pipeline::{Downstream, Sink, Writer};
use crate::project::{intern, project, references};
use crate::query::Query;
use crate::run::run_exprs;
use sink::{Feed, Grouping, Input};

/// The DISTINCT aggregates that have the same arguments and filter.
struct DistinctSet {
    /// Positions of the arguments, then of the filter if there is one, in the input's batches.
    columns: Vec<usize>,
    aggregates: Vec<usize>,
}

pub async fn run(
    query: &Arc<Query>,
    input: &Node,
    keys: &[(Column, Expr)],
    aggregates: &[(Column, AggregateCall)],
    wanted: &[Column],
    downstream: &Downstream,
) -> Result<()> {
    let calls: Vec<AggregateCall> = aggregates.iter().map(|(_, call)| call.clone()).collect();
    let mut exprs = Vec::new();
    let key_columns: Vec<usize> = keys.iter().map(|(_, key)| intern(&mut exprs, key)).collect();
    let (mut plain, mut sets) = (Vec::new(), Vec::<DistinctSet>::new());
    for (index, call) in calls.iter().enumerate() {
        let columns: Vec<usize> = guarded(call).iter().map(|expr| intern(&mut exprs, expr)).collect();
        match sets.iter_mut().find(|set| set.columns == columns) {
            _ if !call.distinct => plain.push(Input::new(index, call, &columns)),
            Some(set) => set.aggregates.push(index),
            None => sets.push(DistinctSet { columns, aggregates: vec![index] }),
        }
    }

    let forms = |columns: &[usize]| columns.iter().map(|&column| KeyForm::new(&exprs[column].ty)).collect();
    let grouping = Grouping::new(query, forms(&key_columns), calls.clone());
    let (mut sinks, mut distinct_groupings) = (Vec::<Arc<dyn Sink>>::new(), Vec::new());
    for set in &sets {
        let keys = [&key_columns[..], &set.columns].concat();
        let distinct = Grouping::new(query, forms(&keys), Vec::new());
        sinks.push(Arc::new(Feed { grouping: Arc::clone(&distinct), keys, inputs: Vec::new() }));
        distinct_groupings.push(distinct);
    }
    if sets.is_empty() || !plain.is_empty() {
        sinks.push(Arc::new(Feed { grouping: Arc::clone(&grouping), keys: key_columns, inputs: plain }));
    }
    run_exprs(query, input, exprs, &Downstream::new(Arc::new(Tee(sinks)))).await?;

    for (set, distinct) in sets.iter().zip(distinct_groupings) {
        let columns: Vec<usize> = (keys.len()..keys.len() + set.columns.len()).collect();
        let inputs = set.aggregates.iter().map(|&index| Input::new(index, &calls[index], &columns)).collect();
        let feed = Feed { grouping: Arc::clone(&grouping), keys: (0..keys.len()).collect(), inputs };
        distinct.finish(&Downstream::new(Arc::new(feed))).await?;
    }
    let layout: Vec<Column> =
        keys.iter().map(|(key, _)| key).chain(aggregates.iter().map(|(result, _)| result)).cloned().collect();
    grouping.finish(&project(query, &layout, references(wanted), downstream)).await
}

/// The arguments, then the filter. An argument that can fail is evaluated only for the rows that pass the filter.
fn guarded(call: &AggregateCall) -> Vec<Expr> {
    let guard = |arg: &Expr| match &call.filter {
        Some(filter) if arg.can_fail() => {
            let null = Expr::literal(tarn_types::Value::Null, arg.ty.clone());
            Expr::new(tarn_expr::ExprKind::Case, [filter.clone(), arg.clone(), null], arg.ty.clone())
        }
        _ => arg.clone(),
    };
    call.args.iter().map(guard).chain(call.filter.clone()).collect()
}

/// Gives every batch to each of several sinks, none of which ever suspends a task.
struct Tee<T>(Vec<T>);

impl Sink for Tee<Arc<dyn Sink>> {
    fn writer(self: Arc<Self>) -> Result<Box<dyn Writer>> {
        Ok(Box::new(Tee(self.0.iter().map(|sink| Arc::clone(sink).writer()).collect::<Result<_>>()?)))
    }
}

impl Writer for Tee<Box<dyn Writer>> {
    fn write(&mut self, morsel: u64, batch: Batch) -> Result<()> {
        let batches = std::iter::repeat_n(batch, self.0.len());
        self.0.iter_mut().zip(batches).try_for_each(|(writer, batch)| writer.write(morsel, batch))
    }

    fn end_morsel(&mut self, morsel: u64) -> Result<()> {
        self.0.iter_mut().try_for_each(|writer| writer.end_morsel(morsel))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.0.into_iter().try_for_each(Writer::finish)
    }
}
