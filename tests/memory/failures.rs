//! What cannot spill fails alone, and gives everything back.

use std::os::unix::process::CommandExt;

use crate::support::{Home, Server, error, eventually, rows};

const SORT: &str = "SELECT sum(id) FROM (SELECT id FROM numbers ORDER BY label, price OFFSET 1) t";

fn wait_until_all_is_given_back(server: &Server) {
    eventually("memory and files are given back", || server.metric("memory_bytes") == 0 && server.unnamed_files() == 0);
}

#[tokio::test]
async fn state_that_cannot_spill_is_refused() {
    let home = Home::with_numbers(20_000);
    let server = Server::start(home.command().args(["--memory-limit", "32MB"]));
    let client = server.client().await;
    let wide = "repeat(label || id, 100)";
    for sql in [
        "SELECT length(repeat(label, 10000000)) FROM numbers".to_owned(),
        format!("SELECT length(string_agg({wide}, '')) FROM numbers"),
        format!("SELECT cardinality(array_agg({wide})) FROM numbers"),
        format!(
            "SELECT max(lag) FROM (SELECT lag(wide, 19000) OVER (ORDER BY wide) FROM (SELECT {wide} AS wide FROM numbers) t) t"
        ),
        format!("BEGIN; DECLARE c SCROLL CURSOR FOR SELECT {wide} FROM numbers; MOVE ALL c"),
    ] {
        let refusal = client.simple_query(&sql).await.expect_err(&sql);
        assert_eq!(refusal.code().map(|code| code.code()), Some("53200"), "{sql}: {refusal:?}");
        rows(&client, "ROLLBACK").await;
        wait_until_all_is_given_back(&server);
    }
    assert_eq!(rows(&client, "SELECT count(DISTINCT label) FROM numbers").await, ["50"]);
}

#[tokio::test]
async fn a_full_disk_fails_only_the_statement_that_filled_it() {
    let home = Home::with_numbers(10_000);
    let mut command = home.command();
    let limit_file_size = || {
        let limit = libc::rlimit { rlim_cur: 4 << 20, rlim_max: 4 << 20 };
        // SAFETY: the pointer is to a live value, and ignoring a signal installs no handler.
        unsafe { (libc::setrlimit(libc::RLIMIT_FSIZE, &limit), libc::signal(libc::SIGXFSZ, libc::SIG_IGN)) };
        Ok(())
    };
    // SAFETY: both calls are safe between fork and exec.
    let server = Server::start(unsafe { command.pre_exec(limit_file_size) });
    let client = server.client().await;
    rows(&client, "SET tarn.query_memory = '1MB'").await;
    let accident = "SELECT a.id, b.label FROM numbers a, numbers b ORDER BY a.price * b.price";
    assert_eq!(error(&client, accident).await.code().code(), "53100");
    wait_until_all_is_given_back(&server);
    assert_eq!(rows(&client, SORT).await, ["49995000"]);
}

#[tokio::test]
async fn spill_files_have_no_names_and_go_with_their_statement() {
    let home = Home::with_numbers(100_000);
    let server = Server::start(home.command().arg("--spill-dir").arg(home.path("spill")));
    let client = server.client().await;
    let sorted = "SELECT * FROM numbers ORDER BY label, price";
    rows(&client, &format!("SET tarn.query_memory = '1MB'; BEGIN; DECLARE c CURSOR FOR {sorted}; FETCH 1 c")).await;
    assert!(server.unnamed_files() > 0);
    assert_eq!(std::fs::read_dir(home.path("spill")).unwrap().count(), 0);
    rows(&client, "ROLLBACK").await;
    wait_until_all_is_given_back(&server);
}
