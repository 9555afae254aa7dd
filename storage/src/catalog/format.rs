//! The catalog's files. Every later release must read what this one writes.

use std::fmt::Display;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tarn_types::{Error, Result, SqlState};
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

use super::object::{Object, Oid};
use super::state::State;
use crate::delta::now_millis;
use crate::store::show;

/// Raised by any addition that an older server must not ignore. A file has the lowest number that its objects allow.
const FORMAT: u32 = 2;

/// One version of the catalog, as its difference from the one before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct LogEntry {
    format: u32,
    /// Tells a writer whether the entry that it finds after a failed put is its own.
    id: String,
    /// In milliseconds since 1970.
    pub time: u64,
    /// Only in the first entry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lake_id: Option<String>,
    /// Present if the entry before has a condition.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub previous: Option<Outcome>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub condition: Option<Condition>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub put: Vec<Object>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remove: Vec<Oid>,
}

/// An entry with a condition counts only if this commit of a Delta table is the transaction's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Condition {
    pub location: String,
    pub version: u64,
    pub transaction: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Outcome {
    Committed,
    Aborted,
}

/// The state before the entry with the same number.
#[derive(Serialize, Deserialize)]
pub(super) struct Checkpoint {
    format: u32,
    lake_id: Option<String>,
    objects: Vec<Object>,
}

impl LogEntry {
    /// An entry that changes nothing.
    pub fn new() -> Self {
        Self {
            format: 1,
            id: uuid::Uuid::new_v4().to_string(),
            time: now(),
            lake_id: None,
            previous: None,
            condition: None,
            put: Vec::new(),
            remove: Vec::new(),
        }
    }

    pub fn add(&mut self, object: Object) {
        self.format = self.format.max(object.format());
        self.put.push(object);
    }

    pub fn apply(&self, state: &mut State) {
        state.lake_id = state.lake_id.take().or_else(|| self.lake_id.clone());
        self.remove.iter().for_each(|&oid| state.remove(oid));
        self.put.iter().for_each(|object| state.put(object.clone()));
    }
}

impl Checkpoint {
    pub fn of(state: &State) -> Self {
        let format = state.objects().map(Object::format).fold(1, u32::max);
        Self { format, lake_id: state.lake_id.clone(), objects: state.objects().cloned().collect() }
    }

    pub fn into_state(self) -> State {
        let mut state = State::of(self.objects);
        state.lake_id = self.lake_id;
        state
    }
}

pub(super) fn encode(content: &impl Serialize) -> Result<Vec<u8>> {
    let failed = |error| Error::internal(format!("could not encode the catalog: {error}"));
    let mut bytes = serde_json::to_vec(content).map_err(failed)?;
    bytes.pop();
    bytes.extend(ending(&bytes).into_bytes());
    Ok(bytes)
}

/// What follows the other fields of a file: their checksum, and the closing brace.
fn ending(fields: &[u8]) -> String {
    format!(r#","checksum":"{:016x}"}}"#, xxh3_64(fields))
}

/// Looks at the format's version before anything else, since a newer file may have any shape.
pub(super) fn decode<T: DeserializeOwned>(file: &Url, bytes: &[u8]) -> Result<T> {
    #[derive(Deserialize)]
    struct Header {
        format: u32,
        checksum: Option<String>,
    }
    let corrupt = |error: &dyn Display| {
        Error::new(SqlState::DATA_CORRUPTED, format!("catalog file \"{}\" is corrupt: {error}", show(file)))
    };
    let Header { format, checksum } = serde_json::from_slice(bytes).map_err(|error| corrupt(&error))?;
    if format > FORMAT {
        return Err(Error::unsupported(format_args!("catalog format version {format}"))
            .detail(format!("A newer Tarn wrote \"{}\". This one reads up to version {FORMAT}.", show(file)))
            .hint("Upgrade this server."));
    }
    let (fields, end) = bytes.split_at(bytes.len().saturating_sub(ending(&[]).len()));
    if checksum.is_some() && end != ending(fields).as_bytes() {
        return Err(corrupt(&"its checksum does not match"));
    }
    serde_json::from_slice(bytes).map_err(|error| corrupt(&error))
}

pub(super) fn now() -> u64 {
    now_millis() as u64
}
