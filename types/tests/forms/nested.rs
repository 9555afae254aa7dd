use tarn_types::array::Array;
use tarn_types::jsonb::{self, Jsonb, JsonbBuilder, MAX_DEPTH, Node};
use tarn_types::{Flat, Physical, SqlState, Type, ValueRef, key};

use crate::{array_of, parse, show};

#[test]
fn subscripts_count_from_the_lower_bounds() {
    let value = parse(&array_of(Type::Int4), "[0:1][5:7]={{1,2,3},{4,5,6}}").unwrap();
    let array = Array::new(value.as_bytes().unwrap());
    assert_eq!((array.len(), array.get(&[1, 6])), (6, ValueRef::I32(5)));
    for outside in [&[1][..], &[2, 5], &[0, 4], &[0, 5, 1]] {
        assert_eq!(array.get(outside), ValueRef::Null);
    }
}

#[test]
fn members_are_found_by_key() {
    let bytes = jsonb::parse(r#"{"bb": [1, {"z": 2, "y": 3}], "c": null, "a": "x"}"#).unwrap();
    let Node::Object(members) = Jsonb::new(&bytes).node() else { panic!("not an object") };
    assert_eq!(members.iter().map(|(key, _)| key).collect::<Vec<_>>(), ["a", "c", "bb"]);
    assert!(members.get("b").is_none());
    let Node::Array(elements) = members.get("bb").unwrap().node() else { panic!("not an array") };
    assert_eq!(elements.get(1).unwrap().to_string(), r#"{"y": 3, "z": 2}"#);
}

#[test]
fn json_nests_to_its_limit_and_no_further() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    let deepest = parse(&Type::Jsonb, &nested(MAX_DEPTH)).unwrap();
    assert_eq!(show(&Type::Jsonb, &deepest), nested(MAX_DEPTH));
    assert_eq!(key::keys(&Type::Jsonb, &Flat::from_value(&deepest, Physical::Bytes)).len(), 1);
    assert_eq!(jsonb::validate(&nested(100_000)).unwrap_err().state, SqlState::STATEMENT_TOO_COMPLEX);

    let mut builder = JsonbBuilder::new();
    builder.begin_array();
    builder.value(Jsonb::new(deepest.as_bytes().unwrap()));
    builder.end();
    assert_eq!(builder.finish().unwrap_err().state, SqlState::STATEMENT_TOO_COMPLEX);
}
