//! Puts into the store what a transaction has kept in memory, just before it commits.

use std::sync::Arc;

use futures::executor::{block_on, block_on_stream};
use futures::future::{poll_fn, try_join_all};
use tarn_types::Result;

use super::{NewFile, TableWriter, deletions};
use crate::scan::{DataFile, TableReader};

/// Takes the files that a commit is to add, and gives those to log in their place, all durable. Blocks.
///
/// Files in memory are stored, as one for each partition. Deletion vectors that are inline go into a file.
pub(crate) fn settle(writer: &TableWriter, files: &[Arc<DataFile>]) -> Result<Vec<Arc<DataFile>>> {
    let (held, stored): (Vec<_>, Vec<_>) = files.iter().cloned().partition(|file| file.contents.is_some());
    let mut settled = deletions::store_inline(&writer.plan.reader.store, stored)?;
    let (backlog, mut uploads) = (Arc::default(), Vec::new());
    let held = writer.plan.reader.with_files(held.into()).uncached();
    for partition in held.partitions() {
        match partition.files[..] {
            [only] if held.files[only].add.deletion_vector.is_none() => {
                let only = &held.files[only];
                let file = only.claiming(held.store.claim(&only.url));
                uploads.push(writer.store(file.holding(only.contents.clone()), &backlog));
                settled.push(file);
            }
            _ => {
                settled.extend(writer.unmerged().rewrite(&held.only(&partition.files))?.into_iter().map(|file| file.0))
            }
        }
    }
    block_on(try_join_all(uploads))?;
    Ok(settled)
}

impl TableWriter {
    /// Copies the rows that `reader` reads to new files, on this thread. Blocks.
    pub(crate) fn rewrite(&self, reader: &TableReader) -> Result<Vec<NewFile>> {
        let mut part = self.part();
        for batch in block_on_stream(reader.batches(self.plan.forms.len())) {
            block_on(poll_fn(|context| part.poll_ready(context)));
            part.write(&batch?)?;
        }
        block_on(part.finish())
    }
}
