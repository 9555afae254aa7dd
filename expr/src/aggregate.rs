//! Aggregate functions as the planner and engine see them.

use tarn_types::{Flat, Result, Type};

use crate::{Context, Expr};

/// One overload of an aggregate. Each is a `static`, and is identified by its address.
pub struct AggregateFunction {
    pub name: &'static str,
    pub input_order: InputOrder,
    pub accumulator: fn(call: &AggregateCall, context: &Context) -> Result<Box<dyn Accumulator>>,
}

/// What the order of its rows means to an aggregate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InputOrder {
    /// Nothing, so the engine ignores an ORDER BY.
    Unordered,
    /// It decides the result. With DISTINCT and no ORDER BY, rows come sorted by the arguments, as in PostgreSQL.
    Ordered,
    /// The aggregate must be called WITHIN GROUP, whose expressions are both its last arguments and its `order`.
    /// The engine does not sort the rows, since selecting or counting among them is faster.
    WithinGroup,
    /// Nothing. But like the two before, and unlike the first, it may keep every value in its state.
    Selecting,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SortKey {
    pub expr: Expr,
    pub descending: bool,
    pub nulls_first: bool,
}

impl SortKey {
    pub fn ascending(expr: Expr) -> Self {
        Self { expr, descending: false, nulls_first: false }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct AggregateCall {
    pub function: &'static AggregateFunction,
    pub args: Vec<Expr>,
    pub ty: Type,
    pub distinct: bool,
    pub filter: Option<Expr>,
    /// The order in which the accumulator gets the rows of each group. With DISTINCT, the keys are among the arguments.
    pub order: Vec<SortKey>,
}

impl AggregateCall {
    pub fn new(function: &'static AggregateFunction, args: Vec<Expr>, ty: Type) -> Self {
        Self { function, args, ty, distinct: false, filter: None, order: Vec::new() }
    }

    /// The arguments, the filter and the sort keys.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.args.iter().chain(&self.filter).chain(self.order.iter().map(|key| &key.expr))
    }

    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.args.iter_mut().chain(&mut self.filter).chain(self.order.iter_mut().map(|key| &mut key.expr))
    }
}

/// Which group each row of a batch goes to.
#[derive(Clone, Copy, Debug)]
pub enum Groups<'a> {
    /// All `rows` go to group 0.
    Single { rows: usize },
    /// Row `i` goes to group `self[i]`.
    PerRow(&'a [u32]),
    /// Each group with its rows, for when there are few groups: a running total can then stay in a register.
    /// Rows in no list are inactive.
    Listed(&'a [(u32, &'a [u32])]),
}

impl Groups<'_> {
    /// Calls `visit(row, group)` for each active row. A group's rows come in order.
    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(usize, usize)) {
        match self {
            Self::Single { rows } => (0..rows).for_each(|row| visit(row, 0)),
            Self::PerRow(groups) => groups.iter().enumerate().for_each(|(row, &group)| visit(row, group as usize)),
            Self::Listed(lists) => {
                for &(group, rows) in lists {
                    rows.iter().for_each(|&row| visit(row as usize, group as usize));
                }
            }
        }
    }
}

/// The states of one aggregate for many groups, which are numbered from 0.
///
/// Partial states travel as ordinary vectors, so the engine can partition them without knowing what they mean.
pub trait Accumulator: Send {
    /// Adds empty groups until there are `groups`.
    fn grow(&mut self, groups: usize);

    /// Folds in rows of the arguments, which may hold NULLs.
    fn update(&mut self, groups: Groups, args: &[Flat]) -> Result<()>;

    /// Folds in rows of what [`Self::take_state`] gave. Row `i` belongs to `groups[i]`, and stands for rows
    /// that come after all that this group has seen.
    fn merge(&mut self, groups: &[u32], state: &[Flat]) -> Result<()>;

    /// Gives the partial state, a row per group, and is left with no groups. The number of vectors and their physical
    /// types never change, except that `I64` and `I128` may stand for each other.
    fn take_state(&mut self) -> Vec<Flat>;

    /// Gives the result, a row per group, and is left with no groups.
    fn finish(&mut self) -> Result<Flat>;

    /// The memory allocated so far.
    fn bytes(&self) -> usize;
}
