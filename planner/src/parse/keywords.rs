//! Which words are keywords. Each list is sorted.

/// Words that name nothing unless they are quoted.
#[rustfmt::skip]
const RESERVED: &[&str] = &[
    "all", "analyse", "analyze", "and", "any", "array", "as", "asc", "asymmetric", "both", "case", "cast", "check",
    "collate", "column", "constraint", "create", "current_catalog", "current_date", "current_role", "current_time",
    "current_timestamp", "current_user", "default", "deferrable", "desc", "distinct", "do", "else", "end", "except",
    "false", "fetch", "for", "foreign", "from", "grant", "group", "having", "in", "initially", "intersect", "into",
    "lateral", "leading", "limit", "localtime", "localtimestamp", "not", "null", "offset", "on", "only", "or", "order",
    "placing", "primary", "references", "returning", "select", "session_user", "some", "symmetric", "system_user",
    "table", "then", "to", "trailing", "true", "union", "unique", "user", "using", "variadic", "when", "where",
    "window", "with",
];

/// Reserved words that may still name a function.
#[rustfmt::skip]
const FUNCTION_NAMES: &[&str] = &[
    "authorization", "binary", "collation", "concurrently", "cross", "current_schema", "freeze", "full", "ilike",
    "inner", "is", "isnull", "join", "left", "like", "natural", "notnull", "outer", "overlaps", "right", "similar",
    "tablesample", "verbose",
];

/// Reserved words that could continue an expression or end a select list.
#[rustfmt::skip]
const NOT_LABELS: &[&str] = &[
    "array", "as", "create", "except", "fetch", "for", "from", "grant", "group", "having", "intersect", "into", "isnull",
    "limit", "notnull", "offset", "on", "order", "overlaps", "returning", "to", "union", "where", "window", "with",
];

/// The other words that sqlparser must recognize in a query.
#[rustfmt::skip]
const UNRESERVED: &[&str] = &[
    "between", "by", "current", "escape", "filter", "first", "following", "groups", "json", "keys", "last",
    "locked", "materialized", "nfc", "nfd", "nfkc", "nfkd", "normalized", "nowait", "nulls", "object", "of", "operator",
    "ordinality", "over", "partition", "preceding", "qualify", "range", "recursive", "row", "rows", "scalar", "share",
    "skip", "time", "unbounded", "unknown", "update", "values", "within", "without", "zone",
];

/// Whether a lowercase word must be quoted to name a table or a column.
pub(crate) fn is_reserved(word: &str) -> bool {
    RESERVED.binary_search(&word).is_ok() || FUNCTION_NAMES.binary_search(&word).is_ok()
}

/// Whether a word is reserved, and yet may name an output column without AS.
pub(super) fn is_reserved_label(word: &str) -> bool {
    is_reserved(word) && NOT_LABELS.binary_search(&word).is_err()
}

pub(super) fn can_name_function(word: &str) -> bool {
    RESERVED.binary_search(&word).is_err()
}

/// Whether sqlparser may treat a word as a keyword. It knows those of a dozen dialects, such as TOP, DIV and SEMI,
/// which to PostgreSQL are plain names.
pub(super) fn is_keyword(word: &str) -> bool {
    is_reserved(word) || UNRESERVED.binary_search(&word).is_ok()
}
