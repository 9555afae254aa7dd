//! One task's share of a write: a file in the making for each partition that it has met.

use std::borrow::Cow;
use std::sync::Arc;
use std::task::{Context, Poll};

use arrow::array::{RecordBatch, new_null_array};
use arrow::datatypes::DataType;
use futures::future::try_join_all;
use rustc_hash::FxHashMap;
use tarn_types::{BATCH_ROWS, Batch, Flat, FlatBuilder, Physical, Result};

use super::encoder::{Encoder, failure};
use super::partition::{self, Partition};
use super::upload::Backlog;
use super::{NewFile, Placement, TableWriter};
use crate::scan::Fetch;

/// A file that is closed with less memory than this is too small to be worth reading by itself.
const SMALL_LANE: usize = 1 << 20;
/// Fewer rows are gathered first. An encoder costs much to have open, and something for each call.
const FEWEST_ROWS: usize = BATCH_ROWS / 4;
/// What a partition is taken to cost, for each column, before it has any row.
const COLUMN_OVERHEAD: usize = 256;
/// With a smaller target than this, a whole batch could overshoot it by far.
const SMALL_TARGET: usize = 4 << 20;

/// Writes batches that have the table's fields in order. Dropping it abandons the files that are still open.
pub struct PartWriter {
    lanes: FxHashMap<Vec<u8>, Lane>,
    /// The sum of the lanes' memory.
    memory: usize,
    /// Whether no row has been encoded yet, for the sake of [`Self::regroup`].
    defers: bool,
    /// How many batches it has had, and how many partitions the latest had rows of.
    batches: u64,
    latest_lanes: usize,
    output: Output,
}

struct Output {
    table: TableWriter,
    backlog: Arc<Backlog>,
    files: Vec<NewFile>,
    uploads: Vec<Fetch<()>>,
}

/// The rows of one partition that are not yet in a finished file.
struct Lane {
    partition: Partition,
    /// By data column, rows that have not been encoded.
    gathered: Vec<FlatBuilder>,
    /// More such rows, which other tasks had gathered.
    adopted: Vec<Vec<Flat>>,
    encoder: Option<Box<Encoder>>,
    memory: usize,
    /// The number of the latest batch that had rows for it.
    latest_batch: u64,
}

impl PartWriter {
    pub(super) fn new(table: TableWriter) -> Self {
        let defers = table.plan.options.optimizes_writes && table.placement == Placement::Deferred;
        let output = Output { table, backlog: Arc::default(), files: Vec::new(), uploads: Vec::new() };
        Self { lanes: FxHashMap::default(), memory: 0, defers, batches: 0, latest_lanes: 0, output }
    }

    /// Encodes the active rows. A value that cannot be stored may be reported only by a later call.
    pub fn write(&mut self, batch: &Batch) -> Result<()> {
        if batch.rows() == 0 {
            return Ok(());
        }
        let plan = Arc::clone(&self.output.table.plan);
        let mut columns: Vec<_> = plan.data_columns.iter().map(|&column| batch.columns[column].flat()).collect();
        if columns.is_empty() {
            columns.push(Cow::Owned(Flat::null(Physical::Bool, batch.len)));
        }
        let columns: Vec<&Flat> = columns.iter().map(AsRef::as_ref).collect();
        let groups = partition::group(batch, &plan.partition_columns);
        (self.batches, self.latest_lanes) = (self.batches + 1, groups.len());
        for (key, rows) in groups {
            let lane = match self.lanes.entry(key) {
                std::collections::hash_map::Entry::Occupied(lane) => lane.into_mut(),
                vacant => vacant.or_insert(Lane::new(Partition::of(&plan, batch, rows[0] as usize)?)),
            };
            lane.latest_batch = self.batches;
            self.memory -= lane.memory;
            let outcome = if self.defers {
                lane.gather(&columns, &rows);
                Ok(())
            } else {
                lane.add(&columns, &rows, &mut self.output)
            };
            self.memory += lane.measure();
            outcome?;
        }
        let most = self.output.table.memory;
        // An optimized write encodes nothing for a while, in the hope of making one file of each partition.
        self.defers &= self.memory <= most / 4;
        if self.memory > most { self.close_down_to(most / 2) } else { Ok(()) }
    }

    /// What it holds, with what the store has not yet taken.
    pub fn memory(&self) -> usize {
        self.memory + self.output.backlog.bytes()
    }

    /// Whether more rows like the latest would have it close small files, only to start others in their partitions.
    pub fn is_scattered(&self) -> bool {
        const FEW_LANES: usize = 16;
        let (most, lanes) = (self.output.table.memory, self.lanes.len());
        self.latest_lanes > FEW_LANES && self.memory > most / 8 * 3 && lanes * SMALL_LANE > most
    }

    /// For an optimized write, hands the rows that have no file yet to one task for each partition. Copies no row.
    ///
    /// The parts must all be of one writer, and can only be finished afterwards.
    pub fn regroup(parts: &mut [Self]) {
        if parts.len() < 2 || !parts[0].output.table.plan.options.optimizes_writes {
            return;
        }
        let (mut owners, mut strays) = (FxHashMap::default(), Vec::new());
        for (index, part) in parts.iter_mut().enumerate() {
            strays.extend(part.lanes.extract_if(|_, lane| lane.encoder.is_none()));
            owners.extend(part.lanes.keys().map(|key| (key.clone(), index)));
        }
        let mut turns = (0..parts.len()).cycle();
        for (key, Lane { partition, gathered, memory, .. }) in strays {
            let owner = *owners.entry(key.clone()).or_insert_with(|| turns.next().unwrap_or(0));
            let lane = parts[owner].lanes.entry(key.clone()).or_insert_with(|| Lane::new(partition));
            lane.adopted.push(gathered.into_iter().map(FlatBuilder::finish).collect());
            lane.memory += memory;
            // The file is a good size by now, and more would keep the statement waiting for one task.
            if lane.memory > super::MOST_MEMORY {
                owners.remove(&key);
            }
        }
    }

    /// Pending while so much is waiting for the store that no more should be written.
    pub fn poll_ready(&mut self, context: &mut Context) -> Poll<()> {
        self.output.backlog.poll_ready(self.output.table.memory / 4, context)
    }

    /// Encodes what is left, and completes once every file is durable or held in memory.
    pub fn finish(mut self) -> Fetch<Vec<NewFile>> {
        if let Err(error) = self.lanes.drain().try_for_each(|(_, lane)| lane.close(&mut self.output)) {
            return Fetch::ready(Err(error));
        }
        let Output { table, files, uploads, .. } = self.output;
        if uploads.is_empty() {
            return Fetch::ready(Ok(files));
        }
        Fetch::spawn(table.plan.reader.store.runtime(), async move { try_join_all(uploads).await.map(|_| files) })
    }

    /// Closes lanes until the rest take at most `memory`: the largest, but first those that the latest batch passed by.
    /// One lane by itself is bounded by the size of a row group.
    fn close_down_to(&mut self, memory: usize) -> Result<()> {
        let mut lanes: Vec<_> = self.lanes.drain().collect();
        lanes.sort_by_key(|(_, lane)| (lane.latest_batch < self.batches, lane.memory));
        while self.memory > memory
            && lanes.len() > 1
            && let Some((_, lane)) = lanes.pop()
        {
            self.memory -= lane.memory;
            lane.close(&mut self.output)?;
        }
        self.lanes.extend(lanes);
        Ok(())
    }
}

impl Lane {
    fn new(partition: Partition) -> Self {
        Self { partition, gathered: Vec::new(), adopted: Vec::new(), encoder: None, memory: 0, latest_batch: 0 }
    }

    fn add(&mut self, columns: &[&Flat], rows: &[u32], output: &mut Output) -> Result<()> {
        if self.encoder.is_some() && rows.len() >= FEWEST_ROWS {
            self.encode_gathered(output)?;
            let own = |&column: &&Flat| if rows.len() == column.len() { column.clone() } else { column.take(rows) };
            return self.encode(&columns.iter().map(own).collect::<Vec<_>>(), output);
        }
        self.gather(columns, rows);
        if self.gathered[0].len() >= BATCH_ROWS { self.encode_gathered(output) } else { Ok(()) }
    }

    fn gather(&mut self, columns: &[&Flat], rows: &[u32]) {
        if self.gathered.is_empty() {
            self.gathered = columns.iter().map(|column| FlatBuilder::new(column.physical())).collect();
        }
        self.gathered.iter_mut().zip(columns).for_each(|(gathered, column)| gathered.extend_rows(column, rows));
    }

    /// Brings its memory up to date, and returns it.
    fn measure(&mut self) -> usize {
        self.memory = self.gathered.iter().map(|column| COLUMN_OVERHEAD + column.bytes()).sum::<usize>()
            + self.encoder.as_ref().map_or(0, |encoder| encoder.memory());
        self.memory
    }

    fn close(mut self, output: &mut Output) -> Result<()> {
        self.encode_gathered(output)?;
        for columns in std::mem::take(&mut self.adopted).into_iter().filter(|columns| !columns.is_empty()) {
            self.encode(&columns, output)?;
        }
        self.close_file(output)
    }

    fn encode_gathered(&mut self, output: &mut Output) -> Result<()> {
        let columns: Vec<Flat> = self.gathered.drain(..).map(FlatBuilder::finish).collect();
        if columns.is_empty() { Ok(()) } else { self.encode(&columns, output) }
    }

    fn encode(&mut self, columns: &[Flat], output: &mut Output) -> Result<()> {
        let plan = Arc::clone(&output.table.plan);
        let arrays = plan.data_columns.iter().zip(columns).map(|(&column, values)| plan.forms[column].array(values));
        let mut arrays = arrays.collect::<Result<Vec<_>>>()?;
        if arrays.is_empty() {
            arrays.push(new_null_array(&DataType::Boolean, columns[0].len()));
        }
        let rows = RecordBatch::try_new(Arc::clone(&plan.file_schema), arrays).map_err(failure)?;
        let step = if output.table.file_limit < SMALL_TARGET { BATCH_ROWS / 16 } else { BATCH_ROWS };
        for start in (0..rows.num_rows()).step_by(step) {
            let encoder = match &mut self.encoder {
                Some(encoder) => encoder,
                none => none.insert(Box::new(Encoder::open(&output.table, &self.partition, &output.backlog, &rows)?)),
            };
            encoder.write(&rows.slice(start, step.min(rows.num_rows() - start)))?;
            if encoder.is_full()? {
                self.close_file(output)?;
            }
        }
        Ok(())
    }

    fn close_file(&mut self, output: &mut Output) -> Result<()> {
        if let Some(encoder) = self.encoder.take() {
            let (file, upload) = encoder.close(&self.partition)?;
            output.files.push(file);
            output.uploads.extend(upload);
        }
        Ok(())
    }
}
