//! Chooses which files to rewrite together, for `OPTIMIZE` and for auto compaction.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::scan::{DataFile, TableReader};

/// A partition is compacted once it has this many small files.
const MOST_SMALL_FILES: usize = 50;
/// Auto compaction leaves alone a file of this size, or of half the target.
const LARGE_ENOUGH: u64 = 16 << 20;

/// Files of one partition, whose rows are to be written again.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bin {
    /// Their indexes in the snapshot, ascending.
    pub files: Vec<usize>,
    /// An estimate of their live rows.
    pub rows: u64,
    /// An estimate of what those rows take in the store.
    pub bytes: u64,
}

impl Bin {
    fn add(&mut self, index: usize, file: &DataFile) {
        self.files.push(index);
        self.rows += file.live_rows() as u64;
        self.bytes += live_bytes(file);
    }
}

fn live_bytes(file: &DataFile) -> u64 {
    let deleted = file.add.deletion_vector.as_ref().map_or(0.0, |vector| vector.cardinality as f64);
    (file.add.size as f64 * file.live_rows() / (file.live_rows() + deleted).max(1.0)) as u64
}

impl TableReader {
    /// All the snapshot's files, as a bin for each partition.
    pub fn partitions(&self) -> Vec<Bin> {
        let mut partitions: BTreeMap<BTreeMap<&String, &String>, Bin> = BTreeMap::new();
        for (index, file) in self.files.iter().enumerate() {
            partitions.entry(file.add.partition_values.iter().collect()).or_default().add(index, file);
        }
        partitions.into_values().collect()
    }

    /// Packs files of one partition into bins of up to `target` bytes, and gives those that are worth rewriting.
    ///
    /// Files are taken in order, since those of one time tend to hold similar values, by which they can be skipped.
    pub fn pack(&self, files: &[usize], target: u64) -> Vec<Bin> {
        let has_deletions = |&index: &usize| self.files[index].add.deletion_vector.is_some();
        let is_loose = |index: &&usize| self.files[**index].add.size < target / 4 * 3 || has_deletions(index);
        let mut bins: Vec<Bin> = Vec::new();
        for &index in files.iter().filter(is_loose) {
            let file = &self.files[index];
            match bins.last_mut() {
                Some(bin) if bin.bytes + live_bytes(file) <= target => bin.add(index, file),
                _ => bins.push_mut(Bin::default()).add(index, file),
            }
        }
        bins.retain(|bin| bin.files.len() > 1 || bin.files.iter().any(has_deletions));
        bins
    }

    /// What auto compaction should rewrite now, which is usually nothing.
    ///
    /// A file is merged only with at least as many rows as its own. So each rewriting of a row doubles the size of its
    /// file, and a row is rewritten only a few times however long the table is fed.
    pub(crate) fn due_for_compaction(&self, target: u64) -> Vec<Bin> {
        let is_small = |&index: &usize| self.files[index].add.size < LARGE_ENOUGH.min(target / 2);
        let rows = |index: usize| self.files[index].live_rows() as u64;
        let mut bins = Vec::new();
        for Bin { mut files, .. } in self.partitions() {
            files.retain(is_small);
            if files.len() < MOST_SMALL_FILES {
                continue;
            }
            files.sort_by_key(|&index| rows(index));
            let mut total: u64 = files.iter().map(|&index| rows(index)).sum();
            while let Some(largest) = files.pop_if(|&mut largest| 2 * rows(largest) > total) {
                total -= rows(largest);
            }
            files.sort_unstable();
            bins.extend(self.pack(&files, target));
        }
        bins
    }

    /// Whether `added` files are small ones in a table that has many. This is quick enough for every commit.
    pub(crate) fn may_be_due_for_compaction(&self, added: &[Arc<DataFile>]) -> bool {
        let is_small = |file: &&Arc<DataFile>| file.add.size < LARGE_ENOUGH;
        let mut small = self.files.iter().filter(is_small);
        match added {
            [only] => {
                small.filter(|file| file.add.partition_values == only.add.partition_values).nth(MOST_SMALL_FILES - 1)
            }
            _ => small.nth(MOST_SMALL_FILES - 1),
        }
        .is_some_and(|_| added.iter().any(|file| is_small(&file)))
    }
}
