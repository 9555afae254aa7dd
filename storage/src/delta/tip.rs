//! Finds the end of a table's log, and whether it has moved, without reading any of it.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use tarn_types::Result;
use url::Url;

use super::log::{commit_name, split_name};
use crate::store::{Store, is_absent, local_error, local_names, local_path, subfolder};

/// The file that ends a log: its last commit, or a checkpoint if that commit is gone.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tip {
    pub version: u64,
    name: String,
    stamp: Stamp,
}

/// Tells a file from an earlier one of the same name, as when a table is dropped and created again.
#[derive(Clone, Debug, PartialEq)]
enum Stamp {
    Local { inode: u64, size: u64, changed: (i64, i64) },
    Remote { e_tag: Option<String>, size: u64, modified: i64 },
}

/// How a log compares with a tip seen earlier.
pub(crate) enum LogState {
    /// The earlier tip is still there, and perhaps commits follow it.
    Continued(Tip),
    /// Nothing known about the log can be trusted.
    New(Tip),
    Absent,
}

impl Tip {
    /// The end of a log that has just been given its first commit, unless more has happened since. Blocks.
    pub fn first(store: &Store, table: &Url) -> Option<Self> {
        match LogState::probe(store, table, None) {
            Ok(LogState::New(tip)) if tip.version == 0 => Some(tip),
            _ => None,
        }
    }
}

impl LogState {
    /// Looks at the log of the table in the folder `table`. Blocks.
    pub fn probe(store: &Store, table: &Url, known: Option<&Tip>) -> Result<Self> {
        Self::probe_log(store, &subfolder(table, "_delta_log"), known)
    }

    /// Looks at any folder of numbered entries. Blocks.
    pub fn probe_log(store: &Store, log: &Url, known: Option<&Tip>) -> Result<Self> {
        match local_path(log) {
            Some(log) => probe_local(&log, known),
            None => probe_remote(store, log, known),
        }
    }
}

/// A folder cannot be listed from the middle, so a known log is followed by looking for one commit after another.
fn probe_local(log: &Path, known: Option<&Tip>) -> Result<LogState> {
    if let Some(known) = known {
        let (mut last, mut version) = (None, known.version.saturating_add(1));
        while let Some(stamp) = local_stamp(&log.join(commit_name(version)))?.filter(|_| version < u64::MAX) {
            last = Some(Tip { version, name: commit_name(version), stamp });
            version += 1;
        }
        // Clean-up removes old commits first. So if the known one is there afterwards, no later one was cleaned away.
        if local_stamp(&log.join(&known.name))?.as_ref() == Some(&known.stamp) {
            return Ok(LogState::Continued(last.unwrap_or_else(|| known.clone())));
        }
    }
    let last = local_names(log)?.into_iter().filter_map(|name| Some((rank(&name)?, name))).max();
    let Some(((version, _), name)) = last else { return Ok(LogState::Absent) };
    let Some(stamp) = local_stamp(&log.join(&name))? else { return Ok(LogState::Absent) };
    Ok(LogState::New(Tip { version, name, stamp }))
}

fn local_stamp(file: &Path) -> Result<Option<Stamp>> {
    match file.metadata() {
        Ok(meta) => {
            Ok(Some(Stamp::Local { inode: meta.ino(), size: meta.len(), changed: (meta.ctime(), meta.ctime_nsec()) }))
        }
        Err(error) if is_absent(&error) => Ok(None),
        Err(error) => Err(local_error(file, &error)),
    }
}

fn probe_remote(store: &Store, log: &Url, known: Option<&Tip>) -> Result<LogState> {
    let files = store.files_after(log, &format!("{:020}", known.map_or(0, |known| known.version)))?;
    let tips: Vec<Tip> = files
        .into_iter()
        .filter_map(|file| {
            let name = file.location.filename()?.to_owned();
            let modified = file.last_modified.timestamp_micros();
            let stamp = Stamp::Remote { e_tag: file.e_tag, size: file.size, modified };
            Some(Tip { version: rank(&name)?.0, name, stamp })
        })
        .collect();
    Ok(match (tips.iter().max_by_key(|tip| rank(&tip.name)), known) {
        (Some(last), Some(known)) if tips.contains(known) => LogState::Continued(last.clone()),
        (Some(last), _) => LogState::New(last.clone()),
        // A table that was created again may have fewer versions than before.
        (None, Some(_)) => probe_remote(store, log, None)?,
        (None, None) => LogState::Absent,
    })
}

/// Orders commits and checkpoints by version, with the commit last. Other files have no rank.
fn rank(name: &str) -> Option<(u64, bool)> {
    let (version, kind) = split_name(name)?;
    let is_checkpoint = kind.starts_with("checkpoint.") && (kind.ends_with(".parquet") || kind.ends_with(".json"));
    (kind == "json" || is_checkpoint).then_some((version, !is_checkpoint))
}
