//! What the tests share: a server, its lake, and two kinds of client.

#[path = "../../server/src/demo/delta.rs"]
mod delta;
mod lake;
mod raw;
mod server;

use std::time::{Duration, Instant};

use tokio_postgres::error::DbError;
use tokio_postgres::{Client, SimpleQueryMessage};

pub use self::lake::{Home, Number};
pub use self::raw::Raw;
pub use self::server::{Server, tarn};

/// How long a test waits before it calls something a hang. Nothing is expected to come near it.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// A query over [`Home::add_numbers`]'s table that gives no row for far longer than any test lasts.
pub const ENDLESS: &str = "SELECT count(*) FROM numbers a, numbers b, numbers c WHERE (a.id + b.id + c.id) % 7 > 7";

/// The rows of a simple query, each as its values' text with `|` between them.
pub async fn rows(client: &Client, sql: &str) -> Vec<String> {
    let messages = client.simple_query(sql).await.unwrap_or_else(|error| panic!("{sql}: {error:?}"));
    text_rows(&messages).into_iter().map(|row| row.join("|")).collect()
}

pub fn text_rows(messages: &[SimpleQueryMessage]) -> Vec<Vec<&str>> {
    let rows = messages.iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => Some((0..row.len()).map(|index| row.get(index).unwrap_or("NULL")).collect()),
        _ => None,
    });
    rows.collect()
}

/// The error of a statement that must fail, once the session has shown that it still works.
pub async fn error(client: &Client, sql: &str) -> DbError {
    let error = client.simple_query(sql).await.expect_err(sql);
    assert_eq!(rows(client, "SELECT 1").await, ["1"]);
    error.as_db_error().unwrap_or_else(|| panic!("{sql}: {error:?}")).clone()
}

/// Waits for something that happens in the background.
pub fn eventually(what: &str, mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
