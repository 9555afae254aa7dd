//! Window functions as the planner and engine see them.

use std::ops::Range;

use tarn_types::{Flat, Result, Type, Value};

use crate::{AggregateCall, Expr};

/// One overload of a function that can only be called with OVER. Each is a `static`, identified by its address.
pub struct WindowFunction {
    pub name: &'static str,
    pub reads: Reads,
    /// A result for each of `rows`, which are partitions in order. The arguments may hold NULLs.
    pub evaluate: fn(rows: &WindowRows, args: &[Flat]) -> Result<Flat>,
}

/// What a function needs of a row's partition, and so what it is given of one that does not fit in memory.
#[derive(Clone, Copy)]
pub enum Reads {
    /// Where the row and its peers are, and the arguments of the partition's first row.
    Places,
    /// The row that is as many rows earlier as the second argument says, or else one.
    Earlier,
    /// As [`Self::Earlier`], the other way.
    Later,
    /// The frame's last row, and as many of its first as the second argument says, or else one.
    Frame,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum WindowKind {
    Function {
        function: &'static WindowFunction,
        args: Vec<Expr>,
        ty: Type,
    },
    /// It has no DISTINCT or ORDER BY of its own.
    Aggregate(AggregateCall),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct WindowCall {
    pub kind: WindowKind,
    pub frame: Frame,
}

impl WindowCall {
    /// A call with the default frame.
    pub fn new(kind: WindowKind) -> Self {
        let end = Bound::Groups(Expr::literal(Value::I64(0), Type::Int8));
        Self { kind, frame: Frame { start: Bound::Unbounded, end, exclusion: Exclusion::NoOthers } }
    }

    /// `row_number()`, which the planner also uses for constructs of its own.
    pub fn row_number() -> Self {
        static FUNCTION: WindowFunction =
            WindowFunction { name: "row_number", reads: Reads::Places, evaluate: |rows, _| Ok(rows.numbers()) };
        Self::new(WindowKind::Function { function: &FUNCTION, args: Vec::new(), ty: Type::Int8 })
    }

    pub fn ty(&self) -> &Type {
        match &self.kind {
            WindowKind::Function { ty, .. } | WindowKind::Aggregate(AggregateCall { ty, .. }) => ty,
        }
    }

    /// The arguments, any filter, and then those of the frame's bounds.
    pub fn exprs(&self) -> Vec<&Expr> {
        let mut exprs: Vec<&Expr> = match &self.kind {
            WindowKind::Function { args, .. } => args.iter().collect(),
            WindowKind::Aggregate(call) => call.exprs().collect(),
        };
        for bound in [&self.frame.start, &self.frame.end] {
            match bound {
                Bound::Unbounded => {}
                Bound::Rows(offset) | Bound::Groups(offset) => exprs.push(offset),
                Bound::Range { key, limit } => exprs.extend([key, limit]),
            }
        }
        exprs
    }

    /// As [`Self::exprs`].
    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        let mut exprs: Vec<&mut Expr> = match &mut self.kind {
            WindowKind::Function { args, .. } => args.iter_mut().collect(),
            WindowKind::Aggregate(call) => call.exprs_mut().collect(),
        };
        for bound in [&mut self.frame.start, &mut self.frame.end] {
            match bound {
                Bound::Unbounded => {}
                Bound::Rows(offset) | Bound::Groups(offset) => exprs.push(offset),
                Bound::Range { key, limit } => exprs.extend([key, limit]),
            }
        }
        exprs
    }
}

/// The rows of its partition that a row's result is made from. Both bounds are inclusive.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub start: Bound,
    pub end: Bound,
    pub exclusion: Exclusion,
}

/// A counted offset is an `int8` that is never NULL, and is negative for PRECEDING.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Bound {
    Unbounded,
    Rows(Expr),
    /// Counts groups of peers, so 0 is CURRENT ROW in RANGE mode too.
    Groups(Expr),
    /// RANGE with an offset: the furthest row whose `key` is not beyond the current row's `limit`.
    ///
    /// `key` is the window's one sort key, and `limit` is that plus or minus the offset, both cast so that they could be
    /// the sides of a comparison. For a row whose key is NULL, the bound is that of its peers.
    Range {
        key: Expr,
        limit: Expr,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Exclusion {
    NoOthers,
    CurrentRow,
    Group,
    Ties,
}

/// A range of rows for each row.
#[derive(Clone, Debug, Default)]
pub struct Spans {
    pub starts: Vec<u32>,
    /// Exclusive, and never below the start.
    pub ends: Vec<u32>,
}

impl Spans {
    #[inline]
    pub fn get(&self, row: usize) -> Range<u32> {
        self.starts[row]..self.ends[row]
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Range<u32>> {
        self.starts.iter().zip(&self.ends).map(|(&start, &end)| start..end)
    }
}

/// Where each of some sorted rows stands.
pub struct WindowRows<'a> {
    pub partitions: &'a Spans,
    pub peers: &'a Spans,
    /// Works out each row's frame, in as many pieces, one after another, as its exclusion leaves.
    pub frames: &'a dyn Fn() -> Vec<Spans>,
    pub before: Before,
}

/// For [`Reads::Places`]: what comes before the rows, if they are only a part of a partition. Their spans count it too.
#[derive(Clone, Copy, Default)]
pub struct Before {
    pub rows: u32,
    /// The groups of peers that begin there.
    pub groups: u32,
}

impl WindowRows<'_> {
    /// Each row's number in its partition, from 1.
    pub fn numbers(&self) -> Flat {
        self.partitions
            .starts
            .iter()
            .zip(i64::from(self.before.rows) + 1..)
            .map(|(&start, row): (_, i64)| row - i64::from(start))
            .collect::<Vec<_>>()
            .into()
    }
}
