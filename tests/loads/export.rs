//! COPY to and from files.

use super::Site;
use crate::support::eventually;

const KINDS: &str = r#"CREATE TABLE kinds (id int, flag bool, big int8, ratio float8, price numeric(9,2), exact numeric,
        note text, bytes bytea, day date, at timestamptz, local timestamp, clock time, span interval, key uuid,
        document jsonb, list int[]);
    INSERT INTO kinds VALUES
        (1, true, 9007199254740993, 1e-7, 1.50, 0.1234567890123456, E'a,"b"\nå', '\x00ff', '2030-04-03',
            '2030-04-03 01:02:03.5+02', '2030-04-03 01:02:03', '12:30', '1 mon 2 days', gen_random_uuid(),
            '{"a": [1, null]}', '{1,NULL}'),
        (2, false, -1, 'NaN', 0, 5, '', '', '1999-12-31', '1999-12-31', '1999-12-31', '00:00', '-1 hour',
            gen_random_uuid(), '"s"', '{}');
    INSERT INTO kinds (id) VALUES (3)"#;

#[tokio::test]
async fn what_is_written_loads_back_the_same() {
    let site = Site::new().await;
    site.run(KINDS).await;
    let all = site.run("SELECT * FROM kinds ORDER BY id").await;
    let into = |format| format!("COPY INTO back FROM '@' FILEFORMAT = {format}");
    for (name, options, load) in [
        ("a.parquet", "", into("PARQUET")),
        ("b.parquet", "(COMPRESSION zstd)", into("PARQUET")),
        ("c/", "(PARTITION_BY (flag, day))", into("PARQUET")),
        ("d.json", "", into("JSON")),
        ("e.jsonl.zst", "", into("JSON")),
        ("f.csv.gz", "", into("CSV")),
        ("g/", "(FORMAT csv, HEADER, COMPRESSION gzip)", into("CSV")),
        ("h.csv.zst", "", "COPY back FROM '@'".to_owned()),
        ("i.txt", "", "COPY back FROM '@'".to_owned()),
        ("j", "(FORMAT binary)", "COPY back FROM '@' (FORMAT binary)".to_owned()),
    ] {
        assert_eq!(site.client.execute(&format!("COPY kinds TO '{name}' {options}"), &[]).await.unwrap(), 3);
        site.run(&format!("CREATE OR REPLACE TABLE back (LIKE kinds); {}", load.replace('@', name))).await;
        assert_eq!(site.run("SELECT * FROM back ORDER BY id").await, all, "{name}");
    }
    assert_eq!(site.run("SELECT * FROM read_parquet('a.parquet') ORDER BY id").await, all);
}

#[tokio::test]
async fn the_extension_decides_unless_a_format_is_given() {
    let site = Site::new().await;
    for (target, expected) in [
        ("'a.csv'", "n,j\n1,\"[\n2]\"\n"),
        ("'a.csv' (FORMAT csv, DELIMITER ';')", "1;\"[\n2]\"\n"),
        ("'a.tsv'", "1\t[\\n2]\n"),
        ("'a.ndjson'", "{\"n\":1,\"j\":[ 2]}\n"),
    ] {
        site.run(&format!("COPY (SELECT 1 AS n, E'[\\n2]'::json AS j) TO {target}")).await;
        assert_eq!(site.read(target.split('\'').nth(1).unwrap()), expected);
    }
    site.run("CREATE TABLE t (n int, j json); COPY t TO 'none.csv'; COPY t TO 'none.parquet'").await;
    assert_eq!(site.read("none.csv"), "n,j\n");
    assert_eq!(site.run("SELECT count(n) FROM read_parquet('none.parquet')").await, "0");
    for (sql, code) in [
        ("COPY t FROM 'a.csv'", "22P04"),
        ("COPY t FROM 'absent.csv'", "58P01"),
        ("COPY t FROM './*.tsv'", "42809"),
        ("COPY t FROM 'a.ndjson'", "0A000"),
        ("COPY t TO 'a.parquet' (HEADER)", "0A000"),
        ("COPY t TO 'a.csv.gz' (COMPRESSION zstd)", "22023"),
        ("COPY t TO 'a.csv' (COMPRESSION snappy)", "22023"),
        ("COPY t TO 'parts' (PARTITION_BY (x))", "42703"),
        ("COPY (SELECT 1 a, 2 a) TO 'a.json'", "42701"),
        ("COPY t TO STDOUT (FORMAT parquet)", "22023"),
    ] {
        site.fails(sql, &[code]).await;
    }
}

#[tokio::test]
async fn rows_keep_their_order_in_files_and_in_partitions() {
    let site = Site::new().await;
    let query =
        "SELECT n, (ARRAY['a/b c', 'é%', NULL])[n % 3 + 1] AS key FROM generate_series(1, 20000) n ORDER BY n DESC";
    site.run(&format!("COPY ({query}) TO 'all.parquet'; COPY ({query}) TO 'parts' (FORMAT json, PARTITION_BY key)"))
        .await;
    assert_eq!(site.run("SELECT * FROM read_parquet('all.parquet')").await, site.run(query).await);
    assert_eq!(site.names("parts"), ["key=%C3%A9%25", "key=__HIVE_DEFAULT_PARTITION__", "key=a%2Fb%20c"]);
    let ordered = site.run("SELECT generate_series(19999, 1, -3)").await;
    assert_eq!(site.run("SELECT n FROM read_json('parts') WHERE key = 'é%'").await, ordered);
    site.fails("COPY (SELECT 1 AS n) TO 'parts/' (FORMAT json)", &["58P02", "APPEND"]).await;
    site.run("COPY (SELECT 0 AS n, 'é%' AS key) TO 'parts' (FORMAT json, PARTITION_BY key, APPEND)").await;
    assert_eq!(site.run("SELECT count(*) FROM read_json('parts')").await, "20001");
}

#[tokio::test]
async fn a_large_result_streams_and_one_that_fails_leaves_nothing() {
    let site = Site::new().await;
    let wide = |divisor| {
        format!("(SELECT 1 / (n - {divisor}) AS q, repeat('x', 4000) AS pad FROM generate_series(1, 100000) n)")
    };
    site.write("out/a.bin", "earlier");
    site.fails(&format!("COPY {} TO 'out/a.bin' (FORMAT binary)", wide(30_000)), &["22012"]).await;
    site.fails(&format!("COPY {} TO 'out/' (FORMAT binary, APPEND)", wide(90_000)), &["22012"]).await;
    eventually("the unfinished files are gone", || site.names("out") == ["a.bin"]);
    assert_eq!(site.read("out/a.bin"), "earlier");
    assert!(site.server.peak_memory_megabytes() < 330, "{}", site.server.peak_memory_megabytes());
}

#[tokio::test]
async fn tables_and_the_catalog_are_never_written_over() {
    let site = Site::new().await;
    site.home.add_numbers("numbers", 0..3);
    site.run("CREATE SCHEMA s").await;
    let lake = site.home.path("lake");
    std::os::unix::fs::symlink(lake.join("numbers"), lake.join("link")).unwrap();
    std::os::unix::fs::symlink(lake.join("_tarn"), lake.join("books")).unwrap();
    for path in [
        "numbers/part-0.parquet",
        "numbers/a/b.csv",
        "numbers/",
        "link/a.csv",
        "_tarn/a",
        "books/a",
        "x/_delta_log/0.json",
    ] {
        site.fails(&format!("COPY (SELECT 1) TO '{path}'"), &["42501", "inside"]).await;
    }
    let _socket = std::os::unix::net::UnixListener::bind(lake.join("socket")).unwrap();
    site.write("folder/a", "");
    for path in ["socket", "folder", "folder/a/"] {
        site.fails(&format!("COPY (SELECT 1) TO '{path}'"), &["42809"]).await;
    }
    assert_eq!(site.run("SELECT count(label) FROM numbers").await, "3");
}
