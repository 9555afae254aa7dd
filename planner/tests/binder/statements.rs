//! Statements other than queries.

use tarn_planner::{Isolation, Statement, TransactionModes, parse};

fn one(sql: &str) -> Statement {
    let [statement] = parse(sql).expect(sql).try_into().expect(sql);
    statement
}

#[test]
fn empty_statements_are_left_out() {
    assert!(parse(" ; -- comment").unwrap().is_empty());
    let statements = parse(";SELECT ';';; DROP TYPE t; END").unwrap();
    assert!(matches!(statements[..], [Statement::Query(_), Statement::Unsupported(_), Statement::Commit { .. }]));
}

#[test]
fn set_gives_a_name_and_a_value() {
    for (sql, expected_name, expected_value) in [
        ("SET tarn.Cache = OFF", "tarn.cache", Some("off")),
        ("SET SESSION extra_float_digits TO -3", "extra_float_digits", Some("-3")),
        ("SET TIME ZONE 'Asia/Tokyo'", "timezone", Some("Asia/Tokyo")),
        ("SET TIME ZONE LOCAL", "timezone", None),
        ("SET search_path = \"$user\", Public, 'A'", "search_path", Some("\"$user\", public, \"A\"")),
        ("SET \"DateStyle\" TO DEFAULT", "datestyle", None),
    ] {
        let Statement::Set { name, value, local: false } = one(sql) else { panic!("{sql}") };
        assert_eq!((name.as_str(), value.as_deref()), (expected_name, expected_value));
    }
}

#[test]
fn begin_keeps_its_modes() {
    let Statement::Begin { modes, .. } = one("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY DEFERRABLE") else {
        panic!("not a BEGIN");
    };
    let isolation = Some(Isolation::RepeatableRead);
    assert_eq!(modes, TransactionModes { isolation, read_only: Some(true), deferrable: Some(true) });
}

#[test]
fn explain_tells_options_from_a_query_in_parentheses() {
    assert!(
        matches!(one("EXPLAIN (COSTS off, FORMAT text) SELECT 1"), Statement::Explain(_, options) if !options.costs)
    );
    assert!(matches!(one("EXPLAIN (SELECT 1)"), Statement::Explain(_, options) if options.costs));
}
