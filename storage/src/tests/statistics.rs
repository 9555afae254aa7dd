//! Estimates, before and after a table is cached.

use super::*;

#[test]
fn the_log_gives_rows_extremes_and_nulls() {
    let site = Site::new();
    let mut table = site.create("t", &[("n", json!("long"))]);
    for (name, min, max, nulls) in [("a", 5, 9, 0), ("b", -3, 7, 5)] {
        let mut add = table.write(name, &batch(vec![("n", longs([6]))]));
        let stats =
            json!({"numRecords": 10, "minValues": {"n": min}, "maxValues": {"n": max}, "nullCount": {"n": nulls}});
        add["add"]["stats"] = stats.to_string().into();
        table.commit(&[add]);
    }
    let snapshot = snapshot(&site.open(), "t");
    let (statistics, column) = (snapshot.statistics(), snapshot.statistics().column(0));
    assert_eq!((statistics.rows(), column.null_share, column.distinct), (20.0, Some(0.25), None));
    assert_eq!((column.min, column.max), (Some(Value::I64(-3)), Some(Value::I64(9))));
    assert!(statistics.sample(&[0]).is_none());
    let bounds =
        Bounds { min: Some(Value::I64(5)), max: Some(Value::I64(9)), may_have_nulls: false, may_have_values: true };
    assert_eq!(snapshot.reader(true).file_bounds(0, 0), bounds);
}

#[test]
fn distinct_counts_and_samples_improve_as_more_is_cached() {
    let site = Site::new();
    let mut table = site.create("t", &[("key", json!("long")), ("kind", json!("long"))]);
    table.append("a", vec![("key", longs(0..30_000)), ("kind", longs((0..30_000).map(|n| n % 50)))]);
    let snapshot = snapshot(&site.open(), "t");
    let (statistics, reader) = (snapshot.statistics(), snapshot.reader(true));
    let splits = block_on(reader.splits(0)).unwrap();
    for cached in [1, 3, 10] {
        assert!(statistics.sample(&[1, 0]).is_none());
        for split in &splits[..cached] {
            let group = block_on(reader.row_group(split, &[0, 1])).unwrap();
            assert!(group.chunk(0).is_ok() && group.chunk(1).is_ok());
        }
        for (column, truth) in [(0, 30_000.0), (1, 50.0)] {
            let distinct = statistics.column(column).distinct.unwrap();
            assert!((distinct / truth - 1.0).abs() < 0.2, "{distinct} for {truth} from {cached} row groups");
        }
    }

    let sample = statistics.sample(&[1, 0]).unwrap();
    let number = |column: usize, row| sample.columns[column].get(row).as_integer().unwrap();
    assert_eq!(sample.len, 30_000);
    assert!((0..sample.len).all(|row| number(0, row) == number(1, row) % 50));
}
