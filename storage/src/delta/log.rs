//! The files of a table's log, by version. All of this blocks.

use bytes::Bytes;
use serde_json::Value as Json;
use tarn_types::{Error, Result, SqlState};
use url::Url;

use super::Commit;
use crate::store::{Store, show, subfolder};

pub(crate) struct Log<'a> {
    pub(super) store: &'a Store,
    pub(super) folder: Url,
}

impl<'a> Log<'a> {
    /// The log of the table in the folder `table`.
    pub fn of(store: &'a Store, table: &Url) -> Self {
        Self { store, folder: subfolder(table, "_delta_log") }
    }

    /// `None` if the commit has not been made, or has been cleaned away.
    pub fn read(&self, version: u64) -> Result<Option<Commit>> {
        let file = self.commit_file(version);
        let corrupt =
            |error| Error::new(SqlState::DATA_CORRUPTED, format!("corrupt Delta commit \"{}\": {error}", show(&file)));
        self.store.get(&file)?.map(|bytes| Commit::parse(&bytes).map_err(corrupt)).transpose()
    }

    /// Returns false if another writer has made that version.
    pub fn write(&self, version: u64, actions: &[Json]) -> Result<bool> {
        let lines: String = actions.iter().map(|action| action.to_string() + "\n").collect();
        self.store.put_if_absent(&self.commit_file(version), &Bytes::from(lines))
    }

    /// The commits that remain, oldest first, each with its file's time in milliseconds. The times always rise.
    pub fn commit_times(&self) -> Result<Vec<(u64, i64)>> {
        let files = self.store.files_after(&self.folder, "0")?;
        let mut commits: Vec<(u64, i64)> = (files.iter())
            .filter_map(|file| match split_name(file.location.filename()?)? {
                (version, "json") => Some((version, file.last_modified.timestamp_millis())),
                _ => None,
            })
            .collect();
        commits.sort_unstable();
        for index in 1..commits.len() {
            commits[index].1 = commits[index].1.max(commits[index - 1].1 + 1);
        }
        Ok(commits)
    }

    fn commit_file(&self, version: u64) -> Url {
        let mut file = self.folder.clone();
        file.set_path(&format!("{}{}", self.folder.path(), commit_name(version)));
        file
    }
}

pub(crate) fn commit_name(version: u64) -> String {
    format!("{version:020}.json")
}

/// The version in a log file's name, and what follows it.
pub(super) fn split_name(name: &str) -> Option<(u64, &str)> {
    let (version, kind) = name.split_once('.').filter(|(version, _)| version.len() == 20)?;
    Some((version.parse().ok()?, kind))
}
