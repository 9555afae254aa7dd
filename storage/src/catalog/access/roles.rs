//! Questions about roles, as one version of the catalog answers them.

use std::sync::Arc;
use std::time::Duration;

use tarn_types::{Error, Privileges, Result, SqlState};

use super::role::{MAINTAIN, READ_ALL_DATA, WRITE_ALL_DATA};
use super::{Class, DATABASE, EVERYONE, Membership, ROLES, Rights, Role, SUPERUSER};
use crate::Lake;
use crate::catalog::object::{Body, Oid};
use crate::catalog::state::State;

#[derive(Clone)]
pub struct Roles {
    pub(in crate::catalog) catalog: Arc<State>,
    /// See [`Actor::alias`](super::Actor::alias).
    pub(super) alias: Option<Arc<str>>,
}

impl Lake {
    /// The roles as they are now.
    pub fn roles(&self) -> Result<Roles> {
        Ok(Roles { catalog: self.catalog.refresh(self, Duration::ZERO)?, alias: None })
    }

    /// The roles as this server last saw them. Does not block.
    pub fn last_seen_roles(&self) -> Roles {
        Roles { catalog: self.catalog.last_seen(), alias: None }
    }
}

impl Roles {
    pub fn aliased(self, alias: Option<Arc<str>>) -> Self {
        Self { alias, ..self }
    }

    pub fn get(&self, role: Oid) -> Option<&Role> {
        match &self.catalog.get(role)?.body {
            Body::Role(role) => Some(role),
            _ => None,
        }
    }

    /// In order of name.
    pub fn all(&self) -> impl Iterator<Item = (Oid, &Role)> {
        self.catalog.children(ROLES).filter_map(|object| Some((object.oid, self.get(object.oid)?)))
    }

    pub fn find(&self, name: &str) -> Option<Oid> {
        let aliased = (self.alias.as_deref() == Some(name)).then_some(SUPERUSER);
        self.catalog.child(ROLES, name).map(|role| role.oid).or(aliased)
    }

    pub fn existing(&self, name: &str) -> Result<Oid> {
        self.find(name).ok_or_else(|| Error::new(SqlState::UNDEFINED_OBJECT, format!("role \"{name}\" does not exist")))
    }

    pub fn name(&self, role: Oid) -> String {
        match (&self.alias, self.catalog.get(role).filter(|object| object.parent == ROLES)) {
            (Some(alias), _) if role == SUPERUSER => alias.to_string(),
            (_, Some(object)) => object.name().to_owned(),
            (_, None) => format!("unknown (OID={role})"),
        }
    }

    pub fn comment(&self, role: Oid) -> Option<&str> {
        self.catalog.get(role)?.comment.as_deref()
    }

    /// A value that every server on the lake has and no client is told, once the catalog has been written.
    pub fn secret(&self) -> Option<&str> {
        self.catalog.lake_id.as_deref()
    }

    pub fn is_superuser(&self, role: Oid) -> bool {
        role == SUPERUSER || self.get(role).is_some_and(|role| role.attributes.superuser)
    }

    pub(super) fn memberships(&self, member: Oid) -> &[Membership] {
        self.get(member).map_or(&[], |role| &role.member_of)
    }

    /// The member, and then the roles that it reaches through the memberships that count, the nearest first.
    pub(super) fn reached(&self, member: Oid, counts: fn(&Membership) -> bool) -> Vec<Oid> {
        let (mut roles, mut next) = (vec![member], 0);
        while let Some(&role) = roles.get(next) {
            next += 1;
            for membership in self.memberships(role).iter().filter(|membership| counts(membership)) {
                if !roles.contains(&membership.role) {
                    roles.push(membership.role);
                }
            }
        }
        roles
    }

    pub(super) fn inherited(&self, member: Oid) -> Vec<Oid> {
        self.reached(member, |membership| membership.inherit)
    }

    pub fn is_member(&self, member: Oid, role: Oid) -> bool {
        self.is_superuser(member) || self.reached(member, |_| true).contains(&role)
    }

    pub fn has_privileges_of(&self, member: Oid, role: Oid) -> bool {
        self.is_superuser(member) || self.inherited(member).contains(&role)
    }

    pub fn can_become(&self, member: Oid, role: Oid) -> bool {
        self.is_superuser(member) || self.reached(member, |membership| membership.set).contains(&role)
    }

    pub fn is_admin(&self, member: Oid, role: Oid) -> bool {
        self.is_superuser(member) || self.reached(member, |_| true).iter().any(|&it| self.holds_admin(it, role))
    }

    pub(super) fn holds_admin(&self, member: Oid, role: Oid) -> bool {
        self.memberships(member).iter().any(|membership| membership.role == role && membership.admin)
    }

    /// What `role` may do with an object.
    pub fn privileges(&self, role: Oid, rights: &Rights) -> Privileges {
        if self.is_superuser(role) {
            return rights.class.privileges();
        }
        let inherited = self.inherited(role);
        let grants = rights.grants().into_iter();
        let granted = grants.filter(|grant| grant.grantee == EVERYONE || inherited.contains(&grant.grantee));
        let predefined = inherited.iter().map(|&role| match (role, rights.class) {
            (READ_ALL_DATA | WRITE_ALL_DATA, Class::Schema) => Privileges::USAGE,
            (READ_ALL_DATA, Class::Relation) => Privileges::SELECT,
            (WRITE_ALL_DATA, Class::Relation) => Privileges::INSERT | Privileges::UPDATE | Privileges::DELETE,
            (MAINTAIN, Class::Relation) => Privileges::MAINTAIN,
            _ => Privileges::NONE,
        });
        granted.map(|grant| grant.privileges).chain(predefined).collect()
    }

    /// What `role` may let others do with an object.
    pub fn grantable(&self, role: Oid, rights: &Rights) -> Privileges {
        if self.has_privileges_of(role, rights.owner) {
            return rights.class.privileges();
        }
        let inherited = self.inherited(role);
        rights.grants().iter().filter(|grant| inherited.contains(&grant.grantee)).map(|grant| grant.grantable).collect()
    }

    pub fn may_connect(&self, role: Oid) -> bool {
        let rights = self.catalog.get(DATABASE).map(|database| database.rights(Class::Database));
        rights.is_some_and(|rights| self.privileges(role, &rights).contains(Privileges::CONNECT))
    }
}
