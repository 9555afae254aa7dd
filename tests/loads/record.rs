//! Each file is loaded exactly once.

use std::ops::Range;

use super::Site;
use crate::support::{Server, eventually, rows};

const LOAD: &str = "COPY INTO t FROM 'in' FILEFORMAT = JSON";
const IDS: &str = "SELECT id FROM t ORDER BY id";

impl Site {
    /// With a table `t` in the folder of that name, and a file with the id 1.
    async fn with_inbox(properties: &str) -> Self {
        let site = Self::new().await;
        site.run(&format!("CREATE TABLE t (id int) LOCATION 't' {properties}")).await;
        site.deliver("a", 1..2);
        site
    }

    fn deliver(&self, name: &str, ids: Range<i32>) {
        self.write(&format!("in/{name}.json"), ids.map(|id| format!("{{\"id\": {id}}}\n")).collect::<String>());
    }

    fn second_server(&self) -> Server {
        Server::start(self.home.command().env("TARN_CACHE_DIR", self.home.path("other cache")))
    }
}

#[tokio::test]
async fn a_file_is_known_by_its_place_however_that_is_spelled() {
    let site = Site::with_inbox("").await;
    let lake = site.home.path("lake");
    std::os::unix::fs::symlink(lake.join("in"), lake.join("link")).unwrap();
    site.write("in/growing.json", "");
    assert_eq!(site.run(LOAD).await, "1|1|1|0|0");
    let lake = lake.display();
    for path in ["in/a.json", "in/*.json", "link/", &format!("{lake}/link/../in"), &format!("file://{lake}/%69n")] {
        assert_eq!(site.run(&format!("COPY INTO t FROM '{path}' FILEFORMAT = JSON")).await, "0|0|0|1|0", "{path}");
    }
    assert_eq!(site.names("t/_delta_log").len(), 2);
    site.deliver("a", 1..3);
    site.deliver("growing", 5..6);
    assert_eq!(site.run(LOAD).await, "1|1|1|1|0");
    site.run(&format!("{LOAD} FILES = ('a.json') COPY_OPTIONS ('force' = 'true')")).await;
    assert_eq!(site.run(IDS).await, "1 1 2 5");
}

#[tokio::test]
async fn the_record_is_emptied_and_restored_with_the_table() {
    let site = Site::with_inbox("").await;
    site.run(LOAD).await;
    site.deliver("b", 2..3);
    site.run(LOAD).await;
    for (change, loaded) in [
        ("OPTIMIZE t", "0|0|0|2|0"),
        ("RESTORE t TO VERSION AS OF 1", "1|1|1|1|0"),
        ("ALTER TABLE t ALTER id TYPE bigint", "0|0|0|2|0"),
        ("DELETE FROM t", "0|0|0|2|0"),
        ("TRUNCATE t", "2|2|2|0|0"),
        ("CREATE OR REPLACE TABLE t (id int)", "2|2|2|0|0"),
        ("TRUNCATE t; RESTORE t TO VERSION AS OF 2", "0|0|0|2|0"),
    ] {
        site.run(change).await;
        assert_eq!(site.run(LOAD).await, loaded, "{change}");
    }
    assert_eq!(site.run(IDS).await, "1 2");
}

#[tokio::test]
async fn the_record_is_part_of_the_transaction() {
    let site = Site::with_inbox("").await;
    for create in ["", "CREATE TEMPORARY TABLE t (id int);", "DROP TABLE t; DROP TABLE t; CREATE TABLE t (id int);"] {
        site.run(&format!("BEGIN; {create} SAVEPOINT before")).await;
        assert_eq!(site.run(&format!("{LOAD}; {LOAD}; ROLLBACK TO before")).await, "1|1|1|0|0 0|0|0|1|0");
        site.run(&format!("{LOAD}; INSERT INTO t VALUES (2); COMMIT")).await;
        assert_eq!(site.run(&format!("{LOAD}; {IDS}")).await, "0|0|0|1|0 1 2", "{create}");
    }
    site.fails(&format!("SET TRANSACTION READ ONLY; {LOAD}"), &["25006"]).await;
}

#[tokio::test]
async fn loads_conflict_only_over_the_same_file() {
    let site = Site::with_inbox("").await;
    let other = site.second_server();
    let other = other.client().await;
    site.deliver("b", 2..3);
    site.run(&format!("BEGIN; {LOAD} FILES = ('a.json')")).await;
    rows(&other, &format!("{LOAD} FILES = ('b.json'); INSERT INTO t VALUES (0)")).await;
    site.run("COMMIT").await;

    site.deliver("c", 3..4);
    site.run(&format!("BEGIN; {LOAD}")).await;
    rows(&other, LOAD).await;
    site.fails("COMMIT", &["40001", "same files"]).await;
    assert_eq!(site.run(IDS).await, "0 1 2 3");

    // The forced rows would outlive the TRUNCATE, and their record would not.
    site.run("BEGIN; TRUNCATE t").await;
    rows(&other, &format!("{LOAD} COPY_OPTIONS ('force' = 'true')")).await;
    site.fails("COMMIT", &["40001"]).await;
}

#[tokio::test]
async fn loads_that_race_on_two_servers_double_no_row() {
    let site = Site::with_inbox("").await;
    let other = site.second_server();
    let clients = [site.server.client().await, site.server.client().await, other.client().await, other.client().await];
    for round in 0..4 {
        site.deliver(&format!("r{round}"), 2 + round * 500..502 + round * 500);
        futures::future::join_all(clients.iter().map(|client| rows(client, LOAD))).await;
    }
    assert_eq!(site.run("SELECT count(*), count(DISTINCT id) FROM t").await, "2001|2001");
}

#[tokio::test]
async fn a_load_that_is_killed_midway_is_simply_run_again() {
    let site = Site::with_inbox(
        "TBLPROPERTIES ('delta.targetFileSize' = '4kb', 'delta.autoOptimize.optimizeWrite' = 'false')",
    )
    .await;
    site.run(LOAD).await;
    site.deliver("b", 2..20_001);
    let doomed = site.second_server();
    let client = doomed.client().await;
    // The lock holds the load at its last rows.
    let holder = doomed.client().await;
    rows(&holder, "SELECT pg_advisory_lock(1)").await;
    let stalled =
        "COPY INTO t FROM (SELECT id FROM 'in' WHERE id < 20000 OR pg_advisory_lock(1)::text = '') FILEFORMAT = JSON";
    let loading = tokio::spawn(async move { client.simple_query(stalled).await });
    while rows(&holder, "SELECT count(*) FROM pg_locks WHERE NOT granted").await == ["0"] {
        assert!(!loading.is_finished());
        tokio::task::yield_now().await;
    }
    drop(doomed);
    assert!(loading.await.unwrap().is_err());
    assert_eq!(site.run(LOAD).await, "19999|19999|1|1|0");
    assert_eq!(site.run("SELECT count(*), count(DISTINCT id) FROM t").await, "20000|20000");
}

#[tokio::test]
async fn the_record_outlives_the_commits_that_made_it_and_moves_with_the_lake() {
    let properties = "TBLPROPERTIES ('delta.checkpointInterval' = '2', 'delta.logRetentionDuration' = 'interval 0 seconds', \
        'delta.setTransactionRetentionDuration' = 'interval 0 seconds')";
    let site = Site::with_inbox(properties).await;
    site.run(LOAD).await;
    site.run("INSERT INTO t VALUES (2)").await;
    eventually("the load's commit is cleaned away", || {
        !site.names("t/_delta_log").contains(&format!("{:020}.json", 1))
    });
    let Site { server, home, .. } = site;
    server.stop(libc::SIGTERM);
    std::fs::rename(home.path("lake"), home.path("moved")).unwrap();
    let server = Server::start(home.command().env("TARN_LAKE", home.path("moved")));
    assert_eq!(rows(&server.client().await, &format!("{LOAD}; {IDS}")).await, ["0|0|0|1|0", "1", "2"]);
}
