//! What the engine scans: a table's files, their row groups, and blocks of their columns.
//!
//! Each level gives bounds before the next is fetched. Columns are positions in the table's fields.

mod chunk;
mod fetch;
mod file;
mod fill;
mod open;
mod row_group;
mod split;

use std::sync::Arc;

use tarn_types::{Bounds, Result};

pub use chunk::ColumnChunk;
pub use fetch::Fetch;
pub(crate) use file::{DataFile, Layout};
pub(crate) use fill::Filler;
pub use row_group::RowGroup;
pub(crate) use split::Measured;
pub use split::Split;

use crate::store::Store;
use open::OpenFile;

/// Reads one version of a table.
#[derive(Clone)]
pub struct TableReader {
    pub(crate) store: Arc<Store>,
    /// `None` if the cache is neither read nor filled.
    pub(crate) filler: Option<Arc<Filler>>,
    pub(crate) files: Arc<[Arc<DataFile>]>,
}

impl TableReader {
    pub fn file_count(&self) -> usize {
        self.files.len()
    }

    /// What the log says of a column of a file.
    pub fn file_bounds(&self, file: usize, column: usize) -> Bounds {
        self.files[file].bounds(column)
    }

    /// A file's row groups, in order, leaving out those with no live row.
    pub fn splits(&self, file: usize) -> Fetch<Vec<Split>> {
        let file = Arc::clone(&self.files[file]);
        if let Some(open) = file.open.get().filter(|_| self.filler.is_some()) {
            return Fetch::ready(Ok(Split::all(&file, open)));
        }
        Fetch::spawn(self.store.runtime(), self.clone().open(file))
    }

    async fn open(self, file: Arc<DataFile>) -> Result<Vec<Split>> {
        let cache = self.filler.as_ref().map(|filler| &filler.cache);
        let open = Arc::new(OpenFile::load(&self.store, cache, &file).await?);
        Ok(Split::all(&file, if cache.is_some() { file.open.get_or_init(|| open) } else { &open }))
    }

    /// Fetches some columns of a row group, from the cache where it has them.
    pub fn row_group(&self, split: &Split, columns: &[usize]) -> Fetch<RowGroup> {
        RowGroup::fetch(self, split, columns).unwrap_or_else(|error| Fetch::ready(Err(error)))
    }

    /// As [`Self::row_group`], but only if the cache has every column in memory.
    pub(crate) fn resident_row_group(&self, split: &Split, columns: &[usize]) -> Option<RowGroup> {
        RowGroup::resident(self, split, columns)
    }
}
