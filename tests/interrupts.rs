//! Whatever stops or slows a running query: cancel requests, timeouts, clients that leave or stall, and shutdown.

use std::io::Read;
use std::net::TcpListener;

use crate::support::{ENDLESS, Home, PATIENCE, Raw, Server, error, eventually, rows};

/// Ten billion rows.
const FLOOD: &str = "SELECT a.id, b.label FROM numbers a, numbers b";

fn start(server: &Server, sql: &str) -> Raw {
    let mut raw = server.raw();
    raw.query(sql);
    eventually("the statement has started", || server.metric("statements_total") == 1);
    raw
}

#[test]
fn a_cancel_request_stops_a_query() {
    let home = Home::with_numbers(100_000);
    let server = home.serve();
    let mut raw = start(&server, ENDLESS);
    raw.cancel(&raw.key);
    assert!(raw.until_ready().ends_with("ERROR 57014, ready I"));
    server.wait_until_idle();
    assert!(raw.query("SELECT 1").until_ready().contains("row(1)"));
}

#[test]
fn a_cancel_request_needs_the_key_and_a_running_query() {
    let home = Home::with_numbers(100_000);
    let server = home.serve();
    let mut raw = start(&server, FLOOD);
    eventually("rows flow", || server.metric("rows_sent_total") > 0);
    let mut wrong = raw.key.clone();
    wrong[7] ^= 1;
    raw.cancel(&wrong);
    server.wait_until_idle();
    assert_eq!(server.metric("errors_total"), 0);

    raw.cancel(&raw.key);
    assert!(raw.until_ready().ends_with("), ERROR 57014, ready I"));
    raw.cancel(&raw.key);
    assert!(raw.query("SELECT 1").until_ready().contains("row(1)"));
}

#[test]
fn a_client_that_leaves_stops_its_query() {
    let home = Home::with_numbers(100_000);
    let server = home.serve();
    drop(start(&server, ENDLESS));
    eventually("the session has closed", || server.metric("sessions") == 0);
    server.wait_until_idle();
}

#[test]
fn a_client_that_stops_reading_suspends_its_query() {
    let home = Home::with_numbers(100_000);
    let server = home.serve();
    let mut raw = server.raw();
    raw.run(FLOOD).send("S", &[]);
    eventually("rows flow", || server.metric("rows_sent_total") > 0);
    server.wait_until_idle();
    let stalled_at = server.metric("rows_sent_total");
    assert!(server.raw().query("SELECT count(*) FROM numbers").until_ready().contains("row(100000)"));

    for _ in 0..stalled_at + 100_000 {
        assert!(!raw.next().unwrap().starts_with("ERROR"));
    }
    assert!(server.peak_memory_megabytes() < 400, "{} MB", server.peak_memory_megabytes());
}

#[tokio::test]
async fn statement_timeout_stops_a_query() {
    let home = Home::with_numbers(100_000);
    let server = home.serve();
    let client = server.client().await;
    let error = error(&client, &format!("SET statement_timeout = '200ms'; {ENDLESS}")).await;
    assert_eq!((error.code().code(), error.message()), ("57014", "canceling statement due to statement timeout"));
    assert_eq!(rows(&client, "SHOW statement_timeout").await, ["0"]);
    server.wait_until_idle();
}

#[test]
fn an_idle_transaction_can_be_given_a_time_limit() {
    let home = Home::new();
    let server = home.serve();
    let mut raw = server.raw();
    assert_eq!(raw.query("BEGIN; SET idle_in_transaction_session_timeout = 10").until_ready(), "BEGIN, SET, ready T");
    assert_eq!(raw.until_ready(), "FATAL 25P03, closed");
}

#[tokio::test]
async fn a_timeout_stops_work_in_the_middle_of_a_step() {
    let home = Home::with_numbers(2000);
    let server = home.serve();
    let client = server.client().await;
    let slow = |text: &str| format!(r"(repeat('a', 2000) || {text} ~ '^(a*)*(a*)\1\2b')::int");
    let constants: Vec<_> = (0..2000).map(|number| slow(&number.to_string())).collect();
    for sql in [
        format!("SELECT sum({}) FROM numbers", slow("id")),
        format!("EXPLAIN SELECT ARRAY[{}] FROM numbers", constants.join(", ")),
        format!("UPDATE numbers SET bucket = {}", slow("id")),
    ] {
        assert_eq!(error(&client, &format!("SET statement_timeout = 1000; {sql}")).await.code().code(), "57014");
        server.wait_until_idle();
    }
}

#[test]
fn a_cancel_request_drops_a_request_to_a_store_that_never_answers() {
    let store = TcpListener::bind("127.0.0.1:0").unwrap();
    let home = Home::new();
    let server = Server::start(home.command().envs([
        ("AWS_ENDPOINT_URL", format!("http://{}", store.local_addr().unwrap()).as_str()),
        ("AWS_ALLOW_HTTP", "true"),
        ("AWS_ACCESS_KEY_ID", "key"),
        ("AWS_SECRET_ACCESS_KEY", "secret"),
        ("AWS_TIMEOUT", "1h"),
    ]));
    let mut raw = server.raw();
    raw.query("SELECT * FROM delta_scan('s3://bucket/t')");
    let (mut request, _) = store.accept().unwrap();
    request.set_read_timeout(Some(PATIENCE)).unwrap();
    request.read_exact(&mut [0]).unwrap();
    raw.cancel(&raw.key);
    assert_eq!(raw.until_ready(), "ERROR 57014, ready I");
    request.read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn sigint_a_second_signal_or_the_end_of_draining_ends_busy_sessions() {
    let home = Home::with_numbers(100_000);
    for (first, patience, second) in
        [(libc::SIGINT, "1h", None), (libc::SIGTERM, "50ms", None), (libc::SIGTERM, "1h", Some(libc::SIGTERM))]
    {
        let server = Server::start(home.command().args(["--drain-timeout", patience]));
        let (mut busy, mut idle) = (start(&server, ENDLESS), server.raw());
        server.signal(first);
        assert_eq!(idle.until_ready(), "FATAL 57P01, closed");
        second.into_iter().for_each(|signal| server.signal(signal));
        assert!(busy.until_ready().ends_with("FATAL 57P01, closed"));
        server.await_exit();
    }
}

#[test]
fn sigterm_lets_statements_and_transactions_finish() {
    let home = Home::with_numbers(100_000);
    let server = Server::start(home.command().args(["--drain-timeout", "1h"]));
    let (mut busy, mut writer, mut idle) = (start(&server, ENDLESS), server.raw(), server.raw());
    assert_eq!(writer.query("BEGIN").until_ready(), "BEGIN, ready T");
    server.signal(libc::SIGTERM);
    assert_eq!(idle.until_ready(), "FATAL 57P01, closed");
    assert_eq!(Raw::connect(server.address).startup(0, &[("user", "tester")]).until_ready(), "FATAL 57P03, closed");
    assert!(server.get("/health").starts_with("HTTP/1.1 503"));

    assert_eq!(writer.query("CREATE TABLE late AS SELECT 7; COMMIT").until_ready(), "SELECT 1, COMMIT, ready I");
    assert_eq!(writer.until_ready(), "FATAL 57P01, closed");
    busy.cancel(&busy.key);
    assert!(busy.until_ready().ends_with("ERROR 57014, ready I"));
    server.await_exit();
    assert!(home.serve().raw().query("TABLE late").until_ready().contains("row(7)"));
}

#[test]
fn auto_stop_waits_for_transactions_and_not_for_idle_sessions() {
    let home = Home::new();
    let server = Server::start(home.command().args(["--auto-stop", "5s"]));
    let mut raw = server.raw();
    assert!(raw.query("BEGIN; SELECT pg_sleep(6)").until_ready().ends_with("ready T"));
    assert_eq!(raw.query("COMMIT").until_ready(), "COMMIT, ready I");
    assert_eq!(raw.until_ready(), "FATAL 57P01, closed");
    server.await_exit();
}
