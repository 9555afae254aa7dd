//! Window functions. Rows are sorted into buckets that hold whole partitions, and each bucket is a morsel.

mod aggregate;
mod frames;

use std::sync::Arc;

use tarn_expr::{Column, Context, Evaluator, Expr, SortKey, Spans, WindowCall, WindowKind, WindowRows, not_distinct};
use tarn_planner::physical::Node;
use tarn_types::{Batch, Flat, Result, Vector};

use crate::collect;
use crate::pipeline::Downstream;
use crate::project::{ids, inputs, project, references};
use crate::query::Query;
use crate::sort::{self, Buckets, Key};

pub async fn run(
    query: &Arc<Query>,
    input: &Node,
    (partition, order): (&[Expr], &[SortKey]),
    calls: &[(Column, WindowCall)],
    wanted: &[Column],
    downstream: &Downstream,
) -> Result<()> {
    let passed_on: Vec<Column> =
        wanted.iter().filter(|it| calls.iter().all(|(result, _)| result.id != it.id)).cloned().collect();
    let layout = inputs(references(&passed_on).iter().chain(calls.iter().flat_map(|(_, call)| call.exprs())));
    let grouping: Vec<SortKey> = partition.iter().cloned().map(SortKey::ascending).collect();
    let mut exprs = references(&layout);
    let keys = sort::keys(&mut exprs, grouping.iter().chain(order));
    let width = exprs.len();
    let rows = collect::columns(query, input, exprs, "a window").await?;
    let sorted = Buckets::new(query, rows, &keys, partition.len(), width).await?;

    let (results, calls): (Vec<Column>, _) = calls.iter().cloned().unzip();
    let downstream = project(query, &[&layout[..], &results].concat(), references(wanted), downstream);
    let window = Window { layout, partition_keys: partition.len(), keys, calls, context: Arc::clone(&query.context) };
    let (count, pool) = (sorted.count, Arc::clone(&query.pool));
    let morsel = move |bucket| {
        let rows = sorted.rows.batch.take(&sorted.sort(bucket));
        let mut memory = pool.reservation("a window");
        memory.grow(rows.bytes() + rows.len * Window::BYTES_PER_ROW)?;
        let batches = window.evaluate(rows)?.into_slices();
        Ok(Box::new(batches.inspect(move |_| _ = &memory)) as _)
    };
    downstream.drain_parts(query, count, morsel).await
}

struct Window {
    /// The first columns of the rows. Any keys that are not among them follow.
    layout: Vec<Column>,
    /// The partition's keys, then the order's.
    keys: Vec<Key>,
    partition_keys: usize,
    calls: Vec<WindowCall>,
    context: Arc<Context>,
}

impl Window {
    /// About what a row's spans, frame and partial states take.
    const BYTES_PER_ROW: usize = 64;

    /// The columns of the layout, then the results, for whole partitions in order.
    fn evaluate(&self, mut rows: Batch) -> Result<Batch> {
        let mut continues = vec![1; rows.len.saturating_sub(1)];
        let mut spans = |keys: &[Key]| {
            for key in keys.iter().filter(|_| rows.len > 1).map(|key| key.of(&rows).into_flat()) {
                let same = not_distinct(&key.slice(0, rows.len - 1), &key.slice(1, rows.len - 1));
                continues.iter_mut().zip(same).for_each(|(continues, same)| *continues &= same);
            }
            runs(&continues, rows.len)
        };
        let (partition, order) = self.keys.split_at(self.partition_keys);
        let (partitions, peers) = (spans(partition), spans(order));
        rows.columns.truncate(self.layout.len());

        let layout = ids(&self.layout);
        let evaluate =
            |expr: &Expr| Evaluator::new(expr, &layout, &self.context).evaluate(&rows).map(Vector::into_flat);
        let result = |call: &WindowCall| -> Result<Flat> {
            let framing = frames::Framing::new(&call.frame, &partitions, &peers, order.first(), &evaluate)?;
            match &call.kind {
                WindowKind::Function { function, args, .. } => {
                    let args: Vec<Flat> = args.iter().map(evaluate).collect::<Result<_>>()?;
                    (function.evaluate)(
                        &WindowRows { partitions: &partitions, peers: &peers, frames: &|| framing.frames() },
                        &args,
                    )
                }
                WindowKind::Aggregate(call) => {
                    aggregate::over_frames(call, &rows, &layout, framing.frames(), &self.context)
                }
            }
        };
        let results: Vec<Vector> =
            self.calls.iter().map(|call| result(call).map(Vector::Flat)).collect::<Result<_>>()?;
        rows.columns.extend(results);
        Ok(rows)
    }
}

/// The run that each of `len` rows is in, where `continues[i]` tells whether row `i + 1` is in the run of row `i`.
fn runs(continues: &[u8], len: usize) -> Spans {
    let mut spans = Spans { starts: vec![0; len], ends: vec![len as u32; len] };
    let (mut start, mut end) = (0, len as u32);
    for (row, &continues) in continues.iter().enumerate() {
        start = if continues == 1 { start } else { row as u32 + 1 };
        spans.starts[row + 1] = start;
    }
    for (row, &continues) in continues.iter().enumerate().rev() {
        end = if continues == 1 { end } else { row as u32 + 1 };
        spans.ends[row] = end;
    }
    spans
}
