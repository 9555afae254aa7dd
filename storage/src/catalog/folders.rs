//! The folders of managed tables: their names, and their removal.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tarn_types::Result;
use url::Url;

use super::create::Place;
use super::discovery::folder_location;
use super::format::{LogEntry, now};
use super::object::{Body, Oid};
use super::state::State;
use super::transaction::Transaction;
use crate::store::{before_commit, local_error, local_path, subfolder};
use crate::{Lake, Snapshot};

/// How long a dropped table's files stay, for its readers and for second thoughts.
const RETENTION: Duration = Duration::from_secs(7 * 24 * 3600);
/// A managed folder's name ends in a dash, this much of the lake's id, and random digits.
const MARK_DIGITS: usize = 8;
const RANDOM_DIGITS: usize = 16;
const LABEL_LIMIT: usize = 63;

/// The folders that a transaction has named. Those that it does not commit are removed when it ends.
pub(super) struct NewFolders {
    lake: Arc<Lake>,
    folders: Mutex<Vec<Url>>,
}

impl NewFolders {
    pub fn new(lake: &Arc<Lake>) -> Self {
        Self { lake: Arc::clone(lake), folders: Mutex::default() }
    }

    /// Takes out the folders of tables that are about to be committed.
    pub fn keep(&self, tables: &BTreeMap<Oid, Arc<Snapshot>>) -> Vec<Url> {
        let is_kept = |folder: &mut Url| tables.values().any(|table| table.location() == folder_location(folder));
        self.folders.lock().extract_if(.., is_kept).collect()
    }

    pub fn holds(&self, table: &Snapshot) -> bool {
        self.folders.lock().iter().any(|folder| table.location() == folder_location(folder))
    }

    pub fn extend(&self, folders: Vec<Url>) {
        self.folders.lock().extend(folders);
    }
}

impl Drop for NewFolders {
    fn drop(&mut self) {
        for folder in self.folders.get_mut().drain(..) {
            self.lake.in_background(move |lake| lake.remove_folder(&folder));
        }
    }
}

impl Transaction {
    /// A location that no table has ever had, and that discovery skips.
    pub(super) fn new_folder(&mut self, place: &Place) -> Result<String> {
        if self.base.lake_id.is_none() {
            let lake = Arc::clone(&self.lake);
            let _turn = lake.catalog.turn();
            lake.catalog.append(&lake, |_| Ok(LogEntry::new())).map_err(before_commit)?;
            self.rebase(lake.catalog.refresh(&lake, Duration::ZERO)?)?;
        }
        let mark = mark(&self.base).ok_or_else(super::conflict)?;
        let unique = |name: &str| format!("{}-{mark}{:016x}", label(name), uuid::Uuid::new_v4().as_u64_pair().1);
        let (root, schema) = (self.lake.store.root(), label(&place.schema));
        let mut parent = subfolder(root, &schema);
        // Inside another table's folder, the files would look like that table's litter to its engine's VACUUM.
        if !self.is_discoverable(&schema) || self.is_table(&parent)? {
            parent = subfolder(root, &format!("{schema}-{mark}{:016x}", 0));
        }
        let folder = subfolder(&parent, &unique(&place.name));
        let location = folder_location(&folder);
        self.new_folders.extend(vec![folder]);
        Ok(location)
    }
}

impl Lake {
    /// A location as the catalog stores it.
    pub(super) fn relative<'a>(&self, location: &'a str) -> &'a str {
        let inside = location.strip_prefix(&self.location);
        inside.and_then(|rest| rest.strip_prefix('/')).unwrap_or(location)
    }

    pub(super) fn absolute(&self, stored: &str) -> String {
        let is_absolute = stored.starts_with('/') || stored.starts_with("file:") || stored.contains("://");
        if is_absolute { stored.to_owned() } else { format!("{}/{stored}", self.location) }
    }

    /// Frees the memory that the tables which an entry drops have taken.
    pub(super) fn forget_dropped(&self, entry: &LogEntry) {
        for object in &entry.put {
            if let Body::Dropped { location, .. } = &object.body
                && let Ok(folder) = self.tables.stores.folder(&self.absolute(location))
            {
                self.tables.forget(&folder);
            }
        }
    }

    pub(super) fn remove_expired_later(self: &Arc<Self>) {
        if !self.expired(&self.catalog.last_seen(), now()).is_empty() {
            self.in_background(|lake| lake.remove_expired(now()));
        }
    }

    /// Removes the folders of tables that were dropped long enough before `time`, and then their records.
    pub(crate) fn remove_expired(&self, time: u64) -> Result<()> {
        let expired = self.expired(&*self.catalog.refresh(self, Duration::ZERO)?, time);
        if expired.is_empty() {
            return Ok(());
        }
        expired.iter().try_for_each(|(_, folder)| self.remove_folder(folder))?;
        let _turn = self.catalog.turn();
        self.catalog.append(self, |_| {
            let mut entry = LogEntry::new();
            entry.remove = expired.iter().map(|(oid, _)| *oid).collect();
            Ok(entry)
        })
    }

    /// Only a folder with this lake's mark is given, and not one that has been attached since it was dropped.
    fn expired(&self, state: &State, time: u64) -> Vec<(Oid, Url)> {
        let is_attached = |folder: &str| {
            state.objects().any(|it| matches!(&it.body, Body::Table { location, .. } if location.starts_with(folder)))
        };
        let due = state.objects().filter_map(|object| match &object.body {
            Body::Dropped { location, remove_after } if *remove_after <= time && !is_attached(location) => {
                let (schema, table) = location.split_once('/')?;
                let folder = subfolder(&subfolder(self.store.root(), schema), table);
                is_managed(table, state).then_some((object.oid, folder))
            }
            _ => None,
        });
        due.collect()
    }

    fn remove_folder(&self, folder: &Url) -> Result<()> {
        self.tables.forget(folder);
        let Some(local) = local_path(folder) else {
            let files = self.store.files_under(folder)?.into_iter().map(|file| file.location);
            return self.store.delete(folder, files.collect());
        };
        // This does not follow symbolic links.
        match std::fs::remove_dir_all(&local) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(local_error(&local, &error)),
            _ => Ok(()),
        }
    }

    fn in_background(self: &Arc<Self>, job: impl FnOnce(&Self) -> Result<()> + Send + 'static) {
        let lake = Arc::clone(self);
        self.store.runtime().spawn_blocking(move || {
            job(&lake).unwrap_or_else(|error| tracing::warn!("could not remove a table's folder: {error}"));
        });
    }
}

/// When the folder of a table that is dropped now may go.
pub(super) fn removal_time() -> u64 {
    now() + RETENTION.as_millis() as u64
}

/// Whether a folder's name has this lake's mark. A copy of the folder in another lake is an ordinary table there.
pub(super) fn is_managed(name: &str, state: &State) -> bool {
    let suffix = name.rsplit_once('-').map(|(_, suffix)| suffix).filter(|it| it.len() == MARK_DIGITS + RANDOM_DIGITS);
    suffix.zip(mark(state)).is_some_and(|(suffix, mark)| suffix.starts_with(mark))
}

fn mark(state: &State) -> Option<&str> {
    state.lake_id.as_ref()?.get(..MARK_DIGITS)
}

/// As much of a name as is safe in a path on any store.
fn label(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).take(LABEL_LIMIT).collect()
}
