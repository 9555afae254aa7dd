//! The cache across restarts.

use std::fs;
use std::path::Path;

use crate::support::{Home, error, rows};

const QUERY: &str = "SELECT sum(id), count(bucket), max(label) FROM numbers";
const ANSWER: [&str; 1] = ["199990000|18181|étiquette numéro 9"];

async fn home_with_a_filled_cache() -> Home {
    let home = Home::with_numbers(20_000);
    let server = home.serve();
    assert_eq!(rows(&server.client().await, QUERY).await, ANSWER);
    server.stop(libc::SIGTERM);
    home
}

#[tokio::test]
async fn a_restarted_server_answers_without_the_data_files() {
    let home = home_with_a_filled_cache().await;
    fs::remove_file(home.path("lake/numbers/part-0.parquet")).unwrap();
    let server = home.serve();
    let client = server.client().await;
    assert_eq!(rows(&client, QUERY).await, ANSWER);
    let bypassed = error(&client, &format!("SET tarn.cache = off; {QUERY}")).await.to_string();
    assert!(bypassed.contains("part-0.parquet"), "{bypassed}");
}

#[tokio::test]
async fn a_damaged_cache_changes_no_answer() {
    let home = home_with_a_filled_cache().await;
    assert!(flip_bits(&home.path("cache")) > 0);
    let server = home.serve();
    assert_eq!(rows(&server.client().await, QUERY).await, ANSWER);
}

#[tokio::test]
async fn the_cache_can_be_deleted_under_a_running_server() {
    let home = home_with_a_filled_cache().await;
    let server = home.serve();
    let client = server.client().await;
    fs::remove_dir_all(home.path("cache")).unwrap();
    for _ in 0..2 {
        assert_eq!(rows(&client, QUERY).await, ANSWER);
    }
}

/// Changes one byte in every thousand of each file under `path`, and returns how many that was.
fn flip_bits(path: &Path) -> usize {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().map(|entry| flip_bits(&entry.unwrap().path())).sum();
    }
    let mut bytes = fs::read(path).unwrap();
    bytes.iter_mut().skip(999).step_by(1000).for_each(|byte| *byte ^= 0x10);
    fs::write(path, &bytes).unwrap();
    bytes.len() / 1000
}
