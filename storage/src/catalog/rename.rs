//! Changes the names and comments of relations, and keeps what refers to a column in step with it.

use tarn_types::{Error, Privileges, Result, SqlState};

use super::create::duplicate;
use super::discovery::TableName;
use super::lookup::Entry;
use super::object::{Body, KeyKind, Object, Oid, is_temporary};
use super::schemas::TEMPORARY_SCHEMA;
use super::transaction::Transaction;

impl Transaction {
    /// Renames a relation, or one of a table's keys. No file moves.
    pub fn rename(&mut self, oid: Oid, name: &str) -> Result<()> {
        self.check_not_read_only("ALTER TABLE")?;
        self.adopt(oid);
        let parent = self.object(oid).ok_or_else(super::conflict)?.parent;
        let is_taken = match self.entry(parent) {
            Some(_) => self.state_of(parent).child(parent, name).is_some(),
            None => self.find(self.schema_name(parent), name)?.is_some(),
        };
        if self.entry(parent).is_none() {
            self.require_in_schema(self.role(), self.schema_name(parent), Privileges::CREATE)?;
        }
        if is_taken {
            return Err(duplicate(name));
        }
        self.hide(oid)?;
        self.update(oid, |object| object.name = Some(name.to_owned()));
        Ok(())
    }

    /// Moves a table, with its indexes, or a view to another schema.
    pub fn set_schema(&mut self, relation: &Entry, schema: TableName) -> Result<()> {
        self.check_not_read_only("ALTER TABLE")?;
        let schema = self.existing_schema(schema)?;
        if is_temporary(relation.oid) || schema == TEMPORARY_SCHEMA {
            let message = "cannot move objects into or out of temporary schemas";
            return Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, message));
        }
        self.require_in_schema(self.role(), &schema, Privileges::CREATE)?;
        if schema == relation.schema {
            return Ok(());
        }
        self.adopt(relation.oid);
        self.hide(relation.oid)?;
        let indexes = self.keys(relation.oid).into_iter();
        let indexes = indexes.filter(|index| !matches!(index.key.kind, KeyKind::ForeignKey { .. }));
        let parent = self.adopt_schema(&schema);
        for (oid, name) in indexes.map(|index| (index.oid, index.name)).chain([(relation.oid, relation.name.clone())]) {
            if self.find(&schema, &name)?.is_some() {
                let message = format!("relation \"{name}\" already exists in schema \"{schema}\"");
                return Err(Error::new(SqlState::DUPLICATE_TABLE, message));
            }
            self.update(oid, |object| object.parent = parent);
        }
        Ok(())
    }

    /// Comments on a view or a key. A table keeps its comments in its own log, where other engines see them.
    pub fn comment(&mut self, oid: Oid, comment: Option<String>) -> Result<()> {
        self.check_not_read_only("COMMENT")?;
        self.update(oid, |object| object.comment = comment);
        Ok(())
    }

    /// Makes views and keys follow a column of a table or view to its new name.
    pub fn rename_column(&mut self, relation: Oid, old: &str, new: &str) {
        self.retarget_column(relation, old, Some(new));
    }

    /// Refuses to change the type of a column that a view reads.
    pub fn check_can_retype(&self, table: Oid, column: &str) -> Result<()> {
        let mut users = self.objects().filter(|object| uses_column(object, table, column));
        let Some(view) = users.find(|object| matches!(object.body, Body::View(_))) else { return Ok(()) };
        Err(Error::new(SqlState::FEATURE_NOT_SUPPORTED, "cannot alter type of a column used by a view or rule")
            .detail(format!("rule _RETURN on {} depends on column \"{column}\"", self.describe(view.oid))))
    }

    /// With no `new` name, the column is gone.
    pub(super) fn retarget_column(&mut self, relation: Oid, old: &str, new: Option<&str>) {
        let rename = |columns: &mut [String]| {
            for column in columns.iter_mut().filter(|column| *column == old) {
                new.unwrap_or(old).clone_into(column);
            }
        };
        for oid in self.dependents(relation) {
            self.update(oid, |object| match &mut object.body {
                Body::View(view) => {
                    let bindings = view.bindings.iter_mut().filter(|binding| binding.oid == relation);
                    let columns = bindings.flat_map(|binding| &mut binding.columns);
                    for column in columns.filter(|column| column.current.as_deref() == Some(old)) {
                        column.current = new.map(str::to_owned);
                    }
                }
                Body::Key { table, key } => {
                    if *table == relation {
                        rename(&mut key.columns);
                    }
                    if let KeyKind::ForeignKey { references, referenced_columns } = &mut key.kind
                        && *references == relation
                    {
                        rename(referenced_columns);
                    }
                }
                _ => {}
            });
        }
    }
}

pub(super) fn uses_column(object: &Object, relation: Oid, name: &str) -> bool {
    let has = |columns: &[String]| columns.iter().any(|column| column == name);
    match &object.body {
        Body::View(view) => (view.bindings.iter().filter(|binding| binding.oid == relation))
            .flat_map(|binding| &binding.columns)
            .any(|column| column.used && column.current.as_deref() == Some(name)),
        Body::Key { table, key } => {
            (*table == relation && has(&key.columns))
                || matches!(&key.kind, KeyKind::ForeignKey { references, referenced_columns }
                    if *references == relation && has(referenced_columns))
        }
        _ => false,
    }
}
