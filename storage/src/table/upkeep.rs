//! Checkpoints and log clean-up, which follow a commit without making it wait.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;

use parking_lot::Mutex;
use tarn_types::Result;
use url::Url;

use super::Table;
use crate::Snapshot;
use crate::catalog::deciding_commit;
use crate::delta::{now_millis, write_checkpoint};
use crate::store::Store;

/// A thread for each task that is under way, with the task's name and its table.
#[derive(Default)]
pub(super) struct Upkeep(Mutex<Vec<(&'static str, Url, JoinHandle<()>)>>);

impl Upkeep {
    /// Starts a checkpoint if one is due. While the last is under way, that is left to a later commit.
    pub fn after_commit(&self, snapshot: &Arc<Snapshot>, lake: &Arc<Store>) {
        let (table, interval) = (&snapshot.table, snapshot.header.properties().checkpoint_interval());
        if snapshot.version() / interval <= table.checkpointed.load(Relaxed) / interval {
            return;
        }
        let (owned, lake) = (Arc::clone(snapshot), Arc::clone(lake));
        if self.start("checkpoint", table, move || checkpoint(&owned, &lake)) {
            table.checkpointed.fetch_max(snapshot.version(), Relaxed);
        }
    }

    /// Runs a task in the background, or returns false if the table has one of that name under way.
    pub fn start(&self, verb: &'static str, table: &Table, task: impl FnOnce() -> Result<()> + Send + 'static) -> bool {
        let mut running = self.0.lock();
        running.retain(|(.., thread)| !thread.is_finished());
        if running.iter().any(|(name, root, _)| *name == verb && *root == table.root) {
            return false;
        }
        let location = table.location.clone();
        let work = move || {
            if let Err(error) = task() {
                tracing::warn!("could not {verb} the table at \"{location}\": {}", error.message);
            }
        };
        let thread = std::thread::Builder::new().name(format!("tarn-{verb}")).spawn(work);
        thread.map(|thread| running.push((verb, table.root.clone(), thread))).is_ok()
    }

    /// One task may start another.
    pub fn wait(&self) {
        let next = || self.0.lock().pop();
        while let Some((.., thread)) = next() {
            let _ = thread.join();
        }
    }
}

fn checkpoint(snapshot: &Snapshot, lake: &Store) -> Result<()> {
    write_checkpoint(&snapshot.table.store, &snapshot.header, snapshot.version())?;
    // A table younger than the period has nothing that old, which spares a listing of its whole log.
    let age = snapshot.header.metadata.created_time.map_or(i64::MAX, |created| now_millis().saturating_sub(created));
    match snapshot.header.properties().log_retention() {
        Some(retention) if i128::from(age) >= retention.as_millis() as i128 => {
            // An entry comes before the commit that decides it, so one that is made from now on needs a later version.
            let deciding = deciding_commit(lake)?.filter(|(location, _)| snapshot.location().ends_with(location));
            let needed = deciding.map_or(u64::MAX, |(_, version)| version).min(snapshot.version());
            snapshot.table.log().clean_up(retention, needed)
        }
        _ => Ok(()),
    }
}
