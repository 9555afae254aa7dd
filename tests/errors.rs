//! Errors name their cause, and leave the server serving.

use std::fs;
use std::net::TcpListener;

use tokio_postgres::error::ErrorPosition;

use crate::support::{Home, Server, error, rows};

#[tokio::test]
async fn a_missing_table_is_named_and_pointed_at() {
    let home = Home::new();
    let server = home.serve();
    let error = error(&server.client().await, "SELECT 'ééé' FROM nowhere").await;
    assert_eq!((error.code().code(), error.message()), ("42P01", "relation \"nowhere\" does not exist"));
    assert_eq!(error.position(), Some(&ErrorPosition::Original(19)));
}

#[tokio::test]
async fn bad_sql_is_pointed_at() {
    let home = Home::new();
    let server = home.serve();
    let error = error(&server.client().await, "SELECT 1;\nSELECT 2 + )").await;
    assert_eq!((error.code().code(), error.message()), ("42601", "syntax error at or near \")\""));
    assert_eq!(error.position(), Some(&ErrorPosition::Original(22)));
}

#[tokio::test]
async fn a_query_that_nests_too_deeply_is_refused() {
    let home = Home::new();
    let server = home.serve();
    let sql = format!("SELECT {}1{}", "(".repeat(100_000), ")".repeat(100_000));
    assert_eq!(error(&server.client().await, &sql).await.code().code(), "54001");
}

#[tokio::test]
async fn a_row_can_fail_a_query() {
    let home = Home::with_numbers(10_000);
    let server = home.serve();
    let error = error(&server.client().await, "SELECT 1 / (id - 9999) FROM numbers").await;
    assert_eq!((error.code().code(), error.message()), ("22012", "division by zero"));
}

#[tokio::test]
async fn an_unreachable_store_is_named() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let home = Home::new();
    let server = Server::start(home.command().args(["--lake", "s3://bucket/lake"]).envs([
        ("AWS_ENDPOINT_URL", format!("http://{closed}").as_str()),
        ("AWS_ALLOW_HTTP", "true"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_ACCESS_KEY_ID", "test-key"),
        ("AWS_SECRET_ACCESS_KEY", "test-secret"),
    ]));
    let error = error(&server.client().await, "SELECT * FROM numbers").await.to_string();
    assert!(error.contains("s3://bucket/lake") && error.to_lowercase().contains("connection refused"), "{error}");
    assert!(!error.contains("test-secret"), "{error}");
}

#[tokio::test]
async fn a_damaged_parquet_file_is_named() {
    type Damage = fn(&mut Vec<u8>);
    let damages: [(&str, Damage); 3] = [
        ("blank", |bytes| bytes.fill(0)),
        ("short", |bytes| bytes.truncate(1000)),
        ("pages", |bytes| bytes[4..2000].fill(0xff)),
    ];
    let home = Home::with_numbers(10);
    let server = home.serve();
    let client = server.client().await;
    for (table, damage) in damages {
        home.add_numbers(table, 0..5000);
        let file = format!("{table}/part-0.parquet");
        let mut bytes = fs::read(home.path("lake").join(&file)).unwrap();
        damage(&mut bytes);
        fs::write(home.path("lake").join(&file), bytes).unwrap();

        let error = error(&client, &format!("SELECT sum(id) FROM {table}")).await;
        assert_eq!(error.code().code(), "XX001", "{error}");
        assert!(error.to_string().contains(&file), "{error}");
    }
    assert_eq!(rows(&client, "SELECT sum(id) FROM numbers").await, ["45"]);
}

#[tokio::test]
async fn a_damaged_log_fails_only_its_table() {
    let home = Home::with_numbers(10);
    home.add_numbers("broken", 0..10);
    fs::write(home.path("lake/broken/_delta_log/00000000000000000001.json"), "{\"add\": not JSON").unwrap();
    let server = home.serve();
    let client = server.client().await;
    let error = error(&client, "SELECT * FROM broken").await.to_string();
    assert!(error.contains("broken"), "{error}");
    assert_eq!(rows(&client, "SELECT count(*) FROM numbers").await, ["10"]);
}
