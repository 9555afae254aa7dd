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

/// Estimates for a table. Every call answers from memory.
pub trait Statistics: Send + Sync {
    fn rows(&self) -> f64;

    fn column(&self, column: usize) -> ColumnStatistics;

    /// Rows drawn evenly from the table, if a sample of all these columns has been gathered.
    fn sample(&self, columns: &[usize]) -> Option<Batch>;
}
