//! Checkpoints, time travel, RESTORE and VACUUM.

use tarn_types::{AsOf, Check, SqlState, TableDefinition};

use super::tables::*;
use super::*;
use crate::Vacuum;

const AT_ONCE: Vacuum = Vacuum { retain: Some(Duration::ZERO), check_retention: false, dry_run: false };

/// Version `n` of the table has the numbers from 1 to `n`.
fn count_to(lake: &Lake, definition: &TableDefinition, last: i64) -> Arc<Snapshot> {
    (1..=last).fold(create(lake, definition), |table, n| {
        let table = commit(lake, &append(&table, &[n]));
        lake.flush();
        table
    })
}

#[test]
fn a_checkpoint_stands_for_the_log_before_it() {
    let checks = vec![Check { name: "positive".into(), sql: "n > 0".into() }];
    let variants = [
        ("delta.appendOnly", "true"),
        ("delta.columnMapping.mode", "name"),
        ("delta.checkpointPolicy", "v2"),
        ("delta.enableChangeDataFeed", "true"),
        ("delta.enableInCommitTimestamps", "true"),
        ("delta.minWriterVersion", "6"),
    ];
    for variant in variants {
        let site = Site::new();
        let properties = [("delta.checkpointInterval", "2"), ("delta.logRetentionDuration", "0 seconds"), variant];
        let table = count_to(&site.open(), &TableDefinition { checks: checks.clone(), ..numbers(&properties) }, 5);
        assert_eq!(listing(&table, "_delta_log", ".json").len(), 2, "{variant:?}");
        let loaded = latest(&site.open_other());
        assert!(loaded.header == table.header, "{variant:?}");
        assert_eq!(rows(&loaded), [1, 2, 3, 4, 5]);
        assert_eq!(state(loaded.as_of(AsOf::Version(3))), SqlState::INVALID_PARAMETER_VALUE);
    }
}

#[test]
fn a_version_loads_while_its_checkpoint_replaces_the_log() {
    let site = Site::new();
    let lake = site.open();
    let properties = [("delta.checkpointInterval", "4"), ("delta.logRetentionDuration", "0 seconds")];
    let mut table = count_to(&lake, &numbers(&properties), 1);
    for _ in 0..5 {
        table = (0..4).fold(table, |table, n| commit(&lake, &append(&table, &[n])));
        let checkpointed = table.version() - 1;
        std::thread::scope(|scope| {
            let upkeep = scope.spawn(|| lake.flush());
            while !upkeep.is_finished() {
                assert_eq!(table.as_of(AsOf::Version(checkpointed)).unwrap().reader.file_count() as u64, checkpointed);
            }
        });
    }
}

#[test]
fn history_and_time_travel_agree() {
    let site = Site::new();
    let table = count_to(&site.open(), &numbers(&[]), 3);
    let history = table.history(None).unwrap();
    let operations: Vec<_> = history.iter().map(|entry| entry.operation.as_deref().unwrap()).collect();
    assert_eq!(operations, ["WRITE", "WRITE", "WRITE", "CREATE TABLE"]);
    for entry in &history {
        for point in [AsOf::Version(entry.version), AsOf::Timestamp(entry.timestamp)] {
            assert_eq!(rows(&table.as_of(point).unwrap()), Vec::from_iter(1..=entry.version as i64));
        }
    }
    for point in [AsOf::Version(4), AsOf::Timestamp(history[3].timestamp - 1), AsOf::Timestamp(i64::MIN)] {
        assert_eq!(state(table.as_of(point)), SqlState::INVALID_PARAMETER_VALUE);
    }
    assert_eq!(table.as_of(AsOf::Timestamp(i64::MAX)).unwrap().version(), 3);
}

#[test]
fn restore_needs_the_old_files() {
    let site = Site::new();
    let lake = site.open();
    let replaced = commit(&lake, &count_to(&lake, &numbers(&[("a", "b")]), 2).replace(&numbers(&[])).unwrap());
    let restored = commit(&lake, &replaced.restore(AsOf::Version(1)).unwrap());
    assert_eq!((rows(&latest(&site.open_other())), restored.definition().properties["a"].as_str()), (vec![1], "b"));
    assert_eq!(lake.vacuum(&restored, AT_ONCE).unwrap().len(), 1);
    assert_eq!(state(restored.restore(AsOf::Version(2))), SqlState::UNDEFINED_FILE);
}

#[test]
fn vacuum_deletes_only_what_nobody_needs() {
    let site = Site::new();
    let lake = site.open();
    let table = commit(&lake, &count_to(&lake, &numbers(&[]), 2).change(deleting(0)).unwrap());
    let folder = PathBuf::from(table.location());
    site.numbers("t/inner", [9]);
    site.numbers("beside", [9]);
    std::os::unix::fs::symlink(folder.join("../beside"), folder.join("link")).unwrap();
    fs::create_dir(folder.join("_notes")).unwrap();
    fs::write(folder.join("_notes/keep"), "").unwrap();
    fs::write(folder.join("stray %"), "").unwrap();
    let open = append(&table, &[3]);

    assert_eq!(
        state(lake.vacuum(&table, Vacuum { check_retention: true, ..AT_ONCE })),
        SqlState::INVALID_PARAMETER_VALUE
    );
    assert_eq!(lake.vacuum(&table, Vacuum { retain: None, ..AT_ONCE }).unwrap(), []);
    let doomed = lake.vacuum(&table, Vacuum { dry_run: true, ..AT_ONCE }).unwrap();
    assert!(doomed.len() == 2 && doomed.iter().all(|(file, _)| fs::exists(file).unwrap()), "{doomed:?}");
    assert_eq!(lake.vacuum(&table, AT_ONCE).unwrap(), doomed);
    assert!(!doomed.iter().any(|(file, _)| fs::exists(file).unwrap()));
    assert_eq!(rows(&commit(&lake, &open)), [2, 3]);
}

#[test]
fn vacuum_counts_from_when_a_file_left_the_table() {
    let site = Site::new();
    let lake = site.open();
    let table = count_to(&lake, &numbers(&[]), 1);
    let file = fs::File::open(PathBuf::from(table.location()).join(&listing(&table, "", ".parquet")[0])).unwrap();
    file.set_modified(std::time::UNIX_EPOCH).unwrap();
    let table = commit(&lake, &table.change(deleting(0)).unwrap());
    assert_eq!(lake.vacuum(&table, Vacuum { retain: None, ..AT_ONCE }).unwrap(), []);
}
