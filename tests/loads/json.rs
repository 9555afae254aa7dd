//! JSON files as tables.

use super::Site;

impl Site {
    /// The rows of a file with these contents.
    async fn json(&self, contents: impl AsRef<[u8]>, options: &str) -> String {
        self.write("a.json", contents);
        self.run(&format!("SELECT * FROM read_json('a.json'{options})")).await
    }

    async fn refuses(&self, contents: &str, options: &str, parts: &[&str]) {
        self.write("a.json", contents);
        self.fails(&format!("SELECT * FROM read_json('a.json'{options})"), parts).await;
    }
}

#[tokio::test]
async fn every_way_to_lay_out_objects_gives_the_same_rows() {
    let site = Site::new().await;
    let (a, b) = (r#"{"id": 1, "name": "Zoë }\n{"}"#, r#"{"n\u0061me": "\ud83d\ude00", "id": 2}"#);
    let pretty = |object: &str| object.replacen('{', "{\n  ", 1).replace(", ", ",\n  ");
    let lines = format!("{a}\n{b}\n");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{lines}").encode_utf16().flat_map(bytes).collect();
    let texts = [
        lines.clone(),
        format!("\n{a}\r\n\r\n{b}"),
        format!("\u{feff}{a}\n\u{feff}{b}"),
        format!("{a}{b}"),
        format!("{}\n{}", pretty(a), pretty(b)),
        format!("[{a},{b}]"),
        format!(" [\n{},\n{}\n]\n", pretty(a), pretty(b)),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)]) {
        assert_eq!(site.json(&bytes, "").await, "1|Zoë }\n{ 2|😀", "{}", String::from_utf8_lossy(&bytes));
    }
    assert_eq!(site.json("[1, null, 3]", "").await, "1 NULL 3");
    assert_eq!(site.json("[1, 2]\n[3]", "").await, "[1, 2] [3]");
    assert_eq!(site.json(r#"{"a":1}"#, ", records => false").await, r#"{"a": 1}"#);
    assert_eq!(site.json(r#"{"a": 1, "A": 2, "": 3} {}"#, "").await, "1|2|3 NULL|NULL|NULL");
    assert_eq!(site.json("[]", ", columns => 'id int'").await, "");
}

#[tokio::test]
async fn a_type_holds_every_value_exactly() {
    let site = Site::new().await;
    for (first, second, expected) in [
        ("true", "null", "boolean|t boolean|NULL"),
        ("9007199254740993", "-1", "bigint|9007199254740993 bigint|-1"),
        ("18446744073709551616", "1", "numeric|18446744073709551616 numeric|1"),
        ("0.10", "12345678901234567.891", "numeric|0.10 numeric|12345678901234567.891"),
        ("1e-7", "NaN", "double precision|1e-07 double precision|NaN"),
        ("1e2", "9007199254740993", "numeric|100 numeric|9007199254740993"),
        (r#""00123""#, r#""1""#, "text|00123 text|1"),
        (r#""2030-04-03""#, "null", "date|2030-04-03 date|NULL"),
        (r#""2030-04-03""#, r#""2030-02-30""#, "text|2030-04-03 text|2030-02-30"),
        (r#""03/04/2030""#, "null", "text|03/04/2030 text|NULL"),
        (
            r#""2030-04-03T01:00:00+02:00""#,
            "null",
            "timestamp with time zone|2030-04-02 23:00:00+00 timestamp with time zone|NULL",
        ),
        (r#""2030-04-03T01:00:00.123456789""#, "null", "text|2030-04-03T01:00:00.123456789 text|NULL"),
        ("1", r#""1""#, r#"jsonb|1 jsonb|"1""#),
        (r#"{"a": [1.50]}"#, "[]", r#"jsonb|{"a": [1.50]} jsonb|[]"#),
    ] {
        site.write("a.json", format!("{{\"v\": {first}}}\n{{\"v\": {second}}}\n"));
        assert_eq!(site.run("SELECT pg_typeof(v), v FROM read_json('a.json')").await, expected);
    }
}

#[tokio::test]
async fn declared_columns_go_by_name_alone() {
    let site = Site::new().await;
    site.run("CREATE TABLE t (id int, tags text[], raw json, day date) USING JSON LOCATION 'in'").await;
    assert_eq!(site.run("TABLE t").await, "");
    site.write("in/a.json", r#"{"ID": 1.0, "tags": ["a", null], "raw": {"k": 1, "k": 2}, "other": 5}"#);
    site.write("in/b.json", r#"[{"day": "2030-04-03", "id": "2"}]"#);
    assert_eq!(site.run("TABLE t").await, r#"1|{a,NULL}|{"k": 1, "k": 2}|NULL 2|NULL|NULL|2030-04-03"#);
    site.refuses(r#"{"v": 1.5}"#, ", types => 'v int'", &["22P02", "1.5"]).await;
    site.refuses(r#"{"v": "03/04/2030"}"#, ", types => 'v date'", &["22007", "03/04/2030"]).await;
    site.refuses(r#"{"v": 20300403}"#, ", types => 'v date'", &["22007", "20300403"]).await;
}

#[tokio::test]
async fn faults_are_named_with_their_place() {
    let site = Site::new().await;
    for (contents, parts) in [
        ("{\"a\": 1}\n{\"a\": 2, \"a\": 3}", &["22030", "a.json", "line 2", "column \"a\"", ": 3"][..]),
        ("{\n\"a\": {\"b:\\\"\": 1, \"c\": [{\"d\": 1, \"d\": 2}]}\n}", &["22030", "line 2", "column \"a\""]),
        ("{\"a\": 1}\n{\"a\": \n{\"a\": 3}", &["22P02", "line 2", "ended unexpectedly"]),
        ("{\"a\": 1}\n7", &["22P04", "line 2", "not an object"]),
        ("{\"a\": \"\\u0000\"}", &["22P05", "line 1"]),
        ("[\n{\"a\": 1},\n{\"a\": 2}", &["22P02", "line 3", "ends before"]),
        ("[{\"a\": 1},\n", &["22P02", "ends before"]),
        ("[{\"a\": 1}\n{\"a\": 2}]", &["22P02", "line 2"]),
        ("[{\"a\": 1}] x", &["22P02", "follows the array"]),
        ("{'a': 1}", &["22P02", "line 1"]),
        ("a,b\n1,2\n", &["22P02", "line 1"]),
    ] {
        site.refuses(contents, "", parts).await;
    }
}

/// More than two chunks, with strings and nested objects that look like the end of a row.
fn many_rows() -> Vec<String> {
    let padding = "x".repeat(600);
    (0..4000).map(|id| format!("{{\"id\": {id}, \"s\": \"\\\"}},{{]{padding}\\\\\", \"n\": [{{}},\n{{}}]}}")).collect()
}

#[tokio::test]
async fn a_large_file_is_cut_only_between_rows() {
    let (site, rows) = (Site::new().await, many_rows());
    for text in [rows.join("\n"), rows.concat(), format!("[{}]", rows.join(",\n"))] {
        site.write("a.json", text);
        let query = "SELECT count(*), sum(id), max(length(s)), min(jsonb_array_length(n)) FROM read_json('a.json')";
        assert_eq!(site.run(query).await, "4000|7998000|606|2");
    }
}

#[tokio::test]
async fn what_first_appears_late_is_an_error_and_never_lost() {
    let (site, early) = (Site::new().await, many_rows().join("\n"));
    let last = |options: &str| format!("SELECT * FROM read_json('a.json'{options}) OFFSET 4000");
    site.write("a.json", format!("{early}\n{{\"id\": 0.5}}"));
    site.fails(&last(""), &["22P02", "line 8001", "column \"id\"", "0.5", "sample_size"]).await;
    assert_eq!(site.run(&last(", sample_size => -1")).await, "0.5|NULL|NULL");
    assert_eq!(site.run("SELECT count(s) FROM read_json('a.json')").await, "4000");

    site.write("a.json", format!("{early}\n{{\"late\": true}}"));
    site.fails(&last(""), &["42703", "line 8001", "\"late\"", "sample_size"]).await;
    assert_eq!(site.run(&last(", sample_size => -1")).await, "NULL|NULL|NULL|t");
    site.run("CREATE TABLE t; COPY INTO t FROM 'a.json' FILEFORMAT = JSON COPY_OPTIONS ('mergeSchema' = 'true')").await;
    assert_eq!(site.run("SELECT count(*), count(late) FROM t").await, "4001|1");
}
