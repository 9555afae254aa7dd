//! Just enough of a Delta writer for sample tables: one Parquet file per commit, on a local disk, with one writer.

use std::error::Error;
use std::fs::{self, File};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use arrow::array::{Array, RecordBatchReader};
use arrow::compute::{SortOptions, sort_limit};
use arrow::datatypes::{DataType, Schema};
use arrow::util::display::array_value_to_string;
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::statistics::StatisticsConverter;
use parquet::basic::Compression;
use parquet::file::metadata::ParquetMetaData;
use parquet::file::properties::WriterProperties;
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const ROW_GROUP_ROWS: usize = 1 << 17;

/// Adds `rows` to the table in `folder`, creating the table if there is none.
pub fn append(folder: &Path, rows: impl RecordBatchReader) -> Result<()> {
    let log = folder.join("_delta_log");
    fs::create_dir_all(&log)?;
    let version = fs::read_dir(&log)?.count();
    let (schema, name) = (rows.schema(), format!("part-{version}.parquet"));
    let footer = write_parquet(&folder.join(&name), rows)?;

    let mut actions = if version == 0 { creation(&schema)? } else { Vec::new() };
    actions.push(json!({"add": {
        "path": name,
        "partitionValues": {},
        "size": fs::metadata(folder.join(&name))?.len(),
        "modificationTime": SystemTime::now().duration_since(UNIX_EPOCH)?.as_millis() as u64,
        "dataChange": true,
        "stats": statistics(&schema, &footer)?.to_string(),
    }}));
    let commit: String = actions.iter().map(|action| format!("{action}\n")).collect();
    Ok(fs::write(log.join(format!("{version:020}.json")), commit)?)
}

fn write_parquet(path: &Path, rows: impl RecordBatchReader) -> Result<ParquetMetaData> {
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_row_count(Some(ROW_GROUP_ROWS))
        .build();
    let mut writer = ArrowWriter::try_new(File::create(path)?, rows.schema(), Some(properties))?;
    for batch in rows {
        writer.write(&batch?)?;
    }
    Ok(writer.close()?)
}

fn creation(schema: &Schema) -> Result<Vec<Value>> {
    let mut fields = Vec::new();
    for field in schema.fields() {
        let ty = match field.data_type() {
            DataType::Int32 => "integer".to_owned(),
            DataType::Int64 => "long".to_owned(),
            DataType::Date32 => "date".to_owned(),
            DataType::Utf8 | DataType::Utf8View => "string".to_owned(),
            DataType::Decimal128(precision, scale) => format!("decimal({precision},{scale})"),
            other => return Err(format!("a sample table cannot hold {other}").into()),
        };
        fields.push(json!({"name": field.name(), "type": ty, "nullable": field.is_nullable(), "metadata": {}}));
    }
    Ok(vec![
        json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 2}}),
        json!({"metaData": {
            "id": uuid::Uuid::new_v4().to_string(),
            "format": {"provider": "parquet", "options": {}},
            "schemaString": json!({"type": "struct", "fields": fields}).to_string(),
            "partitionColumns": [],
            "configuration": {},
        }}),
    ])
}

/// The file's statistics, from those of its row groups.
fn statistics(schema: &Schema, footer: &ParquetMetaData) -> Result<Value> {
    let (file, groups) = (footer.file_metadata(), footer.row_groups());
    let mut stats = json!({"numRecords": file.num_rows(), "minValues": {}, "maxValues": {}, "nullCount": {}});
    for name in schema.fields().iter().map(|field| field.name()) {
        let column = StatisticsConverter::try_new(name, schema, file.schema_descr())?;
        stats["nullCount"][name] = column.row_group_null_counts(groups)?.iter().flatten().sum::<u64>().into();
        stats["minValues"][name] = first_in_order(&column.row_group_mins(groups)?, false)?;
        stats["maxValues"][name] = first_in_order(&column.row_group_maxes(groups)?, true)?;
    }
    Ok(stats)
}

fn first_in_order(values: &dyn Array, descending: bool) -> Result<Value> {
    if values.null_count() == values.len() {
        return Ok(Value::Null);
    }
    let first = sort_limit(values, Some(SortOptions { descending, nulls_first: false }), Some(1))?;
    let text = array_value_to_string(&first, 0)?;
    Ok(if values.data_type().is_numeric() { serde_json::from_str(&text)? } else { text.into() })
}
