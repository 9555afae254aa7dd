//! Upkeep that falls between the steps of a transaction.

use futures::FutureExt;
use object_store::ObjectStoreExt;
use tarn_types::{AsOf, SqlState};

use super::super::tables::{latest, listing, refusal, rows};
use super::store::Fault;
use super::*;

/// Commits a row to `t` and the schema `s`, and dies before it has logged that outcome in the catalog.
fn commit_both_and_die(bucket: &Arc<InMemory>) {
    let ((lake, store), files) = (server(bucket), Arc::clone(bucket));
    let commit = format!("lake/t/_delta_log/{:020}.json", 2).into();
    store.follow(move |_, _| files.head(&commit).now_or_never()?.ok().map(|_| Fault::Death));
    transact(&lake, |work| work.create_schema("s", false).and_then(|_| insert(work, "t"))).unwrap();
    lake.flush();
}

#[test]
fn clean_up_spares_the_commit_that_decides_a_catalog_entry() {
    let bucket = bucket(&FORGETFUL, &[&[1]]);
    commit_both_and_die(&bucket);
    let (lake, _) = server(&bucket);
    commit(&lake, &append(&latest(&lake), &[2]));
    lake.flush();
    assert!(begin(&server(&bucket).0).schema(unquoted("s")).unwrap().is_some());
}

#[test]
fn a_commit_that_cannot_be_read_hides_no_catalog_entry() {
    let bucket = bucket(&[], &[&[1]]);
    commit_both_and_die(&bucket);
    let (lake, store) = server(&bucket);
    store.follow(|_, path| path.as_ref().ends_with("00000000000000000002.json").then_some(Fault::Error));
    assert_eq!(begin(&lake).schema(unquoted("s")).unwrap_err().state, SqlState::IO_ERROR);
    store.recover();
    assert!(begin(&lake).schema(unquoted("s")).unwrap().is_some());
}

#[test]
fn a_restore_fails_if_its_files_are_vacuumed_before_it_commits() {
    let (lake, _) = server(&bucket(&[], &[&[1], &[2]]));
    transact(&lake, optimize).unwrap();
    let restored = latest(&lake).restore(AsOf::Version(1)).unwrap();
    lake.vacuum(&latest(&lake), AT_ONCE).unwrap();
    assert_eq!((refusal(&lake, &restored), rows(&latest(&lake))), (SqlState::UNDEFINED_FILE, vec![1, 2]));
}

#[test]
fn vacuum_spares_the_files_of_a_commit_that_may_yet_land() {
    let (lake, store) = server(&bucket(&[], &[&[1]]));
    let pending = append(&latest(&lake), &[2]);
    store.follow(|_, path| (path.extension() == Some("json")).then_some(Fault::Death));
    assert_eq!(refusal(&lake, &pending), SqlState::TRANSACTION_RESOLUTION_UNKNOWN);
    drop(pending);
    store.recover();
    assert_eq!(lake.vacuum(&latest(&lake), AT_ONCE).unwrap(), []);
}

#[test]
fn a_compaction_is_not_taken_back_while_vacuum_deletes_its_inputs() {
    let files: Vec<[i64; 2]> = (0..49).map(|n| [n, n]).collect();
    let (lake, store) = server(&bucket(&[], &files.iter().map(|rows| &rows[..]).collect::<Vec<_>>()));
    let mut overtaken = begin(&lake);
    update(&mut overtaken).unwrap();
    transact(&lake, |work| insert(work, "t")).unwrap();
    lake.flush();

    // VACUUM's first request for a data file is to delete it.
    let mut overtaken = Some(overtaken);
    store.follow(move |_, path| {
        if let Some(mut work) = overtaken.take_if(|_| path.extension() == Some("parquet")) {
            let refused = tokio::task::block_in_place(|| work.commit().err());
            assert_eq!(refused.unwrap().state, SqlState::SERIALIZATION_FAILURE);
        }
        None
    });
    assert_eq!(lake.vacuum(&latest(&lake), AT_ONCE).unwrap().len(), 50);
    assert_eq!(rows(&latest(&lake)).len(), 99);
}

#[test]
fn vacuum_deletes_a_half_written_file_unless_it_is_still_being_written() {
    let site = Site::new();
    let lake = site.open_other();
    let table = create(&lake, &numbers(&[]));
    let _claim = lake.store.claim(&table.table.root.join("open.parquet").unwrap());
    for name in ["open.parquet#1", "left.parquet#1"] {
        fs::write(PathBuf::from(table.location()).join(name), "PAR1").unwrap();
    }
    lake.vacuum(&table, AT_ONCE).unwrap();
    assert_eq!(listing(&table, "", "#1"), ["open.parquet#1"]);
}
