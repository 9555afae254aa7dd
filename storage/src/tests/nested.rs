//! Arrays, structs and maps.

use arrow::array::{
    BinaryArray, Float32Array, Int64Builder, ListArray, MapBuilder, StructArray, TimestampMicrosecondBuilder,
};
use arrow::datatypes::Int32Type;
use tarn_types::{Zone, text};

use super::*;

fn texts(snapshot: &Snapshot, column: usize) -> Vec<String> {
    let ty = &snapshot.fields()[column].ty;
    read(snapshot, column).iter().map(|value| text::to_string(ty, value, &Zone::default())).collect()
}

fn array_of(element: &str) -> Json {
    json!({"type": "array", "elementType": element, "containsNull": true})
}

fn lists() -> ArrayRef {
    Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([Some(vec![Some(1), None]), Some(vec![]), None]))
}

#[test]
fn an_array_of_scalars_is_an_array_and_a_map_is_jsonb() {
    let mut map = MapBuilder::new(None, Int64Builder::new(), TimestampMicrosecondBuilder::new());
    map.keys().append_slice(&[10, 9]);
    map.values().extend([Some(1_500_000), None]);
    [true, true, false].into_iter().for_each(|is_valid| map.append(is_valid).unwrap());
    let map_type = json!({"type": "map", "keyType": "long", "valueType": "timestamp", "valueContainsNull": true});
    let site = Site::new();
    let mut table = site.create("t", &[("a", array_of("long")), ("m", map_type)]);
    table.append("f", vec![("a", lists()), ("m", Arc::new(map.finish()))]);

    let snapshot = snapshot(&site.open(), "t");
    assert_eq!(snapshot.fields().iter().map(|field| field.ty.to_string()).collect::<Vec<_>>(), ["bigint[]", "jsonb"]);
    assert_eq!(texts(&snapshot, 0), ["{1,NULL}", "{}", "NULL"]);
    assert_eq!(texts(&snapshot, 1), [r#"{"9": null, "10": "1970-01-01T00:00:01.5+00:00"}"#, "{}", "NULL"]);
}

#[test]
fn a_cached_struct_follows_changes_to_its_fields() {
    let floats: ArrayRef = Arc::new(Float32Array::from(vec![0.1, f32::NAN, 16_777_216.0]));
    let structs = StructArray::try_from(vec![("f", floats), ("l", lists())]).unwrap();
    let site = Site::new();
    let (lake, mut table) = (site.open(), site.folder("t"));
    let mut action = metadata(&fields(&[("s", fields(&[("f", json!("float"))]))]), &[], json!({}));
    table.commit(&[protocol(&[]), action.clone()]);
    table.append("f", vec![("s", Arc::new(structs))]);
    assert_eq!(texts(&snapshot(&lake, "t"), 0), [r#"{"f": 0.1}"#, r#"{"f": "NaN"}"#, r#"{"f": 16777216}"#]);

    let changed = fields(&[("s", fields(&[("l", array_of("integer")), ("x", json!("date"))]))]);
    action["metaData"]["schemaString"] = changed.to_string().into();
    table.commit(&[action]);
    let expected = [r#"{"l": [1, null], "x": null}"#, r#"{"l": [], "x": null}"#, r#"{"l": null, "x": null}"#];
    assert_eq!(texts(&snapshot(&lake, "t"), 0), expected);
}

#[test]
fn a_shredded_variant_is_put_together_again() {
    let bytes = |rows: &[Option<&[u8]>]| Arc::new(BinaryArray::from(rows.to_vec())) as ArrayRef;
    let group = |parts: Vec<(&str, ArrayRef)>| StructArray::try_from(parts).unwrap();
    let (null, hi, only_b): (&[u8], &[u8], &[u8]) = (&[0], &[2 << 2 | 1, b'h', b'i'], &[2, 1, 0, 0, 1, 1 << 2]);
    let numbers = Arc::new(Int64Array::from(vec![Some(7), None, None, None]));
    let a = group(vec![("value", bytes(&[None, Some(null), None, None])), ("typed_value", numbers)]);
    let (members, columns, _) = group(vec![("a", Arc::new(a))]).into_parts();
    let objects = StructArray::new(members, columns, Some(vec![true, true, true, false].into()));
    let variants = group(vec![
        ("metadata", bytes(&[Some(&[1, 1, 0, 1, b'b'][..]); 4])),
        ("value", bytes(&[Some(only_b), None, None, Some(hi)])),
        ("typed_value", Arc::new(objects)),
    ]);
    let site = Site::new();
    let mut table = site.folder("t");
    let schema = metadata(&fields(&[("v", json!("variant"))]), &[], json!({}));
    table.commit(&[protocol(&["variantType", "variantShredding"]), schema]);
    table.append("f", vec![("v", Arc::new(variants))]);
    assert_eq!(texts(&snapshot(&site.open(), "t"), 0), [r#"{"a": 7, "b": true}"#, r#"{"a": null}"#, "{}", r#""hi""#]);
}
