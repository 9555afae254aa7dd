//! Tests of the crate's public face, on tables written by hand.

mod caching;
mod catalog;
mod commits;
mod definitions;
mod discovery;
mod faults;
pub(crate) mod mutations;
mod nested;
mod puts;
mod reading;
mod remote;
mod statistics;
mod tables;
mod upkeep;
mod writing;

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use arrow::array::{ArrayRef, Int64Array, RecordBatch};
use futures::executor::block_on;
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use serde_json::{Value as Json, json};
use tarn_types::{BATCH_ROWS, Bounds, Result, Value};
use tempfile::TempDir;
use tokio::runtime::{Builder, Runtime};

use crate::{
    CacheConfig, Lake, LakeConfig, Relation, Snapshot, StatementOptions, TableHandle, TableName, TableReader,
    Temporaries, Transaction,
};

const GROUP_ROWS: usize = 3000;

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap());

/// A lake and a cache in a temporary folder.
struct Site(TempDir);

impl Site {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn open(&self) -> Arc<Lake> {
        let location = self.0.path().join("lake").display().to_string();
        let cache = Some(CacheConfig { dir: self.0.path().join("cache"), size: Some(256 << 20) });
        let config = LakeConfig { location, cache, instance_credentials: false };
        Arc::new(Lake::open(config, RUNTIME.handle().clone()).unwrap())
    }

    /// A table whose log has no commit yet.
    fn folder(&self, path: &str) -> Table {
        let folder = self.0.path().join("lake").join(path);
        fs::create_dir_all(folder.join("_delta_log")).unwrap();
        Table { folder, versions: 0 }
    }

    fn create(&self, path: &str, columns: &[(&str, Json)]) -> Table {
        let mut table = self.folder(path);
        table.commit(&[protocol(&[]), metadata(&fields(columns), &[], json!({}))]);
        table
    }

    /// A table with one column, `n`, and one file, `a.parquet`.
    fn numbers(&self, path: &str, values: impl IntoIterator<Item = i64>) -> Table {
        let mut table = self.create(path, &[("n", json!("long"))]);
        table.append("a.parquet", vec![("n", longs(values))]);
        table
    }
}

struct Table {
    folder: PathBuf,
    versions: u64,
}

impl Table {
    fn commit(&mut self, actions: &[Json]) {
        let lines: Vec<String> = actions.iter().map(Json::to_string).collect();
        fs::write(self.folder.join(format!("_delta_log/{:020}.json", self.versions)), lines.join("\n")).unwrap();
        self.versions += 1;
    }

    /// Writes a data file, and gives its add action.
    fn write(&self, name: &str, batch: &RecordBatch) -> Json {
        let properties = WriterProperties::builder().set_max_row_group_row_count(Some(GROUP_ROWS)).build();
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
        writer.write(batch).unwrap();
        let bytes = writer.into_inner().unwrap();
        fs::write(self.folder.join(name), &bytes).unwrap();
        json!({"add": {
            "path": name.replace('%', "%25").replace(' ', "%20"), "size": bytes.len(), "partitionValues": {},
            "modificationTime": self.versions, "dataChange": true,
            "stats": json!({"numRecords": batch.num_rows()}).to_string(),
        }})
    }

    fn append(&mut self, name: &str, columns: Vec<(&str, ArrayRef)>) {
        self.commit(&[self.write(name, &batch(columns))]);
    }
}

fn protocol(features: &[&str]) -> Json {
    json!({"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features, "writerFeatures": features}})
}

fn fields(columns: &[(&str, Json)]) -> Json {
    let field = |(name, ty): &(&str, Json)| json!({"name": name, "type": ty, "nullable": true, "metadata": {}});
    json!({"type": "struct", "fields": columns.iter().map(field).collect::<Vec<_>>()})
}

fn metadata(schema: &Json, partition_columns: &[&str], configuration: Json) -> Json {
    json!({"metaData": {
        "id": uuid::Uuid::new_v4().to_string(), "format": {"provider": "parquet", "options": {}},
        "schemaString": schema.to_string(), "partitionColumns": partition_columns, "configuration": configuration,
    }})
}

fn batch(columns: Vec<(&str, ArrayRef)>) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

fn longs(values: impl IntoIterator<Item = i64>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values))
}

fn values(numbers: impl IntoIterator<Item = i64>) -> Vec<Value> {
    numbers.into_iter().map(Value::I64).collect()
}

fn unquoted(name: &str) -> TableName<'_> {
    TableName { name, exact: false }
}

fn find(lake: &Arc<Lake>, name: &str) -> Result<Option<Arc<Snapshot>>> {
    Ok(find_in(&mut begin(lake), None, unquoted(name))?.map(|table| table.snapshot))
}

fn find_in(work: &mut Transaction, schema: Option<&str>, name: TableName) -> Result<Option<TableHandle>> {
    Ok(work.relation(schema.map(unquoted), name)?.map(|relation| match relation {
        Relation::Table(table) => table,
        Relation::View(view) => panic!("{} is a view", view.name),
    }))
}

fn begin(lake: &Arc<Lake>) -> Transaction {
    let mut work = lake.begin(Temporaries::default());
    work.start_statement(StatementOptions { search_path: vec!["public".into()], ..StatementOptions::default() });
    work
}

fn snapshot(lake: &Arc<Lake>, name: &str) -> Arc<Snapshot> {
    find(lake, name).unwrap().unwrap()
}

/// The live values of a column, each checked against the bounds of its file, row group and block.
fn scan(reader: &TableReader, column: usize) -> Result<Vec<Value>> {
    let mut values = Vec::new();
    for file in 0..reader.file_count() {
        for split in block_on(reader.splits(file))? {
            let group = block_on(reader.row_group(&split, &[column]))?;
            let chunk = group.chunk(0)?;
            for block in 0..split.rows().div_ceil(BATCH_ROWS) {
                let vector = chunk.decode(block, group.live_rows(block).as_deref())?;
                let levels = [reader.file_bounds(file, column), split.bounds(column), chunk.bounds(block)];
                for value in (0..vector.len()).map(|row| vector.get(row)) {
                    assert!(levels.iter().all(|bounds| admits(bounds, &value)), "{value:?} is outside {levels:?}");
                    values.push(value);
                }
            }
        }
    }
    Ok(values)
}

fn admits(bounds: &Bounds, value: &Value) -> bool {
    if value.is_null() {
        return bounds.may_have_nulls;
    }
    bounds.may_have_values
        && bounds.min.as_ref().is_none_or(|min| min.compare(value).unwrap().is_le())
        && bounds.max.as_ref().is_none_or(|max| max.compare(value).unwrap().is_ge())
}

/// A column, which must read the same with the cache off, cold and warm.
fn read(snapshot: &Snapshot, column: usize) -> Vec<Value> {
    let [off, cold, warm] = [false, true, true].map(|use_cache| scan(&snapshot.reader(use_cache), column).unwrap());
    assert!(off == cold && cold == warm, "the cache changed column {column}");
    warm
}
