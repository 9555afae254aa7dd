//! A role's record, and the records that every catalog starts with.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::catalog::object::{Body, Object, Oid};

/// PUBLIC, as a grantee.
pub const EVERYONE: Oid = 0;
/// The role `tarn`, which owns whatever has no other owner, and is always a superuser.
pub const SUPERUSER: Oid = 10;
pub const DATABASE: Oid = 5;
/// The parent of roles. It is no object.
pub(in crate::catalog) const ROLES: Oid = 1260;

pub const READ_ALL_STATS: Oid = 3375;
pub const SIGNAL_BACKEND: Oid = 4200;
pub(super) const READ_ALL_DATA: Oid = 6181;
pub(super) const WRITE_ALL_DATA: Oid = 6182;
pub(super) const MAINTAIN: Oid = 6337;
const PREDEFINED: [(Oid, &str); 5] = [
    (READ_ALL_STATS, "pg_read_all_stats"),
    (SIGNAL_BACKEND, "pg_signal_backend"),
    (READ_ALL_DATA, "pg_read_all_data"),
    (WRITE_ALL_DATA, "pg_write_all_data"),
    (MAINTAIN, "pg_maintain"),
];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Role {
    pub attributes: Attributes,
    pub member_of: Vec<Membership>,
    /// What its sessions start with.
    pub settings: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attributes {
    pub superuser: bool,
    pub login: bool,
    /// Whether a new membership passes on privileges, unless it says otherwise.
    pub inherit: bool,
    pub create_role: bool,
    /// This and the next two allow what Tarn cannot do.
    pub create_db: bool,
    pub replication: bool,
    pub bypass_rls: bool,
    /// For SCRAM-SHA-256, in PostgreSQL's form.
    pub verifier: Option<String>,
    /// When the password expires, as a `timestamptz`.
    pub valid_until: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Membership {
    pub role: Oid,
    pub grantor: Oid,
    /// Whether the member may grant the role to others.
    pub admin: bool,
    /// Whether the member has the role's privileges.
    pub inherit: bool,
    /// Whether the member may SET ROLE to it.
    pub set: bool,
}

impl Default for Attributes {
    fn default() -> Self {
        Self { inherit: true, ..Self::all(false) }
    }
}

impl Attributes {
    fn all(on: bool) -> Self {
        Self {
            superuser: on,
            login: on,
            inherit: on,
            create_role: on,
            create_db: on,
            replication: on,
            bypass_rls: on,
            verifier: None,
            valid_until: None,
        }
    }
}

pub(super) fn is_predefined(role: Oid) -> bool {
    PREDEFINED.iter().any(|(oid, _)| *oid == role)
}

/// The objects that can never be dropped.
pub(in crate::catalog) fn built_in() -> impl Iterator<Item = Object> {
    let record = |oid, name, role| Object::named(oid, ROLES, name, Body::Role(role));
    let superuser = record(SUPERUSER, "tarn", Role { attributes: Attributes::all(true), ..Role::default() });
    let predefined = PREDEFINED.map(|(oid, name)| record(oid, name, Role::default()));
    [Object::unnamed(DATABASE, Body::Database), superuser].into_iter().chain(predefined)
}
