//! Scans of text files. Each chunk of a file is a morsel, parsed by the worker that claims it.

use std::collections::VecDeque;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use tarn_expr::Column;
use tarn_planner::physical::Scan;
use tarn_storage::{TextChunk, TextChunks, TextRows, TextTable};
use tarn_types::{Batch, Bounds, Error, Result};

use super::prune::may_pass;
use crate::memory::Reservation;
use crate::pipeline::{Downstream, Reader};
use crate::profile::Meter;
use crate::project::filter;
use crate::query::Query;
use crate::run::position;

/// Limits on opening files before their turn: enough to hide an object store's latency.
const FILES_AHEAD: usize = 16;
const BYTES_AHEAD: usize = 16 << 20;
const PURPOSE: &str = "reading a text file";

pub async fn run(
    query: &Arc<Query>,
    table: &Arc<TextTable>,
    scan: &Scan,
    wanted: &[Column],
    downstream: &Downstream,
) -> Result<()> {
    let (layout, downstream) = filter(query, &scan.filters, wanted, downstream);
    let table_column = |column| Ok(scan.columns[position(scan.columns.iter().map(|(own, _)| own), column)?].1);
    let columns: Vec<usize> = layout.iter().map(table_column).collect::<Result<_>>()?;
    if columns.iter().any(|&column| column >= table.fields().len()) {
        return Err(Error::unsupported("TABLESAMPLE, or another use of row ids, on text files"));
    }
    let may_match = |&file: &usize| {
        let column = |id| scan.columns.iter().find(|(column, _)| column.id == id);
        let bounds = |id| column(id).map_or(Bounds::UNKNOWN, |&(_, position)| table.file_bounds(file, position));
        let ruling = scan.filters.iter().position(|filter| query.steps.data_skipping && !may_pass(filter, &bounds));
        ruling.inspect(|&filter| query.meter().skip(filter, 1, 0)).is_none()
    };
    let files: VecDeque<usize> = (0..table.file_count()).filter(may_match).collect();
    query.meter().files.add(table.file_count());
    let tasks = files.iter().map(|&file| table.chunk_count(file)).sum::<usize>().min(query.scheduler.threads());
    let (table, open) = (Arc::clone(table), VecDeque::new());
    let feed = Feed { query: Arc::clone(query), table, columns, files, open, next_number: 0 };
    let feed = Arc::new(futures::lock::Mutex::new(feed));
    let reader = |_| {
        let memory = query.pool.reservation(PURPOSE);
        Box::new(ChunkReader { feed: Arc::clone(&feed), rows: None, memory, meter: Arc::clone(query.meter()) })
            as Box<dyn Reader>
    };
    downstream.drain(query, (0..tasks).map(reader).collect()).await
}

/// Hands out the chunks of the files in order.
struct Feed {
    query: Arc<Query>,
    table: Arc<TextTable>,
    columns: Vec<usize>,
    /// Those that have not been opened.
    files: VecDeque<usize>,
    open: VecDeque<OpenFile>,
    next_number: u64,
}

struct OpenFile {
    chunks: TextChunks,
    bytes: usize,
    _memory: Reservation,
}

impl Feed {
    async fn next(&mut self) -> Result<Option<(u64, TextChunk)>> {
        loop {
            self.open_files()?;
            let Some(file) = self.open.front_mut() else { return Ok(None) };
            if let Some(chunk) = file.chunks.next().await? {
                self.query.meter().blocks_read.add(1);
                self.query.meter().store_bytes.add(chunk.bytes());
                self.next_number += 1;
                return Ok(Some((self.next_number - 1, chunk)));
            }
            self.open.pop_front();
        }
    }

    /// Reading ahead widens as the scan goes on, so that one that LIMIT cuts short fetches little.
    fn open_files(&mut self) -> Result<()> {
        while let Some(&file) = self.files.front()
            && self.open.len() < FILES_AHEAD.min(self.next_number as usize + 1)
            && self.open.iter().map(|open| open.bytes).sum::<usize>() < BYTES_AHEAD
        {
            let (bytes, mut memory) = (self.table.memory_ahead(file), self.query.pool.reservation(PURPOSE));
            match memory.grow(bytes) {
                Err(_) if !self.open.is_empty() => break,
                reserved => reserved?,
            }
            let chunks = self.table.chunks(file, &self.columns, &self.query.context.time_zone);
            self.open.push_back(OpenFile { chunks, bytes, _memory: memory });
            self.files.pop_front();
            self.query.meter().files_read.add(1);
            self.query.meter().blocks.add(self.table.chunk_count(file));
        }
        Ok(())
    }
}

struct ChunkReader {
    feed: Arc<futures::lock::Mutex<Feed>>,
    rows: Option<TextRows>,
    memory: Reservation,
    meter: Arc<Meter>,
}

impl Reader for ChunkReader {
    fn next_morsel(&mut self) -> BoxFuture<'_, Result<Option<u64>>> {
        async {
            self.rows = None;
            let Some((number, chunk)) = self.feed.lock().await.next().await? else { return Ok(None) };
            // As much again is for the places of the fields, and the batch that is being made.
            self.memory.resize(2 * chunk.bytes())?;
            self.rows = Some(chunk.rows()?);
            Ok(Some(number))
        }
        .boxed()
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let batch = self.rows.as_mut().map_or(Ok(None), TextRows::next_batch)?;
        Ok(batch.inspect(|batch| self.meter.rows_read.add(batch.rows())))
    }
}
