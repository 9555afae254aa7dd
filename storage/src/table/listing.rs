//! The files that a path, a folder or a glob names.

use glob::{MatchOptions, Pattern};
use object_store::ObjectMeta;
use tarn_types::{Error, Result, SqlState};
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

use crate::Lake;
use crate::delta::NULL_FOLDER;
use crate::store::{local_path, show, subfolder};

/// Files that a role may read, in the order of their names. Any of them may be left out.
#[derive(Clone, Debug)]
pub struct Listing {
    /// The path as it was written.
    pub(crate) glob: String,
    /// The part of it that has no wildcard.
    pub(crate) root: Url,
    pub files: Vec<ListedFile>,
}

#[derive(Clone, Debug)]
pub struct ListedFile {
    pub(crate) url: Url,
    /// Its path below the folder that was listed.
    pub name: String,
    pub size: u64,
    /// In milliseconds since 1970.
    pub modified: i64,
    /// With the size, tells one content from another. The time would not: a file can be replaced within a second.
    pub version: i64,
    /// From the folders named `key=value`, outermost first. NULL is the empty string, as in a log.
    pub(crate) partition_values: Vec<(String, String)>,
}

impl ListedFile {
    pub(crate) fn new(url: Url, name: String, object: &ObjectMeta) -> Self {
        let modified = object.last_modified.timestamp_millis();
        let tag = object.e_tag.as_ref().map_or(0, |tag| xxh3_64(tag.trim_matches('"').as_bytes()).cast_signed());
        let partition_values = name.split('/').rev().skip(1).filter_map(key_and_value).collect::<Vec<_>>();
        let partition_values = partition_values.into_iter().rev().collect();
        // A bucket's listing gives finer times than its reply about one file.
        let version = if object.e_tag.is_some() { tag } else { modified };
        Self { url, name, size: object.size, modified, version, partition_values }
    }

    /// Its whole path or URL.
    pub fn location(&self) -> String {
        show(&self.url)
    }
}

impl Listing {
    pub(crate) fn check_not_empty(&self) -> Result<()> {
        if self.files.is_empty() { Err(no_match(&self.glob)) } else { Ok(()) }
    }
}

impl Lake {
    /// Without a wildcard, `glob` is the one file, or else a folder of them. Blocks.
    pub(crate) fn list(&self, glob: &str) -> Result<Listing> {
        let (folder, pattern) = split_glob(glob);
        let root = self.tables.stores.folder(folder)?;
        let store = self.tables.stores.of(&root)?;
        let is_folder = local_path(&root).is_some_and(|path| path.is_dir());
        if pattern.is_empty()
            && !is_folder
            && let Some(found) = store.head(&as_file(root.clone()))?
        {
            let name = found.location.filename().unwrap_or_default().to_owned();
            let files = vec![ListedFile::new(as_file(root.clone()), name, &found)];
            return Ok(Listing { glob: glob.to_owned(), root, files });
        }
        let matcher = Pattern::new(if pattern.is_empty() { "**/*" } else { pattern })
            .map_err(|error| Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("invalid glob: {}", error.msg)))?;
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let (depth, mut found) = (store.path(&root)?.parts_count(), store.files_under(&root)?);
        found.sort_by(|a, b| a.location.cmp(&b.location));
        let matching = found.iter().filter_map(|object| {
            let names: Vec<&str> = object.location.as_ref().split('/').skip(depth).collect();
            // Writers keep their markers, checksums and unfinished work under such names.
            let is_hidden = names.iter().any(|name| name.starts_with(['_', '.']) && !name.contains('='));
            let is_data = !names.is_empty() && !is_hidden && (object.size > 0 || !pattern.is_empty());
            let name = names.join("/");
            (is_data && matcher.matches_with(&name, options)).then(|| {
                let url = names.iter().fold(root.clone(), |folder, name| subfolder(&folder, name));
                ListedFile::new(as_file(url), name, object)
            })
        });
        Ok(Listing { glob: glob.to_owned(), files: matching.collect(), root })
    }
}

pub(crate) fn no_match(glob: &str) -> Error {
    Error::new(SqlState::UNDEFINED_FILE, format!("no file matches \"{glob}\""))
}

/// The part of a glob that has no wildcard, and the rest.
pub(crate) fn split_glob(glob: &str) -> (&str, &str) {
    let Some(wildcard) = glob.find(['*', '?', '[']) else { return (glob, "") };
    glob.split_at(glob[..wildcard].rfind('/').map_or(0, |slash| slash + 1))
}

fn as_file(mut folder: Url) -> Url {
    let path = folder.path().trim_end_matches('/').to_owned();
    folder.set_path(&path);
    folder
}

/// Reads the name of a partition's folder.
fn key_and_value(folder: &str) -> Option<(String, String)> {
    let unescape = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (key, value) = folder.split_once('=')?;
    Some((unescape(key), if value == NULL_FOLDER { String::new() } else { unescape(value) }))
}
