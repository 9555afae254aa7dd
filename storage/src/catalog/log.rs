//! Follows the catalog's log, and appends to it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use serde::de::DeserializeOwned;
use tarn_types::{Error, Result, SqlState};
use url::Url;

use super::format::{Checkpoint, Condition, LogEntry, Outcome, decode, encode, now};
use super::state::State;
use crate::delta::{LogState, Tip};
use crate::store::{Store, before_commit, show, subfolder};
use crate::{Lake, table};

const CHECKPOINT_INTERVAL: u64 = 100;
/// How long an entry may stay undecided before its writer is taken for dead. Only speed depends on it, not safety.
const DECISION_TIMEOUT: Duration = Duration::from_secs(10);
const DECISION_POLL: Duration = Duration::from_millis(20);

/// What a server knows of the log.
pub(crate) struct CatalogLog {
    seen: Mutex<Seen>,
    /// Keeps this server's sessions from racing one another for the next entry.
    writer: Mutex<()>,
}

/// The log up to some entry.
#[derive(Clone)]
pub(super) struct Seen {
    pub state: Arc<State>,
    tip: Option<Tip>,
    /// The number of the next entry.
    next: u64,
    /// The last entry, if it has a condition.
    pending: Option<Pending>,
    /// Every commit that finished before this has been taken in.
    as_of: Option<Instant>,
}

#[derive(Clone)]
struct Pending {
    entry: Arc<LogEntry>,
    condition: Condition,
    before: Arc<State>,
    /// Until this is known, the entry does not count.
    outcome: Option<Outcome>,
    noticed: Instant,
    /// Whether this server has tried to log the outcome for a writer that did not.
    is_tended: bool,
}

impl Default for CatalogLog {
    fn default() -> Self {
        Self { seen: Mutex::new(Seen::empty()), writer: Mutex::default() }
    }
}

impl CatalogLog {
    pub(super) fn last_seen(&self) -> Arc<State> {
        Arc::clone(&self.seen.lock().state)
    }

    /// A state with every commit that finished more than `max_staleness` ago. Never waits for another transaction.
    pub(super) fn refresh(&self, lake: &Lake, max_staleness: Duration) -> Result<Arc<State>> {
        let known = self.seen.lock().clone();
        if known.as_of.is_some_and(|as_of| as_of.elapsed() < max_staleness) {
            return Ok(known.state);
        }
        let seen = self.catch_up(lake)?;
        if seen.pending.as_ref().is_some_and(|pending| pending.is_overdue() && !pending.is_tended)
            && let Some(_turn) = self.writer.try_lock()
        {
            self.seen.lock().pending.iter_mut().for_each(|pending| pending.is_tended = true);
            self.log_outcome(lake, None);
            return Ok(self.last_seen());
        }
        Ok(seen.state)
    }

    /// To be held around [`Self::append`] and [`Self::log_outcome`].
    pub(super) fn turn(&self) -> MutexGuard<'_, ()> {
        self.writer.lock()
    }

    /// Appends the entry that `make` gives for the latest state, asking again each time another server gets there first.
    pub(super) fn append(&self, lake: &Lake, mut make: impl FnMut(&Arc<State>) -> Result<LogEntry>) -> Result<()> {
        loop {
            let seen = self.decided(lake, None)?;
            if self.put(lake, &seen, make(&seen.state)?)? {
                return Ok(());
            }
        }
    }

    /// Logs the outcome of a last entry that has a condition, since the table's log will not tell it for ever.
    /// An undecided entry of the transaction `finished` is aborted at once. A failure leaves the job to the next writer.
    pub(super) fn log_outcome(&self, lake: &Lake, finished: Option<&str>) {
        let logged = self.decided(lake, finished).and_then(|seen| match seen.pending {
            Some(_) => self.put(lake, &seen, LogEntry::new()).map(drop),
            None => Ok(()),
        });
        if let Err(error) = logged {
            tracing::warn!("could not log the outcome of a transaction in the catalog: {error}");
        }
    }

    /// The log's end, once the last entry's outcome is known.
    fn decided(&self, lake: &Lake, finished: Option<&str>) -> Result<Seen> {
        loop {
            let mut seen = self.catch_up(lake)?;
            let Some(pending) = seen.pending.as_ref().filter(|pending| pending.outcome.is_none()) else {
                return Ok(seen);
            };
            let Condition { location, version, transaction } = &pending.condition;
            if pending.is_overdue() || finished == Some(transaction) {
                lake.fence(&lake.absolute(location), *version).map_err(before_commit)?;
                // If even now there is no such version, the table is gone.
                let outcome = pending.condition.outcome(lake)?.unwrap_or(Outcome::Aborted);
                seen.decide(outcome);
                return Ok(seen);
            }
            std::thread::sleep(DECISION_POLL);
        }
    }

    fn put(&self, lake: &Lake, seen: &Seen, mut entry: LogEntry) -> Result<bool> {
        entry.previous = seen.pending.as_ref().and_then(|pending| pending.outcome);
        entry.lake_id = (seen.next == 0).then(|| uuid::Uuid::new_v4().to_string());
        if !lake.store.put_if_absent(&entry_file(&lake.store, seen.next), &encode(&entry)?.into())? {
            return Ok(false);
        }
        // The entry counts from here on, whatever else fails.
        if seen.next > 0 && seen.next.is_multiple_of(CHECKPOINT_INTERVAL) {
            let (file, bytes) = (checkpoint_file(&lake.store, seen.next), encode(&Checkpoint::of(&seen.state)));
            if let Err(error) = bytes.and_then(|bytes| lake.store.put_if_absent(&file, &bytes.into())) {
                tracing::warn!("could not write a snapshot of the catalog: {error}");
            }
        }
        // A session that allows stale reads must still see its own changes.
        if self.catch_up(lake).is_err() {
            self.seen.lock().as_of = None;
        }
        Ok(true)
    }

    fn catch_up(&self, lake: &Lake) -> Result<Seen> {
        let (as_of, mut seen) = (Some(Instant::now()), self.seen.lock().clone());
        let tip = match LogState::probe_log(&lake.store, &log_folder(&lake.store), seen.tip.as_ref())? {
            LogState::Continued(tip) => Some(tip),
            LogState::New(tip) => {
                seen = Seen::at_checkpoint(lake, tip.version)?;
                Some(tip)
            }
            LogState::Absent => {
                seen = if seen.next == 0 { seen } else { Seen::empty() };
                None
            }
        };
        while tip.as_ref().is_some_and(|tip| seen.next <= tip.version) {
            let file = entry_file(&lake.store, seen.next);
            let entry: LogEntry = read(&lake.store, &file)?.ok_or_else(|| corrupt(&file, "is missing"))?;
            if entry.condition.is_none() {
                lake.forget_dropped(&entry);
            }
            seen.advance(entry, &file)?;
        }
        if let Some(Pending { condition, outcome: None, .. }) = &seen.pending {
            match condition.outcome(lake) {
                // The entry may have been committed, so to go on without it could show half a transaction.
                Err(error) if error.state == SqlState::IO_ERROR => return Err(error),
                // A table that is broken must not make the whole catalog unreadable. A writer does meet the error.
                outcome => outcome.ok().flatten().into_iter().for_each(|outcome| seen.decide(outcome)),
            }
        }
        (seen.tip, seen.as_of) = (tip, as_of);
        let mut shared = self.seen.lock();
        if shared.as_of <= as_of {
            *shared = seen.clone();
        }
        Ok(seen)
    }
}

impl Seen {
    fn empty() -> Self {
        Self { state: Arc::new(State::initial()), tip: None, next: 0, pending: None, as_of: None }
    }

    /// The latest checkpoint that is not past the entry `last`. One may be missing, if its writer failed.
    fn at_checkpoint(lake: &Lake, last: u64) -> Result<Self> {
        for next in (1..=last / CHECKPOINT_INTERVAL).rev().map(|count| count * CHECKPOINT_INTERVAL) {
            if let Some(checkpoint) = read::<Checkpoint>(&lake.store, &checkpoint_file(&lake.store, next))? {
                return Ok(Self { state: Arc::new(checkpoint.into_state()), next, ..Self::empty() });
            }
        }
        Ok(Self::empty())
    }

    fn advance(&mut self, entry: LogEntry, file: &Url) -> Result<()> {
        if self.pending.is_some() {
            self.decide(entry.previous.ok_or_else(|| corrupt(file, "lacks the outcome of the one before"))?);
        }
        self.next += 1;
        self.pending = None;
        match entry.condition.clone() {
            None => entry.apply(Arc::make_mut(&mut self.state)),
            Some(condition) => {
                // The lake has its id whatever becomes of the rest.
                Arc::make_mut(&mut self.state).lake_id = self.state.lake_id.clone().or_else(|| entry.lake_id.clone());
                let (entry, before, noticed) = (Arc::new(entry), Arc::clone(&self.state), Instant::now());
                self.pending = Some(Pending { entry, condition, before, outcome: None, noticed, is_tended: false });
            }
        }
        Ok(())
    }

    fn decide(&mut self, outcome: Outcome) {
        let Some(pending) = self.pending.as_mut().filter(|pending| pending.outcome != Some(outcome)) else { return };
        (pending.outcome, self.state) = (Some(outcome), Arc::clone(&pending.before));
        if outcome == Outcome::Committed {
            pending.entry.apply(Arc::make_mut(&mut self.state));
        }
    }
}

impl Condition {
    fn outcome(&self, lake: &Lake) -> Result<Option<Outcome>> {
        let id = self.transaction.parse().unwrap_or_default();
        Ok(match lake.outcome(&lake.absolute(&self.location), self.version, id)? {
            table::Outcome::Committed => Some(Outcome::Committed),
            table::Outcome::Aborted => Some(Outcome::Aborted),
            table::Outcome::Undecided => None,
        })
    }
}

impl Pending {
    /// By either clock, so that a writer whose clock is ahead cannot hold up the others.
    fn is_overdue(&self) -> bool {
        Duration::from_millis(now().saturating_sub(self.entry.time)).max(self.noticed.elapsed()) > DECISION_TIMEOUT
    }
}

/// The commit that alone still tells the outcome of the last entry: its table's stored location, and its version.
pub(crate) fn deciding_commit(store: &Store) -> Result<Option<(String, u64)>> {
    let LogState::New(tip) = LogState::probe_log(store, &log_folder(store), None)? else { return Ok(None) };
    let condition = read::<LogEntry>(store, &entry_file(store, tip.version))?.and_then(|entry| entry.condition);
    Ok(condition.map(|condition| (condition.location, condition.version)))
}

fn read<T: DeserializeOwned>(store: &Store, file: &Url) -> Result<Option<T>> {
    store.get(file)?.map(|bytes| decode(file, &bytes)).transpose()
}

fn corrupt(file: &Url, fault: &str) -> Error {
    Error::new(SqlState::DATA_CORRUPTED, format!("catalog file \"{}\" {fault}", show(file)))
}

fn log_folder(store: &Store) -> Url {
    subfolder(&subfolder(store.root(), "_tarn"), "catalog")
}

fn entry_file(store: &Store, number: u64) -> Url {
    file_in_log(store, &format!("{number:020}.json"))
}

fn checkpoint_file(store: &Store, number: u64) -> Url {
    file_in_log(store, &format!("{number:020}.snapshot.json"))
}

fn file_in_log(store: &Store, name: &str) -> Url {
    let mut file = log_folder(store);
    file.set_path(&format!("{}{name}", file.path()));
    file
}
