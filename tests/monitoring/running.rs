//! Statements as they run, wait and are stopped.

use super::awaited;
use crate::support::{ENDLESS, Home, rows};

#[tokio::test]
async fn a_running_query_shows_its_progress_and_a_waiting_one_its_time_in_the_queue() {
    let home = Home::with_numbers(5_000);
    let server = home.serve();
    let client = server.client().await;
    rows(&client, "ALTER WAREHOUSE \"default\" SET (max_concurrency = 1)").await;
    let (mut first, mut second) = (server.raw(), server.raw());
    first.query(ENDLESS);
    let running = "FROM tarn.running_queries WHERE query LIKE '%numbers c%' AND pid <> pg_backend_pid()";
    let sql = format!("SELECT state, progress < 1, profile #>> '{{0,Plan,Operator}}' {running} AND progress > 0");
    assert_eq!(awaited(&client, &format!("{sql} AND rows_read >= 10000")).await, ["running|t|Aggregate"]);

    second.query("SELECT count(*) FROM numbers");
    let queued = "SELECT query, progress FROM tarn.running_queries WHERE state = 'queued'";
    assert_eq!(awaited(&client, queued).await, ["SELECT count(*) FROM numbers|0"]);
    assert_eq!((server.metric("statements_running"), server.metric("statements_queued")), (1, 1));
    rows(&client, &format!("SELECT pg_cancel_backend(pid) {running}")).await;
    first.until_ready();
    second.until_ready();
    let ended = "SELECT status, sqlstate, queue_ms > 0, profile IS NOT NULL FROM tarn.query_history \
                 WHERE pid <> pg_backend_pid()";
    assert_eq!(rows(&client, ended).await, ["canceled|57014|f|t", "finished|NULL|t|t"]);
}

#[tokio::test]
async fn a_load_counts_its_rows_and_is_canceled_when_its_client_leaves() {
    let home = Home::new();
    let server = home.serve();
    let client = server.client().await;
    rows(&client, "CREATE TABLE t (a int)").await;
    let mut loader = server.raw();
    loader.query("COPY t FROM STDIN").send("d", "1234567\n".repeat(100_000).as_bytes());
    let sql = "SELECT progress FROM tarn.running_queries WHERE query LIKE 'COPY%' AND rows_read > 0";
    assert_eq!(awaited(&client, sql).await, ["NULL"]);
    drop(loader);
    assert_eq!(awaited(&client, "SELECT status FROM tarn.query_history WHERE query LIKE 'COPY%'").await, ["canceled"]);
}
