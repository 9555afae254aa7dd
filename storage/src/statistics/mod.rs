//! Estimates for the planner, from the log and from what queries have brought into the cache.
//!
//! Nothing here waits for I/O. A result is kept until more of its columns' row groups have been measured.

mod column;
mod sample;

use std::sync::Arc;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tarn_types::{Batch, ColumnStatistics, Statistics};

use crate::scan::{DataFile, Layout, TableReader};

/// A rough size of one compressed value, for files whose row count is not logged.
const BYTES_PER_VALUE: f64 = 6.0;
/// How many sets of columns keep their sample.
const SAMPLES_KEPT: usize = 128;

/// A result, and how many row groups had been measured when it was worked out.
type Memo<T> = (usize, T);

pub(crate) struct TableStatistics {
    layout: Arc<Layout>,
    reader: TableReader,
    rows: OnceLock<f64>,
    columns: Box<[Mutex<Option<Memo<ColumnStatistics>>>]>,
    samples: Mutex<FxHashMap<Vec<usize>, Memo<Option<Batch>>>>,
}

impl TableStatistics {
    pub fn new(layout: &Arc<Layout>, reader: TableReader) -> Self {
        let columns = layout.schema.columns.iter().map(|_| Mutex::new(None)).collect();
        Self { layout: Arc::clone(layout), reader, rows: OnceLock::new(), columns, samples: Mutex::default() }
    }

    fn measurements(&self, columns: &[usize]) -> usize {
        columns.iter().map(|&column| self.layout.measurements[column].load(Relaxed)).sum()
    }
}

impl Statistics for TableStatistics {
    fn rows(&self) -> f64 {
        *self.rows.get_or_init(|| self.reader.files.iter().fold(0.0, |rows, file| rows + file.live_rows()))
    }

    fn column(&self, column: usize) -> ColumnStatistics {
        if column == self.columns.len() {
            // The row's id.
            return ColumnStatistics { distinct: Some(self.rows()), null_share: Some(0.0), min: None, max: None };
        }
        let now = self.measurements(&[column]);
        match &mut *self.columns[column].lock() {
            Some((then, known)) if *then == now => known.clone(),
            memo => memo.insert((now, column::estimate(&self.reader.files, column, self.rows()))).1.clone(),
        }
    }

    fn sample(&self, columns: &[usize]) -> Option<Batch> {
        if columns.contains(&self.columns.len()) {
            return None;
        }
        let now = self.measurements(columns);
        if let Some((_, known)) = self.samples.lock().get(columns).filter(|(then, _)| *then == now) {
            return known.clone();
        }
        let sample = sample::draw(&self.reader, &self.layout.schema.fields, columns, self.rows());
        let mut samples = self.samples.lock();
        if samples.len() >= SAMPLES_KEPT {
            samples.clear();
        }
        samples.insert(columns.to_vec(), (now, sample.clone()));
        sample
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
