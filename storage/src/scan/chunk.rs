//! One column of one row group, read block by block.

use std::ops::RangeInclusive;
use std::sync::Arc;

use tarn_types::{BATCH_ROWS, Bounds, Dictionary, Flat, Physical, Result, Value, Vector};

use super::RowId;
use crate::encoding::{Chunk, Mask};
use crate::parquet::Conversion;

/// Values in the table's type, in blocks of [`BATCH_ROWS`] rows. The last block may be shorter.
pub struct ColumnChunk {
    values: Stored,
    conversion: Conversion,
}

/// Values in the file's type.
#[derive(Clone)]
pub(super) enum Stored {
    Encoded(Arc<Chunk>),
    /// A constant, or values that bypass the cache, with the bounds of them all.
    Plain(Vector, Bounds),
    /// The ids of this many rows.
    RowIds(RowId, usize),
}

impl ColumnChunk {
    pub(super) fn new(values: Stored, conversion: Conversion) -> Self {
        Self { values, conversion }
    }

    pub(super) fn constant(value: &Value, physical: Physical, len: usize) -> Self {
        let vector = Vector::Constant { value: Flat::from_value(value, physical), len };
        Self::new(Stored::Plain(vector, Bounds::exactly(value)), Conversion::Identity)
    }

    /// Bounds that Tarn measured itself, and not ones that a writer claimed.
    pub fn bounds(&self, block: usize) -> Bounds {
        self.conversion.bounds(match &self.values {
            Stored::Encoded(chunk) => chunk.bounds(block),
            Stored::Plain(_, bounds) => bounds.clone(),
            Stored::RowIds(first, len) => first.bounds(*len),
        })
    }

    /// One value for each of `rows`, which ascend within the block, or for every row of the block.
    pub fn decode(&self, block: usize, rows: Option<&[u32]>) -> Result<Vector> {
        self.conversion.apply(match &self.values {
            Stored::Encoded(chunk) => chunk.decode(block, rows),
            Stored::Plain(vector, _) => {
                let start = block * BATCH_ROWS;
                let whole = vector.slice(start, BATCH_ROWS.min(vector.len() - start));
                rows.map(|rows| whole.take(rows)).unwrap_or(whole)
            }
            Stored::RowIds(first, len) => {
                let start = block * BATCH_ROWS;
                let first = i64::from(*first) + start as i64;
                let ids: Vec<i64> = match rows {
                    Some(rows) => rows.iter().map(|&row| first + i64::from(row)).collect(),
                    None => (first..).take(BATCH_ROWS.min(len - start)).collect(),
                };
                Flat::from(ids).into()
            }
        })
    }

    /// Clears the bit of each row that is NULL or outside `low..=high`, without decoding.
    /// Returns false, with the mask untouched, if the values are not held as integers of the table's type.
    pub fn retain_range(&self, block: usize, low: i64, high: i64, mask: &mut Mask) -> bool {
        match (&self.values, self.conversion) {
            (Stored::Encoded(chunk), Conversion::Identity | Conversion::Scale { factor: 1, .. }) => {
                chunk.retain_range(block, low, high, mask)
            }
            _ => false,
        }
    }

    /// The dictionary that every block's values are codes into, if there is one.
    pub fn dictionary(&self) -> Option<&Arc<Dictionary>> {
        match (&self.values, self.conversion) {
            (Stored::Encoded(chunk), Conversion::Identity) => chunk.dictionary(),
            _ => None,
        }
    }

    /// For a chunk with a [`Self::dictionary`], clears the bit of each row whose code is outside `codes`.
    pub fn retain_codes(&self, block: usize, codes: RangeInclusive<u32>, mask: &mut Mask) {
        let Stored::Encoded(chunk) = &self.values else { unreachable!("only encoded values have a dictionary") };
        chunk.retain_codes(block, codes, mask);
    }
}
