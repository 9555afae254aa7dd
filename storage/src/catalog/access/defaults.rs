//! The privileges that a role's new objects start with.

use tarn_types::{Error, Result, SqlState};

use super::{AclChange, Class, Grant, Rights, acl, denied};
use crate::catalog::object::{Body, Object, Oid, ROOT};
use crate::catalog::{TableName, Transaction};

impl Transaction {
    /// ALTER DEFAULT PRIVILEGES. What is set for a schema adds to what is set for all.
    pub fn change_default_acl(
        &mut self,
        owner: Oid,
        schema: Option<TableName>,
        class: Class,
        change: &AclChange,
    ) -> Result<()> {
        if !self.fresh_roles()?.has_privileges_of(self.role(), owner) {
            return Err(denied("permission denied to change default privileges"));
        }
        let parent = match schema {
            None => ROOT,
            Some(_) if class == Class::Schema => {
                let message = "cannot use IN SCHEMA clause when using GRANT/REVOKE ON SCHEMAS";
                return Err(Error::new(SqlState::INVALID_GRANT_OPERATION, message));
            }
            Some(schema) => self.lasting_schema(schema).map(|schema| self.adopt_schema(&schema))?,
        };
        let oid = self.find_or_put(Object { parent, owner, ..Object::unnamed(0, Body::DefaultPrivileges { class }) });
        let mut list = self.recorded_defaults(owner, parent, class).unwrap_or_else(|| unset(owner, parent, class));
        change.apply(&mut list, owner, change.wanted(class)?);
        self.set_default_acl(oid, class, list);
        Ok(())
    }

    /// Each set of default privileges, with its OID, and that of its schema or else zero.
    pub fn default_acls(&self) -> impl Iterator<Item = (Oid, Oid, Rights)> {
        self.catalog.objects().filter_map(|object| match object.body {
            Body::DefaultPrivileges { class } => Some((object.oid, object.parent, object.rights(class))),
            _ => None,
        })
    }

    /// A list that changes nothing is not recorded.
    pub(super) fn set_default_acl(&mut self, oid: Oid, class: Class, list: Vec<Grant>) {
        match self.object(oid) {
            Some(object) if list == unset(object.owner, object.parent, class) => self.remove(oid),
            _ => self.update(oid, |object| object.acl = Some(list)),
        }
    }

    /// Gives a new schema, table or view its owner, and the owner's default privileges.
    pub(in crate::catalog) fn endow(&mut self, oid: Oid, owner: Oid) {
        let (class, parent) = (self.rights(oid).class, self.object(oid).map_or(ROOT, |object| object.parent));
        let mut list = self.recorded_defaults(owner, ROOT, class);
        for grant in self.recorded_defaults(owner, parent, class).into_iter().flatten() {
            acl::add(list.get_or_insert_with(|| class.initial_acl(owner)), grant);
        }
        self.update(oid, |object| (object.owner, object.acl) = (owner, list));
    }

    fn recorded_defaults(&self, owner: Oid, parent: Oid, class: Class) -> Option<Vec<Grant>> {
        self.default_acls().find(|(_, of, it)| (it.owner, *of, it.class) == (owner, parent, class))?.2.acl
    }
}

fn unset(owner: Oid, parent: Oid, class: Class) -> Vec<Grant> {
    if parent == ROOT { class.initial_acl(owner) } else { Vec::new() }
}
