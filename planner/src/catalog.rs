//! How the planner sees tables.

use std::sync::Arc;

use tarn_expr::{Context, Functions};
use tarn_types::{AsOf, Error, Field, FileOptions, Privileges, Result, Statistics, TableDefinition, ViewDefinition};

use crate::Source;
use crate::ddl::{Format, Name};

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

impl Identifier {
    /// Which of some distinct names it means.
    pub fn position(&self, names: &[&str]) -> Option<usize> {
        let folded = self.name.to_lowercase();
        let in_any_case = || names.iter().position(|name| !self.quoted && name.to_lowercase() == folded);
        names.iter().position(|name| *name == self.name).or_else(in_any_case)
    }
}

/// One version of a table.
#[derive(Clone)]
pub struct Table {
    pub id: TableId,
    pub schema: String,
    pub name: String,
    pub fields: Vec<Field>,
    pub definition: Arc<TableDefinition>,
    pub statistics: Arc<dyn Statistics>,
    pub source: Source,
}

impl std::fmt::Debug for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.schema, self.name)
    }
}

/// A table or a view.
#[derive(Clone, Debug)]
pub struct Relation {
    /// Zero for files that are read by their path.
    pub oid: u32,
    pub schema: String,
    pub name: String,
    pub content: Content,
}

/// A table that is in no catalog.
impl From<Arc<Table>> for Relation {
    fn from(table: Arc<Table>) -> Self {
        Self { oid: 0, schema: table.schema.clone(), name: table.name.clone(), content: Content::Table(table) }
    }
}

#[derive(Clone, Debug)]
pub enum Content {
    Table(Arc<Table>),
    View(Arc<ViewDefinition>),
}

/// How a relation is asked for.
#[derive(Clone, Copy, Debug)]
pub enum Lookup<'a> {
    /// By schema and name, or on the search path if no schema is given.
    Name(Option<&'a Identifier>, &'a Identifier),
    /// As a view names its sources.
    Oid(u32),
    Path(Format, &'a str, &'a FileOptions),
    /// The rows that COPY INTO has set aside for the table of this name.
    Rejected(&'a Name),
}

/// What a relation is asked for, and by whom. The default wants only its definition, which anybody may see.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub needs: Privileges,
    /// The view whose query names it. The privileges must then be its owner's.
    pub view: Option<u32>,
}

/// The relations that one statement can see. Asking twice for a table gives the same version.
pub trait Catalog {
    fn find(&self, lookup: Lookup, as_of: Option<AsOf>, usage: Usage) -> Result<Option<Relation>>;

    /// Finds a table that is to be written, and its OID.
    fn table(
        &self,
        schema: Option<&Identifier>,
        name: &Identifier,
        needs: Privileges,
    ) -> Result<Option<(u32, Arc<Table>)>> {
        let found = self.find(Lookup::Name(schema, name), None, Usage { needs, view: None })?;
        let Some(Relation { oid, content, .. }) = found else { return Ok(None) };
        match content {
            Content::Table(table) if matches!(table.source, Source::Snapshot) => Ok(Some((oid, table))),
            Content::Table(_) => Err(Error::unsupported(format!("writing to the system relation \"{}\"", name.name))),
            Content::View(_) => Err(Error::unsupported(format!("writing to the view \"{}\"", name.name))),
        }
    }
}

/// What a statement is planned against.
#[derive(Clone, Copy)]
pub struct Environment<'a> {
    pub catalog: &'a dyn Catalog,
    pub functions: &'a dyn Functions,
    pub context: &'a Arc<Context>,
}
