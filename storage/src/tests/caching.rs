//! What reaches the cache, and what must not.

use futures::FutureExt;
use tarn_types::SqlState;

use super::tables::*;
use super::*;
use crate::{Deletions, Edit, Kind};

fn entries(lake: &Lake) -> usize {
    lake.flush();
    lake.cache_fullness().entries
}

#[test]
fn a_file_that_has_left_its_table_is_forgotten_after_its_last_reader() {
    let site = Site::new();
    let (lake, other) = (site.open(), site.open_other());
    create(&lake, &numbers(&[]));
    commit(&lake, &append(&latest(&lake), &[1]));
    let of_one_file = entries(&lake);
    for writer in [&lake, &other] {
        commit(writer, &append(&latest(writer), &[2]));
        let reader = latest(&lake);
        assert!(rows(&reader).ends_with(&[2]) && entries(&lake) == 2 * of_one_file);
        commit(writer, &compact(&latest(writer)));
        assert!(rows(&latest(&lake)) == rows(&reader) && entries(&lake) == 3 * of_one_file);
        drop(reader);
        assert_eq!(entries(&lake), of_one_file);
    }
    let abandoned = append(&latest(&lake), &[3]);
    assert_eq!(entries(&lake), 2 * of_one_file);
    drop(abandoned);
    assert_eq!(entries(&lake), of_one_file);
}

#[test]
fn a_new_deletion_vector_replaces_the_old_and_leaves_the_values() {
    let site = Site::new();
    let (lake, other) = (site.open(), site.open_other());
    let table = create(&lake, &numbers(&[("delta.enableDeletionVectors", "true")]));
    commit(&lake, &append(&table, &[0, 1, 2, 3, 4]));
    let undeleted = entries(&lake);
    for (row, writer) in (0..).zip([&lake, &other, &lake, &lake]) {
        let mut deleted = Deletions::default();
        deleted.add(&[row]);
        commit(writer, &latest(writer).change(Edit { deleted, data_change: true, ..Edit::default() }).unwrap());
        assert_eq!(scan(&latest(&lake).reader(true), 0).unwrap(), values(row + 1..5));
        assert_eq!(entries(&lake), undeleted + 1);
    }
}

#[test]
fn a_dropped_table_is_forgotten_by_every_server() {
    let site = Site::new();
    let (lake, other) = (site.open(), site.open_other());
    for dropper in [&lake, &other] {
        let mut work = begin(&lake);
        let place = work.place(None, "t", false).unwrap();
        let table = work.create_table(&place, None, &numbers(&[])).unwrap();
        work.write(&table, append(&table.snapshot, &[1])).unwrap();
        work.commit().unwrap();
        drop((work, table));
        assert!(entries(&lake) > 0);
        let mut work = begin(dropper);
        work.drop_relations(Kind::Table, &[(None, unquoted("t"))], false, false).unwrap();
        work.commit().unwrap();
        drop(work);
        assert!(find(&lake, "t").unwrap().is_none() && entries(&lake) == 0);
    }
}

#[test]
fn after_a_restart_only_the_log_is_read() {
    let site = Site::new();
    let table = site.numbers("t", 0..7000);
    let lake = site.open();
    scan(&snapshot(&lake, "t").reader(true), 0).unwrap();
    lake.flush();
    drop(lake);

    fs::remove_file(table.folder.join("a.parquet")).unwrap();
    let snapshot = snapshot(&site.open(), "t");
    assert_eq!(scan(&snapshot.reader(true), 0).unwrap(), values(0..7000));
    let error = scan(&snapshot.reader(false), 0).unwrap_err();
    assert!(error.state == SqlState::UNDEFINED_FILE && error.message.contains("a.parquet"), "{error}");
}

#[test]
fn what_was_fetched_and_never_decoded_is_not_fetched_again() {
    let site = Site::new();
    let (lake, table) = (site.open(), site.numbers("t", 0..7000));
    let reader = snapshot(&lake, "t").reader(true);
    let splits = block_on(reader.splits(0)).unwrap();
    let held = block_on(reader.row_group(&splits[0], &[0])).unwrap();
    for split in &splits[1..] {
        block_on(reader.row_group(split, &[0])).unwrap();
    }
    fs::remove_file(table.folder.join("a.parquet")).unwrap();
    assert_eq!(scan(&reader, 0).unwrap(), values(0..7000));
    assert_eq!(held.chunk(0).unwrap().decode(1, Some(&[5])).unwrap().get(0), Value::I64(2053));

    assert!(reader.splits(0).now_or_never().is_some());
    assert!(splits.iter().all(|split| reader.row_group(split, &[0, 0]).now_or_never().is_some()));
}

#[test]
fn a_reader_that_bypasses_the_cache_does_not_fill_it() {
    let site = Site::new();
    let (lake, table) = (site.open(), site.numbers("t", 0..10));
    let snapshot = snapshot(&lake, "t");
    scan(&snapshot.reader(false), 0).unwrap();
    lake.flush();
    fs::remove_file(table.folder.join("a.parquet")).unwrap();
    assert_eq!(scan(&snapshot.reader(true), 0).unwrap_err().state, SqlState::UNDEFINED_FILE);
}

#[test]
fn a_damaged_file_is_named_and_reads_again_once_restored() {
    let site = Site::new();
    let (lake, table) = (site.open(), site.numbers("t", 0..7000));
    let path = table.folder.join("a.parquet");
    let sound = fs::read(&path).unwrap();
    let overwritten = |range: std::ops::Range<usize>| {
        let mut bytes = sound.clone();
        bytes[range].fill(0xee);
        bytes
    };
    let end = sound.len();
    let reader = snapshot(&lake, "t").reader(true);
    let damaged = [
        Vec::new(),
        sound[..end / 2].to_vec(),
        overwritten(end - 4..end),
        overwritten(end - 900..end - 8),
        overwritten(4..200),
    ];
    for bytes in damaged {
        fs::write(&path, bytes).unwrap();
        let error = scan(&reader, 0).unwrap_err();
        assert!(error.state == SqlState::DATA_CORRUPTED && error.message.contains("a.parquet"), "{error}");
    }
    fs::write(&path, &sound).unwrap();
    assert_eq!(scan(&reader, 0).unwrap(), values(0..7000));
}

#[test]
fn no_single_wrong_byte_causes_a_panic() {
    let site = Site::new();
    let (lake, table) = (site.open(), site.numbers("t", [5, 5, 6, 7, 7]));
    let path = table.folder.join("a.parquet");
    let sound = fs::read(&path).unwrap();
    let reader = snapshot(&lake, "t").reader(false);
    for position in 0..sound.len() {
        let mut bytes = sound.clone();
        bytes[position] ^= 0x15;
        fs::write(&path, bytes).unwrap();
        let decoded = block_on(reader.splits(0)).and_then(|splits| {
            splits.iter().try_for_each(|split| {
                split.bounds(0);
                block_on(reader.row_group(split, &[0]))?.chunk(0)?.decode(0, None).map(drop)
            })
        });
        assert!(decoded.err().is_none_or(|error| error.message.contains("a.parquet")), "byte {position}");
    }
}
