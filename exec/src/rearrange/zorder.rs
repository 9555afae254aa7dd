//! Writes one partition in Z-order, in as many passes as it takes to stay within memory.
//!
//! A sample gives the curve and cuts it into stretches, one for each file. A pass scans the partition, keeps the rows
//! of some stretches, and has each sorted and written by a task of its own.

use std::sync::Arc;

use futures::{StreamExt, stream};
use tarn_expr::{Column, ColumnId, Expr};
use tarn_planner::TableId;
use tarn_planner::physical::{Node, Operator, Scan};
use tarn_storage::{Bin, NewFile};
use tarn_types::{BATCH_ROWS, Batch, Field, Flat, Physical, Result, Type};

use super::curve::Curve;
use super::{Rearrangement, write_shares};
use crate::collect::{Collector, Columns};
use crate::pipeline::{self, Downstream};
use crate::project::references;
use crate::query::Query;
use crate::radix;
use crate::run::run_exprs;

const SAMPLE_ROWS: u64 = 1 << 16;
/// A pass is planned for one part in this many of the free memory. Its rows exist twice while they are joined up.
const MEMORY_PARTS: u64 = 3;
/// About how much longer strings are in memory than in a file.
const COMPRESSION: u64 = 2;

pub async fn run(query: &Arc<Query>, job: &Rearrangement, table: usize) -> Result<Vec<NewFile>> {
    let bin = &job.bins[table];
    let sample = sample(query, job, table).await?.batch;
    let types: Vec<Type> = job.zorder_by.iter().map(|&column| job.fields[column].ty.clone()).collect();
    let curve = Arc::new(Curve::new(&types, &sample.columns));
    let mut positions = curve.positions(&sample.columns, sample.len);
    positions.sort_unstable();

    let passes = memory(bin, &job.fields).div_ceil((query.pool.pool().free() as u64 / MEMORY_PARTS).max(1));
    let shares = bin.bytes.div_ceil(job.writer.target_size()).max(passes).min(sample.len as u64) as usize;
    // Where each stretch starts.
    let mut starts = vec![0];
    starts.extend((1..shares).map(|share| positions[share * positions.len() / shares]));
    starts.dedup();

    let (mut files, per_pass) = (Vec::new(), (shares / passes.max(1) as usize).max(1));
    for (pass, own) in starts.chunks(per_pass).enumerate() {
        let last = starts.get((pass + 1) * per_pass).map_or(u64::MAX, |next| next - 1);
        let rows = gather(query, job, table, &curve, own[0]..=last).await?;
        files.extend(write(query, job, rows, own).await?);
    }
    Ok(files)
}

/// About what a bin's rows take while they are sorted.
fn memory(bin: &Bin, fields: &[Field]) -> u64 {
    let width = |field: &Field| match field.ty.physical() {
        Physical::Bool => 1,
        Physical::I32 => 4,
        Physical::I64 | Physical::F64 => 8,
        Physical::I128 | Physical::Bytes => 16,
    };
    bin.rows * (fields.iter().map(width).sum::<u64>() + size_of::<u64>() as u64) + bin.bytes * COMPRESSION
}

/// A scan of some columns of a bin, and the references to them.
fn scan(job: &Rearrangement, table: usize, columns: impl Iterator<Item = usize>) -> (Node, Vec<Expr>) {
    let column = |index: usize| (Column { id: ColumnId(index as u32), ty: job.fields[index].ty.clone() }, index);
    let columns: Vec<_> = columns.map(column).collect();
    let exprs = references(&columns.iter().map(|(column, _)| column.clone()).collect::<Vec<_>>());
    let scan = Scan { table: TableId(table), rows: None, columns, filters: Vec::new(), join_filters: Vec::new() };
    (Node::new(Operator::Scan(scan), job.bins[table].rows as f64), exprs)
}

/// The curve's columns of some rows, drawn at random so that data which repeats is not seen at one phase only.
async fn sample(query: &Arc<Query>, job: &Rearrangement, table: usize) -> Result<Columns> {
    let (scan, exprs) = scan(job, table, job.zorder_by.iter().copied());
    let one_in = job.bins[table].rows.div_ceil(SAMPLE_ROWS).max(1);
    let thin = move || {
        let mut random = fastrand::Rng::new();
        pipeline::map(move |batch| {
            let batch = batch.compact();
            Ok(batch.take(&(0..batch.len as u32).filter(|_| random.u64(..one_in) == 0).collect::<Vec<_>>()))
        })
    };
    collect(query, &scan, exprs.clone(), thin, exprs).await
}

/// The rows within a stretch of the curve, with their positions as one more column.
async fn gather(
    query: &Arc<Query>,
    job: &Rearrangement,
    table: usize,
    curve: &Arc<Curve>,
    stretch: std::ops::RangeInclusive<u64>,
) -> Result<Columns> {
    let (scan, exprs) = scan(job, table, 0..job.fields.len());
    let (curve, keys) = (Arc::clone(curve), job.zorder_by.clone());
    let place = move || {
        let (curve, keys, stretch) = (Arc::clone(&curve), keys.clone(), stretch.clone());
        pipeline::map(move |batch| {
            let mut batch = batch.compact();
            let positions = curve.positions(keys.iter().map(|&key| &batch.columns[key]), batch.len);
            batch.select((0..batch.len as u32).filter(|&row| stretch.contains(&positions[row as usize])).collect());
            batch.columns.push(Flat::from(positions.into_iter().map(u64::cast_signed).collect::<Vec<_>>()).into());
            Ok(batch)
        })
    };
    let position = Expr::column(&Column { id: ColumnId(exprs.len() as u32), ty: Type::Int8 });
    collect(query, &scan, exprs.clone(), place, [exprs, vec![position]].concat()).await
}

/// Keeps what an operator makes of the values of `inputs`, which is the values of `outputs`.
async fn collect(
    query: &Arc<Query>,
    scan: &Node,
    inputs: Vec<Expr>,
    operator: impl Fn() -> Box<dyn pipeline::Operator> + Send + Sync + 'static,
    outputs: Vec<Expr>,
) -> Result<Columns> {
    let collector = Collector::new(query, "a Z-order");
    run_exprs(query, scan, inputs, &Downstream::new(query, collector.clone()).behind(operator)).await?;
    collector.rows(query, outputs).into_columns(query).await
}

/// Writes a file for each of the stretches that begin at `starts`.
async fn write(query: &Query, job: &Rearrangement, mut rows: Columns, starts: &[u64]) -> Result<Vec<NewFile>> {
    let Some(positions) = rows.batch.columns.pop() else { return Ok(Vec::new()) };
    rows.memory.grow(rows.batch.len * (size_of::<u32>() + size_of::<(u64, u32)>()))?;
    let positions = positions.into_flat();
    let stretch = |position: &i64| starts.partition_point(|&start| start <= position.cast_unsigned()) - 1;
    let (grouped, offsets) = radix::partition(positions.slots::<i64>().iter().map(stretch), starts.len());
    let shared = Arc::new((rows, positions, grouped));
    let share = |bounds: &[u32]| {
        let (shared, own) = (Arc::clone(&shared), bounds[0] as usize..bounds[1] as usize);
        // Left until the stream is polled, the sort runs on the share's own worker.
        let sorted = async move {
            let (rows, positions, grouped) = &*shared;
            stream::iter(in_order(rows.batch(), positions.slots(), &grouped[own]))
        };
        stream::once(sorted).flatten().map(Ok).boxed()
    };
    let shares = offsets.windows(2).map(share).collect();
    write_shares(query, &job.writer, shares).await
}

fn in_order(batch: Batch, positions: &[i64], rows: &[u32]) -> impl Iterator<Item = Batch> + use<> {
    let mut order: Vec<(u64, u32)> = rows.iter().map(|&row| (positions[row as usize].cast_unsigned(), row)).collect();
    order.sort_unstable();
    let rows: Vec<u32> = order.into_iter().map(|(_, row)| row).collect();
    (0..rows.len()).step_by(BATCH_ROWS).map(move |start| batch.take(&rows[start..rows.len().min(start + BATCH_ROWS)]))
}
