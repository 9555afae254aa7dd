//! What the functions about roles and privileges ask of the statement's catalog.

use tarn_types::{Privileges, Result};

/// An object that has privileges.
#[derive(Clone, Copy, Debug)]
pub enum Secured {
    Database,
    Schema(u32),
    Relation(u32),
}

/// What a role may do with an object.
#[derive(Clone, Copy, Debug)]
pub struct Held {
    pub privileges: Privileges,
    /// Those that it may pass on.
    pub grantable: Privileges,
}

/// What one role may be to another.
#[derive(Clone, Copy, Debug)]
pub enum Tie {
    Member,
    Heir,
    CanBecome,
    Admin,
}

/// Roles are named by OID, and PUBLIC by 0.
pub trait AccessCatalog {
    fn current_role(&self) -> Result<u32>;

    /// It is an error if no role has exactly this name.
    fn role(&self, name: &str) -> Result<u32>;

    fn role_name(&self, role: u32) -> Result<String>;

    fn has_role(&self, member: u32, role: u32, tie: Tie) -> Result<bool>;

    /// `None` if there is no such object.
    fn held(&self, role: u32, object: Secured) -> Result<Option<Held>>;

    /// Those of a table or view.
    fn column_names(&self, relation: u32) -> Result<Vec<String>>;
}
