//! What is known of one column of one file: counts, a sketch and a sample.
//!
//! A digest is gathered from the row groups as they pass through the cache, and once complete is cached itself, so it
//! outlasts the server and follows the file from one version of the table to the next. A small file needs none: its
//! values are as quick to read.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tarn_types::buffer::Buffer;
use tarn_types::{BATCH_ROWS, Bounds, FlatBuilder, Result, Value, Vector};
use xxhash_rust::xxh3::xxh3_64;

use super::file::{Item, key_of};
use super::split::Source;
use super::{DataFile, RowGroup, Split, TableReader};
use crate::cache::{Cache, Entry, Found, Key};
use crate::encoding::{Chunk, Sketch, Summary, encode};
use crate::store::block_on;

/// The rows in a file's sample.
pub(crate) const SAMPLE_ROWS: usize = 4096;

/// What the cache entries of some row groups of a column say of it.
#[derive(Clone, Default)]
pub(crate) struct Measured {
    pub summary: Summary,
    pub groups: usize,
    /// The sum of each row group's own distinct count.
    pub distinct_sum: f64,
}

impl Measured {
    pub fn merge(&mut self, other: &Self) {
        self.summary.merge(&other.summary);
        self.groups += other.groups;
        self.distinct_sum += other.distinct_sum;
    }

    /// Four words, then the sketch. The least and greatest value are stored at the end of the sample.
    fn encode(&self) -> Buffer {
        let words = [self.summary.rows, self.summary.nulls, self.groups as u64, self.distinct_sum.to_bits()];
        let bytes =
            words.iter().flat_map(|word| word.to_le_bytes()).chain(self.summary.distinct.registers.iter().copied());
        Buffer::from_slice_ref(bytes.collect::<Vec<u8>>())
    }

    fn decode(bytes: &[u8], [min, max]: [Option<Value>; 2]) -> Option<Self> {
        let (words, registers) = bytes.split_first_chunk::<32>()?;
        let [rows, nulls, groups, sum] = bytemuck::pod_read_unaligned::<[u64; 4]>(words).map(u64::from_le);
        let distinct = Sketch { registers: Box::new(registers.try_into().ok()?) };
        let summary = Summary { rows, nulls, min, max, distinct };
        Some(Self { summary, groups: groups as usize, distinct_sum: f64::from_bits(sum) })
    }
}

/// A digest on its way to being complete.
#[derive(Default)]
pub(super) struct Gathering {
    measured: Measured,
    /// Each row group's part of the sample, until all are there.
    parts: Vec<(usize, Vector)>,
}

pub(crate) struct Digest {
    pub measured: Measured,
    /// In the file's order.
    pub sample: Vector,
}

impl Split {
    /// Takes in the statistics of a column's cache entry, unless that has been done.
    pub(super) fn measure(&self, column: usize, chunk: &Chunk, cache: &Cache) {
        let Ok(stored) = self.stored(column) else { return };
        if stored.is_measured[self.group].swap(true, Relaxed) {
            return;
        }
        let mut summary = chunk.summary();
        let extremes = stored.conversion.bounds(Bounds { min: summary.min, max: summary.max, ..Bounds::UNKNOWN });
        (summary.min, summary.max) = (extremes.min, extremes.max);
        let keys = self.file.digest_keys(column);
        let is_wanted = self.open.footer.rows() > SAMPLE_ROWS && !keys.iter().all(|&key| cache.contains(key));
        let part = is_wanted.then(|| self.sample(chunk)).and_then(|part| stored.conversion.apply(part).ok());

        let mut gathering = stored.gathering.lock();
        gathering.measured.merge(&Measured { groups: 1, distinct_sum: summary.distinct.estimate(), summary });
        gathering.parts.extend(part.map(|part| (self.group, part)));
        if is_wanted && gathering.parts.len() == Self::all(&self.file, &self.open).len() {
            // A digest that cannot be made is only missed by the planner.
            let _ = gathering.store(keys, cache);
        }
        self.file.layout.measurements[column].fetch_add(1, Relaxed);
    }

    /// This row group's live rows among those of the file's sample, copied so that they pin no cache entry.
    fn sample(&self, chunk: &Chunk) -> Vector {
        let (own, live) = (self.open.footer.group_rows(self.group), self.live());
        let rows = positions(self.open.footer.rows()).filter(|row| own.contains(row)).map(|row| row - own.start);
        let rows: Vec<usize> = rows.filter(|&row| live.as_ref().is_none_or(|live| live.value(row))).collect();
        let mut values = FlatBuilder::new(chunk.decode(0, Some(&[0])).base().physical());
        for in_block in rows.chunk_by(|a, b| a / BATCH_ROWS == b / BATCH_ROWS) {
            let rows: Vec<u32> = in_block.iter().map(|row| (row % BATCH_ROWS) as u32).collect();
            values.extend(&chunk.decode(in_block[0] / BATCH_ROWS, Some(&rows)));
        }
        values.finish().into()
    }
}

/// One row from each of equal stretches. Its place varies, so that data which repeats is not seen at one phase only.
fn positions(rows: usize) -> impl Iterator<Item = usize> {
    (0..SAMPLE_ROWS).map(move |i| {
        let (start, end) = (i * rows / SAMPLE_ROWS, (i + 1) * rows / SAMPLE_ROWS);
        start + xxh3_64(&(i ^ rows << 16).to_le_bytes()) as usize % (end - start)
    })
}

impl Gathering {
    fn store(&mut self, [counts, sample]: [Key; 2], cache: &Cache) -> Result<()> {
        let mut parts = std::mem::take(&mut self.parts);
        parts.sort_by_key(|(group, _)| *group);
        let mut values = FlatBuilder::new(parts[0].1.base().physical());
        parts.iter().for_each(|(_, part)| values.extend(part));
        for extreme in [&self.measured.summary.min, &self.measured.summary.max] {
            values.push(extreme.as_ref().unwrap_or(&Value::Null));
        }
        cache.insert(sample, encode(&values.finish().into())?);
        cache.insert(counts, self.measured.encode());
        Ok(())
    }
}

impl DataFile {
    fn digest_keys(&self, column: usize) -> [Key; 2] {
        let stored = &self.layout.schema.columns[column];
        let column = key_of((&stored.name, &stored.shape));
        [self.key(Item::Counts { column }), self.key(Item::Sample { column })]
    }

    /// What this process has measured of a column so far.
    pub(crate) fn measured(&self, column: usize) -> Option<Measured> {
        let Ok(Source::Stored(stored)) = self.open.get()?.sources[column].get()? else { return None };
        Some(stored.gathering.lock().measured.clone()).filter(|measured| measured.groups > 0)
    }
}

impl TableReader {
    /// The digests that the cache has for a column of some files. Blocks.
    pub(crate) fn digests(&self, files: &[usize], column: usize) -> Vec<Option<Digest>> {
        let keys: Vec<Key> = files.iter().flat_map(|&file| self.files[file].digest_keys(column)).collect();
        let found: Found = self.filler.as_ref().map_or(vec![None; keys.len()], |it| it.cache.lookup(&keys).wait());
        let digest = |entries: &[Option<Arc<Entry>>]| {
            let (counts, sample) = (entries[0].as_ref()?, entries[1].as_ref()?);
            let chunk = sample.chunk().ok()?;
            let blocks: Vec<Vector> = (0..chunk.rows().div_ceil(BATCH_ROWS)).map(|it| chunk.decode(it, None)).collect();
            let (values, len) = (Vector::concat(&blocks.iter().collect::<Vec<_>>()), chunk.rows().checked_sub(2)?);
            let extremes = [len, len + 1].map(|row| Some(values.get(row)).filter(|value| !value.is_null()));
            Some(Digest { measured: Measured::decode(counts.bytes(), extremes)?, sample: values.slice(0, len) })
        };
        found.chunks(2).map(digest).collect()
    }

    /// All the live values of a column of a file, if the cache has them. Reading them also measures them. Blocks.
    pub(crate) fn cached_values(&self, index: usize, column: usize) -> Option<Vec<Vector>> {
        let (file, cache) = (&self.files[index], &self.filler.as_ref()?.cache);
        if file.open.get().is_none() && !cache.contains(file.key(Item::Footer)) {
            return None;
        }
        let mut blocks = Vec::new();
        for split in block_on(self.splits(index)).ok()? {
            let group = RowGroup::cached(self, &split, &[column])?;
            for block in 0..split.rows().div_ceil(BATCH_ROWS) {
                blocks.push(group.chunk(0).and_then(|it| it.decode(block, group.live_rows(block).as_deref())).ok()?);
            }
        }
        Some(blocks)
    }

    /// Brings some columns of all the files into the cache. Blocks.
    pub(crate) fn fill(&self, columns: &[usize]) -> Result<()> {
        let splits = block_on(futures::future::try_join_all((0..self.file_count()).map(|file| self.splits(file))))?;
        let groups: Vec<_> = splits.iter().flatten().map(|split| self.row_group(split, columns)).collect();
        for group in groups {
            let group = block_on(group)?;
            (0..columns.len()).try_for_each(|column| group.chunk(column).map(drop))?;
        }
        Ok(())
    }
}
