//! What the engine's work costs, in nanoseconds per row.
//!
//! Reading a scan's filter columns is left out: every plan for a query pays the same for that.

use tarn_expr::Column;
use tarn_types::Physical;

use crate::optimize::scalar::ColumnSet;

pub(super) const EXPRESSION: f64 = 1.0;
pub(super) const KEEPING: f64 = 6.0;
pub(super) const SORT: f64 = 30.0;

/// A hash table with more rows than this no longer fits in a core's own cache.
const CACHED_ROWS: f64 = 32_768.0;

/// Decoding or copying those of the columns that are `needed`.
pub(super) fn width(columns: Vec<&Column>, needed: &ColumnSet) -> f64 {
    columns.into_iter().filter(|it| needed.contains(&it.id)).map(column).sum()
}

pub(super) fn column(column: &Column) -> f64 {
    if column.ty.physical() == Physical::Bytes { 3.0 } else { 1.0 }
}

/// Finding a row's group, by keys of a total `width`.
pub(super) fn grouping(groups: f64, width: f64) -> f64 {
    (2.0 + width) * (1.0 + 4.0 * misses(groups))
}

/// One side of a join.
#[derive(Clone, Copy)]
pub(super) struct Input {
    pub rows: f64,
    pub width: f64,
}

/// How a join finds the build rows for a probe row.
#[derive(Clone, Copy)]
pub(super) enum Method {
    Hash,
    Search,
    AllPairs,
}

/// The whole of a join that gives `rows` rows.
pub(super) fn join(build: Input, probe: Input, rows: f64, method: Method) -> f64 {
    let misses = misses(build.rows);
    let (per_build, per_probe) = match method {
        Method::Hash => (10.0, 2.0 + 3.0 * misses),
        Method::Search => (10.0 + 2.0 * SORT, (1.0 + build.rows.log2()) * (1.0 + 3.0 * misses)),
        Method::AllPairs => (10.0, build.rows * EXPRESSION),
    };
    let per_result = 1.0 + build.width * (0.5 + 1.5 * misses) + probe.width * 0.25;
    build.rows * (per_build + 2.0 * build.width) + probe.rows * per_probe + rows * per_result
}

/// From 0 for a table in the nearest caches to 1 for one that is a hundred times too large for them.
fn misses(rows: f64) -> f64 {
    ((rows / CACHED_ROWS).log10() / 2.0).clamp(0.0, 1.0)
}
