//! Divides rows among partitions on disk, through a buffer of bounded size.

use std::sync::Arc;

use parking_lot::Mutex;
use tarn_types::{BATCH_ROWS, Batch, Result};

use super::{SpillFile, Stored, slot_bytes};
use crate::memory::{Account, Reservation};
use crate::query::Query;
use crate::radix;

const PURPOSE: &str = "rows on their way to disk";

/// All tasks push to one. Each partition gets batches of at most [`BATCH_ROWS`], in no particular order.
pub struct Partitioner {
    account: Account,
    file: Arc<SpillFile>,
    count: usize,
    buffer_bytes: usize,
    buffer: Mutex<Buffer>,
    partitions: Mutex<Vec<Vec<Stored>>>,
}

struct Buffer {
    batches: Vec<Batch>,
    /// For each row.
    partitions: Vec<u32>,
    /// Pays for the rows twice, since they are joined up before they are divided.
    memory: Reservation,
}

impl Buffer {
    fn new(account: &Account) -> Self {
        Self { batches: Vec::new(), partitions: Vec::new(), memory: account.reservation(PURPOSE) }
    }
}

impl Partitioner {
    pub fn new(query: &Query, count: usize) -> Self {
        Self {
            account: query.pool.clone(),
            file: SpillFile::new(&query.pool),
            count,
            buffer_bytes: Self::buffer_bytes(query),
            buffer: Mutex::new(Buffer::new(&query.pool)),
            partitions: Mutex::new(vec![Vec::new(); count]),
        }
    }

    /// How much a task gathers before it divides and writes it.
    pub fn buffer_bytes(query: &Query) -> usize {
        (query.pool.allowance() / 8 / query.scheduler.threads()).min(4 << 20)
    }

    /// How many partitions make parts of `part_bytes` out of `bytes`, or else as many as are worth writing at once.
    pub fn fan_out(query: &Query, bytes: usize, part_bytes: usize) -> usize {
        const SMALLEST_WRITE: usize = 8 << 10;
        bytes.div_ceil(part_bytes.max(1)).clamp(4, (Self::buffer_bytes(query) / SMALLEST_WRITE).clamp(8, 256))
    }

    /// The partition of a row with this hash.
    #[inline]
    pub fn of_hash(&self, hash: u64) -> u32 {
        (((hash >> 32) * self.count as u64) >> 32) as u32
    }

    /// Takes a batch without a position list, and the partition of each of its rows.
    pub fn push(&self, batch: Batch, partitions: &[u32]) -> Result<()> {
        /// Each batch may keep a row group alive.
        const MOST_BATCHES: usize = 256;
        let bytes = batch.bytes().max(slot_bytes(&batch)) + size_of_val(partitions);
        let mut buffer = self.buffer.lock();
        buffer.memory.grow(2 * bytes)?;
        buffer.batches.push(batch);
        buffer.partitions.extend_from_slice(partitions);
        if buffer.memory.bytes() < 2 * self.buffer_bytes && buffer.batches.len() < MOST_BATCHES {
            return Ok(());
        }
        let full = std::mem::replace(&mut *buffer, Buffer::new(&self.account));
        drop(buffer);
        self.write(full)
    }

    /// Takes out the batches of each partition.
    pub fn finish(&self) -> Result<Vec<Vec<Stored>>> {
        let rest = std::mem::replace(&mut *self.buffer.lock(), Buffer::new(&self.account));
        self.write(rest)?;
        Ok(std::mem::replace(&mut *self.partitions.lock(), vec![Vec::new(); self.count]))
    }

    fn write(&self, Buffer { batches, partitions, memory: _memory }: Buffer) -> Result<()> {
        if !partitions.is_empty() {
            let divided = self.divide(&Batch::concat(&batches), &partitions)?;
            self.partitions.lock().iter_mut().zip(divided).for_each(|(all, more)| all.extend(more));
        }
        Ok(())
    }

    /// Writes `rows` at once, and gives each partition's batches to the caller, with the rows in their order.
    pub fn divide(&self, rows: &Batch, partitions: &[u32]) -> Result<Vec<Vec<Stored>>> {
        let (order, offsets) = radix::partition(partitions.iter().map(|&partition| partition as usize), self.count);
        let chunks = |bounds: &[u32]| order[bounds[0] as usize..bounds[1] as usize].chunks(BATCH_ROWS);
        let batches = offsets.windows(2).flat_map(chunks).map(|chunk| rows.take(chunk));
        let mut stored = self.file.append_all(batches)?.into_iter();
        Ok(offsets.windows(2).map(|bounds| stored.by_ref().take(chunks(bounds).len()).collect()).collect())
    }
}
