//! The syntax trees of the statements. Their queries and expressions are sqlparser's.

use std::sync::Arc;

use sqlparser::ast::{self, Ident};
use tarn_types::Privileges;

use super::Verb;
use crate::parse::Place;

/// A whole statement, cut at each statement in its WITH clause.
pub struct Script {
    pub is_recursive: bool,
    pub nested: Vec<Nested>,
    /// Has the rest of the WITH clause as its own.
    pub last: Last,
}

impl Script {
    /// The names that the WITH clause defines.
    pub fn names(&self) -> impl Iterator<Item = &Ident> {
        fn of(with: &Option<ast::With>) -> impl Iterator<Item = &Ident> {
            with.iter().flat_map(|with| &with.cte_tables).map(|cte| &cte.alias.name)
        }
        let rest = match &self.last {
            Last::Change(statement) => &statement.with,
            Last::Query(query) => &query.with,
        };
        self.nested.iter().flat_map(|nested| of(&nested.before).chain([&nested.alias.name])).chain(of(rest))
    }
}

/// A statement in a WITH clause.
pub struct Nested {
    /// The queries between the previous statement and this one.
    pub before: Option<ast::With>,
    pub alias: ast::TableAlias,
    pub statement: Statement,
    pub end: Place,
}

pub enum Last {
    Change(Box<Statement>),
    Query(Box<ast::Query>),
}

pub struct Statement {
    pub with: Option<ast::With>,
    pub table: ast::ObjectName,
    pub alias: Option<Ident>,
    pub body: Body,
    pub returning: Option<Returning>,
}

pub enum Body {
    Insert { columns: Vec<Assignee>, rows: NewRows },
    Update { assignments: Vec<Assignment>, from: Vec<ast::TableWithJoins>, condition: Option<ast::Expr> },
    Delete { using: Vec<ast::TableWithJoins>, condition: Option<ast::Expr> },
    Merge { source: Box<ast::TableWithJoins>, on: ast::Expr, clauses: Vec<When> },
    Truncate,
    Copy { columns: Vec<Assignee>, has_defaults: bool, condition: Option<Arc<ast::Expr>> },
}

impl Body {
    pub fn verb(&self) -> Verb {
        match self {
            Self::Insert { .. } | Self::Copy { .. } => Verb::Insert,
            Self::Update { .. } => Verb::Update,
            Self::Delete { .. } => Verb::Delete,
            Self::Merge { .. } => Verb::Merge,
            Self::Truncate => Verb::Truncate,
        }
    }

    /// The privileges that its changes take.
    pub fn needs(&self) -> Privileges {
        let of_clause = |clause: &When| match (&clause.action, clause.matching) {
            (Action::Nothing, _) => Privileges::SELECT,
            (Action::Delete, _) => Privileges::DELETE,
            (_, Match::SourceOnly) => Privileges::INSERT,
            _ => Privileges::UPDATE,
        };
        match self {
            Self::Insert { .. } | Self::Copy { .. } => Privileges::INSERT,
            Self::Update { .. } => Privileges::UPDATE,
            Self::Delete { .. } => Privileges::DELETE,
            Self::Merge { clauses, .. } => clauses.iter().map(of_clause).collect(),
            Self::Truncate => Privileges::TRUNCATE,
        }
    }
}

/// A column that is given a value.
pub struct Assignee {
    pub name: Ident,
    /// The subscripts and field names after it.
    pub path: Vec<ast::AccessExpr>,
}

pub enum NewRows {
    /// DEFAULT VALUES is one empty row.
    Values(Vec<Vec<Given>>),
    /// Rows that are still text, which is that of one token.
    Long(Place),
    Query(Box<ast::Query>),
}

/// An expression, or the word DEFAULT.
pub enum Given {
    Expr(Box<ast::Expr>),
    Default(Place),
}

pub enum Assignment {
    One(Assignee, Given),
    /// `(a, b) = (1, 2)`
    Row(Vec<Assignee>, Vec<Given>),
    /// `(a, b) = (SELECT …)`, or an expression that is not allowed there.
    Subquery(Vec<Assignee>, Box<ast::Expr>),
}

/// Which sides of a MERGE's join a row has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Match {
    Both,
    /// NOT MATCHED BY TARGET
    SourceOnly,
    /// NOT MATCHED BY SOURCE
    TargetOnly,
}

pub struct When {
    pub matching: Match,
    pub condition: Option<ast::Expr>,
    pub action: Action,
}

pub enum Action {
    Nothing,
    Delete,
    Update(Vec<Assignment>),
    Insert(Vec<Assignee>, Vec<Given>),
    /// `UPDATE SET *` or `INSERT *`, at the star: each column takes the source's column of the same name.
    Copy(Place),
}

pub struct Returning {
    /// The names that `WITH (OLD AS …, NEW AS …)` gives.
    pub old: Option<Ident>,
    pub new: Option<Ident>,
    pub items: Vec<ast::SelectItem>,
}
