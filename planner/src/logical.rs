//! The logical plan: what the binder produces and the optimizer rewrites.
//!
//! Columns are named by plan-wide ids, each defined by exactly one node. A node's columns are a set, not a list, so a
//! rewrite may reorder inputs or leave extra columns without changing the plan's meaning.

use std::sync::Arc;

use tarn_expr::{AggregateCall, Column, ColumnId, Expr, SortKey, TableCall, WindowCall};
use tarn_types::Type;

use crate::Table;
use crate::origin::Owners;

mod traverse;

/// Hands out column ids, and remembers a name for each for EXPLAIN.
#[derive(Clone, Debug, Default)]
pub struct Columns {
    names: Vec<String>,
    pub(crate) owners: Owners,
}

impl Columns {
    pub fn add(&mut self, name: impl Into<String>, ty: Type) -> Column {
        self.names.push(name.into());
        Column { id: ColumnId(self.names.len() as u32 - 1), ty }
    }

    /// The id that the next column will get. Ids only grow.
    pub fn next_id(&self) -> ColumnId {
        ColumnId(self.names.len() as u32)
    }

    pub fn name(&self, id: ColumnId) -> &str {
        &self.names[id.0 as usize]
    }
}

/// A bound query.
#[derive(Clone, Debug)]
pub struct Query {
    pub plan: Arc<Plan>,
    /// The result's columns, in order, with the names that the client sees. A column may appear twice.
    pub output: Vec<(String, Column)>,
    pub columns: Columns,
}

impl Query {
    /// The expressions of the result, if it is one row that reads no column.
    pub fn only_row(&self) -> Option<Vec<&Expr>> {
        let Plan::Compute { input, exprs } = &*self.plan else { return None };
        let is_one_row = matches!(&**input, Plan::Values { columns, rows } if columns.is_empty() && rows.len() == 1);
        let is_output = exprs.iter().map(|(column, _)| column.id).eq(self.output.iter().map(|(_, column)| column.id));
        (is_one_row && is_output).then(|| exprs.iter().map(|(_, expr)| expr).collect())
    }
}

/// Names a subplan that is computed once and read in several places. Unique within a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SharedId(pub u32);

impl SharedId {
    const FIRST_GIVEN: u32 = 1 << 31;
    /// Names the rows that arrive while the plan runs, which it reads once.
    pub const FED: Self = Self(u32::MAX);

    /// Names rows that the plan does not define, because they are handed to the engine with it.
    pub(crate) fn given(number: usize) -> Self {
        Self(Self::FIRST_GIVEN + number as u32)
    }

    pub(crate) fn is_given(self) -> bool {
        self.0 >= Self::FIRST_GIVEN
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum JoinKind {
    Inner,
    /// A right join is a left join with its sides exchanged.
    Left,
    Full,
    /// The left rows that have a match.
    Semi,
    /// The left rows that have none.
    Anti,
    /// A left join that fails if a left row has two matches: a scalar subquery.
    Single,
    /// Each left row once, with a boolean `column`: the OR of `test` over its matches, or without a test, whether it
    /// has any. So EXISTS has no test, and `x IN (SELECT y …)` has the test `x = y`.
    Mark {
        column: Column,
        test: Option<Expr>,
    },
}

#[derive(Clone, Debug)]
pub enum Plan {
    /// Each column comes with its position in the table, after whose last column comes the row's id. The filters are
    /// conjuncts.
    Scan {
        table: Arc<Table>,
        columns: Vec<(Column, usize)>,
        filters: Vec<Expr>,
    },
    /// A query without FROM reads one row with no columns.
    Values {
        columns: Vec<Column>,
        rows: Vec<Vec<Expr>>,
    },
    Filter {
        input: Arc<Plan>,
        conjuncts: Vec<Expr>,
    },
    /// The input's columns, and these, computed from them.
    Compute {
        input: Arc<Plan>,
        exprs: Vec<(Column, Expr)>,
    },
    /// If `dependent`, the right side may refer to the left side's columns: a subquery, or LATERAL.
    Join {
        kind: JoinKind,
        left: Arc<Plan>,
        right: Arc<Plan>,
        conjuncts: Vec<Expr>,
        dependent: bool,
    },
    /// Only the keys and the aggregates come out. With no keys there is always one row.
    Aggregate {
        input: Arc<Plan>,
        keys: Vec<(Column, Expr)>,
        aggregates: Vec<(Column, AggregateCall)>,
    },
    /// An aggregate for each of `sets`, which list positions in `keys`. The keys that a set lacks are NULL in its rows,
    /// and `set_number`, an `int4`, is the set's position.
    GroupingSets {
        input: Arc<Plan>,
        keys: Vec<(Column, Expr)>,
        sets: Vec<Vec<usize>>,
        set_number: Column,
        aggregates: Vec<(Column, AggregateCall)>,
    },
    /// The input's columns, and the results of calls over one window.
    Window {
        input: Arc<Plan>,
        partition: Vec<Expr>,
        order: Vec<SortKey>,
        calls: Vec<(Column, WindowCall)>,
    },
    /// Repeats each input row for each row that the calls give, side by side and padded with NULLs to the longest.
    /// Each call comes with a column for each of its fields. `ordinality`, an `int8`, numbers a row's repeats from 1.
    Unnest {
        input: Arc<Plan>,
        calls: Vec<(Vec<Column>, TableCall)>,
        ordinality: Option<Column>,
    },
    /// The rows of the first input, then those of the second for as long as it gives any. In the second, [`Plan::Shared`]
    /// reads the `columns` of the latest round's rows. Each input comes with those of its columns that feed `columns`.
    Recursive {
        id: SharedId,
        columns: Vec<Column>,
        inputs: Vec<(Arc<Plan>, Vec<Column>)>,
        distinct: bool,
    },
    Sort {
        input: Arc<Plan>,
        keys: Vec<SortKey>,
    },
    Limit {
        input: Arc<Plan>,
        count: Option<u64>,
        offset: u64,
    },
    /// UNION ALL. Each input comes with those of its columns that feed `columns`.
    Append {
        columns: Vec<Column>,
        inputs: Vec<(Arc<Plan>, Vec<Column>)>,
    },
    /// `body`, in which [`Plan::Shared`] reads the rows of `definition`. Never within a dependent join's right side.
    With {
        id: SharedId,
        definition: Arc<Plan>,
        body: Arc<Plan>,
    },
    /// Each column comes with the column of the definition that it reads.
    Shared {
        id: SharedId,
        columns: Vec<(Column, ColumnId)>,
    },
}

/// Constructors that leave out a node with nothing to do, and merge a filter with the one below it.
impl Plan {
    pub(crate) fn filter(input: Arc<Self>, conjuncts: Vec<Expr>) -> Arc<Self> {
        match input.as_ref() {
            _ if conjuncts.is_empty() => input,
            Self::Filter { input, conjuncts: first } => {
                Arc::new(Self::Filter { input: Arc::clone(input), conjuncts: [first.clone(), conjuncts].concat() })
            }
            _ => Arc::new(Self::Filter { input, conjuncts }),
        }
    }

    pub(crate) fn compute(input: Arc<Self>, exprs: Vec<(Column, Expr)>) -> Arc<Self> {
        if exprs.is_empty() { input } else { Arc::new(Self::Compute { input, exprs }) }
    }

    /// The input's columns, and the row's number, from 1, among those with the same `partition`.
    pub(crate) fn row_number(input: Arc<Self>, partition: Vec<Expr>, order: Vec<SortKey>, column: Column) -> Arc<Self> {
        Arc::new(Self::Window { input, partition, order, calls: vec![(column, WindowCall::row_number())] })
    }

    /// A join whose right side does not depend on its left.
    pub(crate) fn join(kind: JoinKind, left: Arc<Self>, right: Arc<Self>, conjuncts: Vec<Expr>) -> Arc<Self> {
        Arc::new(Self::Join { kind, left, right, conjuncts, dependent: false })
    }
}

impl JoinKind {
    /// Whether the right side's columns come out of the join.
    pub(crate) fn yields_right(&self) -> bool {
        matches!(self, Self::Inner | Self::Left | Self::Full | Self::Single)
    }

    pub(crate) fn test(&self) -> Option<&Expr> {
        if let Self::Mark { test, .. } = self { test.as_ref() } else { None }
    }
}
