//! Long and deep statements, and large values.

use super::Subject;
use crate::support::{Home, error, rows};

/// `item` for each number below `count`, which stands for its `#`.
fn list(count: usize, item: &str, separator: &str) -> String {
    (0..count).map(|number| item.replace('#', &number.to_string())).collect::<Vec<_>>().join(separator)
}

#[tokio::test]
async fn long_lists_and_chains_give_their_answers() {
    let home = Home::with_numbers(1000);
    let server = home.serve();
    let client = server.client().await;
    let count = |condition: String| format!("SELECT count(*) FROM numbers WHERE {condition}");
    for (sql, expected) in [
        (count(format!("id IN ({})", list(100_000, "#0", ","))), "100"),
        (count(format!("id::text NOT IN ({})", list(100_000, "'#0'", ","))), "901"),
        (count(format!("(id, id::text) IN ({})", list(10_000, "(#0, '#0')", ","))), "99"),
        // The ids below 600 whose bucket is NULL might be in the list, and so are not known to be outside it.
        (count(format!("(id, bucket) NOT IN ({})", list(600, "(#, -1)", ","))), "945"),
        (count(list(10_001, "id = #0", " OR ")), "100"),
        (count(list(10_001, "id <> #0", " AND ")), "900"),
        (count(format!("CASE id {} END = 7", list(5000, "WHEN # THEN #", " "))), "1"),
        (format!("SELECT sum(a) FROM ({}) it", list(1000, "SELECT # a", " UNION ALL ")), "499500"),
        (format!("SELECT {} FROM numbers WHERE id = 2", list(2000, "id", " + ")), "4000"),
    ] {
        assert_eq!(rows(&client, &sql).await, [expected], "{sql:.80}");
    }
}

#[tokio::test]
async fn a_long_insert_takes_little_more_memory_than_its_text() {
    let home = Home::new();
    let server = home.serve();
    let client = server.client().await;
    rows(&client, "CREATE TABLE t (id int, note text DEFAULT 'none', day date, price numeric(9,2))").await;
    let varied = list(1000, "(-#, 'it''s (#', '2026-01-01'::date, #.5), (#, DEFAULT, NULL, 1 + 1)", ",\n");
    let values = format!("{varied}, {}", list(150_000, "(1, 'x', NULL, 0)", ","));
    rows(&client, &format!("INSERT INTO t VALUES {values}")).await;
    let totals = "SELECT count(*), sum(abs(id)), min(note), max(note), count(day), sum(price) FROM t";
    assert_eq!(rows(&client, totals).await, ["152000|1149000|it's (0|x|1000|502000.00"]);
    assert!(server.peak_memory_megabytes() < 200, "{} MB", server.peak_memory_megabytes());
}

#[tokio::test]
async fn a_long_insert_behaves_as_a_short_one() {
    let home = Home::new();
    let server = home.serve();
    let client = server.client().await;
    rows(&client, "CREATE TABLE t (id int CHECK (id >= 0), note text DEFAULT 'none')").await;
    let many = list(12_000, "(#)", ",");
    let insert = |last: &str| format!("INSERT INTO t (id) VALUES {many}, {last}");
    for last in ["(12000)", "(12000 + floor(random()))", "((SELECT 12000))"] {
        let returned = rows(&client, &format!("{} RETURNING id", insert(last))).await;
        assert!(returned.join(",") == list(12_001, "#", ","), "{last}");
    }
    for (last, state, offset) in
        [("('x')", "22P02", 1), ("(1, 2)", "42601", 1), ("(1 +)", "42601", 4), ("(a)", "42703", 1)]
    {
        let (error, position) = (error(&client, &insert(last)).await, (insert("").len() + offset + 1) as u32);
        let position = tokio_postgres::error::ErrorPosition::Original(position);
        assert_eq!((error.code().code(), error.position()), (state, Some(&position)), "{last}");
    }
    assert_eq!(error(&client, &insert("(-1)")).await.code().code(), "23514");
    assert_eq!(client.execute(&insert("(1) UNION VALUES (2)"), &[]).await.unwrap(), 12_000);
    assert_eq!(client.execute(&insert("(1)"), &[]).await.unwrap(), 12_001);
    assert_eq!(rows(&client, "SELECT count(*) FROM t WHERE note = 'none'").await, ["60004"]);
}

#[test]
fn deep_statements_run_up_to_a_limit_and_are_refused_beyond_it() {
    let mut subject = Subject::new();
    subject.run("CREATE TABLE t AS SELECT 1 a, '[]'::jsonb j");
    for (start, open, core, close, end, depth) in [
        ("SELECT ", "(", "a", ")", " FROM t", 1300),
        ("SELECT ", "abs(", "a", ")", " FROM t", 1300),
        ("SELECT ", "(", "a = 0", " OR a > 0)", " FROM t", 1000),
        ("SELECT ", "CASE WHEN a > 0 THEN ", "a", " END", " FROM t", 1000),
        ("SELECT ", "NOT ", "a = 1", "", " FROM t", 4000),
        ("SELECT ", "", "j", "[0]", " FROM t", 1000),
        ("SELECT a FROM ", "(SELECT a FROM ", "t", ") t", "", 1300),
        ("SELECT 1 FROM ", "(", "t CROSS JOIN t u", ")", "", 100),
    ] {
        let nested = |depth| format!("{start}{}{core}{}{end}", open.repeat(depth), close.repeat(depth));
        for explain in ["", "EXPLAIN "] {
            let replies = subject.run(&format!("{explain}{}", nested(depth)));
            assert!(!replies.contains("ERROR"), "{explain}{}: {replies}", nested(2));
        }
        assert_eq!(subject.run(&nested(10_000)), "ERROR 54001, ready I", "{}", nested(2));
    }
    assert_eq!(subject.run(&format!("SELECT 1{}", ", (SELECT)".repeat(50_000))), "ERROR 54000, ready I");
    assert_eq!(subject.run(&format!("{}SELECT 1", "EXPLAIN ".repeat(200_000))), "ERROR 42601, ready I");
    subject.finish();
}

#[tokio::test]
async fn views_on_views_take_no_time_that_doubles_with_each() {
    let home = Home::new();
    let server = home.serve();
    let client = server.client().await;
    let view = |n: usize| format!("CREATE VIEW v{} AS WITH it AS (TABLE v{n}) SELECT a + 1 a FROM it;", n + 1);
    rows(&client, &format!("CREATE VIEW v0 AS SELECT 0 a; {}", (0..30).map(view).collect::<String>())).await;
    assert_eq!(rows(&client, "TABLE v30").await, ["30"]);
}

#[test]
fn a_value_that_would_not_fit_in_memory_is_refused() {
    let mut subject = Subject::new();
    for (value, state) in [
        ("repeat('ab', 1000000000)", "54000"),
        ("repeat('ab', 100000000)", "53200"),
        ("lpad('', 500000000)", "53200"),
        ("array_fill(1, ARRAY[100000000])", "53200"),
        ("array_to_string(array_fill(1, ARRAY[100000]), repeat('a', 100000))", "53200"),
        ("ARRAY[a, a, a, a, a, a, a, a, a] FROM lpad('', 100) s, repeat(s, 200000) a", "53200"),
        ("array_replace(array_fill(''::text, ARRAY[2000]), '', repeat('a', 1000000))", "53200"),
        ("string_agg(a, '') FROM repeat('a', 1000000) a, generate_series(1, 3000)", "53200"),
        ("max(repeat(repeat('a', 1000) || i, 10000)) FROM generate_series(1, 2000) i", "53200"),
    ] {
        assert!(subject.run(&format!("SELECT {value}")).ends_with(&format!("ERROR {state}, ready I")), "{value}");
    }
    assert!(subject.server.peak_memory_megabytes() < 400);
    subject.finish();
}
