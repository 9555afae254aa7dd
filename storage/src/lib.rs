//! Delta tables, object stores, Parquet, text files and the columnar cache.
//!
//! A [`Transaction`] on a [`Lake`] finds a table's [`Snapshot`], whose [`TableReader`] hands the engine row groups.
//!
//! Invariants:
//! - The lake holds all state. A statement gives the same answer with the cache warm, cold or off.
//! - [`Lake`]'s methods block. Nothing that a [`TableReader`] leads to waits for I/O, except as a [`Fetch`].
//! - Parquet is decoded on the thread that asks for the values, not on those that do I/O.
//! - A file that cannot be read is an error that names it, and leaves nothing in the cache.
//! - Values that a [`TableReader`] gives can be trusted only once its [`Watch`] has passed them.

pub mod cache;
mod catalog;
mod counters;
mod delta;
pub mod encoding;
mod history_files;
mod lake;
mod parquet;
mod scan;
mod snapshot;
mod statistics;
mod store;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod write;

pub use cache::Watch;
pub use catalog::access::{
    AclChange, Actor, Amendment, Attributes, Class, DATABASE, EVERYONE, Grant, Membership, MembershipOptions,
    READ_ALL_STATS, Rights, Role, Roles, SIGNAL_BACKEND, SUPERUSER, Securable,
};
pub use catalog::{DEFAULT_WAREHOUSE, WAREHOUSE_SETTING, Warehouse, WarehouseLimits};
pub use catalog::{
    Entry, Key, KeyHandle, KeyKind, Kind, Oid, OnCommit, Place, Relation, StatementOptions, TableFormat, TableHandle,
    TableName, Temporaries, Transaction, ViewHandle, reads_temporary,
};
pub use counters::{COUNTERS, Counters};
pub use encoding::Mask;
pub use history_files::HistoryFile;
pub use lake::{CacheConfig, Lake, LakeConfig};
pub use scan::{ColumnChunk, Fetch, RowGroup, Split, TableReader};
pub use snapshot::Snapshot;
pub use table::{
    Candidate, Detail, Edit, HistoryEntry, ListedFile, Listing, LoadState, Reads, RejectedFile, SmallFiles, Vacuum,
    rejected_fields,
};
pub use text::{BadRow, Collector, FileBytes, TextChunk, TextChunks, TextRows, TextTable};
pub use write::{
    Bin, Deletions, Export, ExportFormat, ExportPlan, NewFile, PartWriter, RowEncoder, RowFormat, TableWriter,
};
