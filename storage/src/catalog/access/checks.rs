//! Whether a transaction's role may do something.

use std::sync::Arc;

use tarn_types::{Privileges, Result};

use super::{Class, DATABASE, Rights, Roles, SUPERUSER, denied};
use crate::catalog::object::{Body, Oid};
use crate::catalog::schemas::TEMPORARY_SCHEMA;
use crate::catalog::{Entry, Transaction};

/// Who a statement runs as.
#[derive(Clone, Debug)]
pub struct Actor {
    pub role: Oid,
    /// The name under which the client logged in as `tarn`, if it gave another. In its session the role goes by both.
    pub alias: Option<Arc<str>>,
}

impl Default for Actor {
    fn default() -> Self {
        Self { role: SUPERUSER, alias: None }
    }
}

impl Transaction {
    pub fn role(&self) -> Oid {
        self.options.actor.role
    }

    /// Whose privileges count for a name in the statement, or in the query of a `view`.
    pub fn reader(&self, view: Option<Oid>) -> Oid {
        view.map_or(self.role(), |view| self.rights(view).owner)
    }

    /// The roles as of the last name that was looked up, with this transaction's changes.
    pub fn roles(&self) -> Roles {
        Roles { catalog: Arc::clone(&self.catalog), alias: self.options.actor.alias.clone() }
    }

    /// The same, as of this statement.
    pub fn fresh_roles(&mut self) -> Result<Roles> {
        self.refresh().map(|()| self.roles())
    }

    /// Those of a relation, or of another object that has a record. An index belongs to its table's owner.
    pub fn rights(&self, oid: Oid) -> Rights {
        let Some(object) = self.object(oid) else {
            return Rights { class: Class::Relation, owner: SUPERUSER, acl: None };
        };
        match object.body {
            Body::Database => object.rights(Class::Database),
            Body::Schema => object.rights(Class::Schema),
            Body::Location { .. } => object.rights(Class::Location),
            Body::Key { table, .. } => Rights { acl: None, ..self.rights(table) },
            _ => object.rights(Class::Relation),
        }
    }

    pub fn schema_rights(&self, schema: &str) -> Rights {
        match self.schema_oid(schema).and_then(|oid| self.object(oid)) {
            Some(object) => object.rights(Class::Schema),
            None => Rights { class: Class::Schema, owner: SUPERUSER, acl: None },
        }
    }

    /// What `role` may do in a schema.
    pub fn schema_privileges(&self, role: Oid, schema: &str) -> Privileges {
        let roles = self.roles();
        let granted = roles.privileges(role, &self.schema_rights(schema));
        match schema {
            TEMPORARY_SCHEMA if roles.privileges(role, &self.rights(DATABASE)).contains(Privileges::TEMPORARY) => {
                Class::Schema.privileges()
            }
            TEMPORARY_SCHEMA | "pg_catalog" | "information_schema" => granted | Privileges::USAGE,
            _ => granted,
        }
    }

    pub fn may_use(&self, schema: &str) -> bool {
        self.role() == SUPERUSER || self.schema_privileges(self.role(), schema).contains(Privileges::USAGE)
    }

    pub(in crate::catalog) fn require_in_schema(&self, role: Oid, schema: &str, needed: Privileges) -> Result<()> {
        match schema {
            _ if self.schema_privileges(role, schema).contains(needed) => Ok(()),
            TEMPORARY_SCHEMA => Err(denied("permission denied to create temporary tables")),
            _ => Err(denied(format!("permission denied for schema {schema}"))),
        }
    }

    pub(in crate::catalog) fn require_schema_creation(&self) -> Result<()> {
        if self.roles().privileges(self.role(), &self.rights(DATABASE)).contains(Privileges::CREATE) {
            return Ok(());
        }
        Err(denied("permission denied for the database").hint("Creating a schema takes GRANT CREATE ON DATABASE."))
    }

    /// Refuses unless `role` has all the `needed` privileges on a relation that this transaction has found.
    pub fn require(&self, role: Oid, relation: Oid, needed: Privileges) -> Result<()> {
        if self.roles().privileges(role, &self.rights(relation)).contains(needed) {
            return Ok(());
        }
        let Entry { kind, name, .. } = self.entry(relation).ok_or_else(crate::catalog::conflict)?;
        Err(denied(format!("permission denied for {kind} {name}")))
    }

    pub fn require_owner(&self, relation: &Entry) -> Result<()> {
        if self.roles().has_privileges_of(self.role(), self.rights(relation.oid).owner) {
            return Ok(());
        }
        Err(denied(format!("must be owner of {} {}", relation.kind, relation.name)))
    }

    pub(in crate::catalog) fn require_schema_owner(&self, schema: &str) -> Result<()> {
        if self.roles().has_privileges_of(self.role(), self.schema_rights(schema).owner) {
            return Ok(());
        }
        Err(denied(format!("must be owner of schema {schema}")))
    }

    pub(in crate::catalog) fn require_can_become(&self, role: Oid) -> Result<()> {
        if self.roles().can_become(self.role(), role) {
            return Ok(());
        }
        Err(denied(format!("must be able to SET ROLE \"{}\"", self.roles().name(role))))
    }
}
