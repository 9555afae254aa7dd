use tarn_types::{FlatBuilder, Type, Value, key};

use crate::{array_of, parse, record_of};

#[test]
fn keys_order_as_values_do() {
    for (ty, chain) in [
        (Type::Float8, "-inf < -1 < -0 = 0 < inf < nan"),
        (Type::Numeric, "-inf < -1e70 < -1.01 < -1 = -1.00 < 0 < 1e-70 < 9 < 10 < inf < nan"),
        (Type::Char(None), " =   < a = a  < a!"),
        (Type::Interval, "-infinity < -1 day < 1 day = 24:00 < 30 days = 1 mon < infinity"),
        (
            Type::Jsonb,
            r#"[] < null < "a" < "ab" < 1 = 1.0 < false < true < [2] < [[]] < [1,1] < {} < {"aa":1} < {"b":0}"#,
        ),
        (array_of(Type::Int4), "{} < {-1} < {1} < [0:1]={1,2} < {1,2} < {{1,2}} < {{1},{2}} < {1,NULL} < {NULL}"),
        (array_of(Type::Bytea), r#"{"",z} < {\\000} < {a,z} < {ab}"#),
        (array_of(Type::Decimal { precision: 38, scale: 0 }), "{-1e30} < {-1} < {1} < {1e30}"),
        (record_of([Type::Text, Type::Numeric]), "(a,1) = (a,1.0) < (a,) < (ab,0) < (,0)"),
    ] {
        let (mut values, mut ranks) = (FlatBuilder::new(ty.physical()), Vec::new());
        for (rank, equals) in chain.split(" < ").enumerate() {
            for text in equals.split(" = ") {
                values.push(&parse(&ty, text).unwrap());
                ranks.push(rank);
            }
        }
        values.push(&Value::Null);
        let keys = key::keys(&ty, &values.finish()).into_owned();
        assert_eq!(keys.physical(), key::physical(&ty));
        assert!(keys.is_null(ranks.len()));
        for (a, b) in (0..ranks.len()).flat_map(|a| (0..ranks.len()).map(move |b| (a, b))) {
            assert_eq!(keys.get(a).compare(&keys.get(b)), Some(ranks[a].cmp(&ranks[b])), "{a} and {b} of {chain}");
        }
    }
}
