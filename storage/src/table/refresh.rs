//! Keeps the latest snapshot of each table fresh.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use tarn_types::Result;
use url::Url;

use super::{Kind, Tables};
use crate::Snapshot;
use crate::delta::{LogState, Tip};
use crate::scan::DataFile;

/// Follows the log in one folder.
#[derive(Default)]
pub(super) struct Follower {
    latest: Mutex<Option<Latest>>,
    /// Held while the next snapshot is made, so that statements which meet the same commit share the work.
    advancing: Mutex<()>,
    /// Held for a whole commit, so that this process's writers queue rather than race.
    pub committing: Mutex<()>,
    /// Held by VACUUM, and by a commit that puts back files which had left the table. It is taken before `committing`.
    pub vacuuming: Mutex<()>,
}

#[derive(Clone)]
struct Latest {
    snapshot: Arc<Snapshot>,
    /// The end of the log when it was last looked at. Commits from this process take `snapshot` past it.
    tip: Tip,
    /// The snapshot has every commit that finished before this.
    as_of: Instant,
}

impl Tables {
    /// A version of the table in `folder` that has every commit which finished more than `max_staleness` ago.
    pub fn latest(&self, folder: &Url, max_staleness: Duration) -> Result<Option<Arc<Snapshot>>> {
        let began = Instant::now();
        let mut known = self.followed.lock().get(folder).and_then(|follower| follower.latest.lock().clone());
        loop {
            if let Some(known) = known.as_ref().filter(|known| known.is_fresh(began, max_staleness)) {
                return Ok(Some(Arc::clone(&known.snapshot)));
            }
            let (as_of, store) = (Instant::now(), self.stores.of(folder)?);
            let (tip, earlier) = match LogState::probe(&store, folder, known.as_ref().map(|known| &known.tip))? {
                LogState::Absent => {
                    self.forget(folder);
                    return Ok(None);
                }
                LogState::Continued(tip) => (tip, known.as_ref().map(|known| Arc::clone(&known.snapshot))),
                LogState::New(tip) => (tip, None),
            };
            let follower = self.follower(folder);
            if let Some(snapshot) = earlier.clone().filter(|earlier| earlier.version() == tip.version) {
                return Ok(Some(follower.confirm(Latest { snapshot, tip, as_of })));
            }
            let _advancing = follower.advancing.lock();
            let latest = follower.latest.lock().clone();
            if identity(latest.as_ref()) != identity(known.as_ref()) {
                known = latest;
                continue;
            }
            let snapshot = match earlier.filter(|earlier| earlier.version() < tip.version) {
                Some(earlier) => earlier.advance(tip.version)?,
                None => self.table(folder.clone(), Kind::Delta)?.load(tip.version, None)?,
            };
            if let Some(Latest { snapshot: earlier, .. }) = &latest {
                let (added, removed) = snapshot.difference(earlier);
                note_succession(&added, &removed);
            }
            *follower.latest.lock() = Some(Latest { snapshot: Arc::clone(&snapshot), tip, as_of });
            return Ok(Some(snapshot));
        }
    }

    /// Lets go of what is known of a table that is gone, and of what the cache has of it.
    pub fn forget(&self, folder: &Url) {
        let follower = self.followed.lock().remove(folder);
        if let Some(latest) = follower.and_then(|follower| follower.latest.lock().clone()) {
            note_succession(&[], &latest.snapshot.reader.files);
        }
    }

    pub(super) fn follower(&self, folder: &Url) -> Arc<Follower> {
        Arc::clone(self.followed.lock().entry(folder.clone()).or_default())
    }
}

impl Follower {
    /// Runs `put`, which tries to commit `next`. If it does, `next` is the latest, and nobody reads the commit back.
    pub fn publish(&self, next: &Arc<Snapshot>, put: impl FnOnce() -> Result<bool>) -> Result<bool> {
        let (_advancing, as_of) = (self.advancing.lock(), Instant::now());
        if !put()? {
            return Ok(false);
        }
        let tip = match next.version() {
            0 => Tip::first(&next.table.store, &next.table.root),
            _ => {
                let latest = self.latest.lock().clone();
                latest.filter(|latest| Arc::ptr_eq(&latest.snapshot.table, &next.table)).map(|latest| latest.tip)
            }
        };
        *self.latest.lock() = tip.map(|tip| Latest { snapshot: Arc::clone(next), tip, as_of });
        Ok(true)
    }

    /// Notes that a snapshot was found to be the latest still, and returns it.
    fn confirm(&self, confirmed: Latest) -> Arc<Snapshot> {
        let snapshot = Arc::clone(&confirmed.snapshot);
        let mut latest = self.latest.lock();
        if latest.as_ref().is_some_and(|old| Arc::ptr_eq(&old.snapshot, &snapshot) && old.as_of < confirmed.as_of) {
            *latest = Some(confirmed);
        }
        snapshot
    }
}

impl Latest {
    /// Whether it will do for a lookup that `began` then.
    fn is_fresh(&self, began: Instant, max_staleness: Duration) -> bool {
        self.as_of > began || began - self.as_of < max_staleness
    }
}

/// Tells the cache which files have joined a table's latest version, and which have left it.
pub(super) fn note_succession(added: &[Arc<DataFile>], removed: &[Arc<DataFile>]) {
    let paths: FxHashSet<&str> = added.iter().map(|file| file.add.path.as_str()).collect();
    removed.iter().for_each(|file| file.retire(paths.contains(file.add.path.as_str())));
    added.iter().for_each(|file| file.set_live(true));
}

fn identity(latest: Option<&Latest>) -> Option<*const Snapshot> {
    latest.map(|latest| Arc::as_ptr(&latest.snapshot))
}
