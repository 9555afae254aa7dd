//! Changes of owner, REASSIGN OWNED and DROP OWNED.

use tarn_types::{Error, Privileges, Result, SqlState};

use super::{SUPERUSER, acl, denied};
use crate::catalog::object::{Body, Object, Oid, ROOT};
use crate::catalog::{Entry, Kind, TableName, Transaction};

impl Transaction {
    /// Unless a superuser does it, the new owner must be one that could have created the relation.
    pub fn set_owner(&mut self, relation: &Entry, owner: Oid) -> Result<()> {
        if relation.kind == Kind::Index {
            let message = format!("cannot change owner of index \"{}\"", relation.name);
            return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, message)
                .hint("Change the ownership of the index's table instead."));
        }
        self.require_owner(relation)?;
        if self.rights(relation.oid).owner == owner {
            return Ok(());
        }
        if !self.roles().is_superuser(self.role()) {
            self.require_can_become(owner)?;
            self.require_in_schema(owner, &relation.schema, Privileges::CREATE)?;
        }
        self.adopt(relation.oid);
        self.hand_over(relation.oid, owner);
        Ok(())
    }

    pub fn set_schema_owner(&mut self, schema: TableName, owner: Oid) -> Result<()> {
        let schema = self.lasting_schema(schema)?;
        if self.schema_rights(&schema).owner == owner {
            return Ok(());
        }
        self.require_schema_owner(&schema)?;
        self.require_can_become(owner)?;
        self.require_schema_creation()?;
        let oid = self.adopt_schema(&schema);
        self.hand_over(oid, owner);
        Ok(())
    }

    pub fn reassign_owned(&mut self, old: Oid, new: Oid) -> Result<()> {
        self.require_disposal(old, "reassign")?;
        // A view reads with its owner's rights, so giving one away takes as much as becoming that role.
        self.require_can_become(new)?;
        self.owned_by(old).into_iter().for_each(|oid| self.hand_over(oid, new));
        Ok(())
    }

    /// Drops a role's objects, and revokes all that it has been granted or has granted. Returns the notice of a cascade.
    pub fn drop_owned(&mut self, role: Oid, cascade: bool) -> Result<Option<Error>> {
        self.require_disposal(role, "drop")?;
        let owned = self.owned_by(role);
        let schemas = owned.iter().filter_map(|&oid| self.object(oid)).filter(|object| object.parent == ROOT);
        for schema in schemas.map(|schema| schema.name().to_owned()).collect::<Vec<_>>() {
            self.relations_in(&schema, |_| true)?.into_iter().for_each(|oid| self.adopt(oid));
        }
        let notice = self.drop_objects(owned, cascade)?;
        for oid in self.dependents(role) {
            let Some(Object { owner, acl: Some(mut list), body, .. }) = self.object(oid).cloned() else { continue };
            list.retain(|grant| grant.grantee != role);
            match body {
                Body::DefaultPrivileges { .. } if owner == role => self.remove(oid),
                Body::DefaultPrivileges { class } => self.set_default_acl(oid, class, list),
                _ => self.set_acl(oid, acl::supported(&list, owner)),
            }
        }
        for (member, membership) in self.all_memberships().into_iter().filter(|(_, it)| it.grantor == role) {
            self.replace_membership(member, membership, false);
            self.drop_unsupported_memberships(membership.role, true)?;
        }
        Ok(notice)
    }

    /// Refuses unless this transaction's role may `verb` all that another owns.
    fn require_disposal(&mut self, role: Oid, verb: &str) -> Result<()> {
        let roles = self.fresh_roles()?;
        let name = roles.name(role);
        if !roles.has_privileges_of(self.role(), role) {
            return Err(denied(format!("permission denied to {verb} objects"))
                .detail(format!("Only roles with privileges of role \"{name}\" may {verb} objects owned by it.")));
        }
        if role == SUPERUSER {
            let message =
                format!("cannot {verb} objects owned by role {name} because they are required by the database system");
            return Err(Error::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message));
        }
        Ok(())
    }

    fn owned_by(&self, role: Oid) -> Vec<Oid> {
        let owned = self.objects().filter(|object| object.owner == role && object.name.is_some());
        owned.map(|object| object.oid).collect()
    }

    fn hand_over(&mut self, oid: Oid, owner: Oid) {
        self.update(oid, |object| {
            object.acl = object.acl.as_ref().map(|list| acl::transferred(list, object.owner, owner));
            object.owner = owner;
        });
    }
}
