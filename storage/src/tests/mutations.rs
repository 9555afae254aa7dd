//! Files that are damaged at random. Each gives the right answer or a clean error.

use std::path::Path;

use fastrand::Rng;
use tarn_types::SqlState;

use super::tables::{append, commit, create, latest, listing, numbers};
use super::*;
use crate::{Deletions, Edit};

/// Flips a bit, overwrites or moves a stretch, or changes the length.
pub(crate) fn mutate(bytes: &mut Vec<u8>, random: &mut Rng) {
    let start = random.usize(..bytes.len());
    let longest = 1 << random.u8(..13);
    let end = bytes.len().min(start + random.usize(1..=longest));
    match random.u8(..7) {
        0 | 1 => bytes[start] ^= 1 << random.u8(..8),
        2 => random.fill(&mut bytes[start..end]),
        3 => bytes[start..end].fill(if random.bool() { 0 } else { 0xff }),
        4 => {
            let target = random.usize(..=bytes.len() - (end - start));
            bytes.copy_within(start..end, target);
        }
        5 => bytes.truncate(start),
        _ => bytes.extend_from_within(start..end),
    }
}

/// Calls `check` with each of many mutations of a file in its place, and then restores the file.
fn with_mutations(file: &Path, count: u64, mut check: impl FnMut(u64)) {
    let sound = fs::read(file).unwrap();
    for seed in 0..count {
        let mut bytes = sound.clone();
        mutate(&mut bytes, &mut Rng::with_seed(seed));
        fs::write(file, bytes).unwrap();
        check(seed);
    }
    fs::write(file, sound).unwrap();
}

#[test]
fn a_deletion_vector_deletes_its_rows_or_is_refused() {
    let site = Site::new();
    let lake = site.open_other();
    let table = create(&lake, &numbers(&[("delta.enableDeletionVectors", "true")]));
    let (table, mut deleted) = (commit(&lake, &append(&table, &Vec::from_iter(0..100))), Deletions::default());
    deleted.add(&Vec::from_iter(50..100));
    commit(&lake, &table.change(Edit { deleted, data_change: true, ..Edit::default() }).unwrap());
    let file = PathBuf::from(table.location()).join(&listing(&table, "", ".bin")[0]);
    with_mutations(&file, 300, |seed| match scan(&latest(&lake).reader(false), 0) {
        Ok(found) => assert_eq!(found, values(0..50), "seed {seed}"),
        Err(error) => assert_eq!(error.state, SqlState::DATA_CORRUPTED, "seed {seed}: {error}"),
    });
}

#[test]
fn a_catalog_entry_is_read_as_written_or_refused() {
    let site = Site::new();
    let mut work = begin(&site.open_other());
    work.create_schema("shop", false).unwrap();
    work.commit().unwrap();
    let expected = (Some("shop".to_owned()), work.oid_of_schema("shop"));
    with_mutations(&site.0.path().join(format!("lake/_tarn/catalog/{:020}.json", 0)), 500, |seed| {
        let mut work = begin(&site.open_other());
        match work.schema(unquoted("shop")) {
            Ok(found) => assert_eq!((found, work.oid_of_schema("shop")), expected, "seed {seed}"),
            Err(error) => {
                let states = [SqlState::DATA_CORRUPTED, SqlState::FEATURE_NOT_SUPPORTED];
                assert!(states.contains(&error.state), "seed {seed}: {error}");
            }
        }
    });
}

#[test]
fn a_cache_of_footers_columns_and_statistics_changes_no_value() {
    let site = Site::new();
    site.numbers("t", 0..4100);
    let check = || {
        let lake = site.open();
        let table = snapshot(&lake, "t");
        assert_eq!((table.statistics().rows(), scan(&table.reader(true), 0).unwrap()), (4100.0, values(0..4100)));
        assert_eq!(table.statistics().column(0).max, Some(Value::I64(4099)));
        lake.flush();
    };
    check();
    let cache = site.0.path().join("cache");
    let files = ["data", "index"].map(|extension| cache.join(format!("tarn-segment-v1-00000000.{extension}")));
    for file in &files {
        with_mutations(file, 20, |_| {
            check();
            // What was fetched again would hide the next mutation.
            let all = fs::read_dir(&cache).unwrap().map(|entry| entry.unwrap().path());
            all.filter(|path| !files.contains(path)).for_each(|path| drop(fs::remove_file(path)));
        });
    }
}
