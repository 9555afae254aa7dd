use tarn_types::text::parse_hex;
use tarn_types::{Type, binary};

use crate::{array_of, outcome, parse, record_of, show};

#[test]
fn values_have_the_bytes_of_postgresql() {
    for (ty, text, hex) in [
        (Type::Int2, "-2", "fffe"),
        (Type::Float4, "1.5", "3fc00000"),
        (Type::Numeric, "-12345.00600", "000300014000000500010929003c"),
        (Type::Numeric, "0.00001", "0001fffe0000000503e8"),
        (Type::Numeric, "inf", "00000000d0000020"),
        (Type::Decimal { precision: 9, scale: 2 }, "10000", "00010001000000020001"),
        (Type::Date, "1999-12-31", "ffffffff"),
        (Type::TimestampTz, "2000-01-01", "0000000430e23400"),
        (Type::Interval, "1 mon 2 days 3 us", "00000000000000030000000200000001"),
        (Type::Jsonb, "[1]", "015b315d"),
        (array_of(Type::Int2), "{7,NULL}", "0000000100000001000000150000000200000001000000020007ffffffff"),
        (record_of([Type::Bool, Type::Text]), "(t,)", "0000000200000010000000010100000019ffffffff"),
    ] {
        let mut bytes = Vec::new();
        binary::write_value(&ty, (&parse(&ty, text).unwrap()).into(), &mut bytes);
        assert_eq!(bytes, parse_hex(hex).unwrap(), "{ty} {text}");
    }
}

#[test]
fn malformed_bytes_are_refused() {
    for (ty, hex, state) in [
        (Type::Int4, "0001", "08P01"),
        (Type::Int2, "000001", "22P03"),
        (Type::Text, "ff", "22021"),
        (Type::Text, "6100", "22021"),
        (Type::Date, "7ffffffe", "22008"),
        (Type::Numeric, "0001 0000 0000 0000 2710", "22P03"),
        (array_of(Type::Int4), "00000000 00000000 00000019", "42804"),
        (array_of(Type::Int4), "00000001 00000000 00000017 7fffffff 00000001", "54000"),
    ] {
        let value = binary::parse(&ty, &parse_hex(hex).unwrap());
        assert_eq!(outcome(value.map(|value| show(&ty, &value))), format!("error {state}"), "{ty} {hex}");
    }
}

#[test]
fn types_have_the_oids_and_modifiers_of_postgresql() {
    let price = Type::Decimal { precision: 15, scale: 2 };
    assert_eq!((price.oid(), price.typmod(), price.typlen()), (1700, 983_046, -1));
    let names = array_of(Type::Varchar(Some(10)));
    assert_eq!((names.oid(), names.typmod()), (1015, 14));
    assert_eq!(Type::from_oid(1009), Some(array_of(Type::Text)));
    assert_eq!(Type::from_oid(0), None);
}
