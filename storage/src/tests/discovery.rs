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

    let mut work = begin(&lake);
    let mut full_name = |schema, name| {
        find_in(&mut work, schema, name).unwrap().map(|table| format!("{}.{}", table.schema, table.name))
    };
    assert_eq!(full_name(None, unquoted("orders")).unwrap(), "public.Orders");
    assert_eq!(full_name(None, unquoted("deep")).unwrap(), "public.deep");
    assert_eq!(full_name(Some("sales"), unquoted("50% OFF #1?")).unwrap(), "Sales.50% off #1?");
    assert_eq!(full_name(None, TableName { name: "orders", exact: true }), None);
    assert_eq!(full_name(Some(".."), unquoted("outside")), None);
    for name in ["twin_a", "uncommitted", "_tarn", "../outside", "..%2Foutside", "..", "", "a\0b", &"x".repeat(300)] {
        assert!(find(&lake, name).unwrap().is_none(), "{name}");
    }
}

#[test]
fn a_lookup_sees_every_commit_unless_told_not_to() {
    let site = Site::new();
    let (lake, mut table) = (site.open(), site.numbers("t", [1]));
    let first = snapshot(&lake, "t");
    assert!(Arc::ptr_eq(&first, &snapshot(&lake, "t")));

    table.append("b c%.parquet", vec![("n", longs([2]))]);
    table.commit(&[json!({"remove": {"path": "a.parquet", "dataChange": true}})]);
    let stale = lake.at("t", Duration::from_secs(3600)).unwrap().unwrap();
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

#[test]
fn a_folder_whose_name_looks_escaped_is_read_as_it_is() {
    let site = Site::new();
    site.numbers("a%20b", [1, 2]);
    assert_eq!(read(&snapshot(&site.open(), "a%20b"), 0), values([1, 2]));
}
