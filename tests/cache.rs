//! The cache across restarts, and damaged under a running server.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fastrand::Rng;
use tokio_postgres::error::SqlState;

use crate::support::{Home, Server, error, rows, text_rows};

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
async fn tiny_files_do_not_fill_memory_with_entries() {
    let home = Home::new();
    let server = Server::start(home.command().env("TARN_MEMORY_LIMIT", "32MB"));
    let client = server.client().await;
    let columns: Vec<_> = (0..100).map(|number| format!("c{number}")).collect();
    for table in 0..60 {
        rows(&client, &format!("CREATE TABLE t{table} AS SELECT 1 AS {}", columns.join(", 1 AS "))).await;
        assert_eq!(rows(&client, &format!("SELECT {} FROM t{table}", columns.join(" + "))).await, ["100"]);
    }
    server.wait_until_idle();
    assert_eq!(rows(&client, "SELECT entries BETWEEN 1000 AND 3000 FROM tarn.cache").await, ["t"]);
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

#[tokio::test]
async fn damage_between_statements_changes_no_answer() {
    let home = home_with_a_filled_cache().await;
    let server = home.serve();
    let (client, mut random) = (server.client().await, Rng::with_seed(1));
    for _ in 0..8 {
        assert_eq!(rows(&client, QUERY).await, ANSWER);
        damage(&home.path("cache"), &mut random);
    }
}

#[tokio::test]
async fn damage_during_statements_reaches_no_client_and_no_table() {
    const LISTING: &str = "SELECT id, bucket, label, price FROM numbers";
    let home = home_with_a_filled_cache().await;
    // Decoding damaged bytes may panic, which is expected here.
    let server = crate::support::Server::start(home.command().stderr(std::process::Stdio::null()));
    let client = server.client().await;
    let listing = rows(&client, LISTING).await;
    rows(&client, "CREATE TABLE copies AS SELECT * FROM numbers LIMIT 0").await;

    let (is_done, cache) = (Arc::new(AtomicBool::new(false)), home.path("cache"));
    let vandal = std::thread::spawn({
        let (is_done, mut random) = (Arc::clone(&is_done), Rng::with_seed(2));
        move || {
            while !is_done.load(Relaxed) {
                damage(&cache, &mut random);
                std::thread::sleep(Duration::from_millis(random.u64(..150)));
            }
        }
    });
    for round in 0..30 {
        let (sql, expected) = match round % 3 {
            0 => (QUERY, ANSWER.map(String::from).to_vec()),
            1 => (LISTING, listing.clone()),
            _ => ("INSERT INTO copies SELECT * FROM numbers WHERE id % 100 = 0", Vec::new()),
        };
        match client.simple_query(sql).await {
            Ok(found) => assert!(text_rows(&found).iter().map(|row| row.join("|")).eq(expected), "{sql}"),
            Err(error) => assert_eq!(error.code(), Some(&SqlState::T_R_SERIALIZATION_FAILURE), "{error:?}"),
        }
    }
    is_done.store(true, Relaxed);
    vandal.join().unwrap();
    let copied = rows(&client, "SELECT DISTINCT * FROM copies ORDER BY id").await;
    assert!(copied.iter().eq(listing.iter().step_by(100)));
}

/// Truncates each segment, or overwrites some of it.
fn damage(cache: &Path, random: &mut Rng) {
    let paths = fs::read_dir(cache).unwrap().flatten().map(|entry| entry.path());
    let segments = paths.filter(|path| path.extension().is_some_and(|extension| extension == "data"));
    for file in segments.filter_map(|path| fs::File::options().write(true).open(path).ok()) {
        let at = random.u64(..=file.metadata().unwrap().len());
        let noise: Vec<u8> = (0..1 << random.u8(..16)).map(|_| random.u8(..)).collect();
        if random.bool() { file.set_len(at) } else { file.write_all_at(&noise, at) }.unwrap();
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
