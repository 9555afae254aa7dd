//! The functions as SQL reaches them: through the binder and the evaluator, with no engine.

mod aggregates;
mod harness;
mod resolution;

use std::path::Path;

/// Checks what each `SELECT` gives, and reports all the differences at once.
fn check<'a>(cases: impl IntoIterator<Item = (&'a str, &'a str)>, run: impl Fn(&str) -> String) {
    let outcomes = cases.into_iter().map(|(sql, expected)| (sql, expected, run(sql)));
    let differences: Vec<_> = outcomes
        .filter(|(_, expected, actual)| expected != actual)
        .map(|(sql, expected, actual)| format!("{sql}\n  expected {expected}\n  found    {actual}"))
        .collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

#[test]
fn the_examples_give_what_they_say() {
    assert!(tarn_functions::examples().count() > 100);
    check(tarn_functions::examples(), |sql| harness::select(sql).map_or_else(|error| error.to_string(), |it| it.0));
}

#[test]
fn the_edge_cases_give_what_postgresql_gives() {
    let lines = include_str!("cases.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    check(lines.map(|line| line.split_once(" ==> ").expect("a case has an outcome")), harness::outcome);
}

#[test]
fn the_reference_is_current() {
    let (path, page) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/functions.md"), tarn_functions::reference());
    if std::env::var_os("REWRITE").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "docs/functions.md is stale: rerun with REWRITE=1");
}
