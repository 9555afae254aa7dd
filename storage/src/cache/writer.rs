//! The thread that writes entries, and the only one that changes the folder.

use std::io;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tarn_types::size::Share;

use super::Entry;
use super::disk::{Disk, IoMode};
use super::index::Index;
use super::store::Store;

/// While this much waits to be written, new entries are not kept.
const MOST_PENDING_BYTES: Share = Share { one_in: 12, at_most: 256 << 20 };
/// A batch takes no further entry once it has this much, so that memory is released steadily.
const BATCH_BYTES: usize = 16 << 20;
/// How long filling stays off after a write has failed.
const PAUSE: Duration = Duration::from_secs(30);

enum Message {
    Write(Arc<Entry>),
    /// The sender is dropped once the earlier writes are done.
    Flush(mpsc::Sender<()>),
    Stop,
}

pub struct Writer {
    sender: mpsc::Sender<Message>,
    thread: Option<JoinHandle<()>>,
    pending_bytes: Arc<AtomicUsize>,
    largest_entry: u64,
    pub capacity: u64,
}

impl Writer {
    pub fn start(store: Store, index: Arc<Index>, mode: IoMode) -> io::Result<Self> {
        let (largest_entry, capacity) = (store.largest_entry(), store.capacity);
        let (sender, receiver) = mpsc::channel();
        let pending_bytes = Arc::default();
        let worker =
            Worker { store, index, disk: Disk::new(mode), pending_bytes: Arc::clone(&pending_bytes), failed_at: None };
        let thread = thread::Builder::new().name("tarn-cache-write".into()).spawn(move || worker.run(&receiver))?;
        Ok(Self { sender, thread: Some(thread), pending_bytes, largest_entry, capacity })
    }

    pub fn accepts(&self, entry: &Entry) -> bool {
        Store::footprint(entry) <= self.largest_entry && self.pending_bytes.load(Relaxed) < MOST_PENDING_BYTES.bytes()
    }

    pub fn write(&self, entry: Arc<Entry>) {
        self.pending_bytes.fetch_add(entry.bytes().len(), Relaxed);
        self.sender.send(Message::Write(entry)).ok();
    }

    pub fn flush(&self) {
        let (done, wait) = mpsc::channel();
        self.sender.send(Message::Flush(done)).ok();
        wait.recv().ok();
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.sender.send(Message::Stop).ok();
        self.thread.take().map(JoinHandle::join);
    }
}

struct Worker {
    store: Store,
    index: Arc<Index>,
    disk: Disk,
    pending_bytes: Arc<AtomicUsize>,
    failed_at: Option<Instant>,
}

impl Worker {
    fn run(mut self, receiver: &mpsc::Receiver<Message>) {
        while let Ok(first) = receiver.recv() {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            let mut next = Some(first);
            while let Some(Message::Write(entry)) = next {
                bytes += entry.bytes().len();
                batch.push(entry);
                next = if bytes < BATCH_BYTES { receiver.try_recv().ok() } else { None };
            }
            self.write(batch);
            self.pending_bytes.fetch_sub(bytes, Relaxed);
            match next {
                Some(Message::Flush(done)) => drop(done),
                Some(Message::Stop) => return,
                _ => {}
            }
        }
    }

    fn write(&mut self, batch: Vec<Arc<Entry>>) {
        if self.failed_at.is_none_or(|at| at.elapsed() >= PAUSE)
            && let Err(error) = self.store.append(&batch, &mut self.disk)
        {
            tracing::warn!("could not write to the cache ({error}); trying again in {} s", PAUSE.as_secs());
            self.failed_at = Some(Instant::now());
        }
        // Those that were written have been replaced by their stored form. The rest are forgotten.
        batch.iter().for_each(|entry| self.index.remove(entry));
    }
}
