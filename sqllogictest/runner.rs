//! Runs every `.slt` file in this folder over the wire, each in a session of its own. `SLT=name` runs only the files
//! whose names contain `name`.

use std::path::{Path, PathBuf};

use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Record, Runner};
use tokio_postgres::error::DbError;
use tokio_postgres::{Client, Config, SimpleQueryMessage};

use crate::support::{Home, Server, text_rows};

#[tokio::test]
async fn files_pass() {
    run_files("").await;
}

/// No answer may depend on an optimizer pass or an adaptive step.
#[tokio::test]
async fn files_pass_with_every_optional_step_disabled() {
    run_files("-c tarn.disable=all").await;
}

async fn run_files(options: &str) {
    let home = Home::new();
    let server = home.serve();
    let mut failures = Vec::new();
    for file in files() {
        failures.extend(run_file(&server, options, &file).await);
    }
    assert!(failures.is_empty(), "{}\n{} records failed", failures.join("\n"), failures.len());
}

fn files() -> Vec<PathBuf> {
    let wanted = std::env::var("SLT").unwrap_or_default();
    let is_wanted = |name: &str| name.ends_with(".slt") && name.contains(&wanted);
    let entries =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../sqllogictest")).unwrap().map(Result::unwrap);
    let mut files: Vec<_> =
        entries.filter(|entry| is_wanted(&entry.file_name().to_string_lossy())).map(|entry| entry.path()).collect();
    assert!(!files.is_empty(), "no .slt file matches {wanted:?}");
    files.sort();
    files
}

/// Goes on after a record fails, and returns what went wrong with each.
async fn run_file(server: &Server, options: &str, file: &Path) -> Vec<String> {
    let mut runner = Runner::new(|| async {
        Ok(Session(server.connect(Config::new().user("tarn").options(options)).await.unwrap()))
    });
    let mut failures = Vec::new();
    for record in sqllogictest::parse_file(file).unwrap() {
        if matches!(record, Record::Halt { .. }) {
            break;
        }
        failures.extend(runner.run_async(record).await.err().map(|error| error.to_string()));
    }
    failures
}

struct Session(Client);

#[async_trait::async_trait]
impl AsyncDB for Session {
    type Error = DbError;
    type ColumnType = DefaultColumnType;

    /// Values are in PostgreSQL's text form, but for `NULL` and `(empty)`.
    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, DbError> {
        let messages = self.0.simple_query(sql).await;
        let messages =
            messages.map_err(|error| error.as_db_error().unwrap_or_else(|| panic!("{sql}: {error}")).clone())?;
        let Some(SimpleQueryMessage::RowDescription(columns)) = messages.first() else {
            let count = if let Some(SimpleQueryMessage::CommandComplete(count)) = messages.last() { *count } else { 0 };
            return Ok(DBOutput::StatementComplete(count));
        };
        let show = |value: &str| if value.is_empty() { "(empty)" } else { value }.to_owned();
        let rows = text_rows(&messages).into_iter().map(|row| row.into_iter().map(show).collect()).collect();
        Ok(DBOutput::Rows { types: vec![DefaultColumnType::Any; columns.len()], rows })
    }

    async fn shutdown(&mut self) {}

    fn engine_name(&self) -> &str {
        "tarn"
    }

    fn error_sql_state(error: &DbError) -> Option<String> {
        Some(error.code().code().to_owned())
    }
}
