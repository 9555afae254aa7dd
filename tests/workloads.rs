//! Warehouses, and queries that wait their turn.

use futures::future::join_all;
use tokio_postgres::Config;

use crate::support::{ENDLESS, Home, Raw, Server, error, eventually, rows};

const COUNT: &str = "SELECT count(*) FROM numbers";

fn serve_with_memory(home: &Home, limit: &str) -> Server {
    Server::start(home.command().args(["--memory-limit", limit]))
}

/// A server whose warehouse `etl` runs one query at a time.
fn serve_etl(home: &Home) -> Server {
    let server = home.serve();
    server.raw().query("CREATE WAREHOUSE etl WITH (max_concurrency = 1)").until_ready();
    server
}

fn in_etl(server: &Server) -> Raw {
    let mut raw = server.raw();
    assert_eq!(raw.query("SET tarn.warehouse = etl").until_ready(), "SET, ready I");
    raw
}

/// Waits until so many queries run in a warehouse, and so many are queued. It asks from within that warehouse.
fn await_load(server: &Server, name: &str, running: usize, queued: usize) {
    let sql =
        format!("SET tarn.warehouse = '{name}'; SELECT running, queued FROM tarn.warehouses WHERE name = '{name}'");
    let (mut raw, row) = (server.raw(), format!("row({running} {queued})"));
    eventually(&format!("{name} has {row}"), || raw.query(&sql).until_ready().contains(&row));
}

#[test]
fn a_full_warehouse_admits_in_order_and_holds_up_no_other() {
    let home = Home::with_numbers(10);
    let server = serve_etl(&home);
    let mut sessions = [(); 4].map(|()| in_etl(&server));
    for (queued, session) in sessions.iter_mut().enumerate() {
        session.query(if queued < 3 { "SELECT pg_sleep(1e9)" } else { COUNT });
        await_load(&server, "etl", 1, queued);
    }
    let [first, second, third, fourth] = &mut sessions;
    let events =
        "SELECT count(*) FROM pg_stat_activity WHERE (wait_event_type, wait_event) = ('Warehouse', 'Concurrency')";
    assert!(server.raw().query(events).until_ready().contains("row(3)"));
    assert!(server.raw().query(COUNT).until_ready().contains("row(10)"));
    let timed = format!("SET statement_timeout = 50; {COUNT}");
    assert!(in_etl(&server).query(&timed).until_ready().ends_with("ERROR 57014, ready I"));

    for (session, queued) in [(second, 2), (first, 1)] {
        session.cancel(&session.key);
        assert!(session.until_ready().ends_with("ERROR 57014, ready I"));
        await_load(&server, "etl", 1, queued);
    }
    server.raw().query("ALTER WAREHOUSE etl SET (max_concurrency = 2)").until_ready();
    assert!(fourth.until_ready().contains("row(10)"));
    third.send("X", &[]);
    third.cancel(&third.key);
    await_load(&server, "etl", 0, 0);
}

#[test]
fn a_session_with_open_cursors_never_waits_for_itself() {
    let home = Home::with_numbers(1000);
    let server = serve_etl(&home);
    let mut raw = in_etl(&server);
    let declare = |name| format!("DECLARE {name} CURSOR FOR SELECT 1 FROM numbers a, numbers b; FETCH {name}");
    let added = "WITH added AS (INSERT INTO numbers SELECT * FROM numbers RETURNING id) SELECT count(*) FROM added";
    let replies =
        raw.query(&format!("BEGIN; {}; {}; {added}; FETCH a; COMMIT", declare("a"), declare("b"))).until_ready();
    assert!(replies.contains("row(1000)") && replies.ends_with("COMMIT, ready I"), "{replies}");
    await_load(&server, "etl", 0, 0);
}

#[test]
fn a_session_that_waits_for_its_client_or_a_lock_keeps_nobody_out() {
    let home = Home::with_numbers(10_000);
    let server = serve_etl(&home);
    let mut holder = in_etl(&server);
    holder.query("SELECT pg_advisory_lock(1)").until_ready();
    let stalls = [
        "BEGIN; DECLARE c CURSOR FOR SELECT 1 FROM numbers a, numbers b; FETCH c",
        "SELECT a.id, b.label FROM numbers a, numbers b",
        "COPY numbers FROM STDIN",
        "SELECT pg_advisory_lock(id) FROM numbers WHERE id = 1",
    ];
    let mut sessions = stalls.map(|_| in_etl(&server));
    for (index, (session, sql)) in sessions.iter_mut().zip(stalls).enumerate() {
        session.query(sql);
        await_load(&server, "etl", index + 1, 0);
    }
    assert!(holder.query(COUNT).until_ready().contains("row(10000)"));
}

#[tokio::test]
async fn a_crowd_of_queries_that_each_need_most_of_the_memory_all_finish() {
    let home = Home::with_numbers(1000);
    let server = serve_with_memory(&home, "32MB");
    let heavy = [
        "SELECT length(string_agg(repeat('x', 8000) || id % 10, '')) / 8001 FROM numbers",
        "SELECT count(DISTINCT a.label || a.id || b.id) / 200 FROM numbers a, numbers b WHERE b.id BETWEEN 100 AND 299",
    ];
    let client = |index: usize| {
        let server = &server;
        async move { rows(&server.client().await, heavy[index % 2]).await }
    };
    assert_eq!(join_all((0..12).map(client)).await, [["1000"]; 12]);
}

#[test]
fn small_queries_pass_those_that_wait_for_memory() {
    let home = Home::with_numbers(10_000);
    let server = serve_with_memory(&home, "64MB");
    let hog = ENDLESS.replace("count(*)", "count(DISTINCT a.id + b.id)");
    let mut hogs = [(); 3].map(|()| server.raw());
    hogs.iter_mut().for_each(|session| _ = session.query(&hog));
    await_load(&server, "default", 2, 1);
    let events = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'Memory'";
    assert!(server.raw().query(events).until_ready().contains("row(1)"));
    let small = "SELECT count(*) FROM (SELECT DISTINCT label FROM numbers WHERE id < 100)";
    assert!(server.raw().query(small).until_ready().contains("row(50)"));
}

#[tokio::test]
async fn a_warehouse_bounds_the_memory_of_its_queries() {
    let home = Home::with_numbers(1000);
    let server = home.serve();
    let client = server.client().await;
    let kept = "SELECT length(string_agg(repeat('x', 20000) || id % 10, '')) FROM numbers";
    assert_eq!(rows(&client, kept).await, ["20001000"]);
    rows(&client, "CREATE WAREHOUSE small WITH (memory = '4MB'); SET tarn.warehouse = small").await;
    assert_eq!(error(&client, kept).await.code().code(), "53200");
}

#[tokio::test]
async fn a_role_or_a_start_up_option_chooses_a_warehouse_that_outlasts_the_server() {
    let home = Home::with_numbers(10);
    let setup = "CREATE WAREHOUSE etl WITH (cpu_weight = 25, memory = '1GB'); CREATE WAREHOUSE adhoc; \
                 CREATE USER dbt; ALTER ROLE dbt SET tarn.warehouse = etl";
    assert!(home.serve().raw().query(setup).until_ready().ends_with("ALTER ROLE, ready I"));
    let server = home.serve();
    let dbt = server.connect(Config::new().user("dbt")).await.unwrap();
    let own = "SELECT name, cpu_weight, memory FROM tarn.warehouses WHERE name = current_setting('tarn.warehouse')";
    assert_eq!(rows(&dbt, own).await, ["etl|25|1073741824"]);
    for sql in ["CREATE WAREHOUSE mine", "ALTER WAREHOUSE etl RESET (memory)", "DROP WAREHOUSE IF EXISTS adhoc"] {
        assert_eq!(error(&dbt, sql).await.code().code(), "42501", "{sql}");
    }
    let refusal = server.connect(Config::new().user("dbt").options("-c tarn.warehouse=none")).await.err().unwrap();
    assert_eq!(refusal.code().unwrap().code(), "42704");

    let adhoc = server.connect(Config::new().user("tester").options("-c tarn.warehouse=adhoc")).await.unwrap();
    assert_eq!(rows(&adhoc, own).await, ["adhoc|100|NULL"]);
    assert_eq!(error(&adhoc, "DROP WAREHOUSE etl").await.code().code(), "2BP01");
    rows(&adhoc, "DROP WAREHOUSE adhoc").await;
    assert_eq!(error(&adhoc, COUNT).await.code().code(), "42704");
    assert_eq!(rows(&adhoc, &format!("SET tarn.warehouse = 'default'; {COUNT}")).await, ["10"]);
}
