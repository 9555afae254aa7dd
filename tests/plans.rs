//! Statistics, EXPLAIN ANALYZE, and the choices that the engine makes once it sees real rows.

use serde_json::Value;
use tokio_postgres::Client;

use crate::support::{Home, rows};

/// The plan's nodes, parents first.
async fn nodes(client: &Client, options: &str, sql: &str) -> Vec<Value> {
    let document = rows(client, &format!("EXPLAIN ({options}, FORMAT JSON) {sql}")).await.concat();
    let (mut nodes, mut pending) =
        (Vec::new(), vec![serde_json::from_str::<Value>(&document).unwrap()[0]["Plan"].take()]);
    while let Some(node) = pending.pop() {
        pending.extend(node["Plans"].as_array().into_iter().flatten().rev().cloned());
        nodes.push(node);
    }
    nodes
}

fn figure(nodes: &[Value], (key, value): (&str, &str), name: &str) -> f64 {
    let node = nodes.iter().find(|node| node[key] == value).unwrap_or_else(|| panic!("no {value} in {nodes:?}"));
    node[name].as_f64().unwrap_or_else(|| panic!("no {name} in {node}"))
}

const NUMBERS: (&str, &str) = ("Relation Name", "numbers");

/// A table that is too large to be its own sample, in three files.
fn home() -> Home {
    let home = Home::new();
    (0..3).for_each(|file| home.add_numbers("numbers", file * 70_000..(file + 1) * 70_000));
    home
}

#[tokio::test]
async fn statistics_gather_themselves_follow_commits_and_survive_a_restart() {
    let home = home();
    let sql = "SELECT count(*) FROM numbers WHERE id % 4 = 1 AND id % 2 = 1";
    let is_near = |estimate: f64, truth: f64| (estimate / truth - 1.0).abs() < 0.2;
    let server = home.serve();
    let client = server.client().await;
    assert!(!is_near(figure(&nodes(&client, "ANALYZE", sql).await, NUMBERS, "Plan Rows"), 52_500.0));
    assert!(is_near(figure(&nodes(&client, "COSTS", sql).await, NUMBERS, "Plan Rows"), 52_500.0));
    server.stop(libc::SIGTERM);

    home.add_numbers("numbers", 210_000..215_000);
    let server = home.serve();
    let client = server.client().await;
    assert!(is_near(figure(&nodes(&client, "COSTS", sql).await, NUMBERS, "Plan Rows"), 53_750.0));
    let known =
        "SELECT attname, n_distinct < -0.9, histogram_bounds IS NOT NULL FROM pg_stats WHERE tablename = 'numbers'";
    assert_eq!(rows(&client, known).await, ["id|t|t"]);
}

#[tokio::test]
async fn analyze_fills_pg_stats() {
    let home = Home::new();
    let server = home.serve();
    let client = server.client().await;
    rows(&client, "CREATE TABLE t AS SELECT CASE WHEN n <= 6 THEN 'a' WHEN n <= 8 THEN chr(91 + n) END AS c FROM generate_series(1, 10) n").await;
    let sql = "SELECT null_frac, n_distinct, most_common_vals, most_common_freqs, histogram_bounds FROM pg_stats";
    for analyze in ["ANALYZE t", "ANALYZE TABLE t COMPUTE STATISTICS FOR COLUMNS c"] {
        assert_eq!(rows(&client, &format!("{analyze}; {sql}")).await, ["0.2|-0.3|{a}|{0.6}|{b,c}"]);
    }
}

#[tokio::test]
async fn a_dimensions_filter_skips_the_files_and_blocks_of_a_fact_table() {
    let home = home();
    home.add_numbers("few", 100_000..100_500);
    let server = home.serve();
    let client = server.client().await;
    let sql = "SELECT count(*) FROM numbers n JOIN few f USING (id) WHERE f.label <> ''";
    let plan = nodes(&client, "ANALYZE", sql).await;
    assert_eq!(figure(&plan, ("Node Type", "Hash Join"), "Actual Rows"), 500.0);
    assert_eq!(figure(&plan, NUMBERS, "Actual Rows"), 500.0);
    assert!(figure(&plan, NUMBERS, "Blocks Read") <= 2.0);
    rows(&client, "SET tarn.disable = 'join_filters'").await;
    assert_eq!(figure(&nodes(&client, "ANALYZE", sql).await, NUMBERS, "Actual Rows"), 210_000.0);
}

#[tokio::test]
async fn a_top_n_reads_only_the_end_of_a_table_that_is_in_its_order() {
    let home = home();
    let server = home.serve();
    let client = server.client().await;
    for (order, expected) in [("id", ["0", "1"]), ("id DESC", ["209999", "209998"])] {
        let sql = format!("SELECT id FROM numbers ORDER BY {order} LIMIT 2");
        assert_eq!(rows(&client, &sql).await, expected);
        assert!(figure(&nodes(&client, "ANALYZE", &sql).await, NUMBERS, "Blocks Read") <= 40.0, "{sql}");
    }
}

#[tokio::test]
async fn cutoffs_change_no_answer() {
    let home = home();
    let server = home.serve();
    let client = server.client().await;
    let columns = "id, nullif(id * 7919 % 5003, 17) AS n, (id * 31 % 977)::numeric(30, 2) AS wide, \
        CASE WHEN id % 50000 = 7 THEN 'NaN' WHEN id % 70001 <> 9 THEN sin(id) END AS x, \
        CASE WHEN id < 209990 THEN repeat('z', 70) || id * 13 % 9973 END AS long, label";
    rows(&client, &format!("CREATE TABLE t AS SELECT {columns} FROM numbers WHERE id < 100000")).await;
    rows(&client, &format!("INSERT INTO t SELECT {columns} FROM numbers WHERE id >= 100000")).await;
    let mut queries = Vec::new();
    for key in ["n", "wide", "x", "long", "label"] {
        for order in ["", "DESC", "NULLS FIRST", "DESC NULLS LAST"] {
            queries.push(format!("SELECT {key} FROM t ORDER BY 1 {order} LIMIT 50"));
            queries.push(format!("SELECT id FROM t ORDER BY {key} {order}, id DESC LIMIT 9 OFFSET 45"));
        }
    }
    for join in ["JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"] {
        let from = format!("t {join} (SELECT id * 3 AS id FROM numbers WHERE id < 60000) few ON t.id = few.id");
        queries.push(format!("SELECT t.id, few.id FROM {from} ORDER BY t.n DESC, 1, 2 LIMIT 70"));
    }
    queries.push("SELECT id FROM t UNION ALL SELECT n FROM t ORDER BY 1 LIMIT 100".to_owned());
    queries.push("SELECT id, count(*) OVER (PARTITION BY n) FROM t ORDER BY id LIMIT 5".to_owned());
    for sql in queries {
        let cut = rows(&client, &format!("RESET tarn.disable; {sql}")).await;
        assert_eq!(cut, rows(&client, &format!("SET tarn.disable = 'cutoffs'; {sql}")).await, "{sql}");
    }
}

#[tokio::test]
async fn explain_analyze_runs_a_change_and_explain_does_not() {
    let home = Home::with_numbers(10);
    let server = home.serve();
    let client = server.client().await;
    for (options, left) in [("COSTS", "10"), ("ANALYZE", "7")] {
        assert_eq!(nodes(&client, options, "DELETE FROM numbers WHERE id < 3").await[0]["Operation"], "Delete");
        assert_eq!(rows(&client, "SELECT count(*) FROM numbers").await, [left]);
    }
}

/// Each query takes a path that only large inputs do, and must give what the plain path gives.
#[tokio::test]
async fn adaptive_steps_change_no_answer() {
    let home = home();
    let server = home.serve();
    let client = server.client().await;
    // The planner takes a series to have 100 rows, and so builds on it.
    let series = "generate_series(1, 100000) s(n)";
    let few = "(SELECT id * 150 AS id, label FROM numbers WHERE id < 1000) f";
    let cases = [
        ("swapped_joins", format!("SELECT count(*), sum(n), max(label) FROM {few} JOIN {series} ON n = id")),
        ("swapped_joins", format!("SELECT count(*), sum(n), count(id) FROM {few} FULL JOIN {series} ON n = id")),
        ("swapped_joins", format!("SELECT sum(id) FROM {few} WHERE NOT EXISTS (SELECT FROM {series} WHERE n = id)")),
        ("swapped_joins", format!("SELECT sum(n) FROM {series} WHERE n IN (SELECT id FROM {few})")),
        (
            "divided_joins",
            "SELECT count(*), sum(a.id * b.id) FROM numbers a JOIN numbers b ON a.id % 2 = b.id % 2 \
             WHERE a.id < 1500 AND b.id < 1000"
                .to_owned(),
        ),
        (
            "hashed_windows",
            "SELECT sum(id * before) FROM (SELECT id, lag(id) OVER (PARTITION BY label ORDER BY id) AS before FROM numbers) t"
                .to_owned(),
        ),
        (
            "first_rows",
            "SELECT count(*), sum(id) FROM (SELECT id, rank() OVER (PARTITION BY label ORDER BY bucket DESC) AS place \
             FROM numbers) t WHERE place <= 3"
                .to_owned(),
        ),
        (
            "group_join",
            "SELECT count(*), sum(total * key) FROM (SELECT d.id AS key, d.label, sum(DISTINCT n.id) AS total \
             FROM numbers n JOIN numbers d ON n.id % 700 = d.id WHERE d.id < 500 GROUP BY 1, 2) t"
                .to_owned(),
        ),
    ];
    for (step, sql) in cases {
        let adapted = rows(&client, &format!("RESET tarn.disable; {sql}")).await;
        assert_eq!(adapted, rows(&client, &format!("SET tarn.disable = '{step}'; {sql}")).await, "{sql}");
    }

    let sql = format!("SELECT count(*) FROM {few} JOIN {series} ON n = id");
    let mut memory = Vec::new();
    for disabled in ["", "swapped_joins"] {
        rows(&client, &format!("SET tarn.disable = '{disabled}'")).await;
        memory.push(figure(&nodes(&client, "ANALYZE", &sql).await, ("Node Type", "Hash Join"), "Peak Memory Usage"));
    }
    assert!(memory[0] < memory[1] / 2.0, "the join built on the larger side: {memory:?}");
}
