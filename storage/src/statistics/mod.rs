//! Estimates for the planner, from the log and from what has passed through the cache.
//!
//! A result is kept until more of its column's row groups have been measured.

mod column;
mod sample;

use std::sync::Arc;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use tarn_types::{Batch, ColumnStatistics, Statistics};

use self::sample::{Panel, SMALL_TABLE_ROWS, Sample};
use crate::scan::{DataFile, Layout, Measured, TableReader};

/// A rough size of one compressed value, for files whose row count is not logged.
const BYTES_PER_VALUE: f64 = 6.0;
/// A table with more files than this is not read for the planner's sake, since the query may skip most of them.
const MOST_FILES_GATHERED: usize = 8;

/// A result, and how many row groups had been measured when it was worked out.
type Memo<T> = Mutex<Option<(usize, T)>>;

pub(crate) struct TableStatistics {
    layout: Arc<Layout>,
    reader: TableReader,
    rows: OnceLock<f64>,
    panel: OnceLock<Panel>,
    columns: Box<[(Memo<ColumnStatistics>, Memo<Sample>)]>,
}

impl TableStatistics {
    pub fn new(layout: &Arc<Layout>, reader: TableReader) -> Self {
        let columns = layout.schema.columns.iter().map(|_| Default::default()).collect();
        Self { layout: Arc::clone(layout), reader, rows: OnceLock::new(), panel: OnceLock::new(), columns }
    }

    fn panel(&self) -> &Panel {
        self.panel.get_or_init(|| Panel::new(&self.reader))
    }

    fn remembered<T: Clone>(&self, memo: &Memo<T>, column: usize, work_out: impl Fn(&TableReader) -> T) -> T {
        let now = self.layout.measurements[column].load(Relaxed);
        match &mut *memo.lock() {
            Some((then, known)) if *then == now => known.clone(),
            memo => match self.reader.unless_damaged(|| work_out(&self.reader)) {
                Some(known) => memo.insert((now, known)).1.clone(),
                None => work_out(&self.reader.uncached()),
            },
        }
    }

    fn measured(&self, reader: &TableReader, column: usize) -> Measured {
        let (panel, mut total) = (self.panel(), Measured::default());
        for (&index, digest) in panel.files.iter().zip(reader.digests(&panel.files, column)) {
            let file = &reader.files[index];
            let read = || panel.reads_values(reader, index).then(|| reader.cached_values(index, column)).flatten();
            let measured = digest.map(|digest| digest.measured).or_else(|| file.measured(column));
            measured.or_else(|| read().and_then(|_| file.measured(column))).inspect(|measured| total.merge(measured));
        }
        total
    }
}

impl Statistics for TableStatistics {
    fn rows(&self) -> f64 {
        *self.rows.get_or_init(|| self.reader.files.iter().fold(0.0, |rows, file| rows + file.live_rows()))
    }

    fn column(&self, column: usize) -> ColumnStatistics {
        let Some((memo, _)) = self.columns.get(column) else {
            // The row's id.
            return ColumnStatistics { distinct: Some(self.rows()), null_share: Some(0.0), min: None, max: None };
        };
        let (files, rows) = (&self.reader.files, self.rows());
        self.remembered(memo, column, |reader| match self.layout.schema.columns[column].is_partition {
            true => column::of_partitions(files, column, rows),
            false => column::estimate(files, column, rows, &self.measured(reader, column)),
        })
    }

    fn sample(&self, columns: &[usize]) -> Option<Batch> {
        let sample = |&column: &usize| {
            let (_, memo) = self.columns.get(column)?;
            let physical = self.layout.schema.fields[column].ty.physical();
            Some(self.remembered(memo, column, |reader| self.panel().draw(reader, column, physical)))
        };
        sample::rows(columns.iter().map(sample).collect::<Option<_>>()?)
    }

    fn gather(&self, columns: &[usize]) {
        let is_small = self.rows() <= SMALL_TABLE_ROWS && self.reader.files.len() <= MOST_FILES_GATHERED;
        if is_small && columns.iter().any(|&column| self.column(column).distinct.is_none()) {
            // A failure is left for the query to find.
            let _ = self.reader.unless_damaged(|| self.reader.fill(columns));
        }
    }
}

impl DataFile {
    /// An estimate, if the log has no count.
    pub fn live_rows(&self) -> f64 {
        let by_size = || (self.add.size as f64 / BYTES_PER_VALUE / self.stats().columns.len().max(1) as f64).ceil();
        let deleted = self.add.deletion_vector.as_ref().map_or(0, |vector| vector.cardinality);
        (self.stats().rows.map_or_else(by_size, |rows| rows as f64) - deleted as f64).max(0.0)
    }
}
