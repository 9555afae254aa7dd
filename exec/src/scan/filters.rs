//! What a scan reads and tests, sorted by how cheaply each test can be made.

use std::sync::Arc;

use tarn_expr::{Column, ColumnId, CompareOp, Expr};
use tarn_planner::physical::Scan;
use tarn_types::{Bounds, Physical, Result};

use super::prune::{comparison, may_compare, may_pass};
use crate::join::JoinFilter;
use crate::project::{ids, inputs, intern};
use crate::query::Query;
use crate::run::position;

/// Comparisons of one integer column with constants, which a chunk can make without decoding.
pub struct Range {
    pub slot: usize,
    pub low: i64,
    pub high: i64,
    /// The same as conjuncts, for a chunk that cannot.
    pub conjuncts: Vec<Expr>,
}

/// A column's *slot* is its position among those that the scan reads.
pub struct Filters {
    /// By slot, the column's position in the table.
    pub table_columns: Vec<usize>,
    /// By slot.
    pub ids: Vec<ColumnId>,
    pub ranges: Vec<Range>,
    /// The conjuncts that are not ranges, as they were written.
    pub conjuncts: Vec<Expr>,
    pub joins: Vec<(usize, Arc<JoinFilter>)>,
    skips: bool,
}

impl Filters {
    /// Also gives the slots of the `wanted` columns.
    pub fn new(query: &Query, scan: &Scan, wanted: &[Column]) -> Result<(Self, Vec<usize>)> {
        let mut read = inputs(&scan.filters);
        let mut slot = |column: &Column| intern(&mut read, column);
        let published = query.join_filters.lock();
        let joins = scan.join_filters.iter().filter_map(|(filter, id)| {
            let (column, _) = scan.columns.iter().find(|(column, _)| column.id == *id)?;
            let filter = published.get(filter).filter(|filter| filter.applies_to(&column.ty))?;
            Some((slot(column), Arc::clone(filter)))
        });
        let joins = joins.collect();
        let output = wanted.iter().map(slot).collect();
        let table_column =
            |column| Ok(scan.columns[position(scan.columns.iter().map(|(column, _)| column), column)?].1);
        let mut filters = Self {
            table_columns: read.iter().map(table_column).collect::<Result<_>>()?,
            ids: ids(&read),
            ranges: Vec::new(),
            conjuncts: Vec::new(),
            joins,
            skips: query.steps.data_skipping,
        };
        for conjunct in scan.filters.iter().flat_map(Expr::conjuncts) {
            match as_range(conjunct).filter(|_| query.steps.encoded_filters) {
                Some((column, low, high)) => filters.add_range(filters.slot(column), low, high, conjunct),
                None => filters.conjuncts.push(conjunct.clone()),
            }
        }
        Ok((filters, output))
    }

    /// The slot of a column that some conjunct refers to.
    pub fn slot(&self, column: ColumnId) -> usize {
        self.ids.iter().position(|&id| id == column).expect("the scan reads every column of its filters")
    }

    fn add_range(&mut self, slot: usize, low: i64, high: i64, conjunct: &Expr) {
        match self.ranges.iter_mut().find(|range| range.slot == slot) {
            Some(range) => {
                (range.low, range.high) = (range.low.max(low), range.high.min(high));
                range.conjuncts.push(conjunct.clone());
            }
            None => self.ranges.push(Range { slot, low, high, conjuncts: vec![conjunct.clone()] }),
        }
    }

    /// False only if no row passes whose columns, by slot, are within `bounds`.
    pub fn may_pass(&self, bounds: &dyn Fn(usize) -> Bounds) -> bool {
        let range_may_pass = |range: &Range| {
            let bounds = bounds(range.slot);
            range.low <= range.high
                && may_compare(&bounds, CompareOp::GreaterEq, &tarn_types::Value::I64(range.low))
                && may_compare(&bounds, CompareOp::LessEq, &tarn_types::Value::I64(range.high))
        };
        !self.skips
            || (self.ranges.iter().all(range_may_pass)
                && self.joins.iter().all(|(slot, filter)| filter.may_pass(&bounds(*slot)))
                && self.conjuncts.iter().all(|conjunct| may_pass(conjunct, &|column| bounds(self.slot(column)))))
    }
}

fn as_range(conjunct: &Expr) -> Option<(ColumnId, i64, i64)> {
    let (column, op, value) = comparison(conjunct)?;
    if !conjunct.args.iter().all(|side| matches!(side.ty.physical(), Physical::I32 | Physical::I64)) {
        return None;
    }
    let value = i64::try_from(value.as_integer()?).ok()?;
    let (low, high) = match op {
        CompareOp::Eq | CompareOp::NotDistinct => (value, value),
        CompareOp::Less => (i64::MIN, value.checked_sub(1)?),
        CompareOp::LessEq => (i64::MIN, value),
        CompareOp::Greater => (value.checked_add(1)?, i64::MAX),
        CompareOp::GreaterEq => (value, i64::MAX),
        CompareOp::NotEq | CompareOp::Distinct => return None,
    };
    Some((column, low, high))
}
