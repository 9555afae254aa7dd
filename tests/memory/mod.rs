//! Statements that do not fit in memory: they spill and finish, or fail alone.

mod answers;
mod failures;
mod writes;

use tokio_postgres::Client;

use crate::support::rows;

/// The rows of a query, once they have been found to be the same when it may hold only `memory`.
async fn same_when_spilled(client: &Client, memory: &str, sql: &str) -> Vec<String> {
    let expected = rows(client, &format!("RESET tarn.query_memory; {sql}")).await;
    let got = rows(client, &format!("SET tarn.query_memory = '{memory}'; {sql}")).await;
    let difference = got.iter().zip(&expected).find(|(got, expected)| got != expected);
    assert_eq!((difference, got.len()), (None, expected.len()), "with {memory}: {sql}");
    got
}
