//! Loads one version of a table through delta_kernel.

use std::collections::HashMap;

use arrow::array::{Array, AsArray, RecordBatch, StructArray};
use arrow::datatypes::{Int32Type, Int64Type};
use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;
use delta_kernel::actions::{LOG_REMOVE_SCHEMA, LOG_TXN_SCHEMA};
use delta_kernel::engine::arrow_data::ArrowEngineData;
use delta_kernel::history_manager::error::LogHistoryError::TimestampOutOfRange;
use delta_kernel::history_manager::{HistoryCommitType, latest_version_as_of};
use delta_kernel::{EngineData, KernelError, KernelResult, Snapshot, SnapshotRef};
use tarn_types::{Error, Result, SqlState};
use url::Url;

use super::confined::Confined;
use super::{AddAction, Header, RemoveAction};
use crate::store::{Store, guard, show};

/// One version of a table's log.
pub(crate) struct Version(SnapshotRef);

impl Version {
    /// Loads any version of the table in the folder `table`. Blocks.
    pub fn load(store: &Store, table: &Url, version: u64) -> Result<Self> {
        call_kernel(store, table, || Snapshot::builder_for(table).at_version(version).build(store.kernel())).map(Self)
    }

    fn root(&self) -> &Url {
        self.0.table_root()
    }

    pub fn header(&self) -> Result<Header> {
        Header::of(self.0.table_configuration().clone())
    }

    /// The version of the checkpoint that it was loaded from, or else 0.
    pub fn checkpoint(&self) -> u64 {
        self.0.log_segment().checkpoint_version.unwrap_or(0)
    }

    /// The last version, up to this one, that was committed by a time in milliseconds and can be loaded. Blocks.
    pub fn last_before(&self, store: &Store, millis: i64) -> Result<Option<u64>> {
        call_kernel(store, self.root(), || {
            match latest_version_as_of(&self.0, store.kernel(), millis, HistoryCommitType::Recreatable) {
                Err(KernelError::LogHistory(error)) if matches!(*error, TimestampOutOfRange { .. }) => Ok(None),
                found => found.map(|commit| Some(commit.version)),
            }
        })
    }

    /// The remove actions that the log still holds. Blocks.
    pub fn tombstones(&self, store: &Store) -> Result<Vec<RemoveAction>> {
        call_kernel(store, self.root(), || {
            let (engine, mut tombstones) = (Confined::new(store, self.root()), Vec::new());
            for batch in self.0.log_segment().read_actions(&engine, LOG_REMOVE_SCHEMA.clone())? {
                let rows = struct_of(batch?.actions)?;
                for remove in (0..rows.len()).filter_map(|row| Row(&rows, row).nested("remove")) {
                    tombstones.extend(remove.remove_action());
                }
            }
            Ok(tombstones)
        })
    }

    /// The id and version of each `txn` action, newest first. Blocks.
    pub fn transactions(&self, store: &Store) -> Result<Vec<(String, i64)>> {
        call_kernel(store, self.root(), || {
            let (engine, mut transactions) = (Confined::new(store, self.root()), Vec::new());
            for batch in self.0.log_segment().read_actions(&engine, LOG_TXN_SCHEMA.clone())? {
                let rows = struct_of(batch?.actions)?;
                let actions = (0..rows.len()).filter_map(|row| Row(&rows, row).nested("txn"));
                transactions.extend(actions.filter_map(|txn| txn.text("appId").zip(txn.long("version"))));
            }
            Ok(transactions)
        })
    }

    /// The live files, oldest first, so that a plain scan shows rows much as they were added. Blocks.
    pub fn files(&self, store: &Store) -> Result<Vec<AddAction>> {
        call_kernel(store, self.root(), || {
            let scan = self.0.clone().scan_builder().without_row_transforms().build()?;
            let (engine, mut files) = (Confined::new(store, self.root()), Vec::new());
            for metadata in scan.scan_metadata(&engine)? {
                let rows = struct_of(metadata?.scan_files.apply_selection_vector()?)?;
                for row in 0..rows.len() {
                    let action = Row(&rows, row).add_action();
                    files.push(action.ok_or_else(|| KernelError::generic("an add action is malformed"))?);
                }
            }
            files.sort_by(|a, b| (a.modification_time, &a.path).cmp(&(b.modification_time, &b.path)));
            Ok(files)
        })
    }
}

/// The files that an action names: its data file, and that of its deletion vector unless the vector is inline.
fn named_files(table: &Url, path: &str, vector: Option<&DeletionVectorDescriptor>) -> Result<Vec<Url>> {
    let corrupt = |cause: String| unreadable(SqlState::DATA_CORRUPTED, table, &cause);
    let data = table.join(path).map_err(|error| corrupt(format!("invalid path \"{path}\": {error}")))?;
    let vector = vector.map(|vector| vector.absolute_path(table)).transpose();
    Ok([Some(data), vector.map_err(|error| corrupt(error.to_string()))?.flatten()].into_iter().flatten().collect())
}

impl AddAction {
    pub fn files(&self, table: &Url) -> Result<Vec<Url>> {
        named_files(table, &self.path, self.deletion_vector.as_ref())
    }

    /// The positions in the file of its deleted rows. Blocks.
    pub fn deleted_rows(&self, store: &Store, table: &Url) -> Result<Vec<u64>> {
        let Some(vector) = &self.deletion_vector else { return Ok(Vec::new()) };
        if let Some(file) = call_kernel(store, table, || vector.absolute_path(table))? {
            store.path(&file)?;
        }
        call_kernel(store, table, || vector.row_indexes(store.kernel().storage_handler(), table))
            .map_err(|error| error.detail(format!("The deletion vector of \"{}\" could not be read.", self.path)))
    }
}

impl RemoveAction {
    pub fn files(&self, table: &Url) -> Result<Vec<Url>> {
        named_files(table, &self.path, self.deletion_vector.as_ref())
    }
}

/// A row of the kernel's list of files, or of a struct in it. A getter gives `None` for NULL.
#[derive(Clone, Copy)]
struct Row<'a>(&'a StructArray, usize);

impl<'a> Row<'a> {
    fn add_action(self) -> Option<AddAction> {
        let deletion_vector = match self.nested("deletionVector") {
            Some(vector) => Some(vector.deletion_vector()?),
            None => None,
        };
        Some(AddAction {
            path: self.text("path")?,
            size: self.long("size")?.try_into().ok()?,
            modification_time: self.long("modificationTime").unwrap_or(0),
            partition_values: self.nested("fileConstantValues")?.map("partitionValues").unwrap_or_default(),
            stats: self.text("stats"),
            deletion_vector,
        })
    }

    fn remove_action(self) -> Option<RemoveAction> {
        Some(RemoveAction {
            path: self.text("path")?,
            deletion_timestamp: self.long("deletionTimestamp"),
            deletion_vector: self.nested("deletionVector").and_then(Self::deletion_vector),
        })
    }

    fn deletion_vector(self) -> Option<DeletionVectorDescriptor> {
        let (storage, path) = (self.text("storageType")?.parse().ok()?, self.text("pathOrInlineDv")?);
        let (size, cardinality) = (self.int("sizeInBytes")?, self.long("cardinality")?);
        DeletionVectorDescriptor::try_new(storage, path, self.int("offset"), size, cardinality).ok()
    }

    fn field(self, name: &str) -> Option<&'a dyn Array> {
        self.0.column_by_name(name).map(AsRef::as_ref).filter(|column| column.is_valid(self.1))
    }

    fn nested(self, name: &str) -> Option<Self> {
        Some(Self(self.field(name)?.as_struct_opt()?, self.1))
    }

    fn int(self, name: &str) -> Option<i32> {
        Some(self.field(name)?.as_primitive_opt::<Int32Type>()?.value(self.1))
    }

    fn long(self, name: &str) -> Option<i64> {
        Some(self.field(name)?.as_primitive_opt::<Int64Type>()?.value(self.1))
    }

    fn text(self, name: &str) -> Option<String> {
        Some(self.field(name)?.as_string_opt::<i32>()?.value(self.1).to_owned())
    }

    fn map(self, name: &str) -> Option<HashMap<String, String>> {
        let entries = self.field(name)?.as_map_opt()?.value(self.1);
        let (keys, values) = (entries.column(0).as_string::<i32>(), entries.column(1).as_string::<i32>());
        Some(keys.iter().zip(values).filter_map(|(key, value)| Some((key?.to_owned(), value?.to_owned()))).collect())
    }
}

fn struct_of(rows: Box<dyn EngineData>) -> KernelResult<StructArray> {
    Ok(RecordBatch::from(*ArrowEngineData::try_from_engine_data(rows)?).into())
}

pub(super) fn call_kernel<T>(store: &Store, table: &Url, call: impl FnOnce() -> KernelResult<T>) -> Result<T> {
    guard(
        || call().map_err(|error| explain(store, table, error)),
        |panic| unreadable(SqlState::DATA_CORRUPTED, table, panic),
    )
}

fn explain(store: &Store, table: &Url, error: KernelError) -> Error {
    match error {
        KernelError::Backtraced { source, .. } => explain(store, table, *source),
        KernelError::ObjectStore(error) => store.error(table, &error),
        KernelError::IOError(error) => store.error(table, &error),
        KernelError::Parquet(parquet::errors::ParquetError::External(error)) if error.is::<object_store::Error>() => {
            store.error(table, error.as_ref())
        }
        KernelError::Unsupported(feature) => unreadable(SqlState::FEATURE_NOT_SUPPORTED, table, &feature),
        KernelError::Schema(cause) if cause.starts_with("Unsupported") => {
            unreadable(SqlState::FEATURE_NOT_SUPPORTED, table, &cause)
        }
        KernelError::MaxCatalogVersion(_) => {
            unreadable(SqlState::FEATURE_NOT_SUPPORTED, table, "the feature \"catalogManaged\" is not supported")
        }
        KernelError::FileNotFound(_) => unreadable(SqlState::UNDEFINED_FILE, table, &error.to_string()),
        _ => unreadable(SqlState::DATA_CORRUPTED, table, &error.to_string()),
    }
}

fn unreadable(state: SqlState, table: &Url, cause: &str) -> Error {
    Error::new(state, format!("cannot read Delta table \"{}\": {cause}", show(table).trim_end_matches('/')))
}
