//! What the catalog functions ask of the statement's catalog.

use std::fmt::Debug;

use tarn_types::{Reg, Result};

use crate::AccessCatalog;

/// An object whose SQL text can be asked for.
#[derive(Clone, Copy, Debug)]
pub enum Definition {
    View,
    Rule,
    Constraint {
        pretty: bool,
    },
    /// The whole index if `column` is 0.
    Index {
        column: i32,
        pretty: bool,
    },
}

/// The objects that one statement sees, by OID. A method gives `None` for an OID that names nothing, and may block.
pub trait SystemCatalog: AccessCatalog + Debug + Send + Sync {
    /// The relation, schema, role, type or collation that is written as `name`. It is an error if there is none.
    fn find(&self, kind: Reg, name: &str) -> Result<u32>;

    /// The name of a relation, row type, schema, role or collation: quoted, and with its schema if the search path needs it.
    fn name(&self, kind: Reg, oid: u32) -> Result<Option<String>>;

    /// The OID and the modifier of a type as SQL writes it.
    fn parse_type(&self, name: &str) -> Result<(u32, i32)>;

    /// A relation's `pg_class.relkind`.
    fn kind(&self, relation: u32) -> Result<Option<char>>;

    /// Whether the search path leads to a relation.
    fn is_visible(&self, relation: u32) -> Result<Option<bool>>;

    /// The schemas of the search path that exist, if `implicit` with those that are searched without being listed.
    fn search_path(&self, implicit: bool) -> Result<Vec<String>>;

    /// The OID of the session's temporary schema, or 0 if it holds nothing.
    fn temporary_schema(&self) -> Result<u32>;

    /// The comment on an object in the catalog table `class`, or in any, or on its `column` if that is not 0.
    fn comment(&self, class: Option<&str>, oid: u32, column: i32) -> Result<Option<String>>;

    fn definition(&self, kind: Definition, oid: u32) -> Result<Option<String>>;

    /// The bytes in a relation's data files.
    fn size(&self, relation: u32) -> Result<Option<i64>>;

    /// The bytes in the data files of every table.
    fn total_size(&self) -> Result<i64>;
}
