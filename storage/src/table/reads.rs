//! Which part of a table a change depends on. Commits to the rest of it are no conflict.

use std::sync::Arc;

use tarn_types::Bounds;

use crate::TableReader;

/// With more scans than this, a transaction counts as reading everything.
const MOST_SCANS: usize = 64;

/// Whether a scan may want a row of a file, given the bounds of each of the table's columns in it.
type Test = Arc<dyn Fn(&dyn Fn(usize) -> Bounds) -> bool + Send + Sync>;

/// The default is nothing, as for a blind append.
#[derive(Clone, Default)]
pub struct Reads(Vec<Test>);

impl Reads {
    pub fn everything() -> Self {
        Self::scan(|_| true)
    }

    /// The rows of the files whose bounds pass `test`.
    pub fn scan(test: impl Fn(&dyn Fn(usize) -> Bounds) -> bool + Send + Sync + 'static) -> Self {
        Self(vec![Arc::new(test)])
    }

    pub fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        if self.0.len() > MOST_SCANS { Self::everything() } else { self }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn may_include(&self, files: &TableReader) -> bool {
        (0..files.file_count()).any(|file| self.0.iter().any(|test| test(&|column| files.file_bounds(file, column))))
    }
}
