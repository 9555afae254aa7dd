//! Commits a snapshot's changes as the next version of its table, under Delta's WriteSerializable rules.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustc_hash::FxHashSet;
use serde_json::{Value as Json, json};
use tarn_types::{Error, Result, SqlState};
use uuid::Uuid;

use super::pending::Effect;
use super::refresh::note_succession;
use super::{Lineage, Tables};
use crate::delta::{Log, now_millis};
use crate::scan::DataFile;
use crate::snapshot::Contents;
use crate::store::before_commit;
use crate::write::settle;
use crate::{COUNTERS, Lake, Snapshot};

/// Every race that is lost is another writer's commit, so only a table under a constant flood comes near this.
const MOST_RACES: u32 = 100;
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// What has become of a transaction that set out to make a certain version of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Committed,
    /// Another has made that version.
    Aborted,
    Undecided,
}

type Files = Vec<Arc<DataFile>>;

/// The difference that a commit makes.
struct Change<'a> {
    /// The table as the transaction sees it.
    wanted: &'a Snapshot,
    /// `None` if the table is being created.
    base: Option<&'a Snapshot>,
    effect: &'a Effect,
    added: Files,
    removed: Files,
    transaction: Uuid,
}

impl Lake {
    /// Makes a snapshot's changes durable, and returns the table as they leave it.
    ///
    /// Fails with `40001` if another commit conflicts with them, and with `08007` if they may have been committed.
    pub fn commit(&self, snapshot: &Arc<Snapshot>, transaction: Uuid) -> Result<Arc<Snapshot>> {
        self.commit_announced(snapshot, transaction, &mut |_| Ok(()))
    }

    /// As [`Self::commit`], but first tells `announce` of each version that it is about to try for.
    pub(crate) fn commit_announced(
        &self,
        snapshot: &Arc<Snapshot>,
        transaction: Uuid,
        announce: &mut dyn FnMut(u64) -> Result<()>,
    ) -> Result<Arc<Snapshot>> {
        self.tables.commit_snapshot(snapshot, transaction, announce)
    }

    /// Whether `transaction` made `version` of the table at `location`.
    pub(crate) fn outcome(&self, location: &str, version: u64, transaction: Uuid) -> Result<Outcome> {
        let root = self.tables.stores.folder(location)?;
        Ok(match Log::of(&*self.tables.stores.of(&root)?, &root).read(version)? {
            Some(commit) if commit.transaction_id() == Some(&transaction.to_string()) => Outcome::Committed,
            Some(_) => Outcome::Aborted,
            None => Outcome::Undecided,
        })
    }

    /// Takes `version` with an empty commit if it is the table's next, so that whoever meant to make it no longer can.
    pub(crate) fn fence(&self, location: &str, version: u64) -> Result<()> {
        let Some(latest) = self.at(location, Duration::ZERO)?.filter(|latest| latest.version() + 1 == version) else {
            return Ok(());
        };
        let (effect, transaction) = (Effect { operation: "ABORT", ..Effect::default() }, Uuid::new_v4());
        let (added, removed) = (Vec::new(), Vec::new());
        let change = Change { wanted: &latest, base: Some(&latest), effect: &effect, added, removed, transaction };
        latest.table.log().write(version, &change.actions(Some(&latest))?).map(drop)
    }
}

impl Tables {
    pub(super) fn commit_snapshot(
        self: &Arc<Self>,
        snapshot: &Arc<Snapshot>,
        transaction: Uuid,
        announce: &mut dyn FnMut(u64) -> Result<()>,
    ) -> Result<Arc<Snapshot>> {
        let Some(change) = Change::of(snapshot, transaction)? else { return Ok(Arc::clone(snapshot)) };
        let next = self.commit(&change, announce).inspect_err(|error| {
            COUNTERS.conflicts.fetch_add((error.state == SqlState::SERIALIZATION_FAILURE).into(), Relaxed);
        })?;
        COUNTERS.commits.fetch_add(1, Relaxed);
        if change.effect.changes_data {
            self.compact_if_due(&next, &change.added);
        }
        Ok(next)
    }

    fn commit(&self, change: &Change, announce: &mut dyn FnMut(u64) -> Result<()>) -> Result<Arc<Snapshot>> {
        let root = &change.wanted.table.root;
        let queue = self.follower(root);
        let _vacuuming = (!change.effect.revived.is_empty()).then(|| queue.vacuuming.lock());
        change.effect.check_revived(&change.wanted.table)?;
        let _committing = queue.committing.lock();
        for race in 0..MOST_RACES {
            let latest = self.latest(root, Duration::ZERO)?;
            let latest = latest.map(|latest| self.make_way(change, latest)).transpose().map_err(before_commit)?;
            if let Some(next) = self.try_commit(change, latest.as_deref(), announce)? {
                return Ok(next);
            }
            let pause = LONGEST_PAUSE.min(Duration::from_millis(1 << race.min(10)));
            std::thread::sleep(pause.mul_f64(fastrand::f64()));
        }
        Err(conflict("Other writers kept committing first."))
    }

    /// Gives `None` if the race is lost.
    fn try_commit(
        &self,
        change: &Change,
        latest: Option<&Snapshot>,
        announce: &mut dyn FnMut(u64) -> Result<()>,
    ) -> Result<Option<Arc<Snapshot>>> {
        let next = change.applied_to(latest)?;
        announce(next.version()).map_err(before_commit)?;
        let actions = change.actions(latest)?;
        let has_won = self.follower(&next.table.root).publish(&next, || change.write(next.version(), &actions))?;
        if has_won {
            note_succession(&change.added, &change.removed);
            self.upkeep.after_commit(&next, &self.stores.lake);
        }
        Ok(has_won.then_some(next))
    }

    /// Takes back the auto compactions that alone would make a change of rows fail, and gives the table after that.
    fn make_way(&self, change: &Change, mut latest: Arc<Snapshot>) -> Result<Arc<Snapshot>> {
        let Some(base) = change.base.filter(|_| change.effect.changes_data && !change.removed.is_empty()) else {
            return Ok(latest);
        };
        let follower = self.follower(&base.table.root);
        for _ in 0..MOST_RACES {
            if base.version() == latest.version() || change.check_conflicts(base, &latest).is_err() {
                break;
            }
            // A VACUUM may be about to delete the small files. Waiting for it would hold up every other writer.
            let Some(_vacuuming) = follower.vacuuming.try_lock() else { break };
            let Some(earlier) = latest.without_merges_of(&change.removed)? else { break };
            let Some(undoing) = Change::of(&earlier, Uuid::new_v4())? else { break };
            if let Some(undone) = self.try_commit(&undoing, Some(&latest), &mut |_| Ok(()))? {
                return Ok(undone);
            }
            latest = self.latest(&base.table.root, Duration::ZERO)?.unwrap_or(latest);
        }
        Ok(latest)
    }
}

impl<'a> Change<'a> {
    /// What is pending in a snapshot, with all its new files stored. Blocks.
    fn of(snapshot: &'a Snapshot, transaction: Uuid) -> Result<Option<Self>> {
        let Some(pending) = &snapshot.pending else { return Ok(None) };
        let base = pending.base.as_deref();
        let (added, removed) = match base {
            Some(base) => snapshot.difference(base),
            None => (snapshot.reader.files.to_vec(), Vec::new()),
        };
        let added = if added.is_empty() { added } else { settle(&snapshot.writer()?, &added)? };
        Ok(Some(Self { wanted: snapshot, base, effect: &pending.effect, added, removed, transaction }))
    }

    /// Returns false if the race is lost. Unless it surely is, or the put surely failed, the new files are the log's.
    fn write(&self, version: u64, actions: &[Json]) -> Result<bool> {
        let written = self.wanted.table.log().write(version, actions);
        let claims = self.added.iter().chain(&self.effect.change_files).flat_map(|file| &file.claims);
        let claims = claims.chain(&self.effect.claims);
        match &written {
            Ok(true) => claims.for_each(|claim| claim.release()),
            Err(error) if error.state == SqlState::TRANSACTION_RESOLUTION_UNKNOWN => {
                claims.for_each(|claim| claim.leave_in_doubt());
            }
            _ => {}
        }
        written
    }

    fn alters_header(&self) -> bool {
        self.base.is_none_or(|base| !same_header(base, self.wanted))
    }

    fn is_blind_append(&self) -> bool {
        self.effect.reads.is_empty() && self.removed.is_empty()
    }

    /// The snapshot that follows `latest`, unless something that has happened since the base conflicts.
    fn applied_to(&self, latest: Option<&Snapshot>) -> Result<Arc<Snapshot>> {
        let wanted = self.wanted;
        let (base, latest) = match (self.base, latest) {
            (None, None) => {
                let contents = Contents { files: self.added.clone(), ..wanted.contents() };
                return Ok(Snapshot::new(&wanted.table, contents, Lineage::default(), None));
            }
            (None, Some(_)) => return Err(conflict("Another table has been created in the same place.")),
            (Some(base), Some(latest)) if base.table_id() == latest.table_id() => (base, latest),
            (Some(_), _) => return Err(conflict("The table has been deleted.")),
        };
        let lineage = latest.lineage.next(self.effect.changes_data, self.is_blind_append());
        self.check_conflicts(base, latest)?;
        let removed: FxHashSet<_> = self.removed.iter().map(|file| file.add.key()).collect();
        let mut files = latest.reader.files.to_vec();
        files.retain(|file| removed.is_empty() || !removed.contains(&file.add.key()));
        if files.len() + removed.len() != latest.reader.files.len() {
            return Err(conflict("Another transaction has rewritten a file that this one changes."));
        }
        let mut contents = Contents { files, ..latest.contents() }.like(wanted)?;
        contents.files.extend(self.added.iter().cloned());
        // A file that has only gained a deletion vector goes back to its place.
        contents.files.sort_by_key(|file| file.add.modification_time);
        Ok(Snapshot::new(&latest.table, contents, lineage, None))
    }

    fn check_conflicts(&self, base: &Snapshot, latest: &Snapshot) -> Result<()> {
        if !same_header(base, latest) || latest.version() < base.version() {
            return Err(conflict("Another transaction has changed the table's definition."));
        }
        let marks = &self.effect.marks;
        if !marks.is_empty() && marks.clash(&*base.marks()?, &*latest.marks()?) {
            return Err(conflict("Another transaction has loaded one of the same files, or emptied the table."));
        }
        let reads_rows = !self.effect.reads.is_empty() && self.effect.changes_data;
        // Rows that were appended meanwhile count as coming later, unless they would escape a new definition.
        let last_conflict = if self.alters_header() || (reads_rows && base.header.properties().is_serializable()) {
            latest.lineage.rows_changed
        } else if reads_rows {
            latest.lineage.rows_rewritten
        } else {
            0
        };
        let touches_reads = || {
            let (added, removed) = latest.difference(base);
            self.effect.reads.may_include(&latest.reader.with_files([added, removed].concat().into()))
        };
        if last_conflict > base.version() && (self.alters_header() || touches_reads()) {
            return Err(conflict("Another transaction has changed the table's rows."));
        }
        Ok(())
    }

    fn actions(&self, latest: Option<&Snapshot>) -> Result<Vec<Json>> {
        let (header, now, changes_data) = (&self.wanted.header, now_millis(), self.effect.changes_data);
        let mut actions = vec![json!({ "commitInfo": self.info(latest, now)? })];
        if self.base.is_none_or(|base| base.header.protocol != header.protocol) {
            actions.push(json!({ "protocol": header.protocol }));
        }
        if self.base.is_none_or(|base| base.header.metadata != header.metadata) {
            actions.push(json!({ "metaData": header.metadata }));
        }
        actions.extend(self.effect.marks.actions());
        let [old_keys, keys] = [self.base.unwrap_or(self.wanted), self.wanted].map(partition_keys);
        actions.extend(self.removed.iter().map(|file| file.add.removing(&old_keys, changes_data, now)));
        actions.extend(self.added.iter().map(|file| file.add.adding(&keys, changes_data)));
        actions.extend(self.effect.change_files.iter().map(|file| file.add.feeding(&keys)));
        Ok(actions)
    }

    fn info(&self, latest: Option<&Snapshot>, now: i64) -> Result<Json> {
        let header = &self.wanted.header;
        let isolation = match self.effect.changes_data {
            false => "SnapshotIsolation",
            true if header.properties().is_serializable() => "Serializable",
            true => "WriteSerializable",
        };
        let bytes = |files: &Files| files.iter().map(|file| file.add.size).sum::<u64>().to_string();
        let mut info = json!({
            "timestamp": now, "operation": self.effect.operation, "operationParameters": {},
            "operationMetrics": {
                "numAddedFiles": self.added.len().to_string(), "numAddedBytes": bytes(&self.added),
                "numRemovedFiles": self.removed.len().to_string(), "numRemovedBytes": bytes(&self.removed),
            },
            "isolationLevel": isolation, "isBlindAppend": self.is_blind_append(),
            "engineInfo": concat!("Tarn/", env!("CARGO_PKG_VERSION")), "txnId": self.transaction.to_string(),
        });
        if self.effect.operation == "WRITE" && self.removed.is_empty() {
            info["operationParameters"]["mode"] = "Append".into();
        }
        if let Some(base) = self.base {
            info["readVersion"] = base.version().into();
        }
        if header.has_commit_timestamps() {
            let last = latest.map(|latest| latest.table.log().read(latest.version())).transpose()?.flatten();
            let last = last.and_then(|commit| commit.in_commit_timestamp());
            info["inCommitTimestamp"] = last.map_or(now, |last| now.max(last.saturating_add(1))).into();
        }
        Ok(info)
    }
}

impl Snapshot {
    /// The files that only this one has, and those that only `other` has.
    pub(super) fn difference(&self, other: &Self) -> (Files, Files) {
        let (own, other) = (&self.reader.files, &other.reader.files);
        // An append leaves all the earlier files in place, and so costs no hashing of them.
        let shared = own.iter().zip(other.iter()).take_while(|(own, other)| Arc::ptr_eq(own, other)).count();
        let without = |files: &[Arc<DataFile>], others: &[Arc<DataFile>]| {
            let others: FxHashSet<_> = others.iter().map(|file| file.add.key()).collect();
            files.iter().filter(|file| !others.contains(&file.add.key())).cloned().collect()
        };
        (without(&own[shared..], &other[shared..]), without(&other[shared..], &own[shared..]))
    }
}

fn same_header(a: &Snapshot, b: &Snapshot) -> bool {
    Arc::ptr_eq(&a.header, &b.header) || a.header == b.header
}

fn partition_keys(snapshot: &Snapshot) -> Vec<&str> {
    let columns = snapshot.layout.schema.columns.iter().filter(|column| column.is_partition);
    columns.map(|column| column.name.physical.as_str()).collect()
}

fn conflict(detail: &str) -> Error {
    Error::new(SqlState::SERIALIZATION_FAILURE, "could not serialize access due to concurrent update")
        .detail(detail)
        .hint("The transaction might succeed if retried.")
}
