//! The parts of CREATE TABLE and ALTER TABLE.

use std::collections::BTreeMap;

use tarn_types::{FileOptions, TimePrecision, Type};

use super::{Expression, IfExists, Name};
use crate::{Identifier, QueryText};

#[derive(Clone, Debug)]
pub struct CreateTable {
    pub name: Name,
    pub temporary: bool,
    pub on_commit: Option<OnCommit>,
    pub if_exists: IfExists,
    /// `None` without a list: the columns then come from the query, or from the files at the location.
    pub elements: Option<Vec<Element>>,
    pub format: Format,
    pub partition_by: Vec<Identifier>,
    pub location: Option<String>,
    pub options: FileOptions,
    pub properties: BTreeMap<String, String>,
    pub comment: Option<String>,
    pub query: Option<QueryText>,
    /// Names for the query's leading columns.
    pub column_names: Vec<String>,
    pub with_data: bool,
}

impl CreateTable {
    /// A Delta table with no clauses.
    pub(crate) fn new(name: Name, temporary: bool, if_exists: IfExists) -> Self {
        Self {
            name,
            temporary,
            on_commit: None,
            if_exists,
            elements: None,
            format: Format::Delta,
            partition_by: Vec::new(),
            location: None,
            options: FileOptions::default(),
            properties: BTreeMap::new(),
            comment: None,
            query: None,
            column_names: Vec::new(),
            with_data: true,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnCommit {
    PreserveRows,
    DeleteRows,
    Drop,
}

/// How the files at a location make a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    Delta,
    Parquet,
    Csv,
    Json,
}

/// A constraint that is written on a column becomes an element of its own, after that column.
#[derive(Clone, Debug)]
pub enum Element {
    Column(ColumnSpec),
    Constraint(Constraint),
    Like(Like),
}

#[derive(Clone, Debug)]
pub struct ColumnSpec {
    pub name: String,
    pub ty: Type,
    pub precision: Option<TimePrecision>,
    pub not_null: bool,
    pub default: Option<Expression>,
    pub comment: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Constraint {
    pub name: Option<String>,
    pub rule: Rule,
}

#[derive(Clone, Debug)]
pub enum Rule {
    NotNull(Identifier),
    Check(Expression),
    PrimaryKey(Vec<Identifier>),
    Unique(Vec<Identifier>),
    ForeignKey { columns: Vec<Identifier>, table: Name, referenced: Vec<Identifier> },
}

/// The table whose columns are copied, and what is copied with them.
#[derive(Clone, Debug)]
pub struct Like {
    pub source: Name,
    pub defaults: bool,
    pub constraints: bool,
    pub comments: bool,
    pub indexes: bool,
}

/// One step of ALTER TABLE.
#[derive(Clone, Debug)]
pub enum Action {
    AddColumn { column: ColumnSpec, constraints: Vec<Constraint>, if_exists: IfExists },
    DropColumn { column: Identifier, missing_ok: bool, cascade: bool },
    SetType { column: Identifier, ty: Type, precision: Option<TimePrecision>, using: Option<Expression> },
    SetDefault { column: Identifier, default: Option<Expression> },
    SetNullable { column: Identifier, nullable: bool },
    SetComment { column: Identifier, comment: String },
    AddConstraint(Constraint),
    DropConstraint { name: String, missing_ok: bool },
    RenameConstraint { name: String, new_name: String },
    SetProperties(BTreeMap<String, String>),
    UnsetProperties { keys: Vec<String>, missing_ok: bool },
}
