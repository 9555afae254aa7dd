//! Whatever stops or slows a running query: cancel requests, timeouts, clients that leave or stall, and shutdown.

use crate::support::{ENDLESS, Home, Raw, Server, error, eventually, rows};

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

#[test]
fn a_signal_ends_sessions_and_then_the_process() {
    let home = Home::with_numbers(100_000);
    for signal in [libc::SIGTERM, libc::SIGINT] {
        let server = home.serve();
        let (mut busy, mut idle) = (start(&server, ENDLESS), server.raw());
        server.stop(signal);
        assert!(busy.until_ready().ends_with("FATAL 57P01, closed"));
        assert_eq!(idle.until_ready(), "FATAL 57P01, closed");
    }
}
