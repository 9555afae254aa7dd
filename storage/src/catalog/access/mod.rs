//! Roles, owners and privileges. `docs/access.md` gives the rules.
//!
//! They are records in the catalog, which a statement reads anyway, so a check asks nothing of the store.
//! A [`Transaction`](super::Transaction) refuses by itself the changes to the catalog and the paths that its role has no
//! right to. Whoever reads, writes or alters a relation that it has found must ask first.

mod acl;
mod checks;
mod defaults;
mod files;
mod grants;
mod membership;
mod ownership;
mod role;
mod role_changes;
mod roles;

use tarn_types::{Error, SqlState};

pub use self::acl::{Class, Grant, Rights};
pub use self::checks::Actor;
pub use self::grants::{AclChange, Amendment, Securable};
pub use self::membership::MembershipOptions;
pub use self::role::{Attributes, DATABASE, EVERYONE, Membership, READ_ALL_STATS, Role, SIGNAL_BACKEND, SUPERUSER};
pub(super) use self::role::{ROLES, built_in};
pub use self::roles::Roles;

fn denied(message: impl Into<String>) -> Error {
    Error::new(SqlState::INSUFFICIENT_PRIVILEGE, message)
}

fn dependent_privileges() -> Error {
    Error::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, "dependent privileges exist")
        .hint("Use CASCADE to revoke them too.")
}
