//! What defines a table apart from its rows, and the ways in which that can change.

use std::collections::BTreeMap;
use std::fmt;

use crate::Type;

/// Expressions are SQL text, as the table's log holds them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TableDefinition {
    pub columns: Vec<ColumnDefinition>,
    /// The names of the partition columns, spelled as in `columns`.
    pub partition_by: Vec<String>,
    /// Without those that hold `checks`.
    pub properties: BTreeMap<String, String>,
    pub checks: Vec<Check>,
    pub comment: Option<String>,
}

impl TableDefinition {
    /// Whether each row that changes must also be written to Delta's change data feed.
    pub fn has_change_feed(&self) -> bool {
        self.properties.get("delta.enableChangeDataFeed").is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ColumnDefinition {
    pub name: String,
    pub ty: Type,
    pub precision: Option<TimePrecision>,
    pub nullable: bool,
    pub default: Option<String>,
    pub comment: Option<String>,
}

impl ColumnDefinition {
    /// A nullable column with no default.
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty, precision: None, nullable: true, default: None, comment: None }
    }
}

/// How much of a time, timestamp or interval is kept when it is cast or stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TimePrecision {
    /// Seconds are rounded to this many places.
    Digits(u8),
    /// An interval is cut off after this field, such as `hour`.
    Field(String),
}

impl TimePrecision {
    /// Reads what [`Self::to_string`] gives.
    pub fn parse(text: &str) -> Self {
        text.parse().map_or_else(|_| Self::Field(text.to_owned()), Self::Digits)
    }
}

impl fmt::Display for TimePrecision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Digits(digits) => digits.fmt(f),
            Self::Field(field) => field.fmt(f),
        }
    }
}

/// A condition that every row must meet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    pub name: String,
    /// Spark SQL, unless the planner's `dml::own_check` has marked it as PostgreSQL's.
    pub sql: String,
}

/// One change to a table's definition. A `column` is a position in [`TableDefinition::columns`].
///
/// Whoever asks for it checks the rows that exist, and rewrites the expressions that name a renamed column.
#[derive(Clone, Debug, PartialEq)]
pub enum Alteration {
    AddColumn(ColumnDefinition),
    DropColumn { column: usize },
    RenameColumn { column: usize, name: String },
    SetType { column: usize, ty: Type, precision: Option<TimePrecision> },
    SetNullable { column: usize, nullable: bool },
    SetDefault { column: usize, default: Option<String> },
    SetColumnComment { column: usize, comment: Option<String> },
    AddCheck(Check),
    DropCheck { name: String },
    SetProperties(BTreeMap<String, String>),
    UnsetProperties(Vec<String>),
    SetComment(Option<String>),
}

/// A past version of a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AsOf {
    Version(u64),
    /// The last version committed at or before this `timestamptz` value.
    Timestamp(i64),
}
