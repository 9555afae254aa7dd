//! A temporary lake, and the sample rows that tests put in it.

use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use arrow::array::{ArrayRef, Decimal128Array, Int32Array, Int64Array, RecordBatch, RecordBatchIterator, StringArray};
use tempfile::TempDir;

use super::{Server, delta, tarn};

/// A folder with room for a lake and a cache.
pub struct Home(TempDir);

/// A row of the sample table, all of which follows from its id.
pub struct Number {
    pub id: i64,
    /// Scattered over 0 to 999, and NULL in one row of 11.
    pub bucket: Option<i32>,
    /// One of 50, too long for a string view to hold inline.
    pub label: String,
    /// The column `price`, a `numeric(12,2)`, in hundredths.
    pub cents: i64,
}

impl Number {
    pub fn new(id: i64) -> Self {
        let bucket = (id % 11 != 0).then_some((id * 7919 % 1000) as i32);
        Self { id, bucket, label: format!("étiquette numéro {}", id * 31 % 50), cents: id * 104_729 % 100_003 }
    }
}

impl Home {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A home whose lake has the table `numbers`, with this many rows.
    pub fn with_numbers(count: i64) -> Self {
        let home = Self::new();
        home.add_numbers("numbers", 0..count);
        home
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    /// Commits the [`Number`]s with these ids to a table, which is a path within the lake.
    pub fn add_numbers(&self, table: &str, ids: Range<i64>) {
        let rows: Vec<Number> = ids.map(Number::new).collect();
        let prices = Decimal128Array::from_iter_values(rows.iter().map(|row| row.cents.into()));
        let columns: [(_, ArrayRef); 4] = [
            ("id", Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.id)))),
            ("bucket", Arc::new(Int32Array::from_iter(rows.iter().map(|row| row.bucket)))),
            ("label", Arc::new(StringArray::from_iter_values(rows.iter().map(|row| &row.label)))),
            ("price", Arc::new(prices.with_precision_and_scale(12, 2).unwrap())),
        ];
        self.add(table, columns);
    }

    pub fn add<const N: usize>(&self, table: &str, columns: [(&str, ArrayRef); N]) {
        let batch = RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true))).unwrap();
        let schema = batch.schema();
        delta::append(&self.path("lake").join(table), RecordBatchIterator::new([Ok(batch)], schema)).unwrap();
    }

    /// `tarn serve` on this lake and cache. They are set through variables, so flags can override them.
    pub fn command(&self) -> Command {
        let mut command = tarn("serve");
        command.env("TARN_LAKE", self.path("lake")).env("TARN_CACHE_DIR", self.path("cache"));
        command
    }

    pub fn serve(&self) -> Server {
        Server::start(&mut self.command())
    }
}
