//! Finding tables, and seeing their commits.

use tarn_types::SqlState;

use super::*;

#[test]
fn folders_are_tables_and_schemas() {
    let site = Site::new();
    let lake = site.open();
    assert!(find(&lake, "Orders").unwrap().is_none());
    for path in ["Orders", "Sales/50% off #1?", "public/deep", "twin_A", "Twin_a", "_tarn", "../outside"] {
        site.numbers(path, [1]);
    }
    site.folder("uncommitted");

    let names: Vec<String> = lake.tables().unwrap().iter().map(|t| format!("{}.{}", t.schema, t.name)).collect();
    assert_eq!(names, ["Sales.50% off #1?", "public.Orders", "public.Twin_a", "public.deep", "public.twin_A"]);
    assert!(snapshot(&lake, "orders").location().ends_with("/Orders"));
    assert!(snapshot(&lake, "deep").location().ends_with("/public/deep"));
    let odd = lake.table(unquoted("sales"), unquoted("50% OFF #1?"), Duration::ZERO).unwrap().unwrap();
    assert_eq!(read(&odd, 0), values([1]));

    let quoted = TableName { name: "orders", exact: true };
    assert!(lake.table(unquoted("public"), quoted, Duration::ZERO).unwrap().is_none());
    for name in ["twin_a", "uncommitted", "_tarn", "../outside", "..%2Foutside", "..", "", "a\0b", &"x".repeat(300)] {
        assert!(find(&lake, name).unwrap().is_none(), "{name}");
    }
    assert!(lake.table(unquoted(".."), unquoted("outside"), Duration::ZERO).unwrap().is_none());
}

#[test]
fn a_lookup_sees_every_commit_unless_told_not_to() {
    let site = Site::new();
    let (lake, mut table) = (site.open(), site.numbers("t", [1]));
    let first = snapshot(&lake, "t");
    assert!(Arc::ptr_eq(&first, &snapshot(&lake, "t")));

    table.append("b c%.parquet", vec![("n", longs([2]))]);
    table.commit(&[json!({"remove": {"path": "a.parquet", "dataChange": true}})]);
    let stale = lake.table(unquoted("public"), unquoted("t"), Duration::from_secs(3600)).unwrap().unwrap();
    assert_eq!(stale.version(), 1);
    let fresh = snapshot(&lake, "t");
    assert_eq!((fresh.version(), read(&fresh, 0)), (3, values([2])));
    assert_eq!(read(&first, 0), values([1]));
}

#[test]
fn a_table_that_is_created_again_shares_nothing_with_the_old_one() {
    let site = Site::new();
    let lake = site.open();
    for number in [1, 2] {
        let table = site.numbers("t", [number]);
        assert_eq!(read(&snapshot(&lake, "t"), 0), values([number]));
        fs::remove_dir_all(table.folder).unwrap();
    }
    let shorter = site.create("t", &[("n", json!("long"))]);
    assert_eq!(read(&snapshot(&lake, "t"), 0), []);
    fs::remove_dir_all(shorter.folder).unwrap();
    assert!(find(&lake, "t").unwrap().is_none());
}

#[test]
fn readers_keep_up_with_a_writer() {
    let site = Site::new();
    let (lake, mut table) = (site.open(), site.numbers("t", [1]));
    for version in 2..6 {
        table.append(&format!("{version}.parquet"), vec![("n", longs([1]))]);
        std::thread::scope(|scope| {
            let lookups = [(); 4].map(|()| scope.spawn(|| snapshot(&lake, "t")));
            let found = lookups.map(|lookup| lookup.join().unwrap());
            assert!(found.iter().all(|other| other.version() == version && Arc::ptr_eq(other, &found[0])));
        });
    }
}

#[test]
fn an_unreadable_log_names_the_cause() {
    let site = Site::new();
    let lake = site.open();
    let schema = metadata(&fields(&[("n", json!("long"))]), &[], json!({}));
    site.folder("future").commit(&[protocol(&["futureFeature"]), schema]);
    let error = find(&lake, "future").err().unwrap();
    assert_eq!(error.state, SqlState::FEATURE_NOT_SUPPORTED);
    assert!(error.message.contains("futureFeature"), "{error}");

    fs::write(site.folder("garbled").folder.join("_delta_log/00000000000000000000.json"), "{\"add").unwrap();
    let error = find(&lake, "garbled").err().unwrap();
    assert!(error.state == SqlState::DATA_CORRUPTED && error.message.contains("garbled"), "{error}");
}
