//! Estimates for one column.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use tarn_types::{ColumnStatistics, Value};

use crate::scan::{DataFile, Measured};

/// Estimates from what the log says of `files`, which have `rows` rows, and from what has been measured of them.
pub(super) fn estimate(files: &[Arc<DataFile>], column: usize, rows: f64, measured: &Measured) -> ColumnStatistics {
    let summary = &measured.summary;

    let logged = || files.iter().map(|file| (file.stats().rows, &file.stats().columns[column]));
    let counts = logged().filter_map(|(rows, stats)| Some((stats.nulls? as f64, rows? as f64)));
    let (nulls, counted) = counts.fold((summary.nulls as f64, summary.rows as f64), |a, b| (a.0 + b.0, a.1 + b.1));
    let null_share = (counted > 0.0).then(|| (nulls / counted).min(1.0));
    ColumnStatistics {
        distinct: distinct(measured, rows, rows * (1.0 - null_share.unwrap_or(0.0))),
        null_share,
        min: least(logged().flat_map(|(_, stats)| &stats.min).chain(&summary.min)),
        max: greatest(logged().flat_map(|(_, stats)| &stats.max).chain(&summary.max)),
    }
}

pub(super) fn of_partitions(files: &[Arc<DataFile>], column: usize, rows: f64) -> ColumnStatistics {
    let values = files.iter().filter_map(|file| file.partition_value(column));
    let values: FxHashSet<&Value> = values.filter(|value| !value.is_null()).collect();
    let null_files = files.iter().filter(|file| file.partition_value(column).is_some_and(Value::is_null));
    ColumnStatistics {
        distinct: Some(values.len() as f64),
        null_share: Some(null_files.fold(0.0, |nulls, file| nulls + file.live_rows()) / rows.max(1.0)),
        min: least(values.iter().copied()),
        max: greatest(values.iter().copied()),
    }
}

/// Extends the distinct count of the measured row groups to a table of `rows` rows, of which `values` are not NULL.
///
/// The count is taken to grow as a power of the rows: 0 if row groups hold the same values, 1 if they share none.
fn distinct(measured: &Measured, rows: f64, values: f64) -> Option<f64> {
    if measured.groups == 0 {
        return None;
    }
    let (summary, groups) = (&measured.summary, measured.groups as f64);
    let seen = summary.distinct.estimate();
    if seen == 0.0 {
        return Some(0.0);
    }
    let power = match measured.groups {
        1 => seen / (summary.rows - summary.nulls) as f64,
        _ => (seen * groups / measured.distinct_sum).ln() / groups.ln(),
    };
    let growth = (rows / summary.rows as f64).max(1.0).powf(power.clamp(0.0, 1.0));
    Some((seen * growth).min(values).round().max(1.0))
}

fn least<'a>(values: impl Iterator<Item = &'a Value>) -> Option<Value> {
    values.reduce(|a, b| if b.compare(a).is_some_and(|order| order.is_lt()) { b } else { a }).cloned()
}

fn greatest<'a>(values: impl Iterator<Item = &'a Value>) -> Option<Value> {
    values.reduce(|a, b| if b.compare(a).is_some_and(|order| order.is_gt()) { b } else { a }).cloned()
}
