//! Commits, and what happens when they meet.

use tarn_types::{Alteration, SqlState};
use uuid::Uuid;

use super::tables::*;
use super::*;
use crate::{Edit, Reads};

const CONFLICT: SqlState = SqlState::SERIALIZATION_FAILURE;

#[test]
fn changes_are_private_until_committed() {
    let site = Site::new();
    let lake = site.open();
    let draft = append(&lake.draft(Some("t"), &numbers(&[])).unwrap(), &[1]);
    assert!(draft.has_changes() && lake.at("t", Duration::ZERO).unwrap().is_none());
    let first = commit(&lake, &draft);
    let pending = append(&first, &[2]);
    assert_eq!((rows(&pending), rows(&latest(&lake))), (vec![1, 2], vec![1]));
    let second = commit(&lake, &pending);
    assert!(Arc::ptr_eq(&second, &latest(&lake)), "the commit was read back");
    assert_eq!((second.version(), rows(&latest(&site.open_other()))), (1, vec![1, 2]));
}

#[test]
fn a_lost_race_is_retried_at_the_next_version() {
    let site = Site::new();
    let (lake, other) = (site.open(), site.open_other());
    let pending = append(&create(&lake, &numbers(&[])), &[1]);
    let mut tried = Vec::new();
    let mut overtake = |version| {
        if tried.len() < 2 {
            commit(&other, &append(&latest(&other), &[10 * version as i64]));
        }
        tried.push(version);
        Ok(())
    };
    let committed = lake.commit_announced(&pending, Uuid::new_v4(), &mut overtake).unwrap();
    assert_eq!((tried, rows(&committed), rows(&latest(&other))), (vec![1, 2, 3], vec![1, 10, 20], vec![1, 10, 20]));
}

#[test]
fn writers_in_two_processes_lose_nothing() {
    let site = Site::new();
    let lakes = [site.open(), site.open_other()];
    create(&lakes[0], &numbers(&[("delta.checkpointInterval", "7")]));
    std::thread::scope(|scope| {
        for writer in 0..4 {
            let lake = &lakes[writer as usize % 2];
            scope.spawn(move || (0..8).for_each(|n| drop(commit(lake, &append(&latest(lake), &[writer * 8 + n])))));
        }
    });
    lakes.iter().for_each(|lake| lake.flush());
    for lake in lakes.iter().chain([&site.open_other()]) {
        assert_eq!(rows(&latest(lake)), Vec::from_iter(0..32));
    }
}

#[test]
fn appends_pass_deletes_and_compaction() {
    let site = Site::new();
    let (lake, other) = (site.open(), site.open_other());
    let base = commit(&lake, &append(&append(&create(&lake, &numbers(&[])), &[1]), &[2]));
    let (compaction, late_append) = (compact(&base), append(&base, &[3]));
    commit(&other, &append(&latest(&other), &[4]));
    commit(&lake, &compaction);
    let base = commit(&lake, &late_append);
    assert_eq!((rows(&base), base.reader.file_count()), (vec![1, 2, 3, 4], 3));

    let deletion = base.change(deleting(0)).unwrap();
    commit(&other, &append(&latest(&other), &[5]));
    assert_eq!(rows(&commit(&lake, &deletion)), [3, 4, 5]);
}

#[test]
fn writers_that_read_conflict_with_those_that_rewrote() {
    let site = Site::new();
    let (lake, other) = (site.open(), site.open_other());
    let base = commit(&lake, &append(&append(&create(&lake, &numbers(&[])), &[1]), &[2]));
    commit(&other, &latest(&other).change(deleting(1)).unwrap());
    assert_eq!(refusal(&lake, &base.change(deleting(0)).unwrap()), CONFLICT);
    let informed = Edit { reads: Reads::everything(), ..appending(&base, &[3]) };
    assert_eq!(refusal(&lake, &base.change(informed).unwrap()), CONFLICT);
    assert_eq!(refusal(&lake, &compact(&base)), CONFLICT);

    let deletion = latest(&lake).change(deleting(0)).unwrap();
    commit(&other, &compact(&latest(&other)));
    assert_eq!((refusal(&lake, &deletion), rows(&latest(&lake))), (CONFLICT, vec![1]));
}

#[test]
fn a_new_definition_conflicts_with_appends_either_way() {
    let site = Site::new();
    let lake = site.open();
    let not_null = Alteration::SetNullable { column: 0, nullable: false };
    let empty = create(&lake, &numbers(&[]));
    let base = commit(&lake, &append(&empty, &[1]));
    assert_eq!(refusal(&lake, &empty.alter(&not_null).unwrap()), CONFLICT);
    commit(&lake, &base.alter(&not_null).unwrap());
    assert_eq!(refusal(&lake, &append(&base, &[2])), CONFLICT);
}

#[test]
fn a_table_that_was_replaced_on_disk_takes_no_old_changes() {
    let site = Site::new();
    let lake = site.open();
    let table = create(&lake, &numbers(&[]));
    assert_eq!(refusal(&lake, &lake.draft(Some("t"), &numbers(&[])).unwrap()), CONFLICT);
    let pending = append(&table, &[1]);
    fs::remove_dir_all(table.location()).unwrap();
    create(&site.open_other(), &numbers(&[]));
    assert_eq!(refusal(&lake, &pending), CONFLICT);
}

#[test]
fn files_that_no_commit_names_are_deleted() {
    let site = Site::new();
    let lake = site.open_other();
    let table = commit(&lake, &append(&create(&lake, &numbers(&[])), &[1]));
    let pending = append(&table, &[2]);
    assert_eq!(listing(&table, "", ".parquet").len(), 2);
    drop(pending);
    let is_deleted = || listing(&table, "", ".parquet").len() == 1;
    assert!((0..2000).any(|_| is_deleted() || (std::thread::sleep(Duration::from_millis(10)), false).1));
    assert_eq!(rows(&table), [1]);
}

#[test]
fn in_commit_timestamps_rise() {
    let site = Site::new();
    let lake = site.open();
    let mut table = create(&lake, &numbers(&[("delta.enableInCommitTimestamps", "true")]));
    for n in 0..3 {
        table = commit(&lake, &append(&table, &[n]));
    }
    let log = crate::delta::Log::of(&table.table.store, &table.table.root);
    let times: Vec<i64> =
        (0..4).map(|version| log.read(version).unwrap().unwrap().in_commit_timestamp().unwrap()).collect();
    assert!(times.is_sorted_by(|a, b| a < b), "{times:?}");
}

#[test]
fn a_temporary_table_leaves_nothing_in_the_lake() {
    let site = Site::new();
    let lake = site.open();
    let table = commit(&lake, &append(&lake.draft(None, &numbers(&[])).unwrap(), &[1, 2]));
    assert_eq!(rows(&table), [1, 2]);
    assert_eq!(fs::read_dir(site.0.path().join("lake")).unwrap().count(), 0);
}
