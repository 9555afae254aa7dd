//! Which tables, and which versions of them, a statement sees.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};

use crate::support::{Home, error, rows};

const COUNT: &str = "SELECT count(*) FROM numbers";

#[tokio::test]
async fn tables_and_commits_show_in_the_next_query() {
    let home = Home::new();
    let server = home.serve();
    let client = server.client().await;
    assert_eq!(error(&client, COUNT).await.code().code(), "42P01");
    home.add_numbers("numbers", 0..10);
    let prepared = client.prepare(COUNT).await.unwrap();
    assert_eq!(rows(&client, COUNT).await, ["10"]);
    home.add_numbers("numbers", 10..15);
    assert_eq!(client.query_one(&prepared, &[]).await.unwrap().get::<_, i64>(0), 15);

    std::fs::remove_dir_all(home.path("lake/numbers")).unwrap();
    assert_eq!(error(&client, COUNT).await.code().code(), "42P01");
    home.add_numbers("numbers", 100..102);
    assert_eq!(rows(&client, "SELECT sum(id) FROM numbers").await, ["201"]);
}

#[tokio::test]
async fn only_repeatable_read_keeps_a_table_at_one_version() {
    let home = Home::with_numbers(10);
    let server = home.serve();
    let (committed, repeatable) = (server.client().await, server.client().await);
    assert_eq!(rows(&committed, &format!("BEGIN; {COUNT}")).await, ["10"]);
    assert_eq!(rows(&repeatable, &format!("BEGIN ISOLATION LEVEL REPEATABLE READ; {COUNT}")).await, ["10"]);
    home.add_numbers("numbers", 10..15);
    assert_eq!(rows(&committed, COUNT).await, ["15"]);
    assert_eq!(rows(&repeatable, "SELECT count(*) FROM public.\"numbers\"").await, ["10"]);
    assert_eq!(rows(&repeatable, &format!("COMMIT; {COUNT}")).await, ["15"]);
}

#[tokio::test]
async fn max_staleness_allows_an_older_version() {
    let home = Home::with_numbers(10);
    let server = home.serve();
    let client = server.client().await;
    assert_eq!(rows(&client, &format!("SET tarn.max_staleness = '1h'; {COUNT}")).await, ["10"]);
    home.add_numbers("numbers", 10..15);
    assert_eq!(rows(&client, COUNT).await, ["10"]);
    assert_eq!(rows(&client, &format!("RESET tarn.max_staleness; {COUNT}")).await, ["15"]);
}

#[tokio::test]
async fn names_follow_the_search_path_and_forgive_case() {
    let home = Home::with_numbers(1);
    home.add_numbers("sales/numbers", 0..2);
    home.add_numbers("sales/Returns", 0..3);
    let server = home.serve();
    let client = server.client().await;
    assert_eq!(rows(&client, &format!("{COUNT}; SELECT count(*) FROM sales.numbers")).await, ["1", "2"]);
    assert_eq!(rows(&client, &format!("SET search_path = absent, sales, public; {COUNT}")).await, ["2"]);
    assert_eq!(rows(&client, "SELECT count(*) FROM returns").await, ["3"]);
    assert_eq!(error(&client, "SELECT count(*) FROM \"returns\"").await.code().code(), "42P01");
}

#[tokio::test]
async fn a_prepared_statement_refuses_a_table_whose_columns_changed() {
    let home = Home::with_numbers(1);
    let server = home.serve();
    let client = server.client().await;
    let prepared = client.prepare("SELECT id FROM numbers").await.unwrap();
    std::fs::remove_dir_all(home.path("lake/numbers")).unwrap();
    home.add("numbers", [("id", Arc::new(StringArray::from(vec!["8 bytes!"])) as ArrayRef)]);
    let error = client.query(&prepared, &[]).await.unwrap_err();
    assert_eq!(error.as_db_error().unwrap().message(), "cached plan must not change result type");
}
