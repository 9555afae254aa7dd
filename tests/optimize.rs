//! What OPTIMIZE does to a table's files.

use crate::support::{Home, Server, rows};

#[tokio::test]
async fn z_order_clusters_both_columns_of_a_table_that_does_not_fit_in_memory() {
    let home = Home::with_numbers(250);
    let server = Server::start(home.command().args(["--memory-limit", "8MB"]));
    let client = server.client().await;
    let grid = "SELECT a.id * a.id AS x, b.label AS y, repeat('-', 13) AS pad FROM numbers a, numbers b";
    let folder = home.path("grid").display().to_string();
    rows(&client, &format!("CREATE TABLE grid LOCATION '{folder}' AS {grid}")).await;
    rows(&client, "OPTIMIZE grid ZORDER BY (x, y)").await;
    assert_eq!(rows(&client, "SELECT count(*) FROM grid").await, ["62500"]);
    let difference = "SELECT x, y FROM grid VERSION AS OF 0 WHERE x < 900 EXCEPT SELECT x, y FROM grid WHERE x < 900";
    assert!(rows(&client, difference).await.is_empty());

    // A sort by one column would put all the values of the other into any long run of rows.
    let start =
        rows(&client, "SELECT count(DISTINCT x) < 100, count(DISTINCT y) < 100 FROM (SELECT * FROM grid LIMIT 2000) t");
    assert_eq!(start.await, ["t|t"]);
}
