//! What sessions see of each other and can do to each other.

use tokio_postgres::Config;

use crate::support::{Home, Raw, Server, error, eventually, rows};

/// Starts a statement, and returns once it waits for this `event`.
fn start_waiting(server: &Server, raw: &mut Raw, sql: &str, event: &str) {
    let (id, mut watcher) = (id(raw), server.raw());
    raw.query(sql);
    let event_of = format!("SELECT wait_event FROM pg_stat_activity WHERE pid = {id}");
    eventually("the statement waits", || watcher.query(&event_of).until_ready().contains(&format!("row({event})")));
}

fn id(raw: &Raw) -> i32 {
    i32::from_be_bytes(*raw.key.first_chunk().unwrap())
}

#[tokio::test]
async fn sleepers_hold_no_worker_and_can_be_stopped() {
    let home = Home::with_numbers(10);
    let server = home.serve();
    let client = server.client().await;
    let threads = std::thread::available_parallelism().unwrap().get();
    let mut sleepers: Vec<_> = (0..threads + 2).map(|_| server.raw()).collect();
    for sleeper in &mut sleepers {
        start_waiting(&server, sleeper, "SELECT pg_sleep(1e9)", "PgSleep");
    }
    assert_eq!(rows(&client, "SELECT count(*) FROM numbers").await, ["10"]);

    assert_eq!(rows(&client, &format!("SELECT pg_cancel_backend({})", id(&sleepers[0]))).await, ["t"]);
    assert!(sleepers[0].until_ready().ends_with("ERROR 57014, ready I"));
    let others = "FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND query LIKE '%pg_sleep%'";
    rows(&client, &format!("SELECT pg_terminate_backend(pid, 100000) {others}")).await;
    assert!(sleepers.iter_mut().all(|sleeper| sleeper.until_ready().ends_with("FATAL 57P01, closed")));
    assert_eq!(rows(&client, &format!("SELECT count(*) {others}")).await, ["0"]);
}

#[tokio::test]
async fn a_limited_role_neither_reads_nor_stops_the_sessions_of_others() {
    let home = Home::new();
    let server = home.serve();
    let (admin, mut other) = (server.client().await, server.raw());
    rows(&admin, "CREATE USER bi").await;
    let bi = server.connect(Config::new().user("bi")).await.unwrap();
    other.query("BEGIN; CREATE USER etl PASSWORD 'hunter2'").until_ready();
    let shown = format!("SELECT usename, state, query FROM pg_stat_activity WHERE pid = {}", id(&other));
    assert_eq!(rows(&admin, &shown).await, ["tester|idle in transaction|BEGIN; CREATE USER etl PASSWORD <hidden>"]);
    assert_eq!(rows(&bi, &shown).await, ["tester|NULL|<insufficient privilege>"]);

    rows(&admin, "GRANT pg_signal_backend TO bi").await;
    for sql in ["pg_cancel_backend({})", "pg_terminate_backend({})", "set_config('role', 'tarn', false)"] {
        let sql = format!("SELECT {}", sql.replace("{}", &id(&other).to_string()));
        assert_eq!(error(&bi, &sql).await.code().code(), "42501", "{sql}");
    }
    assert_eq!(rows(&admin, "SELECT set_config('role', 'bi', true); SELECT current_user").await, ["bi", "bi"]);
}

#[test]
fn an_advisory_lock_makes_others_wait_until_its_holder_lets_go_or_leaves() {
    let home = Home::new();
    let server = home.serve();
    let (mut first, mut second) = (server.raw(), server.raw());
    first.query("SELECT pg_advisory_lock(1), pg_advisory_lock_shared(2)").until_ready();
    let tries = "SELECT pg_try_advisory_lock(1), pg_try_advisory_lock(2), pg_try_advisory_xact_lock_shared(2)";
    assert!(second.query(tries).until_ready().contains("row(f f t)"));
    assert!(second.query("SET lock_timeout = 10; SELECT pg_advisory_lock(1)").until_ready().contains("ERROR 55P03"));

    start_waiting(&server, &mut second, "SELECT pg_advisory_lock(1)", "advisory");
    first.query("SELECT pg_advisory_unlock(1)").until_ready();
    assert!(second.until_ready().ends_with("SELECT 1, ready I"));

    start_waiting(&server, &mut second, "SELECT pg_advisory_lock(2)", "advisory");
    assert!(first.query("SELECT pg_advisory_lock(1)").until_ready().contains("ERROR 40P01"));
    drop(first);
    assert!(second.until_ready().ends_with("SELECT 1, ready I"));
}

#[test]
fn a_cancelled_wait_does_not_take_the_lock_later() {
    let home = Home::new();
    let server = home.serve();
    let (mut holder, mut waiter) = (server.raw(), server.raw());
    holder.query("BEGIN; SELECT pg_advisory_xact_lock(1)").until_ready();
    start_waiting(&server, &mut waiter, "SELECT pg_advisory_lock(1)", "advisory");
    waiter.cancel(&waiter.key);
    assert!(waiter.until_ready().contains("ERROR 57014"));
    assert!(holder.query("COMMIT; SELECT pg_try_advisory_lock(1)").until_ready().contains("row(t)"));
}

#[tokio::test]
async fn a_plain_cursor_goes_back_only_so_far() {
    let home = Home::new();
    let server = home.serve();
    let client = server.client().await;
    rows(&client, "DECLARE c CURSOR WITH HOLD FOR SELECT generate_series(1::int8, 3000000); MOVE ALL c").await;
    assert_eq!(rows(&client, "FETCH RELATIVE -10000 c").await, ["2990001"]);
    assert_eq!(error(&client, "FETCH FIRST c").await.code().code(), "55000");
}
