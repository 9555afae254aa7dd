//! Estimates for a scan, from whatever statistics its table has so far.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tarn_expr::{Column, Context, Expr, Predicate};
use tarn_types::{Batch, ColumnStatistics, Physical, Type};

use super::sampled::{Sampled, integers};
use super::{Distribution, Estimate, Source, position};
use crate::Table;
use crate::logical::Plan;
use crate::optimize::scalar::ColumnSet;

/// Switched off, the planner knows only how many rows each table has.
pub const STATISTICS: &str = "statistics";
/// Reading the small tables of a large join before it is planned, if they have never been read.
pub const FIRST_LOOK: &str = "first_look";

/// With fewer matches than this, a sample says only that a filter is selective.
const TRUSTED_MATCHES: f64 = 4.0;
/// The sample for a query without joins, where little depends on an estimate.
const QUICK_SAMPLE_ROWS: usize = 2048;
/// A join of tables with fewer rows than this is quick in any order.
const LARGE_TABLE_ROWS: f64 = 200_000.0;

type Columns = [(Column, usize)];
/// A scan, and the rows in its table, which for a computed one are known only late.
type Question = (Vec<(Column, usize)>, Vec<Expr>, u64);

/// Estimates a query's scans, each of them once.
#[derive(Default)]
pub struct Scans {
    uses_statistics: bool,
    /// The columns that joins compare, and those that any condition or grouping reads.
    keys: ColumnSet,
    telling: ColumnSet,
    known: RefCell<FxHashMap<Question, Estimate>>,
}

impl Scans {
    /// Notes which of a plan's columns are worth knowing about.
    pub fn survey(&mut self, plan: &Plan, uses_statistics: bool, may_look: bool) {
        self.uses_statistics = uses_statistics;
        for node in plan.walk() {
            match node {
                Plan::Join { .. } => self.keys.extend(node.referenced()),
                Plan::Aggregate { keys, .. } | Plan::GroupingSets { keys, .. } => {
                    self.telling.extend(keys.iter().flat_map(|(_, key)| key.columns()));
                }
                Plan::Sort { .. } | Plan::Window { .. } => {}
                _ => self.telling.extend(node.referenced()),
            }
        }
        self.telling.extend(&self.keys);
        let scans = || {
            plan.walk().filter_map(|node| {
                if let Plan::Scan { table, columns, .. } = node { Some((table, columns)) } else { None }
            })
        };
        let is_large = !self.keys.is_empty() && scans().any(|(table, _)| table.statistics.rows() > LARGE_TABLE_ROWS);
        for (table, columns) in scans().filter(|_| uses_statistics && may_look && is_large) {
            table.statistics.gather(&self.telling(table, columns).map(|(_, place)| *place).collect::<Vec<_>>());
        }
    }

    fn telling<'a>(&self, table: &Table, columns: &'a Columns) -> impl Iterator<Item = &'a (Column, usize)> {
        let stored = table.fields.len();
        columns
            .iter()
            .filter(move |(column, place)| self.uses_statistics && *place < stored && self.telling.contains(&column.id))
    }

    pub fn estimate(&self, table: &Table, columns: &Columns, filters: &[Expr], context: &Arc<Context>) -> Estimate {
        if columns.is_empty() {
            return Estimate::of_rows(table.statistics.rows()).filtered(filters);
        }
        let mut known = self.known.borrow_mut();
        known
            .entry((columns.to_vec(), filters.to_vec(), table.statistics.rows() as u64))
            .or_insert_with(|| self.work_out(table, columns, filters, context))
            .clone()
    }

    fn work_out(&self, table: &Table, columns: &Columns, filters: &[Expr], context: &Arc<Context>) -> Estimate {
        let mut whole = Estimate::of_rows(table.statistics.rows());
        let (rows, source) = (whole.rows, Source { first_column: columns[0].0.id, rows: whole.rows, kept: whole.rows });
        let unknown = columns.iter().map(|(column, _)| (column, ColumnStatistics::default()));
        let known = self.telling(table, columns).map(|(column, place)| (column, table.statistics.column(*place)));
        whole
            .columns
            .extend(unknown.chain(known).map(|(column, it)| (column.id, distribution(&it, &column.ty, source))));

        let (narrowed, guess) = whole.narrowed(filters);
        let sample = self.filtered_sample(table, columns, filters, context);
        let share = match sample.as_ref().map(|(_, sample)| (sample.rows() as f64, sample.len as f64)) {
            Some((matches, size)) if matches >= TRUSTED_MATCHES || size >= rows => matches / size,
            Some((matches, size)) => guess.clamp(matches / size / 2.0, (matches + 1.0) / size),
            None => guess,
        };
        let remaining = share * rows / narrowed.rows;
        let mut estimate = narrowed.sampled(remaining);
        for column in estimate.columns.values_mut() {
            column.source = Some(Source { kept: estimate.rows, ..source });
        }
        if let Some((layout, sample)) = sample {
            self.learn(&mut estimate, table, &layout, sample);
        }
        estimate
    }

    /// The table's sample, in which the rows that pass the filters are active, and its columns.
    fn filtered_sample<'a>(
        &self,
        table: &Table,
        columns: &'a Columns,
        filters: &[Expr],
        context: &Arc<Context>,
    ) -> Option<(Vec<&'a Column>, Batch)> {
        let read: ColumnSet = filters.iter().flat_map(Expr::columns).collect();
        let is_integer = |column: &Column| matches!(column.ty.physical(), Physical::I32 | Physical::I64);
        let is_of_use = |column: &Column| {
            is_integer(column) && (self.keys.contains(&column.id) || !(filters.is_empty() || self.keys.is_empty()))
        };
        let draw = |with_others: bool| {
            let wanted =
                self.telling(table, columns).filter(|(it, _)| read.contains(&it.id) || (with_others && is_of_use(it)));
            let (layout, places): (Vec<&Column>, Vec<usize>) = wanted.map(|(column, place)| (column, *place)).unzip();
            Some((layout, table.statistics.sample(&places)?))
        };
        let (layout, mut sample) =
            draw(true).or_else(|| draw(false)).filter(|_| !filters.iter().any(Expr::is_volatile))?;
        if self.keys.is_empty() && sample.len > QUICK_SAMPLE_ROWS {
            let rows = (0..QUICK_SAMPLE_ROWS).map(|row| (row * sample.len / QUICK_SAMPLE_ROWS) as u32);
            sample = sample.take(&rows.collect::<Vec<_>>());
        }
        let ids: Vec<_> = layout.iter().map(|column| column.id).collect();
        Predicate::new(filters, &ids, context).filter(&mut sample).ok()?;
        Some((layout, sample))
    }

    /// The rows that passed show how the filters narrow the other columns, as a year narrows the keys of dates.
    fn learn(&self, estimate: &mut Estimate, table: &Table, layout: &[&Column], sample: Batch) {
        const FEWEST_ROWS: usize = 16;
        let (total, is_filtered) = (table.statistics.rows(), sample.positions.is_some());
        let (is_whole, rows) = (sample.len as f64 >= total, sample.positions.map(Rc::<[u32]>::from));
        for (column, values) in layout.iter().zip(sample.columns) {
            let (Some(own), Physical::I32 | Physical::I64) =
                (estimate.columns.get_mut(&column.id), values.base().physical())
            else {
                continue;
            };
            let repeats = own.is_measured && own.domain * 2.0 < total;
            let passed = rows.as_deref().and_then(|rows| integers(&values, Some(rows))).unwrap_or_default();
            if let (Some(&min), Some(&max), Some((low, high))) = (passed.iter().min(), passed.iter().max(), own.range)
                && (is_whole || passed.len() >= FEWEST_ROWS)
            {
                // The extremes of a sample lie a few gaps within the true ones.
                let margin = if is_whole { 0.0 } else { 3.0 * (max as f64 - min as f64) / passed.len() as f64 };
                let (min, max) = ((min as f64 - margin).max(low), (max as f64 + margin).min(high));
                own.domain = (own.domain * (max - min + 1.0) / (high - low + 1.0))
                    .max(own.distinct.min(max - min + 1.0))
                    .max(1.0);
                (own.distinct, own.range) = (own.distinct.min(own.domain), Some((min, max.max(min))));
            }
            let (sorted, compared) = Default::default();
            let (column, table, rows) = (column.id, table.id, rows.clone());
            let sampled = Sampled { column, table, is_whole, is_filtered, repeats, values, rows, sorted, compared };
            if is_whole && is_filtered && self.keys.contains(&column) {
                own.distinct = (sampled.distinct() as f64).max(1.0);
                own.domain = own.domain.max(own.distinct);
            }
            own.sampled = self.keys.contains(&column).then(|| Rc::new(sampled));
        }
    }
}

fn distribution(statistics: &ColumnStatistics, ty: &Type, source: Source) -> Distribution {
    let bound = |value: &Option<_>| position(value.as_ref()?, ty);
    let range = bound(&statistics.min).zip(bound(&statistics.max)).filter(|(min, max)| min <= max);
    let possible = match (ty.physical(), range) {
        (Physical::Bool, _) => 2.0,
        (Physical::F64, _) | (_, None) => f64::INFINITY,
        (_, Some((min, max))) => max - min + 1.0,
    };
    Distribution {
        is_measured: statistics.distinct.is_some(),
        null_share: statistics.null_share.unwrap_or(0.0),
        range,
        source: Some(source),
        is_filterable: true,
        ..Distribution::at_most(statistics.distinct.unwrap_or(f64::INFINITY).min(possible).min(source.rows))
    }
}
