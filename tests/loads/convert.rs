//! CONVERT TO DELTA.

use super::Site;

const SALES: &str =
    "SELECT n AS id, n * 1.5 AS price, 'item ' || n AS name, n % 2 AS shop FROM generate_series(1, 6) n";

fn first_commit(site: &Site, table: &str) -> String {
    site.read(&format!("{table}/_delta_log/{:020}.json", 0))
}

#[tokio::test]
async fn a_folder_becomes_a_table_in_place_and_only_once() {
    let site = Site::new().await;
    site.run(&format!("COPY ({SALES}) TO 'sales' (PARTITION_BY shop)")).await;
    site.run("COPY (SELECT 7::int8 AS id, true AS late) TO 'sales/shop=__HIVE_DEFAULT_PARTITION__/a--b%20:.parquet'")
        .await;
    let before = site.run("SELECT * FROM read_parquet('sales') ORDER BY id").await;
    let by_path = format!("parquet.`{}`", site.home.path("lake/sales").display());
    for source in [by_path.as_str(), "'sales'", "sales"] {
        site.run(&format!("CONVERT TO DELTA {source}")).await;
        assert_eq!(site.run("SELECT * FROM sales ORDER BY id").await, before);
    }
    assert_eq!(site.names("sales/_delta_log").len(), 1);
    let log = first_commit(&site, "sales").replace('\\', "");
    assert!(log.contains(r#""maxValues":{"id":6,"price":9.0,"name":"item 6"}"#), "{log}");
    assert!(log.contains(r#""partitionColumns":["shop"]"#), "{log}");
    site.run("DELETE FROM sales WHERE id < 6").await;
    assert_eq!(site.run("SELECT id, shop FROM sales ORDER BY id").await, "6|0 7|NULL");
}

#[tokio::test]
async fn an_attached_table_keeps_its_name_and_its_views() {
    let site = Site::new().await;
    site.run(&format!("COPY ({SALES}) TO 'a/b/c' (PARTITION_BY shop)")).await;
    site.run("CREATE TABLE t USING PARQUET LOCATION 'a/b/c'; CREATE VIEW v AS SELECT id FROM t").await;
    site.run("CONVERT TO DELTA t NO STATISTICS PARTITIONED BY (shop STRING)").await;
    assert!(!first_commit(&site, "a/b/c").contains("stats"));
    site.run("INSERT INTO t (id, shop) VALUES (7, 'new')").await;
    assert_eq!(site.run("SELECT count(*) FROM v").await, "7");
}

#[tokio::test]
async fn files_that_make_no_one_table_are_refused() {
    let site = Site::new().await;
    site.home.add_numbers("nest/numbers", 0..1);
    for (path, value) in
        [("types/a", "1"), ("types/b", "'x'"), ("levels/a", "1"), ("levels/k=1/b", "1"), ("keys/k=x/a", "1")]
    {
        site.run(&format!("COPY (SELECT {value} AS c) TO '{path}.parquet'")).await;
    }
    for (source, parts) in [
        ("'types'", ["42804", "b.parquet"]),
        ("'levels'", ["42P16", "b.parquet"]),
        ("'keys' PARTITIONED BY (other int)", ["42P16", "other"]),
        ("'keys' PARTITIONED BY (k int)", ["\"x\"", "\"k\""]),
        ("'types/a.parquet'", ["42809", "a file"]),
        ("parquet.`types/*`", ["42809", "a glob"]),
        ("'nest'", ["42809", "Delta log"]),
        ("'absent'", ["58P01", "absent"]),
        ("iceberg.`types`", ["0A000", "ICEBERG"]),
    ] {
        site.fails(&format!("CONVERT TO DELTA {source}"), &parts).await;
    }
    assert_eq!(site.names("keys"), ["k=x"]);
}
