//! The attribute that turns a Rust function into a SQL function.
