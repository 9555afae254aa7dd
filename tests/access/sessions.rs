//! COPY and cursors, and what one role's session can see of another's or do to it.

use tokio_postgres::Config;

use super::Site;
use crate::support::rows;

#[tokio::test]
async fn no_other_way_to_run_a_statement_avoids_its_checks() {
    let site = Site::new().await;
    site.assert_denied(&[
        "COPY (SELECT * FROM delta_scan('secret')) TO STDOUT",
        "DECLARE c CURSOR WITH HOLD FOR TABLE secret",
        "PREPARE p AS TABLE secret; EXECUTE p",
        "EXPLAIN ANALYZE TABLE secret",
        "LOCK secret IN ACCESS SHARE MODE; SELECT 1",
        "SELECT set_config('session_authorization', 'tarn', false)",
    ])
    .await;
    rows(&site.bi, "PREPARE counted AS SELECT count(*) FROM numbers; EXECUTE counted").await;
    rows(&site.admin, "REVOKE SELECT ON numbers FROM bi").await;
    site.assert_denied(&["EXECUTE counted"]).await;
}

#[tokio::test]
async fn query_texts_are_private_and_hold_no_password() {
    let site = Site::new().await;
    let shown = "SELECT query FROM pg_stat_activity WHERE pid <> pg_backend_pid()";
    rows(&site.admin, "SELECT 'confidential'").await;
    assert_eq!(rows(&site.bi, shown).await, ["<insufficient privilege>"]);
    rows(&site.admin, "GRANT pg_read_all_stats TO bi; CREATE USER ann PASSWORD 'hunter2'").await;
    let text = rows(&site.bi, shown).await.concat();
    assert!(text.contains("CREATE USER ann") && !text.contains("hunter2"), "{text}");
}

#[tokio::test]
async fn a_role_stops_only_the_sessions_that_it_has_a_right_to() {
    let site = Site::new().await;
    rows(&site.admin, "CREATE USER ann").await;
    let _ann = site.server.connect(Config::new().user("ann")).await.unwrap();
    let signals = |user: &str| {
        ["cancel", "terminate"]
            .map(|verb| format!("SELECT pg_{verb}_backend(pid) FROM pg_stat_activity WHERE usename = '{user}'"))
    };
    site.assert_denied(&signals("ann")).await;
    rows(&site.admin, "GRANT pg_signal_backend TO bi").await;
    site.assert_denied(&signals("tester")).await;
    for sql in signals("ann") {
        assert_eq!(rows(&site.bi, &sql).await, ["t"]);
    }
}
