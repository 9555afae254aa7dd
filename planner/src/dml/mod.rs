//! Statements that change rows: INSERT, UPDATE, DELETE, MERGE and TRUNCATE.
//!
//! Each is bound to an ordinary query with a row for each row that it changes. The engine runs that query into a sink
//! that writes, so joins, subqueries, defaults and constraints need no machinery of their own.

pub(crate) mod check;
pub(crate) mod syntax;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use tarn_expr::Column;
use tarn_types::{Batch, Error, Field, Result};

use crate::copy::Input;
use crate::logical::{Plan, Query, SharedId};
use crate::parse::Source;
use crate::{Environment, Optimized, Origin, Table};

pub use self::check::{bind_check, own_check};
pub use crate::bind::dml::{bind, bind_insertion, bind_load, describe};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Insert,
    Update,
    Delete,
    Merge,
    Truncate,
}

impl Verb {
    pub fn name(self) -> &'static str {
        match self {
            Self::Insert => "INSERT",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
            Self::Merge => "MERGE",
            Self::Truncate => "TRUNCATE",
        }
    }
}

/// A statement that changes rows, or a query that has such statements in its WITH clause, parsed and not yet bound.
#[derive(Clone)]
pub struct ChangeText {
    pub(crate) ast: Arc<syntax::Script>,
    pub(crate) source: Arc<Source>,
}

/// Leaves the tree out, since printing it recurses as deeply as the statement nests.
impl fmt::Debug for ChangeText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChangeText").finish_non_exhaustive()
    }
}

/// Which of the table's rows a statement takes out. An update takes a row out and adds its new version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    Nothing,
    /// All of them. The query only counts them.
    Everything,
    /// Those that the query names, which it cannot do twice.
    EachOnce,
    /// Those that the query names. If it names one twice, the first time counts.
    FirstMatch,
    /// Those that the query names. Naming one twice is an error.
    OnlyMatch,
}

/// How to read the rows of a change's query, whose columns are, in order:
///
/// 1. the id of the row to take out, or NULL;
/// 2. whether there is a row to add;
/// 3. the position in `violations` of the first constraint that this row breaks, or NULL;
/// 4. the values of the row to add;
/// 5. the values of the row to take out;
/// 6. for COPY, the number of the line;
/// 7. the values of RETURNING.
#[derive(Clone, Debug)]
pub struct Layout {
    pub removal: Removal,
    /// The number of the table's columns, or 0 if the statement never adds a row.
    pub(crate) new_width: usize,
    /// The same, or 0 unless a change data feed needs the rows that are taken out.
    pub(crate) old_width: usize,
    pub violations: Vec<Error>,
    /// Whether the user may see the row that breaks a constraint.
    pub shows_rows: bool,
    /// For COPY, the rows that the query must be fed.
    pub input: Option<Arc<Input>>,
}

impl Layout {
    pub const ROW_ID: usize = 0;
    pub const ADDS: usize = 1;
    pub const VIOLATION: usize = 2;

    pub fn new_row(&self) -> Range<usize> {
        Self::VIOLATION + 1..Self::VIOLATION + 1 + self.new_width
    }

    pub fn old_row(&self) -> Range<usize> {
        self.new_row().end..self.new_row().end + self.old_width
    }

    /// The position of the line's number, if there is an `input`.
    pub fn line(&self) -> usize {
        self.old_row().end
    }

    /// The position of the first value of RETURNING.
    pub fn returning(&self) -> usize {
        self.line() + usize::from(self.input.is_some())
    }
}

/// A bound [`ChangeText`]: the changes to make, in order, and then perhaps a query.
#[derive(Debug)]
pub struct Steps {
    pub changes: Vec<Change>,
    pub query: Option<Query>,
}

impl Steps {
    /// The columns of the rows that the client gets, if it gets any.
    pub fn fields(&self) -> Option<Vec<Field>> {
        self.query.as_ref().map(|query| fields(&query.output)).or_else(|| self.changes.last()?.returned())
    }

    /// One for each of [`Self::fields`].
    pub fn origins(&self) -> Vec<Origin> {
        match (&self.query, self.changes.last()) {
            (Some(query), _) => query.origins(),
            (None, Some(last)) if last.returned().is_some() => last.query.origins().split_off(last.layout.returning()),
            (None, _) => Vec::new(),
        }
    }
}

fn fields(columns: &[(String, Column)]) -> Vec<Field> {
    columns.iter().map(|(name, column)| Field::new(name, column.ty.clone())).collect()
}

/// One INSERT, UPDATE, DELETE, MERGE or TRUNCATE.
#[derive(Debug)]
pub struct Change {
    pub verb: Verb,
    pub table: Arc<Table>,
    pub layout: Layout,
    pub query: Query,
    pub listed: Option<Listed>,
    /// For a statement in WITH, how the later steps name the rows and columns of its RETURNING clause.
    pub shared_as: Option<(SharedId, Vec<Column>)>,
}

/// The values of a long list of rows, which a change's query reads as a shared subplan that it does not define.
#[derive(Debug)]
pub struct Listed {
    pub id: SharedId,
    pub columns: Vec<Column>,
    pub batches: Vec<Batch>,
}

impl Change {
    /// The columns of RETURNING, if there is that clause.
    pub fn returned(&self) -> Option<Vec<Field>> {
        Some(fields(&self.query.output[self.layout.returning()..])).filter(|fields| !fields.is_empty())
    }
}

/// Plans the query of a change. A plain list of VALUES has nothing to gain from passes that would each copy it.
pub fn optimize(query: Query, environment: &Environment, disabled: &[String]) -> Result<Optimized> {
    let is_plain = |node: &Plan| match node {
        Plan::Append { inputs, .. } => matches!(*inputs[0].0, Plan::Shared { id, .. } if id.is_given()),
        _ => matches!(node, Plan::Values { .. } | Plan::Compute { .. } | Plan::Shared { .. }),
    };
    if query.plan.walk().all(is_plain) {
        return crate::optimize::unoptimized(query, environment);
    }
    crate::optimize(query, environment, disabled)
}
