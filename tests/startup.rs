//! Flags, failures to start, passwords and the HTTP port.

use std::net::TcpListener;
use std::process::Command;

use tokio_postgres::Config;

use crate::support::{Home, Raw, Server, error, rows};

/// Checks that the command fails with one line that holds all of `causes`.
fn assert_refused(command: &mut Command, causes: &[&str]) {
    let output = command.output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && output.stdout.is_empty(), "{message}");
    assert_eq!(message.lines().count(), 1, "{message}");
    assert!(causes.iter().all(|cause| message.contains(cause)), "{message}");
}

#[tokio::test]
async fn a_port_in_use_is_named() {
    let (home, other) = (Home::new(), Home::new());
    let server = home.serve();
    let address = server.address.to_string();
    for flag in ["--listen", "--http"] {
        assert_refused(other.command().args([flag, &address]), &[&address, "in use", flag]);
    }
    assert_eq!(rows(&server.client().await, "SELECT 1").await, ["1"]);
}

#[test]
fn a_bad_flag_is_named() {
    let home = Home::new();
    assert_refused(home.command().arg("--colour"), &["--colour"]);
    assert_refused(home.command().args(["--cache-size", "lots"]), &["--cache-size", "lots", "20GB"]);
    assert_refused(home.command().env("TARN_THREADS", "0"), &["--threads"]);
    assert_refused(home.command().args(["--listen", "5432"]), &["--listen", "127.0.0.1:5432"]);
    assert_refused(home.command().args(["--tls-cert", "cert.pem"]), &["--tls-key"]);
}

#[test]
fn an_unusable_file_or_folder_is_named() {
    let home = Home::new();
    std::fs::write(home.path("file"), "").unwrap();
    let (file, inside) = (home.path("file"), home.path("file/folder"));
    assert_refused(home.command().arg("--lake").arg(&inside), &["lake", "file/folder"]);
    assert_refused(home.command().arg("--cache-dir").arg(&inside), &["cache", "file/folder"]);
    assert_refused(home.command().arg("--tls-cert").arg(&file).arg("--tls-key").arg(&file), &["TLS certificate"]);
}

#[test]
fn listening_off_loopback_needs_a_password() {
    let home = Home::new();
    // The port is taken, so that a server which failed to refuse still could not listen.
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let listen = format!("--listen=0.0.0.0:{}", taken.local_addr().unwrap().port());
    assert_refused(home.command().arg(&listen), &["TARN_PASSWORD"]);
    assert_refused(home.command().arg(&listen).env("TARN_PASSWORD", ""), &["TARN_PASSWORD"]);
    assert_refused(home.command().arg(&listen).env("TARN_PASSWORD", "secret"), &["in use"]);
}

#[tokio::test]
async fn the_servers_password_is_only_that_of_the_user_tarn() {
    let home = Home::new();
    let server = Server::start(home.command().env("TARN_PASSWORD", "sésame"));
    for (user, password) in [("tarn", "sesame"), ("other", "sésame")] {
        let error = server.connect(Config::new().user(user).password(password)).await.unwrap_err();
        assert_eq!(error.code().map(|code| code.code()), Some("28P01"), "{error:?}");
    }
    let mut raw = Raw::connect(server.address);
    assert_eq!(
        raw.startup(0, &[("user", "tarn")]).query("SELECT 1").until_ready(),
        "authentication 10, FATAL 08P01, closed"
    );

    let client = server.connect(Config::new().user("tarn").password("sésame").dbname("any")).await.unwrap();
    assert_eq!(rows(&client, "SHOW session_authorization").await, ["tarn"]);
}

#[tokio::test]
async fn the_http_port_gives_health_and_metrics() {
    let home = Home::with_numbers(5);
    let server = home.serve();
    assert!(server.get("/health").starts_with("HTTP/1.1 200"));
    assert!(server.get("/other").starts_with("HTTP/1.1 404"));

    let client = server.client().await;
    rows(&client, "SELECT id FROM numbers").await;
    error(&client, "SELECT * FROM nowhere").await;
    let metrics = ["sessions", "statements_total", "errors_total", "rows_sent_total"].map(|name| server.metric(name));
    assert_eq!(metrics, [1, 3, 1, 6]);
}
