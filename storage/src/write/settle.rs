//! Puts into the store what a transaction has kept in memory, just before it commits.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::executor::block_on;
use futures::future::{poll_fn, try_join_all};
use tarn_types::Result;

use super::{NewFile, TableWriter, deletions};
use crate::scan::DataFile;

/// Takes the files that a commit is to add, and gives those to log in their place, all durable. Blocks.
///
/// Files in memory are stored, as one for each partition. Deletion vectors that are inline go into a file.
pub(crate) fn settle(writer: &TableWriter, files: &[Arc<DataFile>]) -> Result<Vec<Arc<DataFile>>> {
    let (held, stored): (Vec<_>, Vec<_>) = files.iter().cloned().partition(|file| file.contents.is_some());
    let mut settled = deletions::store_inline(&writer.plan.reader.store, stored)?;
    let (backlog, mut uploads) = (Arc::default(), Vec::new());
    for partition in by_partition(held) {
        match &partition[..] {
            [only] if only.add.deletion_vector.is_none() => {
                let file = only.claiming(writer.plan.reader.store.claim(&only.url));
                uploads.push(writer.store(file.holding(only.contents.clone()), &backlog));
                settled.push(file);
            }
            _ => settled.extend(writer.unmerged().rewrite(partition)?.into_iter().map(|file| file.0)),
        }
    }
    block_on(try_join_all(uploads))?;
    Ok(settled)
}

/// Groups files by their partition values, keeping their order within each group.
pub(super) fn by_partition(files: impl IntoIterator<Item = Arc<DataFile>>) -> impl Iterator<Item = Vec<Arc<DataFile>>> {
    let mut partitions: BTreeMap<BTreeMap<String, String>, Vec<_>> = BTreeMap::new();
    for file in files {
        partitions.entry(file.add.partition_values.clone().into_iter().collect()).or_default().push(file);
    }
    partitions.into_values()
}

impl TableWriter {
    /// Copies the live rows of `files` to new ones, on this thread. Blocks.
    pub(super) fn rewrite(&self, files: Vec<Arc<DataFile>>) -> Result<Vec<NewFile>> {
        let mut part = self.part();
        let columns: Vec<usize> = (0..self.plan.forms.len()).collect();
        self.plan.reader.with_files(files.into()).uncached().for_each_batch(&columns, |batch| {
            block_on(poll_fn(|context| part.poll_ready(context)));
            part.write(&batch)
        })?;
        block_on(part.finish())
    }
}
