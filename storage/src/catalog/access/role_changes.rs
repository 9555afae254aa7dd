//! CREATE, ALTER and DROP ROLE.

use std::collections::BTreeMap;

use tarn_types::{Error, Result, SqlState};

use super::role::is_predefined;
use super::{Attributes, Membership, ROLES, Role, SUPERUSER, denied};
use crate::catalog::Transaction;
use crate::catalog::object::{Body, Object, Oid};

impl Attributes {
    /// Those that only a role that has them can give or take.
    fn guarded(&self) -> [(&'static str, bool); 4] {
        [
            ("SUPERUSER", self.superuser),
            ("CREATEDB", self.create_db),
            ("REPLICATION", self.replication),
            ("BYPASSRLS", self.bypass_rls),
        ]
    }
}

impl Transaction {
    /// A creator that is no superuser gets the ADMIN option on the new role.
    pub fn create_role(&mut self, name: &str, attributes: Attributes) -> Result<Oid> {
        let own = self.own_attributes()?;
        let refuse = |detail: String| Err(denied("permission denied to create role").detail(detail));
        if !own.superuser && !own.create_role {
            return refuse("Only roles with the CREATEROLE attribute may create roles.".to_owned());
        }
        if let Some(it) = beyond(&own, &Attributes::default(), &attributes) {
            return refuse(format!("Only roles with the {it} attribute may create roles with the {it} attribute."));
        }
        self.check_role_name(name)?;
        let role = self.add(ROLES, name, Body::Role(Role { attributes, ..Role::default() }));
        let membership = Membership { role, grantor: SUPERUSER, admin: true, inherit: false, set: false };
        self.replace_membership(self.role(), membership, !own.superuser);
        Ok(role)
    }

    /// Any role may change its own password.
    pub fn alter_role(&mut self, role: Oid, new: Attributes) -> Result<()> {
        let own = self.own_attributes()?;
        let old = self.roles().get(role).ok_or_else(crate::catalog::conflict)?.attributes.clone();
        if role != self.role() || old != (Attributes { verifier: old.verifier.clone(), ..new.clone() }) {
            self.require_charge_of(role, "alter")?;
        }
        let refuse = |detail: String| Err(denied("permission denied to alter role").detail(detail));
        if let Some(it) = beyond(&own, &old, &new) {
            return refuse(format!("Only roles with the {it} attribute may change the {it} attribute."));
        }
        if role == SUPERUSER && !(new.superuser && new.login) {
            return refuse("The bootstrap superuser must have the SUPERUSER and LOGIN attributes.".to_owned());
        }
        if role == SUPERUSER && (new.verifier.is_some() || new.valid_until.is_some()) {
            return Err(Error::unsupported("changing the password of the bootstrap superuser")
                .hint("It is the variable TARN_PASSWORD of each server."));
        }
        self.update_role(role, |role| role.attributes = new);
        Ok(())
    }

    /// Any role may change its own.
    pub fn change_role_settings(
        &mut self,
        role: Oid,
        change: impl FnOnce(&mut BTreeMap<String, String>),
    ) -> Result<()> {
        if role != self.role() {
            self.require_charge_of(role, "alter")?;
        }
        self.update_role(role, |role| change(&mut role.settings));
        Ok(())
    }

    pub fn rename_role(&mut self, role: Oid, name: &str) -> Result<()> {
        self.require_charge_of(role, "rename")?;
        if role == SUPERUSER {
            return Err(Error::unsupported("renaming the bootstrap superuser"));
        }
        self.check_role_name(name)?;
        self.update(role, |object| object.name = Some(name.to_owned()));
        Ok(())
    }

    pub fn comment_on_role(&mut self, role: Oid, comment: Option<String>) -> Result<()> {
        self.require_charge_of(role, "comment on")?;
        self.update(role, |object| object.comment = comment);
        Ok(())
    }

    /// Its memberships go with it. Whatever else refers to it must have gone before.
    pub fn drop_role(&mut self, role: Oid) -> Result<()> {
        let name = self.fresh_roles()?.name(role);
        let refusal = |message| Error::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message);
        if role == SUPERUSER || is_predefined(role) {
            return Err(refusal(format!("cannot drop role {name} because it is required by the database system")));
        }
        self.require_charge_of(role, "drop")?;
        for (member, membership) in self.all_memberships().into_iter().filter(|(_, it)| it.role == role) {
            self.replace_membership(member, membership, false);
        }
        self.remove(role);
        let dependents = self.dependents(role).into_iter().filter_map(|oid| self.object(oid));
        let ties: Vec<_> = dependents.map(|object| self.tie(object, role)).collect();
        if ties.is_empty() {
            return Ok(());
        }
        Err(refusal(format!("role \"{name}\" cannot be dropped because some objects depend on it"))
            .detail(ties.join("\n")))
    }

    /// How an object depends on a role.
    fn tie(&self, object: &Object, role: Oid) -> String {
        let described = match &object.body {
            Body::Database => "the database".to_owned(),
            Body::Role(_) => format!("a membership of role {}", object.name()),
            Body::Location { location } => format!("location {}", self.lake.absolute(location)),
            Body::DefaultPrivileges { .. } => "default privileges on new objects".to_owned(),
            _ => self.describe(object.oid),
        };
        format!("{} {described}", if object.owner == role { "owner of" } else { "privileges for" })
    }

    pub(super) fn update_role(&mut self, role: Oid, change: impl FnOnce(&mut Role)) {
        self.update(role, |object| {
            if let Body::Role(role) = &mut object.body {
                change(role);
            }
        });
    }

    /// A role that has been dropped has none.
    fn own_attributes(&mut self) -> Result<Attributes> {
        Ok(self.fresh_roles()?.get(self.role()).map(|role| role.attributes.clone()).unwrap_or_default())
    }

    /// Refuses unless this transaction's role may `verb` another.
    fn require_charge_of(&mut self, role: Oid, verb: &str) -> Result<()> {
        let (own, roles) = (self.own_attributes()?, self.roles());
        let name = roles.name(role);
        let detail = if is_predefined(role) {
            return Err(reserved(&name));
        } else if own.superuser {
            return Ok(());
        } else if roles.is_superuser(role) {
            format!("Only roles with the SUPERUSER attribute may {verb} roles with the SUPERUSER attribute.")
        } else if own.create_role && roles.is_admin(self.role(), role) {
            return Ok(());
        } else {
            format!(
                "Only roles with the CREATEROLE attribute and the ADMIN option on role \"{name}\" may {verb} this role."
            )
        };
        Err(denied(format!("permission denied to {verb} role")).detail(detail))
    }

    fn check_role_name(&self, name: &str) -> Result<()> {
        if name.starts_with("pg_") || ["public", "none"].contains(&name) {
            return Err(reserved(name));
        }
        if self.roles().find(name).is_some() {
            return Err(Error::new(SqlState::DUPLICATE_OBJECT, format!("role \"{name}\" already exists")));
        }
        Ok(())
    }
}

/// An attribute that differs between `old` and `new`, and that a role with `own` may not change.
fn beyond(own: &Attributes, old: &Attributes, new: &Attributes) -> Option<&'static str> {
    let mut each = own.guarded().into_iter().zip(old.guarded().into_iter().zip(new.guarded()));
    each.find(|((_, is_held), (old, new))| old != new && !is_held && !own.superuser).map(|((keyword, _), _)| keyword)
}

fn reserved(name: &str) -> Error {
    Error::new(SqlState::RESERVED_NAME, format!("role name \"{name}\" is reserved"))
}
