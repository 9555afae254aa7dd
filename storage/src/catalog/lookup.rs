//! Turns names into relations.

use std::fmt;
use std::sync::Arc;

use tarn_types::{Error, FileOptions, Privileges, Result, SqlState, ViewDefinition};

use super::discovery::{TableName, folder_location};
use super::object::{Body, Oid, ROOT, TEMPORARY_SCHEMA_OID, TableFormat, is_temporary};
use super::schemas::TEMPORARY_SCHEMA;
use super::transaction::Transaction;
use crate::table::no_match;
use crate::{Collector, Listing, Snapshot};

/// The kinds of object that share the names of a schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Table,
    View,
    Index,
}

/// A relation that exists. A table's log may still be unreadable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub oid: Oid,
    pub schema: String,
    pub name: String,
    pub kind: Kind,
}

#[derive(Clone)]
pub enum Relation {
    Table(TableHandle),
    View(ViewHandle),
}

#[derive(Clone)]
pub struct TableHandle {
    pub oid: Oid,
    pub schema: String,
    pub name: String,
    /// With the transaction's changes so far.
    pub snapshot: Arc<Snapshot>,
}

#[derive(Clone, Debug)]
pub struct ViewHandle {
    pub oid: Oid,
    pub schema: String,
    pub name: String,
    pub definition: ViewDefinition,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Table => "table",
            Self::View => "view",
            Self::Index => "index",
        })
    }
}

impl Entry {
    /// Refuses a relation of another kind.
    pub fn expect(&self, kind: Kind) -> Result<()> {
        if self.kind == kind {
            return Ok(());
        }
        Err(Error::new(SqlState::WRONG_OBJECT_TYPE, format!("\"{}\" is not {}", self.name, kind.with_article())))
    }
}

impl Kind {
    pub(super) fn with_article(self) -> String {
        format!("{} {self}", if self == Self::Index { "an" } else { "a" })
    }
}

impl Relation {
    pub fn oid(&self) -> Oid {
        match self {
            Self::Table(table) => table.oid,
            Self::View(view) => view.oid,
        }
    }
}

impl TableHandle {
    pub fn is_temporary(&self) -> bool {
        is_temporary(self.oid)
    }

    pub(super) fn location(&self) -> &str {
        self.snapshot.location()
    }
}

impl Transaction {
    /// Finds a table or view, on the search path if no schema is given.
    pub fn relation(&mut self, schema: Option<TableName>, name: TableName) -> Result<Option<Relation>> {
        self.lookup(schema, name)?.map(|entry| self.open(entry)).transpose()
    }

    /// Finds what a view's name was bound to.
    pub fn relation_by_oid(&mut self, oid: Oid) -> Result<Option<Relation>> {
        self.refresh()?;
        let found = match self.discovered(oid) {
            Some(table) => self.discover(&table.schema, &table.name)?,
            None => Some(oid),
        };
        found.and_then(|oid| self.entry(oid)).map(|entry| self.open(entry)).transpose()
    }

    /// The table at a path or URL, which need have no name. Its OID is zero.
    pub fn files(&mut self, format: TableFormat, location: &str) -> Result<TableHandle> {
        self.files_as(self.role(), format, location, &FileOptions::default())
    }

    /// The same, if `role` may read them. Every path that a statement reads passes through here, or is listed.
    pub fn files_as(
        &mut self,
        role: Oid,
        format: TableFormat,
        location: &str,
        options: &FileOptions,
    ) -> Result<TableHandle> {
        let snapshot = self.snapshot_as(role, format, location, options)?;
        if snapshot.reader.text.as_ref().is_some_and(|text| text.file_count() == 0) {
            return Err(no_match(location));
        }
        Ok(TableHandle { oid: 0, schema: String::new(), name: location.to_owned(), snapshot })
    }

    /// As [`Self::files_as`], but with declared columns there need be no file yet.
    pub(super) fn snapshot_as(
        &mut self,
        role: Oid,
        format: TableFormat,
        location: &str,
        options: &FileOptions,
    ) -> Result<Arc<Snapshot>> {
        let spelled = match format {
            TableFormat::Delta => folder_location(&self.lake.tables.stores.folder(location)?),
            _ => location.to_owned(),
        };
        self.refresh_for(role)?;
        self.require_files(role, format, &spelled, Privileges::READ_FILES)?;
        self.table_at(format, &spelled, options)?
            .ok_or_else(|| Error::new(SqlState::UNDEFINED_FILE, format!("there is no Delta table at \"{location}\"")))
    }

    /// The plain files that a path, a folder or a glob names, if this transaction's role may read them.
    pub fn list_files(&mut self, glob: &str) -> Result<Listing> {
        self.refresh_for(self.role())?;
        self.require_files(self.role(), TableFormat::Parquet, glob, Privileges::READ_FILES)?;
        self.lake.list(glob)
    }

    /// The files that are left in a listing, as a table. With a `collector`, scans of text go on after a bad row.
    pub fn listed_files(
        &self,
        format: TableFormat,
        listing: &Listing,
        options: &FileOptions,
        collector: Option<Collector>,
    ) -> Result<TableHandle> {
        let snapshot = self.lake.plain(format, listing, options, collector)?;
        Ok(TableHandle { oid: 0, schema: String::new(), name: listing.glob.clone(), snapshot })
    }

    /// As [`Self::relation`], but also finds an index, or a table that cannot be read.
    pub fn lookup(&mut self, schema: Option<TableName>, name: TableName) -> Result<Option<Entry>> {
        self.refresh()?;
        let path = schema.map_or_else(|| self.search_path(), |schema| vec![schema.name.to_owned()]);
        let mut found = self.lookup_on(&path, name)?;
        if let Some(schema) = schema.filter(|_| found.is_none())
            && let Some(respelled) = self.schema(schema)?.filter(|found| found != schema.name)
        {
            found = self.lookup_on(&[respelled], name)?;
        }
        let found = found.and_then(|oid| self.entry(oid));
        let searched = match (&found, schema) {
            (Some(entry), _) => Some(entry.schema.clone()),
            (None, Some(schema)) if !self.may_use(schema.name) => self.schema(schema)?,
            (None, _) => None,
        };
        searched.map_or(Ok(()), |schema| self.require_in_schema(self.role(), &schema, Privileges::USAGE))?;
        Ok(found)
    }

    /// Temporary relations come first, unless the path gives them a place. Schemas that the role may not use are left out.
    pub fn search_path(&self) -> Vec<String> {
        let path = &self.options.search_path;
        let implied = Some(TEMPORARY_SCHEMA.to_owned()).filter(|schema| !path.contains(schema));
        implied.into_iter().chain(path.iter().filter(|schema| self.may_use(schema)).cloned()).collect()
    }

    fn lookup_on(&self, path: &[String], name: TableName) -> Result<Option<Oid>> {
        for schema in path {
            if let Some(oid) = self.find(schema, name.name)? {
                return Ok(Some(oid));
            }
        }
        for schema in path.iter().filter(|_| !name.exact) {
            if let [oid] = self.find_in_any_case(schema, name.name)?[..] {
                return Ok(Some(oid));
            }
        }
        Ok(None)
    }

    /// The relation with exactly this name. A record hides a folder of the same name.
    pub(super) fn find(&self, schema: &str, name: &str) -> Result<Option<Oid>> {
        match self.schema_oid(schema).and_then(|parent| self.state_of(parent).child(parent, name)) {
            Some(object) => Ok(Some(object.oid)),
            None if schema == TEMPORARY_SCHEMA => Ok(None),
            None => self.discover(schema, name),
        }
    }

    fn find_in_any_case(&self, schema: &str, name: &str) -> Result<Vec<Oid>> {
        let folded = name.to_lowercase();
        self.relations_in(schema, |other| other.to_lowercase() == folded)
    }

    /// The relations of a schema whose names are `wanted`.
    pub(super) fn relations_in(&self, schema: &str, wanted: impl Fn(&str) -> bool) -> Result<Vec<Oid>> {
        let recorded = self.schema_oid(schema).into_iter().flat_map(|parent| self.state_of(parent).children(parent));
        let mut names: Vec<String> = recorded.map(|object| object.name().to_owned()).collect();
        if schema != TEMPORARY_SCHEMA {
            names.extend(self.candidates(schema)?);
        }
        names.retain(|name| wanted(name));
        names.sort();
        names.dedup();
        names.iter().filter_map(|name| self.find(schema, name).transpose()).collect()
    }

    pub(super) fn schema_oid(&self, name: &str) -> Option<Oid> {
        match name {
            TEMPORARY_SCHEMA => Some(TEMPORARY_SCHEMA_OID),
            _ => self.catalog.child(ROOT, name).map(|schema| schema.oid),
        }
    }

    pub(super) fn schema_name(&self, oid: Oid) -> &str {
        self.catalog.get(oid).map_or(TEMPORARY_SCHEMA, |schema| schema.name())
    }

    pub(super) fn entry(&self, oid: Oid) -> Option<Entry> {
        let Some(object) = self.object(oid) else {
            let table = self.discovered(oid)?;
            return Some(Entry { oid, schema: table.schema, name: table.name, kind: Kind::Table });
        };
        let kind = match object.body {
            Body::Table { .. } => Kind::Table,
            Body::View(_) => Kind::View,
            Body::Key { .. } => Kind::Index,
            _ => return None,
        };
        Some(Entry { oid, schema: self.schema_name(object.parent).to_owned(), name: object.name().to_owned(), kind })
    }

    /// Reads a table's log, or a view's definition.
    pub fn open(&self, Entry { oid, schema, name, .. }: Entry) -> Result<Relation> {
        let (format, location, options) = match self.object(oid).map(|object| &object.body) {
            Some(Body::View(definition)) => {
                return Ok(Relation::View(ViewHandle { oid, schema, name, definition: definition.clone() }));
            }
            Some(Body::Table { format, location, options, .. }) => (*format, self.lake.absolute(location), options),
            Some(_) => return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, format!("\"{name}\" is an index"))),
            None => (
                TableFormat::Delta,
                self.discovered(oid).ok_or_else(super::conflict)?.location,
                &FileOptions::default(),
            ),
        };
        self.require_owners_files(oid, Privileges::READ_FILES)?;
        let snapshot = match self.temporaries.tables.get(&oid) {
            Some((snapshot, _)) => Arc::clone(snapshot),
            None => self.table_at(format, &location, options)?.ok_or_else(|| {
                Error::new(SqlState::UNDEFINED_FILE, format!("the files of table \"{name}\" do not exist"))
                    .detail(format!("There is no Delta table at \"{location}\"."))
                    .hint("Restore the files, or drop the table.")
            })?,
        };
        Ok(Relation::Table(TableHandle { oid, schema, name, snapshot }))
    }
}
