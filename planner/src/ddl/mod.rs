//! Statements that define objects or look after tables, as plain data for the server to act on.

mod check;
mod columns;
mod expression;
mod table;
mod view_text;

use std::fmt;

use tarn_types::Error;

pub use self::check::Condition;
pub use self::columns::table_fields;
pub use self::expression::Expression;
pub use self::table::{Action, ColumnSpec, Constraint, CreateTable, Element, Format, Like, OnCommit, Rule};
pub use self::view_text::view_text;
use crate::access::RoleName;
pub use crate::bind::{Role, bind_moment, bind_row_expression, define_view, view_columns, view_fields};
use crate::{Identifier, QueryText};

/// The name of a table, view or index, or of a schema, which has no `schema` of its own.
#[derive(Clone, Debug)]
pub struct Name {
    pub schema: Option<Identifier>,
    pub name: Identifier,
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.schema {
            Some(schema) => write!(f, "{}.{}", schema.name, self.name.name),
            None => f.write_str(&self.name.name),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Schema,
    Table,
    View,
    Index,
}

impl Kind {
    /// The keyword, which is also the noun in messages.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Schema => "schema",
            Self::Table => "table",
            Self::View => "view",
            Self::Index => "index",
        }
    }
}

/// What CREATE does when the name is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfExists {
    Fail,
    Skip,
    Replace,
}

#[derive(Clone, Debug)]
pub enum Ddl {
    /// With no name, it takes its owner's.
    CreateSchema {
        name: Option<String>,
        owner: RoleName,
        if_exists: IfExists,
    },
    CreateTable(Box<CreateTable>),
    CreateView(CreateView),
    CreateIndex(CreateIndex),
    Alter {
        kind: Kind,
        name: Name,
        missing_ok: bool,
        change: Change,
    },
    Drop {
        kind: Kind,
        names: Vec<Name>,
        missing_ok: bool,
        cascade: bool,
    },
    Comment {
        kind: Kind,
        name: Name,
        text: Option<String>,
    },
    CommentOnColumn {
        relation: Name,
        column: Identifier,
        text: Option<String>,
    },
}

#[derive(Clone, Debug)]
pub enum Change {
    Rename(String),
    SetSchema(Identifier),
    Owner(RoleName),
    RenameColumn { column: Identifier, name: String },
    Table(Vec<Action>),
}

#[derive(Clone, Debug)]
pub struct CreateView {
    pub name: Name,
    pub temporary: bool,
    pub if_exists: IfExists,
    /// Names for the leading columns.
    pub columns: Vec<String>,
    pub query: QueryText,
    /// The text of `query`.
    pub sql: String,
}

#[derive(Clone, Debug)]
pub struct CreateIndex {
    pub name: Option<String>,
    pub table: Name,
    pub unique: bool,
    pub if_exists: IfExists,
    pub keys: Vec<Expression>,
    pub included: Vec<Identifier>,
    pub predicate: Option<Expression>,
}

/// The statements that maintain or describe a Delta table.
#[derive(Clone, Debug)]
pub enum Upkeep {
    Optimize {
        table: Name,
        filter: Option<Expression>,
        zorder_by: Vec<Identifier>,
    },
    Vacuum(Vacuum),
    /// With no table, every table.
    Analyze(Vec<Target>),
    Restore {
        table: Name,
        moment: Moment,
    },
    History {
        table: Name,
        limit: Option<usize>,
    },
    Detail(Name),
    /// DESCRIBE of a query, or of all of a table.
    Columns(QueryText),
    Convert(crate::load::Convert),
    Properties {
        table: Name,
        key: Option<String>,
    },
}

#[derive(Clone, Debug)]
pub struct Vacuum {
    pub targets: Vec<Target>,
    /// Whether it has an option that only PostgreSQL knows, so that its author expects no history to be lost.
    pub postgres_options: bool,
    pub analyze: bool,
    pub retain_hours: Option<f64>,
    pub dry_run: bool,
}

/// A table, and those of its columns that are named.
#[derive(Clone, Debug)]
pub struct Target {
    pub table: Name,
    pub columns: Vec<Identifier>,
}

/// A past version of a table, as it is written.
#[derive(Clone, Debug)]
pub enum Moment {
    Version(Expression),
    Timestamp(Expression),
}

/// The name as SQL spells it.
pub fn quote(name: &str) -> String {
    crate::parse::quote_if_needed(name.to_owned())
}

pub(crate) fn syntax_error(message: impl Into<String>, position: usize) -> Error {
    Error::new(tarn_types::SqlState::SYNTAX_ERROR, message).at(position)
}
