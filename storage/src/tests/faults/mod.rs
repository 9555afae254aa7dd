//! Each kind of transaction, with each kind of fault at each of its requests to the store.

mod races;
mod store;
mod walk;

use object_store::memory::InMemory;
use tarn_types::{Batch, Flat, Vector};

use self::store::FaultyStore;
use self::walk::walk;
use super::tables::{append, commit, create, numbers};
use super::*;
use crate::store::{Store, Stores};
use crate::{Deletions, Edit, Reads, Vacuum};

const AT_ONCE: Vacuum = Vacuum { retain: Some(Duration::ZERO), check_retention: false, dry_run: false };
const MARKING: (&str, &str) = ("delta.enableDeletionVectors", "true");
/// Every commit is followed by a checkpoint, and by the deletion of the log before it.
const FORGETFUL: [(&str, &str); 2] = [("delta.checkpointInterval", "1"), ("delta.logRetentionDuration", "0 seconds")];

/// A server that has no cache, and its way to the bucket.
fn server(files: &Arc<InMemory>) -> (Arc<Lake>, FaultyStore) {
    let (root, objects) = ("s3://pond/lake/".parse().unwrap(), FaultyStore::over(files));
    let store = Store::over(root, Arc::new(objects.clone()), Vec::new(), RUNTIME.handle().clone());
    (Arc::new(Lake::over(Stores::new(store, &Default::default(), false), None).unwrap()), objects)
}

/// A bucket whose table `t` has one file for each of `files`.
fn bucket(properties: &[(&str, &str)], files: &[&[i64]]) -> Arc<InMemory> {
    let bucket = Arc::new(InMemory::new());
    let (lake, _) = server(&bucket);
    let table = create(&lake, &numbers(properties));
    commit(&lake, &files.iter().fold(table, |table, rows| append(&table, rows)));
    lake.flush();
    bucket
}

fn table(work: &mut Transaction, name: &str) -> Result<TableHandle> {
    Ok(find_in(work, None, unquoted(name))?.expect("the table has vanished"))
}

fn values_of(reader: &TableReader) -> Result<Vec<i64>> {
    Ok(scan(reader, 0)?.iter().map(|value| value.as_integer().unwrap() as i64).collect())
}

/// Makes the edit to a table, with `rows` in a new file.
fn change(work: &mut Transaction, table: &TableHandle, rows: &[i64], edit: Edit) -> Result<()> {
    let mut part = table.snapshot.writer()?.part();
    part.write(&Batch::new(vec![Vector::Flat(Flat::from(rows.to_vec()))], rows.len()))?;
    work.write(table, table.snapshot.change(Edit { added: block_on(part.finish())?, ..edit })?)
}

fn insert(work: &mut Transaction, name: &str) -> Result<()> {
    let table = table(work, name)?;
    change(work, &table, &[100], Edit { operation: "WRITE", data_change: true, ..Edit::default() })
}

/// Takes the first row out of the first file, and adds another.
fn update(work: &mut Transaction) -> Result<()> {
    let (table, mut deleted) = (table(work, "t")?, Deletions::default());
    deleted.add(&[0]);
    let edit = Edit { operation: "UPDATE", data_change: true, reads: Reads::everything(), ..Edit::default() };
    if table.snapshot.uses_deletion_vectors() {
        return change(work, &table, &[100], Edit { deleted, ..edit });
    }
    let rows = [values_of(&table.snapshot.survivors(&deleted))?, vec![100]].concat();
    change(work, &table, &rows, Edit { removed: vec![0], ..edit })
}

fn optimize(work: &mut Transaction) -> Result<()> {
    let table = table(work, "t")?;
    let reader = table.snapshot.reader(false);
    let edit = Edit { operation: "OPTIMIZE", removed: (0..reader.file_count()).collect(), ..Edit::default() };
    change(work, &table, &values_of(&reader)?, edit)
}

fn create_table(work: &mut Transaction) -> Result<()> {
    let place = work.place(None, "u", false)?;
    work.create_table(&place, None, &numbers(&[]))?;
    insert(work, "u")
}

fn transact(lake: &Arc<Lake>, statements: impl FnOnce(&mut Transaction) -> Result<()>) -> Result<()> {
    let mut work = begin(lake);
    statements(&mut work)?;
    work.commit().map(drop)
}

#[test]
fn an_append() {
    walk(&bucket(&[], &[&[1, 2]]), |lake| transact(lake, |work| insert(work, "t")));
}

#[test]
fn an_update_that_rewrites_a_file() {
    walk(&bucket(&[], &[&[1, 2]]), |lake| transact(lake, update));
}

#[test]
fn an_update_that_writes_a_deletion_vector() {
    walk(&bucket(&[MARKING], &[&[1, 2]]), |lake| transact(lake, update));
}

#[test]
fn a_catalog_change() {
    walk(&bucket(&[], &[&[1]]), |lake| transact(lake, |work| work.create_schema("s", false).map(drop)));
}

#[test]
fn a_new_table() {
    walk(&bucket(&[], &[&[1]]), |lake| transact(lake, create_table));
}

#[test]
fn a_write_and_a_catalog_change_together() {
    walk(&bucket(&[], &[&[1]]), |lake| transact(lake, |work| insert(work, "t").and_then(|()| create_table(work))));
}

#[test]
fn a_checkpoint_and_the_clean_up_of_the_log() {
    walk(&bucket(&FORGETFUL, &[&[1, 2]]), |lake| transact(lake, |work| insert(work, "t")));
}

#[test]
fn an_optimize() {
    walk(&bucket(&[], &[&[1], &[2]]), |lake| transact(lake, optimize));
}

#[test]
fn an_auto_compaction() {
    let rows: Vec<[i64; 1]> = (0..49).map(|n| [n]).collect();
    let bucket = bucket(&[], &rows.iter().map(|row| &row[..]).collect::<Vec<_>>());
    let done = walk(&bucket, |lake| transact(lake, |work| insert(work, "t")));
    assert_eq!(snapshot(&server(&done).0, "t").reader.file_count(), 1);
}

#[test]
fn a_vacuum() {
    let bucket = bucket(&[MARKING], &[&[1, 2], &[3]]);
    let (lake, _) = server(&bucket);
    transact(&lake, optimize).and_then(|()| transact(&lake, update)).unwrap();
    let vacuum = |lake: &Arc<Lake>| lake.vacuum(&table(&mut begin(lake), "t")?.snapshot, AT_ONCE);
    let done = walk(&bucket, |lake| vacuum(lake).map(drop));
    assert_eq!([&bucket, &done].map(|bucket| vacuum(&server(bucket).0).unwrap().len()), [2, 0]);
}
