//! Nested columns.

use arrow::array::ArrayRef;
use tarn_types::Flat;

use super::Fault;
use crate::delta::Shape;

pub(super) fn flat(_: &ArrayRef, _: &Shape) -> Result<Flat, Fault> {
    Err("reading nested columns is not supported".into())
}
