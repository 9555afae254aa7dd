//! A table's protocol and metadata, and what follows from them.

use delta_kernel::schema::{SchemaRef, StructField};
use delta_kernel::table_configuration::TableConfiguration;
use delta_kernel::table_features::{ColumnMappingMode, Operation};
use delta_kernel::{KernelError, KernelResult};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tarn_types::{Check, ColumnDefinition, Error, Field, Result, SqlState, TableDefinition, TimePrecision};
use url::Url;

use super::properties::{APPEND_ONLY, CHANGE_FEED, CONSTRAINT_PREFIX, DELETION_VECTORS, IN_COMMIT_TIMESTAMPS};
use super::schema::{sql_columns, text_of};
use super::sql_types::PRECISION;
use super::{Metadata, Properties, Protocol, Schema};

/// Keys of a field's metadata.
pub(super) const COMMENT: &str = "comment";
pub(super) const INVARIANT: &str = "delta.invariants";
/// Delta's own defaults need a writer feature that would lock out most other writers, so Tarn keeps its own.
pub(super) const DEFAULT: &str = "tarn.default";
pub(super) const DELTA_DEFAULT: &str = "CURRENT_DEFAULT";

/// All of a version of a table but its files. Versions share it until one of them changes it.
pub(crate) struct Header {
    pub protocol: Protocol,
    pub metadata: Metadata,
    pub definition: TableDefinition,
    pub(super) configuration: TableConfiguration,
}

impl Header {
    /// Fails unless the result is a table that Tarn can read.
    pub fn new(root: &Url, protocol: &Protocol, metadata: &Metadata) -> Result<Self> {
        let configuration = configure(root, protocol, metadata, 0).and_then(|configuration| {
            configuration.ensure_operation_supported(Operation::Scan).map(|()| configuration)
        });
        Self::of(configuration.map_err(invalid)?)
    }

    pub(super) fn of(configuration: TableConfiguration) -> Result<Self> {
        let protocol = recast(configuration.protocol()).map_err(invalid)?;
        let metadata = recast(configuration.metadata()).map_err(invalid)?;
        let definition = define(&metadata, &configuration.logical_schema(), Schema::of(&configuration).fields);
        Ok(Self { protocol, metadata, definition, configuration })
    }

    pub fn root(&self) -> &Url {
        self.configuration.table_root()
    }

    pub fn schema(&self) -> Schema {
        Schema::of(&self.configuration)
    }

    pub fn properties(&self) -> Properties<'_> {
        Properties(&self.metadata.configuration)
    }

    pub fn is_append_only(&self) -> bool {
        self.properties().is_on(APPEND_ONLY)
    }

    pub fn has_change_feed(&self) -> bool {
        self.properties().is_on(CHANGE_FEED)
    }

    pub fn has_commit_timestamps(&self) -> bool {
        self.properties().is_on(IN_COMMIT_TIMESTAMPS) && self.protocol.supports("inCommitTimestamp")
    }

    pub fn uses_deletion_vectors(&self) -> bool {
        self.properties().is_on(DELETION_VECTORS) && self.protocol.supports("deletionVectors")
    }

    pub(super) fn maps_columns(&self) -> bool {
        self.configuration.column_mapping_mode() != ColumnMappingMode::None
    }
}

impl PartialEq for Header {
    fn eq(&self, other: &Self) -> bool {
        self.protocol == other.protocol && self.metadata == other.metadata
    }
}

/// The kernel's view of a table, which it checks against the rules of the protocol.
pub(super) fn configure(
    root: &Url,
    protocol: &Protocol,
    metadata: &Metadata,
    version: u64,
) -> KernelResult<TableConfiguration> {
    TableConfiguration::try_new(recast(metadata)?, recast(protocol)?, root.clone(), version)
}

/// Turns the kernel's form of an action into Tarn's, or back.
fn recast<T: DeserializeOwned>(action: &impl Serialize) -> KernelResult<T> {
    Ok(serde_json::from_value(serde_json::to_value(action)?)?)
}

pub(super) fn invalid(error: KernelError) -> Error {
    match error {
        KernelError::Backtraced { source, .. } => invalid(*source),
        _ => Error::new(SqlState::INVALID_TABLE_DEFINITION, format!("invalid Delta table definition: {error}")),
    }
}

fn define(metadata: &Metadata, schema: &SchemaRef, fields: Vec<Field>) -> TableDefinition {
    let column = |(field, Field { name, ty }): (&StructField, Field)| ColumnDefinition {
        precision: text_of(field, PRECISION).map(TimePrecision::parse),
        nullable: field.nullable,
        default: text_of(field, DELTA_DEFAULT).or_else(|| text_of(field, DEFAULT)).map(str::to_owned),
        comment: text_of(field, COMMENT).map(str::to_owned),
        ..ColumnDefinition::new(name, ty)
    };
    let mut definition = TableDefinition {
        columns: sql_columns(schema).zip(fields).map(column).collect(),
        partition_by: metadata.partition_columns.clone(),
        checks: schema.fields().filter_map(invariant).collect(),
        comment: metadata.description.clone(),
        ..TableDefinition::default()
    };
    for (key, value) in metadata.configuration.clone() {
        match key.strip_prefix(CONSTRAINT_PREFIX) {
            Some(name) => definition.checks.push(Check { name: name.to_owned(), sql: value }),
            None => drop(definition.properties.insert(key, value)),
        }
    }
    definition
}

/// The older form of a check, which belongs to a column.
pub(super) fn invariant(field: &StructField) -> Option<Check> {
    let json: serde_json::Value = serde_json::from_str(text_of(field, INVARIANT)?).ok()?;
    Some(Check {
        name: format!("{}_invariant", field.name),
        sql: json["expression"]["expression"].as_str()?.to_owned(),
    })
}
