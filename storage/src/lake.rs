//! Finds tables by name, and keeps their snapshots fresh.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tarn_types::Result;
use tokio::runtime::Handle;
use url::Url;

use crate::Snapshot;
use crate::cache::Cache;
use crate::delta::{LogState, Tip};
use crate::scan::Filler;
use crate::store::{Store, Variables, subfolder};

/// The schema of the tables that lie directly in the lake's folder.
const PUBLIC: &str = "public";

#[derive(Clone, Debug)]
pub struct LakeConfig {
    /// A folder, or an `s3://`, `az://` or `gs://` URL.
    pub location: String,
    pub cache: Option<CacheConfig>,
    /// Whether a cloud's metadata service may be asked for credentials.
    pub instance_credentials: bool,
}

#[derive(Clone, Debug)]
pub struct CacheConfig {
    pub dir: PathBuf,
    /// In bytes. The default is a share of the free space.
    pub size: Option<u64>,
}

/// The name of a schema or table to look for.
#[derive(Clone, Copy, Debug)]
pub struct TableName<'a> {
    pub name: &'a str,
    /// If not, a name with no exact match finds the one name that differs only in case.
    pub exact: bool,
}

/// The full name of a table, as the lake spells it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TablePath {
    pub schema: String,
    pub name: String,
}

/// A folder or bucket of Delta tables. Its methods block, so they are not for query workers or async tasks.
pub struct Lake {
    store: Arc<Store>,
    filler: Option<Arc<Filler>>,
    /// The tables that have been found, by folder.
    tables: Mutex<FxHashMap<Url, Arc<Table>>>,
}

#[derive(Default)]
struct Table {
    latest: Mutex<Option<Latest>>,
    /// Held while the log is replayed, so that statements which meet the same commit share the work.
    loading: Mutex<()>,
}

#[derive(Clone)]
struct Latest {
    snapshot: Arc<Snapshot>,
    tip: Tip,
    /// The snapshot has every commit that finished before this.
    as_of: Instant,
}

impl Lake {
    /// A remote store is not contacted until a table is looked up. `runtime` must be multi-threaded.
    pub fn open(config: LakeConfig, runtime: Handle) -> Result<Self> {
        let variables = std::env::vars_os();
        let variables =
            variables.filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        Self::open_with(config, &variables.collect(), runtime)
    }

    pub(crate) fn open_with(config: LakeConfig, variables: &Variables, runtime: Handle) -> Result<Self> {
        let store = Arc::new(Store::open(&config.location, variables, config.instance_credentials, runtime)?);
        let filler = config.cache.map(|cache| Filler::start(Cache::open(&cache.dir, cache.size)?)).transpose()?;
        Ok(Self { store, filler, tables: Mutex::default() })
    }

    /// A version of the table that has every commit which finished more than `max_staleness` ago.
    pub fn table(&self, schema: TableName, table: TableName, max_staleness: Duration) -> Result<Option<Arc<Snapshot>>> {
        if let Some(found) = self.table_in(schema.name, table, max_staleness)? {
            return Ok(Some(found));
        }
        // A missing table is most often sought in `public`, which needs no folder to exist.
        if schema.name == PUBLIC {
            return Ok(None);
        }
        match self.respell(self.store.root(), schema)? {
            Some(schema) => self.table_in(&schema, table, max_staleness),
            None => Ok(None),
        }
    }

    /// The names of all tables, in order. No log is read.
    pub fn tables(&self) -> Result<Vec<TablePath>> {
        let root = self.store.root();
        let mut tables = Vec::new();
        for outer in self.names_in(root)? {
            let folder = subfolder(root, &outer);
            if self.is_table(&folder)? {
                tables.push(TablePath { schema: PUBLIC.into(), name: outer });
                continue;
            }
            for name in self.names_in(&folder)? {
                if self.is_table(&subfolder(&folder, &name))? {
                    tables.push(TablePath { schema: outer.clone(), name });
                }
            }
        }
        tables.sort();
        tables.dedup();
        Ok(tables)
    }

    /// Waits until all that has been fetched is in the cache's files.
    pub fn flush(&self) {
        // Whoever waits for a download may be the one to drive it.
        let _runtime = self.store.runtime().enter();
        self.filler.iter().for_each(|filler| filler.flush());
    }

    fn table_in(&self, schema: &str, table: TableName, max_staleness: Duration) -> Result<Option<Arc<Snapshot>>> {
        let root = self.store.root();
        let own_folder = is_usable(schema).then(|| subfolder(root, schema));
        let parents: Vec<&Url> = (schema == PUBLIC).then_some(root).into_iter().chain(&own_folder).collect();
        let refresh = |parent, name: &str| {
            let path = || TablePath { schema: schema.to_owned(), name: name.to_owned() };
            self.refresh(&subfolder(parent, name), path, max_staleness)
        };
        for parent in parents.iter().filter(|_| is_usable(table.name)) {
            if let Some(found) = refresh(parent, table.name)? {
                return Ok(Some(found));
            }
        }
        for parent in &parents {
            if let Some(name) = self.respell(parent, table)? {
                return refresh(parent, &name);
            }
        }
        Ok(None)
    }

    /// The one folder in `parent` whose name differs from `wanted` only in case.
    fn respell(&self, parent: &Url, wanted: TableName) -> Result<Option<String>> {
        if wanted.exact {
            return Ok(None);
        }
        let (mut names, folded) = (self.names_in(parent)?, wanted.name.to_lowercase());
        names.retain(|name| name != wanted.name && name.to_lowercase() == folded);
        Ok(names.pop().filter(|_| names.is_empty()))
    }

    fn names_in(&self, folder: &Url) -> Result<Vec<String>> {
        Ok(self.store.folders(folder)?.into_iter().filter(|name| is_usable(name)).collect())
    }

    fn is_table(&self, folder: &Url) -> Result<bool> {
        Ok(!matches!(LogState::probe(&self.store, folder, None)?, LogState::Absent))
    }

    fn refresh(
        &self,
        folder: &Url,
        path: impl Fn() -> TablePath,
        max_staleness: Duration,
    ) -> Result<Option<Arc<Snapshot>>> {
        let began = Instant::now();
        let mut known = self.tables.lock().get(folder).and_then(|table| table.latest.lock().clone());
        loop {
            if let Some(known) = known.as_ref().filter(|known| known.is_fresh(began, max_staleness)) {
                return Ok(Some(Arc::clone(&known.snapshot)));
            }
            let as_of = Instant::now();
            let (tip, earlier) = match LogState::probe(&self.store, folder, known.as_ref().map(|known| &known.tip))? {
                LogState::Absent => {
                    self.tables.lock().remove(folder);
                    return Ok(None);
                }
                LogState::Unchanged => {
                    return Ok(known.map(|known| self.entry(folder).advance(Latest { as_of, ..known })));
                }
                LogState::Advanced(tip) => (tip, known.as_ref().map(|known| known.snapshot.as_ref())),
                LogState::New(tip) => (tip, None),
            };
            let table = self.entry(folder);
            let _loading = table.loading.lock();
            let latest = table.latest.lock().clone();
            if latest.as_ref().map(|latest| &latest.tip) != known.as_ref().map(|known| &known.tip) {
                known = latest;
                continue;
            }
            let snapshot = Snapshot::load(&self.store, self.filler.as_ref(), path(), folder, tip.version, earlier)?;
            let snapshot = Arc::new(snapshot);
            *table.latest.lock() = Some(Latest { snapshot: Arc::clone(&snapshot), tip, as_of });
            return Ok(Some(snapshot));
        }
    }

    fn entry(&self, folder: &Url) -> Arc<Table> {
        Arc::clone(self.tables.lock().entry(folder.clone()).or_default())
    }
}

impl Table {
    /// Notes that a snapshot was found to be the latest still, and returns it.
    fn advance(&self, confirmed: Latest) -> Arc<Snapshot> {
        if let Some(latest) = self.latest.lock().as_mut().filter(|latest| latest.tip == confirmed.tip) {
            latest.as_of = latest.as_of.max(confirmed.as_of);
        }
        confirmed.snapshot
    }
}

impl Latest {
    /// Whether it will do for a lookup that `began` then.
    fn is_fresh(&self, began: Instant, max_staleness: Duration) -> bool {
        self.as_of > began || began - self.as_of < max_staleness
    }
}

/// Whether a name can be a schema's or a table's: it is one path segment, and not that of a hidden or internal folder.
fn is_usable(name: &str) -> bool {
    let is_reserved = name.starts_with('.') || ["", "_delta_log", "_tarn"].contains(&name);
    !is_reserved && !name.contains(|c: char| c == '/' || c.is_control())
}
