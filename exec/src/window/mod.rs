//! Window functions. Rows are divided into parts that hold whole partitions, and each part is sorted as a morsel.

mod aggregate;
mod blocks;
mod blockwise;
mod frames;
mod scatter;

use std::sync::Arc;

use tarn_expr::{
    Before, Column, Context, Evaluator, Expr, SortKey, Spans, WindowCall, WindowKind, WindowRows, not_distinct,
};
use tarn_planner::physical::Node;
use tarn_types::{Batch, Flat, Result, Vector};

use crate::collect;
use crate::memory::Account;
use crate::pipeline::{Batches, Downstream};
use crate::project::{ids, inputs, intern, project, references};
use crate::query::Query;
use crate::sort::{self, Buckets, Key};
use scatter::{Scatter, Scattered};

/// Fewer rows than this are sorted as a whole, which also leaves them in the order that PostgreSQL would.
const MANY_ROWS: f64 = 200_000.0;

pub async fn run(
    query: &Arc<Query>,
    input: &Node,
    (partition, order): (&[Expr], &[SortKey]),
    (calls, keeps): (&[(Column, WindowCall)], Option<usize>),
    wanted: &[Column],
    downstream: &Downstream,
) -> Result<()> {
    let passed_on: Vec<Column> =
        wanted.iter().filter(|it| calls.iter().all(|(result, _)| result.id != it.id)).cloned().collect();
    let layout = inputs(references(&passed_on).iter().chain(calls.iter().flat_map(|(_, call)| call.exprs())));
    let grouping: Vec<SortKey> = partition.iter().cloned().map(SortKey::ascending).collect();
    let mut exprs = Vec::new();
    let mut keys = sort::keys(&mut exprs, &grouping);
    let hashed_columns = exprs.len();
    keys.extend(sort::keys(&mut exprs, order));
    let columns = references(&layout).iter().map(|column| intern(&mut exprs, column)).collect();

    let (results, calls): (Vec<Column>, _) = calls.iter().cloned().unzip();
    let downstream = project(query, &[&layout[..], &results].concat(), references(wanted), downstream);
    let (context, pool) = (Arc::clone(&query.context), query.pool.clone());
    let window = Arc::new(Window { layout, columns, partition_keys: partition.len(), keys, calls, context, pool });
    let most_at_once = blockwise::most_at_once(query, &window.calls);
    let is_large = input.rows > MANY_ROWS || !query.steps.full_batches;
    if is_large && query.steps.hashed_windows && (keeps.is_some() || !partition.is_empty()) {
        let scatter = Scatter::new(query, &exprs[..hashed_columns], &window.keys[partition.len()..], keeps);
        // These parts keep the workers busy as they are, so only the length of a step speaks for blocks.
        let largest_part = most_at_once.saturating_mul(8);
        let parts = match scatter.run(input, exprs, largest_part).await? {
            Scattered::Held(parts) => parts,
            Scattered::Undivided(rows) => return blockwise::run(query, window, rows, &downstream).await,
        };
        let count = parts.len();
        let morsel =
            move |part| scatter.sorted(&parts, part, &window.keys).map_or(Ok(no_batches()), |it| window.morsel(it));
        return downstream.drain_parts(query, count, morsel).await;
    }
    let width = exprs.len();
    let rows = collect::rows(query, input, exprs, PURPOSE).await?;
    if rows.len() > most_at_once || !rows.fit(query, Window::working_bytes(rows.row_bytes())) {
        return blockwise::run(query, window, rows, &downstream).await;
    }
    let rows = rows.into_columns(query).await?;
    let sorted = Buckets::new(query, rows, &window.keys, partition.len(), width).await?;
    downstream
        .drain_parts(query, sorted.count, move |part| window.morsel(sorted.rows.batch.take(&sorted.sort(part))))
        .await
}

const PURPOSE: &str = "a window";

fn no_batches() -> Batches {
    Box::new(std::iter::empty())
}

struct Window {
    /// The columns that are read or passed on, and their places in the rows.
    layout: Vec<Column>,
    columns: Vec<usize>,
    /// The partition's keys, then the order's.
    keys: Vec<Key>,
    partition_keys: usize,
    calls: Vec<WindowCall>,
    context: Arc<Context>,
    pool: Account,
}

impl Window {
    /// About what a row's spans, frame and partial states take.
    const BYTES_PER_ROW: usize = 64;

    /// What it takes to sort and evaluate a row of this size, beside the row itself.
    fn working_bytes(row_bytes: usize) -> usize {
        2 * size_of::<sort::Item>() + row_bytes + Self::BYTES_PER_ROW
    }

    fn order(&self) -> &[Key] {
        &self.keys[self.partition_keys..]
    }

    fn morsel(&self, rows: Batch) -> Result<Batches> {
        let mut memory = self.pool.reservation(PURPOSE);
        memory.grow(rows.bytes() + rows.len * Self::BYTES_PER_ROW)?;
        Ok(Box::new(self.evaluate(rows)?.into_slices().inspect(move |_| _ = &memory)))
    }

    /// The partition and the peers of each of some sorted rows.
    fn spans(&self, rows: &Batch) -> (Spans, Spans) {
        let mut continues = vec![1; rows.len.saturating_sub(1)];
        let mut spans = |keys: &[Key]| {
            for key in keys.iter().filter(|_| rows.len > 1).map(|key| key.of(rows).into_flat()) {
                let same = not_distinct(&key.slice(0, rows.len - 1), &key.slice(1, rows.len - 1));
                continues.iter_mut().zip(same).for_each(|(continues, same)| *continues &= same);
            }
            runs(&continues, rows.len)
        };
        (spans(&self.keys[..self.partition_keys]), spans(self.order()))
    }

    /// The columns of the layout.
    fn inputs(&self, rows: &Batch) -> Batch {
        Batch::new(self.columns.iter().map(|&column| rows.columns[column].clone()).collect(), rows.len)
    }

    fn values(&self, expr: &Expr, inputs: &Batch) -> Result<Flat> {
        Evaluator::new(expr, &ids(&self.layout), &self.context).evaluate(inputs).map(Vector::into_flat)
    }

    /// The columns of the layout, then the results, for whole partitions in order.
    fn evaluate(&self, mut rows: Batch) -> Result<Batch> {
        let ((partitions, peers), order, layout) = (self.spans(&rows), self.order(), ids(&self.layout));
        rows = self.inputs(&rows);
        let evaluate = |expr: &Expr| self.values(expr, &rows);
        let result = |call: &WindowCall| -> Result<Flat> {
            let framing = frames::Framing::new(&call.frame, &partitions, &peers, order.first(), &evaluate)?;
            match &call.kind {
                WindowKind::Function { function, args, .. } => {
                    let args: Vec<Flat> = args.iter().map(evaluate).collect::<Result<_>>()?;
                    (function.evaluate)(
                        &WindowRows {
                            partitions: &partitions,
                            peers: &peers,
                            frames: &|| framing.frames(),
                            before: Before::default(),
                        },
                        &args,
                    )
                }
                WindowKind::Aggregate(call) => {
                    aggregate::over_frames(call, (&rows, &layout), framing.frames(), [None, None], &self.context)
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
    tarn_types::interrupt::checkpoint();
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
