//! What the history records, who sees it, and how it is kept.

use std::fs;

use tokio_postgres::Config;

use super::awaited;
use crate::support::{Home, Server, error, eventually, rows};

const MARKED: &str = "SELECT query FROM tarn.query_history WHERE query LIKE 'SELECT ''mark%'";

fn saved_files(home: &Home) -> Vec<String> {
    let files = fs::read_dir(home.path("lake/_tarn/history")).into_iter().flatten().map(|file| file.unwrap().path());
    let whole = files.filter(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
    whole.filter_map(|path| fs::read_to_string(path).ok()).collect()
}

#[tokio::test]
async fn every_statement_is_recorded_with_its_outcome() {
    let home = Home::with_numbers(10);
    let server = home.serve();
    let client = server.client().await;
    rows(&client, "SELECT * FROM numbers; /* why */ DELETE FROM numbers WHERE id < 3;; SELECT ';'").await;
    for sql in ["SELEC 1", "SELECT 1 / (id - id) FROM numbers"] {
        client.simple_query(sql).await.unwrap_err();
    }
    client.query("SELECT id FROM numbers WHERE id > $1", &[&7i64]).await.unwrap();
    client.prepare("TABLE absent").await.unwrap_err();
    rows(&client, "SET tarn.profile = off; SELECT count(*) FROM numbers").await;
    let sql = "SELECT query, status, rows, sqlstate, error, profile IS NOT NULL FROM tarn.query_history";
    let expected = [
        "SELECT * FROM numbers;|finished|10|NULL|NULL|t",
        "/* why */ DELETE FROM numbers WHERE id < 3;|finished|3|NULL|NULL|t",
        "; SELECT ';'|finished|1|NULL|NULL|f",
        "SELEC 1|failed|0|42601|syntax error at or near \"SELEC\"|f",
        "SELECT 1 / (id - id) FROM numbers|failed|0|22012|division by zero|t",
        "SELECT id FROM numbers WHERE id > $1|finished|2|NULL|NULL|t",
        "TABLE absent|failed|0|42P01|relation \"absent\" does not exist|f",
        "SET tarn.profile = off;|finished|0|NULL|NULL|f",
        "SELECT count(*) FROM numbers|finished|1|NULL|NULL|f",
    ];
    assert_eq!(rows(&client, sql).await, expected);
    let first = "SELECT user_name, warehouse, pid = pg_backend_pid(), started_at < now(), queue_ms, \
                 plan_ms > 0 AND run_ms > 0, cache_bytes, store_bytes > 0 FROM tarn.query_history LIMIT 1";
    assert_eq!(rows(&client, first).await, ["tester|default|t|t|0|t|0|t"]);
}

#[tokio::test]
async fn a_query_that_is_read_in_pieces_is_one_statement() {
    let home = Home::with_numbers(5);
    let server = home.serve();
    let mut raw = server.raw();
    raw.parse("", "TABLE numbers").bind("", "", &[]).execute("", 2).execute("", 2).execute("", 2).sync();
    raw.query("BEGIN; DECLARE c CURSOR FOR TABLE numbers; FETCH ALL c; COMMIT").until_ready();
    let sql = "SELECT query, status, profile #>> '{0,Plan,Actual Rows}', rows FROM tarn.query_history \
               WHERE query LIKE '%TABLE numbers%'";
    let expected = ["TABLE numbers|finished|5|5", "DECLARE c CURSOR FOR TABLE numbers;|finished|5|0"];
    assert_eq!(rows(&server.client().await, sql).await, expected);
}

#[tokio::test]
async fn a_role_sees_only_its_own_statements_and_the_tables_that_it_may_read() {
    let home = Home::with_numbers(5);
    home.add_numbers("private", 0..5);
    let server = home.serve();
    let admin = server.client().await;
    rows(&admin, "CREATE ROLE team; CREATE USER ann IN ROLE team; CREATE USER bo IN ROLE team").await;
    rows(&admin, "GRANT SELECT ON numbers TO ann").await;
    let ann = server.connect(Config::new().user("ann")).await.unwrap();
    let bo = server.connect(Config::new().user("bo")).await.unwrap();
    for (client, name) in [(&admin, "admin"), (&ann, "ann"), (&bo, "bo")] {
        rows(client, "SET ROLE team").await;
        rows(client, &format!("SELECT 'mark {name}'")).await;
        assert_eq!(rows(client, MARKED).await, [format!("SELECT 'mark {name}'")]);
        rows(client, "RESET ROLE").await;
    }
    assert_eq!(rows(&ann, MARKED).await, ["SELECT 'mark ann'"]);
    assert_eq!(rows(&admin, MARKED).await.len(), 3);
    rows(&admin, "DECLARE c CURSOR WITH HOLD FOR TABLE private").await;
    assert_eq!(rows(&ann, "SELECT user_name FROM tarn.running_queries").await, ["ann"]);
    assert_eq!(rows(&ann, "SELECT table_name FROM tarn.tables").await, ["numbers"]);
    assert_eq!(rows(&ann, "SELECT directory FROM tarn.cache").await, ["NULL"]);
}

#[tokio::test]
async fn no_secret_reaches_a_view_the_log_or_the_lake() {
    let home = Home::with_numbers(5);
    let log = fs::File::create(home.path("log")).unwrap();
    let server = Server::start(home.command().env("TARN_LOG", "debug").args(["--slow-query", "0"]).stderr(log));
    let client = server.client().await;
    rows(&client, "CREATE USER ann PASSWORD 'hunter2'; CREATE TABLE logins (password text)").await;
    rows(&client, "SELECT * FROM logins WHERE password = 'hunter2'").await;
    client.query("SELECT * FROM logins WHERE password = $1", &[&"hunter2"]).await.unwrap();
    rows(&client, "PREPARE p AS SELECT * FROM logins WHERE password = $1; EXECUTE p('hunter' || 2)").await;
    for sql in ["ALTER USER ann PASSWORD PASSWORD 'hunter2'", "SELECT * FROM read_csv('ftp://ann:hunter2@localhost/x')"]
    {
        error(&client, sql).await;
    }
    let shown = rows(&client, "SELECT * FROM tarn.query_history").await.concat();
    server.stop(libc::SIGTERM);
    for text in [shown, saved_files(&home).concat(), fs::read_to_string(home.path("log")).unwrap()] {
        assert!(text.contains("CREATE USER ann PASSWORD <hidden>") && !text.contains("hunter2"), "{text}");
    }
}

#[tokio::test]
async fn the_history_outlasts_a_stop_a_crash_and_the_cache_and_is_shared() {
    let home = Home::new();
    let server = home.serve();
    rows(&server.client().await, "SELECT 'mark 1'").await;
    server.stop(libc::SIGTERM);
    fs::remove_dir_all(home.path("cache")).unwrap();
    fs::write(home.path("lake/_tarn/history/1-later.jsonl"), "{\"version\":2}\n{\"query\":\"SELECT 'mark'\"}\n")
        .unwrap();

    let (first, second) = (home.serve(), home.serve());
    let client = second.client().await;
    rows(&first.client().await, "SELECT 'mark 2'").await;
    awaited(&client, &format!("{MARKED} OFFSET 1")).await;
    drop(first);
    rows(&client, "SELECT 'mark 3'").await;
    assert_eq!(rows(&client, MARKED).await, ["SELECT 'mark 1'", "SELECT 'mark 2'", "SELECT 'mark 3'"]);
}

#[tokio::test]
async fn a_lake_that_cannot_or_must_not_be_written_leaves_the_history_in_memory() {
    let home = Home::new();
    let server = Server::start(home.command().args(["--history", "memory"]));
    rows(&server.client().await, "SELECT 'mark'").await;
    server.stop(libc::SIGTERM);
    assert!(!home.path("lake/_tarn/history").exists());

    fs::create_dir_all(home.path("lake/_tarn")).unwrap();
    fs::write(home.path("lake/_tarn/history"), "not a folder").unwrap();
    let log = fs::File::create(home.path("log")).unwrap();
    let server = Server::start(home.command().env("TARN_LOG", "tarn=warn").stderr(log));
    let client = server.client().await;
    rows(&client, "SELECT 'mark'").await;
    let warnings = || fs::read_to_string(home.path("log")).unwrap().matches("could not save the query history").count();
    eventually("the failure is logged", || warnings() > 0);
    assert_eq!(rows(&client, MARKED).await, ["SELECT 'mark'"]);
    server.stop(libc::SIGTERM);
    assert_eq!(warnings(), 1);
}

#[tokio::test]
async fn the_history_is_bounded() {
    let home = Home::new();
    fs::create_dir_all(home.path("lake/_tarn/history")).unwrap();
    for file in 0..200 {
        fs::write(home.path(&format!("lake/_tarn/history/{file:020}-old.jsonl")), "{\"version\":1}\n").unwrap();
    }
    let server = home.serve();
    let client = server.client().await;
    rows(&client, &"SET jit = off;".repeat(10_050)).await;
    rows(&client, &format!("SELECT '{}'", "é".repeat(50_000))).await;
    let sql = "SELECT count(*), max(octet_length(query)) < 17000 FROM tarn.query_history";
    assert_eq!(rows(&client, sql).await, ["10000|t"]);
    eventually("old files are deleted", || saved_files(&home).len() <= 128);
}

#[tokio::test]
async fn a_users_own_schema_may_be_called_tarn() {
    let home = Home::new();
    let server = home.serve();
    let client = server.connect(Config::new().user("tarn")).await.unwrap();
    let listed = "SELECT nspname FROM pg_namespace WHERE nspname = 'tarn' \
                  UNION ALL SELECT table_name FROM information_schema.tables WHERE table_schema = 'tarn'";
    rows(&client, "SET search_path = \"$user\", public; CREATE VIEW recent AS SELECT query FROM tarn.query_history")
        .await;
    assert_eq!(rows(&client, &format!("{listed}; SELECT current_schema")).await, ["public"]);
    assert!(rows(&client, "SELECT pg_get_viewdef('recent')").await[0].contains("tarn.query_history"));

    home.add_numbers("tarn/cache", 0..3);
    assert_eq!(rows(&client, listed).await, ["tarn", "cache"]);
    assert_eq!(rows(&client, "SELECT count(*) FROM tarn.cache; SELECT count(*) FROM cache").await, ["3", "3"]);
    assert_eq!(rows(&client, "SELECT schema_name, table_name FROM tarn.tables").await, ["tarn|cache"]);
    assert!(!rows(&client, "TABLE recent").await.is_empty());
}
