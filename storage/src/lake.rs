//! Finds tables by name, and keeps their snapshots fresh.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tarn_types::Result;
use tokio::runtime::Handle;
use url::Url;

use crate::Snapshot;
use crate::cache::Cache;
use crate::delta::LogState;
use crate::scan::Filler;
use crate::store::{Store, Stores, Variables, subfolder};
use crate::table::Tables;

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
    pub(crate) store: Arc<Store>,
    filler: Option<Arc<Filler>>,
    pub(crate) tables: Tables,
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
        let stores = Stores::open(&config.location, variables, config.instance_credentials, runtime)?;
        let filler = config.cache.map(|cache| Filler::start(Cache::open(&cache.dir, cache.size)?)).transpose()?;
        Ok(Self { store: Arc::clone(&stores.lake), filler: filler.clone(), tables: Tables::new(stores, filler) })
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

    /// Waits until all that has been fetched is in the cache's files, and checkpoints are written.
    pub fn flush(&self) {
        self.tables.flush();
        // Whoever waits for a download may be the one to drive it.
        let _runtime = self.store.runtime().enter();
        self.filler.iter().for_each(|filler| filler.flush());
    }

    fn table_in(&self, schema: &str, table: TableName, max_staleness: Duration) -> Result<Option<Arc<Snapshot>>> {
        let root = self.store.root();
        let own_folder = is_usable(schema).then(|| subfolder(root, schema));
        let parents: Vec<&Url> = (schema == PUBLIC).then_some(root).into_iter().chain(&own_folder).collect();
        let refresh = |parent, name: &str| self.tables.latest(&subfolder(parent, name), max_staleness);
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
}

/// Whether a name can be a schema's or a table's: it is one path segment, and not that of a hidden or internal folder.
fn is_usable(name: &str) -> bool {
    let is_reserved = name.starts_with('.') || ["", "_delta_log", "_tarn"].contains(&name);
    !is_reserved && !name.contains(|c: char| c == '/' || c.is_control())
}
