//! The catalog's log, and transactions on several servers. Each [`Lake`] stands for a server.

use tarn_types::{Alteration, ColumnDefinition, SqlState, TableDefinition, Type};
use uuid::Uuid;

use super::*;
use crate::Kind;

fn create(work: &mut Transaction, name: &str) -> TableHandle {
    let definition =
        TableDefinition { columns: vec![ColumnDefinition::new("n", Type::Int8)], ..TableDefinition::default() };
    let place = work.place(None, name, false).unwrap();
    work.create_table(&place, None, &definition).unwrap()
}

/// Runs `change` in a transaction of its own.
fn commit<T>(lake: &Arc<Lake>, change: impl FnOnce(&mut Transaction) -> T) -> T {
    let mut work = begin(lake);
    let result = change(&mut work);
    work.commit().unwrap();
    result
}

fn table(work: &mut Transaction, name: &str) -> TableHandle {
    find_in(work, None, unquoted(name)).unwrap().unwrap()
}

fn annotate(work: &mut Transaction, name: &str) {
    let table = table(work, name);
    work.write(&table, table.snapshot.alter(&Alteration::SetComment(Some("changed".into()))).unwrap()).unwrap();
}

fn drop_table(work: &mut Transaction, name: &str) {
    work.drop_relations(Kind::Table, &[(None, unquoted(name))], false, false).unwrap();
}

fn has_schema(lake: &Arc<Lake>, name: &str) -> bool {
    begin(lake).schema(unquoted(name)).unwrap().is_some()
}

impl Site {
    fn in_lake(&self, path: &str) -> PathBuf {
        self.0.path().join("lake").join(path)
    }

    fn entry(&self, number: u64) -> PathBuf {
        self.in_lake(&format!("_tarn/catalog/{number:020}.json"))
    }

    fn read_entry(&self, number: u64) -> Json {
        serde_json::from_slice(&fs::read(self.entry(number)).unwrap()).unwrap()
    }

    /// What a server leaves that dies after the first step of creating the schema `new` and writing the table `t`.
    fn crash(&self, time: u64) -> Uuid {
        commit(&self.open_other(), |work| work.create_schema("old", false).unwrap());
        let transaction = Uuid::new_v4();
        let entry = json!({
            "format": 1, "id": "x", "time": time,
            "condition": {"location": "t", "version": 2, "transaction": transaction.to_string()},
            "put": [{"oid": 20000, "parent": 0, "name": "new", "kind": "schema"}],
        });
        fs::write(self.entry(1), entry.to_string()).unwrap();
        transaction
    }
}

#[test]
fn reading_and_temporary_objects_write_nothing() {
    let site = Site::new();
    site.numbers("t", [1]);
    let lake = site.open_other();
    let mut work = begin(&lake);
    table(&mut work, "t");
    let place = work.place(None, "t", true).unwrap();
    work.create_table(&place, None, table(&mut work.clone(), "t").snapshot.definition()).unwrap();
    assert!(table(&mut lake.begin(work.commit().unwrap()), "t").is_temporary());
    assert_eq!(fs::read_dir(site.in_lake("")).unwrap().count(), 1);
}

#[test]
fn servers_see_each_others_changes_and_the_later_of_two_that_clash_fails() {
    let site = Site::new();
    let (one, two) = (site.open_other(), site.open_other());
    let [mut first, mut clashing, mut other] = [&one, &two, &two].map(begin);
    let oid = create(&mut first, "t").oid;
    create(&mut clashing, "t");
    create(&mut other, "u");
    assert!(find(&two, "t").unwrap().is_none());
    first.commit().unwrap();
    assert_eq!(clashing.commit().err().unwrap().state, SqlState::SERIALIZATION_FAILURE);
    other.commit().unwrap();
    assert_eq!(table(&mut begin(&two), "t").oid, oid);
    assert!(find(&one, "u").unwrap().is_some());

    let mut writer = begin(&one);
    annotate(&mut writer, "t");
    commit(&two, |work| drop_table(work, "t"));
    assert_eq!(writer.commit().err().unwrap().state, SqlState::SERIALIZATION_FAILURE);
}

#[test]
fn a_table_cannot_be_created_in_a_schema_that_is_dropped_meanwhile() {
    let site = Site::new();
    let lake = site.open_other();
    let (mut creator, mut dropper) = (begin(&lake), begin(&lake));
    create(&mut creator, "t");
    dropper.drop_schemas(&[unquoted("public")], false, false).unwrap();
    creator.commit().unwrap();
    assert_eq!(dropper.commit().err().unwrap().state, SqlState::SERIALIZATION_FAILURE);
}

#[test]
fn racing_servers_lose_nothing_and_a_new_one_starts_from_a_snapshot() {
    let site = Site::new();
    std::thread::scope(|scope| {
        for server in 0..3 {
            let lake = site.open_other();
            scope.spawn(move || {
                (0..35).for_each(|n| drop(commit(&lake, |work| work.create_schema(&format!("s{server}_{n}"), false))))
            });
        }
    });
    fs::write(site.entry(50), "not read again").unwrap();
    let lake = site.open_other();
    assert!((0..3).all(|server| (0..35).all(|n| has_schema(&lake, &format!("s{server}_{n}")))));
}

#[test]
fn a_write_and_a_catalog_change_commit_together_or_not_at_all() {
    let site = Site::new();
    site.numbers("t", [1]);
    let lake = site.open_other();
    let [mut winner, mut loser] = [&lake, &lake].map(begin);
    for (work, name) in [(&mut winner, "won"), (&mut loser, "lost")] {
        annotate(work, "t");
        work.create_schema(name, false).unwrap();
    }
    winner.commit().unwrap();
    assert_eq!(site.read_entry(0)["condition"]["version"], 2);
    assert_eq!(site.read_entry(1)["previous"], "committed");
    assert_eq!(loser.commit().err().unwrap().state, SqlState::SERIALIZATION_FAILURE);
    let other = site.open_other();
    assert!(has_schema(&other, "won") && !has_schema(&other, "lost"));
    assert_eq!(snapshot(&other, "t").version(), 2);
}

#[test]
fn an_undecided_entry_is_decided_by_the_tables_next_commit() {
    for is_ours in [true, false] {
        let site = Site::new();
        let mut table = site.numbers("t", [1]);
        let transaction = site.crash(u64::MAX);
        let lake = site.open_other();
        assert!(!has_schema(&lake, "new"));
        let id = if is_ours { transaction } else { Uuid::new_v4() };
        table.commit(&[json!({"commitInfo": {"txnId": id.to_string()}})]);
        assert_eq!(has_schema(&lake, "new"), is_ours);
        commit(&lake, |work| work.create_schema("later", false).unwrap());
        assert_eq!(site.read_entry(2)["previous"], if is_ours { "committed" } else { "aborted" });
        fs::remove_dir_all(table.folder).unwrap();
        assert_eq!(has_schema(&site.open_other(), "new"), is_ours);
    }
}

#[test]
fn an_entry_that_stays_undecided_is_aborted_with_an_empty_commit() {
    let site = Site::new();
    site.numbers("t", [1]);
    site.crash(0);
    let lake = site.open_other();
    assert!(!has_schema(&lake, "new"));
    assert_eq!(site.read_entry(2)["previous"], "aborted");
    let table = snapshot(&lake, "t");
    assert_eq!((table.version(), read(&table, 0)), (2, values([1])));
}

#[test]
fn a_discovered_table_that_loses_its_name_keeps_its_files_and_its_oid() {
    let site = Site::new();
    let files = site.numbers("t", [1]);
    let lake = site.open_other();
    let oid = table(&mut begin(&site.open_other()), "t").oid;
    commit(&lake, |work| {
        let oid = table(work, "t").oid;
        work.rename(oid, "u").unwrap();
    });
    assert!(find(&lake, "t").unwrap().is_none());
    assert_eq!(table(&mut begin(&lake), "u").oid, oid);
    commit(&lake, |work| drop_table(work, "u"));
    lake.remove_expired(u64::MAX).unwrap();
    assert!(find(&lake, "t").unwrap().is_none() && files.folder.join("a.parquet").exists());

    fs::remove_dir_all(files.folder).unwrap();
    site.numbers("t", [2]);
    assert_eq!(read(&snapshot(&lake, "t"), 0), values([2]));
}

#[test]
fn a_managed_folder_is_not_discovered_and_outlives_its_table_for_a_while() {
    let site = Site::new();
    let lake = site.open_other();
    let folder = PathBuf::from(commit(&lake, |work| create(work, "../a b")).snapshot.location());
    assert_eq!(folder.parent().unwrap(), site.in_lake("public").canonicalize().unwrap());
    assert!(find(&lake, folder.file_name().unwrap().to_str().unwrap()).unwrap().is_none());
    commit(&lake, |work| drop_table(work, "../a b"));
    lake.remove_expired(crate::delta::now_millis() as u64).unwrap();
    assert!(folder.exists());

    commit(&lake, |work| {
        let place = work.place(None, "back", false).unwrap();
        work.attach_table(&place, crate::TableFormat::Delta, folder.to_str().unwrap(), Default::default()).unwrap();
    });
    lake.remove_expired(u64::MAX).unwrap();
    assert!(folder.exists());
    commit(&lake, |work| drop_table(work, "back"));
    lake.remove_expired(u64::MAX).unwrap();
    assert!(!folder.exists());
}

#[test]
fn a_catalog_in_format_1_opens() {
    let site = Site::new();
    site.numbers("shop/orders-5ca1ab1e00000000000000a1", [7]);
    fs::write(site.folder("garbled").folder.join("_delta_log/00000000000000000000.json"), "{").unwrap();
    fs::create_dir_all(site.in_lake("_tarn/catalog")).unwrap();
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/tests/catalog_v1")).unwrap() {
        let file = file.unwrap();
        fs::copy(file.path(), site.in_lake("_tarn/catalog").join(file.file_name())).unwrap();
    }
    let mut work = begin(&site.open_other());
    let Some(Relation::View(view)) = work.relation(None, unquoted("recent")).unwrap() else { panic!("no view") };
    let binding = &view.definition.bindings[0];
    assert_eq!(binding.columns[0].current.as_deref(), Some("n"));
    let Some(Relation::Table(orders)) = work.relation_by_oid(binding.oid).unwrap() else { panic!("no table") };
    assert_eq!((&*orders.schema, &*orders.name, read(&orders.snapshot, 0)), ("shop", "orders", values([7])));
    let keys: Vec<_> = work.keys(orders.oid).into_iter().map(|key| key.name).collect();
    assert_eq!(keys, ["orders_pkey", "by_n", "orders_n_key", "orders_n_fkey"]);
    assert!(["doomed", "garbled"].iter().all(|name| work.lookup(None, unquoted(name)).unwrap().is_none()));

    let roles = work.roles();
    let [ann, team] = ["ann", "team"].map(|name| roles.existing(name).unwrap());
    assert!(roles.get(ann).is_some_and(|ann| ann.attributes.login && ann.settings["search_path"] == "shop"));
    assert_eq!(work.schema_rights("shop").owner, team);
    assert_eq!(roles.grantable(ann, &work.rights(orders.oid)), tarn_types::Privileges::SELECT);
    assert_eq!((work.locations().count(), work.default_acls().count()), (1, 1));
}

#[test]
fn a_newer_or_damaged_catalog_is_refused() {
    let site = Site::new();
    let lake = site.open_other();
    commit(&lake, |work| work.create_schema("s", false).unwrap());
    fs::write(site.entry(1), r#"{"format": 3, "put": "in a new shape"}"#).unwrap();
    let error = find(&lake, "t").err().unwrap();
    assert!(error.state == SqlState::FEATURE_NOT_SUPPORTED && error.message.contains("version 3"), "{error}");
    fs::write(site.entry(1), r#"{"format": 1, "#).unwrap();
    assert_eq!(find(&lake, "t").err().unwrap().state, SqlState::DATA_CORRUPTED);

    fs::remove_dir_all(site.in_lake("_tarn")).unwrap();
    assert!(!has_schema(&lake, "s"));
}
