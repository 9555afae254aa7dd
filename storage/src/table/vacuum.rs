//! Deletes the files in a table's folder that no version within the retention period needs.

use std::path::Path as LocalPath;
use std::time::{Duration, UNIX_EPOCH};

use object_store::path::Path;
use rustc_hash::FxHashSet;
use tarn_types::{Error, Result, SqlState};
use url::Url;

use super::loads::REJECTED_FOLDER;
use crate::delta::now_millis;
use crate::store::{is_absent, local_error, local_names, local_path, staged_for};
use crate::{Lake, Snapshot};

/// Other engines' readers and writers count on having this long.
const SAFE_RETENTION: Duration = Duration::from_hours(168);

#[derive(Clone, Copy, Debug)]
pub struct Vacuum {
    /// The default is the table's own period.
    pub retain: Option<Duration>,
    /// Whether to refuse a period that is too short to be safe.
    pub check_retention: bool,
    pub dry_run: bool,
}

/// A file's path within the table's folder, when it was written, in milliseconds, and its size.
type Listed = (String, i64, u64);

impl Lake {
    /// Returns the files that were deleted, or in a dry run would be, each with its size.
    pub fn vacuum(&self, table: &Snapshot, options: Vacuum) -> Result<Vec<(String, u64)>> {
        table.table.check_log("VACUUM")?;
        table.header.check_protocol()?;
        let cutoff = i128::from(now_millis()) - retention(table, options)?.as_millis() as i128;
        let (store, root) = (&table.table.store, &table.table.root);

        let follower = self.tables.follower(root);
        let _vacuuming = follower.vacuuming.lock();
        // In this order, a listed file is seen either as an open transaction's or as the latest version's.
        let mut doomed = list(table)?;
        let mut needed = store.claimed();
        let Some(latest) = self.tables.latest(root, Duration::ZERO)? else { return Ok(Vec::new()) };
        latest.header.check_protocol()?;
        for file in latest.reader.files.iter() {
            needed.extend(file.add.files(root)?);
        }
        for tombstone in latest.table.read_version(latest.version(), |it| it.tombstones(store))? {
            if tombstone.deletion_timestamp.is_some_and(|removed| i128::from(removed) > cutoff) {
                needed.extend(tombstone.files(root)?);
            }
        }
        if doomed.iter().any(|(name, ..)| name.starts_with(REJECTED_FOLDER)) {
            needed.extend(latest.rejected_files(cutoff)?);
        }
        let names = needed.iter().flat_map(|file| [within(root, file), really_within(root, file)]);
        let needed: FxHashSet<String> = names.flatten().collect();
        let is_needed = |name: &str| needed.contains(name) || staged_for(name).is_some_and(|it| needed.contains(it));
        doomed.retain(|(name, written, _)| i128::from(*written) <= cutoff && !is_needed(name));
        doomed.sort();

        if !options.dry_run {
            let folder = store.path(root)?;
            let paths = doomed.iter().filter_map(|(name, ..)| Path::parse(format!("{folder}/{name}")).ok());
            store.delete(root, paths.collect())?;
        }
        Ok(doomed.into_iter().map(|(name, _, size)| (format!("{}/{name}", table.location()), size)).collect())
    }
}

fn retention(table: &Snapshot, options: Vacuum) -> Result<Duration> {
    let own = table.header.properties().file_retention();
    let least = own.max(SAFE_RETENTION);
    match options.retain {
        Some(retain) if options.check_retention && retain < least => {
            let message = format!("cannot vacuum with a retention of less than {} hours", least.as_secs() / 3600);
            Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
                .detail("It could delete files that running queries read, or that other writers are about to commit.")
                .hint("If there are none, SET tarn.retention_check = off."))
        }
        Some(retain) => Ok(retain),
        None => Ok(if options.check_retention { least } else { own }),
    }
}

/// The files that may be the table's own: not those in hidden folders, in other tables, or behind symbolic links.
fn list(table: &Snapshot) -> Result<Vec<Listed>> {
    let (store, root) = (&table.table.store, &table.table.root);
    let mut files = Vec::new();
    if let Some(folder) = local_path(root) {
        walk(&folder, "", &mut files)?;
    } else {
        let depth = store.path(root)?.parts().count();
        files.extend(store.files_under(root)?.into_iter().map(|file| {
            let names: Vec<&str> = file.location.as_ref().split('/').skip(depth).collect();
            (names.join("/"), file.last_modified.timestamp_millis(), file.size)
        }));
    }
    let nested: FxHashSet<String> =
        files.iter().filter_map(|(name, ..)| Some(name.split_once("/_delta_log/")?.0.to_owned())).collect();
    let columns = table.layout.schema.columns.iter().filter(|column| column.is_partition);
    let partitions: Vec<String> = columns.map(|column| format!("{}=", column.name.physical)).collect();
    let is_hidden = |name: &str| {
        name.starts_with(['.', '_'])
            && !["_change_data", REJECTED_FOLDER].contains(&name)
            && !partitions.iter().any(|key| name.starts_with(key))
    };
    files.retain(|(name, ..)| {
        let is_nested = name.match_indices('/').any(|(end, _)| nested.contains(&name[..end]));
        !name.is_empty() && !is_nested && !name.split('/').any(is_hidden)
    });
    Ok(files)
}

fn walk(folder: &LocalPath, prefix: &str, files: &mut Vec<Listed>) -> Result<()> {
    for name in local_names(folder)? {
        tarn_types::interrupt::checkpoint();
        let path = folder.join(&name);
        let metadata = match path.symlink_metadata() {
            Err(error) if is_absent(&error) => continue,
            metadata => metadata.map_err(|error| local_error(&path, &error))?,
        };
        if metadata.is_dir() && name != "_delta_log" && !path.join("_delta_log").exists() {
            walk(&path, &format!("{prefix}{name}/"), files)?;
        } else if metadata.is_file() {
            let age = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
            files.push((format!("{prefix}{name}"), age.map_or(i64::MAX, |age| age.as_millis() as i64), metadata.len()));
        }
    }
    Ok(())
}

/// A local file's path within a folder, once links are followed. The log may reach it by another way than the listing.
fn really_within(folder: &Url, file: &Url) -> Option<String> {
    let [folder, file] = [folder, file].map(|url| local_path(url)?.canonicalize().ok());
    Some(file?.strip_prefix(folder?).ok()?.to_str()?.to_owned())
}

/// A file's path within a folder, whether or not it exists yet.
fn within(folder: &Url, file: &Url) -> Option<String> {
    let [folder, file] = [folder, file].map(|url| Path::from_url_path(url.path()).ok());
    let (folder, file) = (folder?, file?);
    Some(Path::from_iter(file.prefix_match(&folder)?).into())
}
