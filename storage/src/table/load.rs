//! Builds the snapshot of a version: from an earlier one and the commits between, or else from a checkpoint.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::{FxHashMap, FxHashSet};
use tarn_types::{Error, Result, SqlState};

use super::Table;
use crate::Snapshot;
use crate::delta::{AddAction, Commit, Header, Version};
use crate::scan::DataFile;
use crate::snapshot::Contents;

/// Further behind than this, a checkpoint is the quicker way: the kernel reads many commits at once.
pub(super) const MOST_COMMITS_FOLLOWED: u64 = 64;

/// A version, and when things last happened that a writer which began earlier conflicts with.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lineage {
    pub version: u64,
    /// The last version that may have added or removed rows.
    pub rows_changed: u64,
    /// The last version that may have done so other than by a blind append.
    pub rows_rewritten: u64,
}

impl Lineage {
    pub(super) fn next(self, changes_data: bool, is_blind_append: bool) -> Self {
        let version = self.version + 1;
        Self {
            version,
            rows_changed: if changes_data { version } else { self.rows_changed },
            rows_rewritten: if changes_data && !is_blind_append { version } else { self.rows_rewritten },
        }
    }
}

impl Table {
    /// Reads something of any version from the log.
    pub(super) fn read_version<T>(&self, version: u64, read: impl Fn(Version) -> Result<T>) -> Result<T> {
        let attempt = || read(Version::load(&self.store, &self.root, version)?);
        match attempt() {
            // A clean-up may have deleted commits that had been listed. The checkpoint that it left stands for them.
            Err(error) if self.may_be_cleaned_away(&error) => attempt(),
            outcome => outcome,
        }
    }

    /// Whether a failure to read the log may be because its beginning is gone.
    pub(super) fn may_be_cleaned_away(&self, error: &Error) -> bool {
        [SqlState::DATA_CORRUPTED, SqlState::UNDEFINED_FILE].contains(&error.state)
            && matches!(self.log().read(0), Ok(None))
    }

    /// Loads any version. What `other`, another version of the table, has learnt of its files is carried over.
    pub(super) fn load(self: &Arc<Self>, version: u64, other: Option<&Snapshot>) -> Result<Arc<Snapshot>> {
        let (header, files) = self.read_version(version, |replayed| {
            self.checkpointed.fetch_max(replayed.checkpoint(), Relaxed);
            Ok((replayed.header()?, replayed.files(&self.store)?))
        })?;
        let mut contents = match other {
            Some(other) => Contents { files: Vec::new(), ..other.contents() }.under(header)?,
            None => Contents::empty(header),
        };
        let known = other.iter().filter(|other| Arc::ptr_eq(&other.layout, &contents.layout));
        let known: FxHashMap<&str, &Arc<DataFile>> =
            known.flat_map(|other| other.reader.files.iter()).map(|file| (file.add.path.as_str(), file)).collect();
        let file = |add: AddAction| match known.get(add.path.as_str()) {
            Some(&file) if file.add == add => Ok(Arc::clone(file)),
            _ => DataFile::new(&contents.layout, add).map(Arc::new),
        };
        contents.files = files.into_iter().map(file).collect::<Result<_>>()?;
        Ok(Snapshot::new(self, contents, Lineage { version, rows_changed: version, rows_rewritten: version }, None))
    }
}

impl Snapshot {
    /// A later version of the same log.
    pub(super) fn advance(&self, version: u64) -> Result<Arc<Self>> {
        // The kernel has the last word on a new protocol, and on whatever is amiss in a commit.
        let followed = (version - self.version() <= MOST_COMMITS_FOLLOWED).then(|| self.follow(version)).flatten();
        followed.map_or_else(|| self.table.load(version, Some(self)), Ok)
    }

    fn follow(&self, version: u64) -> Option<Arc<Self>> {
        let (mut contents, mut lineage) = (self.contents(), self.lineage);
        while lineage.version < version {
            let commit = self.table.log().read(lineage.version + 1).ok()?.filter(|commit| commit.protocol.is_none())?;
            lineage = lineage.next(commit.changes_data, commit.is_blind_append());
            contents = contents.after(commit).ok()?;
        }
        contents.files.sort_by_key(|file| file.add.modification_time);
        Some(Self::new(&self.table, contents, lineage, None))
    }
}

impl Contents {
    fn after(mut self, commit: Commit) -> Result<Self> {
        let Commit { metadata, added, removed, .. } = commit;
        let mut superseded: FxHashSet<_> = removed.iter().map(|remove| remove.key()).collect();
        superseded.extend(added.iter().map(AddAction::key));
        self.files.retain(|file| !superseded.contains(&file.add.key()));
        if let Some(metadata) = metadata {
            let new = Header::new(self.header.root(), &self.header.protocol, &metadata)?;
            self = self.under(new)?;
        }
        let mut seen = FxHashSet::default();
        for add in added.iter().filter(|add| seen.insert(add.key())) {
            self.files.push(Arc::new(DataFile::new(&self.layout, add.clone())?));
        }
        Ok(self)
    }
}
