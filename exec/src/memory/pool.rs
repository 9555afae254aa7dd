//! A limit on memory that many queries share: the server's, or a part of it.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::task::{Poll, Waker};

use parking_lot::Mutex;

pub struct Pool {
    limit: AtomicUsize,
    reserved: AtomicUsize,
    /// How many queries hold much of it.
    pub(super) large_queries: AtomicUsize,
    /// What is reserved here is also reserved there.
    parent: Option<Arc<Self>>,
    spill_folder: PathBuf,
    waiters: Mutex<Vec<Waker>>,
    has_waiters: AtomicBool,
    /// All that has ever been reserved, and whom to tell as that grows.
    turnover: AtomicUsize,
    watcher: OnceLock<fn(usize)>,
}

impl Pool {
    /// What does not fit goes to files in `spill_folder`.
    pub fn new(limit: usize, spill_folder: PathBuf) -> Arc<Self> {
        Self::within(None, limit, spill_folder)
    }

    /// A pool that may take up to `limit` of this one.
    pub fn child(self: &Arc<Self>, limit: usize) -> Arc<Self> {
        Self::within(Some(Arc::clone(self)), limit, self.spill_folder.clone())
    }

    fn within(parent: Option<Arc<Self>>, limit: usize, spill_folder: PathBuf) -> Arc<Self> {
        let (reserved, large_queries, waiters, has_waiters, turnover, watcher) = Default::default();
        Arc::new(Self {
            limit: limit.into(),
            reserved,
            large_queries,
            parent,
            spill_folder,
            waiters,
            has_waiters,
            turnover,
            watcher,
        })
    }

    /// Has `watcher` called with the limit whenever a further small part of that is about to be allocated.
    pub fn watched(self: Arc<Self>, watcher: fn(usize)) -> Arc<Self> {
        self.watcher.get_or_init(|| watcher);
        self
    }

    pub fn limit(&self) -> usize {
        self.limit.load(SeqCst)
    }

    /// What is reserved already stays so, even beyond the new limit.
    pub fn set_limit(&self, limit: usize) {
        self.limit.store(limit, SeqCst);
        self.wake();
    }

    pub fn reserved(&self) -> usize {
        self.reserved.load(SeqCst)
    }

    /// What could be reserved now.
    pub fn free(&self) -> usize {
        self.chain().map(|pool| pool.limit().saturating_sub(pool.reserved())).min().unwrap_or(0)
    }

    /// Completes once `is_enough`, which is asked again whenever this pool or one above it gets memory back.
    pub async fn until(&self, is_enough: impl Fn(&Self) -> bool) {
        std::future::poll_fn(|context| {
            if is_enough(self) {
                return Poll::Ready(());
            }
            for pool in self.chain() {
                let mut waiters = pool.waiters.lock();
                if !waiters.iter().any(|waker| waker.will_wake(context.waker())) {
                    waiters.push(context.waker().clone());
                }
                pool.has_waiters.store(true, SeqCst);
            }
            if is_enough(self) { Poll::Ready(()) } else { Poll::Pending }
        })
        .await
    }

    pub(crate) fn spill_folder(&self) -> &Path {
        &self.spill_folder
    }

    /// This pool, then those above it.
    pub(super) fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |pool| pool.parent.as_deref())
    }

    /// Reserves from every pool of the chain, or else from none, and gives the one that refused.
    pub(super) fn take(&self, bytes: usize) -> Result<(), &Self> {
        let grown = |all: usize| all.checked_add(bytes).filter(|&after| after <= self.limit());
        self.reserved.fetch_update(SeqCst, Relaxed, grown).map_err(|_| self)?;
        if let Some(watcher) = self.watcher.get() {
            let step = (self.limit() / 32).max(1);
            if self.turnover.fetch_add(bytes, Relaxed) % step + bytes >= step {
                watcher(self.limit());
            }
        }
        self.parent.as_ref().map_or(Ok(()), |parent| parent.take(bytes)).inspect_err(|_| self.release(bytes))
    }

    pub(super) fn give_back(&self, bytes: usize) {
        self.chain().for_each(|pool| pool.release(bytes));
    }

    fn release(&self, bytes: usize) {
        self.reserved.fetch_sub(bytes, SeqCst);
        self.wake();
    }

    fn wake(&self) {
        if self.has_waiters.load(SeqCst) && self.has_waiters.swap(false, SeqCst) {
            let waiters = std::mem::take(&mut *self.waiters.lock());
            waiters.into_iter().for_each(Waker::wake);
        }
    }
}
