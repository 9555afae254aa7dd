//! What the log is told of a table, and which tables may be written.

use tarn_types::{Alteration, Check, ColumnDefinition, SqlState, TableDefinition, Type};

use super::tables::*;
use super::*;
use crate::Edit;

fn setting(key: &str, value: &str) -> Alteration {
    Alteration::SetProperties([(key.into(), value.into())].into())
}

#[test]
fn a_definition_survives_the_log() {
    use Type::*;
    let types = [Varchar(Some(3)), Varchar(None), Char(Some(2)), Time, Interval, Uuid, Json, Jsonb, Numeric, Timestamp];
    let arrays = [Uuid, Int2, WideNumeric { precision: 50, scale: -2 }].map(|element| Array(Arc::new(element)));
    let columns =
        types.into_iter().chain(arrays).enumerate().map(|(n, ty)| ColumnDefinition::new(format!("c {n}"), ty));
    let mut definition = TableDefinition {
        columns: columns.collect(),
        partition_by: vec!["c 5".into(), "c 0".into()],
        checks: vec![Check { name: "short".into(), sql: "length(\"c 1\") < 9".into() }],
        comment: Some("all sorts".into()),
        ..numbers(&[("owner", "me"), ("delta.autoOptimize.autoCompact", "false")])
    };
    let first = &mut definition.columns[0];
    (first.nullable, first.default, first.comment) = (false, Some("'abc'".into()), Some("first".into()));
    let site = Site::new();
    create(&site.open(), &definition);
    definition.properties.insert("delta.autoOptimize.optimizeWrite".into(), "true".into());
    assert_eq!(*latest(&site.open_other()).definition(), definition);
}

#[test]
fn the_protocol_is_the_lowest_that_will_do() {
    let lake = Site::new().open_other();
    let protocol = |properties| json!(lake.draft(Some("t"), &numbers(properties)).unwrap().header.protocol);
    assert_eq!(protocol(&[("delta.appendOnly", "true")]), json!({"minReaderVersion": 1, "minWriterVersion": 2}));
    assert_eq!(protocol(&[("delta.enableChangeDataFeed", "TRUE")])["minReaderVersion"], 1);
    assert_eq!(protocol(&[("delta.columnMapping.mode", "id")])["minReaderVersion"], 2);
    let vectors = json!({
        "minReaderVersion": 3, "minWriterVersion": 7,
        "readerFeatures": ["deletionVectors"], "writerFeatures": ["appendOnly", "deletionVectors", "invariants"],
    });
    assert_eq!(protocol(&[("delta.enabledeletionvectors", "true")]), vectors);
}

#[test]
fn properties_are_checked() {
    let lake = Site::new().open_other();
    let refusal = |key, value| state(lake.draft(Some("t"), &numbers(&[(key, value)])));
    for (key, value) in [
        ("delta.appendOnly", "yes"),
        ("delta.checkpointInterval", "0"),
        ("delta.targetFileSize", "big"),
        ("delta.logRetentionDuration", "interval 1 month"),
    ] {
        assert_eq!(refusal(key, value), SqlState::INVALID_PARAMETER_VALUE, "{key}");
    }
    for (key, value) in
        [("delta.unheardOf", "1"), ("delta.enableRowTracking", "true"), ("delta.feature.x", "supported")]
    {
        assert_eq!(refusal(key, value), SqlState::FEATURE_NOT_SUPPORTED, "{key}");
    }
}

#[test]
fn mapped_columns_change_without_a_rewrite() {
    let site = Site::new();
    let lake = site.open();
    let plain = commit(&lake, &append(&create(&lake, &numbers(&[])), &[7]));
    let rename = Alteration::RenameColumn { column: 0, name: "m".into() };
    assert!(plain.needs_rewrite(&rename));
    assert_eq!(state(plain.alter(&setting("delta.columnMapping.mode", "id"))), SqlState::FEATURE_NOT_SUPPORTED);

    let mapped = plain.alter(&setting("delta.columnMapping.mode", "name")).unwrap();
    let add = Alteration::AddColumn(ColumnDefinition::new("n", Type::Int8));
    assert_eq!(state(mapped.alter(&add)), SqlState::DUPLICATE_COLUMN);
    commit(&lake, &mapped.alter(&rename).unwrap().alter(&add).unwrap());
    let table = latest(&site.open_other());
    assert_eq!((read(&table, 0), read(&table, 1)), (values([7]), vec![Value::Null]));
    assert_eq!(table.definition().properties["delta.columnMapping.maxColumnId"], "2");
}

#[test]
fn what_tarn_cannot_honour_is_refused_by_name() {
    let site = Site::new();
    let lake = site.open();
    for (feature, key) in [
        ("rowTracking", "comment"),
        ("notYetInvented", "comment"),
        ("generatedColumns", "delta.generationExpression"),
        ("identityColumns", "delta.identity.start"),
    ] {
        let mut schema = fields(&[("n", json!("long"))]);
        schema["fields"][0]["metadata"][key] = "1".into();
        let features = [feature, "domainMetadata"];
        let protocol = json!({"protocol": {"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": features}});
        site.folder(feature).commit(&[protocol, metadata(&schema, &[], json!({}))]);
        let error = lake.at(feature, Duration::ZERO).unwrap().unwrap().check_writable(false).unwrap_err();
        assert!(error.state == SqlState::FEATURE_NOT_SUPPORTED && error.message.contains(feature), "{error}");
    }
}

#[test]
fn append_only_tables_take_appends_and_compaction() {
    let site = Site::new();
    let lake = site.open();
    let table = commit(&lake, &append(&create(&lake, &numbers(&[("delta.appendOnly", "true")])), &[1]));
    assert_eq!(state(table.change(deleting(0))), SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE);
    assert_eq!(state(table.replace(&numbers(&[]))), SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE);
    assert_eq!(rows(&commit(&lake, &compact(&table))), [1]);
}

#[test]
fn a_change_feed_needs_change_files_for_a_rewrite() {
    let site = Site::new();
    let lake = site.open();
    let table = commit(&lake, &append(&create(&lake, &numbers(&[("delta.enableChangeDataFeed", "true")])), &[1, 2]));
    let rewrite = Edit { added: appending(&table, &[1]).added, ..deleting(0) };
    assert_eq!(state(table.change(rewrite)), SqlState::FEATURE_NOT_SUPPORTED);
    assert_eq!(rows(&table.change(deleting(0)).unwrap()), [0; 0]);
}

#[test]
fn giving_a_column_the_type_that_it_reads_as_keeps_the_type_of_its_files() {
    let site = Site::new();
    site.create("t", &[("s", fields(&[("n", json!("byte"))]))]);
    let table = snapshot(&site.open(), "t");
    let retyped = table.alter(&Alteration::SetType { column: 0, ty: Type::Jsonb, precision: None }).unwrap();
    assert_eq!(retyped.layout.schema, table.layout.schema);
}
