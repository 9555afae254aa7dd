//! Runs of partial states, and how they are divided into parts that can be merged independently.

use std::ops::Range;

use tarn_types::{Batch, FlatBuilder, Result, Values, Vector};

use super::table::PARTITION_BITS;
use crate::keys::{DictionaryWords, Hasher, KeyForm};
use crate::memory::Reservation;
use crate::query::Query;
use crate::radix;

const PARTITIONS: usize = 1 << PARTITION_BITS;

/// A part is merged in a table of about so many groups.
const PART_ROWS: usize = 1 << 15;

enum Order {
    Any,
    /// By the one integer key, from the first of these values to the second.
    Ascending(i128, i128),
    /// By partition, with these offsets.
    Partitioned(Vec<u32>),
}

/// Some of one task's rows, whose first columns are the keys. The label says what the others are.
pub struct Run<L = ()> {
    pub rows: Batch,
    pub label: L,
    order: Order,
    _memory: Reservation,
}

/// The rows, from any number of runs, of some of the groups.
pub struct Part<'a, L> {
    pub slices: Vec<Batch>,
    /// Those of the slices' runs.
    pub labels: Vec<&'a L>,
    /// Whether the keys ascend from slice to slice, so that merging needs no hash table.
    pub ascends: bool,
}

/// The hash of each row's keys.
pub fn hashes(rows: &Batch, forms: &[KeyForm], words: &DictionaryWords) -> Vec<u64> {
    let keys: Vec<Vector> = forms.iter().zip(&rows.columns).map(|(form, values)| form.keys(values.clone())).collect();
    Hasher::sharing(forms, words).hash(&keys, rows.len)
}

impl Run {
    pub fn new(rows: Batch, ascends: bool, memory: Reservation) -> Self {
        Self::labelled(rows, ascends, memory, ())
    }
}

impl<L> Run<L> {
    pub fn labelled(rows: Batch, ascends: bool, memory: Reservation, label: L) -> Self {
        let key = |row| rows.columns.first().and_then(|key| key.get(row).as_integer());
        let range = ascends.then(|| key(0).zip(key(rows.len - 1))).flatten();
        Self { order: range.map_or(Order::Any, |(min, max)| Order::Ascending(min, max)), rows, label, _memory: memory }
    }

    pub fn partition(&mut self, forms: &[KeyForm], words: &DictionaryWords) {
        if matches!(self.order, Order::Partitioned(_)) {
            return;
        }
        let hashes = hashes(&self.rows, forms, words);
        let (order, offsets) =
            radix::partition(hashes.iter().map(|hash| (hash >> (64 - PARTITION_BITS)) as usize), PARTITIONS);
        (self.rows, self.order) = (self.rows.take(&order), Order::Partitioned(offsets));
    }

    /// Lays long strings out in the order of their rows, where they are faster to read and keep nothing else alive.
    pub fn copy_strings(&mut self) {
        for column in &mut self.rows.columns {
            if let Vector::Flat(flat) = column
                && matches!(flat.values(), Values::Bytes(strings) if !strings.buffers().is_empty())
            {
                let mut copy = FlatBuilder::with_capacity(flat.physical(), flat.len());
                copy.extend_flat(flat);
                *flat = copy.finish();
            }
        }
    }

    fn slice(&self, partitions: &Range<usize>) -> Batch {
        let Order::Partitioned(offsets) = &self.order else {
            unreachable!("runs are partitioned before they are sliced")
        };
        let (start, end) = (offsets[partitions.start] as usize, offsets[partitions.end] as usize);
        self.rows.slice(start, end - start)
    }
}

/// All the runs of a grouping, divided so that each group is in one part.
pub struct Parts<L = ()> {
    runs: Vec<Run<L>>,
    division: Division,
}

enum Division {
    Whole,
    /// A part per run, since the runs ascend one after another.
    ByRun,
    /// So many hash partitions per part.
    ByHash(usize),
}

impl<L: Send + 'static> Parts<L> {
    pub async fn new(query: &Query, forms: &[KeyForm], mut runs: Vec<Run<L>>) -> Result<Self> {
        let rows: usize = runs.iter().map(|run| run.rows.len).sum();
        if rows <= PART_ROWS || forms.is_empty() {
            return Ok(Self { runs, division: Division::Whole });
        }
        let range = |run: &Run<L>| if let Order::Ascending(min, max) = run.order { Some((min, max)) } else { None };
        let mut ranges: Vec<_> = runs.iter().map(range).collect();
        ranges.sort_unstable();
        let follows =
            |pair: &[Option<(i128, i128)>]| pair[0].zip(pair[1]).is_some_and(|(before, after)| before.1 <= after.0);
        if runs.len() > 1 && ranges.windows(2).all(follows) {
            runs.sort_by_key(range);
            return Ok(Self { runs, division: Division::ByRun });
        }
        let (count, forms, words) = (runs.len(), forms.to_vec(), query.words.clone());
        let runs: Vec<_> = runs.into_iter().map(|run| parking_lot::Mutex::new(Some(run))).collect();
        let partition = move |index: usize| {
            runs[index].lock().take().map(|mut run| {
                run.partition(&forms, &words);
                run
            })
        };
        let runs = query.map(count, rows, partition).await?.into_iter().flatten().collect();
        let parts = (rows / PART_ROWS).max(query.scheduler.threads() * 2).next_power_of_two().min(PARTITIONS);
        Ok(Self { runs, division: Division::ByHash(PARTITIONS / parts) })
    }

    pub fn len(&self) -> usize {
        match self.division {
            Division::Whole => 1,
            Division::ByRun => self.runs.len(),
            Division::ByHash(width) => PARTITIONS / width,
        }
    }

    pub fn get(&self, part: usize) -> Part<'_, L> {
        let slices: Vec<Batch> = match self.division {
            Division::Whole => self.runs.iter().map(|run| run.rows.clone()).collect(),
            Division::ByRun => self.ascending_part(part),
            Division::ByHash(width) => {
                self.runs.iter().map(|run| run.slice(&(part * width..(part + 1) * width))).collect()
            }
        };
        let ascends = matches!(self.division, Division::ByRun);
        let runs = &self.runs[if ascends { part } else { 0 }..][..slices.len()];
        Part { labels: runs.iter().map(|run| &run.label).collect(), slices, ascends }
    }

    /// A run may begin with the key that the one before ends with. That group belongs to the first run that has it.
    fn ascending_part(&self, index: usize) -> Vec<Batch> {
        let range = |run: &Run<L>| if let Order::Ascending(min, max) = run.order { (min, max) } else { unreachable!() };
        let (run, (min, max)) = (&self.runs[index], range(&self.runs[index]));
        let skipped = usize::from(index > 0 && range(&self.runs[index - 1]).1 == min);
        if skipped == run.rows.len {
            return Vec::new();
        }
        let continued = self.runs[index + 1..].iter().take_while(|later| range(later).0 == max);
        std::iter::once(run.rows.slice(skipped, run.rows.len - skipped))
            .chain(continued.map(|later| later.rows.slice(0, 1)))
            .collect()
    }
}
