//! Works out the protocol and metadata of a table that is created, replaced, altered or restored.

use std::collections::{BTreeMap, BTreeSet};

use delta_kernel::schema::{DataType, MetadataValue, StructField};
use delta_kernel::table_features::ColumnMappingMode;
use serde_json::json;
use tarn_types::{Alteration, Check, ColumnDefinition, Error, Result, SqlState, TableDefinition, TimePrecision, Type};
use url::Url;
use uuid::Uuid;

use super::gate::HONOURED;
use super::header::{COMMENT, DEFAULT, DELTA_DEFAULT, INVARIANT, invariant};
use super::properties::{self, *};
use super::schema::{PLACEHOLDER, sql_columns, with_nested};
use super::sql_types::{PRECISION, SQL_TYPE, annotation, delta_type};
use super::{Header, Metadata, Protocol, Shape, now_millis};

const COLUMN_ID: &str = "delta.columnMapping.id";
const PHYSICAL_NAME: &str = "delta.columnMapping.physicalName";

/// The properties that turn a feature on.
const SWITCHES: [(&str, &str); 5] = [
    (APPEND_ONLY, "appendOnly"),
    (CHANGE_FEED, "changeDataFeed"),
    (DELETION_VECTORS, "deletionVectors"),
    (IN_COMMIT_TIMESTAMPS, "inCommitTimestamp"),
    (TYPE_WIDENING, "typeWidening"),
];

/// A header being edited.
struct Design {
    protocol: Protocol,
    /// Its schema is out of date until the end.
    metadata: Metadata,
    fields: Vec<StructField>,
}

impl Header {
    pub fn create(root: &Url, definition: &TableDefinition) -> Result<Self> {
        let metadata = Metadata {
            id: Uuid::new_v4().to_string(),
            name: None,
            description: None,
            format: json!({"provider": "parquet", "options": {}}),
            schema_string: String::new(),
            partition_columns: Vec::new(),
            created_time: Some(now_millis()),
            configuration: BTreeMap::new(),
        };
        let mut design = Design { protocol: Protocol::BASIC, metadata, fields: Vec::new() };
        design.define(definition)?;
        design.finish(root)
    }

    /// A table over files that exist. Its nested columns keep the `nested` types in which those store them.
    pub fn over_files(root: &Url, definition: &TableDefinition, nested: Vec<(usize, DataType)>) -> Result<Self> {
        let mut design = Self::create(root, definition)?.design();
        for (column, stored) in nested {
            design.fields[column].data_type = stored;
            set_text(&mut design.fields[column], SQL_TYPE, None);
        }
        design.finish(root)
    }

    /// The table keeps its id, and its protocol, which never goes down.
    pub fn replace(&self, definition: &TableDefinition) -> Result<Self> {
        self.check_unclustered()?;
        let mut design = self.design();
        design.fields.clear();
        design.metadata.configuration.retain(|key, _| is_lasting(key));
        design.define(definition)?;
        self.succeed(design)
    }

    pub fn restore(&self, past: &Self) -> Result<Self> {
        let mut design = Design { protocol: self.protocol.clone(), ..past.design() };
        design.metadata.configuration.retain(|key, _| !is_lasting(key));
        let lasting = self.metadata.configuration.clone().into_iter().filter(|(key, _)| is_lasting(key));
        design.metadata.configuration.extend(lasting);
        self.succeed(design)
    }

    pub fn alter(&self, alteration: &Alteration) -> Result<Self> {
        if matches!(alteration, Alteration::DropColumn { .. } | Alteration::RenameColumn { .. }) {
            self.check_unclustered()?;
        }
        let mut design = self.design();
        design.alter(alteration)?;
        let (old, new) = (mapping_mode(&self.metadata), mapping_mode(&design.metadata));
        if old != new && (old, new) != (None, Some("name")) {
            let [old, new] = [old, new].map(|mode| mode.unwrap_or("none"));
            return Err(Error::unsupported(format_args!("changing \"{MAPPING_MODE}\" from {old} to {new}")));
        }
        self.succeed(design)
    }

    /// Whether the table's files would be misread after the alteration.
    pub fn needs_rewrite(&self, alteration: &Alteration) -> bool {
        match alteration {
            Alteration::DropColumn { .. } | Alteration::RenameColumn { .. } => !self.maps_columns(),
            Alteration::SetType { column, ty, precision } => {
                let old = &self.definition.columns[*column];
                old.ty != *ty || precision.as_ref().is_some_and(|new| Some(new) != old.precision.as_ref())
            }
            Alteration::AddColumn(column) => column.default.is_some(),
            _ => false,
        }
    }

    /// A clustered table names some of its columns in a part of the log that Tarn does not maintain.
    fn check_unclustered(&self) -> Result<()> {
        if self.protocol.supports("clustering") {
            return Err(Error::unsupported(
                "dropping or renaming the columns of a table with the feature \"clustering\"",
            ));
        }
        Ok(())
    }

    fn design(&self) -> Design {
        let fields = sql_columns(&self.configuration.logical_schema()).cloned().collect();
        Design { protocol: self.protocol.clone(), metadata: self.metadata.clone(), fields }
    }

    fn succeed(&self, design: Design) -> Result<Self> {
        let next = design.finish(self.root())?;
        if next.has_commit_timestamps() && !self.has_commit_timestamps() {
            return Err(Error::unsupported(format_args!(
                "turning on \"{IN_COMMIT_TIMESTAMPS}\" for an existing table"
            )));
        }
        Ok(next)
    }
}

impl Design {
    fn define(&mut self, definition: &TableDefinition) -> Result<()> {
        self.metadata.description.clone_from(&definition.comment);
        self.metadata.partition_columns.clone_from(&definition.partition_by);
        self.metadata.configuration.extend([AUTO_COMPACT, OPTIMIZE_WRITE].map(|key| (key.into(), "true".into())));
        self.set_properties(&definition.properties)?;
        definition.columns.iter().try_for_each(|column| self.add_column(column))?;
        definition.checks.iter().try_for_each(|check| self.add_check(check))
    }

    fn alter(&mut self, alteration: &Alteration) -> Result<()> {
        match alteration {
            Alteration::AddColumn(column) => self.add_column(column)?,
            Alteration::DropColumn { column } => {
                let name = self.fields.remove(*column).name;
                if self.metadata.partition_columns.contains(&name) {
                    return Err(invalid(format!(
                        "cannot drop column \"{name}\" because it is part of the partition key"
                    )));
                }
            }
            Alteration::RenameColumn { column, name } => {
                let old = std::mem::replace(&mut self.fields[*column].name, name.clone());
                self.metadata
                    .partition_columns
                    .iter_mut()
                    .filter(|key| **key == old)
                    .for_each(|key| key.clone_from(name));
            }
            Alteration::SetType { column, ty, precision } => {
                set_type(&mut self.fields[*column], ty, precision.as_ref())?
            }
            Alteration::SetNullable { column, nullable } => self.fields[*column].nullable = *nullable,
            Alteration::SetDefault { column, default } => {
                set_text(&mut self.fields[*column], DELTA_DEFAULT, None);
                set_text(&mut self.fields[*column], DEFAULT, default.clone());
            }
            Alteration::SetColumnComment { column, comment } => {
                set_text(&mut self.fields[*column], COMMENT, comment.clone());
            }
            Alteration::AddCheck(check) => self.add_check(check)?,
            Alteration::DropCheck { name } => self.drop_check(name)?,
            Alteration::SetProperties(properties) => self.set_properties(properties)?,
            Alteration::UnsetProperties(keys) => {
                let is_named = |key: &str| keys.iter().any(|named| named == key);
                self.metadata.configuration.retain(|key, _| !is_named(key) || key == MAX_COLUMN_ID);
            }
            Alteration::SetComment(comment) => self.metadata.description.clone_from(comment),
        }
        Ok(())
    }

    fn add_column(&mut self, column: &ColumnDefinition) -> Result<()> {
        let mut field = StructField::new(&column.name, DataType::STRING, column.nullable);
        set_type(&mut field, &column.ty, column.precision.as_ref())?;
        set_text(&mut field, DEFAULT, column.default.clone());
        set_text(&mut field, COMMENT, column.comment.clone());
        if mapping_mode(&self.metadata).is_some() {
            set_text(&mut field, PHYSICAL_NAME, Some(format!("col-{}", Uuid::new_v4())));
        }
        self.fields.push(field);
        Ok(())
    }

    fn add_check(&mut self, check: &Check) -> Result<()> {
        let key = format!("{CONSTRAINT_PREFIX}{}", check.name);
        if self.metadata.configuration.insert(key, check.sql.clone()).is_some() {
            return Err(Error::new(
                SqlState::DUPLICATE_OBJECT,
                format!("constraint \"{}\" already exists", check.name),
            ));
        }
        Ok(())
    }

    fn drop_check(&mut self, name: &str) -> Result<()> {
        if self.metadata.configuration.remove(&format!("{CONSTRAINT_PREFIX}{name}")).is_none() {
            let owner = self.fields.iter_mut().find(|field| invariant(field).is_some_and(|check| check.name == name));
            let missing = || Error::new(SqlState::UNDEFINED_OBJECT, format!("constraint \"{name}\" does not exist"));
            set_text(owner.ok_or_else(missing)?, INVARIANT, None);
        }
        Ok(())
    }

    /// Requests for a protocol are acted on and not stored.
    fn set_properties(&mut self, properties: &BTreeMap<String, String>) -> Result<()> {
        // A definition that was copied from another table comes with that table's own bookkeeping.
        for (key, value) in properties.iter().filter(|(key, _)| !is_bookkeeping(key)) {
            let (key, value) = properties::validate(key, value)?;
            if let Some(feature) = key.strip_prefix(FEATURE_PREFIX) {
                if !HONOURED.contains(&feature) || feature == "clustering" || feature.ends_with("-preview") {
                    return Err(Error::unsupported(format_args!("the Delta table feature \"{feature}\"")));
                }
                self.protocol = self.protocol.with(&[feature].into());
            } else if key == MIN_WRITER_VERSION {
                let min_writer_version = value.parse().ok().filter(|&version| version < 7).unwrap_or(2);
                self.protocol = self.protocol.with(&Protocol { min_writer_version, ..Protocol::BASIC }.features());
            } else if key != MIN_READER_VERSION {
                self.metadata.configuration.insert(key, value);
            }
        }
        Ok(())
    }

    fn finish(mut self, root: &Url) -> Result<Header> {
        if self.fields.iter().all(|field| self.metadata.partition_columns.contains(&field.name)) {
            let mut placeholder = StructField::nullable(PLACEHOLDER, DataType::BOOLEAN);
            set_text(&mut placeholder, PLACEHOLDER, Some("true".into()));
            self.fields.push(placeholder);
        }
        self.check_columns()?;
        if mapping_mode(&self.metadata).is_some() {
            let highest = self.metadata.configuration.get(MAX_COLUMN_ID).and_then(|id| id.parse().ok());
            let ids = self.fields.iter().flat_map(with_nested).filter_map(StructField::column_mapping_id);
            let mut highest = ids.chain(highest).max().unwrap_or(0);
            let mut fields = json!(self.fields);
            map_columns(&mut fields, &mut highest);
            self.fields = serde_json::from_value(fields).map_err(|error| Error::internal(error.to_string()))?;
            self.metadata.configuration.insert(MAX_COLUMN_ID.into(), highest.to_string());
        }
        self.metadata.schema_string = json!({"type": "struct", "fields": self.fields}).to_string();
        Header::new(root, &self.protocol.with(&self.needed_features()), &self.metadata)
    }

    fn check_columns(&self) -> Result<()> {
        let mut names = BTreeSet::new();
        if let Some(field) = self.fields.iter().find(|field| !names.insert(field.name.to_lowercase())) {
            let message = format!("column \"{}\" specified more than once", field.name);
            return Err(Error::new(SqlState::DUPLICATE_COLUMN, message).detail("Delta ignores case in column names."));
        }
        for name in &self.metadata.partition_columns {
            let Some(field) = self.fields.iter().find(|field| field.name == *name) else {
                let message = format!("column \"{name}\" named in partition key does not exist");
                return Err(Error::new(SqlState::UNDEFINED_COLUMN, message));
            };
            if !matches!(field.data_type, DataType::Primitive(_)) {
                return Err(invalid(format!("cannot partition by column \"{name}\", which is not of a scalar type")));
            }
        }
        let reserved = ["_change_type", "_commit_version", "_commit_timestamp"];
        match reserved.iter().find(|&&name| names.contains(name)) {
            Some(name) if Properties(&self.metadata.configuration).is_on(CHANGE_FEED) => {
                Err(invalid(format!("column name \"{name}\" is reserved for the change data feed")))
            }
            _ => Ok(()),
        }
    }

    fn needed_features(&self) -> BTreeSet<&'static str> {
        let settings = &self.metadata.configuration;
        let implied = [
            (self.fields.iter().any(|field| !field.nullable), "invariants"),
            (self.fields.iter().any(|field| has_local_time(&field.data_type)), "timestampNtz"),
            (mapping_mode(&self.metadata).is_some(), "columnMapping"),
            (settings.keys().any(|key| key.starts_with(CONSTRAINT_PREFIX)), "checkConstraints"),
            (settings.get(CHECKPOINT_POLICY).is_some_and(|policy| policy == "v2"), "v2Checkpoint"),
        ];
        let switched = SWITCHES.map(|(key, feature)| (Properties(settings).is_on(key), feature));
        implied.into_iter().chain(switched).filter(|(is_needed, _)| *is_needed).map(|(_, feature)| feature).collect()
    }
}

fn has_local_time(ty: &DataType) -> bool {
    match ty {
        DataType::Array(array) => has_local_time(&array.element_type),
        DataType::Map(map) => has_local_time(&map.key_type) || has_local_time(&map.value_type),
        DataType::Struct(members) => members.fields().any(|member| has_local_time(&member.data_type)),
        ty => *ty == DataType::TIMESTAMP_NTZ,
    }
}

/// Gives an id to each field in a schema's JSON that has none. One with no physical name is stored under its own.
fn map_columns(json: &mut serde_json::Value, highest: &mut i64) {
    if let Some(fields) = json.as_array_mut() {
        fields.iter_mut().for_each(|field| map_columns(field, highest));
    }
    let Some(object) = json.as_object_mut() else { return };
    let name = object.get("name").cloned();
    if let (Some(name), Some(metadata)) = (name, object.get_mut("metadata").and_then(|json| json.as_object_mut())) {
        metadata.entry(PHYSICAL_NAME).or_insert(name);
        metadata.entry(COLUMN_ID).or_insert_with(|| {
            *highest += 1;
            (*highest).into()
        });
    }
    object.iter_mut().filter(|(key, _)| *key != "metadata").for_each(|(_, inner)| map_columns(inner, highest));
}

fn mapping_mode(metadata: &Metadata) -> Option<&str> {
    metadata.configuration.get(MAPPING_MODE).map(String::as_str).filter(|&mode| mode != "none")
}

/// Whether a property is one that writers maintain and users do not set.
fn is_bookkeeping(key: &str) -> bool {
    key == MAX_COLUMN_ID || key.starts_with("delta.inCommitTimestampEnablement")
}

/// Whether a property describes the log as a whole, and so outlasts a REPLACE or RESTORE.
fn is_lasting(key: &str) -> bool {
    is_bookkeeping(key) || key == IN_COMMIT_TIMESTAMPS
}

fn set_type(field: &mut StructField, ty: &Type, precision: Option<&TimePrecision>) -> Result<()> {
    set_text(field, PRECISION, precision.map(ToString::to_string));
    // Several Delta types read as one SQL type. The files are not rewritten then, and so the field must keep theirs.
    if Shape::of_column(field, ColumnMappingMode::None).sql_type() == *ty {
        return Ok(());
    }
    field.data_type = delta_type(ty)?;
    set_text(field, SQL_TYPE, annotation(ty));
    // These describe the type that the field had.
    field.metadata.retain(|key, _| !["delta.typeChanges", "__CHAR_VARCHAR_TYPE_STRING"].contains(&key.as_str()));
    Ok(())
}

fn set_text(field: &mut StructField, key: &str, text: Option<String>) {
    match text {
        Some(text) => field.metadata.insert(key.to_owned(), MetadataValue::String(text)),
        None => field.metadata.remove(key),
    };
}

fn invalid(message: String) -> Error {
    Error::new(SqlState::INVALID_TABLE_DEFINITION, message)
}
