//! What sessions see of one another's transactions, and what a restart keeps.

use tokio_postgres::Client;

use crate::support::{Home, error, eventually, rows};

async fn run(client: &Client, sql: &str) {
    rows(client, sql).await;
}

async fn state(client: &Client, sql: &str) -> String {
    error(client, sql).await.code().code().to_owned()
}

#[tokio::test]
async fn changes_show_to_others_only_at_commit() {
    let home = Home::with_numbers(3);
    let server = home.serve();
    let (writer, reader) = (server.client().await, server.client().await);
    run(&writer, "BEGIN; DELETE FROM numbers WHERE id = 0; CREATE TABLE copy AS SELECT id FROM numbers").await;
    assert_eq!(rows(&writer, "SELECT count(*) FROM numbers JOIN copy USING (id)").await, ["2"]);
    assert_eq!(rows(&reader, "SELECT count(*) FROM numbers").await, ["3"]);
    assert_eq!(state(&reader, "TABLE copy").await, "42P01");
    run(&writer, "COMMIT").await;
    assert_eq!(rows(&reader, "SELECT count(*) FROM numbers UNION ALL SELECT count(*) FROM copy").await, ["2", "2"]);
}

#[tokio::test]
async fn the_catalog_survives_a_kill_and_temporary_or_uncommitted_things_do_not() {
    let home = Home::new();
    let server = home.serve();
    let client = server.client().await;
    run(&client, "CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 1 AS a; CREATE VIEW v AS SELECT a FROM s.t").await;
    run(&client, "ALTER TABLE s.t RENAME TO u; CREATE TEMP TABLE scratch (a int)").await;
    assert_eq!(state(&server.client().await, "TABLE scratch").await, "42P01");
    run(&client, "BEGIN; INSERT INTO s.u VALUES (2); CREATE TABLE pending (a int)").await;
    drop(server);

    let server = home.serve();
    let client = server.client().await;
    assert_eq!(rows(&client, "TABLE v").await, ["1"]);
    for (sql, code) in [("TABLE s.t", "42P01"), ("TABLE pending", "42P01"), ("DROP TABLE s.u", "2BP01")] {
        assert_eq!(state(&client, sql).await, code, "{sql}");
    }
}

#[tokio::test]
async fn a_request_is_one_commit() {
    let home = Home::new();
    let server = home.serve();
    let client = server.client().await;
    run(&client, "CREATE TABLE t (a int)").await;
    run(&client, &"INSERT INTO t VALUES (1);".repeat(50)).await;
    assert_eq!(state(&client, "INSERT INTO t VALUES (2); SELECT 1 / (a - 2) FROM t").await, "22012");
    let mut raw = server.raw();
    assert!(raw.run("INSERT INTO t VALUES (3)").run("SELECT 1 / 0").sync().ends_with("ERROR 22012, ready I"));
    assert!(raw.run("INSERT INTO t VALUES (4)").run("INSERT INTO t VALUES (5)").sync().ends_with("0 1, ready I"));
    assert_eq!(rows(&client, "SELECT sum(a) FROM t").await, ["59"]);
    assert_eq!(rows(&client, "DESCRIBE HISTORY t").await.len(), 3);
}

#[tokio::test]
async fn a_lost_conflict_is_reported_in_place_of_the_last_completion() {
    let home = Home::with_numbers(3);
    let server = home.serve();
    let (mut raw, other) = (server.raw(), server.client().await);
    let change = "UPDATE numbers SET id = id + 10";

    raw.query(&format!("BEGIN; {change}; CREATE TABLE t (a int)")).until_ready();
    run(&other, change).await;
    assert_eq!(raw.query("COMMIT").until_ready(), "ERROR 40001, ready I");

    raw.run(change).send("H", b"");
    while raw.next().unwrap() != "UPDATE 3" {}
    run(&other, change).await;
    assert_eq!(raw.run("SELECT 1").sync(), "parsed, bound, ERROR 40001, ready I");
    assert_eq!(rows(&other, "SELECT min(id) FROM numbers").await, ["20"]);
    assert_eq!(state(&other, "TABLE t").await, "42P01");
}

#[tokio::test]
async fn writers_conflict_only_over_files_that_they_may_have_read() {
    let home = Home::new();
    let server = home.serve();
    let (client, other) = (server.client().await, server.client().await);
    run(&client, "CREATE TABLE t PARTITIONED BY (p) AS SELECT p, 0 AS n FROM generate_series(1, 3) p").await;
    let upsert = "MERGE INTO t USING (SELECT 1) s ON p = 4 WHEN NOT MATCHED THEN INSERT VALUES (4, 0)";
    for (first, second, conflicts) in [
        ("UPDATE t SET n = 1 WHERE p = 1", "UPDATE t SET n = 2 WHERE p = 2", false),
        ("UPDATE t SET n = (SELECT max(n) FROM t) WHERE p = 1", "UPDATE t SET n = 3 WHERE p = 2", true),
        ("DELETE FROM t WHERE p = 1", "UPDATE t SET p = 1 WHERE p = 3", true),
        (upsert, upsert, true),
    ] {
        run(&client, &format!("BEGIN; {first}")).await;
        run(&other, second).await;
        assert_eq!(client.batch_execute("COMMIT").await.is_err(), conflicts, "{first}");
    }
    assert_eq!(rows(&client, "TABLE t ORDER BY p, n").await, ["1|0", "1|1", "2|3", "4|0"]);
}

#[tokio::test]
async fn a_lone_statement_that_loses_a_conflict_runs_again() {
    let home = Home::new();
    let server = home.serve();
    run(&server.client().await, "CREATE TABLE counter AS SELECT 0 AS n").await;
    let (simple, extended) = (server.client().await, server.client().await);
    let (sql, mut seen) = ("UPDATE counter SET n = n + 1 RETURNING n", Vec::new());
    for _ in 0..10 {
        let (text, row) = tokio::join!(rows(&simple, sql), extended.query_typed(sql, &[]));
        seen.extend([text[0].parse().unwrap(), row.unwrap()[0].get::<_, i32>(0)]);
    }
    seen.sort();
    assert_eq!(seen, (1..=20).collect::<Vec<_>>());
}

#[tokio::test]
async fn repeatable_read_cannot_change_rows_that_others_have_changed() {
    let home = Home::with_numbers(3);
    let server = home.serve();
    let (client, other) = (server.client().await, server.client().await);
    run(&client, "BEGIN ISOLATION LEVEL REPEATABLE READ; SAVEPOINT s; TABLE numbers; ROLLBACK TO s").await;
    run(&other, "DELETE FROM numbers WHERE id = 1").await;
    assert_eq!(rows(&client, "SELECT count(*) FROM numbers").await, ["3"]);
    assert_eq!(state(&client, "UPDATE numbers SET id = 7; COMMIT").await, "40001");
}

#[tokio::test]
async fn a_rollback_removes_the_folder_of_a_created_table() {
    let home = Home::with_numbers(1000);
    let server = home.serve();
    let client = server.client().await;
    // A small file would stay in memory until the commit.
    run(&client, "BEGIN; CREATE TABLE t AS SELECT random() FROM numbers a, numbers b").await;
    let folders = || std::fs::read_dir(home.path("lake/public")).unwrap().count();
    assert_eq!(folders(), 1);
    run(&client, "ROLLBACK").await;
    eventually("the folder is gone", || folders() == 0);
}

#[tokio::test]
async fn notices_come_before_the_completion_unless_hidden() {
    let home = Home::new();
    let server = home.serve();
    let mut raw = server.raw();
    assert_eq!(raw.query("DROP TABLE IF EXISTS t").until_ready(), "NOTICE 00000, DROP TABLE, ready I");
    raw.query("SET client_min_messages = warning").until_ready();
    assert_eq!(raw.query("DROP TABLE IF EXISTS t").until_ready(), "DROP TABLE, ready I");
}

#[tokio::test]
async fn a_statement_that_is_reported_as_cancelled_has_not_committed() {
    let home = Home::new();
    let server = home.serve();
    let client = server.client().await;
    run(&client, "CREATE TABLE t (a int)").await;
    let mut committed = Vec::new();
    // Some of these limits run out while the commit is under way.
    for limit in 1..30 {
        let session = server.client().await;
        run(&session, &format!("SET statement_timeout = {limit}")).await;
        match session.simple_query(&format!("INSERT INTO t VALUES ({limit})")).await {
            Ok(_) => committed.push(limit.to_string()),
            Err(error) => assert_eq!(error.code().unwrap().code(), "57014"),
        }
    }
    assert_eq!(rows(&client, "SELECT a FROM t ORDER BY a").await, committed);
}
