//! The actions of a commit file, as JSON.

use std::collections::{BTreeMap, HashMap};
use std::time::{SystemTime, UNIX_EPOCH};

use delta_kernel::actions::deletion_vector::DeletionVectorDescriptor;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value as Json, json};

use super::Protocol;

/// What the log says of a data file.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AddAction {
    /// A URL, usually relative to the table's folder.
    pub path: String,
    pub size: u64,
    pub modification_time: i64,
    /// By physical name. A NULL has no entry.
    #[serde(deserialize_with = "without_nulls")]
    pub partition_values: HashMap<String, String>,
    /// As JSON.
    pub stats: Option<String>,
    pub deletion_vector: Option<DeletionVectorDescriptor>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RemoveAction {
    pub path: String,
    pub deletion_timestamp: Option<i64>,
    pub deletion_vector: Option<DeletionVectorDescriptor>,
}

/// What a remove action must repeat to cancel an add action: the path, and where the deletion vector is.
pub(crate) type FileKey<'a> = (&'a str, Option<(&'a str, Option<i32>)>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Metadata {
    pub id: String,
    pub name: Option<String>,
    pub description: Option<String>,
    pub format: Json,
    pub schema_string: String,
    pub partition_columns: Vec<String>,
    pub created_time: Option<i64>,
    pub configuration: BTreeMap<String, String>,
}

/// The actions of one commit that bear on its table's state and history.
#[derive(Default)]
pub(crate) struct Commit {
    /// Writers put what they like here. It is `Null` if they put nothing.
    pub info: Json,
    pub protocol: Option<Protocol>,
    pub metadata: Option<Metadata>,
    pub added: Vec<AddAction>,
    pub removed: Vec<RemoveAction>,
    /// The id and version of each `txn` action.
    pub transactions: Vec<(String, i64)>,
    /// Whether rows were added or removed, rather than only moved between files.
    pub changes_data: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Line {
    commit_info: Option<Json>,
    protocol: Option<Protocol>,
    meta_data: Option<Metadata>,
    add: Option<Flagged<AddAction>>,
    remove: Option<Flagged<RemoveAction>>,
    txn: Option<TransactionAction>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TransactionAction {
    app_id: String,
    version: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Flagged<T> {
    #[serde(flatten)]
    action: T,
    data_change: Option<bool>,
}

impl Commit {
    pub fn parse(bytes: &[u8]) -> serde_json::Result<Self> {
        let mut commit = Self::default();
        for line in serde_json::Deserializer::from_slice(bytes).into_iter::<Line>() {
            let Line { commit_info, protocol, meta_data, add, remove, txn } = line?;
            commit.info = commit_info.unwrap_or(commit.info);
            commit.protocol = protocol.or(commit.protocol);
            commit.metadata = meta_data.or(commit.metadata);
            commit.changes_data |= add.as_ref().is_some_and(|add| add.data_change != Some(false))
                || remove.as_ref().is_some_and(|remove| remove.data_change != Some(false));
            commit.added.extend(add.map(|add| add.action));
            commit.removed.extend(remove.map(|remove| remove.action));
            commit.transactions.extend(txn.map(|txn| (txn.app_id, txn.version)));
        }
        Ok(commit)
    }

    /// Whether it only added rows, without looking at the table's.
    pub fn is_blind_append(&self) -> bool {
        let appends = || self.info["operationParameters"]["mode"] == "Append";
        self.removed.is_empty() && self.info["isBlindAppend"].as_bool().unwrap_or_else(appends)
    }

    pub fn transaction_id(&self) -> Option<&str> {
        self.info["txnId"].as_str()
    }

    pub fn in_commit_timestamp(&self) -> Option<i64> {
        self.info["inCommitTimestamp"].as_i64()
    }
}

impl AddAction {
    pub fn key(&self) -> FileKey<'_> {
        file_key(&self.path, self.deletion_vector.as_ref())
    }

    /// The text for the partition column with this physical name, which some writers spell in another case.
    pub fn partition_value(&self, name: &str) -> Option<&str> {
        let in_any_case = || self.partition_values.iter().find(|(key, _)| key.to_lowercase() == name.to_lowercase());
        self.partition_values.get(name).or_else(|| Some(in_any_case()?.1)).map(String::as_str)
    }

    /// The line that adds the file to a table whose partition columns have these physical names.
    pub fn adding(&self, partition_by: &[&str], data_change: bool) -> Json {
        let mut action = self.describe(partition_by, data_change);
        action["modificationTime"] = self.modification_time.into();
        if let Some(stats) = &self.stats {
            action["stats"] = stats.as_str().into();
        }
        json!({ "add": action })
    }

    pub fn removing(&self, partition_by: &[&str], data_change: bool, now: i64) -> Json {
        let mut action = self.describe(partition_by, data_change);
        action["deletionTimestamp"] = now.into();
        action["extendedFileMetadata"] = true.into();
        json!({ "remove": action })
    }

    /// The line that names the file as part of the change data feed.
    pub fn feeding(&self, partition_by: &[&str]) -> Json {
        json!({ "cdc": self.describe(partition_by, false) })
    }

    fn describe(&self, partition_by: &[&str], data_change: bool) -> Json {
        let values: BTreeMap<_, _> = partition_by.iter().map(|&name| (name, self.partition_value(name))).collect();
        let mut action =
            json!({"path": self.path, "partitionValues": values, "size": self.size, "dataChange": data_change});
        if let Some(vector) = &self.deletion_vector {
            action["deletionVector"] = json!({
                "storageType": vector.storage_type.to_string(), "pathOrInlineDv": vector.path_or_inline_dv,
                "sizeInBytes": vector.size_in_bytes, "cardinality": vector.cardinality,
            });
            if let Some(offset) = vector.offset {
                action["deletionVector"]["offset"] = offset.into();
            }
        }
        action
    }
}

impl RemoveAction {
    pub fn key(&self) -> FileKey<'_> {
        file_key(&self.path, self.deletion_vector.as_ref())
    }
}

fn file_key<'a>(path: &'a str, vector: Option<&'a DeletionVectorDescriptor>) -> FileKey<'a> {
    (path, vector.map(|vector| (vector.path_or_inline_dv.as_str(), vector.offset)))
}

fn without_nulls<'de, D: Deserializer<'de>>(json: D) -> Result<HashMap<String, String>, D::Error> {
    let values = HashMap::<String, Option<String>>::deserialize(json)?;
    Ok(values.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
}

/// The time as the log counts it: in milliseconds since 1970.
pub(crate) fn now_millis() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_millis() as i64)
}
