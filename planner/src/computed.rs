//! Tables whose rows are made for each statement, as the system catalogs' are.

use std::collections::HashSet;
use std::sync::Arc;

use tarn_expr::{Column, Context, Expr, Predicate};
use tarn_types::{Batch, ColumnStatistics, Result, Statistics, Value};

/// Where a table's rows come from.
#[derive(Clone)]
pub enum Source {
    Snapshot,
    Computed(Arc<dyn Computed>),
    /// What was computed for one scan, with that scan's columns.
    Ready(Batch),
}

pub trait Computed: Send + Sync {
    /// How many of the columns `*` stands for. The others are system columns.
    fn listed_columns(&self) -> usize;

    /// Whether it is known, at no cost, to have no rows.
    fn is_empty(&self) -> bool;

    /// A measure of what [`Self::rows`] would cost. Scans are computed cheapest first, and each narrows the others.
    fn effort(&self, demand: &Demand) -> usize;

    /// The demanded columns of the rows that matter, and perhaps of others. May block.
    fn rows(&self, demand: &Demand) -> Result<Batch>;
}

/// What one scan needs of a table. A column is named by its position in the table.
pub struct Demand<'a> {
    pub context: &'a Arc<Context>,
    pub(crate) columns: &'a [(Column, usize)],
    /// None is volatile.
    pub(crate) filters: &'a [Expr],
    /// The only values of some columns that matter.
    pub(crate) allowed: Vec<(usize, HashSet<Value>)>,
}

impl Demand<'_> {
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.columns.iter().map(|(_, position)| *position)
    }

    /// The only values of a column that matter, if the query's filters and joins tell.
    pub fn values(&self, column: usize) -> Option<&HashSet<Value>> {
        self.allowed.iter().find(|(own, _)| *own == column).map(|(_, values)| values)
    }

    /// Which of some candidates for rows may matter, to judge by these of their `columns`.
    pub fn sift(&self, columns: &[usize], candidates: &Batch) -> Vec<u32> {
        let id = |position: &usize| self.columns.iter().find(|(_, own)| own == position).map(|(column, _)| column.id);
        let known = columns.iter().zip(&candidates.columns).filter_map(|(at, values)| Some((id(at)?, values.clone())));
        let (layout, vectors): (Vec<_>, Vec<_>) = known.unzip();
        let decidable = self.filters.iter().filter(|filter| filter.columns().all(|id| layout.contains(&id)));
        let rows = self.allowed_rows(columns, candidates);
        let mut batch = Batch::new(vectors, candidates.len).take(&rows);
        let mut predicate = Predicate::new(&decidable.cloned().collect::<Vec<_>>(), &layout, self.context);
        // An error is for the scan to raise, if a real row meets it.
        match (rows.is_empty() || predicate.filter(&mut batch).is_err(), batch.positions) {
            (false, Some(passed)) => passed.iter().map(|&row| rows[row as usize]).collect(),
            _ => rows,
        }
    }

    /// The rows of a batch of these `columns` whose values are all allowed.
    pub(crate) fn allowed_rows(&self, columns: &[usize], batch: &Batch) -> Vec<u32> {
        let mut rows: Vec<u32> = (0..batch.len as u32).collect();
        for (&column, values) in columns.iter().zip(&batch.columns) {
            if let Some(allowed) = self.values(column) {
                rows.retain(|&row| allowed.contains(&values.get(row as usize)));
            }
        }
        rows
    }
}

/// The statistics of a table of which only the size is known.
pub struct RowCount(pub usize);

impl Statistics for RowCount {
    fn rows(&self) -> f64 {
        self.0 as f64
    }

    fn column(&self, _: usize) -> ColumnStatistics {
        ColumnStatistics::default()
    }

    fn sample(&self, _: &[usize]) -> Option<Batch> {
        None
    }
}
