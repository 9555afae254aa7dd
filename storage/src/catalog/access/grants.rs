//! GRANT and REVOKE of privileges.

use tarn_types::{Error, Privileges, Result, SqlState};

use super::{Class, DATABASE, EVERYONE, Grant, Rights, SUPERUSER, acl, denied, dependent_privileges};
use crate::catalog::discovery::hashed_oid;
use crate::catalog::object::{Body, Object, Oid};
use crate::catalog::{Entry, Kind, TableName, Transaction};
use crate::store::show;

/// What a privilege is on.
#[derive(Clone, Debug)]
pub enum Securable<'a> {
    /// By any name.
    Database(&'a str),
    Schema(TableName<'a>),
    Relation(Entry),
    Location(&'a str),
}

#[derive(Clone, Debug)]
pub struct AclChange {
    /// `None` stands for ALL PRIVILEGES.
    pub privileges: Option<Privileges>,
    pub grantees: Vec<Oid>,
    pub amendment: Amendment,
}

#[derive(Clone, Copy, Debug)]
pub enum Amendment {
    Grant { with_option: bool },
    Revoke { only_option: bool, cascade: bool },
}

impl AclChange {
    /// The privileges that it names, which must suit objects of the `class`.
    pub(super) fn wanted(&self, class: Class) -> Result<Privileges> {
        let invalid = |message: String| Err(Error::new(SqlState::INVALID_GRANT_OPERATION, message));
        let wanted = self.privileges.unwrap_or(class.privileges());
        if let Some((.., keyword)) = (wanted - class.privileges()).members().next() {
            return invalid(format!("invalid privilege type {keyword} for {}", format!("{class:?}").to_lowercase()));
        }
        if matches!(self.amendment, Amendment::Grant { with_option: true }) && self.grantees.contains(&EVERYONE) {
            return invalid("grant options can only be granted to roles".to_owned());
        }
        Ok(wanted)
    }

    pub(super) fn apply(&self, list: &mut Vec<Grant>, grantor: Oid, privileges: Privileges) {
        let only_if = |condition| if condition { privileges } else { Privileges::NONE };
        for &grantee in &self.grantees {
            match self.amendment {
                Amendment::Grant { with_option } => {
                    acl::add(list, Grant { grantee, grantor, privileges, grantable: only_if(with_option) });
                }
                Amendment::Revoke { only_option, .. } => {
                    acl::subtract(
                        list,
                        Grant { grantee, grantor, privileges: only_if(!only_option), grantable: privileges },
                    );
                }
            }
        }
    }

    fn shortfall(&self, name: &str, wanted: Privileges, possible: Privileges) -> Option<Error> {
        let extent = match possible {
            Privileges::NONE => "no",
            _ if possible != wanted && self.privileges.is_some() => "not all",
            _ => return None,
        };
        let (state, verb) = match self.amendment {
            Amendment::Grant { .. } => (SqlState::PRIVILEGE_NOT_GRANTED, "were granted"),
            Amendment::Revoke { .. } => (SqlState::PRIVILEGE_NOT_REVOKED, "could be revoked"),
        };
        Some(Error::new(state, format!("{extent} privileges {verb} for \"{name}\"")))
    }
}

impl Transaction {
    /// Does as much of a change as the role has the grant options for. Returns a warning if that is not all of it.
    pub fn change_acl(&mut self, object: Securable, change: &AclChange) -> Result<Option<Error>> {
        let (oid, noun, name) = self.record_of(object)?;
        let rights = self.rights(oid);
        let wanted = change.wanted(rights.class)?;
        let (grantor, possible) = self.best_grantor(&rights, wanted);
        if possible.is_empty() && self.roles().privileges(self.role(), &rights).is_empty() {
            return Err(denied(format!("permission denied for {noun} {name}")));
        }
        let mut list = rights.grants();
        change.apply(&mut list, grantor, possible);
        let supported = acl::supported(&list, rights.owner);
        if supported != list && matches!(change.amendment, Amendment::Revoke { cascade: false, .. }) {
            return Err(dependent_privileges());
        }
        self.set_acl(oid, supported);
        Ok(change.shortfall(&name, wanted, possible))
    }

    /// The tables and views of a schema.
    pub fn relations_of(&mut self, schema: TableName) -> Result<Vec<Entry>> {
        let schema = self.existing_schema(schema)?;
        self.require_in_schema(self.role(), &schema, Privileges::USAGE)?;
        let entries = self.relations_in(&schema, |_| true)?.into_iter().filter_map(|oid| self.entry(oid));
        Ok(entries.filter(|entry| entry.kind != Kind::Index).collect())
    }

    /// A location is recorded only while it has grants.
    pub(super) fn set_acl(&mut self, oid: Oid, list: Vec<Grant>) {
        if self.rights(oid).class == Class::Location && list.iter().all(|grant| grant.grantee == SUPERUSER) {
            return self.remove(oid);
        }
        self.update(oid, |object| object.acl = Some(list));
    }

    /// The object's OID, once it has a record, and its kind and name for messages.
    fn record_of(&mut self, object: Securable) -> Result<(Oid, String, String)> {
        self.refresh()?;
        Ok(match object {
            Securable::Database(name) => (DATABASE, "database".to_owned(), name.to_owned()),
            Securable::Schema(name) => {
                let name = self.lasting_schema(name)?;
                (self.adopt_schema(&name), "schema".to_owned(), name)
            }
            Securable::Relation(Entry { kind: Kind::Index, name, .. }) => {
                return Err(Error::new(SqlState::WRONG_OBJECT_TYPE, format!("\"{name}\" is an index")));
            }
            Securable::Relation(Entry { oid, kind, name, .. }) => {
                self.adopt(oid);
                (oid, kind.to_string(), name)
            }
            Securable::Location(prefix) => {
                if prefix.contains(['*', '?', '[']) {
                    return Err(Error::unsupported("a wildcard in a granted location")
                        .hint("A grant covers everything under the folder that it names."));
                }
                let location = self.lake.relative(&show(&self.lake.tables.stores.folder(prefix)?)).to_owned();
                let record = Object::unnamed(0, Body::Location { location });
                (self.find_or_put(record), "location".to_owned(), prefix.to_owned())
            }
        })
    }

    /// The OID of a record that has no name. Two transactions that make the same one conflict, since it is a hash.
    pub(super) fn find_or_put(&mut self, record: Object) -> Oid {
        let identity = |object: &Object| (object.parent, object.owner);
        if let Some(found) =
            self.catalog.objects().find(|it| identity(it) == identity(&record) && it.body == record.body)
        {
            return found.oid;
        }
        let oid = hashed_oid(&format!("{:?}", (identity(&record), &record.body)), |oid| {
            self.entry(oid).is_none() && self.object(oid).is_none()
        });
        self.put(Object { oid, ..record });
        oid
    }

    /// The one role, of those whose privileges ours has, that can grant the most of what is `wanted`, and how much.
    fn best_grantor(&self, rights: &Rights, wanted: Privileges) -> (Oid, Privileges) {
        let (roles, grants) = (self.roles(), rights.grants());
        if roles.has_privileges_of(self.role(), rights.owner) {
            return (rights.owner, wanted);
        }
        let options = |role| grants.iter().filter(|it| it.grantee == role).map(|it| it.grantable & wanted).collect();
        let candidates = roles.inherited(self.role()).into_iter().rev().map(|role| (role, options(role)));
        let best = candidates.max_by_key(|(_, options): &(Oid, Privileges)| options.members().count());
        best.unwrap_or((self.role(), Privileges::NONE))
    }
}
