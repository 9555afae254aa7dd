//! The Delta log: which version is the latest, and which columns and files a version has.
//!
//! delta_kernel replays the log. Nothing here reads a data file or knows of the cache.

mod replay;
mod schema;
mod stats;
mod tip;
mod values;

pub(crate) use replay::{AddAction, Version};
pub(crate) use schema::{Column, FieldName, Schema, Shape};
pub(crate) use stats::FileStats;
pub(crate) use tip::{LogState, Tip};
pub(crate) use values::partition_value;
