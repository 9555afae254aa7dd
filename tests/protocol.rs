//! The wire protocol, message by message.

use tokio_postgres::types::Type;

use crate::support::{Home, Raw};

#[test]
fn startup_reports_the_settings_that_drivers_read() {
    let home = Home::new();
    let server = home.serve();
    let parameters = [("user", "ada"), ("TimeZone", "europe/oslo"), ("options", r"-c application_name=my\ app")];
    let greeting = Raw::connect(server.address).startup(0, &parameters).until_ready();
    for part in [
        "authentication 0, key of 4",
        "application_name=my app",
        "client_encoding=UTF8",
        "DateStyle=ISO, MDY",
        "integer_datetimes=on",
        "server_version=18.",
        "session_authorization=ada",
        "standard_conforming_strings=on",
        "TimeZone=Europe/Oslo, ready I",
    ] {
        assert!(greeting.contains(part), "{part} is not in {greeting}");
    }
}

#[test]
fn startup_negotiates_the_version_and_refuses_what_it_cannot_honour() {
    let home = Home::new();
    let server = home.serve();
    let start = |minor, parameters: &[_]| Raw::connect(server.address).startup(minor, parameters).until_ready();
    assert!(start(2, &[("user", "a")]).starts_with("authentication 0, key of 32"));
    assert!(start(9, &[("user", "a"), ("_pq_.x", "1")]).starts_with("version 3.2 without 1, authentication 0"));
    assert_eq!(start(0, &[("database", "a")]), "FATAL 28000, closed");
    assert_eq!(start(0, &[("user", "a"), ("client_encoding", "LATIN1")]), "authentication 0, FATAL 0A000, closed");
    assert_eq!(start(0, &[("user", "a"), ("colour", "red")]), "authentication 0, FATAL 42704, closed");
    assert_eq!(Raw::connect(server.address).send("", &[0, 2, 0, 0, 0]).until_ready(), "FATAL 08P01, closed");
}

#[test]
fn a_simple_query_runs_its_statements_until_one_fails() {
    let home = Home::new();
    let server = home.serve();
    let mut raw = server.raw();
    assert_eq!(raw.query(" ; -- nothing").until_ready(), "empty, ready I");
    assert_eq!(
        raw.query("SELECT 1 AS a, NULL::text AS b; SELECT * FROM missing; SELECT 2").until_ready(),
        "columns(a:23 b:25), row(1 NULL), SELECT 1, ERROR 42P01, ready I"
    );
    assert_eq!(raw.query("SELECT 1; SELEC 2").until_ready(), "ERROR 42601, ready I");
}

#[test]
fn statements_and_portals_are_described() {
    let home = Home::with_numbers(10);
    let server = home.serve();
    let mut raw = server.raw();
    raw.parse("s", "SELECT id, price FROM numbers WHERE id = $1 AND label <> $2").send("D", b"Ss\0");
    assert_eq!(raw.sync(), "parsed, parameters(20 25), columns(id:20 price:1700), ready I");
    raw.bind("p", "s", &["1", "x"]).send("D", b"Pp\0").execute("p", 0);
    assert_eq!(raw.sync(), "bound, columns(id:20 price:1700), row(1 47.26), SELECT 1, ready I");
    raw.parse("", "").bind("", "", &[]).send("D", b"P\0").execute("", 0);
    assert_eq!(raw.sync(), "parsed, bound, no data, empty, ready I");
    assert_eq!(raw.send("C", b"Ss\0").bind("", "s", &[]).sync(), "released, ERROR 26000, ready I");
}

#[test]
fn a_portal_is_suspended_and_lasts_as_long_as_its_transaction() {
    let home = Home::with_numbers(3);
    let server = home.serve();
    let mut raw = server.raw();
    raw.run("BEGIN").parse("s", "SELECT id FROM numbers ORDER BY id").bind("p", "s", &[]).execute("p", 2);
    assert_eq!(raw.sync(), "parsed, bound, BEGIN, parsed, bound, row(0), row(1), suspended, ready T");
    assert_eq!(raw.execute("p", i32::MAX).execute("p", 1).sync(), "row(2), SELECT 1, SELECT 0, ready T");
    assert_eq!(raw.run("COMMIT").execute("p", 1).sync(), "parsed, bound, COMMIT, ERROR 34000, ready I");
    assert_eq!(raw.bind("p", "s", &[]).execute("p", 1).sync(), "bound, row(0), suspended, ready I");
    assert_eq!(raw.execute("p", 1).sync(), "ERROR 34000, ready I");
}

#[test]
fn an_error_skips_to_sync_and_undoes_what_came_before() {
    let home = Home::new();
    let server = home.serve();
    let mut raw = server.raw();
    raw.run("SET tarn.cache = off").run("SELECT nothing").run("SELECT 1").query("SELECT 2");
    assert_eq!(raw.sync(), "parsed, bound, SET, ERROR 42703, ready I");
    assert_eq!(raw.run("SHOW tarn.cache").sync(), "parsed, bound, row(on), SHOW, ready I");
}

#[test]
fn flush_sends_replies_without_ending_the_transaction() {
    let home = Home::new();
    let server = home.serve();
    let mut raw = server.raw();
    assert_eq!(raw.parse("", "SELECT 1").send("H", &[]).next().unwrap(), "parsed");
    assert_eq!(raw.bind("", "", &[]).send("H", &[]).next().unwrap(), "bound");
    assert_eq!(raw.execute("", 0).sync(), "row(1), SELECT 1, ready I");
}

#[test]
fn misuse_of_the_extended_protocol_fails_only_the_request() {
    let home = Home::new();
    let server = home.serve();
    let mut raw = server.raw();
    assert_eq!(raw.parse("s", "SELECT $1::int").parse("s", "SELECT 1").sync(), "parsed, ERROR 42P05, ready I");
    assert_eq!(raw.parse("", "SELECT 1; SELECT 2").sync(), "ERROR 42601, ready I");
    assert_eq!(raw.bind("", "s", &[]).sync(), "ERROR 08P01, ready I");
    assert_eq!(raw.bind("", "s", &["one"]).sync(), "ERROR 22P02, ready I");
    assert_eq!(raw.bind("", "s", &["1\0"]).sync(), "ERROR 22021, ready I");
    assert_eq!(raw.bind("p", "s", &["1"]).bind("p", "s", &["1"]).sync(), "bound, ERROR 42P03, ready I");
    assert_eq!(raw.send("B", b"\0s\0\0").sync(), "ERROR 08P01, ready I");
    assert_eq!(raw.send("D", b"Xs\0").sync(), "ERROR 08P01, ready I");
    assert_eq!(raw.query("DEALLOCATE s").until_ready(), "DEALLOCATE, ready I");
    assert_eq!(raw.bind("", "s", &["1"]).sync(), "ERROR 26000, ready I");
}

#[test]
fn malformed_messages_are_reported() {
    let home = Home::new();
    let server = home.serve();
    let mut raw = server.raw();
    assert_eq!(raw.send("Q", b"SELECT '\xff'\0").until_ready(), "ERROR 22021, ready I");
    assert_eq!(raw.send("Q", b"SELECT 1").until_ready(), "ERROR 08P01, ready I");
    assert_eq!(raw.query("SELECT 1\0 WHERE false").until_ready(), "ERROR 08P01, ready I");
    assert_eq!(raw.send("?", b"").until_ready(), "FATAL 08P01, closed");
    assert_eq!(server.raw().write(b"Q\x3f\0\0\0").until_ready(), "FATAL 08P01, closed");
    assert_eq!(Raw::connect(server.address).write(b"\0\x01\0\0\0\x03\0\0").until_ready(), "FATAL 08P01, closed");
    assert!(server.raw().query("SELECT 1").until_ready().contains("row(1)"));
}

#[test]
fn the_transaction_status_follows_the_block() {
    let home = Home::new();
    let server = home.serve();
    let mut raw = server.raw();
    for (sql, replies) in [
        ("COMMIT", "WARNING 25P01, COMMIT, ready I"),
        ("BEGIN ISOLATION LEVEL SERIALIZABLE", "ERROR 0A000, ready I"),
        ("START TRANSACTION", "START TRANSACTION, ready T"),
        ("BEGIN", "WARNING 25001, BEGIN, ready T"),
        ("SET TIME ZONE 'Asia/Tokyo'", "SET, TimeZone=Asia/Tokyo, ready T"),
        ("SELECT nothing", "ERROR 42703, TimeZone=UTC, ready E"),
        ("SELECT 1", "ERROR 25P02, ready E"),
        ("COMMIT", "ROLLBACK, ready I"),
        ("SET LOCAL TimeZone = 'Asia/Tokyo'", "WARNING 25P01, SET, ready I"),
        ("RESET TimeZone", "RESET, ready I"),
    ] {
        assert_eq!(raw.query(sql).until_ready(), replies, "{sql}");
    }
}

#[tokio::test]
async fn binary_parameters_and_results_round_trip() {
    let home = Home::new();
    let server = home.serve();
    let client = server.client().await;
    let sql = "SELECT $1::bool, $2::int2, $3::int4 + 1, $4::int8, $5::float8, $6::text, $7::bytea, $8::int4";
    let (bytes, nothing) = (&b"\0\xff"[..], None::<i32>);
    let row = client.query_one(sql, &[&true, &-2i16, &41i32, &i64::MIN, &0.1f64, &"fjörður", &bytes, &nothing]).await;
    let row = row.unwrap();
    assert_eq!((row.get(0), row.get(1), row.get(2), row.get(3)), (true, -2i16, 42i32, i64::MIN));
    assert_eq!((row.get(4), row.get(5), row.get(6), row.get(7)), (0.1f64, "fjörður", bytes, nothing));

    let statement = client.prepare_typed("SELECT $1", &[Type::INT8]).await.unwrap();
    assert_eq!(client.query_one(&statement, &[&7i64]).await.unwrap().get::<_, i64>(0), 7);
}
