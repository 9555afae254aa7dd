//! How the planner sees tables.

use std::sync::Arc;

use tarn_expr::{Context, Functions};
use tarn_types::{Field, Result, Statistics, TableDefinition};

/// A table's place in the list of snapshots that a statement has pinned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TableId(pub usize);

/// A name in a statement, already folded to lowercase unless it was quoted.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Identifier {
    pub name: String,
    /// An unquoted name with no exact match finds the one name that differs only in case.
    pub quoted: bool,
}

/// One version of a table.
pub struct Table {
    pub id: TableId,
    pub schema: String,
    pub name: String,
    pub fields: Vec<Field>,
    pub definition: Arc<TableDefinition>,
    pub statistics: Arc<dyn Statistics>,
}

impl std::fmt::Debug for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.schema, self.name)
    }
}

/// The tables that one statement can see. Asking twice for a table gives the same version.
pub trait Catalog {
    /// Finds a table, on the search path if no schema is given.
    fn table(&self, schema: Option<&Identifier>, name: &Identifier) -> Result<Option<Arc<Table>>>;
}

/// What a statement is planned against.
#[derive(Clone, Copy)]
pub struct Environment<'a> {
    pub catalog: &'a dyn Catalog,
    pub functions: &'a dyn Functions,
    pub context: &'a Arc<Context>,
}
