//! Runs sqllogictest files over the wire, each on an empty lake. Three variables change what is run, and where:
//!
//! - `SLT=name` runs only the files whose paths contain `name`.
//! - `SLT_FOLDER=path` runs another folder's files. Those named `*.test` are in SQLite's original format.
//! - `SLT_URL=postgresql://…` runs them on a server that is already up, such as PostgreSQL, each in a new schema.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use sqllogictest::{AsyncDB, Control, DBOutput, DefaultColumnType, QueryExpect, Record, ResultMode, Runner};
use tokio_postgres::error::DbError;
use tokio_postgres::{Client, Config, NoTls, SimpleQueryMessage};

use crate::support::{Home, text_rows};

#[tokio::test]
async fn files_pass() {
    run_files("").await;
}

/// No answer may depend on an optimizer pass or an adaptive step.
#[tokio::test]
async fn files_pass_with_every_optional_step_disabled() {
    run_files("-c tarn.disable=all").await;
}

/// Nor on whether rows fit in memory.
#[tokio::test]
async fn files_pass_when_everything_spills() {
    run_files("-c tarn.query_memory=1kB").await;
}

#[tokio::test]
async fn a_file_in_sqlites_format_is_read_by_its_rules() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("sample.test");
    let records = [
        "query IRT nosort\nSELECT 2.9, 1, 'é'\n----\n2\n1.000\n@@\n",
        "query I rowsort\nVALUES (2), (1)\n----\n2 values hashing to 6ddb4095eb719e2a9f0a3f95677d24e0\n",
        "skipif postgresql\nstatement ok\nnot SQL\n",
        "query I nosort\nSELECT 1\n----\n2\n",
    ];
    std::fs::write(&file, records.join("\n")).unwrap();
    let failures = run_on_empty_lake("", &file).await;
    assert!(matches!(&failures[..], [only] if only.contains("SELECT 1")), "{failures:?}");
}

async fn run_files(options: &str) {
    let folder = std::env::var("SLT_FOLDER").unwrap_or(concat!(env!("CARGO_MANIFEST_DIR"), "/../sqllogictest").into());
    let wanted = std::env::var("SLT").unwrap_or_default();
    let mut files = files_in(Path::new(&folder));
    files.retain(|file| file.strip_prefix(&folder).unwrap().to_string_lossy().contains(&wanted));
    assert!(!files.is_empty(), "no file in {folder} matches {wanted:?}");
    let mut failures = Vec::new();
    for file in files {
        failures.extend(match std::env::var("SLT_URL") {
            Ok(url) => run_in_new_schema(url.parse().unwrap(), options, &file).await,
            Err(_) => run_on_empty_lake(options, &file).await,
        });
    }
    assert!(failures.is_empty(), "{}\n{} records failed", failures.join("\n"), failures.len());
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<PathBuf> = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let is_script = |path: &PathBuf| path.extension().is_some_and(|it| it == "slt" || it == "test");
    paths
        .into_iter()
        .flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] })
        .filter(is_script)
        .collect()
}

async fn run_on_empty_lake(options: &str, file: &Path) -> Vec<String> {
    let home = Home::new();
    let server = home.serve();
    run_file(
        Config::new().hostaddr(server.address.ip()).port(server.address.port()).user("tarn").options(options),
        file,
    )
    .await
}

async fn run_in_new_schema(mut config: Config, options: &str, file: &Path) -> Vec<String> {
    let schema = format!("slt_{}_{}", std::process::id(), options.len());
    let owner = connect(&config).await;
    owner.batch_execute(&format!("CREATE SCHEMA {schema}")).await.unwrap();
    let failures = run_file(config.options(format!("{options} -c search_path={schema}")), file).await;
    owner.batch_execute(&format!("DROP SCHEMA {schema} CASCADE")).await.unwrap();
    failures
}

async fn connect(config: &Config) -> Client {
    let (client, connection) = config.connect(NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

/// Goes on after a record fails, and returns what went wrong with each.
async fn run_file(config: &Config, file: &Path) -> Vec<String> {
    let is_sqlite = file.extension().is_some_and(|it| it == "test");
    let formats = Arc::new(Mutex::new(Vec::new()));
    let mut runner =
        Runner::new(|| async { Ok(Session { client: connect(config).await, formats: Arc::clone(&formats) }) });
    let name = connect(config).await.simple_query("SELECT version()").await.unwrap();
    runner.add_label(if !is_sqlite && text_rows(&name)[0][0].contains("Tarn") { "tarn" } else { "postgresql" });
    if is_sqlite {
        runner.run_async(Record::Control(Control::ResultMode(ResultMode::ValueWise))).await.unwrap();
    }
    let mut failures = Vec::new();
    for record in sqllogictest::parse_file(file).unwrap() {
        match &record {
            Record::Halt { .. } => break,
            Record::Query { expected: QueryExpect::Results { types, results, .. }, .. } if is_sqlite => {
                formats.lock().clone_from(types);
                let hashed = results.first().and_then(|line| line.split_once(" values hashing to "));
                runner.with_hash_threshold(hashed.map_or(0, |(count, _)| count.parse::<usize>().unwrap() - 1));
            }
            _ => {}
        }
        failures.extend(runner.run_async(record).await.err().map(|error| error.to_string()));
    }
    failures
}

struct Session {
    client: Client,
    /// In SQLite's format, the letters of the current query, which say how each column is written.
    formats: Arc<Mutex<Vec<DefaultColumnType>>>,
}

fn show(value: &str, format: Option<&DefaultColumnType>) -> String {
    let number = || match value {
        "t" | "f" => f64::from(value == "t"),
        _ => value.parse().unwrap_or(0.0),
    };
    match format {
        _ if value.is_empty() => "(empty)".to_owned(),
        Some(DefaultColumnType::Text) => {
            value.bytes().map(|it| if (b' '..=b'~').contains(&it) { it as char } else { '@' }).collect()
        }
        Some(DefaultColumnType::Integer) if value != "NULL" => value.parse().unwrap_or(number() as i64).to_string(),
        Some(DefaultColumnType::FloatingPoint) if value != "NULL" => format!("{:.3}", number() + 0.0),
        _ => value.to_owned(),
    }
}

#[async_trait::async_trait]
impl AsyncDB for Session {
    type Error = DbError;
    type ColumnType = DefaultColumnType;

    /// Values are in PostgreSQL's text form, but for `NULL` and `(empty)`.
    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, DbError> {
        let messages = self.client.simple_query(sql).await;
        let messages =
            messages.map_err(|error| error.as_db_error().unwrap_or_else(|| panic!("{sql}: {error}")).clone())?;
        let Some(SimpleQueryMessage::RowDescription(columns)) = messages.first() else {
            let count = if let Some(SimpleQueryMessage::CommandComplete(count)) = messages.last() { *count } else { 0 };
            return Ok(DBOutput::StatementComplete(count));
        };
        let formats = self.formats.lock();
        let row = |row: Vec<&str>| {
            row.into_iter().enumerate().map(|(index, value)| show(value, formats.get(index))).collect()
        };
        let rows = text_rows(&messages).into_iter().map(row).collect();
        Ok(DBOutput::Rows { types: vec![DefaultColumnType::Any; columns.len()], rows })
    }

    async fn shutdown(&mut self) {}

    fn error_sql_state(error: &DbError) -> Option<String> {
        Some(error.code().code().to_owned())
    }
}
