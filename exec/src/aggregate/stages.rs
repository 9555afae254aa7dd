//! Routes the input to a grouping's aggregates.
//!
//! Most take it as it comes. For those with DISTINCT it first goes through a grouping of its own, and for those with
//! ORDER BY through a sort, so both are as parallel as the rest.

use std::sync::Arc;

use tarn_expr::{AggregateCall, Column, Expr, ExprKind, InputOrder, SortKey};
use tarn_types::{Batch, Result, Value};

use super::Aggregates;
use super::grouping::Grouping;
use super::sink::Feed;
use super::states::Input;
use crate::collect::Collector;
use crate::keys::KeyForm;
use crate::pipeline::{Downstream, Sink, Writer};
use crate::project::intern;
use crate::query::Query;
use crate::sort::{self, Sorting};

fn order(call: &AggregateCall) -> Vec<SortKey> {
    match call.function.input_order {
        InputOrder::Unordered | InputOrder::WithinGroup | InputOrder::Selecting => Vec::new(),
        _ if call.distinct && call.order.is_empty() => call.args.iter().cloned().map(SortKey::ascending).collect(),
        _ => call.order.clone(),
    }
}

pub fn needs_stage(call: &AggregateCall) -> bool {
    call.distinct || !order(call).is_empty()
}

/// `expr`, evaluated only for the rows that pass the call's filter if it can fail.
fn guarded(call: &AggregateCall, expr: &Expr) -> Expr {
    let Some(filter) = call.filter.as_ref().filter(|_| expr.can_fail()) else { return expr.clone() };
    let null = Expr::literal(Value::Null, expr.ty.clone());
    Expr::new(ExprKind::Case, [filter.clone(), expr.clone(), null], expr.ty.clone())
}

/// The aggregates whose rows take the same way.
struct Stage {
    /// The columns of its batches: the keys, and then what the aggregates need.
    exprs: Vec<Expr>,
    inputs: Vec<Input>,
    distinct: bool,
    order: Vec<SortKey>,
}

/// Where a stage's rows wait until the input has ended.
enum Waiting {
    Distinct(Arc<Grouping>),
    Unsorted(Arc<Collector>),
}

pub struct Aggregation {
    grouping: Arc<Grouping>,
    keys: Vec<Expr>,
    stages: Vec<(Stage, Waiting)>,
}

const PURPOSE: &str = "an ordered aggregate";

impl Aggregation {
    /// Adds its sinks to `tee`, and the columns that they need to `exprs`.
    pub fn new<'a>(
        query: &Arc<Query>,
        keys: impl Iterator<Item = &'a (Column, Expr)>,
        aggregates: &Aggregates,
        exprs: &mut Vec<Expr>,
        tee: &mut Tee<Arc<dyn Sink>>,
    ) -> Self {
        let keys: Vec<Expr> = keys.map(|(_, key)| key.clone()).collect();
        let forms = |exprs: &[Expr]| exprs.iter().map(|expr| KeyForm::new(&expr.ty)).collect();
        let grouping = Grouping::new(query, forms(&keys), aggregates.iter().map(|(_, call)| call.clone()).collect());
        let mut aggregation = Self { grouping, keys, stages: Vec::new() };
        for mut stage in aggregation.divide(aggregates) {
            let columns = stage.exprs.iter().map(|expr| intern(exprs, expr)).collect();
            if stage.distinct {
                let distinct = Grouping::new(query, forms(&stage.exprs), Vec::new());
                tee.0.push((columns, Feed::new(&distinct, Vec::new())));
                aggregation.stages.push((stage, Waiting::Distinct(distinct)));
            } else if stage.order.is_empty() {
                tee.0.push((columns, aggregation.feed(&mut stage)));
            } else {
                let unsorted = Collector::new(query, PURPOSE);
                tee.0.push((columns, unsorted.clone()));
                aggregation.stages.push((stage, Waiting::Unsorted(unsorted)));
            }
        }
        aggregation
    }

    fn divide(&self, aggregates: &Aggregates) -> Vec<Stage> {
        let stage = |distinct, order| Stage { exprs: self.keys.clone(), inputs: Vec::new(), distinct, order };
        let mut stages = Vec::from_iter(aggregates.is_empty().then(|| stage(false, Vec::new())));
        for (index, (_, call)) in aggregates.iter().enumerate() {
            let order = order(call).into_iter().map(|key| SortKey { expr: guarded(call, &key.expr), ..key });
            let mut own = stage(call.distinct, order.collect());
            let needed: Vec<Expr> = call.args.iter().map(|arg| guarded(call, arg)).chain(call.filter.clone()).collect();
            needed.iter().for_each(|expr| _ = intern(&mut own.exprs, expr));
            sort::keys(&mut own.exprs, &own.order);
            let fits = |it: &Stage| {
                it.distinct == own.distinct && it.order == own.order && (!it.distinct || it.exprs == own.exprs)
            };
            let place = stages.iter().position(fits).unwrap_or_else(|| {
                stages.push(own);
                stages.len() - 1
            });
            let columns: Vec<usize> = needed.iter().map(|expr| intern(&mut stages[place].exprs, expr)).collect();
            stages[place].inputs.push(Input::new(index, call, &columns));
        }
        stages
    }

    fn feed(&self, stage: &mut Stage) -> Arc<dyn Sink> {
        Feed::new(&self.grouping, std::mem::take(&mut stage.inputs))
    }

    /// Once the input has ended, takes the rows that waited to the grouping.
    pub async fn complete(mut self, query: &Query) -> Result<Arc<Grouping>> {
        for (mut stage, waiting) in std::mem::take(&mut self.stages) {
            let feed = Downstream::new(query, self.feed(&mut stage));
            let unsorted = match waiting {
                Waiting::Unsorted(unsorted) => unsorted,
                Waiting::Distinct(distinct) if stage.order.is_empty() => {
                    distinct.finish(Vec::new(), &feed).await?;
                    continue;
                }
                Waiting::Distinct(distinct) => {
                    let unsorted = Collector::new(query, PURPOSE);
                    distinct.finish(Vec::new(), &Downstream::new(query, unsorted.clone())).await?;
                    unsorted
                }
            };
            // A group stays within one bucket, and so within one task, which sees its rows in order.
            let grouping: Vec<SortKey> = self.keys.iter().cloned().map(SortKey::ascending).collect();
            let keys = sort::keys(&mut stage.exprs, grouping.iter().chain(&stage.order));
            let sorting = Sorting { leading: grouping.len(), ..Sorting::by(&keys, stage.exprs.len()) };
            sort::send(query, unsorted.rows(query, stage.exprs), sorting, &feed).await?;
        }
        Ok(self.grouping)
    }
}

/// Gives some columns of every batch to each of several sinks, none of which ever suspends a task.
pub struct Tee<T>(Vec<(Vec<usize>, T)>);

impl<T> Default for Tee<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl Sink for Tee<Arc<dyn Sink>> {
    fn writer(self: Arc<Self>) -> Result<Box<dyn Writer>> {
        let writers = self.0.iter().map(|(columns, sink)| Ok((columns.clone(), Arc::clone(sink).writer()?)));
        Ok(Box::new(Tee(writers.collect::<Result<_>>()?)))
    }
}

impl Writer for Tee<Box<dyn Writer>> {
    fn write(&mut self, morsel: u64, batch: Batch) -> Result<()> {
        let positions = std::iter::repeat_n(batch.positions, self.0.len());
        self.0.iter_mut().zip(positions).try_for_each(|((columns, writer), positions)| {
            let columns = columns.iter().map(|&column| batch.columns[column].clone()).collect();
            writer.write(morsel, Batch { columns, len: batch.len, positions })
        })
    }

    fn end_morsel(&mut self, morsel: u64) -> Result<()> {
        self.0.iter_mut().try_for_each(|(_, writer)| writer.end_morsel(morsel))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.0.into_iter().try_for_each(|(_, writer)| writer.finish())
    }
}
