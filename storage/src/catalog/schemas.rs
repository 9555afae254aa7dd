//! Schemas. One exists if it has a record, or if discovery finds a table in its folder.

use tarn_types::{Error, Result, SqlState};

use super::discovery::{TableName, hashed_oid};
use super::object::{Body, Object, Oid, ROOT};
use super::transaction::Transaction;

pub(super) const TEMPORARY_SCHEMA: &str = "pg_temp";

impl Transaction {
    /// A schema's name as the lake spells it, if it exists.
    pub fn schema(&mut self, wanted: TableName) -> Result<Option<String>> {
        self.refresh()?;
        if self.has_schema(wanted.name)? {
            return Ok(Some(wanted.name.to_owned()));
        }
        if wanted.exact {
            return Ok(None);
        }
        let mut names = self.names_in(self.lake.store.root())?;
        names.extend(self.catalog.namesakes(ROOT, wanted.name).map(|schema| schema.name().to_owned()));
        names.retain(|name| name.to_lowercase() == wanted.name.to_lowercase());
        names.sort();
        names.dedup();
        Ok(match &names[..] {
            [name] if self.has_schema(name)? => names.pop(),
            _ => None,
        })
    }

    pub(super) fn existing_schema(&mut self, name: TableName) -> Result<String> {
        self.schema(name)?.ok_or_else(|| no_schema(name.name))
    }

    pub fn has_schema(&self, name: &str) -> Result<bool> {
        if self.schema_oid(name).is_some() {
            return Ok(true);
        }
        for table in self.candidates(name)? {
            if self.discover(name, &table)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The OID of a schema that exists, which is given a record if it has none.
    pub(super) fn adopt_schema(&mut self, name: &str) -> Oid {
        let oid = self.oid_of_schema(name);
        if self.schema_oid(name).is_none() {
            self.put(Object::named(oid, ROOT, name, Body::Schema));
        }
        oid
    }

    /// The OID of a schema that exists, with a record or without.
    pub fn oid_of_schema(&self, name: &str) -> Oid {
        let is_free = |oid| self.entry(oid).is_none() && self.object(oid).is_none();
        self.schema_oid(name).unwrap_or_else(|| hashed_oid(&format!("{name}/"), is_free))
    }

    /// Returns the notice for a schema that exists already, which `if_not_exists` allows.
    pub fn create_schema(&mut self, name: &str, if_not_exists: bool) -> Result<Option<Error>> {
        self.create_schema_for(self.role(), name, if_not_exists)
    }

    /// The same, for an owner that this transaction's role can become.
    pub fn create_schema_for(&mut self, owner: Oid, name: &str, if_not_exists: bool) -> Result<Option<Error>> {
        self.check_not_read_only("CREATE SCHEMA")?;
        self.refresh()?;
        self.require_schema_creation()?;
        self.require_can_become(owner)?;
        match self.check_schema_name(name) {
            Ok(()) => {
                let oid = self.add(ROOT, name, Body::Schema);
                self.endow(oid, owner);
            }
            Err(error) if if_not_exists && error.state == SqlState::DUPLICATE_SCHEMA => {
                return Ok(Some(super::drop::skipping(&error)));
            }
            Err(error) => return Err(error),
        }
        Ok(None)
    }

    /// No file moves, so the schema's discovered tables are recorded under the new name.
    pub fn rename_schema(&mut self, schema: TableName, name: &str) -> Result<()> {
        self.check_not_read_only("ALTER SCHEMA")?;
        let schema = self.lasting_schema(schema)?;
        self.require_schema_owner(&schema)?;
        self.require_schema_creation()?;
        self.check_schema_name(name)?;
        for oid in self.relations_in(&schema, |_| true)? {
            self.adopt(oid);
            self.hide(oid)?;
        }
        let oid = self.adopt_schema(&schema);
        self.update(oid, |object| object.name = Some(name.to_owned()));
        Ok(())
    }

    pub fn comment_on_schema(&mut self, schema: TableName, comment: Option<String>) -> Result<()> {
        self.check_not_read_only("COMMENT")?;
        let schema = self.lasting_schema(schema)?;
        self.require_schema_owner(&schema)?;
        let oid = self.adopt_schema(&schema);
        self.update(oid, |object| object.comment = comment);
        Ok(())
    }

    pub(super) fn lasting_schema(&mut self, name: TableName) -> Result<String> {
        self.schema(name)?.filter(|schema| schema != TEMPORARY_SCHEMA).ok_or_else(|| no_schema(name.name))
    }

    fn check_schema_name(&mut self, name: &str) -> Result<()> {
        if name.starts_with("pg_") {
            return Err(Error::new(SqlState::RESERVED_NAME, format!("unacceptable schema name \"{name}\""))
                .detail("The prefix \"pg_\" is reserved for system schemas."));
        }
        self.refresh()?;
        if name == "information_schema" || self.has_schema(name)? {
            return Err(Error::new(SqlState::DUPLICATE_SCHEMA, format!("schema \"{name}\" already exists")));
        }
        Ok(())
    }
}

pub(super) fn no_schema(name: &str) -> Error {
    Error::new(SqlState::INVALID_SCHEMA_NAME, format!("schema \"{name}\" does not exist"))
}
