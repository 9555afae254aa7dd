//! Lists schemas and relations without reading their logs.

use tarn_types::Result;
use url::Url;

use super::discovery::{Discovered, PUBLIC, folder_location};
use super::keys::KeyHandle;
use super::lookup::Entry;
use super::object::{Body, DISCOVERED_OIDS, Key, KeyKind, Object, Oid, ROOT, TEMPORARY_SCHEMA_OID};
use super::schemas::TEMPORARY_SCHEMA;
use super::transaction::Transaction;
use crate::delta::commit_name;
use crate::store::{local_path, subfolder};

/// How many requests to an object store a listing makes at once.
const REQUESTS_IN_FLIGHT: usize = 32;

/// The methods here see the catalog as it was last refreshed.
impl Transaction {
    /// A copy for reading, which has taken in what others have committed.
    pub fn refreshed(&mut self) -> Result<Self> {
        self.refresh()?;
        Ok(self.clone())
    }

    /// The search path as the session has set it.
    pub fn listed_path(&self) -> &[String] {
        &self.options.search_path
    }

    /// The schemas that have a record, and the temporary one if it holds anything.
    pub fn recorded_schemas(&self) -> Vec<(Oid, String)> {
        let recorded = self.catalog.children(ROOT).filter(|object| object.body == Body::Schema);
        let temporary = self.temporary_schema().map(|oid| (oid, TEMPORARY_SCHEMA.to_owned()));
        recorded.map(|schema| (schema.oid, schema.name().to_owned())).chain(temporary).collect()
    }

    pub fn temporary_schema(&self) -> Option<Oid> {
        self.temporaries.objects.objects().next().map(|_| TEMPORARY_SCHEMA_OID)
    }

    /// Whether an OID that has no record may still name something, which only [`Self::relations`] can find.
    pub fn may_be_discovered(&self, oid: Oid) -> bool {
        DISCOVERED_OIDS.contains(&oid) && self.object(oid).is_none()
    }

    /// Every table, view and index.
    pub fn relations(&self) -> Result<Vec<Entry>> {
        let mut entries: Vec<_> = self.objects().filter_map(|object| self.recorded(object)).collect();
        let root = self.lake.store.root();
        let (tables, others) = self.tables_and_others(root)?;
        let mut found: Vec<_> = tables.into_iter().map(|(name, folder)| (PUBLIC, name, folder)).collect();
        let at_root = found.len();
        for (schema, folder) in &others {
            for (name, folder) in self.tables_and_others(folder)?.0 {
                if schema != PUBLIC || !found[..at_root].iter().any(|(_, other, _)| *other == name) {
                    found.push((schema.as_str(), name, folder));
                }
            }
        }
        for (schema, name, folder) in found {
            if self.recorded_as(schema, &name).is_none() {
                entries.extend(self.unless_hidden(schema, &name, &folder)?.and_then(|oid| self.entry(oid)));
            }
        }
        Ok(entries)
    }

    /// The relation that has this OID, if it has a record or the session has met it.
    pub fn known_relation(&self, oid: Oid) -> Result<Option<Entry>> {
        Ok(match self.discovered(oid) {
            Some(table) => self.relation_named(&table.schema, &table.name)?.filter(|entry| entry.oid == oid),
            None => self.object(oid).and_then(|object| self.recorded(object)),
        })
    }

    /// The relation with exactly this name.
    pub fn relation_named(&self, schema: &str, name: &str) -> Result<Option<Entry>> {
        if let Some(object) = self.recorded_as(schema, name) {
            return Ok(self.recorded(object));
        }
        let can_exist = schema != TEMPORARY_SCHEMA && self.is_discoverable(name);
        for folder in self.folders_of(schema).iter().filter(|_| can_exist).map(|parent| subfolder(parent, name)) {
            if self.has_log(&folder) {
                return Ok(self.unless_hidden(schema, name, &folder)?.and_then(|oid| self.entry(oid)));
            }
        }
        Ok(None)
    }

    /// Every index and key constraint, with its table.
    pub fn all_keys(&self) -> Vec<(Oid, KeyHandle)> {
        let keys = self.objects().filter_map(|object| match &object.body {
            Body::Key { table, key } => {
                Some((*table, KeyHandle { oid: object.oid, name: object.name().to_owned(), key: key.clone() }))
            }
            _ => None,
        });
        keys.collect()
    }

    /// The comment on a schema, a view or an index. A table's is in its log.
    pub fn comment_of(&self, oid: Oid) -> Option<&str> {
        self.object(oid)?.comment.as_deref()
    }

    fn recorded_as(&self, schema: &str, name: &str) -> Option<&Object> {
        self.schema_oid(schema).and_then(|parent| self.state_of(parent).child(parent, name))
    }

    fn recorded(&self, object: &Object) -> Option<Entry> {
        let has_no_index = matches!(object.body, Body::Key { key: Key { kind: KeyKind::ForeignKey { .. }, .. }, .. });
        if has_no_index { None } else { self.entry(object.oid) }
    }

    /// Only its log tells whether a table is the one that was dropped from its folder.
    fn unless_hidden(&self, schema: &str, name: &str, folder: &Url) -> Result<Option<Oid>> {
        let location = folder_location(folder);
        if !self.catalog.hidden_at(self.lake.relative(&location)).is_empty() {
            return self.discover(schema, name);
        }
        Ok(Some(self.meet(Discovered { schema: schema.to_owned(), name: name.to_owned(), location })))
    }

    /// The folders in `parent` that are tables, and those that are not.
    fn tables_and_others(&self, parent: &Url) -> Result<(Folders, Folders)> {
        let names = self.names_in(parent)?.into_iter();
        let folders: Folders =
            names.map(|name| (subfolder(parent, &name), name)).map(|(url, name)| (name, url)).collect();
        if local_path(parent).is_some() {
            return Ok(folders.into_iter().partition(|(_, folder)| self.has_log(folder)));
        }
        // Asking an object store about each folder in each statement would take seconds.
        let known = &self.lake.listed_tables;
        let unknown: Vec<_> = folders.iter().map(|(_, url)| url).filter(|url| !known.lock().contains(*url)).collect();
        std::thread::scope(|scope| {
            for share in unknown.chunks(unknown.len().div_ceil(REQUESTS_IN_FLIGHT).max(1)) {
                scope.spawn(move || {
                    let tables: Vec<_> = share.iter().filter(|url| self.has_log(url)).map(|&url| url.clone()).collect();
                    known.lock().extend(tables);
                });
            }
        });
        let known = known.lock();
        Ok(folders.into_iter().partition(|(_, folder)| known.contains(folder)))
    }

    /// A folder that cannot be read counts as a table, whose error a query of it will show.
    fn has_log(&self, folder: &Url) -> bool {
        local_path(folder).is_some_and(|path| path.join("_delta_log").join(commit_name(0)).exists())
            || self.is_table(folder).unwrap_or(true)
    }
}

type Folders = Vec<(String, Url)>;
