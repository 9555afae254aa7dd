//! Finds the Delta tables that lie in the lake's folder, which need no record in the catalog.

use tarn_types::{Result, SqlState};
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

use super::folders::is_managed;
use super::object::{Body, DISCOVERED_OIDS, Object, Oid, Origin, TableFormat};
use super::transaction::Transaction;
use crate::delta::LogState;
use crate::store::{show, subfolder};

/// The schema of the tables that lie directly in the lake's folder.
pub(super) const PUBLIC: &str = "public";

/// The name of a schema or relation to look for.
#[derive(Clone, Copy, Debug)]
pub struct TableName<'a> {
    pub name: &'a str,
    /// If not, a name with no exact match finds the one name that differs only in case.
    pub exact: bool,
}

/// A table that is named after its folder.
#[derive(Clone, PartialEq)]
pub(super) struct Discovered {
    pub schema: String,
    pub name: String,
    pub location: String,
}

impl Transaction {
    /// The discovered table with exactly this name.
    pub(super) fn discover(&self, schema: &str, name: &str) -> Result<Option<Oid>> {
        for parent in self.folders_of(schema).iter().filter(|_| self.is_discoverable(name)) {
            let folder = subfolder(parent, name);
            let location = folder_location(&folder);
            // The table is nearly always about to be read, so loading it is the cheapest test.
            let delta_id = match self.delta_table(&location) {
                Ok(None) => continue,
                Ok(Some(snapshot)) => Some(snapshot.table_id().to_owned()),
                Err(_) if self.is_table(&folder)? => None,
                Err(error) => return Err(error),
            };
            let hidden = self.catalog.hidden_at(self.lake.relative(&location));
            if !hidden.iter().any(|id| delta_id.is_none() || *id == delta_id) {
                return Ok(Some(self.meet(Discovered { schema: schema.to_owned(), name: name.to_owned(), location })));
            }
        }
        Ok(None)
    }

    /// The names of the folders that may be tables of `schema`.
    pub(super) fn candidates(&self, schema: &str) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for folder in self.folders_of(schema) {
            names.extend(self.names_in(&folder)?);
        }
        names.sort();
        names.dedup();
        Ok(names)
    }

    pub(super) fn names_in(&self, folder: &Url) -> Result<Vec<String>> {
        Ok(self.lake.store.folders(folder)?.into_iter().filter(|name| self.is_discoverable(name)).collect())
    }

    pub(super) fn is_table(&self, folder: &Url) -> Result<bool> {
        Ok(!matches!(LogState::probe(&self.lake.store, folder, None)?, LogState::Absent))
    }

    pub(super) fn folders_of(&self, schema: &str) -> Vec<Url> {
        let root = self.lake.store.root();
        let own = self.is_discoverable(schema).then(|| subfolder(root, schema));
        (schema == PUBLIC).then(|| root.clone()).into_iter().chain(own).collect()
    }

    /// Whether a name is one path segment, and not that of a hidden, internal or managed folder.
    pub(super) fn is_discoverable(&self, name: &str) -> bool {
        let is_reserved = name.starts_with('.') || ["", "_delta_log", "_tarn"].contains(&name);
        !is_reserved && !name.contains(|c: char| c == '/' || c.is_control()) && !is_managed(name, &self.catalog)
    }

    /// Gives a discovered table its OID.
    pub(super) fn meet(&self, table: Discovered) -> Oid {
        let mut met = self.temporaries.discovered.lock();
        let is_free = |oid| self.catalog.get(oid).is_none() && met.get(&oid).is_none_or(|other| *other == table);
        let oid = hashed_oid(self.lake.relative(&table.location), is_free);
        met.insert(oid, table);
        oid
    }

    /// The discovered table that was given `oid`, unless it has a record.
    pub(super) fn discovered(&self, oid: Oid) -> Option<Discovered> {
        self.temporaries.discovered.lock().get(&oid).filter(|_| self.object(oid).is_none()).cloned()
    }

    /// Gives a discovered table a record, so that it can be changed or referred to. Other objects have one already.
    pub(super) fn adopt(&mut self, oid: Oid) {
        if let Some(Discovered { schema, name, location }) = self.discovered(oid) {
            let location = self.lake.relative(&location).to_owned();
            let body = Body::Table {
                origin: Origin::External,
                format: TableFormat::Delta,
                location,
                options: Default::default(),
            };
            let parent = self.adopt_schema(&schema);
            self.put(Object::named(oid, parent, &name, body));
        }
    }

    /// Keeps discovery from finding a table under the name that it is about to lose.
    pub(super) fn hide(&mut self, oid: Oid) -> Result<()> {
        let Some(Object { name: Some(name), parent, body: Body::Table { location, .. }, .. }) = self.object(oid) else {
            return Ok(());
        };
        let absolute = self.lake.absolute(location);
        let folders = self.folders_of(self.schema_name(*parent));
        if !folders.iter().any(|parent| folder_location(&subfolder(parent, name)) == absolute) {
            return Ok(());
        }
        let delta_id = match self.delta_table(&absolute) {
            Ok(None) => return Ok(()),
            Ok(Some(snapshot)) => Some(snapshot.table_id().to_owned()),
            Err(error) if [SqlState::FEATURE_NOT_SUPPORTED, SqlState::DATA_CORRUPTED].contains(&error.state) => None,
            Err(error) => return Err(error),
        };
        if !self.catalog.hidden_at(location).contains(&delta_id) {
            let body = Body::Hidden { location: location.clone(), delta_id };
            self.put(Object::unnamed(self.unused_oid(oid), body));
        }
        Ok(())
    }
}

/// The first OID that `is_free`, counting from the hash of a path.
pub(super) fn hashed_oid(path: &str, is_free: impl Fn(Oid) -> bool) -> Oid {
    let count = DISCOVERED_OIDS.end - DISCOVERED_OIDS.start;
    let mut offset = xxh3_64(path.as_bytes()) as Oid % count;
    while !is_free(DISCOVERED_OIDS.start + offset) {
        offset = (offset + 1) % count;
    }
    DISCOVERED_OIDS.start + offset
}

pub(super) fn folder_location(folder: &Url) -> String {
    show(folder).trim_end_matches('/').to_owned()
}
