//! A table's past, and its description.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value as Json;
use tarn_types::{AsOf, Error, Result, SqlState, Type, Value, Zone, text};

use crate::Snapshot;
use crate::delta::Commit;

/// One commit. Other writers may leave any of the optional parts out.
#[derive(Clone, Debug)]
pub struct HistoryEntry {
    pub version: u64,
    /// A `timestamptz` value. Time travel to it finds this version.
    pub timestamp: i64,
    pub operation: Option<String>,
    /// As JSON.
    pub operation_parameters: Option<String>,
    /// As JSON.
    pub operation_metrics: Option<String>,
    pub read_version: Option<i64>,
    pub isolation_level: Option<String>,
    pub is_blind_append: Option<bool>,
    pub engine_info: Option<String>,
}

/// What DESCRIBE DETAIL shows. Times are `timestamptz` values.
#[derive(Clone, Debug)]
pub struct Detail {
    pub id: String,
    pub name: Option<String>,
    pub description: Option<String>,
    pub location: String,
    pub created_at: Option<i64>,
    pub last_modified: Option<i64>,
    pub partition_columns: Vec<String>,
    pub files: u64,
    pub bytes: u64,
    pub properties: BTreeMap<String, String>,
    pub min_reader_version: i32,
    pub min_writer_version: i32,
    pub features: Vec<String>,
}

impl Snapshot {
    /// A committed version, no later than this one.
    pub fn as_of(self: &Arc<Self>, point: AsOf) -> Result<Arc<Self>> {
        self.table.check_log("time travel")?;
        let latest = self.committed().ok_or_else(|| unavailable("the table has no committed version".into()))?;
        let version = match point {
            AsOf::Version(version) => version,
            AsOf::Timestamp(micros) => latest.version_at(micros)?,
        };
        let missing = || unavailable(format!("version {version} of the table is not available"));
        if version >= latest.version() {
            let last = format!("The latest version is {}.", latest.version());
            return (version == latest.version()).then(|| Arc::clone(latest)).ok_or_else(|| missing().detail(last));
        }
        latest.table.load(version, Some(latest)).map_err(|error| match self.table.may_be_cleaned_away(&error) {
            true => missing().detail("The log has been cleaned up since."),
            false => error,
        })
    }

    fn version_at(&self, micros: i64) -> Result<u64> {
        let store = &self.table.store;
        let last = self.table.read_version(self.version(), |it| it.last_before(store, micros.div_euclid(1000)))?;
        last.ok_or_else(|| {
            let time = text::to_string(&Type::TimestampTz, &Value::I64(micros), &Zone::default());
            unavailable(format!("the table has no version as early as {time}"))
                .hint("DESCRIBE HISTORY lists the versions that remain.")
        })
    }

    /// The commits that the log still holds, newest first, and at most `limit` of them.
    pub fn history(self: &Arc<Self>, limit: Option<usize>) -> Result<Vec<HistoryEntry>> {
        self.table.check_log("DESCRIBE HISTORY")?;
        let (log, mut entries) = (self.table.log(), Vec::new());
        let is_known = |version| self.committed().is_some_and(|latest| version <= latest.version());
        let commits = log.commit_times()?.into_iter().rev().filter(|&(version, _)| is_known(version));
        for (version, modified) in commits.take(limit.unwrap_or(usize::MAX)) {
            let Some(commit) = log.read(version)? else { break };
            let stamped = commit.in_commit_timestamp().filter(|_| self.header.has_commit_timestamps());
            entries.push(entry(version, stamped.unwrap_or(modified), &commit));
        }
        Ok(entries)
    }

    pub fn detail(self: &Arc<Self>) -> Result<Detail> {
        self.table.check_log("DESCRIBE DETAIL")?;
        let (protocol, metadata) = (&self.header.protocol, self.header.metadata.clone());
        Ok(Detail {
            id: metadata.id,
            name: metadata.name,
            description: metadata.description,
            location: self.location().to_owned(),
            created_at: metadata.created_time.map(|millis| millis.saturating_mul(1000)),
            last_modified: self.history(Some(1))?.first().map(|entry| entry.timestamp),
            partition_columns: metadata.partition_columns,
            files: self.reader.files.len() as u64,
            bytes: self.bytes(),
            properties: metadata.configuration,
            min_reader_version: protocol.min_reader_version,
            min_writer_version: protocol.min_writer_version,
            features: protocol.features().into_iter().map(str::to_owned).collect(),
        })
    }
}

fn entry(version: u64, millis: i64, commit: &Commit) -> HistoryEntry {
    let text = |key: &str| commit.info[key].as_str().map(str::to_owned);
    let json = |key: &str| commit.info.get(key).filter(|json| !json.is_null()).map(Json::to_string);
    HistoryEntry {
        version,
        timestamp: millis.saturating_mul(1000),
        operation: text("operation"),
        operation_parameters: json("operationParameters"),
        operation_metrics: json("operationMetrics"),
        read_version: commit.info["readVersion"].as_i64(),
        isolation_level: text("isolationLevel"),
        is_blind_append: commit.info["isBlindAppend"].as_bool(),
        engine_info: text("engineInfo").or_else(|| text("clientVersion")),
    }
}

fn unavailable(message: String) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
}
