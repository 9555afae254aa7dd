//! Paths in statements and in logs.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::Site;
use crate::support::{error, eventually, rows};

impl Site {
    /// Adds the tables `inbox/open` and `inbox2/closed` beside the lake, and grants `bi` the reading of `inbox`.
    async fn with_inbox() -> (Self, String) {
        let site = Self::new().await;
        site.home.add_numbers("../inbox/open", 0..2);
        site.home.add_numbers("../inbox2/closed", 0..2);
        let inbox = site.home.path("inbox").display().to_string();
        rows(&site.admin, &format!("GRANT READ FILES ON LOCATION '{inbox}' TO bi")).await;
        rows(&site.admin, "GRANT CREATE ON SCHEMA public TO bi").await;
        (site, inbox)
    }

    async fn count(&self, source: &str) -> String {
        rows(&self.bi, &format!("SELECT count(id) FROM {source}")).await.concat()
    }

    /// Makes the second commit of `table` add the data file of `secret`, by a `path` in its log.
    fn add_secret_file(&self, table: &str, path: &str) {
        let log = fs::read_to_string(self.home.path("lake/secret/_delta_log/00000000000000000000.json")).unwrap();
        let add = log.lines().last().unwrap().replace("part-0.parquet", path);
        fs::write(self.home.path(table).join("_delta_log/00000000000000000001.json"), add).unwrap();
    }
}

/// The statements that read a Delta table's folder, or its files.
fn readings(folder: &str) -> [String; 5] {
    [
        format!("SELECT * FROM delta_scan('{folder}')"),
        format!("SELECT * FROM read_parquet('{folder}/part-0.parquet')"),
        format!("SELECT * FROM read_parquet('{folder}/*.parquet')"),
        format!("CREATE TABLE mine USING DELTA LOCATION '{folder}'"),
        format!("CREATE TABLE mine USING PARQUET LOCATION '{folder}'"),
    ]
}

#[tokio::test]
async fn a_path_needs_a_grant_of_its_prefix() {
    let (site, inbox) = Site::with_inbox().await;
    assert_eq!(site.count(&format!("delta_scan('{inbox}/open')")).await, "2");
    assert_eq!(site.count(&format!("read_parquet('file://{inbox}/*/*.parquet')")).await, "2");
    for folder in [
        "secret".to_owned(),
        "numbers".to_owned(),
        "absent".to_owned(),
        format!("{inbox}2/closed"),
        format!("{inbox}*/closed"),
        format!("{inbox}/../lake/secret"),
        format!("file://{inbox}/%2e%2e/lake/secret"),
        format!("file://{inbox}/..%2Flake/secret"),
    ] {
        site.assert_denied(&readings(&folder)).await;
    }
    site.assert_denied(&[
        format!("SELECT * FROM delta_scan('{inbox}/*/../../lake/secret')"),
        format!("GRANT READ FILES ON LOCATION '{inbox}2' TO bi"),
        "CREATE VIEW mine AS SELECT * FROM delta_scan('secret')".to_owned(),
    ])
    .await;
    let granted = "SELECT grantee, location, privilege_type FROM information_schema.location_privileges";
    assert_eq!(rows(&site.bi, granted).await, [format!("bi|{inbox}/|READ FILES")]);
    rows(&site.admin, &format!("REVOKE ALL ON LOCATION '{inbox}/' FROM bi")).await;
    site.assert_denied(&readings(&format!("{inbox}/open"))).await;
}

#[tokio::test]
async fn a_link_leads_nowhere_that_is_not_granted() {
    let (site, inbox) = Site::with_inbox().await;
    let link = |target: &str, name: &str| symlink(site.home.path(target), site.home.path(name)).unwrap();
    link("lake/secret", "inbox/folder");
    link("inbox/open", "inbox/fair");
    site.home.add_numbers("../inbox/copy", 100..103);
    fs::remove_file(site.home.path("inbox/copy/part-0.parquet")).unwrap();
    link("lake/secret/part-0.parquet", "inbox/copy/part-0.parquet");

    site.assert_denied(&readings(&format!("{inbox}/folder"))).await;
    site.assert_denied(&readings(&format!("{inbox}/copy"))).await;
    site.assert_denied(&["**/*.parquet", "f*/*"].map(|it| format!("SELECT * FROM read_parquet('{inbox}/{it}')"))).await;
    assert_eq!(site.count(&format!("read_parquet('{inbox}/fa*/*')")).await, "2");

    link("nowhere", "inbox/dangling");
    rows(&site.admin, &format!("GRANT WRITE FILES ON LOCATION '{inbox}' TO bi")).await;
    site.assert_denied(&["dangling", "folder/new"].map(|it| format!("CREATE TABLE t (a int) LOCATION '{inbox}/{it}'")))
        .await;
}

#[tokio::test]
async fn no_grant_reaches_the_catalog() {
    let site = Site::new().await;
    let lake = site.home.path("lake").display().to_string();
    rows(&site.admin, &format!("GRANT ALL ON LOCATION '{lake}' TO bi; GRANT CREATE ON SCHEMA public TO bi")).await;
    assert_eq!(site.count("delta_scan('secret')").await, "3");
    site.assert_denied(&readings("_tarn/catalog")).await;
    site.assert_denied(&["CREATE TABLE t (a int) LOCATION '_tarn/t'"]).await;
}

#[tokio::test]
async fn an_attached_table_has_only_its_owners_right_to_the_files() {
    let (site, inbox) = Site::with_inbox().await;
    rows(&site.bi, &format!("CREATE TABLE mine USING DELTA LOCATION '{inbox}/open'")).await;
    assert_eq!(site.count("mine").await, "2");
    let writes: [&str; 8] = [
        &format!("CREATE TABLE new (a int) LOCATION '{inbox}/new'"),
        "DELETE FROM mine",
        "ALTER TABLE mine ADD COLUMN more int",
        "COMMENT ON TABLE mine IS 'mine'",
        "OPTIMIZE mine",
        "VACUUM mine",
        "RESTORE TABLE mine TO VERSION AS OF 0",
        "CREATE OR REPLACE TABLE mine (id int)",
    ];
    site.assert_denied(&writes).await;
    rows(&site.admin, &format!("GRANT WRITE FILES ON LOCATION '{inbox}' TO bi")).await;
    for sql in writes {
        rows(&site.bi, sql).await;
    }
    rows(&site.admin, &format!("REVOKE READ FILES ON LOCATION '{inbox}' FROM bi")).await;
    site.assert_denied(&["TABLE mine", "TABLE new"]).await;
}

#[tokio::test]
async fn a_view_reads_a_path_with_its_owners_rights() {
    let site = Site::new().await;
    rows(&site.admin, "CREATE VIEW shown AS SELECT id FROM delta_scan('secret'); GRANT SELECT ON shown TO bi").await;
    assert_eq!(site.count("shown").await, "3");
    rows(&site.admin, "ALTER VIEW shown OWNER TO bi").await;
    site.assert_denied(&["TABLE shown"]).await;
}

#[tokio::test]
async fn a_log_that_points_outside_its_table_needs_a_grant_of_that_place() {
    let (site, inbox) = Site::with_inbox().await;
    site.add_secret_file("lake/numbers", "../secret/part-0.parquet");
    site.add_secret_file("inbox/open", &format!("file://{inbox}/../lake/secret/part-0.parquet"));
    rows(&site.bi, &format!("CREATE TABLE mine USING DELTA LOCATION '{inbox}/open'")).await;
    rows(&site.admin, &format!("GRANT ALL ON numbers TO bi; GRANT WRITE FILES ON LOCATION '{inbox}' TO bi")).await;
    site.assert_denied(&[
        "TABLE numbers",
        "UPDATE numbers SET id = 1",
        "OPTIMIZE numbers",
        &format!("SELECT * FROM delta_scan('{inbox}/open')"),
        "TABLE mine",
        "ALTER TABLE mine ALTER id TYPE text",
    ])
    .await;
    assert_eq!(site.count("numbers VERSION AS OF 0").await, "5");
    site.assert_hides_statistics("numbers").await;

    rows(&site.admin, "RESTORE TABLE numbers TO VERSION AS OF 0").await;
    assert_eq!(site.count("numbers").await, "5");
    site.assert_denied(&["SELECT * FROM numbers VERSION AS OF 1"]).await;
    rows(&site.admin, "GRANT READ FILES ON LOCATION 'secret' TO bi").await;
    assert_eq!(site.count("numbers VERSION AS OF 1").await, "8");
}

#[tokio::test]
async fn a_checkpoint_cannot_name_a_sidecar_outside_its_log() {
    let site = Site::new().await;
    rows(&site.admin, "ALTER TABLE secret SET TBLPROPERTIES ('delta.checkpointInterval' = '2')").await;
    rows(&site.admin, "INSERT INTO secret (id) VALUES (1)").await;
    let checkpoint = "secret/_delta_log/00000000000000000002.checkpoint.parquet";
    let source = site.home.path("lake").join(checkpoint);
    eventually("there is a checkpoint", || source.exists());
    let first = fs::read_to_string(site.home.path("lake/secret/_delta_log/00000000000000000000.json")).unwrap();

    for (table, sidecar) in [("fair", "own.parquet".to_owned()), ("foul", format!("../../../{checkpoint}"))] {
        let log = site.home.path(&format!("lake/{table}/_delta_log"));
        fs::create_dir_all(log.join("_sidecars")).unwrap();
        let size = fs::copy(&source, log.join("_sidecars/own.parquet")).unwrap();
        let features = ["v2Checkpoint"];
        let actions = [
            json!({"protocol":
                {"minReaderVersion": 3, "minWriterVersion": 7, "readerFeatures": features, "writerFeatures": features}}),
            serde_json::from_str(first.lines().nth(1).unwrap()).unwrap(),
            json!({"checkpointMetadata": {"version": 0}}),
            json!({"sidecar": {"path": sidecar, "sizeInBytes": size, "modificationTime": 0}}),
        ];
        let lines = actions.map(|action| format!("{action}\n"));
        fs::write(log.join("00000000000000000000.json"), lines[..2].concat()).unwrap();
        fs::write(log.join(format!("{:020}.checkpoint.{}.json", 0, uuid::Uuid::new_v4())), lines.concat()).unwrap();
    }
    rows(&site.admin, "DESCRIBE DETAIL fair").await;
    assert!(error(&site.admin, "DESCRIBE DETAIL foul").await.message().contains("sidecar"));
}
