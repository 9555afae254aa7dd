//! A table over time: keeping up with its log, changing it, committing, and looking after it.
//!
//! Every method here blocks, except those that only derive one [`Snapshot`] from another.

mod choice;
mod commit;
mod compaction;
mod convert;
mod edit;
mod health;
mod history;
mod listing;
mod load;
mod loads;
mod marks;
mod path_columns;
mod pending;
mod plain;
mod reads;
mod refresh;
mod upkeep;
mod vacuum;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tarn_types::{Error, Result, SqlState, TableDefinition};
use url::Url;

pub(crate) use commit::Outcome;
pub use edit::Edit;
pub use health::SmallFiles;
pub use history::{Detail, HistoryEntry};
pub use listing::{ListedFile, Listing};
pub(crate) use listing::{no_match, split_glob};
pub(crate) use load::Lineage;
pub use loads::{Candidate, LoadState, RejectedFile, rejected_fields};
pub(crate) use marks::Marks;
pub(crate) use path_columns::{PathColumn, PathOptions};
pub(crate) use pending::Pending;
pub use reads::Reads;
pub use vacuum::Vacuum;

use crate::delta::{Header, Log};
use crate::scan::Filler;
use crate::snapshot::Contents;
use crate::store::{Store, Stores, show, subfolder};
use crate::{Lake, Snapshot};

/// What the snapshots of a table share.
pub(crate) struct Table {
    pub store: Arc<Store>,
    pub filler: Option<Arc<Filler>>,
    pub root: Url,
    pub location: String,
    kind: Kind,
    /// The version of the last checkpoint that is known of, or under way.
    checkpointed: AtomicU64,
    merges: compaction::Merges,
    marks: marks::KnownMarks,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Delta,
    /// Its files stay in memory.
    Temporary,
    /// Files that no log describes, which can only be read.
    Plain,
}

/// The tables that this process knows.
pub(crate) struct Tables {
    pub stores: Stores,
    filler: Option<Arc<Filler>>,
    followed: Mutex<FxHashMap<Url, Arc<refresh::Follower>>>,
    upkeep: upkeep::Upkeep,
}

impl Table {
    pub fn has_log(&self) -> bool {
        self.kind == Kind::Delta
    }

    pub fn check_writable(&self) -> Result<()> {
        if self.kind == Kind::Plain {
            return Err(Error::unsupported("writing to files that are not a Delta table"));
        }
        Ok(())
    }

    /// Fails for a table that has no log, and so no past.
    fn check_log(&self, what: &str) -> Result<()> {
        if self.has_log() {
            return Ok(());
        }
        Err(Error::new(SqlState::WRONG_OBJECT_TYPE, format!("{what} needs a Delta table in the lake")))
    }

    fn log(&self) -> Log<'_> {
        Log::of(&self.store, &self.root)
    }
}

impl Tables {
    pub fn new(stores: Stores, filler: Option<Arc<Filler>>) -> Self {
        Self { stores, filler, followed: Mutex::default(), upkeep: upkeep::Upkeep::default() }
    }

    /// Waits for the checkpoints and compactions that are under way.
    pub fn flush(&self) {
        self.upkeep.wait();
    }

    pub fn table(&self, root: Url, kind: Kind) -> Result<Arc<Table>> {
        let is_temporary = kind == Kind::Temporary;
        Ok(Arc::new(Table {
            store: self.stores.of(&root)?,
            filler: self.filler.clone(),
            location: if is_temporary { String::new() } else { show(&root).trim_end_matches('/').to_owned() },
            root,
            kind,
            checkpointed: AtomicU64::new(0),
            merges: compaction::Merges::default(),
            marks: marks::KnownMarks::default(),
        }))
    }
}

impl Lake {
    /// The Delta table at a path or URL, with every commit that finished more than `max_staleness` ago.
    pub fn at(&self, location: &str, max_staleness: Duration) -> Result<Option<Arc<Snapshot>>> {
        self.tables.latest(&self.tables.stores.folder(location)?, max_staleness)
    }

    /// An empty table, which exists once it is committed. One with no location is temporary, and is never stored.
    pub fn draft(&self, location: Option<&str>, definition: &TableDefinition) -> Result<Arc<Snapshot>> {
        let table = match location {
            Some(location) => self.tables.table(self.tables.stores.folder(location)?, Kind::Delta)?,
            None => self.tables.table(subfolder(self.tables.stores.lake.root(), "_temporary"), Kind::Temporary)?,
        };
        let contents = Contents::empty(Header::create(&table.root, definition)?);
        Ok(Snapshot::new(&table, contents, Lineage::default(), table.has_log().then(Pending::creation)))
    }
}
