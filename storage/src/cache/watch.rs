//! Tells whether what has been read from the cache since some moment can be trusted.
//!
//! Entries are read in place, so a file that is damaged meanwhile gives wrong values or a panic. Nothing that was made
//! from entries may reach a client or the lake until a [`Watch`], started before they were looked up, has passed it.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::RwLock;
use tarn_types::{Batch, Error, FlatBuilder, Result, SqlState, Values, Vector};

use super::guarded::GuardedFile;

/// The files that are mapped, evicted ones too.
#[derive(Default)]
pub struct Ledger {
    /// Goes up with each watch.
    time: AtomicU64,
    files: RwLock<Vec<Arc<GuardedFile>>>,
    /// The last use of any damaged file that has been unmapped.
    last_bad_use: AtomicU64,
}

impl Ledger {
    pub fn add(&self, file: &Arc<GuardedFile>) {
        self.files.write().push(Arc::clone(file));
    }

    pub fn remove(&self, file: &Arc<GuardedFile>) {
        if !file.unmap() {
            self.last_bad_use.fetch_max(file.last_use.load(SeqCst), SeqCst);
        }
        self.files.write().retain(|other| !Arc::ptr_eq(other, file));
    }

    /// Returns false if the file is damaged. Otherwise the watches that have been started answer for it.
    pub fn begin_use(&self, file: &GuardedFile) -> bool {
        let is_intact = file.is_intact();
        if is_intact {
            file.last_use.fetch_max(self.time.load(SeqCst), SeqCst);
        }
        is_intact
    }

    pub fn watch(self: &Arc<Self>) -> Watch {
        Watch { ledger: Some(Arc::clone(self)), since: self.time.fetch_add(1, SeqCst) + 1 }
    }
}

/// Covers every lookup since it was started, whoever made it. The default is for work that uses no cache.
#[derive(Clone, Default)]
pub struct Watch {
    ledger: Option<Arc<Ledger>>,
    since: u64,
}

impl Watch {
    /// Whether all that has been read so far was sound. It costs a system call for each segment that was used.
    pub fn is_clear(&self) -> bool {
        let Some(ledger) = &self.ledger else { return true };
        let files = ledger.files.read();
        files.iter().all(|file| file.last_use.load(SeqCst) < self.since || file.is_intact())
            && ledger.last_bad_use.load(SeqCst) < self.since
    }

    /// Passes the outcome of some work, unless it may come from damage. Then the error is `40001`.
    pub fn pass<T>(&self, outcome: Result<T>) -> Result<T> {
        if self.is_clear() {
            return outcome;
        }
        Err(Error::new(SqlState::SERIALIZATION_FAILURE, "could not read from the cache")
            .detail("A cache file was changed, or the disk failed, while the statement was reading it.")
            .hint("The statement might succeed if retried."))
    }

    /// The same rows in memory of their own, where later damage cannot reach them. They have yet to be passed.
    pub fn detach(&self, batch: Batch) -> Batch {
        if self.ledger.is_none() {
            return batch;
        }
        Batch { columns: batch.columns.into_iter().map(detach).collect(), ..batch }
    }
}

/// Copies whatever may lie in an entry. Integers of up to 64 bits never do, since they are packed there.
pub fn detach(vector: Vector) -> Vector {
    let base = vector.base();
    if base.nulls().is_none() && matches!(base.values(), Values::Bool(_) | Values::I32(_) | Values::I64(_)) {
        return vector;
    }
    let mut copy = FlatBuilder::with_capacity(base.physical(), vector.len());
    if let Vector::Constant { value, len } = &vector {
        copy.extend_flat(value);
        return Vector::Constant { value: copy.finish(), len: *len };
    }
    copy.extend(&vector);
    copy.finish().into()
}
