//! Lists schemas and relations without reading their logs.

use std::path::Path;

use tarn_types::Result;
use url::Url;

use super::discovery::{Discovered, PUBLIC, folder_location};
use super::keys::KeyHandle;
use super::lookup::{Entry, Kind};
use super::object::{Body, DISCOVERED_OIDS, Key, KeyKind, Object, Oid, ROOT, TEMPORARY_SCHEMA_OID};
use super::schemas::TEMPORARY_SCHEMA;
use super::transaction::Transaction;
use crate::delta::commit_name;
use crate::store::{local_path, subfolder};

/// How many requests to an object store a listing makes at once.
const REQUESTS_IN_FLIGHT: usize = 32;

/// A folder's name and its location.
type Folder = (String, String);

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
        self.relations_called(None)
    }

    /// The same, or only those of one `name`, for which no schema's folder is listed.
    pub fn relations_called(&self, name: Option<&str>) -> Result<Vec<Entry>> {
        let is_wanted = |own: &str| name.is_none_or(|name| own == name);
        let objects = self.objects().filter(|object| is_wanted(object.name()));
        let mut entries: Vec<_> = objects.filter_map(|object| self.recorded(object)).collect();
        let root = self.lake.store.root();
        let (mut at_root, others) = self.tables_and_others(root)?;
        at_root.retain(|(name, _)| is_wanted(name));
        let mut add = |schema: &str, (name, location): Folder| {
            if self.recorded_as(schema, &name).is_none() {
                entries.extend(self.unless_hidden(schema, name, location)?);
            }
            Ok::<_, tarn_types::Error>(())
        };
        for (schema, _) in &others {
            let parent = subfolder(root, schema);
            let tables = match name {
                Some(name) => {
                    let folder = self.is_discoverable(name).then(|| subfolder(&parent, name));
                    Vec::from_iter(
                        folder.filter(|it| self.has_log(it)).map(|it| (name.to_owned(), folder_location(&it))),
                    )
                }
                None => self.tables_and_others(&parent)?.0,
            };
            let is_shadowed = |(name, _): &Folder| schema == PUBLIC && at_root.iter().any(|(other, _)| other == name);
            tables.into_iter().filter(|table| !is_shadowed(table)).try_for_each(|table| add(schema, table))?;
        }
        at_root.into_iter().try_for_each(|table| add(PUBLIC, table))?;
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
                return self.unless_hidden(schema, name.to_owned(), folder_location(&folder));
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
    fn unless_hidden(&self, schema: &str, name: String, location: String) -> Result<Option<Entry>> {
        let oid = match self.catalog.hidden_at(self.lake.relative(&location))[..] {
            [] => Some(self.meet(Discovered { schema: schema.to_owned(), name: name.clone(), location })),
            _ => self.discover(schema, &name)?,
        };
        Ok(oid.map(|oid| Entry { oid, schema: schema.to_owned(), name, kind: Kind::Table }))
    }

    /// The folders in `parent` that are tables, and those that are not.
    fn tables_and_others(&self, parent: &Url) -> Result<(Vec<Folder>, Vec<Folder>)> {
        let names = self.names_in(parent)?.into_iter();
        if local_path(parent).is_some() {
            // Most tables still have their first commit, and for those a URL would cost more than the look at it.
            let (place, first) = (folder_location(parent), commit_name(0));
            let is_table = |(name, location): &Folder| {
                Path::new(&format!("{location}/_delta_log/{first}")).exists() || self.has_log(&subfolder(parent, name))
            };
            return Ok(names.map(|name| (name.clone(), format!("{place}/{name}"))).partition(is_table));
        }
        // Asking an object store about each folder in each statement would take seconds.
        let folders: Vec<Folder> =
            names.map(|name| (name.clone(), folder_location(&subfolder(parent, &name)))).collect();
        let known = &self.lake.listed_tables;
        let unknown: Vec<_> = folders.iter().filter(|(_, location)| !known.lock().contains(location)).collect();
        std::thread::scope(|scope| {
            for share in unknown.chunks(unknown.len().div_ceil(REQUESTS_IN_FLIGHT).max(1)) {
                scope.spawn(move || {
                    for (_, location) in share.iter().filter(|(name, _)| self.has_log(&subfolder(parent, name))) {
                        known.lock().insert(location.clone());
                    }
                });
            }
        });
        let known = known.lock();
        Ok(folders.into_iter().partition(|(_, location)| known.contains(location)))
    }

    /// A folder that cannot be read counts as a table, whose error a query of it will show.
    fn has_log(&self, folder: &Url) -> bool {
        self.is_table(folder).unwrap_or(true)
    }
}
