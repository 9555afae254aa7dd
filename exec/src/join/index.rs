//! Finds the build rows of a code. Rows with the same code are adjacent *entries*, so a lookup gives a range.
//!
//! Both layouts are built in parallel: codes are partitioned by their place in the directory, and each partition then
//! fills its own stretch of every array. The arrays are atomics only so that tasks can share them. No two tasks write
//! the same element, and relaxed loads and stores are plain moves.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use tarn_types::{Batch, Result, prefetch};

use super::codes::{Coder, NO_CODE};
use crate::memory::Reservation;
use crate::query::Query;
use crate::radix::{self, zeroed};

/// The probe rows that have a match, each with its entries.
#[derive(Default)]
pub struct Matches {
    pub rows: Vec<u32>,
    pub starts: Vec<u32>,
    /// Empty if every match is a single entry.
    pub ends: Vec<u32>,
}

impl Matches {
    pub fn entries(&self, index: usize) -> Range<u32> {
        self.starts[index]..self.ends.get(index).copied().unwrap_or(self.starts[index] + 1)
    }
}

enum Layout {
    /// For 32 codes at a time, a bit for each that is present, below the *rank* of the first: how many come before it.
    /// Without duplicates a code's rank is its entry. With them, `starts` gives the first entry of each rank.
    Dense { starts: Vec<AtomicU32> },
    /// An unchained table (Birler et al., DaMoN 2024). For each bucket, where its entries start, above a 32-bit Bloom
    /// filter of their codes. A bucket's `codes` are sorted, and end where the next bucket's start.
    Hashed { codes: Vec<AtomicU64>, shift: u32 },
}

struct Arrays {
    directory: Vec<AtomicU64>,
    layout: Layout,
    /// The build row of each entry.
    rows: Vec<AtomicU32>,
}

pub struct Index {
    arrays: Arc<Arrays>,
    has_duplicates: bool,
    /// Whether entry `i` is row `i`, as when the build side is in the order of its key.
    in_order: bool,
    /// How many rows ahead of a lookup its memory is asked for.
    ahead: usize,
}

/// Some of the build rows with their codes, grouped by partition.
struct Chunk {
    codes: Vec<u64>,
    rows: Vec<u32>,
    offsets: Vec<u32>,
}

/// The rows of all chunks that fall into one stretch of the directory.
struct Partition<'a> {
    chunks: &'a [Chunk],
    number: usize,
    slots: Range<usize>,
    entries: Range<u32>,
}

impl Partition<'_> {
    fn for_each(&self, mut visit: impl FnMut(u64, u32)) {
        for chunk in self.chunks {
            let range = chunk.offsets[self.number] as usize..chunk.offsets[self.number + 1] as usize;
            chunk.codes[range.clone()].iter().zip(&chunk.rows[range]).for_each(|(&code, &row)| visit(code, row));
        }
    }
}

fn update(cell: &AtomicU64, change: impl FnOnce(u64) -> u64) -> u64 {
    let before = cell.load(Relaxed);
    cell.store(change(before), Relaxed);
    before
}

/// Whether a dense `slot` has `code`, and the code's rank.
#[inline]
fn rank(slot: u64, code: u64) -> (bool, u32) {
    let (bits, bit) = (slot as u32, code as u32 % 32);
    (bits >> bit & 1 == 1, (slot >> 32) as u32 + (bits & ((1 << bit) - 1)).count_ones())
}

/// The bits that `code` sets in its bucket's Bloom filter.
#[inline]
fn tag(code: u64) -> u64 {
    1 << (code >> 16 & 31) | 1 << (code >> 21 & 31) | 1 << (code >> 26 & 31)
}

impl Index {
    /// Indexes the rows of `keys`. `dense` is the number of codes, if they are few enough to index an array.
    pub async fn build(
        query: &Query,
        keys: &Batch,
        coder: &Coder,
        dense: Option<u64>,
        memory: &mut Reservation,
    ) -> Result<Self> {
        const CHUNK_ROWS: usize = 1 << 16;
        const PARTITION_ROWS: usize = 1 << 15;
        let len = keys.len;
        let (slots, shift) = match dense {
            Some(codes) => (codes.div_ceil(32) as usize, 5),
            None => (len.max(2).next_power_of_two(), 64 - len.max(2).next_power_of_two().ilog2()),
        };
        let mut scratch = query.pool.reservation("a join's index");
        scratch.grow(len * 12)?;
        memory.grow(slots * 8 + len * if dense.is_some() { 8 } else { 12 })?;

        let partition_slots = slots.div_ceil((len / PARTITION_ROWS).clamp(1, 256)).next_power_of_two();
        let (partitions, partition_shift) = (slots.div_ceil(partition_slots), partition_slots.ilog2());
        let (keys, coder) = (keys.clone(), coder.clone());
        let chunk = move |number: usize| {
            let first = number * CHUNK_ROWS;
            let keys = keys.slice(first, CHUNK_ROWS.min(len - first));
            let codes = coder.clone().codes(&keys.columns, keys.len);
            // Rows that can match nothing go to one more partition, which is never read.
            let partition =
                |&code: &u64| if code == NO_CODE { partitions } else { (code >> shift >> partition_shift) as usize };
            let (mut rows, offsets) = radix::partition(codes.iter().map(partition), partitions + 1);
            let codes = tarn_types::gather(&codes, &rows);
            rows.iter_mut().for_each(|row| *row += first as u32);
            Chunk { codes, rows, offsets }
        };
        let chunks = query.map(len.div_ceil(CHUNK_ROWS), len, chunk).await?;
        let first_entries: Vec<u32> =
            (0..=partitions).map(|number| chunks.iter().map(|chunk| chunk.offsets[number]).sum()).collect();
        let entries = first_entries[partitions] as usize;

        let layout = match dense {
            Some(_) => Layout::Dense { starts: zeroed(entries + 1) },
            None => Layout::Hashed { codes: zeroed(entries), shift },
        };
        // The extra slot ends the last bucket, and is where codes that are out of range find nothing.
        let arrays = Arc::new(Arrays { directory: zeroed(slots + 1), layout, rows: zeroed(entries) });
        arrays.directory[slots].store((entries as u64) << 32, Relaxed);
        let shared = Arc::clone(&arrays);
        let fill = move |number: usize| {
            let slots = number * partition_slots..slots.min((number + 1) * partition_slots);
            shared.fill(&Partition {
                chunks: &chunks,
                number,
                slots,
                entries: first_entries[number]..first_entries[number + 1],
            })
        };
        let filled = query.map(partitions, len, fill).await?;
        let (has_duplicates, in_order) = (filled.iter().any(|part| part.0), filled.iter().all(|part| part.1));
        Ok(Self { arrays, has_duplicates, in_order, ahead: if query.steps.prefetching { 16 } else { 0 } })
    }

    /// Turns entries into build rows.
    pub fn rows(&self, mut entries: Vec<u32>) -> Vec<u32> {
        if !self.in_order {
            entries.iter_mut().for_each(|entry| *entry = self.arrays.rows[*entry as usize].load(Relaxed));
        }
        entries
    }

    #[inline]
    pub fn row(&self, entry: u32) -> u32 {
        self.arrays.rows[entry as usize].load(Relaxed)
    }

    /// The entries whose code is the same as that of the entry before.
    pub fn repeats(&self) -> Vec<u32> {
        match &self.arrays.layout {
            Layout::Hashed { codes, .. } if self.has_duplicates => (1..codes.len())
                .filter(|&entry| codes[entry].load(Relaxed) == codes[entry - 1].load(Relaxed))
                .map(|entry| entry as u32)
                .collect(),
            _ => Vec::new(),
        }
    }

    /// The entries of each code, in order, if any code has several.
    pub fn groups(&self) -> Option<Vec<Range<u32>>> {
        let Arrays { directory, layout, .. } = self.has_duplicates.then_some(&*self.arrays)?;
        Some(match layout {
            Layout::Dense { starts } => {
                let slots = directory.iter().map(|slot| slot.load(Relaxed));
                let ranks = slots.flat_map(|slot| (slot >> 32..).take((slot as u32).count_ones() as usize));
                ranks.map(|rank| starts[rank as usize].load(Relaxed)..starts[rank as usize + 1].load(Relaxed)).collect()
            }
            Layout::Hashed { codes, .. } => {
                let runs = codes.chunk_by(|a, b| a.load(Relaxed) == b.load(Relaxed)).map(|run| run.len() as u32);
                runs.scan(0, |start, len| Some(std::mem::replace(start, *start + len)..*start)).collect()
            }
        })
    }

    /// How many entries a probe row finds, if its keys are as skewed as the build side's.
    pub fn matches_per_row(&self) -> usize {
        let pairs = self.groups().map(|groups| groups.iter().map(|group| group.len().pow(2)).sum::<usize>());
        pairs.map_or(1, |pairs| pairs / self.arrays.rows.len())
    }

    pub fn find(&self, codes: &[u64]) -> Matches {
        match &self.arrays.layout {
            Layout::Dense { starts } => self.find_dense(codes, starts),
            Layout::Hashed { codes: stored, shift } => self.find_hashed(codes, stored, *shift),
        }
    }

    fn find_dense(&self, codes: &[u64], first_entries: &[AtomicU32]) -> Matches {
        let directory = &self.arrays.directory[..];
        let last = directory.len() - 1;
        let (mut rows, mut starts, mut found) = (vec![0; codes.len()], vec![0; codes.len()], 0);
        for (row, &code) in codes.iter().enumerate() {
            let (present, rank) = rank(directory[last.min((code / 32) as usize)].load(Relaxed), code);
            (rows[found], starts[found]) = (row as u32, rank);
            found += usize::from(present);
        }
        rows.truncate(found);
        starts.truncate(found);
        let mut ends = Vec::new();
        if self.has_duplicates {
            ends = starts.iter().map(|&rank| first_entries[rank as usize + 1].load(Relaxed)).collect();
            starts.iter_mut().for_each(|rank| *rank = first_entries[*rank as usize].load(Relaxed));
        }
        Matches { rows, starts, ends }
    }

    /// Two loops, neither of which waits on a branch that depends on memory it has not prefetched.
    fn find_hashed(&self, codes: &[u64], stored: &[AtomicU64], shift: u32) -> Matches {
        const LONG_BUCKET: usize = 8;
        let directory = &self.arrays.directory[..];
        let bucket = |code: u64| (code >> shift) as usize;
        let (mut rows, mut starts, mut passed) = (vec![0; codes.len()], vec![0; codes.len()], 0);
        for (row, &code) in codes.iter().enumerate() {
            prefetch(directory, codes.get(row + self.ahead).map_or(0, |&code| bucket(code)));
            let slot = directory[bucket(code)].load(Relaxed);
            (rows[passed], starts[passed]) = (row as u32, (slot >> 32) as u32);
            passed += usize::from(tag(code) & !slot == 0);
        }
        let (mut ends, mut found) = (vec![0; if self.has_duplicates { passed } else { 0 }], 0);
        for index in 0..passed {
            prefetch(stored, starts.get(index + self.ahead).map_or(0, |&start| start as usize));
            let (row, start) = (rows[index], starts[index] as usize);
            let code = codes[row as usize];
            let candidates = &stored[start..(directory[bucket(code) + 1].load(Relaxed) >> 32) as usize];
            let below = |limit: u64| match candidates.len() {
                0..LONG_BUCKET => candidates.iter().map(|other| usize::from(other.load(Relaxed) < limit)).sum(),
                _ => candidates.partition_point(|other| other.load(Relaxed) < limit),
            };
            let (first, end) = (below(code), below(code.saturating_add(1)));
            (rows[found], starts[found]) = (row, (start + first) as u32);
            if let Some(slot) = ends.get_mut(found) {
                *slot = (start + end) as u32;
            }
            found += usize::from(end > first);
        }
        [&mut rows, &mut starts, &mut ends].into_iter().for_each(|list| list.truncate(found));
        Matches { rows, starts, ends }
    }
}

impl Arrays {
    /// Tells whether the partition has duplicates, and whether each of its entries is the row of the same number.
    fn fill(&self, partition: &Partition) -> (bool, bool) {
        let has_duplicates = match &self.layout {
            Layout::Dense { starts } => self.fill_dense(partition, starts),
            Layout::Hashed { codes, shift } => self.fill_hashed(partition, codes, *shift),
        };
        (has_duplicates, partition.entries.clone().all(|entry| self.rows[entry as usize].load(Relaxed) == entry))
    }

    fn fill_dense(&self, partition: &Partition, starts: &[AtomicU32]) -> bool {
        let slot = |code: u64| &self.directory[(code / 32) as usize];
        partition.for_each(|code, _| _ = update(slot(code), |slot| slot | 1 << (code % 32)));
        // Ranks start at the partition's first entry, so that no partition waits for the one before.
        let first = partition.entries.start;
        let mut end = first;
        for slot in &self.directory[partition.slots.clone()] {
            end += update(slot, |bits| bits | u64::from(end) << 32).count_ones();
        }
        let rank = |code| rank(slot(code).load(Relaxed), code).1 as usize;
        if end == partition.entries.end {
            partition.for_each(|code, row| self.rows[rank(code)].store(row, Relaxed));
            (first..=end).for_each(|entry| starts[entry as usize].store(entry, Relaxed));
            return false;
        }
        let mut cursors = vec![0; (end - first) as usize];
        partition.for_each(|code, _| cursors[rank(code) - first as usize] += 1);
        let mut entry = first;
        for (cursor, start) in cursors.iter_mut().zip(&starts[first as usize..]) {
            start.store(entry, Relaxed);
            entry += std::mem::replace(cursor, entry);
        }
        starts[end as usize].store(entry, Relaxed);
        partition.for_each(|code, row| {
            let cursor = &mut cursors[rank(code) - first as usize];
            self.rows[*cursor as usize].store(row, Relaxed);
            *cursor += 1;
        });
        true
    }

    fn fill_hashed(&self, partition: &Partition, codes: &[AtomicU64], shift: u32) -> bool {
        let mut items = Vec::with_capacity(partition.entries.len());
        partition.for_each(|code, row| items.push((code, row)));
        let buckets = items.iter().map(|(code, _)| (code >> shift) as usize - partition.slots.start);
        let (order, offsets) = radix::partition(buckets, partition.slots.len());
        let mut items = tarn_types::gather(&items, &order);
        for (slot, bounds) in self.directory[partition.slots.clone()].iter().zip(offsets.windows(2)) {
            let bucket = &mut items[bounds[0] as usize..bounds[1] as usize];
            bucket.sort_unstable();
            let start = u64::from(partition.entries.start + bounds[0]) << 32;
            slot.store(bucket.iter().fold(start, |slot, &(code, _)| slot | tag(code)), Relaxed);
        }
        for (&(code, row), entry) in items.iter().zip(partition.entries.clone()) {
            codes[entry as usize].store(code, Relaxed);
            self.rows[entry as usize].store(row, Relaxed);
        }
        items.windows(2).any(|pair| pair[0].0 == pair[1].0)
    }
}
