//! Creates tables and views.

use std::sync::Arc;

use tarn_types::{Error, FileOptions, Privileges, Result, SqlState, TableDefinition, ViewDefinition};

use super::discovery::TableName;
use super::lookup::{Entry, TableHandle};
use super::object::{Body, Oid, Origin, TableFormat, is_temporary};
use super::schemas::TEMPORARY_SCHEMA;
use super::transaction::Transaction;
use crate::Snapshot;

/// The name that a new relation is to have.
#[derive(Clone, Debug)]
pub struct Place {
    pub schema: String,
    pub name: String,
    /// What has the name now.
    pub occupant: Option<Entry>,
}

/// What each commit does to a temporary table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnCommit {
    #[default]
    PreserveRows,
    DeleteRows,
    Drop,
}

impl Place {
    pub fn is_temporary(&self) -> bool {
        self.schema == TEMPORARY_SCHEMA
    }

    pub fn check_vacant(&self) -> Result<()> {
        self.occupant.as_ref().map_or(Ok(()), |_| Err(duplicate(&self.name)))
    }

    /// The notice with which IF NOT EXISTS does nothing, if the name is taken.
    pub fn skip_notice(&self) -> Option<Error> {
        self.check_vacant().err().map(|error| super::drop::skipping(&error))
    }
}

impl Transaction {
    /// Where a new relation goes: into `schema`, or else the first schema on the search path that exists.
    pub fn place(&mut self, schema: Option<TableName>, name: &str, temporary: bool) -> Result<Place> {
        self.refresh()?;
        let schema = match schema {
            Some(schema) => self.existing_schema(schema)?,
            None if temporary => TEMPORARY_SCHEMA.to_owned(),
            None => self.default_schema()?,
        };
        if temporary && schema != TEMPORARY_SCHEMA {
            let message = "cannot create temporary relation in non-temporary schema";
            return Err(Error::new(SqlState::INVALID_TABLE_DEFINITION, message));
        }
        self.require_in_schema(self.role(), &schema, Privileges::CREATE)?;
        let occupant = self.find(&schema, name)?.and_then(|oid| self.entry(oid));
        Ok(Place { schema, name: name.to_owned(), occupant })
    }

    fn default_schema(&self) -> Result<String> {
        for schema in &self.options.search_path {
            if self.may_use(schema) && self.has_schema(schema)? {
                return Ok(schema.clone());
            }
        }
        Err(Error::new(SqlState::INVALID_SCHEMA_NAME, "no schema has been selected to create in"))
    }

    /// Creates an empty table: at `location`, or with none, in a folder that Tarn manages.
    pub fn create_table(
        &mut self,
        place: &Place,
        location: Option<&str>,
        definition: &TableDefinition,
    ) -> Result<TableHandle> {
        self.check_new_table(place, location)?;
        if place.is_temporary() {
            let snapshot = self.lake.draft(None, definition)?;
            let table =
                self.add_table(place, Origin::Managed, (TableFormat::Delta, FileOptions::default()), "", snapshot);
            let state = (Arc::clone(&table.snapshot), OnCommit::default());
            Arc::make_mut(&mut self.temporaries.tables).insert(table.oid, state);
            return Ok(table);
        }
        let (origin, location) = match location {
            Some(location) => {
                self.require_location(location, Privileges::READ_FILES)?;
                self.require_location(location, Privileges::WRITE_FILES)?;
                (self.foreign_origin(), location.to_owned())
            }
            None => (Origin::Managed, self.new_folder(place)?),
        };
        let snapshot = self.lake.draft(Some(&location), definition)?;
        let location = snapshot.location().to_owned();
        if origin != Origin::Managed && self.delta_table(&location)?.is_some() {
            return Err(Error::new(
                SqlState::DUPLICATE_TABLE,
                format!("a Delta table already exists at \"{location}\""),
            )
            .hint("To attach it, leave out the columns: CREATE TABLE name USING DELTA LOCATION '...'."));
        }
        let table = self.add_table(place, origin, (TableFormat::Delta, FileOptions::default()), &location, snapshot);
        self.created.insert(table.oid, Arc::clone(&table.snapshot));
        Ok(table)
    }

    /// Gives a name to files that exist.
    pub fn attach_table(
        &mut self,
        place: &Place,
        format: TableFormat,
        location: &str,
        options: FileOptions,
    ) -> Result<TableHandle> {
        self.check_new_table(place, Some(location))?;
        let snapshot = self.snapshot_as(self.role(), format, location, &options)?;
        // The location of plain files may be a pattern, of which the snapshot keeps only the folder.
        let location = if format == TableFormat::Delta { snapshot.location() } else { location }.to_owned();
        Ok(self.add_table(place, self.foreign_origin(), (format, options), &location, snapshot))
    }

    fn foreign_origin(&self) -> Origin {
        if self.roles().is_superuser(self.role()) { Origin::External } else { Origin::Granted }
    }

    fn check_new_table(&self, place: &Place, location: Option<&str>) -> Result<()> {
        self.check_not_read_only("CREATE TABLE")?;
        if place.is_temporary() && location.is_some() {
            return Err(Error::unsupported("a temporary table with a LOCATION"));
        }
        place.check_vacant()
    }

    fn add_table(
        &mut self,
        place: &Place,
        origin: Origin,
        (format, options): (TableFormat, FileOptions),
        location: &str,
        snapshot: Arc<Snapshot>,
    ) -> TableHandle {
        let (parent, location) = (self.adopt_schema(&place.schema), self.lake.relative(location).to_owned());
        let oid = self.add(parent, &place.name, Body::Table { origin, format, location, options });
        self.endow(oid, self.role());
        TableHandle { oid, schema: place.schema.clone(), name: place.name.clone(), snapshot }
    }

    pub fn set_on_commit(&mut self, table: &TableHandle, action: OnCommit) -> Result<()> {
        let (_, on_commit) = Arc::make_mut(&mut self.temporaries.tables).get_mut(&table.oid).ok_or_else(|| {
            Error::new(SqlState::INVALID_TABLE_DEFINITION, "ON COMMIT can only be used on temporary tables")
        })?;
        *on_commit = action;
        Ok(())
    }

    /// A view that [`reads_temporary`] relations must be placed as temporary.
    pub fn create_view(&mut self, place: &Place, definition: ViewDefinition) -> Result<Oid> {
        self.check_not_read_only("CREATE VIEW")?;
        place.check_vacant()?;
        let parent = self.adopt_schema(&place.schema);
        self.adopt_bindings(parent, &definition)?;
        let oid = self.add(parent, &place.name, Body::View(definition));
        self.endow(oid, self.role());
        Ok(oid)
    }

    /// Whoever asks for it checks that the view keeps the columns that it has.
    pub fn replace_view(&mut self, view: Oid, definition: ViewDefinition) -> Result<()> {
        self.check_not_read_only("CREATE VIEW")?;
        self.adopt_bindings(view, &definition)?;
        self.update(view, |object| object.body = Body::View(definition));
        Ok(())
    }

    fn adopt_bindings(&mut self, owner: Oid, definition: &ViewDefinition) -> Result<()> {
        if is_temporary(owner) {
            return Ok(());
        }
        if reads_temporary(definition) {
            let message = "a permanent view cannot read a temporary relation";
            return Err(Error::new(SqlState::INVALID_TABLE_DEFINITION, message));
        }
        definition.bindings.iter().for_each(|binding| self.adopt(binding.oid));
        Ok(())
    }
}

/// Whether a view reads a temporary relation, and so cannot outlive the session.
pub fn reads_temporary(view: &ViewDefinition) -> bool {
    view.bindings.iter().any(|binding| is_temporary(binding.oid))
}

pub(super) fn duplicate(name: &str) -> Error {
    Error::new(SqlState::DUPLICATE_TABLE, format!("relation \"{name}\" already exists"))
}
