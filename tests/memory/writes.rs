//! Writes whose joins and open files do not fit in memory.

use crate::support::{Home, rows};

#[tokio::test]
async fn rows_scattered_over_many_partitions_make_few_files() {
    let home = Home::with_numbers(60_000);
    let server = home.serve();
    let client = server.client().await;
    rows(&client, "SET tarn.query_memory = '1MB'").await;
    rows(&client, "CREATE TABLE t PARTITIONED BY (part) AS SELECT *, bucket % 100 AS part FROM numbers").await;
    let sums = "count(*), sum(id * bucket), max(label)";
    let expected = rows(&client, &format!("SELECT bucket % 100, {sums} FROM numbers GROUP BY 1 ORDER BY 1")).await;
    assert_eq!(rows(&client, &format!("SELECT part, {sums} FROM t GROUP BY 1 ORDER BY 1")).await, expected);
    let files = client.query_one("DESCRIBE DETAIL t", &[]).await.unwrap().get::<_, i64>("num_files");
    assert!(files <= 4 * 101, "{files} files");
}

#[tokio::test]
async fn a_merge_spills_its_join() {
    let home = Home::with_numbers(20_000);
    home.add_numbers("changes", 15_000..30_000);
    let server = home.serve();
    let client = server.client().await;
    let merge = "SET tarn.query_memory = '256kB'; MERGE INTO numbers t USING changes s ON t.id = s.id \
        WHEN MATCHED THEN UPDATE SET label = 'changed' WHEN NOT MATCHED THEN INSERT * \
        WHEN NOT MATCHED BY SOURCE AND t.id < 1000 THEN DELETE";
    rows(&client, merge).await;
    let counts = "SELECT count(*), count(DISTINCT id), min(id), count(*) FILTER (WHERE label = 'changed') FROM numbers";
    assert_eq!(rows(&client, counts).await, ["29000|29000|1000|5000"]);
}
