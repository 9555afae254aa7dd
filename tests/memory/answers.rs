//! Each operator gives the same rows from disk as from memory, also where one key has most of them.

use super::same_when_spilled;
use crate::support::{Home, Server, rows};

/// `hot` is 7 in two rows of three, `few` has three values, and both are sometimes NULL.
const SKEWED: &str = "CREATE TABLE t AS SELECT id, bucket, label, price, \
    CASE WHEN id % 3 > 0 THEN 7 ELSE bucket END AS hot, bucket % 3 AS few FROM numbers";

#[tokio::test]
async fn joins_of_every_kind() {
    let home = Home::with_numbers(3000);
    let server = home.serve();
    let client = server.client().await;
    rows(&client, SKEWED).await;
    rows(&client, "CREATE TABLE u AS SELECT * FROM t WHERE id % 50 < 2").await;
    let conditions = [
        "a.id = b.id + 1",
        "a.hot = b.hot AND a.id < b.id",
        "a.label = b.label AND a.price / 3 = b.price / 3",
        "a.hot IS NOT DISTINCT FROM b.hot AND a.id % 9 = b.id % 7",
        "a.id BETWEEN b.id - 2 AND b.id + b.few",
    ];
    for (a, b) in [("t", "u"), ("u", "t")] {
        for on in conditions {
            let sums = "count(*), count(a.id), sum(a.id * 3 + b.id), sum(length(b.label) * b.id)";
            let joins = ["", "LEFT", "FULL"].map(|kind| format!("SELECT {sums} FROM {a} a {kind} JOIN {b} b ON {on}"));
            let exists = format!("EXISTS (SELECT FROM {b} b WHERE {on})");
            let tests = [exists.clone(), format!("NOT {exists}"), format!("{exists} OR a.id % 5 = 0")];
            for sql in joins.into_iter().chain(tests.map(|test| format!("SELECT sum(id) FROM {a} a WHERE {test}"))) {
                same_when_spilled(&client, "1kB", &sql).await;
            }
        }
        for list in ["hot FROM {}", "hot FROM {} WHERE hot > 5", "hot FROM {} b WHERE b.few = a.few"] {
            let sql = format!("SELECT id, bucket IN (SELECT {}) FROM {a} a ORDER BY id", list.replace("{}", b));
            same_when_spilled(&client, "1kB", &sql).await;
        }
    }
    let single = "SELECT id, (SELECT label FROM t WHERE t.hot = u.hot AND t.id = u.id + 3) FROM u ORDER BY id";
    same_when_spilled(&client, "1kB", single).await;
    // The two matches are in different blocks.
    let twice = "SELECT (SELECT id FROM t WHERE t.hot = u.hot AND t.id % 2997 = u.id) FROM u WHERE id = 1";
    assert_eq!(crate::support::error(&client, twice).await.code().code(), "21000");
}

#[tokio::test]
async fn a_join_that_keeps_some_parts_in_memory() {
    let home = Home::with_numbers(60_000);
    let server = home.serve();
    let sql = "SELECT count(*), sum(a.id), sum(b.price), max(a.label || b.label) \
        FROM numbers a FULL JOIN numbers b ON a.id = b.id * 2";
    same_when_spilled(&server.client().await, "3MB", sql).await;
}

#[tokio::test]
async fn sorts_keep_ties_in_order() {
    let home = Home::with_numbers(10_000);
    let server = home.serve();
    let client = server.client().await;
    rows(&client, SKEWED).await;
    for order in ["hot", "label DESC, few NULLS FIRST", "price / 7 DESC", "hot, id LIMIT 7000 OFFSET 5"] {
        for memory in ["1kB", "512kB"] {
            let sorted = same_when_spilled(&client, memory, &format!("SELECT * FROM t ORDER BY {order}")).await;
            assert!(sorted.len() >= 7000);
        }
    }
    let ordered = "SELECT hot, md5(string_agg(label, '' ORDER BY price, id)) FROM t GROUP BY 1 ORDER BY 1";
    same_when_spilled(&client, "1kB", ordered).await;
}

#[tokio::test]
async fn windows_over_partitions_of_many_blocks() {
    let home = Home::with_numbers(600);
    let server = home.serve();
    let client = server.client().await;
    rows(&client, SKEWED).await;
    let placed = "row_number() OVER w, rank() OVER w, dense_rank() OVER w, percent_rank() OVER w, cume_dist() OVER w, \
        ntile(id::int % 5 + 3) OVER w, lag(label) OVER w, lead(id, 70, -1) OVER w, lag(id, bucket % 90 - 45) OVER w";
    let framed = "sum(price) OVER w, count(*) FILTER (WHERE few = 1) OVER w, md5(string_agg(id::text, ',') OVER w), \
        first_value(id) OVER w, last_value(label) OVER w, nth_value(id, 60) OVER w";
    let frames = [
        "",
        "ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW",
        "ROWS BETWEEN 70 PRECEDING AND 3 FOLLOWING EXCLUDE TIES",
        "ROWS BETWEEN UNBOUNDED PRECEDING AND 40 PRECEDING",
        "ROWS BETWEEN 40 FOLLOWING AND UNBOUNDED FOLLOWING",
        "RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING EXCLUDE GROUP",
        "RANGE BETWEEN CURRENT ROW AND CURRENT ROW",
        "RANGE BETWEEN 100 PRECEDING AND 1 FOLLOWING",
        "GROUPS BETWEEN 2 PRECEDING AND 1 PRECEDING",
    ];
    for window in ["ORDER BY hot", "PARTITION BY hot ORDER BY few DESC", "PARTITION BY few ORDER BY bucket"] {
        let cases = frames.map(|frame| (framed, frame)).into_iter().chain([(placed, "")]);
        for (calls, frame) in cases {
            let sql = format!("SELECT id, {calls} FROM t WINDOW w AS ({window} {frame}) ORDER BY id");
            assert_eq!(same_when_spilled(&client, "1kB", &sql).await.len(), 600);
        }
    }
    same_when_spilled(&client, "1kB", &format!("SELECT id, {placed}, {framed} FROM t WINDOW w AS () ORDER BY id"))
        .await;
}

#[tokio::test]
async fn a_huge_partition_that_fits_is_also_evaluated_in_blocks() {
    let home = Home::new();
    let server = home.serve();
    let client = server.client().await;
    // With small batches, a hashed part is too large far sooner.
    for (rows_in, window, disabled) in
        [(530_000, "ORDER BY n", ""), (5000, "PARTITION BY n < 0 ORDER BY n", "full_batches")]
    {
        rows(&client, &format!("SET tarn.disable = '{disabled}'")).await;
        let sql = format!(
            "SELECT count(*) FILTER (WHERE total = n * (n + 1) / 2 AND place = n AND before = n - 1) FROM ( \
             SELECT n, sum(n) OVER w AS total, rank() OVER w AS place, lag(n, 1, 0) OVER w AS before \
             FROM generate_series({rows_in}::bigint, 1, -1) n WINDOW w AS ({window}))"
        );
        assert_eq!(rows(&client, &sql).await, [rows_in.to_string()]);
    }
    assert_eq!(rows(&client, "SELECT max(spilled_bytes) FROM tarn.query_history").await, ["0"]);
}

#[tokio::test]
async fn a_window_without_keys_is_one_partition_however_many_buckets_it_would_fill() {
    let home = Home::new();
    let server = home.serve();
    let sql = "SELECT min(total), max(place), min(middle) FROM (SELECT count(*) OVER () AS total, \
        row_number() OVER () AS place, median(n) OVER () AS middle FROM generate_series(1, 140001) n)";
    assert_eq!(rows(&server.client().await, sql).await, ["140001|140001|70001"]);
}

#[tokio::test]
async fn the_rounds_of_a_recursion_take_little_memory() {
    let home = Home::new();
    let server = Server::start(home.command().env("TARN_MEMORY_LIMIT", "64MB"));
    let sql = "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3000) SELECT sum(n) FROM r";
    assert_eq!(rows(&server.client().await, sql).await, ["4501500"]);
}
