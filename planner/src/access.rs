//! Statements about roles and privileges, as plain data for the server to act on.

use std::fmt;

use tarn_types::Privileges;

use crate::Identifier;
use crate::ddl::Name;

#[derive(Clone, Debug)]
pub enum Access {
    CreateRole {
        name: String,
        options: RoleOptions,
        in_roles: Vec<RoleName>,
        members: Vec<RoleName>,
        admins: Vec<RoleName>,
    },
    AlterRole {
        role: RoleName,
        change: RoleChange,
    },
    CommentOnRole {
        role: RoleName,
        text: Option<String>,
    },
    DropRoles {
        names: Vec<String>,
        missing_ok: bool,
    },
    Membership(MembershipChange),
    Privileges {
        objects: Objects,
        change: PrivilegeChange,
        granted_by: Option<RoleName>,
    },
    /// With no `owners` it is for the current user, and with no `schemas` for every schema.
    DefaultPrivileges {
        owners: Vec<RoleName>,
        schemas: Vec<Identifier>,
        on_schemas: bool,
        change: PrivilegeChange,
    },
    ReassignOwned {
        roles: Vec<RoleName>,
        new: RoleName,
    },
    DropOwned {
        roles: Vec<RoleName>,
        cascade: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RoleName {
    Named(String),
    CurrentUser,
    SessionUser,
    Public,
}

#[derive(Clone, Debug)]
pub enum RoleChange {
    Options(RoleOptions),
    Rename(String),
    /// With no value, RESET.
    Set {
        name: String,
        value: Option<String>,
    },
    ResetAll,
    /// ALTER GROUP … ADD USER or DROP USER.
    Members(MembershipChange),
}

/// The options that a statement names.
#[derive(Clone, Debug, Default)]
pub struct RoleOptions {
    pub superuser: Option<bool>,
    pub login: Option<bool>,
    pub inherit: Option<bool>,
    pub create_role: Option<bool>,
    pub create_db: Option<bool>,
    pub replication: Option<bool>,
    pub bypass_rls: Option<bool>,
    pub password: Option<Option<Password>>,
    pub valid_until: Option<String>,
}

/// A password, or a verifier that the client has made of one.
#[derive(Clone)]
pub struct Password(pub String);

impl fmt::Debug for Password {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Password").finish_non_exhaustive()
    }
}

/// GRANT or REVOKE of roles. A REVOKE that names an option takes only that.
#[derive(Clone, Debug, Default)]
pub struct MembershipChange {
    pub revokes: bool,
    pub roles: Vec<RoleName>,
    pub members: Vec<RoleName>,
    pub admin: Option<bool>,
    pub inherit: Option<bool>,
    pub set: Option<bool>,
    pub granted_by: Option<RoleName>,
    pub cascade: bool,
}

/// GRANT or REVOKE of privileges.
#[derive(Clone, Debug)]
pub struct PrivilegeChange {
    pub revokes: bool,
    /// `None` stands for ALL PRIVILEGES.
    pub privileges: Option<Privileges>,
    pub grantees: Vec<RoleName>,
    /// WITH GRANT OPTION, or GRANT OPTION FOR.
    pub grant_option: bool,
    pub cascade: bool,
}

#[derive(Clone, Debug)]
pub enum Objects {
    Databases(Vec<Identifier>),
    Schemas(Vec<Identifier>),
    Relations(Vec<Name>),
    RelationsIn(Vec<Identifier>),
    Locations(Vec<String>),
}
