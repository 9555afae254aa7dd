//! No statement overflows the stack, and long flat ones still bind.

use std::thread;

use tarn_planner::STACK_SIZE;
use tarn_types::SqlState;

use super::bind;

fn on_stack<T: Send>(size: usize, run: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| thread::Builder::new().stack_size(size).spawn_scoped(scope, run).unwrap().join().unwrap())
}

fn outcome(sql: &str) -> Result<(), SqlState> {
    on_stack(STACK_SIZE, || bind(sql, &[]).map(drop).map_err(|error| error.state))
}

#[test]
fn nesting_binds_up_to_a_limit_and_is_refused_beyond_it() {
    // Each shape comes with a depth just within the limit.
    for (start, open, core, close, depth) in [
        ("SELECT ", "(", "1", ")", 1330),
        ("SELECT ", "(SELECT ", "1", ")", 1330),
        ("SELECT ", "abs(", "1", ")", 1330),
        ("SELECT ", "CASE WHEN true THEN ", "1", " END", 1330),
        ("SELECT ", "NOT ", "true", "", 4000),
        ("SELECT ", "", "1", " + 1", 4000),
        ("SELECT 1 FROM ", "(SELECT 1 FROM ", "t", ")", 1330),
        ("SELECT 1 FROM ", "(", "t CROSS JOIN u", ")", 1330),
        ("SELECT 1 FROM t ", "JOIN (SELECT) ", "", " ON true", 1990),
        ("SELECT 1", "", "", " EXCEPT SELECT 1", 1990),
    ] {
        let nested = |depth: usize| format!("{start}{}{core}{}", open.repeat(depth), close.repeat(depth));
        assert_eq!(outcome(&nested(depth)), Ok(()), "{}", nested(2));
        assert_eq!(outcome(&nested(depth * 2)), Err(SqlState::STATEMENT_TOO_COMPLEX), "{}", nested(2));
    }
}

#[test]
fn exponential_expansion_is_refused() {
    let ctes: String =
        (0..40).map(|n| format!(", c{} AS NOT MATERIALIZED (TABLE c{n} UNION TABLE c{n})", n + 1)).collect();
    let betweens = format!("SELECT {}true{}", "(".repeat(40), " BETWEEN true AND true)".repeat(40));
    for sql in [format!("WITH c0 AS (SELECT 1){ctes} TABLE c40"), betweens] {
        assert_eq!(outcome(&sql), Err(SqlState::STATEMENT_TOO_COMPLEX));
    }
}

#[test]
fn long_lists_and_chains_bind() {
    assert_eq!(outcome(&format!("SELECT a IN (0{}) FROM t", ",1".repeat(100_000))), Ok(()));
    assert_eq!(outcome(&format!("SELECT a = 0{} FROM t", " OR a = 1".repeat(100_000))), Ok(()));
    assert_eq!(outcome(&format!("SELECT 1{}", " UNION ALL SELECT 1".repeat(9_000))), Ok(()));
}
