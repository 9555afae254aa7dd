//! The physical plan: plain data that tells the engine what to run.
//!
//! Nodes refer to columns by id. The engine lays out batches, and carries only the columns that are still needed.

use std::time::Duration;

use tarn_expr::{AggregateCall, Column, ColumnId, Expr, SortKey, TableCall, WindowCall};
use tarn_types::Batch;

use crate::TableId;
pub use crate::logical::SharedId;

/// A query that is ready to run.
#[derive(Clone, Debug)]
pub struct Query {
    pub root: Node,
    /// The result's columns, in order. A column may appear twice.
    pub output: Vec<Column>,
}

#[derive(Clone, Debug)]
pub struct Node {
    /// Its place in the plan's [`Node::walk`].
    pub id: usize,
    pub operator: Operator,
    /// The estimated number of rows that come out.
    pub rows: f64,
}

impl Node {
    pub fn new(operator: Operator, rows: f64) -> Self {
        Self { id: 0, operator, rows }
    }

    /// The node and all below it, parents first.
    pub fn walk(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let next = pending.pop()?;
            pending.extend(next.inputs().into_iter().rev());
            Some(next)
        })
    }

    /// Visits the nodes in the order of [`Self::walk`].
    pub(crate) fn visit(&mut self, visit: &mut dyn FnMut(&mut Self)) {
        visit(self);
        self.inputs_mut().into_iter().for_each(|input| input.visit(visit));
    }

    pub(crate) fn inputs_mut(&mut self) -> Vec<&mut Self> {
        match &mut self.operator {
            Operator::Scan(_) | Operator::Values { .. } | Operator::Shared { .. } => Vec::new(),
            Operator::Filter { input, .. }
            | Operator::Compute { input, .. }
            | Operator::Aggregate { input, .. }
            | Operator::GroupingSets { input, .. }
            | Operator::Window { input, .. }
            | Operator::Unnest { input, .. }
            | Operator::Sort { input, .. }
            | Operator::Limit { input, .. } => vec![input],
            Operator::Join(join) => vec![&mut join.probe, &mut join.build],
            Operator::Append { inputs, .. } | Operator::Recursive { inputs, .. } => {
                inputs.iter_mut().map(|(input, _)| input).collect()
            }
            Operator::With { definition, body, .. } => vec![definition, body],
        }
    }

    /// The nodes right below this one.
    pub fn inputs(&self) -> Vec<&Self> {
        match &self.operator {
            Operator::Scan(_) | Operator::Values { .. } | Operator::Shared { .. } => Vec::new(),
            Operator::Filter { input, .. }
            | Operator::Compute { input, .. }
            | Operator::Aggregate { input, .. }
            | Operator::GroupingSets { input, .. }
            | Operator::Window { input, .. }
            | Operator::Unnest { input, .. }
            | Operator::Sort { input, .. }
            | Operator::Limit { input, .. } => vec![input],
            Operator::Join(join) => vec![&join.probe, &join.build],
            Operator::Append { inputs, .. } | Operator::Recursive { inputs, .. } => {
                inputs.iter().map(|(input, _)| input).collect()
            }
            Operator::With { definition, body, .. } => vec![definition, body],
        }
    }

    /// The columns that the node itself defines.
    pub fn defined(&self) -> Vec<&Column> {
        fn firsts<T>(definitions: &[(Column, T)]) -> impl Iterator<Item = &Column> {
            definitions.iter().map(|(column, _)| column)
        }
        match &self.operator {
            Operator::Scan(scan) => firsts(&scan.columns).collect(),
            Operator::Shared { columns, .. } => firsts(columns).collect(),
            Operator::Values { columns, .. }
            | Operator::Append { columns, .. }
            | Operator::Recursive { columns, .. } => columns.iter().collect(),
            Operator::Aggregate { keys, aggregates, .. } => firsts(keys).chain(firsts(aggregates)).collect(),
            Operator::GroupingSets { keys, set_number, aggregates, .. } => {
                firsts(keys).chain([set_number]).chain(firsts(aggregates)).collect()
            }
            Operator::Compute { exprs, .. } => firsts(exprs).collect(),
            Operator::Window { calls, .. } => firsts(calls).collect(),
            Operator::Unnest { calls, ordinality, .. } => {
                calls.iter().flat_map(|(columns, _)| columns).chain(ordinality).collect()
            }
            Operator::Join(join) => {
                if let JoinKind::Mark { column, .. } = &join.kind {
                    vec![column]
                } else {
                    Vec::new()
                }
            }
            Operator::Filter { .. } | Operator::Sort { .. } | Operator::Limit { .. } | Operator::With { .. } => {
                Vec::new()
            }
        }
    }

    /// The columns that come out of this node.
    pub fn columns(&self) -> Vec<&Column> {
        let passed_on = match &self.operator {
            Operator::Aggregate { .. }
            | Operator::GroupingSets { .. }
            | Operator::Append { .. }
            | Operator::Recursive { .. } => Vec::new(),
            Operator::With { body, .. } => vec![body.as_ref()],
            Operator::Join(join) => match join.kind {
                JoinKind::Semi(side) | JoinKind::Anti(side) | JoinKind::Mark { side, .. } => vec![join.side(side)],
                _ => self.inputs(),
            },
            _ => self.inputs(),
        };
        passed_on.into_iter().flat_map(Self::columns).chain(self.defined()).collect()
    }
}

#[derive(Clone, Debug)]
pub enum Operator {
    Scan(Scan),
    Values {
        columns: Vec<Column>,
        rows: Vec<Vec<Expr>>,
    },
    /// The engine may reorder conjuncts, but never so that one raises for a row that an earlier one rejects.
    Filter {
        input: Box<Node>,
        conjuncts: Vec<Expr>,
    },
    /// The input's columns, and these, computed from them.
    Compute {
        input: Box<Node>,
        exprs: Vec<(Column, Expr)>,
    },
    Join(Box<Join>),
    /// With no keys there is always one row.
    Aggregate {
        input: Box<Node>,
        keys: Vec<(Column, Expr)>,
        aggregates: Vec<(Column, AggregateCall)>,
    },
    /// An aggregate for each of `sets`, which list positions in `keys`. The keys that a set lacks are NULL in its rows,
    /// and `set_number`, an `int4`, is the set's position.
    GroupingSets {
        input: Box<Node>,
        keys: Vec<(Column, Expr)>,
        sets: Vec<Vec<usize>>,
        set_number: Column,
        aggregates: Vec<(Column, AggregateCall)>,
    },
    /// The input's columns, and the results of calls over one window.
    Window {
        input: Box<Node>,
        partition: Vec<Expr>,
        order: Vec<SortKey>,
        calls: Vec<(Column, WindowCall)>,
        /// Only so many rows of each partition, and those that tie with them, are of use. Any others may be left out.
        keeps: Option<usize>,
    },
    /// Repeats each input row for each row that the calls give, side by side and padded with NULLs to the longest.
    /// Each call comes with a column for each of its fields. `ordinality`, an `int8`, numbers a row's repeats from 1.
    Unnest {
        input: Box<Node>,
        calls: Vec<(Vec<Column>, TableCall)>,
        ordinality: Option<Column>,
    },
    /// The rows of the first input, then those of the second for as long as it gives any. In the second, [`Operator::Shared`]
    /// reads the `columns` of the latest round's rows. Each input comes with those of its columns that feed `columns`.
    Recursive {
        id: SharedId,
        columns: Vec<Column>,
        inputs: Vec<(Node, Vec<Column>)>,
        distinct: bool,
    },
    /// With a `limit`, a Top-N: only so many rows come out.
    Sort {
        input: Box<Node>,
        keys: Vec<SortKey>,
        limit: Option<u64>,
    },
    Limit {
        input: Box<Node>,
        count: Option<u64>,
        offset: u64,
    },
    /// UNION ALL. Each input comes with those of its columns that feed `columns`.
    Append {
        columns: Vec<Column>,
        inputs: Vec<(Node, Vec<Column>)>,
    },
    /// Runs `definition` to its end and keeps its rows, then runs `body`.
    With {
        id: SharedId,
        definition: Box<Node>,
        body: Box<Node>,
    },
    /// Each column comes with the column of the definition that it reads.
    Shared {
        id: SharedId,
        columns: Vec<(Column, ColumnId)>,
    },
}

/// Names a filter that a join's build side sends to scans. Unique within a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FilterId(pub u32);

#[derive(Clone, Debug)]
pub struct Scan {
    pub table: TableId,
    /// The values of `columns`, for a table that was computed and has no snapshot.
    pub rows: Option<Batch>,
    /// Each column comes with its position in the table. Those that only filters use are included.
    pub columns: Vec<(Column, usize)>,
    /// Conjuncts, as in [`Operator::Filter`].
    pub filters: Vec<Expr>,
    /// The scan may drop rows whose column is not among a join's build keys. It need not.
    pub join_filters: Vec<(FilterId, ColumnId)>,
    pub cutoff: Option<Cutoff>,
}

impl Scan {
    /// Of every row.
    pub fn new(table: TableId, columns: Vec<(Column, usize)>) -> Self {
        Self { table, rows: None, columns, filters: Vec::new(), join_filters: Vec::new(), cutoff: None }
    }
}

/// Lets a scan read in any order, and drop the rows that a Top-N above it has enough better ones than.
#[derive(Clone, Copy, Debug)]
pub struct Cutoff {
    /// The id of its node.
    pub top_n: usize,
    /// The scan's column that becomes its first key.
    pub column: ColumnId,
}

/// A hash join, or with neither keys nor a band, a nested loop. The build side runs to its end before any part of the probe side starts.
#[derive(Clone, Debug)]
pub struct Join {
    pub kind: JoinKind,
    pub probe: Node,
    pub build: Node,
    pub keys: Vec<JoinKey>,
    /// Conjuncts that a pair of rows with equal keys must also meet to be a match.
    pub residual: Vec<Expr>,
    pub band: Band,
    /// Columns of the build side that a grouping above has as keys. They are best passed on as references to their rows.
    pub grouped: Vec<ColumnId>,
    /// The filters to make, each from the build side's values of the key with this index.
    pub filters: Vec<(FilterId, usize)>,
}

impl Join {
    pub fn side(&self, side: Side) -> &Node {
        if side == Side::Probe { &self.probe } else { &self.build }
    }

    /// The same join with its sides exchanged, and without its filters, if the engine can run it that way round.
    pub fn swapped(&self) -> Option<Self> {
        let other = |side: &Side| if *side == Side::Probe { Side::Build } else { Side::Probe };
        let kind = match &self.kind {
            JoinKind::Inner | JoinKind::Full => self.kind.clone(),
            JoinKind::Outer(side) => JoinKind::Outer(other(side)),
            JoinKind::Semi(side) => JoinKind::Semi(other(side)),
            JoinKind::Anti(side) => JoinKind::Anti(other(side)),
            JoinKind::Single | JoinKind::Mark { .. } => return None,
        };
        let key = |key: &JoinKey| JoinKey { probe: key.build.clone(), build: key.probe.clone(), nulls: key.nulls };
        let bound = |bound: &Bound| Bound { probe: bound.build.clone(), build: bound.probe.clone() };
        Some(Self {
            kind,
            probe: self.build.clone(),
            build: self.probe.clone(),
            keys: self.keys.iter().map(key).collect(),
            residual: self.residual.clone(),
            band: Band { start: self.band.end.as_ref().map(bound), end: self.band.start.as_ref().map(bound) },
            grouped: Vec::new(),
            filters: Vec::new(),
        })
    }
}

/// Inequalities that a join's residual implies, by which build rows can be searched instead of all being tried.
#[derive(Clone, Debug, Default)]
pub struct Band {
    /// `build <= probe`.
    pub start: Option<Bound>,
    /// `build >= probe`.
    pub end: Option<Bound>,
}

impl Band {
    pub fn bounds(&self) -> impl Iterator<Item = &Bound> {
        self.start.iter().chain(&self.end)
    }
}

/// Two expressions that could be the sides of an [`tarn_expr::ExprKind::Compare`].
#[derive(Clone, Debug)]
pub struct Bound {
    pub probe: Expr,
    pub build: Expr,
}

/// What running a node came to.
#[derive(Clone, Debug, Default)]
pub struct Actual {
    /// How often it was started, and how often it ran to its end.
    pub runs: u64,
    pub ends: u64,
    /// Over all runs.
    pub rows: u64,
    /// The time that all workers together spent in it, leaving out its inputs.
    pub time: Duration,
    pub peak_memory: u64,
    /// The bytes that it wrote to spill files.
    pub spilled: u64,
    /// For a scan: the table's files and those that it opened, the blocks that it fetched and those that it looked into.
    pub files: u64,
    pub files_read: u64,
    pub blocks: u64,
    pub blocks_read: u64,
    /// The rows in the blocks that it looked into, and those of them that a filter dropped which can skip nothing.
    pub rows_read: u64,
    pub rows_sifted: u64,
    /// What the values that it took from the cache, and from the store, take in their files.
    pub cache_bytes: u64,
    pub store_bytes: u64,
    /// For each of a scan's filters, then each of its join filters, and then its cutoff.
    pub skipped: Vec<Skipped>,
}

/// What one filter ruled out by its bounds, of what the filters before it had left.
#[derive(Clone, Copy, Debug, Default)]
pub struct Skipped {
    pub files: u64,
    pub blocks: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Probe,
    Build,
}

/// As [`crate::logical::JoinKind`], naming the side that plays the part of the left one.
#[derive(Clone, Debug, PartialEq)]
pub enum JoinKind {
    Inner,
    Outer(Side),
    Full,
    Semi(Side),
    Anti(Side),
    /// Keeps the probe side.
    Single,
    Mark {
        side: Side,
        column: Column,
        test: Option<Expr>,
    },
}

/// Two expressions that could be the sides of an [`tarn_expr::ExprKind::Compare`].
#[derive(Clone, Debug)]
pub struct JoinKey {
    pub probe: Expr,
    pub build: Expr,
    pub nulls: NullKeys,
}

/// What a NULL key matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NullKeys {
    /// Nothing: `=`.
    Unequal,
    /// Another NULL: `IS NOT DISTINCT FROM`.
    Equal,
    /// As in `IN`: a mark that would be false is NULL if a NULL on either side might have matched. Only for the sole key
    /// of a mark join that keeps the probe side and has no residual or test.
    Unknown,
}
