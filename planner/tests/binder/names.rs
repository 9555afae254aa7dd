//! The names and types of result columns.

use super::describe;

fn fields(sql: &str) -> String {
    let fields = describe(sql, &[]).expect(sql).fields;
    fields.iter().map(|field| format!("{} {}", field.name, field.ty)).collect::<Vec<_>>().join(", ")
}

#[test]
fn expressions_are_named_as_in_postgresql() {
    for (item, expected) in [
        ("A", "a integer"),
        ("a AS \"A b\"", "A b integer"),
        ("a + 1", "?column? integer"),
        ("'x'", "?column? text"),
        ("(a)::text", "a text"),
        ("1::bigint", "int8 bigint"),
        ("date '2020-01-01'", "date date"),
        ("pg_catalog.abs(a)", "abs integer"),
        ("trim(LEADING FROM b)", "ltrim text"),
        ("current_timestamp", "current_timestamp timestamp with time zone"),
        ("CASE WHEN true THEN a END", "case integer"),
        ("CASE WHEN true THEN 1 ELSE a END", "a integer"),
        ("nullif(a, 1.5)", "nullif numeric"),
        ("EXISTS (SELECT)", "exists boolean"),
        ("(SELECT * FROM (SELECT 1 AS z) x)", "z integer"),
    ] {
        assert_eq!(fields(&format!("SELECT {item} FROM t")), expected, "{item}");
    }
}

#[test]
fn numbers_take_the_narrowest_type() {
    let sql = "SELECT -2147483648 a, 2147483648 b, 9223372036854775808 c, 1e3 d, 1e400 e";
    assert_eq!(fields(sql), "a integer, b bigint, c numeric, d numeric, e numeric");
}

#[test]
fn merged_columns_come_first_with_their_common_type() {
    assert_eq!(fields("SELECT * FROM u JOIN t USING (a)"), "a bigint, Mixed text, b text, c numeric, d date");
}

#[test]
fn an_unquoted_name_ignores_case_only_when_nothing_matches_exactly() {
    assert_eq!(fields("SELECT mixed FROM u"), "Mixed text");
    assert_eq!(fields("SELECT (SELECT mixed FROM u) FROM (SELECT 1 AS mixed) x"), "mixed integer");
}
