//! Types, and the Delta features that change how a file is read.

use arrow::array::{
    BinaryArray, BooleanArray, Date32Array, Decimal128Array, Float32Array, Int8Array, Int32Array, StringArray,
    TimestampMillisecondArray, TimestampNanosecondArray, UInt64Array,
};
use arrow::datatypes::{DataType, Field, Schema};
use tarn_types::{SqlState, Vector};

use super::*;

fn decimals(unscaled: i128, precision: u8, scale: i8) -> ArrayRef {
    Arc::new(Decimal128Array::from(vec![Some(unscaled), None]).with_precision_and_scale(precision, scale).unwrap())
}

#[test]
fn stored_types_read_as_the_tables_types() {
    macro_rules! with_null {
        ($array:ty, $value:expr) => {
            Arc::new(<$array>::from(vec![Some($value), None])) as ArrayRef
        };
    }
    let long_text = "größer than a view's twelve bytes";
    let cases = [
        ("boolean", with_null!(BooleanArray, true), Value::Bool(true)),
        ("byte", with_null!(Int8Array, -8), Value::I32(-8)),
        ("long", with_null!(UInt64Array, 1 << 62), Value::I64(1 << 62)),
        ("float", with_null!(Float32Array, 0.1), Value::F64(0.1f32.into())),
        ("double", with_null!(Float32Array, f32::NAN), Value::F64(f32::NAN.into())),
        ("decimal(5,2)", decimals(-12345, 5, 2), Value::I64(-12345)),
        ("decimal(15,2)", decimals(-12345, 15, 2), Value::I64(-12345)),
        ("decimal(38,2)", decimals(-1 << 100, 38, 2), Value::I128(-1 << 100)),
        ("string", with_null!(StringArray, long_text), Value::text(long_text)),
        ("string", with_null!(BinaryArray, long_text.as_bytes()), Value::text(long_text)),
        ("binary", with_null!(BinaryArray, &b"\xff\0"[..]), Value::Bytes([0xff, 0].into())),
        ("date", with_null!(Date32Array, -1), Value::I32(-1)),
        ("timestamp", with_null!(TimestampMillisecondArray, -5), Value::I64(-5000)),
        ("timestamp", with_null!(TimestampNanosecondArray, 7999), Value::I64(7)),
        // Columns that were widened after the file was written.
        ("long", with_null!(Int32Array, -7), Value::I64(-7)),
        ("double", with_null!(Int32Array, -7), Value::F64(-7.0)),
        ("decimal(12,2)", with_null!(Int32Array, -7), Value::I64(-700)),
        ("decimal(38,25)", decimals(15, 5, 1), Value::I128(15 * 10i128.pow(24))),
        ("timestamp_ntz", with_null!(Date32Array, 2), Value::I64(2 * 86_400_000_000)),
    ];
    let names: Vec<String> = (0..cases.len()).map(|i| format!("c{i}")).collect();
    let named = || names.iter().map(String::as_str).zip(&cases);
    let site = Site::new();
    let mut table = site.folder("t");
    let schema = fields(&named().map(|(name, case)| (name, json!(case.0))).collect::<Vec<_>>());
    table.commit(&[protocol(&["timestampNtz"]), metadata(&schema, &[], json!({}))]);
    table.append("a", named().map(|(name, case)| (name, Arc::clone(&case.1))).collect());

    let snapshot = snapshot(&site.open(), "t");
    for (column, (ty, _, expected)) in cases.into_iter().enumerate() {
        assert_eq!(read(&snapshot, column), [expected, Value::Null], "column {column}, {ty}");
    }
}

#[test]
fn values_that_do_not_fit_the_type_are_errors() {
    let site = Site::new();
    let mut table = site.create("t", &[("a", json!("integer")), ("b", json!("string")), ("c", json!("string"))]);
    let bytes = Arc::new(BinaryArray::from(vec![&b"\xff"[..]]));
    table.append("f", vec![("a", longs([1 << 40])), ("b", bytes), ("c", longs([1]))]);
    let reader = snapshot(&site.open(), "t").reader(true);
    assert_eq!(
        [0, 1, 2].map(|column| scan(&reader, column).unwrap_err().state),
        [SqlState::NUMERIC_VALUE_OUT_OF_RANGE, SqlState::CHARACTER_NOT_IN_REPERTOIRE, SqlState::DATATYPE_MISMATCH]
    );
}

#[test]
fn a_parquet_dictionary_stays_one_and_row_groups_have_bounds() {
    let site = Site::new();
    let mut table = site.create("t", &[("n", json!("long")), ("s", json!("string"))]);
    let texts: StringArray = (0..4000).map(|n| [Some("x"), None, Some("y")][n % 3]).collect();
    table.append("a", vec![("n", longs(0..4000)), ("s", Arc::new(texts))]);
    let reader = snapshot(&site.open(), "t").reader(false);
    let split = &block_on(reader.splits(0)).unwrap()[1];
    assert_eq!(
        (split.rows(), split.bounds(0).min, split.bounds(1).max),
        (1000, Some(Value::I64(3000)), Some(Value::text("y")))
    );
    let group = block_on(reader.row_group(split, &[1])).unwrap();
    let vector = group.chunk(0).unwrap().decode(0, Some(&[1, 2])).unwrap();
    assert!(matches!(vector, Vector::Dictionary { .. }));
    assert_eq!([vector.get(0), vector.get(1)], [Value::Null, Value::text("y")]);
}

#[test]
fn partition_values_and_missing_columns_are_constants() {
    let cases = [
        ("boolean", json!("true"), Value::Bool(true)),
        ("short", json!("-3"), Value::I32(-3)),
        ("float", json!("0.1"), Value::F64(0.1f32.into())),
        ("double", json!("-Infinity"), Value::F64(f64::NEG_INFINITY)),
        ("decimal(10,3)", json!("1.5E+2"), Value::I64(150_000)),
        ("string", json!("a/b"), Value::text("a/b")),
        ("string", json!(""), Value::Null),
        ("long", json!(null), Value::Null),
        ("long", json!("__HIVE_DEFAULT_PARTITION__"), Value::Null),
        ("timestamp", json!("1970-01-01 00%3A00%3A02"), Value::I64(2_000_000)),
        ("date", json!("1970-01-03"), Value::I32(2)),
        ("interval day to second", json!("INTERVAL '0 00:00:00.5' DAY TO SECOND"), Value::I128(500_000)),
        ("timestamp", json!("1970-01-01 00:00:01.5"), Value::I64(1_500_000)),
        ("timestamp", json!("1970-01-01T01:00:00.000001+01:00"), Value::I64(1)),
    ];
    let names: Vec<String> = (0..cases.len()).map(|i| format!("p{i}")).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let mut columns: Vec<_> = names.iter().zip(&cases).map(|(&name, case)| (name, json!(case.0))).collect();
    columns.extend([("added", json!("string")), ("N", json!("long"))]);
    let site = Site::new();
    let mut table = site.folder("t");
    let mut add = table.write("a", &batch(vec![("n", longs([1, 2]))]));
    add["add"]["partitionValues"] =
        names.iter().zip(&cases).map(|(name, case)| (name.to_uppercase(), case.1.clone())).collect();
    table.commit(&[protocol(&[]), metadata(&fields(&columns), &names, json!({})), add]);

    let snapshot = snapshot(&site.open(), "t");
    for (column, expected) in cases.into_iter().map(|case| case.2).chain([Value::Null]).enumerate() {
        assert_eq!(read(&snapshot, column), [expected.clone(), expected], "column {column}");
    }
    assert_eq!(read(&snapshot, columns.len() - 1), values([1, 2]));
}

#[test]
fn mapped_columns_are_found_by_physical_name_or_id() {
    let stored = |name: &str, id: u8| {
        Field::new(name, DataType::Int64, true).with_metadata([("PARQUET:field_id", id.to_string())])
    };
    let stored = Arc::new(Schema::new(vec![stored("n", 1), stored("physical", 2), stored("other", 3)]));
    let data = RecordBatch::try_new(stored, vec![longs([1]), longs([2]), longs([3])]).unwrap();
    let mut schema = fields(&[("n", json!("long"))]);
    schema["fields"][0]["metadata"] =
        json!({"delta.columnMapping.id": 3, "delta.columnMapping.physicalName": "physical"});
    let site = Site::new();
    let lake = site.open();
    for (mode, expected) in [("name", 2), ("id", 3)] {
        let mut table = site.folder(mode);
        let configuration = json!({"delta.columnMapping.mode": mode, "delta.columnMapping.maxColumnId": "3"});
        table.commit(&[protocol(&["columnMapping"]), metadata(&schema, &[], configuration), table.write("a", &data)]);
        assert_eq!(read(&snapshot(&lake, mode), 0), values([expected]));
    }
}

/// An inline deletion vector of rows below 65,536: a Roaring bitmap with one array container, in Z85.
fn deletion_vector(rows: &[u16]) -> Json {
    const DIGITS: &[u8] = b"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";
    let header = [1_681_511_377, 1, 0, 0, 12_346, 1, (rows.len() as u32 - 1) << 16, 16].map(u32::to_le_bytes);
    let bytes: Vec<u8> = header.into_iter().flatten().chain(rows.iter().flat_map(|row| row.to_le_bytes())).collect();
    let words = bytes.chunks(4).map(|word| u32::from_be_bytes(word.try_into().unwrap()));
    let digit = |word: u32, place: u32| char::from(DIGITS[(word / 85u32.pow(place) % 85) as usize]);
    let text: String = words.flat_map(|word| (0..5).rev().map(move |place| digit(word, place))).collect();
    json!({"storageType": "i", "pathOrInlineDv": text, "sizeInBytes": bytes.len(), "cardinality": rows.len()})
}

#[test]
fn deletion_vectors_apply_to_entries_cached_before_them() {
    let site = Site::new();
    let (lake, mut table) = (site.open(), site.folder("t"));
    let mut add = table.write("a", &batch(vec![("n", longs(0..6001))]));
    let schema = metadata(&fields(&[("n", json!("long"))]), &[], json!({}));
    table.commit(&[protocol(&["deletionVectors"]), schema, add.clone()]);
    assert_eq!(read(&snapshot(&lake, "t"), 0), values(0..6001));

    for deleted in [&[0, 2048][..], &[0, 2048, 5999, 6000]] {
        let remove = json!({"remove": add["add"]});
        add["add"]["deletionVector"] = deletion_vector(deleted);
        table.commit(&[remove, add.clone()]);
        let snapshot = snapshot(&lake, "t");
        assert_eq!(read(&snapshot, 0), values((0..6001).filter(|&n| !deleted.contains(&(n as u16)))));
        assert_eq!(snapshot.statistics().rows(), 6001.0 - deleted.len() as f64);
    }
}
