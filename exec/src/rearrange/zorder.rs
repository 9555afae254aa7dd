//! Writes one partition in Z-order.
//!
//! A sample gives the curve. The rows are sorted by their places on it, and then shared out equally among the files.

use std::sync::Arc;

use futures::stream;
use tarn_expr::{Column, ColumnId, Expr, SortKey};
use tarn_planner::TableId;
use tarn_planner::physical::{Node, Operator, Scan};
use tarn_storage::NewFile;
use tarn_types::{Flat, Result, Type};

use super::curve::Curve;
use super::{Rearrangement, write_shares};
use crate::collect::{Collector, Rows};
use crate::pipeline::{self, Downstream};
use crate::project::references;
use crate::query::Query;
use crate::run::run_exprs;
use crate::sort::{self, Sorting};

const SAMPLE_ROWS: u64 = 1 << 16;
const PURPOSE: &str = "a Z-order";

pub async fn run(query: &Arc<Query>, job: &Rearrangement, table: usize) -> Result<Vec<NewFile>> {
    let sample = sample(query, job, table).await?.into_columns(query).await?;
    let types: Vec<Type> = job.zorder_by.iter().map(|&column| job.fields[column].ty.clone()).collect();
    let curve = Arc::new(Curve::new(&types, &sample.batch.columns));
    drop(sample);

    let rows = placed(query, job, table, curve).await?;
    let (mut exprs, width) = (rows.exprs.clone(), job.fields.len());
    let order = SortKey::ascending(exprs[width].clone());
    let keys = sort::keys(&mut exprs, [&order]);
    let has_room = !rows.is_spilled() && rows.fit(query, 2 * rows.row_bytes());
    let sorted = if has_room { Collector::new(query, PURPOSE) } else { Collector::on_disk(query, PURPOSE) };
    sort::send(query, rows, Sorting::by(&keys, width), &Downstream::new(query, sorted.clone())).await?;
    exprs.truncate(width);
    let rows = Arc::new(sorted.rows(query, exprs));

    let files = job.bins[table].bytes.div_ceil(job.writer.target_size()).max(1) as usize;
    let shares = rows.ranges(rows.len().div_ceil(files).max(1)).into_iter();
    write_shares(query, job, shares.map(|share| stream::iter(rows.batches(share))).collect()).await
}

/// A scan of some columns of a bin, and the references to them.
fn scan(job: &Rearrangement, table: usize, columns: impl Iterator<Item = usize>) -> (Node, Vec<Expr>) {
    let column = |index: usize| (Column { id: ColumnId(index as u32), ty: job.fields[index].ty.clone() }, index);
    let columns: Vec<_> = columns.map(column).collect();
    let exprs = references(&columns.iter().map(|(column, _)| column.clone()).collect::<Vec<_>>());
    let scan = Scan::new(TableId(table), columns);
    (Node::new(Operator::Scan(scan), job.bins[table].rows as f64), exprs)
}

/// The curve's columns of some rows, drawn at random so that data which repeats is not seen at one phase only.
async fn sample(query: &Arc<Query>, job: &Rearrangement, table: usize) -> Result<Rows> {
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

/// The rows, with their positions on the curve as one more column.
async fn placed(query: &Arc<Query>, job: &Rearrangement, table: usize, curve: Arc<Curve>) -> Result<Rows> {
    let (scan, exprs) = scan(job, table, 0..job.fields.len());
    let keys = job.zorder_by.clone();
    let place = move || {
        let (curve, keys) = (Arc::clone(&curve), keys.clone());
        pipeline::map(move |batch| {
            let mut batch = batch.compact();
            let positions = curve.positions(keys.iter().map(|&key| &batch.columns[key]), batch.len);
            let signed = positions.into_iter().map(|position| position.cast_signed() ^ i64::MIN);
            batch.columns.push(Flat::from(signed.collect::<Vec<_>>()).into());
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
) -> Result<Rows> {
    let collector = Collector::new(query, PURPOSE);
    run_exprs(query, scan, inputs, &Downstream::new(query, collector.clone()).behind(operator)).await?;
    Ok(collector.rows(query, outputs))
}
