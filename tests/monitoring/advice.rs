//! Following each piece of advice improves the figure that it cites, and ends the advice.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use tokio_postgres::Client;

use super::{figure, profile};
use crate::support::{Home, rows};

/// Runs a query that must get only this kind of advice. Gives its profile, and the advice's statement.
async fn advised(client: &Client, sql: &str, kind: &str) -> (Value, String) {
    let profile = profile(client, sql).await;
    let [advice] = &profile["Advice"].as_array().unwrap()[..] else { panic!("{profile}") };
    let statement = advice["Statement"].as_str().unwrap().to_owned();
    let listed = rows(client, "SELECT kind, statement FROM tarn.advice WHERE query_id IS NOT NULL").await;
    assert_eq!(listed, [format!("{kind}|{statement}")]);
    (profile, statement)
}

/// Follows the advice, and gives one of an operator's figures before and after.
async fn followed(client: &Client, sql: &str, kind: &str, (operator, name): (&str, &str)) -> (u64, u64) {
    let (before, statement) = advised(client, sql, kind).await;
    rows(client, &statement).await;
    let after = profile(client, sql).await;
    assert_eq!(rows(client, "SELECT evidence FROM tarn.advice").await, [""; 0]);
    (figure(&before, operator, name), figure(&after, operator, name))
}

#[tokio::test]
async fn zordering_ends_a_full_scan_and_healthy_queries_get_no_advice() {
    let home = Home::with_numbers(120_000);
    let server = home.serve();
    let client = server.client().await;
    for healthy in [
        "SELECT label, sum(price) FROM numbers GROUP BY 1",
        "SELECT count(*) FROM numbers WHERE id = 77",
        "SELECT count(*) FROM numbers WHERE bucket < 200",
        "SELECT count(*) FROM numbers WHERE bucket < 900 AND id % 1000 = 1 AND label LIKE '%31'",
        "SELECT count(*) FROM numbers a JOIN numbers b USING (id)",
        "SELECT count(*) FROM numbers, generate_series(1, 3)",
        "SELECT * FROM numbers WHERE bucket = 7 LIMIT 1",
        "SELECT * FROM numbers WHERE bucket = 7 LIMIT 100",
    ] {
        assert_eq!(profile(&client, healthy).await["Advice"], json!([]), "{healthy}");
    }
    let sql = "SELECT price FROM numbers WHERE bucket = 7 LIMIT 1000";
    let explained = rows(&client, &format!("EXPLAIN ANALYZE {sql}")).await;
    assert!(explained.contains(&"    OPTIMIZE public.numbers ZORDER BY (bucket);".to_owned()), "{explained:#?}");
    let (before, after) =
        followed(&client, &format!("EXPLAIN ANALYZE {sql}"), "full_scan", ("Scan numbers", "Blocks Read")).await;
    assert!(before == 59 && after <= 2, "{before} {after}");
}

#[tokio::test]
async fn optimizing_merges_small_files() {
    let home = Home::new();
    (0..20).for_each(|file| home.add_numbers("numbers", file..file + 1));
    let server = home.serve();
    let client = server.client().await;
    let on_table = "SELECT query_id, kind, table_name, statement FROM tarn.advice";
    assert_eq!(rows(&client, on_table).await, ["NULL|small_files|public.numbers|OPTIMIZE public.numbers"]);
    let files = followed(&client, "SELECT sum(id) FROM numbers", "small_files", ("Scan numbers", "Files Read")).await;
    assert_eq!(files, (20, 1));
}

#[tokio::test]
async fn statistics_for_a_filtered_column_let_files_be_skipped() {
    for property in ["'delta.dataSkippingNumIndexedCols' = '1'", "'delta.dataSkippingStatsColumns' = 'a'"] {
        let home = Home::new();
        let server = home.serve();
        let client = server.client().await;
        let create = format!(
            "CREATE TABLE t (a int, \"B\" int, c text) TBLPROPERTIES ({property}, 'delta.targetFileSize' = '64kb')"
        );
        rows(&client, &create).await;
        for first in [0, 3000, 6000, 9000] {
            rows(
                &client,
                &format!("INSERT INTO t SELECT n, n, md5(n::text) FROM generate_series({first}, {first} + 2999) n"),
            )
            .await;
        }
        let sql = "SELECT * FROM t WHERE \"B\" = 4000";
        let (before, after) = followed(&client, sql, "no_statistics", ("Scan t", "Files Read")).await;
        let files: u64 = rows(&client, "SELECT files FROM tarn.tables").await[0].parse().unwrap();
        assert!(before >= 4 && after == 1 && files > 1, "{before} {after} {files}");
    }
}

#[tokio::test]
async fn grouping_one_side_first_ends_an_exploding_join() {
    let home = Home::with_numbers(3_000);
    let server = home.serve();
    let client = server.client().await;
    let join = |side| format!("SELECT max(a.id # b.id) FROM numbers a JOIN {side} b USING (label)");
    let (before, statement) = advised(&client, &join("numbers"), "exploding_join").await;
    assert!(rows(&client, &statement).await[0].ends_with("|60"), "{statement}");
    let after = profile(&client, &join("(SELECT label, max(id) AS id FROM numbers GROUP BY 1)")).await;
    assert_eq!([&before, &after].map(|profile| figure(profile, "Join", "Actual Rows")), [180_000, 3_000]);
    assert_eq!(after["Advice"], json!([]));
}

#[tokio::test]
async fn more_memory_ends_a_spill() {
    let home = Home::with_numbers(100_000);
    let server = home.serve();
    let client = server.client().await;
    let sql = "EXPLAIN ANALYZE SELECT * FROM numbers ORDER BY price";
    for limit in ["SET tarn.query_memory = '2MB'", "CREATE WAREHOUSE w WITH (memory = '10MB'); SET tarn.warehouse = w"]
    {
        rows(&client, limit).await;
        let (before, after) = followed(&client, sql, "spill", ("Sort", "Spilled Bytes")).await;
        assert!(before > 0 && after == 0, "{limit}: {before} {after}");
    }
    assert_eq!(rows(&client, "SELECT count(*) FROM tarn.query_history WHERE spilled_bytes > 0").await, ["2"]);
    assert!(server.metric("spilled_bytes_total") > 0);
}

#[tokio::test]
async fn vacuuming_frees_the_space_of_files_past_their_retention() {
    let home = Home::with_numbers(1_000);
    let server = home.serve();
    let client = server.client().await;
    let leftover = home.path("lake/numbers/leftover.parquet");
    fs::write(&leftover, vec![0; 1 << 20]).unwrap();
    assert_eq!(rows(&client, "TABLE tarn.advice").await, [""; 0]);
    File::open(&leftover).unwrap().set_modified(SystemTime::now() - Duration::from_hours(200)).unwrap();
    let statement =
        rows(&client, "SELECT statement FROM tarn.advice WHERE kind = 'vacuum' AND evidence ~ '1.0 MB'").await;
    assert_eq!(statement, ["VACUUM public.numbers"]);
    rows(&client, &statement[0]).await;
    assert!(!leftover.exists() && rows(&client, "TABLE tarn.advice").await.is_empty());
}
