//! Damaged and deeply nested files: CSV, JSON, Parquet and Delta logs.

use super::statements::{damage, reaches_out};
use super::{Subject, mutate};

const CSV: &str = "\u{feff}id,note,day,price\r\n1,\"a,\"\"é\n\",2024-02-29,1.50\r\n2,,2024-03-01 10:00+02,-1e3\r\n";
const JSON: &str = r#"{"id": 1, "note": "a\u00e9\n", "day": "2024-02-29", "more": {"a": [1.5, null]}}
{"id": 2, "price": -1e3, "more": [true]}
"#;

impl Subject {
    fn put(&self, name: &str, bytes: &[u8]) {
        let path = self.home.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }

    fn place(&self, name: &str) -> String {
        mutate::quoted(self.home.path(name).to_str().unwrap())
    }
}

#[test]
fn a_damaged_file_fails_only_the_statements_that_read_it() {
    let (mut subject, mut rng) = (Subject::new(), mutate::rng());
    let rows = "SELECT i id, 'é' || i % 3 note, date '2024-02-29' + i AS day, i * 1.5 price, ARRAY[i, NULL] more \
        FROM generate_series(1, 40) i";
    subject.run(&format!("CREATE TABLE t AS {rows}; COPY t TO {} (FORMAT parquet)", subject.place("t.parquet")));
    let (parquet, array) =
        (std::fs::read(subject.home.path("t.parquet")).unwrap(), format!("[{}]", JSON.replacen("\n{", ",{", 1)));
    let samples =
        [("csv", CSV.as_bytes()), ("json", JSON.as_bytes()), ("json", array.as_bytes()), ("parquet", &parquet)];
    for (number, (format, sample)) in samples.into_iter().enumerate() {
        for round in 0..=mutate::rounds(25) {
            let (name, bytes) = (
                format!("in/{number}-{round}"),
                if round == 0 { sample.to_vec() } else { mutate::bytes(&mut rng, sample) },
            );
            subject.put(&name, &bytes);
            let (place, about) =
                (subject.place(&name), format!("/* {:.1000} */", bytes.escape_ascii().to_string().replace('*', "·")));
            let read = subject.run(&format!("SELECT * FROM read_{format}({place}) {about}"));
            assert!(round > 0 || !read.contains("ERROR"), "{read}");
            subject.run(&format!("BEGIN; COPY INTO t FROM {place} FILEFORMAT = {format} {about}"));
            subject.run("ROLLBACK");
            std::fs::remove_file(subject.home.path(&name)).unwrap();
        }
    }
    subject.finish();
}

#[test]
fn damaged_options_fail_only_their_statement() {
    // Paths are within the lake.
    let statements = [
        "SELECT * FROM read_csv('csv', sep => ',', quote => '\"', escape => '\"', comment => '#', skip => 0, \
         header_rows => 1, skip_footer => 0, nullstr => ARRAY['', '-'], sample_size => 1, encoding => 'utf-8')",
        "SELECT * FROM read_csv('csv', columns => 'id int, note varchar(9), day text, price float8', filename => 'f', \
         decimal_separator => '.', thousands => ' ', dateformat => '%Y-%m-%d', timestampformat => 'yyyy-MM-dd HH:mm')",
        "SELECT * FROM read_json('json', format => 'newline_delimited', types => 'id numeric(3,1)', records => true)",
        "COPY INTO t FROM (SELECT id + 1 AS id, note FROM 'csv') FILEFORMAT = CSV PATTERN = '{a,b}*[a-z]' \
         FORMAT_OPTIONS ('header' = 'true', 'skipRows' = '0') COPY_OPTIONS ('force' = 'true', 'onError' = 'reject')",
        "COPY INTO t FROM 'json' FILEFORMAT = JSON FILES = ('a.json') COPY_OPTIONS ('mergeSchema' = 'true')",
        "CREATE TABLE u (id int, note text, day text, price text) USING CSV LOCATION 'csv' OPTIONS (sep ',')",
        "CACHE SELECT id, note FROM t WHERE id > 0",
    ];
    let statements = statements.map(str::to_owned);
    let (mut subject, mut rng) = (Subject::new(), mutate::rng());
    subject.put("lake/csv/a.csv", CSV.as_bytes());
    subject.put("lake/json/a.json", JSON.as_bytes());
    subject.run("CREATE TABLE t AS SELECT 1 id, 'a' note");
    for sql in &statements {
        let replies = subject.run(&format!("BEGIN; {sql}"));
        assert!(!replies.contains("ERROR"), "{sql}: {replies}");
        for _ in 0..mutate::rounds(30) {
            let damaged = damage(&mut rng, sql, &statements);
            if !reaches_out(&damaged) {
                subject.run("ROLLBACK; BEGIN");
                subject.run(&damaged);
            }
        }
        subject.run("ROLLBACK");
    }
    subject.finish();
}

#[test]
fn a_file_that_nests_without_end_is_refused() {
    const DEPTH: usize = 1_000_000;
    let mut subject = Subject::new();
    subject.put("deep.json", format!("{}1{}", r#"{"a":"#.repeat(DEPTH), "}".repeat(DEPTH)).as_bytes());

    // In Thrift: version 1, and a list of a million groups with one child each, and then a leaf.
    let (group, leaf) = (b"\x35\x00\x18\x01a\x15\x02\x00", b"\x15\x02\x25\x00\x18\x01a\x00");
    let footer = [&b"\x15\x02\x19\xfc\xc1\x84\x3d"[..], &group.repeat(DEPTH), leaf, b"\x16\x00\x19\x0c\x00"].concat();
    subject.put("deep.parquet", &[b"PAR1", &footer[..], &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat());

    let (open, close) =
        (r#"{\"type\":\"array\",\"containsNull\":true,\"elementType\":"#.repeat(DEPTH / 10), "}".repeat(DEPTH / 10));
    let field = format!(r#"{{\"name\":\"a\",\"nullable\":true,\"metadata\":{{}},\"type\":{open}\"long\"{close}}}"#);
    let log = [
        r#"{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}"#.to_owned(),
        format!(
            r#"{{"metaData":{{"id":"a","format":{{"provider":"parquet","options":{{}}}},"partitionColumns":[],
            "configuration":{{}},"schemaString":"{{\"type\":\"struct\",\"fields\":[{field}]}}"}}}}"#
        )
        .replace('\n', ""),
    ];
    subject.put("lake/deep/_delta_log/00000000000000000000.json", log.join("\n").as_bytes());

    let read = |format| format!("read_{format}({})", subject.place(&format!("deep.{format}")));
    for (source, state) in [(read("json"), "54001"), (read("parquet"), "XX001"), ("deep".to_owned(), "XX001")] {
        assert_eq!(subject.run(&format!("SELECT * FROM {source}")), format!("ERROR {state}, ready I"), "{source}");
    }
    subject.finish();
}
