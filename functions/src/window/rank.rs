//! Functions of a row's place in its partition.

use std::ops::Range;

use tarn_expr::WindowRows;
use tarn_macros::window;
use tarn_types::buffer::NullBuffer;
use tarn_types::{Error, Flat, Native, Result, SqlState};

/// A result for each row, from its partition and its peers.
fn by_peers<T: Native>(rows: &WindowRows, result: impl Fn(Range<u32>, Range<u32>) -> T) -> Result<Flat> {
    Ok(rows
        .partitions
        .iter()
        .zip(rows.peers.iter())
        .map(|(partition, peers)| result(partition, peers))
        .collect::<Vec<_>>()
        .into())
}

/// Numbers the rows of each partition from 1.
#[window("row_number() -> int8", example("row_number() OVER ()", "1"))]
fn row_number(rows: &WindowRows, _: &[Flat]) -> Result<Flat> {
    Ok(rows.numbers())
}

/// The row number of the row's first peer, so there are gaps after ties.
#[window("rank() -> int8", example("rank() OVER (ORDER BY 1)", "1"))]
fn rank(rows: &WindowRows, _: &[Flat]) -> Result<Flat> {
    by_peers(rows, |partition, peers| i64::from(peers.start - partition.start) + 1)
}

/// The number of the row's group of peers, from 1.
#[window("dense_rank() -> int8", example("dense_rank() OVER (ORDER BY 1)", "1"))]
fn dense_rank(rows: &WindowRows, _: &[Flat]) -> Result<Flat> {
    let mut rank = i64::from(rows.before.groups);
    let starts = rows.partitions.starts.iter().zip(&rows.peers.starts).zip(rows.before.rows..);
    let ranks = starts.map(|((&partition, &peers), row)| {
        rank = if partition == row { 1 } else { rank + i64::from(peers == row) };
        rank
    });
    Ok(ranks.collect::<Vec<_>>().into())
}

/// The share of the partition's other rows that sort before this one.
#[window("percent_rank() -> float8", example("percent_rank() OVER ()", "0"))]
fn percent_rank(rows: &WindowRows, _: &[Flat]) -> Result<Flat> {
    by_peers(rows, |partition, peers| f64::from(peers.start - partition.start) / (partition.len() - 1).max(1) as f64)
}

/// The share of the partition's rows that sort before this one or are its peers.
#[window("cume_dist() -> float8", example("cume_dist() OVER ()", "1"))]
fn cume_dist(rows: &WindowRows, _: &[Flat]) -> Result<Flat> {
    by_peers(rows, |partition, peers| f64::from(peers.end - partition.start) / partition.len() as f64)
}

/// Divides the partition into so many buckets, as equally as possible, and gives the row's bucket, from 1.
#[window("ntile(int4) -> int4", example("ntile(4) OVER ()", "1"))]
fn ntile(rows: &WindowRows, args: &[Flat]) -> Result<Flat> {
    let bucket = |(partition, row): (Range<u32>, u32)| {
        // As in PostgreSQL, the argument of the partition's first row counts for all.
        if args[0].is_null(partition.start as usize) {
            return Ok(None);
        }
        let buckets =
            u32::try_from(args[0].slots::<i32>()[partition.start as usize]).ok().filter(|&buckets| buckets > 0);
        let buckets = buckets.ok_or_else(|| {
            Error::new(SqlState::INVALID_ARGUMENT_FOR_NTILE, "argument of ntile must be greater than zero")
        })?;
        let (size, larger) = (partition.len() as u32 / buckets, partition.len() as u32 % buckets);
        let place = row - partition.start;
        Ok(Some(if place < larger * (size + 1) { place / (size + 1) } else { (place - larger) / size } as i32 + 1))
    };
    let buckets: Vec<Option<i32>> =
        rows.partitions.iter().zip(rows.before.rows..).map(bucket).collect::<Result<_>>()?;
    let nulls: NullBuffer = buckets.iter().map(Option::is_some).collect();
    Ok(Flat::from(buckets.into_iter().map(Option::unwrap_or_default).collect::<Vec<_>>()).with_nulls(Some(nulls)))
}
