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
use crate::sort::Cutoff;

/// Comparisons of one integer column with constants, which a chunk can make without decoding.
pub struct Range {
    pub slot: usize,
    pub low: i64,
    pub high: i64,
    /// The same as conjuncts, for a chunk that cannot.
    pub conjuncts: Vec<Expr>,
    /// The numbers of the filters that set `low` and `high`.
    set_by: [usize; 2],
}

/// The column that a Top-N above the scan has as its first key.
pub struct TopKey {
    pub cutoff: Arc<Cutoff>,
    pub column: Column,
    slot: usize,
    number: usize,
}

/// A column's *slot* is its position among those that the scan reads. A filter's *number* is its position among the
/// scan's filters, which its join filters and its cutoff follow.
pub struct Filters {
    /// By slot, the column's position in the table.
    pub table_columns: Vec<usize>,
    /// By slot.
    pub ids: Vec<ColumnId>,
    pub ranges: Vec<Range>,
    /// The conjuncts that are not ranges, as they were written.
    pub conjuncts: Vec<Expr>,
    pub joins: Vec<(usize, Arc<JoinFilter>)>,
    pub top_key: Option<TopKey>,
    /// The numbers of `conjuncts` and of `joins`.
    conjunct_numbers: Vec<usize>,
    join_numbers: Vec<usize>,
    skips: bool,
}

impl Filters {
    /// Also gives the slots of the `wanted` columns.
    pub fn new(query: &Query, scan: &Scan, wanted: &[Column]) -> Result<(Self, Vec<usize>)> {
        let mut read = inputs(&scan.filters);
        let mut slot = |column: &Column| intern(&mut read, column);
        let published = query.join_filters.lock();
        let joins = scan.join_filters.iter().zip(scan.filters.len()..).filter_map(|((filter, id), number)| {
            let (column, _) = scan.columns.iter().find(|(column, _)| column.id == *id)?;
            let filter = published.get(filter).filter(|filter| filter.applies_to(&column.ty))?;
            Some(((slot(column), Arc::clone(filter)), number))
        });
        let (joins, join_numbers) = joins.unzip();
        let top_key = scan.cutoff.and_then(|planned| {
            let (column, _) = scan.columns.iter().find(|(column, _)| column.id == planned.column)?;
            let cutoff = Arc::clone(query.cutoffs.lock().get(&planned.top_n)?);
            let number = scan.filters.len() + scan.join_filters.len();
            Some(TopKey { cutoff, column: column.clone(), slot: slot(column), number })
        });
        let output = wanted.iter().map(slot).collect();
        let table_column =
            |column| Ok(scan.columns[position(scan.columns.iter().map(|(column, _)| column), column)?].1);
        let mut filters = Self {
            table_columns: read.iter().map(table_column).collect::<Result<_>>()?,
            ids: ids(&read),
            ranges: Vec::new(),
            conjuncts: Vec::new(),
            joins,
            top_key,
            conjunct_numbers: Vec::new(),
            join_numbers,
            skips: query.steps.data_skipping,
        };
        for (number, filter) in scan.filters.iter().enumerate() {
            for conjunct in filter.conjuncts() {
                if let Some((column, low, high)) = as_range(conjunct).filter(|_| query.steps.encoded_filters) {
                    let (slot, conjuncts) = (filters.slot(column), vec![conjunct.clone()]);
                    filters.add_range(Range { slot, low, high, conjuncts, set_by: [number; 2] });
                } else {
                    filters.conjuncts.push(conjunct.clone());
                    filters.conjunct_numbers.push(number);
                }
            }
        }
        Ok((filters, output))
    }

    /// The slot of a column that some conjunct refers to.
    pub fn slot(&self, column: ColumnId) -> usize {
        self.ids.iter().position(|&id| id == column).expect("the scan reads every column of its filters")
    }

    fn add_range(&mut self, new: Range) {
        let Some(range) = self.ranges.iter_mut().find(|range| range.slot == new.slot) else {
            return self.ranges.push(new);
        };
        if new.low > range.low {
            (range.low, range.set_by[0]) = (new.low, new.set_by[0]);
        }
        if new.high < range.high {
            (range.high, range.set_by[1]) = (new.high, new.set_by[1]);
        }
        range.conjuncts.extend(new.conjuncts);
    }

    /// The number of a filter that no row passes whose columns, by slot, are within `bounds`.
    pub fn ruling_out(&self, bounds: &dyn Fn(usize) -> Bounds) -> Option<usize> {
        if !self.skips {
            return None;
        }
        let of_range = |range: &Range| {
            let bounds = bounds(range.slot);
            let reaches = |op, limit| may_compare(&bounds, op, &tarn_types::Value::I64(limit));
            if range.low > range.high || !reaches(CompareOp::GreaterEq, range.low) {
                return Some(range.set_by[0]);
            }
            (!reaches(CompareOp::LessEq, range.high)).then_some(range.set_by[1])
        };
        let join = || self.joins.iter().position(|(slot, filter)| !filter.may_pass(&bounds(*slot)));
        let conjunct = || self.conjuncts.iter().position(|it| !may_pass(it, &|column| bounds(self.slot(column))));
        (self.ranges.iter().find_map(of_range))
            .or_else(|| join().map(|place| self.join_numbers[place]))
            .or_else(|| conjunct().map(|place| self.conjunct_numbers[place]))
            .or_else(|| self.cutting_off(bounds))
    }

    /// As [`Self::ruling_out`] for the cutoff alone, whose answer changes as the scan goes on.
    pub fn cutting_off(&self, bounds: &dyn Fn(usize) -> Bounds) -> Option<usize> {
        let TopKey { cutoff, column, slot, number } = self.top_key.as_ref().filter(|_| self.skips)?;
        (!may_pass(&cutoff.conjunct(column)?, &|_| bounds(*slot))).then_some(*number)
    }

    /// Puts parts of the table in the order to read them in. `bounds` gives those of a part's column, by its slot.
    pub fn in_order<T>(&self, parts: Vec<T>, bounds: impl Fn(&T, usize) -> Bounds) -> Vec<T> {
        match &self.top_key {
            Some(TopKey { cutoff, slot, .. }) => cutoff.best_first(parts, |part| bounds(part, *slot)),
            None => parts,
        }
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
