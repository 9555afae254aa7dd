//! SQL types, values, vectors, batches, errors, and the text and binary forms of values.
//!
//! Invariants:
//! - Every SQL [`Type`] is stored as one of six [`Physical`] types. Kernels are written per physical type.
//! - A [`Value`] or [`Vector`] does not know its SQL type. Whoever holds it does.
//! - Nothing here does I/O or starts a thread.

pub mod array;
mod batch;
pub mod binary;
pub mod built_in;
pub mod datetime;
mod definition;
mod error;
mod file_options;
pub mod interrupt;
pub mod jsonb;
pub mod key;
pub mod numeric;
mod oid;
pub mod positions;
mod privileges;
pub mod record;
pub mod reg;
pub mod size;
mod sql_type;
mod statistics;
pub mod text;
mod value;
mod value_ref;
mod vector;
mod view;

pub use batch::{BATCH_ROWS, Batch};
pub use datetime::Zone;
pub use definition::{Alteration, AsOf, Check, ColumnDefinition, TableDefinition, TimePrecision};
pub use error::{Error, Report, Result, SqlState, Subject};
pub use file_options::{Declared, FileOptions};
pub use privileges::Privileges;
pub use reg::Reg;
pub use sql_type::{Field, Physical, Type};
pub use statistics::{Bounds, ColumnStatistics, Statistics};
pub use value::Value;
pub use value_ref::ValueRef;
pub use vector::{
    Charset, Dictionary, Flat, FlatBuilder, Native, Strings, StringsBuilder, Texts, Values, Vector, View, gather,
    prefetch,
};
pub use view::{Binding, BoundColumn, ViewColumn, ViewDefinition};

/// The buffers that vectors are made of.
pub mod buffer {
    pub use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, NullBufferBuilder, ScalarBuffer};
}
