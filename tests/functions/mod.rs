//! What the declarations of functions promise. Their edge cases are in `sqllogictest/`.

mod accumulators;
mod resolution;

use std::path::Path;

use crate::support::{Home, text_rows};

/// An example that gives several rows has commas between them.
#[tokio::test]
async fn the_examples_give_what_they_say() {
    let home = Home::new();
    let server = home.serve();
    let client = server.client().await;
    let mut differences = Vec::new();
    for (sql, expected) in tarn_functions::examples() {
        let found = match client.simple_query(&format!("SELECT {sql}")).await {
            Ok(messages) => text_rows(&messages).iter().map(|row| row[0]).collect::<Vec<_>>().join(","),
            Err(error) => error.as_db_error().unwrap_or_else(|| panic!("{sql}: {error}")).to_string(),
        };
        if found != expected {
            differences.push(format!("{sql}\n  expected {expected}\n  found    {found}"));
        }
    }
    assert!(tarn_functions::examples().count() > 100);
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn the_reference_is_current() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/functions.md");
    let page = tarn_functions::reference();
    if std::env::var_os("REWRITE").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "docs/functions.md is stale: rerun with REWRITE=1");
}
