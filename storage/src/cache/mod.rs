//! A bounded store of immutable entries on the local disk, which survives restarts and may be deleted at any moment.
//!
//! Invariants:
//! - No caller waits for the disk, except in [`Cache::open`], [`Cache::flush`] and [`Lookup::wait`].
//! - Nothing fails after [`Cache::open`]: what cannot be read is a miss, and what cannot be written is forgotten.
//! - Bytes from an earlier run are not touched through a mapping until an ordinary read has matched their checksum.
//! - A file that is changed while it is mapped ends no process, and fails every [`Watch`] that has used it.

mod disk;
mod entry;
mod eviction;
mod family;
mod folder;
mod guarded;
mod index;
mod reader;
mod segment;
mod store;
#[cfg(test)]
mod tests;
mod trap;
mod watch;
mod writer;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::channel::oneshot;
use tarn_types::buffer::Buffer;
use tarn_types::{Error, Result, SqlState};

pub use disk::IoMode;
pub use entry::Entry;
pub(crate) use family::Family;
use folder::Folder;
use index::Index;
use reader::Readers;
use store::Store;
use watch::Ledger;
pub use watch::Watch;
pub(crate) use watch::detach;
use writer::Writer;

/// A hash of everything that determines an entry's bytes.
pub type Key = u128;

/// For each key that was looked up, its entry, or `None` for a miss.
pub type Found = Vec<Option<Arc<Entry>>>;

/// Dropping the cache finishes its writes and unlocks its folder. Entries that are still in use stay readable.
pub struct Cache {
    index: Arc<Index>,
    ledger: Arc<Ledger>,
    readers: Readers,
    writer: Writer,
    folder: PathBuf,
}

/// How full a cache is.
#[derive(Clone, Debug, Default)]
pub struct Fullness {
    pub folder: PathBuf,
    pub entries: usize,
    pub bytes: u64,
    pub capacity: u64,
}

impl Cache {
    /// Opens or creates the cache in `dir`, or in a subfolder if another server is using `dir`.
    /// The size defaults to a third of the space that is free for it.
    pub fn open(dir: &Path, size: Option<u64>) -> Result<Self> {
        Self::open_with(dir, size, IoMode::Ring)
    }

    /// As [`Self::open`], with a choice of system calls.
    pub fn open_with(dir: &Path, size: Option<u64>, mode: IoMode) -> Result<Self> {
        Self::start(dir, size, mode).map_err(|error| {
            let is_full = matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
            let state = if is_full { SqlState::DISK_FULL } else { SqlState::IO_ERROR };
            Error::new(state, format!("could not open cache folder \"{}\": {error}", dir.display()))
                .hint("Choose another folder with --cache-dir.")
        })
    }

    fn start(dir: &Path, size: Option<u64>, mode: IoMode) -> std::io::Result<Self> {
        let (index, ledger) = (Arc::new(Index::default()), Arc::default());
        let locked = Folder::lock(dir)?;
        let folder = locked.path.clone();
        let store = Store::open(locked, size, Arc::clone(&index), Arc::clone(&ledger))?;
        let writer = Writer::start(store, Arc::clone(&index), mode)?;
        Ok(Self { readers: Readers::start(&index, mode)?, index, ledger, writer, folder })
    }

    pub fn fullness(&self) -> Fullness {
        let (entries, bytes) = self.index.size();
        Fullness { folder: self.folder.clone(), entries, bytes, capacity: self.writer.capacity }
    }

    /// To be started before the lookups whose entries it is to answer for.
    pub fn watch(&self) -> Watch {
        self.ledger.watch()
    }

    /// Finds entries, and starts to read those that are not in memory.
    pub fn lookup(&self, keys: &[Key]) -> Lookup {
        let mut found = self.index.find(keys);
        let (mut is_ready, mut intact) = (true, None);
        for slot in &mut found {
            let Some(place) = slot.as_ref().and_then(|entry| entry.place.as_ref()) else { continue };
            // Entries that are wanted together were mostly written together, and one look at their file will do.
            let segment = Some(Arc::as_ptr(&place.segment));
            if segment == intact || self.ledger.begin_use(&place.segment.data) {
                intact = segment;
                place.note_use();
                is_ready = is_ready && place.is_ready();
            } else if let Some(entry) = slot.take() {
                self.index.remove(&entry);
            }
        }
        if is_ready { Lookup::Ready(found) } else { Lookup::Reading(self.readers.read(found)) }
    }

    /// Whether there is an entry, which may yet turn out to be damaged.
    pub fn contains(&self, key: Key) -> bool {
        self.index.find(&[key])[0].is_some()
    }

    /// Adds an entry, which is served from memory until it has been written, and returns it.
    /// It is not kept if it is too large for the cache, or if the disk is failing or far behind.
    pub fn insert(&self, key: Key, bytes: Buffer) -> Arc<Entry> {
        let entry = Arc::new(Entry::in_memory(key, bytes));
        if self.writer.accepts(&entry) && self.index.add(&entry) {
            self.writer.write(Arc::clone(&entry));
        }
        entry
    }

    /// Blocks until earlier insertions have reached their files, where they outlive the process.
    pub fn flush(&self) {
        self.writer.flush();
    }
}

/// The outcome of [`Cache::lookup`].
pub enum Lookup {
    /// Every entry that was found is in memory.
    Ready(Found),
    Reading(Reading),
}

impl Lookup {
    /// Blocks until the entries are in memory.
    pub fn wait(self) -> Found {
        match self {
            Self::Ready(found) => found,
            Self::Reading(reading) => futures::executor::block_on(reading),
        }
    }
}

/// Completes, on any executor, once the entries are in memory. One that turns out to be damaged is a miss.
pub struct Reading {
    receiver: oneshot::Receiver<Found>,
    keys: usize,
}

impl Future for Reading {
    type Output = Found;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Found> {
        Pin::new(&mut self.receiver).poll(context).map(|found| found.unwrap_or_else(|_| vec![None; self.keys]))
    }
}
