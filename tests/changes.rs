//! INSERT, UPDATE, DELETE and MERGE: what the wire and the log show. Their answers are checked in `sqllogictest/`.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, StringArray};
use serde_json::Value as Json;
use tokio_postgres::Client;

use crate::support::{Home, Number, error, rows};

/// The actions of one kind in each commit of a table, oldest first.
fn logged(home: &Home, table: &str, kind: &str) -> Vec<Vec<Json>> {
    let commit = |version| std::fs::read_to_string(home.path(&format!("lake/{table}/_delta_log/{version:020}.json")));
    let action = |line| serde_json::from_str::<Json>(line).unwrap().get(kind).cloned();
    let commits: Vec<_> = (0..).map_while(|version| commit(version).ok()).collect();
    commits.iter().map(|text| text.lines().filter_map(action).collect()).collect()
}

fn counts(home: &Home, table: &str, kind: &str) -> Vec<usize> {
    logged(home, table, kind).iter().map(Vec::len).collect()
}

async fn run(client: &Client, sql: &str) -> u64 {
    client.execute(sql, &[]).await.unwrap_or_else(|error| panic!("{sql}: {error:?}"))
}

/// Commits a change to the properties of `numbers`, as another engine would.
fn set_foreign_property(home: &Home, key: &str, value: &str) {
    let commits = logged(home, "numbers", "metaData");
    let mut metadata = commits.iter().flatten().last().unwrap().clone();
    metadata["configuration"][key] = value.into();
    let protocol = r#"{"protocol":{"minReaderVersion":1,"minWriterVersion":4}}"#;
    let path = home.path(&format!("lake/numbers/_delta_log/{:020}.json", commits.len()));
    std::fs::write(path, format!("{protocol}\n{{\"metaData\":{metadata}}}\n")).unwrap();
}

#[test]
fn tags_count_the_rows_that_changed() {
    let home = Home::with_numbers(4);
    let server = home.serve();
    let mut raw = server.raw();
    for (sql, reply) in [
        ("INSERT INTO numbers VALUES (4), (5)", "INSERT 0 2"),
        ("UPDATE numbers SET bucket = 0 WHERE id > 2", "UPDATE 3"),
        ("DELETE FROM numbers WHERE id = 9", "DELETE 0"),
        ("DELETE FROM numbers WHERE id = 1 RETURNING id", "columns(id:20), row(1), DELETE 1"),
        ("MERGE INTO numbers USING (VALUES (0), (1)) v (n) ON id = n WHEN MATCHED THEN DELETE", "MERGE 1"),
        ("DELETE FROM numbers", "DELETE 4"),
        ("TRUNCATE numbers", "TRUNCATE TABLE"),
        ("INSERT INTO numbers VALUES (1) ON CONFLICT DO NOTHING", "ERROR 0A000"),
    ] {
        assert_eq!(raw.query(sql).until_ready(), format!("{reply}, ready I"), "{sql}");
    }
}

#[test]
fn parameters_take_the_types_of_their_columns() {
    let home = Home::with_numbers(2);
    let server = home.serve();
    let mut raw = server.raw();
    raw.parse("i", "INSERT INTO numbers (price, id) VALUES ($1, $2)").send("D", b"Si\0");
    assert_eq!(raw.sync(), "parsed, parameters(1700 20), no data, ready I");
    assert_eq!(raw.bind("", "i", &["1.005", "7"]).execute("", 0).sync(), "bound, INSERT 0 1, ready I");
    raw.parse("u", "UPDATE numbers SET bucket = $2 WHERE id > $1 RETURNING id > 1 AS late").send("D", b"Su\0");
    assert_eq!(raw.sync(), "parsed, parameters(20 23), columns(late:16), ready I");
    raw.bind("", "u", &["6", "3"]).execute("", 1).execute("", 1);
    assert_eq!(raw.sync(), "bound, row(t), suspended, UPDATE 0, ready I");
    raw.query("SELECT bucket, price FROM numbers WHERE id = 7");
    assert_eq!(raw.until_ready(), "columns(bucket:23 price:1700), row(3 1.01), SELECT 1, ready I");
}

#[test]
fn a_batch_of_inserts_is_one_commit_and_one_file() {
    let home = Home::with_numbers(1);
    let server = home.serve();
    let mut raw = server.raw();
    raw.parse("i", "INSERT INTO numbers (id) VALUES ($1)");
    for id in 1..=1000 {
        raw.bind("", "i", &[&id.to_string()]).execute("", 0);
    }
    assert_eq!(raw.sync().matches("INSERT 0 1").count(), 1000);
    assert_eq!(counts(&home, "numbers", "add"), [1, 1]);
    assert!(raw.query("SELECT sum(id) FROM numbers").until_ready().contains("row(500500)"));
}

#[tokio::test]
async fn a_statement_that_fails_late_commits_nothing() {
    let home = Home::with_numbers(150_000);
    let server = home.serve();
    let client = server.client().await;
    for (sql, state) in [
        ("INSERT INTO numbers SELECT id, 1 / (149999 - id) FROM numbers", "22012"),
        ("UPDATE numbers SET bucket = id * 14317", "22003"),
        ("MERGE INTO numbers t USING numbers s ON t.id = s.id % 149999 WHEN MATCHED THEN DELETE", "21000"),
    ] {
        assert_eq!(error(&client, sql).await.code().code(), state, "{sql}");
    }
    assert_eq!(counts(&home, "numbers", "add").len(), 1);
    assert_eq!(rows(&client, "SELECT count(*), max(bucket) FROM numbers").await, ["150000|999"]);
}

#[tokio::test]
async fn only_the_files_that_lose_rows_are_replaced() {
    let home = Home::with_numbers(5000);
    (1..4).for_each(|file| home.add_numbers("numbers", file * 5000..(file + 1) * 5000));
    let server = home.serve();
    let client = server.client().await;
    let merge =
        "MERGE INTO numbers USING (SELECT 7000, 0, 'x', 1 UNION ALL SELECT -1, 0, 'y', 2) v (id, bucket, label, price)
        ON numbers.id = v.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *";
    let plan = rows(&client, &format!("EXPLAIN {merge}")).await;
    assert_eq!(plan[0], "Merge on numbers");
    assert!(plan.iter().any(|line| line.contains("Scan numbers columns=[id, row_id] receives=[id IN")), "{plan:#?}");
    assert_eq!(run(&client, merge).await, 2);
    assert_eq!(run(&client, "DELETE FROM numbers WHERE id >= 15000").await, 5000);
    assert_eq!(counts(&home, "numbers", "remove")[4..], [1, 1]);
    assert_eq!(counts(&home, "numbers", "add")[4..], [1, 0]);
    let cents: i64 = (0..15_000).filter(|&id| id != 7000).map(|id| Number::new(id).cents).sum();
    let totals = rows(&client, "SELECT count(*), (sum(price) * 100)::int8 FROM numbers").await;
    assert_eq!(totals, [format!("15001|{}", cents + 300)]);
}

#[tokio::test]
async fn a_merge_opens_no_file_that_lacks_the_keys_of_its_source() {
    let home = Home::new();
    let keys = |ids: std::ops::Range<i32>| -> [(_, ArrayRef); 2] {
        let texts = StringArray::from_iter_values(ids.clone().map(|id| format!("k{id:05}")));
        [("id", Arc::new(Int32Array::from_iter_values(ids))), ("code", Arc::new(texts))]
    };
    home.add("source", keys(10..500));
    let server = home.serve();
    let client = server.client().await;
    let location = home.path("lake/target").display().to_string();
    let far = "SELECT id, 'k' || id AS code FROM generate_series(10000, 30000) id";
    run(&client, &format!("CREATE TABLE target LOCATION '{location}' AS {far}")).await;
    for file in &logged(&home, "target", "add")[0] {
        std::fs::remove_file(format!("{location}/{}", file["path"].as_str().unwrap())).unwrap();
    }
    rows(&client, "SET tarn.cache = off; INSERT INTO target SELECT * FROM source WHERE id < 100").await;
    for key in ["id", "code"] {
        let actions = "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *";
        assert_eq!(
            run(&client, &format!("MERGE INTO target t USING source s ON t.{key} = s.{key} {actions}")).await,
            490
        );
    }
}

#[tokio::test]
async fn deletion_vectors_spare_the_rewrite() {
    let home = Home::with_numbers(5000);
    let server = home.serve();
    let client = server.client().await;
    run(&client, "ALTER TABLE numbers SET TBLPROPERTIES ('delta.enableDeletionVectors' = 'true')").await;
    assert_eq!(run(&client, "DELETE FROM numbers WHERE id % 2 = 0").await, 2500);
    assert_eq!(run(&client, "UPDATE numbers SET id = -id WHERE id < 10").await, 5);
    let added = logged(&home, "numbers", "add");
    let same_file = added[3].iter().find(|file| file["path"] == added[0][0]["path"]).unwrap();
    assert_eq!(same_file["deletionVector"]["cardinality"], 2505);
    assert_eq!(rows(&client, "SELECT count(*), min(id) FROM numbers").await, ["2500|-9"]);
}

#[tokio::test]
async fn another_engines_check_is_kept_or_stops_the_write() {
    let home = Home::with_numbers(1);
    let server = home.serve();
    let client = server.client().await;
    set_foreign_property(&home, "delta.constraints.even", "`ID` % 2 == 0");
    assert_eq!(run(&client, "INSERT INTO numbers VALUES (2)").await, 1);
    for value in ["3", "NULL"] {
        let broken = error(&client, &format!("INSERT INTO numbers VALUES ({value}, 5)")).await;
        assert_eq!(broken.code().code(), "23514");
        assert_eq!(
            broken.detail().unwrap(),
            format!("Failing row contains ({}, 5, null, null).", value.to_lowercase())
        );
    }
    for spark in ["id / 4 > 0", r"label <> 'a\tb'", "label RLIKE 'x'", "CAST(price AS INT) < 5"] {
        set_foreign_property(&home, "delta.constraints.even", spark);
        let refused = error(&client, "INSERT INTO numbers VALUES (2, 2, 'x', 2)").await;
        assert_eq!(refused.code().code(), "0A000", "{spark}");
        assert!(refused.message().contains("\"even\""), "{spark}");
    }
    assert_eq!(run(&client, "DELETE FROM numbers WHERE id = 2").await, 1);
}

#[tokio::test]
async fn every_change_reaches_the_change_data_feed() {
    let home = Home::with_numbers(3);
    set_foreign_property(&home, "delta.enableChangeDataFeed", "true");
    let server = home.serve();
    let client = server.client().await;
    let changes =
        "INSERT INTO numbers VALUES (3); UPDATE numbers SET id = 10 WHERE id = 0; DELETE FROM numbers WHERE id = 1";
    client.batch_execute(changes).await.unwrap();
    let files = home.path("lake/numbers/_change_data/*.parquet");
    let feed =
        rows(&client, &format!("SELECT id, _change_type FROM read_parquet('{}') ORDER BY 1", files.display())).await;
    assert_eq!(feed, ["0|update_preimage", "1|delete", "3|insert", "10|update_postimage"]);
    assert_eq!(counts(&home, "numbers", "cdc"), [0, 0, 3]);
}
