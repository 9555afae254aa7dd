//! The statements of the `.slt` files, with their tokens damaged.

use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::{Subject, mutate};

#[rustfmt::skip]
const EXTREMES: &[&str] = &[
    "0", "-1", "NULL", "2147483647", "9223372036854775807", "(-9223372036854775808)", "1e30", "0.5", "''", "'é'", "*", "()",
    "$1", "\"é\"", "ARRAY[]", "ROW()", "(SELECT 1)", "count(*)", "random()", "generate_series(1, 2)", "rank() OVER ()",
];

/// Words, numbers and strings, and other characters in runs of the same kind.
fn tokens(sql: &str) -> Vec<String> {
    let kind =
        |c: char| if c.is_alphanumeric() || "_.$\"".contains(c) { 1 } else { u8::from("<>=!|~:@#-&?".contains(c)) * 2 };
    let (mut tokens, mut in_string, mut last) = (Vec::<String>::new(), false, ' ');
    for next in sql.chars() {
        let goes_on = in_string || (next == '\'' && last == '\'') || (kind(next) > 0 && kind(next) == kind(last));
        match tokens.last_mut() {
            Some(token) if goes_on => token.push(next),
            _ if next.is_whitespace() => {}
            _ => tokens.push(next.into()),
        }
        (in_string, last) = (in_string != (next == '\''), next);
    }
    tokens
}

fn statements(file: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(file).unwrap();
    let records = text.split("\n\n").filter_map(|record| {
        let mut lines = record.lines().skip_while(|line| !line.starts_with("statement") && !line.starts_with("query"));
        lines.next().map(|_| lines.take_while(|line| *line != "----").collect::<Vec<_>>().join("\n"))
    });
    records.collect()
}

pub fn damage(rng: &mut Rng, sql: &str, others: &[String]) -> String {
    let mut own = tokens(sql);
    let is_value = |token: &String| token.starts_with(|first: char| first == '\'' || first.is_ascii_digit());
    let values: Vec<usize> = (0..own.len()).filter(|&index| is_value(&own[index])).collect();
    // Changing only a value keeps the syntax, and so reaches further.
    if !values.is_empty() && rng.bool() {
        let token = &mut own[*mutate::pick(rng, &values)];
        *token = match token.strip_prefix('\'') {
            Some(string) if rng.u8(..4) > 0 => mutate::quoted(&mutate::text(rng, string.trim_end_matches('\''))),
            _ => mutate::pick(rng, EXTREMES).to_string(),
        };
        return own.join(" ");
    }
    let new = |rng: &mut Rng| {
        let donor = tokens(if rng.bool() { sql } else { mutate::pick(rng, others).as_str() });
        let start = rng.usize(..donor.len());
        if rng.u8(..4) == 0 { vec![mutate::pick(rng, EXTREMES).to_string()] } else { donor[start..=start].to_vec() }
    };
    mutate::sequence(rng, &own, new).join(" ")
}

/// Whether it could name a place outside the test's folder, or wait, or end a session.
pub fn reaches_out(sql: &str) -> bool {
    let has_any = |words: &[&str]| words.iter().any(|word| sql.to_lowercase().contains(word));
    has_any(&["://", "sleep", "_backend", "advisory", "timeout"])
        || (has_any(&["location", "copy", "read_", "_scan", "convert", "files"]) && has_any(&["/", "..", "\\", "$$"]))
}

#[test]
fn damaged_statements_give_a_result_or_an_ordinary_error() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../sqllogictest")).unwrap();
    let mut files: Vec<PathBuf> = folder.map(|entry| entry.unwrap().path()).collect();
    let wanted = std::env::var("SLT").unwrap_or_default();
    files.retain(|file| file.extension().is_some_and(|it| it == "slt") && file.to_string_lossy().contains(&wanted));
    files.sort();
    let (mut rng, mut subject) = (mutate::rng(), Subject::new());
    for file in files {
        let mut fresh = Subject::new();
        fresh.faults = std::mem::take(&mut subject.faults);
        subject = fresh;
        let statements = statements(&file);
        for sql in statements.iter().filter(|sql| !reaches_out(sql)) {
            // A damaged recursion or series may have no end.
            subject.run("SET statement_timeout = '1s'");
            let is_query = sql.starts_with("SELECT");
            // In a short run, one statement in four is damaged once.
            for _ in 0..(mutate::rounds(1) + rng.usize(..4)) / 4 {
                let damaged = damage(&mut rng, sql, &statements);
                if !reaches_out(&damaged) {
                    subject.run(&damaged);
                }
            }
            if !is_query {
                subject.run(sql);
            }
        }
    }
    subject.finish();
}
