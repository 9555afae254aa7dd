//! `tarn demo`.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use arrow::util::display::array_value_to_string;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::support::{Home, Server, rows, tarn};

#[tokio::test]
async fn the_demo_answers_its_own_query_and_cleans_up() {
    let home = Home::new();
    let mut server = Server::start(tarn("demo").args(["--scale", "0.005"]).env("TMPDIR", home.path("")));
    let lake = PathBuf::from(server.output_after("tables are in "));
    assert_eq!(server.output_after("psql "), format!("-h 127.0.0.1 -p {} -U tarn", server.address.port()));
    let query = ["SELECT", "FROM", "WHERE"].map(|clause| format!("{clause} {}", server.output_after(clause))).join(" ");

    let client = server.client().await;
    assert_eq!(rows(&client, &query).await, top_nations(&lake));
    for (table, count) in [("region", "5"), ("customer", "750"), ("part", "1000"), ("partsupp", "4000")] {
        assert_eq!(rows(&client, &format!("SELECT count(*) FROM {table}")).await, [count]);
    }
    // The log's bounds must be true, or this would skip the file.
    let dates = read(&lake, "orders", ["o_orderdate"]);
    let [last] = dates.iter().max().unwrap();
    assert_eq!(
        rows(&client, &format!("SELECT DISTINCT o_orderdate FROM orders WHERE o_orderdate >= '{last}'")).await,
        [last.as_str()]
    );

    server.stop(libc::SIGINT);
    assert!(!lake.exists());
}

/// The answer to the demo's query, from the Parquet files.
fn top_nations(lake: &Path) -> Vec<String> {
    let lookup = |table, columns| -> HashMap<String, String> {
        read(lake, table, columns).into_iter().map(Into::into).collect()
    };
    let (names, nations) =
        (lookup("nation", ["n_nationkey", "n_name"]), lookup("supplier", ["s_suppkey", "s_nationkey"]));
    let mut totals = HashMap::<&str, (i64, i64)>::new();
    for [supplier, mode, price] in read(lake, "lineitem", ["l_suppkey", "l_shipmode", "l_extendedprice"]) {
        if mode == "AIR" {
            let (items, cents) = totals.entry(&names[&nations[&supplier]]).or_default();
            *items += 1;
            *cents += price.replace('.', "").parse::<i64>().unwrap();
        }
    }
    let mut totals: Vec<_> = totals.into_iter().collect();
    totals.sort_by_key(|(_, (_, cents))| Reverse(*cents));
    totals[..5]
        .iter()
        .map(|(name, (items, cents))| format!("{name}|{items}|{}.{:02}", cents / 100, cents % 100))
        .collect()
}

fn read<const N: usize>(lake: &Path, table: &str, columns: [&str; N]) -> Vec<[String; N]> {
    let file = File::open(lake.join(table).join("part-0.parquet")).unwrap();
    let mut rows = Vec::new();
    for batch in ParquetRecordBatchReaderBuilder::try_new(file).unwrap().build().unwrap() {
        let batch = batch.unwrap();
        let text = |row| columns.map(|name| array_value_to_string(&batch[name], row).unwrap());
        rows.extend((0..batch.num_rows()).map(text));
    }
    rows
}
