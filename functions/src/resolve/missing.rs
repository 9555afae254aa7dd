//! The functions that PostgreSQL has and Tarn lacks, so that a call is refused as unsupported rather than as a mistake.

/// Names, in which a `*` stands for any run of characters.
const NAMES: &str = "\
    pg_* has_*_privilege acl* makeaclitem *_description format_type to_reg* row_security_active \
    system_user getdatabaseencoding txid_* mxid_age lo_* loread lowrite brin_* gin_* \
    nextval currval setval lastval setseed enum_* *_trigger \
    area bound_box box center circle diagonal diameter height isclosed isopen line lseg npoints path pclose point \
    polygon popen radius slope width \
    abbrev broadcast family host hostmask inet_* macaddr8_set7bit masklen netmask network set_masklen \
    *range isempty lower_inc lower_inf upper_inc upper_inf range_agg range_intersect_agg range_merge \
    *tsvector* *tsquery* ts_* get_current_ts_config numnode querytree setweight strip \
    xml* *_to_xml* xpath xpath_exists \
    jsonb_path_* arraycontain* arrayoverlap json_table \
    cash_* money bit varbit to_ascii icu_unicode_version similar_escape like notlike \
    hash* bt*cmp *send *typmodin *_accum *_accum_inv *_statefunc dcbrt dexp dlog1 dlog10 dpow dround dsqrt dtrunc";

/// A type and an operation make the name of the function behind an operator, such as `int4pl` or `date_eq_timestamp`.
const TYPES: &str = "int2 int4 int8 int24 int28 int42 int48 int82 int84 float4 float8 float48 float84 numeric bool \
    text bpchar char name bytea oid date time timetz timestamp timestamptz interval uuid array record jsonb";
const OPERATIONS: &str = "eq ne lt le gt ge cmp pl mi mul div mod um abs and or xor not shl shr larger smaller cat \
    add sub inc dec in out recv hash len up uminus uplus exp ln log power sqrt pli mii sum avg combine corr covar \
    regr stddev var pattern like nlike iclike icnlike regexeq regexne icregexeq icregexne contains contained";

pub fn is_missing(name: &str) -> bool {
    let mut operations =
        TYPES.split(' ').filter_map(|ty| name.strip_prefix(ty)?.trim_start_matches('_').split('_').next());
    operations.any(|operation| OPERATIONS.split(' ').any(|known| known == operation))
        || NAMES.split(' ').any(|pattern| matches(pattern, name))
}

fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        None => pattern == name,
        Some((start, rest)) => name
            .strip_prefix(start)
            .is_some_and(|name| (0..=name.len()).any(|at| name.get(at..).is_some_and(|end| matches(rest, end)))),
    }
}
