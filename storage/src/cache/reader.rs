//! The threads that bring entries into memory.
//!
//! An ordinary read fills the page cache in large requests, and reports a damaged or truncated file as an error where
//! the mapping would raise a signal. The copy that it makes serves for the checksum, and is then thrown away.

use std::io;
use std::sync::{Arc, mpsc};
use std::thread;

use futures::channel::oneshot;
use parking_lot::Mutex;

use super::disk::{Disk, IoMode, Transfer};
use super::entry::Place;
use super::index::Index;
use super::{Found, Reading};

/// Several, so that one lookup's checksums overlap with another's wait for the disk.
const THREADS: usize = 4;
/// Reads are split into pieces of this size, which the device can serve side by side.
const PIECE_BYTES: usize = 1 << 20;
/// A thread starts no further entry while it is reading this much.
const BATCH_BYTES: usize = 16 << 20;

type Request = (Found, oneshot::Sender<Found>);

/// The threads end when this is dropped.
pub struct Readers(mpsc::Sender<Request>);

impl Readers {
    pub fn start(index: &Arc<Index>, mode: IoMode) -> io::Result<Self> {
        let (sender, receiver) = mpsc::channel::<Request>();
        let receiver = Arc::new(Mutex::new(receiver));
        for _ in 0..THREADS {
            let (index, receiver) = (Arc::clone(index), Arc::clone(&receiver));
            thread::Builder::new().name("tarn-cache-read".into()).spawn(move || {
                let mut disk = Disk::new(mode);
                let requests = std::iter::from_fn(|| receiver.lock().recv().ok());
                for (mut found, reply) in requests.filter(|(_, reply)| !reply.is_canceled()) {
                    load(&mut found, &index, &mut disk);
                    reply.send(found).ok();
                }
            })?;
        }
        Ok(Self(sender))
    }

    pub fn read(&self, found: Found) -> Reading {
        let (reply, receiver) = oneshot::channel();
        let keys = found.len();
        // If the threads are gone, the reply is dropped, which makes every key a miss.
        self.0.send((found, reply)).ok();
        Reading { receiver, keys }
    }
}

/// An entry that is to be read.
struct Read<'a> {
    position: usize,
    place: &'a Place,
}

/// Reads each entry that is not wholly in memory, and turns the damaged ones into misses.
fn load(found: &mut Found, index: &Index, disk: &mut Disk) {
    let mut reads = found.iter().enumerate().filter_map(|(position, entry)| {
        Some(Read { position, place: entry.as_ref()?.place.as_ref().filter(|place| !place.is_ready())? })
    });
    let mut damaged = Vec::new();
    loop {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some(read) = reads.next()
        {
            bytes += read.place.record.range().len();
            batch.push(read);
        }
        if batch.is_empty() {
            break;
        }
        damaged.extend(load_batch(&batch, disk));
    }
    for entry in damaged.into_iter().filter_map(|position| found[position].take()) {
        tracing::warn!("cache entry {:032x} is damaged and will be fetched again", entry.key);
        index.remove(&entry);
    }
}

/// Returns the positions of the entries that are damaged.
fn load_batch(batch: &[Read<'_>], disk: &mut Disk) -> Vec<usize> {
    let mut copies: Vec<_> =
        batch.iter().map(|read| Box::<[u8]>::new_uninit_slice(read.place.record.range().len())).collect();
    let mut transfers = Vec::new();
    for (read, copy) in batch.iter().zip(&mut copies) {
        let pieces = read.place.record.range().step_by(PIECE_BYTES).zip(copy.chunks_mut(PIECE_BYTES));
        transfers.extend(pieces.map(|(offset, piece)| Transfer::read(&read.place.segment.data.file, offset, piece)));
    }
    let mut outcomes = disk.run(transfers).into_iter();
    let mut damaged = Vec::new();
    for (read, copy) in batch.iter().zip(copies) {
        let failures = outcomes.by_ref().take(copy.len().div_ceil(PIECE_BYTES)).filter(Result::is_err).count();
        // SAFETY: every piece of the copy was read in full.
        if failures == 0 && read.place.record.matches(&unsafe { copy.assume_init() }) {
            read.place.admit();
        } else {
            damaged.push(read.position);
        }
    }
    damaged
}
