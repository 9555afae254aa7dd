//! The figures of a plan that has run.

use serde_json::json;

use super::{figure, node, profile};
use crate::support::{Home, rows};

const JOIN: &str = "SELECT count(*) FROM numbers JOIN few USING (id) WHERE numbers.id < 30000";

fn home() -> Home {
    let home = Home::new();
    (0..3).for_each(|file| home.add_numbers("numbers", file * 20_480..(file + 1) * 20_480));
    home.add_numbers("few", 25_000..25_100);
    home
}

#[tokio::test]
async fn a_scan_tells_what_each_filter_skipped_and_where_its_bytes_came_from() {
    let home = home();
    let server = home.serve();
    let client = server.client().await;
    let sql = "SELECT sum(price) FROM numbers WHERE id >= 21000 AND id < 23000";
    let (cold, warm) = (profile(&client, sql).await, profile(&client, sql).await);
    let bytes = |profile| ["Cache Bytes", "Store Bytes"].map(|name| figure(profile, "Scan numbers", name));
    let ([0, fetched], [cached, 0]) = (bytes(&cold), bytes(&warm)) else { panic!("{cold}\n{warm}") };
    assert!(fetched > 0 && fetched == cached);
    let read = ["Files", "Blocks", "Blocks Read", "Rows Read"].map(|name| figure(&warm, "Scan numbers", name));
    assert_eq!(read, [3, 10, 2, 4096]);
    let skipped = json!([
        {"Filter": "id >= 21000", "Files": 1, "Blocks": 0},
        {"Filter": "id < 23000", "Files": 1, "Blocks": 8},
    ]);
    assert_eq!(node(&warm, "Scan numbers")["Skipped"], skipped);

    let joined = profile(&client, JOIN).await;
    assert_eq!(node(&joined, "Scan numbers")["Skipped"][1]["Filter"], "id IN f0");
    let pipelines = [[3, 1].as_slice(), &[2, 1, 0], &[0]].into_iter().zip(1..);
    let pipelines: Vec<_> = pipelines.map(|(nodes, number)| json!({"Pipeline": number, "Nodes": nodes})).collect();
    assert_eq!(joined["Pipelines"], json!(pipelines));
}

#[tokio::test]
async fn explain_analyze_is_a_table_that_fits_a_terminal() {
    let home = home();
    let server = home.serve();
    let client = server.client().await;
    rows(&client, JOIN).await;
    let lines = rows(&client, &format!("EXPLAIN (ANALYZE, TIMING off, SUMMARY off, COSTS off) {JOIN}")).await;
    let figures: Vec<_> = lines.iter().filter(|line| !line.contains(['[', ';'])).collect();
    let expected = [
        "Operator          Actual rows  Pipeline",
        "Aggregate                   1  3, blocking",
        "└ Join                    100  2, blocking",
        "  ├ Scan numbers          100  2",
        "  │     skipped 1 file and 5 blocks by id < 30000",
        "  │     skipped 1 file and 4 blocks by id IN f0",
        "  └ Scan few              100  1",
        "Pipeline 1: Scan few → Join",
        "Pipeline 2: Scan numbers → Join → Aggregate",
        "Pipeline 3: Aggregate",
    ];
    assert_eq!(figures, expected);

    let list: Vec<_> = (0..100).map(|number| format!("sum(id + {number})")).collect();
    let wide = rows(&client, &format!("EXPLAIN ANALYZE SELECT {} FROM few", list.join(", "))).await;
    assert!(wide.len() > 20 && wide.iter().all(|line| line.chars().count() <= 100), "{wide:#?}");
}
