//! The column after a table's last, which says where each row is.

use tarn_types::{Bounds, Value};

/// A row of one snapshot. As a value it is an `int8`, and ascends through the table.
#[derive(Clone, Copy)]
pub(crate) struct RowId {
    pub file: usize,
    /// Deleted rows are counted too.
    pub row: u32,
}

impl RowId {
    /// The bounds of `rows` rows from this one on.
    pub(super) fn bounds(self, rows: usize) -> Bounds {
        let first = i64::from(self);
        Bounds { max: Some(Value::I64(first + rows as i64 - 1)), ..Bounds::exactly(&Value::I64(first)) }
    }
}

impl From<i64> for RowId {
    fn from(id: i64) -> Self {
        Self { file: (id >> u32::BITS) as usize, row: id as u32 }
    }
}

impl From<RowId> for i64 {
    fn from(id: RowId) -> Self {
        (id.file as Self) << u32::BITS | Self::from(id.row)
    }
}
