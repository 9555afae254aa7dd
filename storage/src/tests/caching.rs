//! What reaches the cache, and what must not.

use futures::FutureExt;
use tarn_types::SqlState;

use super::*;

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
