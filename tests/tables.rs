//! What DDL and the lakehouse's statements do that a `.slt` file cannot show: files, tags and result types.

use crate::support::{Home, error, rows};

#[tokio::test]
async fn files_are_read_by_path_and_outlive_the_table_that_attaches_them() {
    let home = Home::new();
    home.add_numbers("../outside", 0..10);
    home.add_numbers("../outside", 10..15);
    let path = home.path("outside").display().to_string();
    let server = home.serve();
    let client = server.client().await;
    let count = async |source: &str| rows(&client, &format!("SELECT count(*) FROM {source}")).await;

    assert_eq!(count(&format!("delta_scan('{path}')")).await, ["15"]);
    assert_eq!(count(&format!("delta_scan('{path}', version => 0) AS old WHERE old.id > 4")).await, ["5"]);
    assert_eq!(count(&format!("read_parquet('{path}/*.parquet')")).await, ["15"]);
    let by_version = format!("SELECT count(*) FROM delta_scan('{path}', version => $1)");
    assert_eq!(client.query_one(&by_version, &[&0i64]).await.unwrap().get::<_, i64>(0), 10);

    rows(&client, &format!("CREATE TABLE d USING DELTA LOCATION '{path}'")).await;
    rows(&client, &format!("CREATE TABLE p USING PARQUET LOCATION '{path}/*.parquet'")).await;
    assert_eq!(count("d JOIN p USING (id)").await, ["15"]);
    assert_eq!(error(&client, "ALTER TABLE p ADD x int").await.code().code(), "0A000");
    assert_eq!(error(&client, &format!("CREATE TABLE e (a int) LOCATION '{path}'")).await.code().code(), "42P07");
    rows(&client, "DROP TABLE d, p").await;
    assert_eq!(count(&format!("delta_scan('{path}')")).await, ["15"]);
}

#[tokio::test]
async fn an_alter_with_several_rewrites_is_one_commit() {
    let home = Home::with_numbers(5000);
    let server = home.serve();
    let client = server.client().await;
    rows(&client, "ALTER TABLE numbers DROP label, ALTER id TYPE int, ADD one int DEFAULT 1").await;
    assert_eq!(rows(&client, "SELECT sum(one), max(id) FROM numbers").await, ["5000|4999"]);
    let history = client.query("DESCRIBE HISTORY numbers", &[]).await.unwrap();
    assert_eq!(history.iter().map(|row| row.get("version")).collect::<Vec<i64>>(), [1, 0]);
    assert_eq!(rows(&client, "SELECT count(label) FROM numbers VERSION AS OF 0").await, ["5000"]);
}

#[tokio::test]
async fn vacuum_deletes_what_its_dry_run_lists() {
    let home = Home::with_numbers(10);
    let server = home.serve();
    let client = server.client().await;
    rows(&client, "SET tarn.retention_check = off; TRUNCATE numbers").await;
    let listed = rows(&client, "VACUUM numbers RETAIN 0 HOURS DRY RUN").await;
    let [path] = &listed[..] else { panic!("{listed:?}") };
    assert!(std::fs::exists(path).unwrap());
    rows(&client, "VACUUM numbers RETAIN 0 HOURS").await;
    assert!(!std::fs::exists(path).unwrap());
}

#[tokio::test]
async fn a_table_made_from_a_query_takes_parameters_and_is_described() {
    let home = Home::with_numbers(10);
    let server = home.serve();
    let client = server.client().await;
    let create = "CREATE TABLE few PARTITIONED BY (id) COMMENT 'some' AS SELECT id, price FROM numbers WHERE id < $1";
    assert_eq!(client.execute(create, &[&3i64]).await.unwrap(), 3);
    let detail = client.query_one("DESCRIBE DETAIL few", &[]).await.unwrap();
    assert_eq!(detail.get::<_, Vec<&str>>("partition_columns"), ["id"]);
    assert_eq!((detail.get("description"), detail.get("num_files")), ("some", 3i64));
}

#[tokio::test]
async fn a_view_follows_a_renamed_table_across_a_restart() {
    let home = Home::with_numbers(10);
    let server = home.serve();
    let setup = "CREATE VIEW odd AS SELECT id FROM numbers WHERE id % 2 = 1; ALTER TABLE numbers RENAME TO moved";
    rows(&server.client().await, setup).await;
    drop(server);
    let server = home.serve();
    assert_eq!(rows(&server.client().await, "SELECT sum(id) FROM odd").await, ["25"]);
}
