//! What the tests of changing a table share.

use tarn_types::{Batch, ColumnDefinition, Flat, SqlState, TableDefinition, Type, Vector};
use uuid::Uuid;

use super::*;
use crate::Edit;

/// One column, `n`.
pub fn numbers(properties: &[(&str, &str)]) -> TableDefinition {
    TableDefinition {
        columns: vec![ColumnDefinition::new("n", Type::Int8)],
        properties: properties.iter().map(|&(key, value)| (key.into(), value.into())).collect(),
        ..TableDefinition::default()
    }
}

/// Commits the table `t`.
pub fn create(lake: &Lake, definition: &TableDefinition) -> Arc<Snapshot> {
    commit(lake, &lake.draft(Some("t"), definition).unwrap())
}

pub fn latest(lake: &Lake) -> Arc<Snapshot> {
    lake.at("t", Duration::ZERO).unwrap().unwrap()
}

pub fn commit(lake: &Lake, table: &Arc<Snapshot>) -> Arc<Snapshot> {
    lake.commit(table, Uuid::new_v4()).unwrap()
}

pub fn refusal(lake: &Lake, table: &Arc<Snapshot>) -> SqlState {
    state(lake.commit(table, Uuid::new_v4()))
}

pub fn state<T>(outcome: Result<T>) -> SqlState {
    outcome.err().expect("it should have failed").state
}

/// A blind append of one file, which is stored at once.
pub fn appending(table: &Snapshot, numbers: &[i64]) -> Edit {
    let mut part = table.writer().unwrap().for_shares().part();
    part.write(&Batch::new(vec![Vector::Flat(Flat::from(numbers.to_vec()))], numbers.len())).unwrap();
    Edit { operation: "WRITE", added: block_on(part.finish()).unwrap(), data_change: true, ..Edit::default() }
}

pub fn append(table: &Arc<Snapshot>, numbers: &[i64]) -> Arc<Snapshot> {
    table.change(appending(table, numbers)).unwrap()
}

pub fn deleting(file: usize) -> Edit {
    Edit {
        operation: "DELETE",
        removed: vec![file],
        data_change: true,
        reads: crate::Reads::everything(),
        ..Edit::default()
    }
}

pub fn compact(table: &Arc<Snapshot>) -> Arc<Snapshot> {
    let removed = (0..table.reader.file_count()).collect();
    table.change(Edit { operation: "OPTIMIZE", removed, data_change: false, ..appending(table, &rows(table)) }).unwrap()
}

/// The first column, in order.
pub fn rows(table: &Snapshot) -> Vec<i64> {
    let mut rows: Vec<i64> = read(table, 0).iter().map(|value| value.as_integer().unwrap() as i64).collect();
    rows.sort_unstable();
    rows
}

/// The names in a folder of the table that end in `suffix`.
pub fn listing(table: &Snapshot, folder: &str, suffix: &str) -> Vec<String> {
    let names = crate::store::local_names(&PathBuf::from(table.location()).join(folder)).unwrap();
    let mut names: Vec<String> = names.into_iter().filter(|name| name.ends_with(suffix)).collect();
    names.sort();
    names
}

impl Site {
    /// Another process's view of the same lake.
    pub fn open_other(&self) -> Arc<Lake> {
        let location = self.0.path().join("lake").display().to_string();
        Arc::new(
            Lake::open(LakeConfig { location, cache: None, instance_credentials: false }, RUNTIME.handle().clone())
                .unwrap(),
        )
    }
}
