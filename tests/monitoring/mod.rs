//! The views in the schema `tarn`, EXPLAIN ANALYZE, the advice, the metrics and the log.

mod advice;
mod history;
mod profiles;
mod reports;
mod running;

use std::time::{Duration, Instant};

use serde_json::Value;
use tokio_postgres::Client;

use crate::support::{PATIENCE, rows};

/// Runs a statement, and gives the first plan of the profile that the history has for it.
async fn profile(client: &Client, sql: &str) -> Value {
    rows(client, sql).await;
    let latest = rows(client, "SELECT profile -> 0 FROM tarn.query_history ORDER BY query_id DESC LIMIT 1").await;
    serde_json::from_str(&latest[0]).unwrap_or_else(|_| panic!("{sql} has no profile"))
}

/// The first node of a profile with this short name.
fn node<'a>(profile: &'a Value, operator: &str) -> &'a Value {
    let mut pending = vec![&profile["Plan"]];
    while let Some(node) = pending.pop() {
        if node["Operator"] == operator {
            return node;
        }
        pending.extend(node["Plans"].as_array().into_iter().flatten().rev());
    }
    panic!("no {operator} in {profile}")
}

fn figure(profile: &Value, operator: &str, name: &str) -> u64 {
    node(profile, operator)[name].as_u64().unwrap_or_else(|| panic!("no {name} in {profile}"))
}

/// Repeats a query until it has rows.
async fn awaited(client: &Client, sql: &str) -> Vec<String> {
    let start = Instant::now();
    loop {
        let found = rows(client, sql).await;
        if !found.is_empty() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for a row of {sql}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
