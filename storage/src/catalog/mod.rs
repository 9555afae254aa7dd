//! Names, and the transactions that change them and their tables. `docs/catalog.md` gives the format and the rules.
//!
//! A [`Transaction`] changes its own copy of the catalog's state, and its own snapshots of tables. Nothing is locked:
//! the commit checks that what it changed was not changed by another meanwhile.

pub mod access;
mod commit;
mod convert;
mod create;
mod discovery;
mod drop;
mod folders;
mod format;
mod keys;
mod listing;
mod loads;
mod log;
mod lookup;
mod object;
mod outside;
mod preload;
mod rename;
mod schemas;
mod state;
mod transaction;
mod warehouses;

pub use create::{OnCommit, Place, reads_temporary};
pub use discovery::TableName;
pub use keys::KeyHandle;
pub(crate) use log::{CatalogLog, deciding_commit};
pub use lookup::{Entry, Kind, Relation, TableHandle, ViewHandle};
pub use object::{Key, KeyKind, Oid, TableFormat};
pub use transaction::{StatementOptions, Temporaries, Transaction};
pub use warehouses::{DEFAULT_WAREHOUSE, WAREHOUSE_SETTING, Warehouse, WarehouseLimits};

/// Another transaction changed what this one relied on.
fn conflict() -> tarn_types::Error {
    let message = "could not serialize access due to a concurrent change to the catalog";
    tarn_types::Error::new(tarn_types::SqlState::SERIALIZATION_FAILURE, message)
        .hint("The transaction might succeed if retried.")
}
