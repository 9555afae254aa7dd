//! Estimates for a scan, from whatever statistics its table has so far.

use std::sync::Arc;

use tarn_expr::{Column, Context, Expr, Predicate};
use tarn_types::{ColumnStatistics, Physical, Type};

use super::{Distribution, Estimate, Source, position};
use crate::Table;

/// With fewer matches than this, a sample says only that a filter is selective.
const TRUSTED_MATCHES: f64 = 4.0;

impl Estimate {
    pub fn of_scan(table: &Table, columns: &[(Column, usize)], filters: &[Expr], context: &Arc<Context>) -> Self {
        let mut whole = Self::of_rows(table.statistics.rows());
        for (column, place) in columns {
            let source = Source { first_column: columns[0].0.id, rows: whole.rows };
            let is_row_id = *place == table.fields.len();
            let statistics = if is_row_id { ColumnStatistics::default() } else { table.statistics.column(*place) };
            whole.columns.insert(column.id, distribution(&statistics, &column.ty, source));
        }
        let rows = whole.rows;
        let (narrowed, guess) = whole.narrowed(filters);
        let share = match matches_in_sample(table, columns, filters, context) {
            Some((matches, size)) if matches >= TRUSTED_MATCHES || size >= rows => matches / size,
            Some((matches, size)) => guess.clamp(matches / size / 2.0, (matches + 1.0) / size),
            None => guess,
        };
        let remaining = share * rows / narrowed.rows;
        narrowed.sampled(remaining)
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

/// How many rows of the table's sample pass the filters, and how many it has.
fn matches_in_sample(
    table: &Table,
    columns: &[(Column, usize)],
    filters: &[Expr],
    context: &Arc<Context>,
) -> Option<(f64, f64)> {
    let is_read = |column: &Column| filters.iter().flat_map(Expr::columns).any(|id| id == column.id);
    let read = columns.iter().filter(|(column, _)| is_read(column));
    let (layout, places): (Vec<_>, Vec<_>) = read.map(|(column, place)| (column.id, *place)).unzip();
    if layout.is_empty() || places.contains(&table.fields.len()) || filters.iter().any(Expr::is_volatile) {
        return None;
    }
    let mut sample = table.statistics.sample(&places).filter(|sample| sample.rows() > 0)?;
    let size = sample.rows();
    Predicate::new(filters, &layout, context).filter(&mut sample).ok()?;
    Some((sample.rows() as f64, size as f64))
}
