//! A batch: some columns of a few thousand rows, and which of those rows are still active.

use crate::Vector;

/// The rows in a full batch, and in a block of the cache. Small enough for an operator's vectors to stay in L2.
pub const BATCH_ROWS: usize = 2048;

/// Equally long vectors, with a position list that filters shrink.
#[derive(Clone, Debug)]
pub struct Batch {
    pub columns: Vec<Vector>,
    /// The length of each vector. Kept apart, because a batch may have no columns.
    pub len: usize,
    /// The active rows, ascending. `None` means all.
    pub positions: Option<Vec<u32>>,
}

impl Batch {
    pub fn new(columns: Vec<Vector>, len: usize) -> Self {
        debug_assert!(columns.iter().all(|column| column.len() == len));
        Self { columns, len, positions: None }
    }

    /// The number of active rows.
    pub fn rows(&self) -> usize {
        self.positions.as_ref().map_or(self.len, Vec::len)
    }

    /// Makes `positions` the active rows.
    pub fn select(&mut self, positions: Vec<u32>) {
        self.positions = (positions.len() < self.len).then_some(positions);
    }

    /// Drops the inactive rows.
    pub fn compact(self) -> Self {
        match &self.positions {
            Some(positions) => self.take(positions),
            None => self,
        }
    }

    /// The given rows, active or not, in the given order.
    pub fn take(&self, rows: &[u32]) -> Self {
        Self::new(self.columns.iter().map(|column| column.take(rows)).collect(), rows.len())
    }

    /// `len` rows from `offset` on, of a batch without a position list.
    pub fn slice(&self, offset: usize, len: usize) -> Self {
        debug_assert!(self.positions.is_none());
        Self::new(self.columns.iter().map(|column| column.slice(offset, len)).collect(), len)
    }

    /// The rows of one or more batches without position lists, one after another.
    pub fn concat(batches: &[Self]) -> Self {
        let column = |index| Vector::concat(&batches.iter().map(|batch| &batch.columns[index]).collect::<Vec<_>>());
        Self::new((0..batches[0].columns.len()).map(column).collect(), batches.iter().map(|batch| batch.len).sum())
    }

    /// A batch without a position list, of any length, in slices of at most [`BATCH_ROWS`].
    pub fn into_slices(self) -> impl Iterator<Item = Self> {
        (0..self.len).step_by(BATCH_ROWS).map(move |offset| self.slice(offset, BATCH_ROWS.min(self.len - offset)))
    }

    /// About how much memory the batch's own rows take.
    pub fn bytes(&self) -> usize {
        self.columns.iter().map(Vector::bytes).sum()
    }
}
