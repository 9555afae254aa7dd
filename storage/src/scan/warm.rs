//! Brings files that have just been written into the cache, with processor time that nothing else wants.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak, mpsc};

use futures::executor::block_on;
use tarn_types::size::Share;
use tarn_types::{Error, Result};

use super::fetch::interrupted;
use super::fill::Miss;
use super::{DataFile, Filler, OpenFile, Split};
use crate::cache::Lookup;
use crate::store::Store;

/// The most bytes that wait in memory. Beyond it, files are read back from the store.
const BACKLOG_BYTES: Share = Share { one_in: 32, at_most: 64 << 20 };
const LOWEST_PRIORITY: libc::c_int = 19;

enum Job {
    Cache(Arc<Store>, Arc<DataFile>),
    /// The sender is dropped once the earlier jobs are done.
    Flush(mpsc::Sender<()>),
}

pub(super) struct Warmer {
    jobs: mpsc::Sender<Job>,
    backlog: Arc<AtomicUsize>,
}

impl Warmer {
    /// The warmer, and the work of its thread.
    pub fn new() -> (Self, impl FnOnce(Weak<Filler>) + Send) {
        let (jobs, received) = mpsc::channel();
        let backlog = Arc::new(AtomicUsize::new(0));
        let warmer = Self { jobs, backlog: Arc::clone(&backlog) };
        let work = move |filler: Weak<Filler>| {
            // SAFETY: the call takes no pointer. On Linux it affects only this thread.
            unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, LOWEST_PRIORITY) };
            for job in received {
                match job {
                    Job::Cache(store, file) => {
                        if !file.is_forsaken() {
                            // A failure is left for the query that needs the values to find.
                            let _ = cache(&filler, &store, &file);
                        }
                        backlog.fetch_sub(held_bytes(&file), Relaxed);
                    }
                    Job::Flush(done) => drop(done),
                }
            }
        };
        (warmer, work)
    }

    pub fn add(&self, store: &Arc<Store>, file: Arc<DataFile>) {
        let is_behind = self.backlog.load(Relaxed) > BACKLOG_BYTES.bytes();
        let file = Arc::new(file.holding(file.contents.clone().filter(|_| !is_behind)));
        self.backlog.fetch_add(held_bytes(&file), Relaxed);
        let _ = self.jobs.send(Job::Cache(Arc::clone(store), file));
    }

    pub fn flush(&self) {
        let (done, wait) = mpsc::channel();
        let _ = self.jobs.send(Job::Flush(done));
        let _ = wait.recv();
    }
}

fn held_bytes(file: &DataFile) -> usize {
    file.contents.as_ref().map_or(0, |bytes| bytes.len())
}

/// Its misses are not shared, so that no query ever waits for this thread.
fn cache(filler: &Weak<Filler>, store: &Arc<Store>, file: &Arc<DataFile>) -> Result<(), Error> {
    let _runtime = store.runtime().enter();
    let filler = || filler.upgrade().ok_or_else(interrupted);
    let open = Arc::new(block_on(OpenFile::load(store, Some(&filler()?.cache), file))?);
    for split in Split::all(file, &open) {
        for column in 0..file.layout.schema.columns.len() {
            let (filler, Ok(keys)) = (filler()?, split.keys(&[column])) else { continue };
            if matches!(filler.cache.lookup(&keys), Lookup::Ready(found) if found[0].is_none()) {
                let miss = Miss::together(store, &split, &[column])?.remove(0);
                block_on(miss.arrival())?;
                miss.values(Some(&filler))?;
            }
        }
    }
    Ok(())
}
