//! What the system catalogs say about tables that Tarn did not make, and their types on the wire.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;

use crate::support::{Home, error, rows};

const TABLES: &str = "SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname <> 'pg_catalog' \
    AND schemaname <> 'information_schema' ORDER BY 1";

#[tokio::test]
async fn discovered_tables_are_listed_under_oids_that_every_session_knows() {
    let home = Home::with_numbers(10);
    let server = home.serve();
    let client = server.client().await;
    assert_eq!(rows(&client, TABLES).await, ["public.numbers"]);
    home.add_numbers("sales/Orders", 0..3);
    std::fs::create_dir_all(home.path("lake/sales/litter")).unwrap();
    assert_eq!(rows(&client, TABLES).await, ["public.numbers", "sales.Orders"]);

    let oid = &rows(&client, "SELECT 'sales.orders'::regclass::oid").await[0];
    let by_oid = format!("SELECT oid::regclass || ' ' || reltuples FROM pg_class WHERE oid = {oid}");
    assert_eq!(rows(&server.client().await, &by_oid).await, ["sales.\"Orders\" 3"]);
    client.batch_execute("DROP TABLE sales.orders").await.unwrap();
    assert_eq!(rows(&client, TABLES).await, ["public.numbers"]);
}

#[tokio::test]
async fn a_damaged_table_is_listed_and_fails_no_query_of_the_catalogs() {
    let home = Home::with_numbers(10);
    home.add_numbers("damaged", 0..3);
    std::fs::write(home.path("lake/damaged/_delta_log/00000000000000000000.json"), "{").unwrap();
    let server = home.serve();
    let client = server.client().await;
    assert_eq!(rows(&client, TABLES).await, ["public.damaged", "public.numbers"]);
    let described = "SELECT DISTINCT table_name FROM information_schema.columns WHERE table_schema = 'public'";
    assert_eq!(rows(&client, described).await, ["numbers"]);
    assert_eq!(rows(&client, "SELECT pg_table_size('damaged') IS NULL").await, ["t"]);
    assert_eq!(error(&client, "SELECT * FROM damaged").await.code().code(), "XX001");
}

#[tokio::test]
async fn only_the_logs_that_a_query_needs_are_read() {
    let home = Home::with_numbers(10);
    let log = home.path("lake/unread/_delta_log");
    std::fs::create_dir_all(&log).unwrap();
    // Whoever opens this commit waits for a writer that never comes.
    let commit = CString::new(log.join("00000000000000000000.json").as_os_str().as_bytes()).unwrap();
    // SAFETY: the path is a C string that outlives the call.
    assert_eq!(unsafe { libc::mkfifo(commit.as_ptr(), 0o600) }, 0);
    let server = home.serve();
    let client = server.client().await;
    client.batch_execute("SET statement_timeout = '60s'").await.unwrap();
    assert_eq!(rows(&client, TABLES).await, ["public.numbers", "public.unread"]);
    for query in [
        "SELECT count(*) > 0 FROM information_schema.columns WHERE table_name = 'numbers'",
        "SELECT relnatts > 0 FROM pg_class WHERE relname ~ '^(numbers)$' AND pg_table_is_visible(oid)",
        "SELECT bool_and(description IS NULL) FROM pg_attribute JOIN pg_class c ON attrelid = c.oid \
         LEFT JOIN pg_description ON objoid = attrelid AND objsubid = attnum WHERE relname LIKE 'num%'",
    ] {
        assert_eq!(rows(&client, query).await, ["t"], "{query}");
    }
}

#[tokio::test]
async fn the_catalogs_types_have_binary_forms() {
    let home = Home::with_numbers(10);
    let server = home.serve();
    let client = server.client().await;
    let query = "SELECT oid, relname, relkind, ARRAY[oid] FROM pg_class WHERE oid = ANY($1) AND relkind = $2";
    let row = client.query_one(query, &[&vec![1259_u32, u32::MAX], &(b'r' as i8)]).await.unwrap();
    assert_eq!((row.get(0), row.get(1), row.get(2), row.get(3)), (1259_u32, "pg_class", b'r' as i8, vec![1259_u32]));
}

#[tokio::test]
async fn every_system_relation_can_be_read() {
    let home = Home::with_numbers(10);
    let server = home.serve();
    let client = server.client().await;
    let relations = rows(&client, "SELECT oid::regclass FROM pg_class WHERE oid < 16384").await;
    assert!(relations.len() > 150);
    for relation in relations {
        let query = format!("SELECT * FROM {relation}");
        let columns = client.prepare(&query).await.unwrap().columns().len().to_string();
        let listed = format!("SELECT relnatts FROM pg_class WHERE oid = '{relation}'::regclass");
        assert_eq!(rows(&client, &listed).await, [columns]);
        rows(&client, &query).await;
    }
}

#[tokio::test]
async fn a_views_definition_keeps_its_meaning_through_renames() {
    let home = Home::new();
    let server = home.serve();
    let client = server.client().await;
    for statement in [
        "CREATE SCHEMA s; SET search_path = s; CREATE TABLE t AS SELECT 1 AS a, 2 AS b; CREATE TABLE u AS SELECT 3 AS c",
        "CREATE VIEW v (x, y) AS WITH t AS (SELECT t.a FROM t) SELECT a, u.c FROM t, u",
        "ALTER TABLE t RENAME a TO z",
        "ALTER TABLE u RENAME TO w; RESET search_path",
    ] {
        client.batch_execute(statement).await.unwrap();
    }
    let definition = &rows(&client, "SELECT pg_get_viewdef('s.v')").await[0];
    client.batch_execute(&format!("CREATE VIEW again AS {definition}")).await.unwrap();
    assert_eq!(rows(&client, "SELECT x * 10 + y FROM again").await, ["13"]);
}
