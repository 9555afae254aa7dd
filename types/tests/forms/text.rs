use tarn_types::{Type, Value, binary};

use crate::{array_of, outcome, parse, record_of, show};

/// Checks what each input reads as, that the value survives both forms, and that no prefix of either panics.
fn check(ty: &Type, cases: &[(&str, &str)]) {
    for (input, expected) in cases {
        assert_eq!(outcome(parse(ty, input).map(|value| show(ty, &value))), *expected, "{ty} {input}");
        input.char_indices().for_each(|(end, _)| drop(parse(ty, &input[..end])));
        let Ok(value) = parse(ty, input) else { continue };
        assert_eq!(parse(ty, expected).as_ref(), Ok(&value), "{ty} {input}");
        let mut bytes = Vec::new();
        binary::write_value(ty, (&value).into(), &mut bytes);
        assert_eq!(binary::parse(ty, &bytes), Ok(value), "{ty} {input}");
        (0..bytes.len()).for_each(|end| drop(binary::parse(ty, &bytes[..end])));
    }
}

#[test]
fn booleans_and_integers() {
    check(&Type::Bool, &[(" YES ", "t"), ("of", "f"), ("o", "error 22P02"), ("10", "error 22P02")]);
    check(
        &Type::Int2,
        &[
            ("-32768", "-32768"),
            ("32768", "error 22003"),
            (" +1_000 ", "1000"),
            ("0x1F", "31"),
            ("1__0", "error 22P02"),
            ("1.0", "error 22P02"),
            ("", "error 22P02"),
        ],
    );
    check(&Type::Int8, &[("-9223372036854775808", "-9223372036854775808"), ("9223372036854775808", "error 22003")]);
}

#[test]
fn floats() {
    check(
        &Type::Float8,
        &[
            ("1e14", "100000000000000"),
            ("1e15", "1e+15"),
            ("0.0001", "0.0001"),
            ("0.00001", "1e-05"),
            ("1e23", "9.999999999999999e+22"),
            ("5e-324", "5e-324"),
            ("-0", "-0"),
            ("-inf", "-Infinity"),
            ("1e400", "error 22003"),
            ("1e-400", "error 22003"),
            ("e", "error 22P02"),
        ],
    );
    check(
        &Type::Float4,
        &[
            ("123456", "123456"),
            ("1234567", "1.234567e+06"),
            ("0.1", "0.1"),
            ("33554450", "3.3554448e+07"),
            ("1e39", "error 22003"),
        ],
    );
}

#[test]
fn numerics() {
    check(
        &Type::Numeric,
        &[
            ("1.50", "1.50"),
            ("-.5e-3", "-0.0005"),
            ("1_0e3", "10000"),
            ("-0.00", "0.00"),
            ("0b101", "5"),
            ("nan", "NaN"),
            ("-inf", "-Infinity"),
            ("+nan", "error 22P02"),
            ("1e131072", "error 22003"),
            ("1e-16384", "error 22003"),
            ("-1e40", "-10000000000000000000000000000000000000000"),
        ],
    );
    check(
        &Type::Decimal { precision: 4, scale: 2 },
        &[("1", "1.00"), ("-0.005", "-0.01"), ("99.995", "error 22003"), ("inf", "error 22003")],
    );
}

#[test]
fn strings() {
    check(
        &Type::Bytea,
        &[(r"\xDE ad", r"\xdead"), (r"a\\\001", r"\x615c01"), (r"\x1", "error 22023"), (r"\9", "error 22P02")],
    );
    check(
        &Type::Uuid,
        &[("{A0EEBC999c0b4ef8-bb6d6bb9bd380a11}", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"), ("a0eebc99", "error 22P02")],
    );
    check(&Type::Char(Some(3)), &[("é", "é  "), ("abc  ", "abc"), ("abcd", "error 22001")]);
    check(&Type::Varchar(Some(3)), &[("é", "é"), ("ab   ", "ab ")]);
}

#[test]
fn dates_and_times() {
    check(
        &Type::Date,
        &[
            ("1999-01-08", "1999-01-08"),
            ("January 8, 99 BC", "0099-01-08 BC"),
            ("1/8/99", "1999-01-08"),
            ("08-Jan-1999", "1999-01-08"),
            ("19990108", "1999-01-08"),
            ("1999.008", "1999-01-08"),
            ("J2451187", "1999-01-08"),
            ("epoch", "1970-01-01"),
            ("-infinity", "-infinity"),
            ("5874897-12-31", "5874897-12-31"),
            ("5874898-01-01", "error 22008"),
            ("4714-11-23 BC", "error 22008"),
            ("2023-02-29", "error 22008"),
            ("18/1/1999", "error 22008"),
            ("2020-01", "error 22007"),
        ],
    );
    check(
        &Type::Time,
        &[
            ("04:05:06.7890", "04:05:06.789"),
            ("040506-08", "04:05:06"),
            ("12:05 am", "00:05:00"),
            ("4:05 PM", "16:05:00"),
            ("24:00", "24:00:00"),
            ("24:00:01", "error 22008"),
            ("allballs", "00:00:00"),
        ],
    );
}

#[test]
fn timestamps() {
    check(
        &Type::Timestamp,
        &[
            ("2004-10-19 10:23:54+02", "2004-10-19 10:23:54"),
            ("20041019T102354", "2004-10-19 10:23:54"),
            ("2020-12-31 23:59:60", "2021-01-01 00:00:00"),
            ("294246-12-31 23:59:59", "294246-12-31 23:59:59"),
            ("0001-01-01 BC", "0001-01-01 00:00:00 BC"),
        ],
    );
    check(
        &Type::TimestampTz,
        &[
            ("2004-10-19T10:23:54.1234567Z", "2004-10-19 06:23:54.123457-04"),
            ("Wed Dec 17 07:37:16 1997 PST", "1997-12-17 10:37:16-05"),
            ("2003-04-12 04:05 Asia/Kolkata", "2003-04-11 18:35:00-04"),
            ("2020-01-01 00:00 CET DST", "2019-12-31 17:00:00-05"),
            ("2018-03-11 02:30", "2018-03-11 03:30:00-04"),
            ("2018-11-04 01:30", "2018-11-04 01:30:00-05"),
            ("1800-01-01", "1800-01-01 00:00:00-04:56:02"),
            ("12000-07-01", "12000-07-01 00:00:00-04"),
            ("2020-01-01 1:00+16", "error 22009"),
            ("2020-01-01 1:00 Mars/Base", "error 22023"),
        ],
    );
}

#[test]
fn intervals() {
    check(
        &Type::Interval,
        &[
            ("0", "00:00:00"),
            ("1.5", "00:00:01.5"),
            ("@ 1 day 2 hours ago", "-1 days -02:00:00"),
            ("-1-2 +3 -4:05:06", "-1 years -2 mons +3 days -04:05:06"),
            ("1.75 months", "1 mon 22 days 12:00:00"),
            ("1.5 years", "1 year 6 mons"),
            ("1h30m", "01:30:00"),
            ("100:00", "100:00:00"),
            ("P1Y2M3DT4H5M6.5S", "1 year 2 mons 3 days 04:05:06.5"),
            ("P0001-02-03T04:05:06", "1 year 2 mons 3 days 04:05:06"),
            ("P00010203T040506", "1 year 2 mons 3 days 04:05:06"),
            ("-infinity", "-infinity"),
            ("1 day 1 day", "error 22007"),
            ("day", "error 22007"),
            ("2147483648 days", "error 22015"),
            ("178956971 years", "error 22008"),
        ],
    );
}

#[test]
fn json() {
    check(
        &Type::Jsonb,
        &[
            (r#"{"b":1,"aa":[2.50,{}],"a":null,"b":true}"#, r#"{"a": null, "b": true, "aa": [2.50, {}]}"#),
            (r#""\n\u00e9\ud83d\ude00\/\u0001""#, r#""\né😀/\u0001""#),
            ("1e3", "1000"),
            (r#""\u0000""#, "error 22P05"),
            (r#""\ud83d""#, "error 22P02"),
            ("01", "error 22P02"),
            ("[1,]", "error 22P02"),
            (r#"{"a"}"#, "error 22P02"),
            ("[1 2]", "error 22P02"),
        ],
    );
    check(&Type::Json, &[(r#"[ "\u0000" , 1e999999]"#, r#"[ "\u0000" , 1e999999]"#), (r#"{"a":1,}"#, "error 22P02")]);
}

#[test]
fn arrays() {
    check(
        &array_of(Type::Int4),
        &[
            ("{{},{}}", "{}"),
            ("{{1,2},{3,null}}", "{{1,2},{3,NULL}}"),
            ("[0:1]={1,2}", "[0:1]={1,2}"),
            ("[1:3]={1}", "error 22P02"),
            ("{{1},{2,3}}", "error 22P02"),
            ("{{1},2}", "error 22P02"),
            ("{1,}", "error 22P02"),
            ("{{{{{{{1}}}}}}}", "error 54000"),
        ],
    );
    check(
        &array_of(Type::Text),
        &[(r#"{ a b ,"c\"d","","null",é}"#, r#"{"a b","c\"d","","null",é}"#), (r#"{"a"b}"#, "error 22P02")],
    );
}

#[test]
fn records() {
    check(
        &record_of([Type::Int4, Type::Text]),
        &[
            ("(1,)", "(1,)"),
            (r#"(,"")"#, r#"(,"")"#),
            (r#" ( 1,a"b""c,"\\)"#, r#"(1,"ab""c,\\")"#),
            ("(1)", "error 22P02"),
            ("(1,a,b)", "error 22P02"),
        ],
    );
}

#[test]
fn random_floats_read_back() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let floats =
            [(Type::Float8, f64::from_bits(random.u64(..))), (Type::Float4, f32::from_bits(random.u32(..)).into())];
        for (ty, float) in floats.into_iter().filter(|(_, float)| !float.is_nan()) {
            assert_eq!(parse(&ty, &show(&ty, &Value::F64(float))), Ok(Value::F64(float)));
        }
    }
}
