//! Rows on disk, for state that does not fit in memory.
//!
//! A spill file has no name, so it vanishes with its last [`Stored`] batch, or with the process. It goes through the page
//! cache and is never synced, so workers read and write it themselves.

mod codec;
mod partitioner;

use std::fs::{DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use tarn_types::{Batch, Error, Physical, Result, SqlState};

pub use partitioner::Partitioner;

use crate::memory::Account;

/// Any number of threads may append and read. The file is made by the first append.
pub struct SpillFile {
    account: Account,
    file: OnceLock<Result<File>>,
    end: AtomicU64,
}

/// A batch in a spill file.
#[derive(Clone)]
pub struct Stored {
    file: Arc<SpillFile>,
    offset: u64,
    len: usize,
    pub rows: usize,
    /// About how much memory it takes once it is read.
    pub bytes: usize,
}

impl SpillFile {
    /// What is written counts as spilled by the account's node.
    pub fn new(account: &Account) -> Arc<Self> {
        Arc::new(Self { account: account.clone(), file: OnceLock::new(), end: AtomicU64::new(0) })
    }

    /// Writes a batch that has no position list.
    pub fn append(self: &Arc<Self>, batch: &Batch) -> Result<Stored> {
        Ok(self.append_all([batch.clone()])?.remove(0))
    }

    /// As [`Self::append`] for each, in few system calls.
    pub fn append_all(self: &Arc<Self>, batches: impl IntoIterator<Item = Batch>) -> Result<Vec<Stored>> {
        const WRITE_BYTES: usize = 256 << 10;
        let (mut stored, mut written, mut buffer) = (Vec::new(), 0, Vec::new());
        let mut batches = batches.into_iter().peekable();
        while let Some(batch) = batches.next() {
            let start = buffer.len();
            codec::write(&batch, &mut buffer);
            let len = buffer.len() - start;
            let bytes = len.max(slot_bytes(&batch));
            stored.push(Stored { file: Arc::clone(self), offset: start as u64, len, rows: batch.len, bytes });
            if buffer.len() >= WRITE_BYTES || batches.peek().is_none() {
                let offset = self.end.fetch_add(buffer.len() as u64, Relaxed);
                write_sparingly(self.file()?, &buffer, offset).map_err(|error| self.failure("write to", &error))?;
                self.account.meter.spilled.add(buffer.len());
                stored[written..].iter_mut().for_each(|stored| stored.offset += offset);
                written = stored.len();
                buffer.clear();
            }
        }
        Ok(stored)
    }

    fn file(&self) -> Result<&File> {
        let create = || {
            // The folder may be the cache's, which can be deleted at any time.
            let folder = self.account.pool().spill_folder();
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            tempfile::tempfile_in(folder)
        };
        let file = self.file.get_or_init(|| create().map_err(|error| self.failure("create", &error)));
        file.as_ref().map_err(Error::clone)
    }

    fn failure(&self, action: &str, error: &io::Error) -> Error {
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        let is_full = matches!(error.kind(), StorageFull | QuotaExceeded | FileTooLarge);
        let state = if is_full { SqlState::DISK_FULL } else { SqlState::IO_ERROR };
        Error::new(state, format!("could not {action} a temporary file: {error}"))
            .detail("The statement does not fit in memory, so it keeps rows on disk.")
            .hint("Start the server with a --spill-dir that has room, or with a higher --memory-limit.")
    }
}

/// A large file stops short of filling the disk, which commits and other statements may need as well.
fn write_sparingly(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    const CHECK_EVERY: u64 = 16 << 20;
    const MOST_SPARED: u64 = 1 << 30;
    if offset % CHECK_EVERY + bytes.len() as u64 >= CHECK_EVERY {
        let disk = rustix::fs::fstatvfs(file)?;
        if disk.f_bavail * disk.f_frsize < MOST_SPARED.min(disk.f_blocks * disk.f_frsize / 50) {
            return Err(io::Error::new(io::ErrorKind::StorageFull, "the disk is nearly full"));
        }
    }
    file.write_all_at(bytes, offset)
}

impl Stored {
    pub fn read(&self) -> Result<Batch> {
        let mut bytes = vec![0; self.len];
        self.file.file()?.read_exact_at(&mut bytes, self.offset).map_err(|error| self.file.failure("read", &error))?;
        Ok(codec::read(&bytes))
    }
}

/// What a batch's slots take once its vectors are flat, as they may be after [`Batch::concat`].
pub fn slot_bytes(batch: &Batch) -> usize {
    batch.len * batch.columns.iter().map(|column| slot_width(column.base().physical())).sum::<usize>()
}

pub fn slot_width(physical: Physical) -> usize {
    match physical {
        Physical::Bool => 1,
        Physical::I32 => 4,
        Physical::I64 | Physical::F64 => 8,
        Physical::I128 | Physical::Bytes => 16,
    }
}

/// So many of `all` rows are worked on at once, however little memory is left. Some steps cost the square of the
/// number of parts, which this keeps linear in the rows.
pub fn fewest_rows(all: usize) -> usize {
    all.isqrt().max(1)
}
