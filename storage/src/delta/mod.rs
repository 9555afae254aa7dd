//! The Delta log: its actions and files, and the rules that a table sets its readers and writers.
//!
//! delta_kernel replays a log from its checkpoint, and writes checkpoints. Tarn reads later commits, and writes all of
//! its own. Nothing here reads a data file or knows of the cache.

mod actions;
mod checkpoint;
mod confined;
mod design;
mod gate;
mod header;
pub(crate) mod intervals;
mod log;
mod properties;
mod protocol;
mod replay;
mod schema;
mod sql_types;
mod stats;
mod tip;
mod values;

pub(crate) use actions::{AddAction, Commit, Metadata, RemoveAction, now_millis};
pub(crate) use checkpoint::write_checkpoint;
pub(crate) use header::Header;
pub(crate) use log::{Log, commit_name};
pub(crate) use properties::Properties;
pub(crate) use protocol::Protocol;
pub(crate) use replay::Version;
pub(crate) use schema::{Column, FieldName, PLACEHOLDER, Schema, Shape, sql_columns};
pub(crate) use sql_types::annotation;
pub(crate) use stats::FileStats;
pub(crate) use tip::{LogState, Tip};
pub(crate) use values::{NULL_FOLDER, partition_value};
