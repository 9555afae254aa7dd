//! The views of tables and of the cache, the metrics, and the log.

use std::fs;

use serde_json::Value;

use super::{figure, profile};
use crate::support::{Home, Server, error, rows};

#[tokio::test]
async fn cache_select_fills_the_cache_and_the_views_show_it() {
    let home = Home::with_numbers(5_000);
    home.add_numbers("broken", 0..5);
    fs::write(home.path("lake/broken/_delta_log/00000000000000000000.json"), "torn").unwrap();
    let server = home.serve();
    let client = server.client().await;
    let tables =
        "SELECT table_name, format, version, files, rows, bytes > 0, cached_share, error IS NULL FROM tarn.tables";
    assert_eq!(rows(&client, tables).await, ["broken|NULL|NULL|NULL|NULL|NULL|NULL|f", "numbers|delta|0|1|5000|t|0|t"]);

    let share = "(SELECT cached_share FROM tarn.tables WHERE table_name = 'numbers')";
    client.execute("CACHE SELECT id FROM numbers WHERE id > $1", &[&5i64]).await.unwrap();
    assert_eq!(rows(&client, &format!("SELECT {share} BETWEEN 0.01 AND 0.99")).await, ["t"]);
    assert_eq!(rows(&client, &format!("CACHE SELECT * FROM numbers; SELECT {share}")).await, ["1"]);
    let cache = "SELECT misses, hits > 0, bytes > 0, capacity_bytes >> 20 FROM tarn.cache";
    assert_eq!(rows(&client, cache).await, ["4|t|t|256"]);
    assert_eq!(error(&client, "SET tarn.cache = off; CACHE SELECT * FROM numbers").await.code().code(), "55000");

    drop(server);
    let server = home.serve();
    let client = server.client().await;
    assert_eq!(rows(&client, &format!("SELECT {share}")).await, ["1"]);
    assert_eq!(figure(&profile(&client, "SELECT max(label) FROM numbers").await, "Scan numbers", "Store Bytes"), 0);
}

#[tokio::test]
async fn the_metrics_count_statements_errors_and_the_store() {
    let home = Home::with_numbers(10);
    let server = home.serve();
    let (client, other) = (server.client().await, server.client().await);
    rows(&client, "BEGIN; DELETE FROM numbers WHERE id = 1").await;
    rows(&other, "DELETE FROM numbers WHERE id = 1").await;
    client.simple_query("COMMIT").await.unwrap_err();
    client.simple_query("TABLE absent").await.unwrap_err();
    let exact = [
        ("commits_total", 1),
        ("commit_conflicts_total", 1),
        ("statement_errors_total{class=\"40\"}", 1),
        ("statement_errors_total{class=\"42\"}", 1),
        ("statement_duration_seconds_count", 5),
        ("statement_duration_seconds_bucket{le=\"+Inf\"}", 5),
        ("statements_running", 0),
    ];
    assert_eq!(exact.map(|(name, _)| (name, server.metric(name))), exact);
    for name in ["store_requests_total", "store_read_bytes_total", "store_written_bytes_total", "cache_misses_total"] {
        assert!(server.metric(name) > 0, "{name}");
    }
}

#[tokio::test]
async fn slow_statements_are_logged_as_json() {
    let home = Home::new();
    let (mut command, log) = (home.command(), fs::File::create(home.path("log")).unwrap());
    let server =
        Server::start(command.env("TARN_LOG", "tarn=info").args(["--log-format=json", "--slow-query=1h"]).stderr(log));
    let client = server.client().await;
    rows(&client, "SELECT 'quick'; SET log_min_duration_statement = 0; SELECT 'a\n\"b\"'").await;
    server.stop(libc::SIGTERM);
    let log = fs::read_to_string(home.path("log")).unwrap();
    let events = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let [slow] = &events.filter(|event| event["message"] == "slow query").collect::<Vec<_>>()[..] else {
        panic!("{log}")
    };
    assert!(slow["query"] == "SELECT 'a\n\"b\"'" && slow["user"] == "tester" && slow["rows"] == 1, "{slow}");
    assert!(slow["level"] == "INFO" && slow["total_ms"].is_f64() && slow["timestamp"].is_string(), "{slow}");
}
