//! Checkpoints and log clean-up, which follow a commit without making it wait.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::JoinHandle;

use parking_lot::Mutex;
use tarn_types::Result;
use url::Url;

use crate::Snapshot;
use crate::delta::{now_millis, write_checkpoint};

/// A thread for each table whose checkpoint is being written.
#[derive(Default)]
pub(super) struct Upkeep(Mutex<Vec<(Url, JoinHandle<()>)>>);

impl Upkeep {
    /// Starts a checkpoint if one is due. While the last is under way, that is left to a later commit.
    pub fn after_commit(&self, snapshot: &Arc<Snapshot>) {
        let (table, interval) = (&snapshot.table, snapshot.header.properties().checkpoint_interval());
        if snapshot.version() / interval <= table.checkpointed.load(Relaxed) / interval {
            return;
        }
        let mut running = self.0.lock();
        running.retain(|(_, thread)| !thread.is_finished());
        if running.iter().any(|(root, _)| *root == table.root) {
            return;
        }
        let owned = Arc::clone(snapshot);
        let work = move || {
            if let Err(error) = checkpoint(&owned) {
                tracing::warn!("could not checkpoint the table at \"{}\": {}", owned.location(), error.message);
            }
        };
        if let Ok(thread) = std::thread::Builder::new().name("tarn-checkpoint".into()).spawn(work) {
            table.checkpointed.fetch_max(snapshot.version(), Relaxed);
            running.push((table.root.clone(), thread));
        }
    }

    pub fn wait(&self) {
        let running = std::mem::take(&mut *self.0.lock());
        running.into_iter().for_each(|(_, thread)| drop(thread.join()));
    }
}

fn checkpoint(snapshot: &Snapshot) -> Result<()> {
    write_checkpoint(&snapshot.table.store, &snapshot.header, snapshot.version())?;
    // A table younger than the period has nothing that old, which spares a listing of its whole log.
    let age = snapshot.header.metadata.created_time.map_or(i64::MAX, |created| now_millis().saturating_sub(created));
    match snapshot.header.properties().log_retention() {
        Some(retention) if i128::from(age) >= retention.as_millis() as i128 => snapshot.table.log().clean_up(retention),
        _ => Ok(()),
    }
}
