//! Errors, with their SQLSTATE, wording and position.

use super::bind;

/// Each case is two lines: a statement with `»` where the error points, then the SQLSTATE and message.
fn check(cases: &str) {
    let lines: Vec<_> = cases.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    for case in lines.chunks(2) {
        let error = bind(&case[0].replace('»', ""), &[]).expect_err(case[0]);
        let found = format!("{} {}", error.state.code(), error.message);
        assert_eq!((found.as_str(), error.position), (case[1], case[0].find('»')), "{}", case[0]);
    }
}

#[test]
fn syntax() {
    check(
        r#"
        »SELEC 1
        42601 syntax error at or near "SELEC"
        SELECT 1 +»
        42601 syntax error at end of input
        SELECT 1 +»; SELECT 2
        42601 syntax error at or near ";"
        SELECT 1; SELECT 'é' »2
        42601 syntax error at or near "2"
        SELECT * FROM (SELECT 1 FROM t WHERE a = »= 1) x
        42601 syntax error at or near "="
        SELECT a, »FROM t
        42601 syntax error at or near "FROM"
        SELECT * FROM »WHERE
        42601 syntax error at or near "WHERE"
        SELECT »'abc
        42601 unterminated quoted string at or near "'abc"
        SELECT »1abc
        42601 trailing junk after numeric literal at or near "1abc"
        BEGIN ISOLATION LEVEL »high
        42601 syntax error at or near "high"
        EXPLAIN (»fast) SELECT 1
        42601 unrecognized EXPLAIN option "fast"
        "#,
    );
}

#[test]
fn names() {
    check(
        r#"
        SELECT * FROM »public.nope
        42P01 relation "public.nope" does not exist
        SELECT »x FROM t
        42703 column "x" does not exist
        SELECT »t.x FROM t
        42703 column t.x does not exist
        SELECT »"mixed" FROM u
        42703 column "mixed" does not exist
        SELECT »a FROM t, u
        42702 column reference "a" is ambiguous
        SELECT »t.a FROM t z
        42P01 invalid reference to FROM-clause entry for table "t"
        SELECT * FROM t, (SELECT »t.a) x
        42P01 invalid reference to FROM-clause entry for table "t"
        SELECT * FROM t, t
        42712 table name "t" specified more than once
        SELECT * FROM t JOIN u USING (b)
        42703 column "b" specified in USING clause does not exist in right table
        WITH unread AS (SELECT »nope) SELECT 1
        42703 column "nope" does not exist
        WITH x AS (SELECT * FROM »x) SELECT 1
        42P01 relation "x" does not exist
        SELECT »$1
        42P02 there is no parameter $1
        "#,
    );
}

#[test]
fn types() {
    check(
        r#"
        SELECT (a + 1) »= (b) FROM t
        42883 operator does not exist: integer = text
        SELECT a + »'x' FROM t
        22P02 invalid input syntax for type integer: "x"
        SELECT a IN (1, »'x') FROM t
        22P02 invalid input syntax for type integer: "x"
        SELECT d»::int FROM t
        42846 cannot cast type date to integer
        SELECT »CAST(d AS int) FROM t
        42846 cannot cast type date to integer
        SELECT 1::»nope
        42704 type "nope" does not exist
        SELECT * FROM t WHERE »a
        42804 argument of WHERE must be type boolean, not type integer
        SELECT 1 UNION SELECT »true
        42804 UNION types integer and boolean cannot be matched
        VALUES (1), (2), (»true), (3)
        42804 VALUES types integer and boolean cannot be matched
        SELECT 1 UNION SELECT »1, 2
        42601 each UNION query must have the same number of columns
        SELECT »(SELECT 1, 2)
        42601 subquery must return only one column
        SELECT 1 »IN (SELECT 1, 2)
        42601 subquery has too many columns
        "#,
    );
}

#[test]
fn grouping_and_ordering() {
    check(
        r#"
        SELECT »a, count(*) FROM t
        42803 column "t.a" must appear in the GROUP BY clause or be used in an aggregate function
        SELECT »a FROM t GROUP BY a + 1
        42803 column "t.a" must appear in the GROUP BY clause or be used in an aggregate function
        SELECT »a IN (SELECT 1) FROM t GROUP BY b
        42803 column "t.a" must appear in the GROUP BY clause or be used in an aggregate function
        SELECT (SELECT »t.b) FROM t GROUP BY a
        42803 subquery uses ungrouped column "t.b" from outer query
        SELECT * FROM t WHERE »count(*) > 1
        42803 aggregate functions are not allowed in WHERE
        SELECT »count(*) FROM t GROUP BY 1
        42803 aggregate functions are not allowed in GROUP BY
        SELECT sum(»sum(a)) FROM t
        42803 aggregate function calls cannot be nested
        SELECT »abs(DISTINCT a) FROM t
        42809 DISTINCT specified, but abs is not an aggregate function
        SELECT a FROM t ORDER BY »3
        42P10 ORDER BY position 3 is not in select list
        SELECT a x, b x FROM t ORDER BY »x
        42702 ORDER BY "x" is ambiguous
        SELECT DISTINCT a FROM t ORDER BY »b
        42P10 for SELECT DISTINCT, ORDER BY expressions must appear in select list
        SELECT DISTINCT ON (»a) b FROM t ORDER BY b, a
        42P10 SELECT DISTINCT ON expressions must match initial ORDER BY expressions
        "#,
    );
}

#[test]
fn no_clause_is_ignored() {
    check(
        r#"
        »SELECT a FROM t FOR UPDATE
        0A000 locking rows with FOR UPDATE or FOR SHARE is not supported
        SELECT b COLLATE »"de_DE" FROM t
        0A000 collation "de_DE" is not supported
        SELECT »sum(DISTINCT a) OVER () FROM t
        0A000 DISTINCT in a window function is not supported
        DELETE FROM t »WHERE CURRENT OF c
        0A000 WHERE CURRENT OF is not supported
        "#,
    );
}
