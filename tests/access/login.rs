//! Passwords, and what a session starts with.

use std::fs::{self, File};

use tokio_postgres::{Client, Config};

use super::Site;
use crate::support::{Home, Raw, Server, error, rows};

fn serve_with_password(home: &Home) -> Server {
    let log = File::create(home.path("log")).unwrap();
    Server::start(home.command().env("TARN_PASSWORD", "root").env("TARN_LOG", "tarn=trace").stderr(log))
}

/// The session, or the SQLSTATE of the refusal.
async fn log_in(server: &Server, user: &str, password: &str) -> Result<Client, String> {
    let outcome = server.connect(Config::new().user(user).password(password)).await;
    outcome.map_err(|error| error.code().unwrap_or_else(|| panic!("{error:?}")).code().to_owned())
}

/// Gives a wrong proof. Returns the salt and the count of iterations that the server showed.
fn fail_login(server: &Server, user: &str) -> (String, String) {
    let mut raw = Raw::connect(server.address);
    assert_eq!(raw.startup(0, &[("user", user)]).next().unwrap(), "authentication 10");
    let first = "n,,n=,r=nonce";
    raw.send("p", &[b"SCRAM-SHA-256\0", &(first.len() as u32).to_be_bytes()[..], first.as_bytes()].concat());
    let challenge = raw.next().unwrap();
    let [nonce, salt, count] = challenge.strip_prefix("authentication 11 ").unwrap().split(',').collect::<Vec<_>>()[..]
    else {
        panic!("{challenge}");
    };
    raw.send("p", format!("c=biws,{nonce},p={}=", "A".repeat(43)).as_bytes());
    assert_eq!(raw.until_ready(), "FATAL 28P01, closed");
    (salt.to_owned(), count.to_owned())
}

#[tokio::test]
async fn a_role_logs_in_with_its_own_current_password() {
    let home = Home::new();
    let server = serve_with_password(&home);
    let admin = log_in(&server, "tarn", "root").await.unwrap();
    rows(&admin, "CREATE USER ann PASSWORD 'first'; CREATE USER bare; CREATE ROLE team PASSWORD 'first'").await;
    rows(&admin, "CREATE USER past PASSWORD 'first' VALID UNTIL '2001-01-01'").await;

    let ann = log_in(&server, "ann", "first").await.unwrap();
    assert_eq!(rows(&ann, "SELECT current_user; SHOW is_superuser").await, ["ann", "off"]);
    rows(&ann, "ALTER USER ann PASSWORD 'second'").await;
    for (user, password) in [("ann", "first"), ("ann", "root"), ("bare", ""), ("past", "first"), ("team", "guess")] {
        assert_eq!(log_in(&server, user, password).await.unwrap_err(), "28P01", "{user}");
    }
    assert_eq!(log_in(&server, "team", "first").await.unwrap_err(), "28000");

    drop(server);
    let server = serve_with_password(&home);
    log_in(&server, "ann", "second").await.unwrap();
    rows(&log_in(&server, "tarn", "root").await.unwrap(), "REVOKE CONNECT ON DATABASE lake FROM PUBLIC").await;
    assert_eq!(log_in(&server, "ann", "second").await.unwrap_err(), "42501");
}

#[tokio::test]
async fn a_failed_login_does_not_tell_whether_the_user_exists() {
    let home = Home::new();
    let server = serve_with_password(&home);
    rows(&log_in(&server, "tarn", "root").await.unwrap(), "CREATE USER ann PASSWORD 'first'").await;
    let users = ["ann", "nobody", "nobody else"];
    let shown = users.map(|user| fail_login(&server, user));
    assert!(shown.iter().all(|(salt, count)| (salt.len(), count) == (shown[0].0.len(), &shown[0].1)));
    assert_ne!(shown[1], shown[2]);
    drop(server);
    let server = serve_with_password(&home);
    assert_eq!(users.map(|user| fail_login(&server, user)), shown);
}

#[tokio::test]
async fn an_unreadable_catalog_admits_only_the_superuser() {
    let home = Home::new();
    let server = serve_with_password(&home);
    rows(&log_in(&server, "tarn", "root").await.unwrap(), "CREATE USER ann PASSWORD 'first'").await;
    fs::write(home.path("lake/_tarn/catalog/00000000000000000001.json"), "torn").unwrap();
    assert_eq!(log_in(&server, "ann", "first").await.unwrap_err(), "57P03");
    let admin = log_in(&server, "tarn", "root").await.unwrap();
    assert_eq!(error(&admin, "TABLE t").await.code().code(), "XX001");
}

#[tokio::test]
async fn a_password_reaches_no_file_and_no_error() {
    let home = Home::new();
    let server = serve_with_password(&home);
    let admin = log_in(&server, "tarn", "root").await.unwrap();
    rows(&admin, "CREATE USER ann PASSWORD 'hunter2'").await;
    for sql in ["CREATE USER ann PASSWORD 'hunter2'", "ALTER USER ann PASSWORD hunter2", "ALTER USER ann 'hunter2'"] {
        assert!(!format!("{:?}", error(&admin, sql).await).contains("hunter2"), "{sql}");
    }
    log_in(&server, "other", "hunter2").await.unwrap_err();
    let [log, catalog] =
        ["log", "lake/_tarn/catalog/00000000000000000000.json"].map(|it| fs::read_to_string(home.path(it)).unwrap());
    assert!(log.contains("authentication failed") && !log.contains("hunter2"), "{log}");
    assert!(catalog.contains("SCRAM-SHA-256$4096:") && !catalog.contains("hunter2"), "{catalog}");
}

#[tokio::test]
async fn without_a_server_password_a_role_is_still_itself() {
    let Site { server, home: _home, admin, .. } = Site::new().await;
    assert_eq!(rows(&admin, "SELECT current_user; SHOW is_superuser").await, ["tester", "on"]);
    rows(&admin, "ALTER USER bi PASSWORD 'own'; ALTER TABLE secret OWNER TO tester").await;
    assert_eq!(log_in(&server, "bi", "guess").await.unwrap_err(), "28P01");
    assert_eq!(rows(&log_in(&server, "bi", "own").await.unwrap(), "SHOW is_superuser").await, ["off"]);
}

#[tokio::test]
async fn a_session_starts_with_its_roles_settings_unless_the_client_has_others() {
    let site = Site::new().await;
    rows(&site.admin, "CREATE ROLE team ROLE bi; ALTER ROLE bi SET role = team").await;
    rows(&site.admin, "ALTER ROLE bi SET TIME ZONE 'Asia/Tokyo'; ALTER ROLE bi SET statement_timeout = '1h'").await;
    let shown = "RESET ALL; SELECT current_user; SHOW timezone; SHOW statement_timeout";
    let client = site.server.connect(Config::new().user("bi").options("-c statement_timeout=2h")).await.unwrap();
    assert_eq!(rows(&client, shown).await, ["team", "Asia/Tokyo", "2h"]);

    rows(&site.admin, "DROP ROLE team; ALTER ROLE bi RESET timezone").await;
    assert_eq!(rows(&site.server.connect(Config::new().user("bi")).await.unwrap(), shown).await, ["bi", "UTC", "1h"]);
}
