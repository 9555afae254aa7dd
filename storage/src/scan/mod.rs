//! What the engine scans: a table's files, their row groups, and blocks of their columns.
//!
//! Each level gives bounds before the next is fetched. Columns are positions in the table's fields, and the one
//! after the last is the row's id.

mod batches;
mod chunk;
mod digest;
mod fetch;
mod file;
mod fill;
mod open;
mod row_group;
mod row_id;
mod split;
mod warm;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use futures::future::try_join_all;
use tarn_types::{Bounds, Result};

pub use chunk::ColumnChunk;
pub(crate) use digest::{Measured, SAMPLE_ROWS};
pub use fetch::Fetch;
pub(crate) use file::{DataFile, Layout, key_of};
pub(crate) use fill::Filler;
pub use row_group::RowGroup;
pub(crate) use row_id::RowId;
pub use split::Split;

use crate::cache::Watch;
use crate::parquet::Footer;
use crate::store::Store;
use crate::store::block_on;
use crate::text::TextTable;
use crate::write::Deletions;
use file::Item;
use open::OpenFile;

/// Reads one version of a table, or some of its files.
#[derive(Clone)]
pub struct TableReader {
    pub(crate) store: Arc<Store>,
    /// `None` if the cache is neither read nor filled.
    pub(crate) filler: Option<Arc<Filler>>,
    /// Whether what the cache lacks is put into it.
    fills: bool,
    /// All the files of the version.
    pub(crate) files: Arc<[Arc<DataFile>]>,
    /// The indexes of the files that are read, unless that is all of them.
    chosen: Option<Arc<[usize]>>,
    /// Rows that count as deleted.
    excluded: Option<Arc<Deletions>>,
    /// Present if the table is made of text files. It then has none of the others.
    pub text: Option<Arc<TextTable>>,
}

impl TableReader {
    pub(crate) fn new(store: &Arc<Store>, filler: Option<&Arc<Filler>>, files: Arc<[Arc<DataFile>]>) -> Self {
        let (store, filler) = (Arc::clone(store), filler.cloned());
        Self { store, filler, fills: true, files, chosen: None, excluded: None, text: None }
    }

    /// A reader of other files, through the same store and cache.
    pub(crate) fn with_files(&self, files: Arc<[Arc<DataFile>]>) -> Self {
        Self::new(&self.store, self.filler.as_ref(), files)
    }

    pub(crate) fn uncached(&self) -> Self {
        Self { filler: None, ..self.clone() }
    }

    /// Reads only the files that have these indexes in the snapshot. Their rows keep their ids.
    pub fn only(&self, files: &[usize]) -> Self {
        Self { chosen: Some(files.into()), ..self.clone() }
    }

    /// A reader for files that are being replaced. It takes what the cache has of them, and adds no values to it.
    pub fn outgoing(&self, files: &[usize]) -> Self {
        Self { fills: false, ..self.only(files) }
    }

    /// Reads what is left of the files that `deletions` touches.
    pub fn survivors(&self, deletions: &Deletions) -> Self {
        Self { excluded: Some(Arc::new(deletions.clone())), ..self.outgoing(&deletions.files()) }
    }

    /// Starts to watch the cache that `readers` use, before they are read.
    pub fn watch(readers: &[Self]) -> Watch {
        let filler = readers.iter().find_map(|reader| reader.filler.as_ref());
        filler.map(|filler| filler.cache.watch()).unwrap_or_default()
    }

    /// Does work that reads the cache, and gives `None` if that met damage, of which a panic may come too.
    pub(crate) fn unless_damaged<T>(&self, work: impl FnOnce() -> T) -> Option<T> {
        let watch = Self::watch(std::slice::from_ref(self));
        let outcome = catch_unwind(AssertUnwindSafe(work));
        watch.is_clear().then(|| outcome.unwrap_or_else(|panic| resume_unwind(panic)))
    }

    pub fn file_count(&self) -> usize {
        self.chosen.as_ref().map_or(self.files.len(), |chosen| chosen.len())
    }

    /// The index in the snapshot of one of the reader's files.
    fn index(&self, file: usize) -> usize {
        self.chosen.as_ref().map_or(file, |chosen| chosen[file])
    }

    /// What the log says of a column of a file.
    pub fn file_bounds(&self, file: usize, column: usize) -> Bounds {
        let index = self.index(file);
        match &self.files[index] {
            file if column < file.layout.schema.fields.len() => file.bounds(column),
            _ => RowId { file: index, row: 0 }.bounds(1 << u32::BITS),
        }
    }

    /// A file's row groups, in order, leaving out those with no live row.
    pub fn splits(&self, file: usize) -> Fetch<Vec<Split>> {
        let index = self.index(file);
        if let Some(open) = self.files[index].open.get().filter(|_| self.filler.is_some()) {
            return Fetch::ready(Ok(self.splits_of(index, open)));
        }
        let reader = self.clone();
        Fetch::spawn(self.store.runtime(), async move { Ok(reader.splits_of(index, &reader.open(index).await?)) })
    }

    fn splits_of(&self, index: usize, open: &Arc<OpenFile>) -> Vec<Split> {
        Split::of(&self.files[index], open, index, self.excluded.as_ref().and_then(|excluded| excluded.rows_of(index)))
    }

    async fn open(&self, index: usize) -> Result<Arc<OpenFile>> {
        let (file, cache) = (&self.files[index], self.filler.as_ref().map(|filler| &filler.cache));
        let open = Arc::new(OpenFile::load(&self.store, cache, file).await?);
        Ok(if cache.is_some() { Arc::clone(file.open.get_or_init(|| open)) } else { open })
    }

    /// The rows in the snapshot's file at `index`, deleted ones too. Blocks, unless the log has the count.
    pub(crate) fn file_rows(&self, index: usize) -> Result<u64> {
        let reader = self.clone();
        let count = async move { Ok(reader.open(index).await?.footer.rows() as u64) };
        self.files[index].stats().rows.map_or_else(|| block_on(Fetch::spawn(self.store.runtime(), count)), Ok)
    }

    /// The footer of each of the snapshot's files. Blocks.
    pub(crate) fn footers(&self) -> Result<Vec<Arc<Footer>>> {
        let footer = |index| {
            let reader = self.clone();
            Fetch::spawn(self.store.runtime(), async move { Ok(Arc::clone(&reader.open(index).await?.footer)) })
        };
        block_on(try_join_all((0..self.files.len()).map(footer)))
    }

    /// Whether the snapshot's file at `index` can be opened without a request to the store.
    pub(crate) fn has_cached_footer(&self, index: usize) -> bool {
        let file = &self.files[index];
        self.filler.as_ref().is_some_and(|it| file.open.get().is_some() || it.cache.contains(file.key(Item::Footer)))
    }

    pub(crate) fn has_cached(&self, split: &Split, column: usize) -> bool {
        let stored = self.filler.as_ref().zip(split.stored(column).ok());
        stored.is_some_and(|(filler, stored)| filler.cache.contains(split.key(stored)))
    }

    /// Has a file that was just written cached in the background.
    pub(crate) fn warm(&self, file: Arc<DataFile>) {
        if let Some(filler) = &self.filler {
            filler.warmer.add(&self.store, file);
        }
    }

    /// Fetches some columns of a row group, from the cache where it has them.
    pub fn row_group(&self, split: &Split, columns: &[usize]) -> Fetch<RowGroup> {
        RowGroup::fetch(self, split, columns).unwrap_or_else(|error| Fetch::ready(Err(error)))
    }
}
