//! Delta tables, object stores, Parquet and the columnar cache.

pub mod cache;
pub mod encoding;
