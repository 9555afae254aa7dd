//! The limits on connections, and on what a session holds.

use std::os::unix::process::CommandExt;

use crate::support::{Home, Raw, Server, eventually};

fn login(server: &Server) -> String {
    Raw::connect(server.address).startup(0, &[("user", "tester")]).until_ready()
}

#[test]
fn a_full_server_refuses_sessions_and_still_takes_cancel_requests() {
    let home = Home::new();
    let server = Server::start(home.command().args(["--max-connections", "2"]));
    let (mut first, second) = (server.raw(), server.raw());
    assert_eq!(login(&server), "FATAL 53300, closed");
    assert!(first.query("SHOW max_connections").until_ready().contains("row(2)"));

    first.query("CREATE TEMP TABLE t (a int); COPY t FROM STDIN");
    while first.next().unwrap() != "copy in" {}
    first.cancel(&first.key);
    assert_eq!(first.until_ready(), "ERROR 57014, ready I");

    drop(second);
    eventually("the seat is free", || login(&server).ends_with("ready I"));
}

#[test]
fn clients_that_never_log_in_cannot_use_up_the_files() {
    let home = Home::new();
    let mut command = home.command();
    let limit = libc::rlimit { rlim_cur: 64, rlim_max: 200 };
    // SAFETY: the closure makes one system call, which only reads `limit`.
    unsafe { command.pre_exec(move || Ok(_ = libc::setrlimit(libc::RLIMIT_NOFILE, &limit))) };
    let server = Server::start(&mut command);
    let mut session = server.raw();
    assert!(session.query("SHOW max_connections").until_ready().contains("row(50)"));
    let mut silent: Vec<_> = (0..300).map(|_| Raw::connect(server.address)).collect();
    assert_eq!(silent[299].until_ready(), "FATAL 53300, closed");
    assert_eq!(session.query("CREATE TABLE t AS SELECT 1 a").until_ready(), "SELECT 1, ready I");
}

#[test]
fn a_session_holds_only_so_many_portals_and_savepoints() {
    let home = Home::new();
    let server = home.serve();
    let mut raw = server.raw();
    raw.parse("", "SELECT 1");
    (0..=10_000).for_each(|number| _ = raw.bind(&format!("p{number}"), "", &[]));
    assert_eq!(raw.sync(), format!("parsed, {}ERROR 54000, ready I", "bound, ".repeat(10_000)));

    let replies = raw.query(&format!("BEGIN;{}", "SAVEPOINT s;".repeat(100_001))).until_ready();
    assert!(replies == format!("BEGIN, {}ERROR 54000, ready E", "SAVEPOINT, ".repeat(100_000)));
    assert_eq!(raw.query("ROLLBACK").until_ready(), "ROLLBACK, ready I");
}
