//! COPY against a lake. `interop/test_wire.py` compares the formats and their errors with PostgreSQL's.

use tokio_postgres::Config;

use crate::support::{Home, error, rows};

#[test]
fn data_may_be_cut_anywhere_and_comes_back_as_it_went_in() {
    let home = Home::new();
    let server = home.serve();
    let mut raw = server.raw();
    raw.query("CREATE TABLE t (id int, note text, day date DEFAULT '2020-01-01')").until_ready();
    raw.query("COPY t (id, note) FROM STDIN (FORMAT csv, HEADER match)");
    for byte in "id,note\r\n1,\"é,\"\"\r\n\"\r\n2,\r\n".bytes() {
        raw.send("d", &[byte]);
    }
    assert_eq!(raw.send("c", &[]).until_ready(), "copy in, COPY 2, ready I");
    assert_eq!(
        raw.run("COPY t TO STDOUT").sync(),
        "parsed, bound, copy out, data(1\té,\"\\r\\n\t2020-01-01\n), data(2\t\\N\t2020-01-01\n), done, COPY 2, ready I"
    );
}

#[test]
fn a_copy_that_does_not_finish_loads_nothing() {
    let home = Home::new();
    let server = home.serve();
    let mut raw = server.raw();
    raw.query("CREATE TABLE t (id int CHECK (id > 0))").until_ready();
    let (load, many) = ("COPY t FROM STDIN", "1\n".repeat(1 << 20));
    for (end, state) in [("0\n", "23514"), ("x\n", "22P02"), ("1\t2\n", "22P04")] {
        raw.query(load).send("d", many.as_bytes()).send("d", end.as_bytes()).send("d", many.as_bytes());
        assert_eq!(raw.send("c", &[]).until_ready(), format!("copy in, ERROR {state}, ready I"));
    }
    raw.query(load).send("d", many.as_bytes()).send("f", b"no more\0");
    assert_eq!(raw.until_ready(), "copy in, ERROR 57014, ready I");

    assert_eq!(raw.query(load).send("d", many.as_bytes()).next().unwrap(), "copy in");
    raw.cancel(&raw.key);
    assert_eq!(raw.send("c", &[]).until_ready(), "ERROR 57014, ready I");
    assert_eq!(raw.query(load).send("d", b"1\n").query("SELECT 1").until_ready(), "copy in, FATAL 08P01, closed");
    assert!(server.raw().query("SELECT count(*) FROM t").until_ready().contains("row(0)"));
}

#[test]
fn a_load_takes_less_memory_than_its_data() {
    const MEGABYTES: usize = 500;
    let home = Home::new();
    let server = home.serve();
    let mut raw = server.raw();
    raw.query("CREATE TABLE t (note text)").until_ready();
    raw.query("COPY t FROM STDIN");
    let megabyte = format!("{}\n", "x".repeat(4095)).repeat(256);
    for _ in 0..MEGABYTES {
        raw.send("d", megabyte.as_bytes());
    }
    assert_eq!(raw.send("c", &[]).until_ready(), format!("copy in, COPY {}, ready I", MEGABYTES * 256));
    assert!(server.peak_memory_megabytes() < 300, "{} MB", server.peak_memory_megabytes());
}

#[tokio::test]
async fn copy_needs_privileges_and_runs_no_program() {
    let home = Home::with_numbers(1);
    let server = home.serve();
    let admin = server.client().await;
    rows(&admin, "CREATE USER bi").await;
    let bi = server.connect(Config::new().user("bi")).await.unwrap();
    for sql in ["COPY numbers TO STDOUT", "COPY (TABLE numbers) TO STDOUT", "COPY numbers FROM STDIN"] {
        assert_eq!(error(&bi, sql).await.code().code(), "42501", "{sql}");
    }
    for sql in ["COPY numbers TO PROGRAM 'true'", "COPY numbers FROM PROGRAM 'true'"] {
        assert_eq!(error(&admin, sql).await.code().code(), "0A000", "{sql}");
    }
}
