//! What COPY INTO makes of files' rows.

use super::Site;
use crate::support::{error, eventually, rows};

#[tokio::test]
async fn columns_go_by_name_and_each_file_gets_the_defaults_that_it_needs() {
    let site = Site::new().await;
    site.write("csv/a.csv", "Name,ID\nann,1\n");
    site.write("csv/b.csv", "id,size,name\n2,,bob\n");
    site.write("json/a.json", r#"{"Name": "ann", "ID": 1}"#);
    site.write("json/b.json", r#"{"id": 2, "size": null, "name": "bob"}"#);
    site.run(r#"COPY (SELECT 'ann' AS "Name", 1 AS id) TO 'parquet/a.parquet'"#).await;
    site.run(r#"COPY (SELECT 2::int8 AS id, NULL::int AS size, 'bob' AS "Name") TO 'parquet/b.parquet'"#).await;
    for format in ["csv", "json", "parquet"] {
        site.run("CREATE OR REPLACE TABLE t (id int NOT NULL, name varchar(5), size int DEFAULT 7)").await;
        assert_eq!(site.run(&format!("COPY INTO t FROM '{format}' FILEFORMAT = {format}")).await, "2|2|2|0|0");
        assert_eq!(site.run("SELECT * FROM t ORDER BY id").await, "1|ann|7 2|bob|NULL", "{format}");
    }
}

#[tokio::test]
async fn parquet_files_may_differ_in_types_but_no_fraction_is_dropped() {
    let site = Site::new().await;
    let load = "COPY INTO t FROM 'in' FILEFORMAT = PARQUET COPY_OPTIONS ('mergeSchema' = 'true')";
    site.run("CREATE TABLE t").await;
    for (file, column) in
        ["1::int8 AS n", "2e15::float8 AS \"N\"", "'3' AS n", "4.00 AS n", "NULL::float4 AS n"].iter().enumerate()
    {
        site.run(&format!("COPY (SELECT {column}) TO 'in/{file}.parquet'")).await;
    }
    site.run(load).await;
    assert_eq!(site.run("SELECT * FROM t ORDER BY n").await, "1 3 4 2000000000000000 NULL");
    for fraction in ["1.5", "1.5::float8", "1.5::numeric(2,1)"] {
        site.run(&format!("COPY (SELECT {fraction} AS n) TO 'in/late.parquet'")).await;
        site.fails(load, &["22P02", "1.5"]).await;
    }
}

#[tokio::test]
async fn a_list_a_query_or_positions_choose_the_columns() {
    let site = Site::new().await;
    site.write("in/day=2030-01-02/a.csv", "id,name,secret\n1,ann,x\n2,bob,y\n");
    site.write("bare/a.csv", "3,cy\n");
    let from = "FROM 'in' FILEFORMAT = CSV";
    for (load, expected) in [
        (format!("(name, id) {from}"), "1|ann 2|bob"),
        (format!("(id) {from}"), "1|- 2|-"),
        ("FROM (SELECT upper(name) AS name, id FROM 'in' WHERE id > 1) FILEFORMAT = CSV".to_owned(), "2|BOB"),
        (
            "(name, id) FROM (SELECT f.day, f.id * 10 FROM 'in' f) FILEFORMAT = CSV".to_owned(),
            "10|2030-01-02 20|2030-01-02",
        ),
        ("FROM 'bare' FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'false')".to_owned(), "3|cy"),
        ("BY POSITION FROM 'bare' FILEFORMAT = CSV FORMAT_OPTIONS ('header' = 'false')".to_owned(), "3|cy"),
    ] {
        site.run("CREATE OR REPLACE TABLE t (id int, name text DEFAULT '-')").await;
        site.run(&format!("COPY INTO t {load}")).await;
        assert_eq!(site.run("SELECT * FROM t ORDER BY id").await, expected, "{load}");
    }
    site.run("CREATE TABLE u (id int, title text)").await;
    site.fails(&format!("COPY INTO u {from}"), &["42703", "\"name\"", "mergeSchema"]).await;
    site.fails(&format!("COPY INTO u (id, title) {from}"), &["42703", "no column \"title\""]).await;
    site.fails(&format!("COPY INTO u (id, id) {from}"), &["42701"]).await;
    site.fails(&format!("COPY INTO u BY POSITION {from}"), &["42601", "4 source columns"]).await;
}

#[tokio::test]
async fn files_and_patterns_choose_the_files() {
    let site = Site::new().await;
    for (id, name) in ["a1.json", "a2.json", "b1.json", "deep/c1.json", "_hidden.json"].iter().enumerate() {
        site.write(&format!("in/{name}"), format!(r#"{{"id": {id}}}"#));
    }
    for (choice, expected) in [
        ("", "0 1 2 3"),
        ("FILES = ('b1.json', 'deep/c1.json')", "2 3"),
        ("PATTERN = '*1.json'", "0 2"),
        ("PATTERN = '{a[^1],deep/*}.json'", "1 3"),
        ("PATTERN = '*.csv'", ""),
    ] {
        site.run("CREATE OR REPLACE TABLE t (id int)").await;
        site.run(&format!("COPY INTO t FROM 'in' FILEFORMAT = JSON {choice}")).await;
        assert_eq!(site.run("SELECT id FROM t ORDER BY id").await, expected, "{choice}");
    }
    for (rest, code) in [
        ("'in' FILEFORMAT = JSON FILES = ('absent.json')", "58P01"),
        ("'absent' FILEFORMAT = JSON", "58P01"),
        ("'in' FILEFORMAT = JSON FILES = ('a1.json') PATTERN = '*'", "42601"),
        ("'in' FILEFORMAT = JSON PATTERN = '{a'", "22023"),
        ("'in' FILEFORMAT = AVRO", "0A000"),
        ("'in' FILEFORMAT = JSON COPY_OPTIONS ('forse' = 'true')", "22023"),
        ("'in' FILEFORMAT = JSON FORMAT_OPTIONS ('colour' = 'red')", "22023"),
    ] {
        site.fails(&format!("COPY INTO t FROM {rest}"), &[code]).await;
    }
}

#[tokio::test]
async fn merge_schema_adds_columns_with_the_rows() {
    let site = Site::new().await;
    let load = "COPY INTO t FROM 'in' FILEFORMAT = CSV FORMAT_OPTIONS ('mergeSchema' = 'true') COPY_OPTIONS ('mergeSchema' = 'true')";
    site.run("CREATE TABLE t").await;
    site.write("in/a.csv", "id,price\n1,2.5\n");
    site.run(load).await;
    site.write("in/b.csv", "id,price,day\nx,1,2030-01-01\n");
    site.fails(load, &["22P02", "b.csv", "line 2", "\"id\"", "\"x\""]).await;
    assert_eq!(site.run("TABLE t").await, "1|2.5");
    site.write("in/b.csv", "id,price,day\n2,0.125,2030-01-01\n");
    site.run(load).await;
    assert_eq!(
        site.run("SELECT *, pg_typeof(day) FROM t ORDER BY id").await,
        "1|2.5|NULL|date 2|0.125|2030-01-01|date"
    );
}

#[tokio::test]
async fn validation_tests_types_and_constraints_and_changes_nothing() {
    let site = Site::new().await;
    site.run("CREATE TABLE t (id int CHECK (id < 70), note text NOT NULL DEFAULT 'new')").await;
    site.write("in/a.json", (0..80).map(|id| format!("{{\"id\": {id}}}\n")).collect::<String>());
    let load = "COPY INTO t FROM 'in' FILEFORMAT = JSON";
    assert_eq!(site.run(&format!("{load} VALIDATE 2 ROWS")).await, "0|new 1|new");
    let shown = site.client.query(&format!("{load} VALIDATE 60 ROWS"), &[]).await.unwrap();
    assert_eq!((shown.len(), shown[49].get::<_, i32>("id")), (50, 49));
    for rest in ["VALIDATE", "VALIDATE ALL", ""] {
        site.fails(&format!("{load} {rest}"), &["23514", "t_id_check"]).await;
    }
    site.write("in/a.json", r#"{"id": 1, "note": null}"#);
    site.fails(load, &["23502"]).await;
    site.write("in/a.json", r#"{"id": 1}"#);
    site.run(&format!("{load} VALIDATE")).await;
    assert_eq!(site.run("SELECT count(*) FROM t").await, "0");
    assert_eq!(site.client.query_one(load, &[]).await.unwrap().get::<_, i64>("num_inserted_rows"), 1);
}

const REJECTING: &str = "COPY INTO t FROM 'in' FILEFORMAT = JSON COPY_OPTIONS ('onError' = 'reject')";

#[tokio::test]
async fn bad_rows_are_set_aside_once_and_follow_the_table() {
    let site = Site::new().await;
    let folder = site.home.path("lake/t");
    site.run(&format!("CREATE TABLE t (id int) LOCATION '{}'", folder.display())).await;
    site.write("in/a.json", "{\"id\": 1}\n{\"id\": \"two\"}\n{\"id\": \n{\"id\": 4}\n");
    let rejected = "SELECT line, column_name, value, content, file LIKE '%/in/a.json' FROM rejected_rows('t')";
    let expected = r#"2|id|"two"|{"id": "two"}|t 3|NULL|NULL|{"id":|t"#;
    site.fails(&REJECTING.replace(")", ", 'rejectLimit' = '1')"), &["22P02", "line 3", "rejectLimit"]).await;
    site.run(&format!("BEGIN; {REJECTING}")).await;
    assert_eq!(site.run(rejected).await, expected);
    site.run("ROLLBACK").await;
    assert_eq!(site.run(rejected).await, "");
    eventually("the file of rejected rows is gone", || site.names("t/_tarn_rejected").is_empty());

    assert_eq!(site.run(REJECTING).await, "2|2|1|0|2");
    assert_eq!(site.run(REJECTING).await, "0|0|0|1|0");
    site.run("SET tarn.retention_check = off").await;
    site.run("VACUUM t RETAIN 0 HOURS").await;
    assert_eq!(site.run(rejected).await, expected);
    site.run("TRUNCATE t").await;
    assert_eq!(site.run(rejected).await, "");
    site.run("VACUUM t RETAIN 1 HOURS").await;
    site.run("RESTORE t TO VERSION AS OF 1").await;
    assert_eq!(site.run(rejected).await, expected);
    site.run("TRUNCATE t").await;
    site.run("VACUUM t RETAIN 0 HOURS").await;
    assert!(site.names("t/_tarn_rejected").is_empty());
}

#[tokio::test]
async fn every_step_needs_its_privilege() {
    let site = Site::new().await;
    let loader = site.user("loader").await;
    site.run("CREATE TABLE t (id int); CREATE TABLE bare").await;
    site.write("in/a.json", "{\"id\": 1}\n{\"id\": true}\n");
    site.run("COPY (SELECT 1 AS id) TO 'out/plain/a.parquet'").await;
    site.write("lines/a.txt", "5\n");
    let merging = "COPY INTO bare FROM 'in' FILEFORMAT = JSON COPY_OPTIONS ('mergeSchema' = 'true')";
    for (grants, sql) in [
        (&["READ FILES ON LOCATION 'in'", "INSERT ON t"][..], REJECTING),
        (&["SELECT ON t"], "SELECT * FROM rejected_rows('t')"),
        (&["READ FILES ON LOCATION 'lines'"], "COPY t FROM 'lines/a.txt'"),
        (&["READ FILES ON LOCATION 'out'", "WRITE FILES ON LOCATION 'out/plain'"], "CONVERT TO DELTA 'out/plain'"),
        (&["WRITE FILES ON LOCATION 'out'"], "COPY t TO 'out/t.csv'"),
    ] {
        for grant in grants {
            assert_eq!(error(&loader, sql).await.code().code(), "42501", "{sql}");
            site.run(&format!("GRANT {grant} TO loader")).await;
        }
        rows(&loader, sql).await;
    }
    site.run("GRANT INSERT ON bare TO loader; REVOKE INSERT ON t FROM loader").await;
    let elsewhere = "COPY INTO bare FROM 'out2' FILEFORMAT = JSON";
    for sql in [merging, elsewhere, "SELECT * FROM rejected_rows('t')", "COPY t TO 'out2/t.csv'"] {
        assert_eq!(error(&loader, sql).await.code().code(), "42501", "{sql}");
    }
}
