//! `OPTIMIZE`: writes rows again, into fewer files or in Z-order.
//!
//! Unlike other writes, it decides which rows share a file. So each file is written by one task, and files in parallel.

mod curve;
mod zorder;

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use futures::{FutureExt, Stream, StreamExt, TryStreamExt, stream};
use tarn_expr::Context;
use tarn_storage::{Bin, NewFile, TableReader, TableWriter};
use tarn_types::{Batch, Field, Result};

use crate::query::Query;
use crate::scheduler::TimeSlice;
use crate::write::{Paid, within_allowance};

/// All that the engine needs to rewrite some of a table's files.
pub struct Rearrangement {
    pub reader: TableReader,
    pub writer: TableWriter,
    pub fields: Vec<Field>,
    /// The rows of each are written apart from those of the others.
    pub bins: Vec<Bin>,
    /// The columns to order each bin by. With none, a bin becomes one file, and its rows keep their order.
    pub zorder_by: Vec<usize>,
    pub context: Arc<Context>,
    /// As [`crate::Request::query_memory`].
    pub query_memory: Option<usize>,
    /// Counts the rows that have been written.
    pub written: Arc<AtomicU64>,
}

impl Rearrangement {
    /// The tables of its query: one for each bin.
    pub(crate) fn tables(&self) -> Vec<TableReader> {
        self.bins.iter().map(|bin| self.reader.outgoing(&bin.files)).collect()
    }

    pub(crate) async fn run(self, query: Arc<Query>) -> Result<Vec<NewFile>> {
        let mut files = Vec::new();
        if self.zorder_by.is_empty() {
            let bins = query.tables.iter().map(|bin| bin.batches(self.fields.len())).collect();
            return write_shares(&query, &self, bins).await;
        }
        for bin in 0..self.bins.len() {
            files.extend(zorder::run(&query, &self, bin).await?);
        }
        Ok(files)
    }
}

/// Writes each stream of batches to a file of its own, on as many workers as there are.
async fn write_shares<S>(query: &Query, job: &Rearrangement, shares: Vec<S>) -> Result<Vec<NewFile>>
where
    S: Stream<Item = Result<Batch>> + Send + Unpin + 'static,
{
    let (scheduler, account) = (Arc::clone(&query.scheduler), query.pool.clone());
    let (writer, written) = (within_allowance(query, &job.writer).for_shares(), Arc::clone(&job.written));
    let start = move |mut batches: S| {
        let (mut part, written) = (Paid::new(&writer, &account), Arc::clone(&written));
        scheduler.spawn(async move {
            let mut slice = TimeSlice::start();
            while let Some(batch) = batches.try_next().await? {
                part.write(&batch)?;
                written.fetch_add(batch.rows() as u64, Relaxed);
                poll_fn(|context| part.writer.poll_ready(context)).await;
                slice.yield_if_spent().await;
            }
            part.writer.finish().await
        })
    };
    stream::iter(shares).map(start).buffer_unordered(query.scheduler.threads()).try_concat().boxed().await
}
