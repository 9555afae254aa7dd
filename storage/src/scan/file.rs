//! A data file as the log describes it.

use std::hash::Hash;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use tarn_types::{Bounds, Error, Result, SqlState, Value};
use url::Url;
use xxhash_rust::xxh3::Xxh3;

use super::OpenFile;
use crate::cache::{Cache, Family, Key};
use crate::delta::{AddAction, FileStats, Header, Schema, partition_value};
use crate::store::{Claim, Store};

/// Part of every key. Raise it when a change to decoding makes the entries of earlier builds wrong.
const DECODING_VERSION: u32 = 1;

/// What the files of a table have in common. Versions share it for as long as the schema stands.
pub(crate) struct Layout {
    pub root: Url,
    pub table_id: String,
    pub schema: Schema,
    /// For each column, how many row groups have been measured. Estimates are out of date when it has grown.
    pub measurements: Box<[AtomicUsize]>,
}

impl Layout {
    pub fn new(header: &Header) -> Self {
        Self::of(header.root().clone(), header.metadata.id.clone(), header.schema())
    }

    pub fn of(root: Url, table_id: String, schema: Schema) -> Self {
        let measurements = schema.columns.iter().map(|_| AtomicUsize::new(0)).collect();
        Self { root, table_id, schema, measurements }
    }

    /// Where a path in the log points.
    pub fn url(&self, path: &str) -> Result<Url> {
        self.root.join(path).map_err(|error| {
            Error::new(SqlState::DATA_CORRUPTED, format!("invalid path \"{path}\" in the Delta log: {error}"))
        })
    }
}

/// Versions of a table share this, and all that has been learnt of the file, while its action and the schema stand.
pub(crate) struct DataFile {
    pub add: AddAction,
    pub url: Url,
    pub layout: Arc<Layout>,
    /// The whole file, if it is read from memory. It may not be in the store at all.
    pub contents: Option<Bytes>,
    /// On the file and its deletion vector, if they were stored for a transaction.
    pub claims: Vec<Arc<Claim>>,
    /// The cache's entries that follow from the file's bytes, and those that follow from its deletion vector too.
    of_bytes: Arc<Family>,
    of_deletions: Option<Arc<Family>>,
    partition_values: Vec<(usize, Value)>,
    stats: OnceLock<FileStats>,
    pub(super) open: OnceLock<Arc<OpenFile>>,
}

/// The things that the cache holds for a file.
#[derive(Hash)]
pub(super) enum Item {
    Footer,
    LiveRows,
    Chunk { group: usize, column: Key },
    Counts { column: Key },
    Sample { column: Key },
}

impl DataFile {
    pub fn new(layout: &Arc<Layout>, add: AddAction) -> Result<Self> {
        let schema = &layout.schema;
        let url = layout.url(&add.path)?;
        let mut partition_values = Vec::new();
        for (index, column) in schema.columns.iter().enumerate().filter(|(_, column)| column.is_partition) {
            let text = add.partition_value(&column.name.physical);
            partition_values.push((index, partition_value(&schema.fields[index], text)?));
        }
        let identity = key_of((DECODING_VERSION, &layout.table_id, url.as_str(), add.size, add.modification_time));
        let vector = add.deletion_vector.as_ref();
        Ok(Self {
            of_bytes: Family::new(identity),
            of_deletions: vector
                .map(|vector| Family::new(key_of((identity, &vector.path_or_inline_dv, vector.offset)))),
            add,
            url,
            layout: Arc::clone(layout),
            contents: None,
            claims: Vec::new(),
            partition_values,
            stats: OnceLock::new(),
            open: OnceLock::new(),
        })
    }

    /// The same file, read from `contents`, or without them from the store.
    pub fn holding(&self, contents: Option<Bytes>) -> Self {
        Self {
            add: self.add.clone(),
            url: self.url.clone(),
            layout: Arc::clone(&self.layout),
            contents,
            claims: self.claims.clone(),
            of_bytes: Arc::clone(&self.of_bytes),
            of_deletions: self.of_deletions.clone(),
            partition_values: self.partition_values.clone(),
            stats: OnceLock::new(),
            open: OnceLock::new(),
        }
    }

    /// The same bytes with another deletion vector, which is yet to be committed.
    pub fn with_action(&self, add: AddAction) -> Result<Arc<Self>> {
        let file = self.recast(&self.layout, add)?;
        file.of_deletions.iter().for_each(|family| family.set_kept(false));
        Ok(Arc::new(file))
    }

    /// The same file in a table whose schema has changed.
    pub fn with_layout(&self, layout: &Arc<Layout>) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { of_deletions: self.of_deletions.clone(), ..self.recast(layout, self.add.clone())? }))
    }

    fn recast(&self, layout: &Arc<Layout>, add: AddAction) -> Result<Self> {
        let mut file = Self { contents: self.contents.clone(), claims: self.claims.clone(), ..Self::new(layout, add)? };
        if file.of_bytes.id() == self.of_bytes.id() {
            file.of_bytes = Arc::clone(&self.of_bytes);
        }
        Ok(file)
    }

    /// The same file, read from the store, which has or is about to get the claimed file for it.
    pub fn claiming(&self, claim: Arc<Claim>) -> Arc<Self> {
        let mut file = self.holding(None);
        file.claims.push(claim);
        Arc::new(file)
    }

    pub(super) async fn read(&self, store: &Store, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        match &self.contents {
            Some(bytes) => {
                Ok(ranges.iter().map(|range| bytes.slice(range.start as usize..range.end as usize)).collect())
            }
            None => store.read(&self.url, ranges).await,
        }
    }

    /// `None` unless the table is partitioned by the column.
    pub fn partition_value(&self, column: usize) -> Option<&Value> {
        self.partition_values.iter().find(|(index, _)| *index == column).map(|(_, value)| value)
    }

    pub fn stats(&self) -> &FileStats {
        self.stats.get_or_init(|| FileStats::parse(self.add.stats.as_deref(), &self.layout.schema))
    }

    pub(super) fn bounds(&self, column: usize) -> Bounds {
        match self.partition_value(column) {
            Some(value) => Bounds::exactly(value),
            None => self.stats().bounds(column, &self.layout.schema.fields[column].ty),
        }
    }

    pub(super) fn key(&self, item: Item) -> Key {
        let family = match item {
            Item::Footer | Item::Chunk { .. } => &self.of_bytes,
            Item::LiveRows | Item::Counts { .. } | Item::Sample { .. } => {
                self.of_deletions.as_ref().unwrap_or(&self.of_bytes)
            }
        };
        family.key(key_of((family.id(), item)))
    }

    fn families(&self) -> impl Iterator<Item = &Arc<Family>> {
        self.of_deletions.iter().chain([&self.of_bytes])
    }

    /// Called before any of the file goes to the cache.
    pub(super) fn live_in(&self, cache: &Cache) {
        self.families().for_each(|family| family.live_in(cache));
    }

    /// Says whether the file is in its table. If not, the cache forgets it once nobody can read it any more.
    pub fn set_live(&self, is_live: bool) {
        self.families().for_each(|family| family.set_kept(is_live));
    }

    /// Notes that a commit has removed the file, or if its bytes `stay`, that it has replaced the deletion vector.
    pub fn retire(&self, bytes_stay: bool) {
        self.of_deletions.iter().for_each(|family| family.set_kept(false));
        self.of_bytes.set_kept(bytes_stay);
    }

    /// Whether no table or transaction has the file any more.
    pub(super) fn is_forsaken(&self) -> bool {
        self.of_bytes.is_doomed()
    }
}

pub(crate) fn key_of(parts: impl Hash) -> Key {
    let mut hasher = Xxh3::new();
    parts.hash(&mut hasher);
    hasher.digest128()
}
