//! What storage knows about a table's values: bounds to skip data by, and estimates to plan by.

use crate::{Batch, Value};

/// What is certain about one column of a file, a row group or a block.
///
/// The bounds need not be tight, but every value that is not NULL lies within them, in the order of [`Value::compare`].
#[derive(Clone, Debug, PartialEq)]
pub struct Bounds {
    pub min: Option<Value>,
    pub max: Option<Value>,
    pub may_have_nulls: bool,
    pub may_have_values: bool,
}

impl Bounds {
    /// Bounds that rule nothing out.
    pub const UNKNOWN: Self = Self { min: None, max: None, may_have_nulls: true, may_have_values: true };

    /// The bounds of a column that holds only `value`.
    pub fn exactly(value: &Value) -> Self {
        let known = (!value.is_null()).then(|| value.clone());
        Self { min: known.clone(), max: known, may_have_nulls: value.is_null(), may_have_values: !value.is_null() }
    }
}

/// Estimates for one column. They steer the planner, and no answer may depend on them.
#[derive(Clone, Debug, Default)]
pub struct ColumnStatistics {
    pub distinct: Option<f64>,
    /// The share of rows that are NULL.
    pub null_share: Option<f64>,
    pub min: Option<Value>,
    pub max: Option<Value>,
}

/// Estimates for a table. A call may wait for the local disk, and only [`Self::gather`] for the table's store.
pub trait Statistics: Send + Sync {
    fn rows(&self) -> f64;

    fn column(&self, column: usize) -> ColumnStatistics;

    /// Rows drawn evenly from the table, or all those of a small one, if a sample of these columns has been gathered.
    fn sample(&self, columns: &[usize]) -> Option<Batch>;

    /// Reads the columns now, if nothing is known of them and the table is so small that this takes a moment.
    fn gather(&self, _columns: &[usize]) {}
}
