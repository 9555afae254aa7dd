//! A lake: its store, its cache, its catalog and the tables that have been read.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use tarn_types::{Result, SqlState};
use tokio::runtime::Handle;

use crate::cache::{Cache, Fullness};
use crate::catalog::CatalogLog;
use crate::scan::Filler;
use crate::store::{Store, Stores, Variables, show};
use crate::table::Tables;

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

/// A folder or bucket of Delta tables. Its methods block, so they are not for query workers or async tasks.
pub struct Lake {
    pub(crate) store: Arc<Store>,
    filler: Option<Arc<Filler>>,
    pub(crate) tables: Arc<Tables>,
    pub(crate) catalog: CatalogLog,
    /// The folders in an object store that a listing has found to be tables.
    pub(crate) listed_tables: Mutex<FxHashSet<String>>,
    /// Its folder, with no final slash.
    pub(crate) location: String,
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
        let store = Store::open(&config.location, variables, config.instance_credentials, runtime)?;
        Self::over(Stores::new(store, variables, config.instance_credentials), config.cache)
    }

    pub(crate) fn over(stores: Stores, cache: Option<CacheConfig>) -> Result<Self> {
        let cache = match cache.map(|cache| Cache::open(&cache.dir, cache.size)) {
            Some(Err(error)) if error.state == SqlState::DISK_FULL => {
                tracing::warn!("{}; serving without a cache", error.message);
                None
            }
            cache => cache.transpose()?,
        };
        let filler = cache.map(Filler::start).transpose()?;
        let (store, tables) = (Arc::clone(&stores.lake), Arc::new(Tables::new(stores, filler.clone())));
        let location = show(store.root()).trim_end_matches('/').to_owned();
        Ok(Self { location, store, filler, tables, catalog: CatalogLog::default(), listed_tables: Mutex::default() })
    }

    pub fn cache_fullness(&self) -> Fullness {
        self.filler.as_ref().map(|filler| filler.cache.fullness()).unwrap_or_default()
    }

    /// Waits until all that has been fetched is in the cache's files, and checkpoints are written.
    pub fn flush(&self) {
        self.tables.flush();
        self.flush_cache();
    }

    /// Waits until all that has been fetched is in the cache's files.
    pub fn flush_cache(&self) {
        // Whoever waits for a download may be the one to drive it.
        let _runtime = self.store.runtime().enter();
        self.filler.iter().for_each(|filler| filler.flush());
    }
}
