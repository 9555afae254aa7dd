//! The record of what COPY INTO has loaded into a table, as `txn` actions in the commits that add the rows.
//!
//! Every writer must carry those through its checkpoints, they need no table feature, and one without `lastUpdated`
//! never expires. An action's id names a file, and its version is the time of the load in milliseconds. None can be
//! deleted, so a file is forgotten by a negative version, which is the time of that.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value as Json, json};
use tarn_types::{Error, Result};

use super::Table;
use super::load::MOST_COMMITS_FOLLOWED;
use crate::Snapshot;
use crate::delta::now_millis;

/// Begins every id of the record, and is followed by the number of its format.
const FAMILY: &str = "tarn.copy.";
const FORMAT: &str = "tarn.copy.1.";
/// Followed by the location of a file that has been loaded.
pub(super) const LOADED: &str = "tarn.copy.1.loaded:";
/// Followed by the path, within the table's folder, of a file of rows that were set aside.
pub(super) const REJECTED: &str = "tarn.copy.1.rejected:";

/// Versions by id: a whole record, or changes to one.
#[derive(Clone, Default)]
pub(crate) struct Marks(BTreeMap<String, i64>);

/// The record as of the latest version for which it has been read.
#[derive(Default)]
pub(super) struct KnownMarks(Mutex<Option<(u64, Arc<Marks>)>>);

impl Marks {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn extend(&mut self, changes: &Self) {
        self.0.extend(changes.0.iter().map(|(id, version)| (id.clone(), *version)));
    }

    /// When it was set, unless it has been forgotten.
    pub(super) fn time(&self, id: &str) -> Option<i64> {
        self.0.get(id).copied().filter(|&version| version > 0)
    }

    /// The rest of each id that begins with `prefix`, and its version.
    pub(super) fn with_prefix(&self, prefix: &str) -> impl Iterator<Item = (&str, i64)> {
        self.0.iter().filter_map(move |(id, version)| Some((id.strip_prefix(prefix)?, *version)))
    }

    /// The changes that set these marks. Each differs from the one before, or a conflict could go unseen.
    pub(super) fn setting(&self, marks: impl Iterator<Item = (String, i64)>) -> Self {
        let later = |(id, time): (String, i64)| {
            let least = self.0.get(&id).map_or(0, |old| old.saturating_abs()).saturating_add(1);
            (id, time.max(least))
        };
        Self(marks.map(later).collect())
    }

    /// The changes after which the record has the same files as `wanted`.
    pub(super) fn becoming(&self, wanted: &Self) -> Self {
        let lacked = |own: &Self, other: &Self| -> Vec<String> {
            own.0.keys().filter(|id| own.time(id).is_some() && other.time(id).is_none()).cloned().collect()
        };
        let now = now_millis();
        let forgotten = lacked(self, wanted).into_iter().map(|id| (id, -now));
        Self(lacked(wanted, self).into_iter().map(|id| (id.clone(), wanted.0[&id])).chain(forgotten).collect())
    }

    /// Whether any mark that these changes touch differs between two records.
    pub(super) fn clash(&self, base: &Self, latest: &Self) -> bool {
        self.0.keys().any(|id| base.0.get(id) != latest.0.get(id))
    }

    pub(super) fn actions(&self) -> impl Iterator<Item = Json> {
        self.0.iter().map(|(id, version)| json!({"txn": {"appId": id, "version": version}}))
    }

    pub(super) fn check_format(&self) -> Result<()> {
        if self.0.keys().all(|id| id.starts_with(FORMAT)) {
            return Ok(());
        }
        Err(Error::unsupported("loading into a table whose record of loaded files a later version of Tarn wrote"))
    }

    /// Takes in actions, of which later ones supersede earlier ones.
    fn follow(&mut self, transactions: impl IntoIterator<Item = (String, i64)>) {
        self.0.extend(transactions.into_iter().filter(|(id, _)| id.starts_with(FAMILY)));
    }
}

impl Snapshot {
    /// The record, with the changes that are pending. Blocks, since it is read only when it is needed.
    pub(super) fn marks(&self) -> Result<Arc<Marks>> {
        if let Some(marks) = self.marks.get() {
            return Ok(Arc::clone(marks));
        }
        let marks = match &self.pending {
            None if self.table.has_log() => self.table.marks(self.version())?,
            None => Arc::default(),
            Some(pending) => {
                let mut marks = pending.base.as_ref().map_or(Ok(Arc::default()), |base| base.marks())?;
                if !pending.effect.marks.is_empty() {
                    Arc::make_mut(&mut marks).extend(&pending.effect.marks);
                }
                marks
            }
        };
        Ok(Arc::clone(self.marks.get_or_init(|| marks)))
    }
}

impl Table {
    fn marks(&self, version: u64) -> Result<Arc<Marks>> {
        let known = self.marks.0.lock().clone();
        let known = known.filter(|(from, _)| version.checked_sub(*from).is_some_and(|n| n <= MOST_COMMITS_FOLLOWED));
        let followed = known.and_then(|(from, mut marks)| {
            for version in from + 1..=version {
                let transactions = self.log().read(version).ok()??.transactions;
                if !transactions.is_empty() {
                    Arc::make_mut(&mut marks).follow(transactions);
                }
            }
            Some(marks)
        });
        let marks = match followed {
            Some(marks) => marks,
            None => {
                let mut marks = Marks::default();
                let newest_first = self.read_version(version, |it| it.transactions(&self.store))?;
                marks.follow(newest_first.into_iter().rev());
                Arc::new(marks)
            }
        };
        let mut known = self.marks.0.lock();
        if known.as_ref().is_none_or(|(latest, _)| *latest < version) {
            *known = Some((version, Arc::clone(&marks)));
        }
        Ok(marks)
    }
}
