//! Values on their way to files and back, and what the log is told of them.

use tarn_types::{Batch, ColumnDefinition, FlatBuilder, SqlState, TableDefinition, Type, Zone, text};

use super::tables::*;
use super::*;
use crate::{Deletions, Edit};

const NULL: &str = "NULL";

fn array(element: Type) -> Type {
    Type::Array(Arc::new(element))
}

/// Columns `c0`, `c1` and so on.
fn table_of(types: &[Type]) -> TableDefinition {
    let columns = types.iter().enumerate().map(|(i, ty)| ColumnDefinition::new(format!("c{i}"), ty.clone()));
    TableDefinition { columns: columns.collect(), ..TableDefinition::default() }
}

/// Takes the values as text, column by column.
fn parsed(table: &Snapshot, columns: &[&[&str]]) -> Batch {
    let vector = |(field, texts): (&tarn_types::Field, &&[&str])| {
        let mut values = FlatBuilder::new(field.ty.narrowest());
        for &text in *texts {
            values.push(&if text == NULL {
                Value::Null
            } else {
                text::parse(&field.ty, text, &Zone::default()).unwrap()
            });
        }
        values.finish().into()
    };
    Batch::new(table.fields().iter().zip(columns).map(vector).collect(), columns[0].len())
}

fn write(table: &Arc<Snapshot>, batch: &Batch) -> Result<Arc<Snapshot>> {
    let mut part = table.writer()?.part();
    batch.clone().into_slices().try_for_each(|slice| part.write(&slice))?;
    table.change(Edit { operation: "WRITE", added: block_on(part.finish())?, data_change: true, ..Edit::default() })
}

fn insert(table: &Arc<Snapshot>, columns: &[&[&str]]) -> Result<Arc<Snapshot>> {
    write(table, &parsed(table, columns))
}

fn insert_numbers(table: &Arc<Snapshot>, numbers: impl IntoIterator<Item = i64>) -> Arc<Snapshot> {
    let numbers = tarn_types::Flat::from(Vec::from_iter(numbers));
    write(table, &Batch::new(vec![numbers.clone().into()], numbers.len())).unwrap()
}

fn texts(table: &Snapshot, column: usize) -> Vec<String> {
    let ty = &table.fields()[column].ty;
    read(table, column).iter().map(|value| text::to_string(ty, value, &Zone::default())).collect()
}

fn stats(table: &Snapshot) -> &str {
    table.reader.files[0].add.stats.as_deref().unwrap()
}

#[test]
fn every_type_reads_back_as_written() {
    let cases: [(Type, [&str; 2]); 21] = [
        (Type::Bool, ["t", "f"]),
        (Type::Int2, ["-32768", "32767"]),
        (Type::Int8, ["-9223372036854775808", "9223372036854775807"]),
        (Type::Float4, ["0.1", "NaN"]),
        (Type::Float8, ["-0", "-Infinity"]),
        (Type::Decimal { precision: 1, scale: 1 }, ["-0.9", "0.9"]),
        (Type::Decimal { precision: 38, scale: 2 }, ["-0.01", "123456789012345678901234567890123456.78"]),
        (Type::Numeric, ["100", "-12345678901234567890.000000000000000001"]),
        (Type::Varchar(Some(20)), ["", "größer als zwölf"]),
        (Type::Char(Some(3)), ["a  ", "abc"]),
        (Type::Bytea, ["\\x", "\\x00ff"]),
        (Type::Date, ["0044-03-15 BC", "infinity"]),
        (Type::TimeTz, ["10:00:00+02", "09:00:00-03:30"]),
        (Type::Time, ["00:00:00.000001", "24:00:00"]),
        (Type::TimestampTz, ["-infinity", "1969-12-31 23:59:59.999999+00"]),
        (Type::Interval, ["00:00:01", "00:00:02"]),
        (Type::Uuid, ["00000000-0000-0000-0000-000000000000", "ffffffff-0000-0000-0000-00000000000a"]),
        (Type::Json, ["{ \"a\":1 }", "null"]),
        (Type::Jsonb, ["{\"a\": [1.50]}", "null"]),
        (array(Type::Numeric), ["{}", "{1.5,NULL}"]),
        (array(Type::Interval), ["{\"1 mon -2 days\"}", "{NULL}"]),
    ];
    let site = Site::new();
    let lake = site.open();
    let columns = cases.each_ref().map(|&(_, [a, b])| [a, NULL, b]);
    let table = create(&lake, &table_of(&cases.each_ref().map(|(ty, _)| ty.clone())));
    let pending = insert(&table, &columns.each_ref().map(|column| column.as_slice())).unwrap();
    commit(&lake, &pending);
    for table in [pending, latest(&site.open_other())] {
        columns.iter().enumerate().for_each(|(column, expected)| assert_eq!(texts(&table, column), expected));
    }
}

#[test]
fn what_delta_cannot_hold_is_refused_or_reported_but_a_temporary_table_keeps_it() {
    let site = Site::new();
    let (lake, definition) = (site.open(), table_of(&[Type::Numeric, array(Type::Int4)]));
    let table = create(&lake, &definition);
    for number in ["NaN", "Infinity", "1e20", "99999999999999999999.9999999999999999999"] {
        assert_eq!(state(insert(&table, &[&[number], &[NULL]])), SqlState::NUMERIC_VALUE_OUT_OF_RANGE);
    }
    for array in ["{{1},{2}}", "[0:0]={1}"] {
        assert_eq!(state(insert(&table, &[&[NULL], &[array]])), SqlState::FEATURE_NOT_SUPPORTED);
    }
    for (number, notices) in [("0.10000000000000000000", 0), ("0.1234567890123456789", 1)] {
        let writer = table.writer().unwrap();
        let mut part = writer.part();
        part.write(&parsed(&table, &[&[number], &[NULL]])).unwrap();
        block_on(part.finish()).unwrap();
        assert_eq!(writer.notices().len(), notices);
    }

    let columns: [&[&str]; 2] = [&["NaN", "1.50"], &["{{1},{2}}", "[0:0]={1}"]];
    let temporary = insert(&lake.draft(None, &definition).unwrap(), &columns).unwrap();
    assert_eq!([texts(&temporary, 0), texts(&temporary, 1)], columns);
}

#[test]
fn statistics_are_exact_or_rounded_outwards_or_left_out() {
    let site = Site::new();
    let types = [Type::Decimal { precision: 38, scale: 1 }, Type::TimestampTz, Type::Float8, Type::Text, Type::Date];
    let table = site.open().draft(Some("t"), &table_of(&types)).unwrap();
    let long = "é".repeat(100);
    let table = insert(
        &table,
        &[
            &["-1234567890123456789012345.6", "0.1"],
            &["1969-12-31 23:59:59.9995", "2000-01-01 00:00:00.0001"],
            &["1.5", "NaN"],
            &[&long, NULL],
            &["2000-01-01", "infinity"],
        ],
    );
    let (low, high) = ("é".repeat(32), "é".repeat(31) + "ê");
    let expected = [
        r#"{"numRecords":2,"minValues":{"c0":-1234567890123456789012345.6,"c1":"1969-12-31T23:59:59.999Z","c2":1.5,"#,
        &format!(r#""c3":"{low}","c4":"2000-01-01"}},"maxValues":{{"c0":0.1,"c1":"2000-01-01T00:00:00.001Z","#),
        &format!(r#""c3":"{high}"}},"nullCount":{{"c0":0,"c1":0,"c2":0,"c3":1,"c4":0}}}}"#),
    ];
    assert_eq!(stats(&table.unwrap()), expected.concat());
}

#[test]
fn nested_columns_are_rebuilt_from_json() {
    let site = Site::new();
    let point = fields(&[("b", json!("byte")), ("at", json!("timestamp")), ("x", json!("float"))]);
    let list = json!({"type": "array", "elementType": "binary", "containsNull": false});
    let map = json!({"type": "map", "keyType": "date", "valueType": list, "valueContainsNull": true});
    let schema = fields(&[("p", point), ("m", map), ("n", json!("long"))]);
    let settings = json!({"delta.dataSkippingNumIndexedCols": "1"});
    site.folder("t").commit(&[protocol(&[]), metadata(&schema, &[], settings)]);
    let table = latest(&site.open());
    let columns: [&[&str]; 3] = [
        &[
            r#"{"b": -128, "x": 0.1, "at": "2001-02-03T04:05:06.7+00:00"}"#,
            r#"{"b": null, "x": "NaN", "at": null}"#,
            NULL,
        ],
        &[r#"{"2001-01-01": ["\\x00ff"], "2002-02-02": null}"#, "{}", NULL],
        &["1", "2", "3"],
    ];
    let written = insert(&table, &columns).unwrap();
    assert_eq!([0, 1, 2].map(|column| texts(&written, column)), columns);
    let first_field = r#""minValues":{"p":{"b":-128}},"maxValues":{"p":{"b":-128}},"nullCount":{"p":{"b":2}}}"#;
    assert!(stats(&written).ends_with(first_field), "{}", stats(&written));

    for (point, map, expected) in [
        (r#"{"b": 128}"#, NULL, SqlState::NUMERIC_VALUE_OUT_OF_RANGE),
        (r#"{"z": 1}"#, NULL, SqlState::DATATYPE_MISMATCH),
        ("[]", NULL, SqlState::DATATYPE_MISMATCH),
        (NULL, r#"{"2001-01-01": [null]}"#, SqlState::NOT_NULL_VIOLATION),
    ] {
        assert_eq!(state(insert(&table, &[&[point], &[map], &["1"]])), expected);
    }
}

#[test]
fn partition_values_stay_in_their_folder_and_read_back() {
    let site = Site::new();
    let lake = site.open();
    let definition = TableDefinition { partition_by: vec!["c0".into()], ..table_of(&[Type::Text, Type::Int4]) };
    let (table, long) = (create(&lake, &definition), "🦆".repeat(200));
    assert_eq!(state(insert(&table, &[&[""], &["1"]])), SqlState::FEATURE_NOT_SUPPORTED);
    let mut keys = ["../..", "a b%2F?#", &long, NULL, "../.."];
    let table = commit(&lake, &insert(&table, &[&keys, &["1"; 5]]).unwrap());
    let folders = listing(&table, "", "");
    assert_eq!((folders.len(), &folders[2][..], &folders[4][..]), (5, "c0=..%2F..", "c0=a%20b%252F%3F%23"));
    let mut found = texts(&latest(&site.open_other()), 0);
    found.sort();
    keys.sort_unstable();
    assert_eq!(found, keys);
}

#[test]
fn small_writes_make_one_file_and_only_at_the_commit() {
    let site = Site::new();
    let lake = site.open();
    let table = (0..20).fold(create(&lake, &numbers(&[])), |table, n| insert_numbers(&table, [n]));
    assert_eq!((rows(&table), listing(&table, "", ".parquet").len()), (Vec::from_iter(0..20), 0));
    let table = commit(&lake, &table);
    assert_eq!((read(&table, 0), listing(&table, "", ".parquet").len()), (values(0..20), 1));
}

#[test]
fn files_keep_near_the_target_size_and_go_into_the_cache() {
    let site = Site::new();
    let lake = site.open();
    let table = create(&lake, &numbers(&[("delta.targetFileSize", "2mb")]));
    let table = commit(&lake, &insert_numbers(&table, (0..600_000).map(|_| fastrand::i64(..))));
    let sizes: Vec<u64> = table.reader.files.iter().map(|file| file.add.size / 100_000).collect();
    assert!(matches!(sizes[..], [18..=22, 18..=22, 1..=13]), "{sizes:?}");
    lake.flush();
    table.reader.files.iter().for_each(|file| fs::remove_file(file.url.to_file_path().unwrap()).unwrap());
    assert_eq!(scan(&table.reader(true), 0).unwrap().len(), 600_000);
}

#[test]
fn a_file_of_several_parts_is_whole() {
    let site = Site::new();
    let lake = site.open();
    let random: Vec<i64> = (0..1_400_000).map(|_| fastrand::i64(..)).collect();
    let table = commit(&lake, &insert_numbers(&create(&lake, &numbers(&[])), random.iter().copied()));
    let read = futures::executor::block_on_stream(table.reader(false).batches(1)).map(Result::unwrap);
    let read: Vec<i64> = read.flat_map(|batch| batch.columns[0].flat().slots().to_vec()).collect();
    assert!(table.reader.files[0].add.size > 10 << 20 && read == random);
}

#[test]
fn deleted_rows_add_up_in_vectors_until_the_file_is_empty() {
    let site = Site::new();
    let lake = site.open();
    let table = create(&lake, &numbers(&[("delta.enableDeletionVectors", "true")]));
    let mut table = commit(&lake, &append(&append(&table, &[9]), &[0, 1, 2]));
    for left in [&[1, 2, 9][..], &[2, 9], &[9]] {
        let second = table.reader(true).only(&[1]);
        let id = scan(&second, 1).unwrap()[0].as_integer().unwrap() as i64;
        let mut deleted = Deletions::default();
        assert_eq!((deleted.add(&[id, id]), deleted.files()), (1, vec![1]));
        assert_eq!(scan(&table.survivors(&deleted), 0).unwrap(), values(left[..left.len() - 1].to_vec()));
        let pending = table.change(Edit { removed: Vec::new(), deleted, ..deleting(0) }).unwrap();
        table = commit(&lake, &pending);
        assert_eq!([rows(&pending), rows(&latest(&site.open_other()))], [left; 2]);
    }
    assert_eq!((table.reader.file_count(), listing(&table, "", ".bin").len()), (1, 2));
}

#[test]
fn auto_compaction_merges_small_files_and_leaves_a_larger_one() {
    let site = Site::new();
    let lake = site.open();
    let first = commit(&lake, &insert_numbers(&create(&lake, &numbers(&[])), 0..1000));
    (1000..1049).for_each(|n| drop(commit(&lake, &insert_numbers(&latest(&lake), [n]))));
    lake.flush();
    let table = latest(&lake);
    assert_eq!((rows(&table), table.reader.file_count()), (Vec::from_iter(0..1049), 2));
    assert_eq!(table.reader.files[0].add, first.reader.files[0].add);
}

#[test]
fn auto_compaction_gives_way_to_a_writer_unless_its_files_are_gone() {
    let site = Site::new();
    let lake = site.open();
    let mut base = create(&lake, &numbers(&[]));
    (0..49).for_each(|n| base = commit(&lake, &insert_numbers(&base, [n])));
    commit(&lake, &insert_numbers(&base, [49]));
    lake.flush();
    assert_eq!(latest(&lake).reader.file_count(), 1);

    let (deletion, file) = (base.change(deleting(0)).unwrap(), base.reader.files[7].url.to_file_path().unwrap());
    fs::rename(&file, file.with_extension("gone")).unwrap();
    assert_eq!(refusal(&lake, &deletion), SqlState::SERIALIZATION_FAILURE);
    fs::rename(file.with_extension("gone"), &file).unwrap();
    commit(&lake, &deletion);
    assert_eq!(rows(&latest(&site.open_other())), Vec::from_iter(1..50));
}

#[test]
fn plain_files_are_found_by_name_folder_or_glob() {
    let site = Site::new();
    let folder = site.folder("files");
    for (name, column, number) in [("k=2/a.parquet", "n", 1), ("k=10/b c.parquet", "m", 2), ("k=10/_skipped", "n", 3)] {
        fs::create_dir_all(folder.folder.join(name).parent().unwrap()).unwrap();
        folder.write(name, &batch(vec![(column, longs([number]))]));
    }
    let lake = site.open();
    let parquet = |glob| lake.plain(crate::TableFormat::Parquet, &lake.list(glob)?, &Default::default(), None);
    for glob in ["files", "files/*/*.parquet", "files/**/*"] {
        let table = parquet(glob).unwrap();
        assert_eq!([0, 1, 2].map(|column| texts(&table, column)), [["2", NULL], [NULL, "1"], ["10", "2"]]);
    }
    let one = parquet("files/k=2/a.parquet").unwrap();
    assert_eq!((rows(&one), state(one.check_writable(false))), (vec![1], SqlState::FEATURE_NOT_SUPPORTED));
    folder.write("k=2/a.parquet", &batch(vec![("n", longs([5, 6]))]));
    assert_eq!(rows(&parquet("files/k=2/a.parquet").unwrap()), [5, 6]);
    assert_eq!(state(parquet("files/*.parquet")), SqlState::UNDEFINED_FILE);
}

#[test]
fn sparks_intervals_are_counts_of_months_or_microseconds() {
    let site = Site::new();
    let mut folder = site.create("t", &[("m", json!("interval year")), ("d", json!("interval day to second"))]);
    let months = Arc::new(arrow::array::Int32Array::from(vec![-24]));
    folder.append("f", vec![("m", months), ("d", longs([90_000_000_001]))]);
    let table = snapshot(&site.open(), "t");
    let written = insert(&table, &[&["1 year", NULL], &["-49 hours", NULL]]).unwrap();
    assert_eq!(texts(&written, 0), ["-2 years", "1 year", NULL]);
    assert_eq!(texts(&written, 1), ["1 day 01:00:00.000001", "-2 days -01:00:00", NULL]);
    for [months, time] in [["1 day", NULL], [NULL, "1 month"], [NULL, "infinity"]] {
        assert_eq!(state(insert(&table, &[&[months], &[time]])), SqlState::DATETIME_FIELD_OVERFLOW);
    }
}

#[test]
fn an_optimized_write_makes_one_file_of_each_partition() {
    let lake = Site::new().open_other();
    for (setting, files) in [("true", 3), ("false", 5)] {
        let mut definition = TableDefinition { partition_by: vec!["c0".into()], ..table_of(&[Type::Text, Type::Int4]) };
        definition.properties.insert("delta.autoOptimize.optimizeWrite".into(), setting.into());
        let table = lake.draft(Some("t"), &definition).unwrap();
        let writer = table.writer().unwrap();
        let mut parts = [&["a", "b", "c"][..], &["b", "a"]].map(|keys| {
            let mut part = writer.part();
            part.write(&parsed(&table, &[keys, &vec!["1"; keys.len()]])).unwrap();
            part
        });
        crate::PartWriter::regroup(&mut parts);
        let written = parts.map(|part| block_on(part.finish()).unwrap()).concat();
        assert_eq!((written.len(), written.iter().map(crate::NewFile::rows).sum::<u64>()), (files, 5));
    }
}
