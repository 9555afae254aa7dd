//! Runs the cases in `tests/plans/*.plan`. `REWRITE=1` refreshes the expected plans.
//!
//! Blank lines separate blocks, and lines that start with `#` are comments. A block declares one of the [`tables`],
//! besides those in `tables.txt`, or is a case:
//!
//! ```text
//! plan [fires=a,b] [skips=c] [disable=d] [costs]
//! SELECT …
//! ----
//! the expected plan
//! ```

mod tables;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tarn_planner::{
    Environment, ExplainOptions, Explained, Optimized, Outline, Statement, bind, explain, optimize, parse, pass_names,
};
use tarn_types::Result;

use self::tables::{Tables, options};

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/plans")
}

fn files() -> Vec<PathBuf> {
    let paths = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "plan")).collect()
}

fn common_tables() -> Tables {
    let mut tables = Tables::default();
    fs::read_to_string(folder().join("tables.txt")).unwrap().split("\n\n").for_each(|block| tables.declare(block));
    tables
}

fn plan(sql: &str, tables: &Tables, disabled: &[String]) -> Result<Optimized> {
    let Statement::Query(text) = parse(sql)?.remove(0) else { panic!("not a query: {sql}") };
    let environment = Environment { catalog: tables, functions: tarn_functions::registry(), context: &Arc::default() };
    optimize(bind(&text, &environment, &[])?, &environment, disabled)
}

fn lines(plan: Optimized, costs: bool) -> Vec<String> {
    let options = ExplainOptions { costs, ..ExplainOptions::default() };
    explain(
        &[Explained { plan: Outline::new(plan), actual: Vec::new(), advice: Vec::new() }],
        Duration::ZERO,
        Duration::ZERO,
        &options,
    )
}

/// Gives the block as it should read, and adds to `faults` what rewriting it would not mend.
fn run_block(block: &str, tables: &mut Tables, faults: &mut Vec<String>) -> String {
    let question = block.split_once("\n----").map_or(block, |(question, _)| question);
    let written: Vec<&str> = question.lines().filter(|line| !line.starts_with('#')).collect();
    let words: Vec<&str> = written[0].split_whitespace().collect();
    if words[0] == "table" {
        tables.declare(&written.join("\n"));
        return block.to_owned();
    }
    let (sql, options) = (written[1..].join("\n"), options(&words));
    let names = |option| options.get(option).into_iter().flat_map(|names| names.split(','));
    let disabled: Vec<String> = names("disable").map(str::to_owned).collect();
    let optimized = plan(&sql, tables, &disabled).unwrap_or_else(|error| panic!("{sql}\n{error}"));
    for name in names("fires").filter(|name| !optimized.fired.contains(name)) {
        faults.push(format!("{name} did not fire for\n{sql}"));
    }
    for name in names("skips").filter(|name| optimized.fired.contains(name) || !pass_names().contains(name)) {
        faults.push(format!("{name} fired, or is no pass, for\n{sql}"));
    }
    // Debug builds check the plan after each pass, so this finds a pass that relies on another.
    for name in pass_names() {
        if let Err(error) = plan(&sql, tables, &[name.to_owned()]) {
            faults.push(format!("without {name}: {error}\n{sql}"));
        }
    }
    format!("{question}\n----\n{}", lines(optimized, words.contains(&"costs")).join("\n"))
}

#[test]
fn plans_are_as_expected() {
    let rewrite = std::env::var_os("REWRITE").is_some();
    let mut faults = Vec::new();
    for path in files() {
        let mut tables = common_tables();
        let mut blocks = Vec::new();
        for expected in fs::read_to_string(&path).unwrap().trim_end().split("\n\n") {
            let actual = run_block(expected, &mut tables, &mut faults);
            if actual != expected && !rewrite {
                faults.push(format!("in {}, expected\n{expected}\nbut got\n{actual}", path.display()));
            }
            blocks.push(actual);
        }
        if rewrite {
            fs::write(&path, blocks.join("\n\n") + "\n").unwrap();
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
fn a_long_chain_of_joins_has_no_cross_product() {
    for count in [12, 64, 120] {
        let from: Vec<_> = (0..count).map(|index| format!("a t{index}")).collect();
        // Neighbours in the chain are far apart in FROM.
        let link = |index: usize| format!("t{}.x = t{}.k", index * 11 % count, (index + 1) * 11 % count);
        let links: Vec<_> = (0..count - 1).map(link).collect();
        let sql = format!("SELECT count(*) FROM {} WHERE {}", from.join(", "), links.join(" AND "));
        let explain = move || lines(plan(&sql, &common_tables(), &[]).unwrap(), false);
        let thread = std::thread::Builder::new().stack_size(tarn_planner::STACK_SIZE).spawn(explain).unwrap();
        let lines = thread.join().unwrap();
        assert_eq!(lines.iter().filter(|line| line.contains("Join on=")).count(), count - 1, "{count} tables");
    }
}
