//! Delta tables, object stores, Parquet and the columnar cache.
