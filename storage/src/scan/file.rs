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
use crate::cache::Key;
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
    identity: Key,
    partition_values: Vec<(usize, Value)>,
    stats: OnceLock<FileStats>,
    pub(super) open: OnceLock<Arc<OpenFile>>,
}

/// The things that the cache holds for a file.
#[derive(Hash)]
pub(super) enum Item<'a> {
    Footer,
    LiveRows { deletion_vector: &'a str, offset: Option<i32> },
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
        Ok(Self {
            identity: key_of((DECODING_VERSION, &layout.table_id, url.as_str(), add.size, add.modification_time)),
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
            identity: self.identity,
            partition_values: self.partition_values.clone(),
            stats: OnceLock::new(),
            open: OnceLock::new(),
        }
    }

    /// The same bytes under another action, as when their deletion vector has changed.
    pub fn with_action(&self, add: AddAction) -> Result<Arc<Self>> {
        self.recast(&self.layout, add).map(Arc::new)
    }

    /// The same file in a table whose schema has changed.
    pub fn with_layout(&self, layout: &Arc<Layout>) -> Result<Arc<Self>> {
        self.recast(layout, self.add.clone()).map(Arc::new)
    }

    fn recast(&self, layout: &Arc<Layout>, add: AddAction) -> Result<Self> {
        Ok(Self { contents: self.contents.clone(), claims: self.claims.clone(), ..Self::new(layout, add)? })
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
        key_of((self.identity, item))
    }
}

pub(crate) fn key_of(parts: impl Hash) -> Key {
    let mut hasher = Xxh3::new();
    parts.hash(&mut hasher);
    hasher.digest128()
}
