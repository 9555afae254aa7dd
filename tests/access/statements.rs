//! The lakehouse's statements, and sessions that outlast a privilege.

use tokio_postgres::Config;

use super::Site;
use crate::support::{Server, error, rows};

#[tokio::test]
async fn a_table_that_is_not_granted_tells_nothing() {
    let site = Site::new().await;
    site.assert_denied(&[
        "SELECT * FROM secret",
        "SELECT * FROM secret VERSION AS OF 0",
        "SELECT * FROM secret VERSION AS OF 99",
        "SELECT * FROM secret TIMESTAMP AS OF now()",
        "EXPLAIN SELECT * FROM secret WHERE id = 100",
        "DESCRIBE HISTORY secret",
        "DESCRIBE DETAIL secret",
        "SHOW TBLPROPERTIES secret",
        "ANALYZE secret",
    ])
    .await;
    let sizes = "SELECT relname, reltuples FROM pg_class WHERE relname IN ('numbers', 'secret') ORDER BY 1";
    assert_eq!(rows(&site.bi, sizes).await, ["numbers|5", "secret|-1"]);
    site.assert_hides_statistics("secret").await;
    assert_eq!(rows(&site.bi, "SELECT count(*) FROM numbers VERSION AS OF 0").await, ["5"]);
}

#[tokio::test]
async fn reading_a_table_is_no_right_to_look_after_it() {
    let site = Site::new().await;
    rows(&site.admin, "GRANT CREATE ON SCHEMA public TO bi").await;
    let upkeep = ["OPTIMIZE numbers", "VACUUM numbers DRY RUN", "VACUUM numbers", "ANALYZE numbers"];
    site.assert_denied(&upkeep).await;
    rows(&site.admin, "GRANT MAINTAIN ON numbers TO bi").await;
    for sql in upkeep {
        rows(&site.bi, sql).await;
    }
    site.assert_denied(&[
        "RESTORE TABLE numbers TO VERSION AS OF 0",
        "CREATE OR REPLACE TABLE numbers (id int)",
        "ALTER TABLE numbers SET TBLPROPERTIES ('k' = 'v')",
        "DROP TABLE numbers",
    ])
    .await;
}

#[tokio::test]
async fn a_revoke_on_another_server_stops_a_prepared_statement() {
    let site = Site::new().await;
    let other = Server::start(site.home.command().env("TARN_CACHE_DIR", site.home.path("other cache")));
    let statement = site.bi.prepare("SELECT id FROM numbers").await.unwrap();
    rows(&site.bi, "BEGIN ISOLATION LEVEL REPEATABLE READ").await;
    assert_eq!(site.bi.query(&statement, &[]).await.unwrap().len(), 5);
    rows(&other.client().await, "REVOKE SELECT ON numbers FROM bi").await;
    let error = site.bi.query(&statement, &[]).await.unwrap_err();
    assert_eq!(error.code().map(|code| code.code()), Some("42501"));
}

#[tokio::test]
async fn a_session_is_no_more_than_its_role_is_now() {
    let site = Site::new().await;
    site.assert_denied(&["SET ROLE tarn", "SET SESSION AUTHORIZATION tarn", "SET session_authorization = tarn"]).await;
    assert!(site.server.connect(Config::new().user("bi").options("-c role=tarn")).await.is_err());
    assert!(site.server.connect(Config::new().user("bi").options("-c session_authorization=tarn")).await.is_err());

    rows(&site.admin, "ALTER ROLE bi SUPERUSER").await;
    assert_eq!(rows(&site.bi, "SELECT count(*) FROM delta_scan('secret')").await, ["3"]);
    rows(&site.admin, "DROP OWNED BY bi; DROP ROLE bi; CREATE USER bi SUPERUSER").await;
    site.assert_denied(&["SELECT * FROM delta_scan('secret')", "SELECT * FROM numbers"]).await;
}

#[tokio::test]
async fn a_violation_shows_its_row_only_to_a_reader() {
    let site = Site::new().await;
    rows(&site.admin, "ALTER TABLE secret ADD CHECK (id > 0); GRANT UPDATE ON secret TO bi").await;
    let sql = "UPDATE secret SET id = 0";
    let (hidden, shown) = (error(&site.bi, sql).await, error(&site.admin, sql).await);
    assert_eq!((hidden.code(), hidden.detail()), (shown.code(), None));
    assert!(shown.detail().unwrap().contains("étiquette"));
}

#[tokio::test]
async fn a_grant_and_the_dropping_of_its_role_cannot_both_commit() {
    let site = Site::new().await;
    rows(&site.admin, "CREATE ROLE brief").await;
    rows(&site.admin, "BEGIN; GRANT SELECT ON secret TO brief").await;
    rows(&site.server.client().await, "DROP ROLE brief").await;
    assert_eq!(error(&site.admin, "COMMIT").await.code().code(), "40001");
}

#[tokio::test]
async fn what_is_left_out_is_refused_by_name() {
    let site = Site::new().await;
    for (sql, feature) in [
        ("GRANT SELECT (id) ON secret TO bi", "columns"),
        ("GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO bi", "SEQUENCES"),
        ("ALTER ROLE bi CONNECTION LIMIT 3", "CONNECTION LIMIT"),
        ("ALTER ROLE bi PASSWORD 'md50123456789abcdef0123456789abcdef'", "MD5"),
        ("ALTER ROLE tarn PASSWORD 'new'", "bootstrap superuser"),
        ("GRANT READ FILES ON LOCATION '/data/*' TO bi", "wildcard"),
    ] {
        let error = error(&site.admin, sql).await;
        assert!(error.code().code() == "0A000" && error.message().contains(feature), "{sql}: {error}");
    }
}
