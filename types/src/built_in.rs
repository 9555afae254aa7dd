//! PostgreSQL's built-in types as `pg_type` lists them. Clients look up some that Tarn has no values of.

use crate::Type;

/// A type other than an array.
#[derive(Debug)]
pub struct BuiltIn {
    pub oid: u32,
    pub name: &'static str,
    /// The OID of its arrays, or 0.
    pub array: u32,
    pub len: i16,
    /// `typcategory`, `typalign` and `typstorage`.
    pub codes: [char; 3],
    /// What the names of its input and output functions begin with.
    pub functions: &'static str,
}

const fn row(oid: u32, name: &'static str, array: u32, len: i16, codes: &[u8; 3], functions: &'static str) -> BuiltIn {
    BuiltIn { oid, name, array, len, codes: [codes[0] as char, codes[1] as char, codes[2] as char], functions }
}

/// In the order of their OIDs.
pub static BUILT_IN: &[BuiltIn] = &[
    row(16, "bool", 1000, 1, b"Bcp", "bool"),
    row(17, "bytea", 1001, -1, b"Uix", "bytea"),
    row(18, "char", 1002, 1, b"Zcp", "char"),
    row(19, "name", 1003, 64, b"Scp", "name"),
    row(20, "int8", 1016, 8, b"Ndp", "int8"),
    row(21, "int2", 1005, 2, b"Nsp", "int2"),
    row(22, "int2vector", 1006, -1, b"Aip", "int2vector"),
    row(23, "int4", 1007, 4, b"Nip", "int4"),
    row(24, "regproc", 1008, 4, b"Nip", "regproc"),
    row(25, "text", 1009, -1, b"Six", "text"),
    row(26, "oid", 1028, 4, b"Nip", "oid"),
    row(27, "tid", 1010, 6, b"Usp", "tid"),
    row(28, "xid", 1011, 4, b"Uip", "xid"),
    row(29, "cid", 1012, 4, b"Uip", "cid"),
    row(30, "oidvector", 1013, -1, b"Aip", "oidvector"),
    row(114, "json", 199, -1, b"Uix", "json_"),
    row(142, "xml", 143, -1, b"Uix", "xml_"),
    row(194, "pg_node_tree", 0, -1, b"Zix", "pg_node_tree_"),
    row(600, "point", 1017, 16, b"Gdp", "point_"),
    row(601, "lseg", 1018, 32, b"Gdp", "lseg_"),
    row(602, "path", 1019, -1, b"Gdx", "path_"),
    row(603, "box", 1020, 32, b"Gdp", "box_"),
    row(604, "polygon", 1027, -1, b"Gdx", "poly_"),
    row(628, "line", 629, 24, b"Gdp", "line_"),
    row(650, "cidr", 651, -1, b"Iim", "cidr_"),
    row(700, "float4", 1021, 4, b"Nip", "float4"),
    row(701, "float8", 1022, 8, b"Ndp", "float8"),
    row(705, "unknown", 0, -2, b"Xcp", "unknown"),
    row(718, "circle", 719, 24, b"Gdp", "circle_"),
    row(774, "macaddr8", 775, 8, b"Uip", "macaddr8_"),
    row(790, "money", 791, 8, b"Ndp", "cash_"),
    row(829, "macaddr", 1040, 6, b"Uip", "macaddr_"),
    row(869, "inet", 1041, -1, b"Iim", "inet_"),
    row(1033, "aclitem", 1034, 16, b"Udp", "aclitem"),
    row(1042, "bpchar", 1014, -1, b"Six", "bpchar"),
    row(1043, "varchar", 1015, -1, b"Six", "varchar"),
    row(1082, "date", 1182, 4, b"Dip", "date_"),
    row(1083, "time", 1183, 8, b"Ddp", "time_"),
    row(1114, "timestamp", 1115, 8, b"Ddp", "timestamp_"),
    row(1184, "timestamptz", 1185, 8, b"Ddp", "timestamptz_"),
    row(1186, "interval", 1187, 16, b"Tdp", "interval_"),
    row(1266, "timetz", 1270, 12, b"Ddp", "timetz_"),
    row(1560, "bit", 1561, -1, b"Vix", "bit_"),
    row(1562, "varbit", 1563, -1, b"Vix", "varbit_"),
    row(1700, "numeric", 1231, -1, b"Nim", "numeric_"),
    row(1790, "refcursor", 2201, -1, b"Uix", "text"),
    row(2202, "regprocedure", 2207, 4, b"Nip", "regprocedure"),
    row(2203, "regoper", 2208, 4, b"Nip", "regoper"),
    row(2204, "regoperator", 2209, 4, b"Nip", "regoperator"),
    row(2205, "regclass", 2210, 4, b"Nip", "regclass"),
    row(2206, "regtype", 2211, 4, b"Nip", "regtype"),
    row(2249, "record", 2287, -1, b"Pdx", "record_"),
    row(2275, "cstring", 1263, -2, b"Pcp", "cstring_"),
    row(2276, "any", 0, 4, b"Pip", "any_"),
    row(2277, "anyarray", 0, -1, b"Pdx", "anyarray_"),
    row(2278, "void", 0, 4, b"Pip", "void_"),
    row(2279, "trigger", 0, 4, b"Pip", "trigger_"),
    row(2281, "internal", 0, 8, b"Pdp", "internal_"),
    row(2283, "anyelement", 0, 4, b"Pip", "anyelement_"),
    row(2776, "anynonarray", 0, 4, b"Pip", "anynonarray_"),
    row(2950, "uuid", 2951, 16, b"Ucp", "uuid_"),
    row(2970, "txid_snapshot", 2949, -1, b"Udx", "txid_snapshot_"),
    row(3220, "pg_lsn", 3221, 8, b"Udp", "pg_lsn_"),
    row(3361, "pg_ndistinct", 0, -1, b"Zix", "pg_ndistinct_"),
    row(3402, "pg_dependencies", 0, -1, b"Zix", "pg_dependencies_"),
    row(3500, "anyenum", 0, 4, b"Pip", "anyenum_"),
    row(3614, "tsvector", 3643, -1, b"Uix", "tsvector"),
    row(3615, "tsquery", 3645, -1, b"Uip", "tsquery"),
    row(3734, "regconfig", 3735, 4, b"Nip", "regconfig"),
    row(3769, "regdictionary", 3770, 4, b"Nip", "regdictionary"),
    row(3802, "jsonb", 3807, -1, b"Uix", "jsonb_"),
    row(3838, "event_trigger", 0, 4, b"Pip", "event_trigger_"),
    row(4072, "jsonpath", 4073, -1, b"Uix", "jsonpath_"),
    row(4089, "regnamespace", 4090, 4, b"Nip", "regnamespace"),
    row(4096, "regrole", 4097, 4, b"Nip", "regrole"),
    row(4191, "regcollation", 4192, 4, b"Nip", "regcollation"),
    row(5017, "pg_mcv_list", 0, -1, b"Zix", "pg_mcv_list_"),
    row(5038, "pg_snapshot", 5039, -1, b"Udx", "pg_snapshot_"),
    row(5069, "xid8", 271, 8, b"Udp", "xid8"),
    row(5077, "anycompatible", 0, 4, b"Pip", "anycompatible_"),
    row(5078, "anycompatiblearray", 0, -1, b"Pdx", "anycompatiblearray_"),
    row(5079, "anycompatiblenonarray", 0, 4, b"Pip", "anycompatiblenonarray_"),
];

/// A type modifier counts the four bytes of PostgreSQL's length header.
pub(crate) const HEADER: i32 = 4;

impl BuiltIn {
    pub fn of(oid: u32) -> Option<&'static Self> {
        BUILT_IN.binary_search_by_key(&oid, |ty| ty.oid).ok().map(|index| &BUILT_IN[index])
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        BUILT_IN.iter().find(|ty| ty.name == name)
    }

    /// The type of the elements of the array type `oid`.
    pub fn element_of(oid: u32) -> Option<&'static Self> {
        BUILT_IN.iter().find(|ty| ty.array == oid && oid != 0)
    }

    /// The name as SQL writes it. A modifier of -1 says that there is none, and `None` that it is unknown.
    fn spelled(&self, modifier: Option<i32>) -> String {
        let name = match self.name {
            "bpchar" if modifier == Some(-1) => return "bpchar".to_owned(),
            "any" => "\"any\"".to_owned(),
            "varbit" => "bit varying".to_owned(),
            name => Type::from_oid(self.oid).map_or_else(|| name.to_owned(), |ty| ty.to_string()),
        };
        let Some(modifier) = modifier.filter(|modifier| *modifier >= 0) else { return name };
        match self.name {
            "varchar" | "bpchar" if modifier > HEADER => format!("{name}({})", modifier - HEADER),
            "numeric" if modifier >= HEADER => {
                let (precision, scale) = numeric_digits(modifier);
                format!("{name}({precision},{scale})")
            }
            "time" | "timetz" | "timestamp" | "timestamptz" => name.replacen(' ', &format!("({modifier}) "), 1),
            "interval" => {
                let fields = INTERVAL_FIELDS.iter().filter(|(_, bit)| modifier >> 16 & bit != 0).map(|(name, _)| *name);
                let fields = match &fields.collect::<Vec<_>>()[..] {
                    [only] => format!(" {only}"),
                    all @ [first, .., last] if all.len() < INTERVAL_FIELDS.len() => format!(" {first} to {last}"),
                    _ => String::new(),
                };
                let digits = Some(modifier & 0xffff).filter(|digits| *digits != 0xffff);
                format!("{name}{fields}{}", digits.map_or(String::new(), |digits| format!("({digits})")))
            }
            "bit" | "varbit" => format!("{name}({modifier})"),
            _ => name,
        }
    }
}

/// The bit of each field in the upper half of an interval's modifier.
pub(crate) const INTERVAL_FIELDS: [(&str, i32); 6] =
    [("year", 1 << 2), ("month", 1 << 1), ("day", 1 << 3), ("hour", 1 << 10), ("minute", 1 << 11), ("second", 1 << 12)];

/// The precision and scale in the modifier of a `numeric`.
pub fn numeric_digits(modifier: i32) -> (i32, i32) {
    let packed = modifier.wrapping_sub(HEADER);
    (packed >> 16 & 0xffff, packed << 21 >> 21)
}

/// The name of the type `oid` as SQL writes it, if there is such a type.
pub fn format_type(oid: u32, modifier: Option<i32>) -> Option<String> {
    match BuiltIn::of(oid) {
        Some(ty) => Some(ty.spelled(modifier)),
        None => Some(BuiltIn::element_of(oid)?.spelled(modifier) + "[]"),
    }
}
