//! Runs on disk, divided by the hashes of their keys. A partition with too many groups is read once for each share of them.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use tarn_types::{Batch, Result, positions};

use super::runs::{Run, hashes};
use super::states::Content;
use crate::keys::{KeyForm, mix};
use crate::query::Query;
use crate::spill::{Partitioner, Stored};

/// Part of the run with this number.
type Piece = (usize, Stored, Content);

pub struct SpilledRuns {
    query: Arc<Query>,
    forms: Vec<KeyForm>,
    partitioner: Partitioner,
    partitions: Mutex<Vec<Vec<Piece>>>,
}

pub struct SpilledParts {
    runs: Arc<SpilledRuns>,
    partitions: Vec<Vec<Piece>>,
    /// Each is a partition, and which of how many shares of it.
    parts: Vec<(usize, u64, u64)>,
}

impl SpilledRuns {
    pub fn new(query: &Arc<Query>, forms: &[KeyForm]) -> Arc<Self> {
        let count = Partitioner::fan_out(query, usize::MAX, 1);
        let (partitioner, partitions) = (Partitioner::new(query, count), Mutex::new(vec![Vec::new(); count]));
        Arc::new(Self { query: Arc::clone(query), forms: forms.to_vec(), partitioner, partitions })
    }

    pub fn write(&self, number: usize, rows: &Batch, content: &Content) -> Result<()> {
        let hashes = hashes(rows, &self.forms, &self.query.words);
        let partitions: Vec<u32> = hashes.into_iter().map(|hash| self.partitioner.of_hash(hash)).collect();
        let divided = self.partitioner.divide(rows, &partitions)?;
        for (pieces, more) in self.partitions.lock().iter_mut().zip(divided) {
            pieces.extend(more.into_iter().map(|stored| (number, stored, content.clone())));
        }
        Ok(())
    }

    /// Writes the runs that are still in memory, which leaves it to the merge.
    pub async fn into_parts(self: Arc<Self>, kept: VecDeque<(usize, Run<Content>)>) -> Result<SpilledParts> {
        /// A table of groups takes about so many times the bytes of its rows.
        const OVERHEAD: usize = 4;
        const SMALLEST_PART: usize = 128 << 10;
        let (count, rows) = (kept.len(), kept.iter().map(|(_, run)| run.rows.len).sum());
        let (runs, kept) = (Arc::clone(&self), Mutex::new(kept));
        let write = move |_| {
            let next = kept.lock().pop_front();
            next.map_or(Ok(()), |(number, run)| runs.write(number, &run.rows, &run.label))
        };
        self.query.map(count, rows, write).await?.into_iter().collect::<Result<()>>()?;

        let part_bytes = SMALLEST_PART.max(self.query.pool.allowance() / OVERHEAD / self.query.scheduler.threads());
        let (mut partitions, mut parts) = (std::mem::take(&mut *self.partitions.lock()), Vec::new());
        for (partition, pieces) in partitions.iter_mut().enumerate() {
            pieces.sort_by_key(|(number, ..)| *number);
            let shares = pieces.iter().map(|(_, stored, _)| stored.bytes).sum::<usize>().div_ceil(part_bytes) as u64;
            parts.extend((0..shares).map(|share| (partition, share, shares)));
        }
        Ok(SpilledParts { runs: self, partitions, parts })
    }
}

impl SpilledParts {
    pub fn len(&self) -> usize {
        self.parts.len()
    }

    /// Reads a part, one batch at a time.
    pub fn get(&self, part: usize) -> impl Iterator<Item = Result<(Batch, &Content)>> {
        let (partition, share, shares) = self.parts[part];
        self.partitions[partition].iter().map(move |(_, stored, content)| {
            let rows = stored.read()?;
            if shares == 1 {
                return Ok((rows, content));
            }
            let hashes = hashes(&rows, &self.runs.forms, &self.runs.query.words);
            let is_own = hashes.into_iter().map(|hash| u8::from(((mix(hash) >> 32) * shares) >> 32 == share));
            Ok((rows.take(&positions::from_flags(&is_own.collect::<Vec<_>>())), content))
        })
    }
}
