//! The text and binary input of every type, alone and in the data of a COPY.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tarn_types::{SqlState, Type, Value, Zone, binary, text};

use super::{Subject, mutate};

/// For each type, its name and OID, and ordinary and extreme values.
#[rustfmt::skip]
pub const SAMPLES: &[(&str, u32, &[&str])] = &[
    ("boolean", 16, &["true", "off"]),
    ("smallint", 21, &["0", "1", "-1", "32767", "-32768"]),
    ("integer", 23, &["0", "1", "2", "-1", "64", "1_000", "0x7f", "1114112", "2147483647", "-2147483648"]),
    ("bigint", 20, &["0", "1", "-1", "4294967296", "9223372036854775807", "-9223372036854775808"]),
    ("real", 700, &["0", "-1.5", "3.4e38", "1e-45", "NaN", "-Infinity"]),
    ("double precision", 701, &["0", "-0", "0.5", "-1", "1.7e308", "-1e19", "5e-324", "NaN", "Infinity", "-Infinity"]),
    ("numeric", 1700, &[
        "0", "1", "-1", "0.5", "12345.678", "1e-300", "1e1000", "-9223372036854775808", "NaN", "Infinity", "-Infinity",
        "99999999999999999999999999999999999999", "-0.00000000000000000000000000000000000001",
    ]),
    ("text", 25, &[
        "", "a", "é€𝄞 Größe", " 12,345.60- ", "year", "microseconds", "UTC", "Europe/London", "hex", "base64", "gi", "\\",
        "(a|b*)+\\1(?=c)[[:alpha:]]{2,3}$", "%a_\\%", "%2$-*1$s %I %L", "FMDay, DD Mon YYYY HH24:MI:SS.US TZH OF",
        "IYYY-IW-ID J CC Y,YYY RM DDDth", "S9G999D99PR", "FM0.9EEEE", "RN", "99V999th", "2026-03-29 01:30:00",
        "strict $.a[0 to last].** ? (@ like_regex \"^a\" && @.size() > -1).double()", "$[*] ? (@ > $x).keyvalue()",
        "pg_class", "numeric(10,2)[]",
    ]),
    ("character", 1042, &["", "a  "]),
    ("character varying", 1043, &["", "é"]),
    ("name", 19, &["", "public", "tester"]),
    ("\"char\"", 18, &["", "r", "\\377"]),
    ("bytea", 17, &["", "\\x00ff80", "a\\134\\\\b"]),
    ("uuid", 2950, &["{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}", "ffffffff-ffff-7fff-bfff-ffffffffffff"]),
    ("date", 1082, &["2024-02-29", "Jan 8, 99", "J2451187", "4714-11-24 BC", "5874897-12-31", "infinity", "-infinity"]),
    ("time without time zone", 1083, &["00:00", "24:00", "040506.789", "11:59:59.999999 PM"]),
    ("time with time zone", 1266, &["00:00+15:59", "24:00-15:59:59", "2003-04-12 04:05 America/New_York"]),
    ("timestamp without time zone", 1114, &[
        "2026-03-29T01:30:00.5", "4714-11-24 00:00 BC", "294246-12-31 23:59:59.999999", "infinity", "-infinity",
    ]),
    ("timestamp with time zone", 1184, &[
        "Sun Mar 29 01:30 2026 PST", "1999.008 04:05 EST5EDT", "4714-11-24 00:00+00 BC",
        "294246-12-31 23:59:59.999999+00", "infinity", "-infinity",
    ]),
    ("interval", 1186, &[
        "0", "1 us", "-1 mon", "1-2 3 4:05:06.7 ago", "P1Y2.5M3DT4H5M6S", "P0001-02-03T04:05:06", "infinity", "-infinity",
        "2147483647 mons 2147483647 days 9223372036854775806 us", "-2147483648 mons -2147483648 days", "-2147483648 days",
        "-9223372036854775807 us",
    ]),
    ("json", 114, &["null", "[]", "\"\\u0000\\ud834\\udd1e\"", "1e999999", "{\"a\": [1, {\"a\": -2.5e3}], \"a\": \"é\"}"]),
    ("jsonb", 3802, &["null", "[]", "{}", "\"a\"", "1e1000", "[1, \"a\", [true]]", "{\"a\": [1, {\"b\": -2.5e3}], \"x\": 0}"]),
    ("oid", 26, &["0", "23", "1259", "4294967295"]),
    ("oidvector", 30, &["", "23 25"]),
    ("integer[]", 1007, &[
        "{}", "{1,NULL,3}", "{2,2}", "{{1,2},{3,4}}", "{2147483647,-2147483648}", "[2147483645:2147483646]={1,2}",
        "[-2147483648:-2147483648]={1}",
    ]),
    ("text[]", 1009, &["{}", "{a,0}", "{a,-2147483648}", "{2147483647}", "{NULL,\"\\\"é\"}", "{{a,b},{c,NULL}}"]),
    ("double precision[]", 1022, &["{}", "{0,0.5,1}", "{NaN,NULL,-1}"]),
    ("numeric[]", 1231, &["{1.50,NaN,-1e40}"]),
    ("interval[]", 1187, &["{\"1 day\",infinity}"]),
];

fn binary_form(ty: &Type, value: &Value) -> Vec<u8> {
    let mut bytes = Vec::new();
    binary::write_value(ty, value.into(), &mut bytes);
    bytes
}

#[test]
fn damaged_input_is_refused_or_gives_a_value_that_survives_its_binary_form() {
    let (mut rng, zone, mut faults) = (mutate::rng(), Zone::parse("Europe/London").unwrap(), Vec::new());
    for &(name, oid, samples) in SAMPLES {
        let ty = Type::from_oid(oid).unwrap();
        let mut check = |input: String, read: &dyn Fn() -> tarn_types::Result<Value>| {
            let is_sound = || match read() {
                Ok(value) => match binary::parse(&ty, &binary_form(&ty, &value)) {
                    Ok(again) => text::to_string(&ty, &again, &zone) == text::to_string(&ty, &value, &zone),
                    // As in PostgreSQL, a POSIX zone can give an offset that the binary form does not take.
                    Err(_) => ty == Type::TimeTz,
                },
                Err(error) => error.state != SqlState::INTERNAL_ERROR,
            };
            if !catch_unwind(AssertUnwindSafe(is_sound)).unwrap_or(false) {
                faults.push(format!("{name} {input}"));
            }
        };
        for _ in 0..mutate::rounds(300) {
            let sample = mutate::pick(&mut rng, samples);
            let written = mutate::text(&mut rng, sample);
            check(format!("{written:?}"), &|| text::parse(&ty, &written, &zone));
            let sent = mutate::bytes(&mut rng, &binary_form(&ty, &text::parse(&ty, sample, &zone).unwrap()));
            check(format!("{sent:02x?}"), &|| binary::parse(&ty, &sent));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn damaged_copy_data_fails_only_its_statement() {
    let row = [&[0, 3, 0, 0, 0, 4, 0, 0, 0, 7, 0, 0, 0, 2][..], "é".as_bytes(), &[255; 4]].concat();
    let in_binary = [&b"PGCOPY\n\xff\r\n\0"[..], &[0; 8], &row, &row, &[255; 2]].concat();
    let loads: [(&str, &[u8]); 4] = [
        ("FORMAT text", b"1\ta\\tb\\x41\\101\t{1,2}\n2\t\\N\t\\N\n\\.\n"),
        ("FORMAT csv, HEADER match", b"id,note,list\r\n1,\"a\"\"\r\nb\",\"{1,2}\"\r\n2,,\r\n"),
        ("FORMAT csv, ESCAPE '\\', DEFAULT 'd', ON_ERROR ignore", b"1,\"a\\\"\",d\nx,,\n"),
        ("FORMAT binary", &in_binary),
    ];
    let (mut subject, mut rng) = (Subject::new(), mutate::rng());
    subject.run("CREATE TEMP TABLE t (id int, note varchar(9), list int[] DEFAULT '{}')");
    for (options, data) in loads {
        let sql = format!("COPY t FROM STDIN ({options})");
        assert!(!subject.copy(&sql, data).contains("ERROR"), "{sql}");
        for _ in 0..mutate::rounds(100) {
            subject.copy(&format!("BEGIN; {sql}"), &mutate::bytes(&mut rng, data));
            subject.run("ROLLBACK");
        }
    }
    subject.finish();
}
