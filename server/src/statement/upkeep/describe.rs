//! DESCRIBE in its forms and SHOW TBLPROPERTIES, with Databricks' columns in PostgreSQL's spelling.

use std::collections::BTreeMap;

use tarn_planner::QueryText;
use tarn_storage::{Detail, HistoryEntry, TableHandle};
use tarn_types::built_in::format_type;
use tarn_types::{Error, Field, Result, SqlState, Type, Value, array, jsonb};

use crate::statement::query::Planner;

pub fn column_fields() -> Vec<Field> {
    fields(["column_name", "column_type", "spelling", "layout"].map(|name| (name, Type::Text)))
}

/// The last two columns tell what was detected in text files. Blocks.
pub fn column_rows(planner: &Planner, query: &QueryText) -> Result<Vec<Vec<Value>>> {
    let query = tarn_planner::bind(query, &planner.environment(), &[])?;
    let columns = query.output.iter().zip(query.origins()).zip(query.scanned_columns());
    let rows = columns.map(|(((name, column), origin), scanned)| {
        let detected = scanned.and_then(|(table, position)| {
            Some(planner.catalog.handle(table).snapshot.reader(false).text?.describe(position))
        });
        let [spelling, layout] = detected.unwrap_or_default();
        vec![Value::text(name), text(format_type(column.ty.oid(), Some(origin.typmod))), text(spelling), text(layout)]
    });
    Ok(rows.collect())
}

pub fn history_fields() -> Vec<Field> {
    fields([
        ("version", Type::Int8),
        ("timestamp", Type::TimestampTz),
        ("operation", Type::Text),
        ("operation_parameters", Type::Json),
        ("read_version", Type::Int8),
        ("isolation_level", Type::Text),
        ("is_blind_append", Type::Bool),
        ("operation_metrics", Type::Json),
        ("engine_info", Type::Text),
    ])
}

pub fn history_row(entry: HistoryEntry) -> Vec<Value> {
    vec![
        number(entry.version),
        Value::I64(entry.timestamp),
        text(entry.operation),
        text(entry.operation_parameters),
        entry.read_version.map_or(Value::Null, Value::I64),
        text(entry.isolation_level),
        entry.is_blind_append.map_or(Value::Null, Value::Bool),
        text(entry.operation_metrics),
        text(entry.engine_info),
    ]
}

pub fn detail_fields() -> Vec<Field> {
    let names = Type::Array(Type::Text.into());
    fields([
        ("format", Type::Text),
        ("id", Type::Text),
        ("name", Type::Text),
        ("description", Type::Text),
        ("location", Type::Text),
        ("created_at", Type::TimestampTz),
        ("last_modified", Type::TimestampTz),
        ("partition_columns", names.clone()),
        ("num_files", Type::Int8),
        ("size_in_bytes", Type::Int8),
        ("properties", Type::Jsonb),
        ("min_reader_version", Type::Int4),
        ("min_writer_version", Type::Int4),
        ("table_features", names),
    ])
}

pub fn detail_row(table: &TableHandle, detail: Detail) -> Result<Vec<Value>> {
    Ok(vec![
        Value::text("delta"),
        Value::text(&detail.id),
        Value::text(&format!("{}.{}", table.schema, table.name)),
        text(detail.description),
        Value::text(&detail.location),
        detail.created_at.map_or(Value::Null, Value::I64),
        detail.last_modified.map_or(Value::Null, Value::I64),
        texts(&detail.partition_columns),
        number(detail.files),
        number(detail.bytes),
        object(&detail.properties)?,
        Value::I32(detail.min_reader_version),
        Value::I32(detail.min_writer_version),
        texts(&detail.features),
    ])
}

pub fn property_fields() -> Vec<Field> {
    fields([("key", Type::Text), ("value", Type::Text)])
}

pub fn property_rows(table: &TableHandle, wanted: Option<&str>) -> Result<Vec<Vec<Value>>> {
    let properties = &table.snapshot.definition().properties;
    if let Some(key) = wanted.filter(|&key| !properties.contains_key(key)) {
        return Err(no_property(&table.name, key));
    }
    let shown = properties.iter().filter(|(key, _)| wanted.is_none_or(|wanted| wanted == *key));
    Ok(shown.map(|(key, value)| vec![Value::text(key), Value::text(value)]).collect())
}

pub fn no_property(table: &str, key: &str) -> Error {
    Error::new(SqlState::UNDEFINED_OBJECT, format!("property \"{key}\" of table \"{table}\" does not exist"))
}

pub fn fields<const N: usize>(columns: [(&str, Type); N]) -> Vec<Field> {
    columns.into_iter().map(|(name, ty)| Field::new(name, ty)).collect()
}

fn number(number: u64) -> Value {
    i64::try_from(number).map_or(Value::Null, Value::I64)
}

fn text(text: Option<String>) -> Value {
    text.as_deref().map_or(Value::Null, Value::text)
}

fn texts(texts: &[String]) -> Value {
    array::build(&texts.iter().map(|text| Value::text(text)).collect::<Vec<_>>())
}

fn object(pairs: &BTreeMap<String, String>) -> Result<Value> {
    let mut builder = jsonb::JsonbBuilder::new();
    builder.begin_object();
    for (key, value) in pairs {
        builder.key(key);
        builder.string(value);
    }
    builder.end();
    Ok(Value::Bytes(builder.finish()?.into()))
}
