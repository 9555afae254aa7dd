//! What a transaction has changed, and which versions of the catalog and of tables it sees.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use tarn_types::{Declared, Error, FileOptions, Privileges, Result, SqlState};

use super::access::{Actor, SUPERUSER};
use super::create::OnCommit;
use super::discovery::Discovered;
use super::folders::NewFolders;
use super::lookup::TableHandle;
use super::object::{Body, CREATED_OIDS, Object, Oid, TEMPORARY_OIDS, TableFormat, is_temporary};
use super::state::State;
use crate::{Lake, Snapshot};

/// How late a role may notice what another server has revoked, whatever staleness its session asks for.
const REVOCATION_DELAY: Duration = Duration::from_secs(10);

/// The session's settings that decide what a statement sees and may do.
#[derive(Clone, Debug, Default)]
pub struct StatementOptions {
    pub actor: Actor,
    pub search_path: Vec<String>,
    pub max_staleness: Duration,
    pub repeatable_read: bool,
    pub read_only: bool,
}

/// A session's temporary tables and views, which one transaction hands to the next.
#[derive(Clone, Default)]
pub struct Temporaries {
    pub(super) objects: Arc<State>,
    pub(super) tables: Arc<BTreeMap<Oid, (Arc<Snapshot>, OnCommit)>>,
    /// The discovered tables that the session has met. A temporary view may name one without the lake being written.
    pub(super) discovered: Arc<Mutex<FxHashMap<Oid, Discovered>>>,
}

/// The changes of one transaction. A clone is a savepoint, and dropping every clone is a rollback.
///
/// Methods that return a `Result` may block. After an error, go on from a savepoint or not at all.
#[derive(Clone)]
pub struct Transaction {
    pub(super) lake: Arc<Lake>,
    pub(super) options: StatementOptions,
    /// The committed catalog, as last seen.
    pub(super) base: Arc<State>,
    /// `base` with this transaction's changes.
    pub(super) catalog: Arc<State>,
    /// The objects in which the two may differ.
    pub(super) changed: BTreeSet<Oid>,
    /// Whether `base` has been refreshed for the current statement.
    is_fresh: bool,
    pub(super) temporaries: Temporaries,
    pub(super) changed_temporaries: bool,
    pub(super) created: BTreeMap<Oid, Arc<Snapshot>>,
    /// The one existing table that has been written.
    pub(super) written: Option<TableHandle>,
    /// The versions that have been read, by location. A return to a savepoint keeps them.
    pins: Arc<Mutex<FxHashMap<String, Arc<Snapshot>>>>,
    pub(super) new_folders: Arc<NewFolders>,
}

impl Lake {
    /// Starts a transaction. Does not block.
    pub fn begin(self: &Arc<Self>, temporaries: Temporaries) -> Transaction {
        let base = self.catalog.last_seen();
        Transaction {
            lake: Arc::clone(self),
            options: StatementOptions::default(),
            catalog: Arc::clone(&base),
            base,
            changed: BTreeSet::new(),
            is_fresh: false,
            temporaries,
            changed_temporaries: false,
            created: BTreeMap::new(),
            written: None,
            pins: Arc::default(),
            new_folders: Arc::new(NewFolders::new(self)),
        }
    }
}

impl Transaction {
    /// From here on the latest catalog is seen, and under READ COMMITTED the latest version of each unwritten table.
    pub fn start_statement(&mut self, options: StatementOptions) {
        if !options.repeatable_read {
            self.pins = Arc::default();
        }
        (self.options, self.is_fresh) = (options, false);
    }

    /// Whether a commit has anything to do.
    pub fn has_changes(&self) -> bool {
        self.changed_temporaries || !self.changed.is_empty() || self.written.is_some()
    }

    /// The one existing table that has been written.
    pub fn written_table(&self) -> Option<Oid> {
        self.written.as_ref().map(|table| table.oid)
    }

    /// Refuses a `command` in a read-only transaction.
    pub fn check_not_read_only(&self, command: &str) -> Result<()> {
        if self.options.read_only {
            let message = format!("cannot execute {command} in a read-only transaction");
            return Err(Error::new(SqlState::READ_ONLY_SQL_TRANSACTION, message));
        }
        Ok(())
    }

    /// Whether this transaction may write to `table`. Ask before doing the work of a `command`.
    pub fn check_can_write(&self, table: &TableHandle, command: &str) -> Result<()> {
        if !table.is_temporary() {
            self.check_not_read_only(command)?;
        }
        self.check_may_change_files(table)?;
        self.check_one_table(table)
    }

    /// Refuses a table that was attached under a grant that allows only reading.
    pub fn check_may_change_files(&self, table: &TableHandle) -> Result<()> {
        self.require_owners_files(table.oid, Privileges::WRITE_FILES)
    }

    fn check_one_table(&self, table: &TableHandle) -> Result<()> {
        let Some(written) = &self.written else { return Ok(()) };
        if table.is_temporary() || self.created_at(table.location()).is_some() || written.location() == table.location()
        {
            return Ok(());
        }
        Err(Error::unsupported("writing to two existing tables in one transaction")
            .detail(format!(
                "The transaction has written to \"{}\", and Delta Lake cannot commit to \"{}\" with it atomically.",
                written.name, table.name
            ))
            .hint("Commit first. Statements that are sent together form one transaction."))
    }

    /// Makes `snapshot`, which derives from the handle's, the table's state for the rest of the transaction.
    pub fn write(&mut self, table: &TableHandle, snapshot: Arc<Snapshot>) -> Result<()> {
        self.check_one_table(table)?;
        if table.is_temporary() {
            Arc::make_mut(&mut self.temporaries.tables).entry(table.oid).and_modify(|table| table.0 = snapshot);
            self.changed_temporaries = true;
        } else if let Some(oid) = self.created_at(table.location()) {
            self.created.insert(oid, snapshot);
        } else if snapshot.has_changes() {
            self.written = Some(TableHandle { snapshot, ..table.clone() });
        }
        Ok(())
    }

    pub(super) fn created_at(&self, location: &str) -> Option<Oid> {
        self.created.iter().find(|(_, snapshot)| snapshot.location() == location).map(|(&oid, _)| oid)
    }

    /// The version of the Delta table at `location` that this statement sees.
    pub(super) fn delta_table(&self, location: &str) -> Result<Option<Arc<Snapshot>>> {
        let mut own = self.written.iter().map(|table| &table.snapshot).chain(self.created.values());
        match own.find(|snapshot| snapshot.location() == location) {
            Some(snapshot) => Ok(Some(Arc::clone(snapshot))),
            None => self.pinned(location, || self.lake.at(location, self.options.max_staleness)),
        }
    }

    pub(super) fn table_at(
        &self,
        format: TableFormat,
        location: &str,
        options: &FileOptions,
    ) -> Result<Option<Arc<Snapshot>>> {
        if format == TableFormat::Delta {
            return self.delta_table(location);
        }
        self.pinned(&format!("{format:?} {options:?} {location}"), || {
            let listing = self.lake.list(location)?;
            // A table with declared columns can wait for its first file.
            if options.declared != Declared::Columns {
                listing.check_not_empty()?;
            }
            self.lake.plain(format, &listing, options, None).map(Some)
        })
    }

    fn pinned(&self, key: &str, load: impl FnOnce() -> Result<Option<Arc<Snapshot>>>) -> Result<Option<Arc<Snapshot>>> {
        if let Some(pinned) = self.pins.lock().get(key) {
            return Ok(Some(Arc::clone(pinned)));
        }
        Ok(load()?.inspect(|snapshot| drop(self.pins.lock().insert(key.to_owned(), Arc::clone(snapshot)))))
    }

    /// Takes in what others have committed to the catalog, once in a statement.
    pub(super) fn refresh(&mut self) -> Result<()> {
        if !self.is_fresh {
            let limit = if self.role() == SUPERUSER { Duration::MAX } else { REVOCATION_DELAY };
            self.rebase(self.lake.catalog.refresh(&self.lake, self.options.max_staleness.min(limit))?)?;
            self.is_fresh = true;
        }
        Ok(())
    }

    pub(super) fn rebase(&mut self, latest: Arc<State>) -> Result<()> {
        if self.changed.is_empty() {
            self.catalog = Arc::clone(&latest);
        } else if !Arc::ptr_eq(&latest, &self.base) {
            let merged = latest.merged(&self.base, &self.catalog, &self.changed);
            self.catalog = Arc::new(merged.ok_or_else(super::conflict)?);
        }
        self.base = latest;
        Ok(())
    }

    /// Where an object and its children are kept.
    pub(super) fn state_of(&self, oid: Oid) -> &State {
        if is_temporary(oid) { &self.temporaries.objects } else { &self.catalog }
    }

    pub(super) fn object(&self, oid: Oid) -> Option<&Object> {
        self.state_of(oid).get(oid)
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = &Object> {
        self.catalog.objects().chain(self.temporaries.objects.objects())
    }

    pub(super) fn put(&mut self, object: Object) {
        self.state_to_change(object.oid).put(object);
    }

    pub(super) fn remove(&mut self, oid: Oid) {
        self.state_to_change(oid).remove(oid);
    }

    /// Changes a recorded object.
    pub(super) fn update(&mut self, oid: Oid, change: impl FnOnce(&mut Object)) {
        if let Some(mut object) = self.object(oid).cloned() {
            change(&mut object);
            if self.object(oid) != Some(&object) {
                self.put(object);
            }
        }
    }

    fn state_to_change(&mut self, oid: Oid) -> &mut State {
        if is_temporary(oid) {
            self.changed_temporaries = true;
            return Arc::make_mut(&mut self.temporaries.objects);
        }
        self.changed.insert(oid);
        Arc::make_mut(&mut self.catalog)
    }

    /// Records a new child of `parent`.
    pub(super) fn add(&mut self, parent: Oid, name: &str, body: Body) -> Oid {
        let oid = self.unused_oid(parent);
        self.put(Object::named(oid, parent, name, body));
        oid
    }

    pub(super) fn unused_oid(&self, parent: Oid) -> Oid {
        loop {
            let oid = fastrand::u32(if is_temporary(parent) { TEMPORARY_OIDS } else { CREATED_OIDS });
            if self.object(oid).is_none() && self.base.get(oid).is_none() {
                return oid;
            }
        }
    }
}
