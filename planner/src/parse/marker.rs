//! Names that stand, in sqlparser's tree, for syntax that it has no node for.
//!
//! Each is an unquoted identifier that no scanner would give, so none can be written. The comments show how the token
//! pass respells each construct.

use sqlparser::ast::{Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, ObjectName};

/// `a op ANY(b)`, as a call on the right of the operator.
pub const ANY: &str = "<any>";
pub const ALL: &str = "<all>";
/// `AT TIME ZONE LOCAL`
pub const LOCAL: &str = "<local>";
/// `t.STAR` and `(x).STAR`, wherever they stand, except before a list of columns to leave out.
pub const STAR: &str = "<*>";
/// `()`, which only GROUP BY takes.
pub const EMPTY: &str = "<()>";
/// `GROUP BY DISTINCT, …`
pub const DISTINCT: &str = "<distinct>";
/// `GROUPING_SETS(…)`
pub const GROUPING_SETS: &str = "<grouping sets>";
/// `PARTITION BY EXCLUDE_TIES, …`
pub const EXCLUDE_CURRENT_ROW: &str = "<exclude current row>";
pub const EXCLUDE_GROUP: &str = "<exclude group>";
pub const EXCLUDE_TIES: &str = "<exclude ties>";
/// `LIMIT WITH_TIES(count)`
pub const WITH_TIES: &str = "<with ties>";
/// `FROM ROWS_FROM(f(…), …)`
pub const ROWS_FROM: &str = "<rows from>";
/// `f(…) AS COLUMNS (a int, …)`: a column definition list without an alias.
pub const COLUMNS: &str = "<columns>";
/// `t WITH (SAMPLE, method(amount), (seed))`
pub const SAMPLE: &str = "<sample>";
/// The method of `TABLESAMPLE (n ROWS)`.
pub const SAMPLE_ROWS: &str = "<rows>";
/// One more WITH query after the one that it extends: `, DEPTH_FIRST (columns…, sequence) AS (SELECT)`.
pub const DEPTH_FIRST: &str = "<depth first>";
pub const BREADTH_FIRST: &str = "<breadth first>";
/// Likewise: `, CYCLE (columns…, mark, path) AS (SELECT marked, unmarked)`.
pub const CYCLE: &str = "<cycle>";
/// `JSON_OPTIONS(absent on null, with unique keys [, NULL::returning])`, as a SQL/JSON constructor's first argument.
pub const JSON_OPTIONS: &str = "<json options>";
/// `FORMAT_JSON(value [, 'encoding'])`
pub const FORMAT_JSON: &str = "<format json>";
/// `JSON_ROWS(query)`, as the value in `JSON_ARRAY(query)`.
pub const JSON_ROWS: &str = "<json rows>";
/// `JSON_PATH_OPTIONS(NULL::returning, 'form', on empty, on error)`, as a SQL/JSON query function's first argument.
pub const JSON_PATH_OPTIONS: &str = "<json path options>";
/// `ERROR`, as what to do ON EMPTY or ON ERROR.
pub const RAISE: &str = "<raise>";
/// `VALUES LONG_ROWS`: a long list of rows, which is left as text.
pub const LONG_ROWS: &str = "<long rows>";

pub fn of(ident: &Ident) -> Option<&str> {
    (ident.quote_style.is_none() && ident.value.starts_with('<')).then_some(&ident.value)
}

pub fn of_name(name: &ObjectName) -> Option<&str> {
    of(name.0.first()?.as_ident()?)
}

pub fn of_expr(expr: &Expr) -> Option<&str> {
    if let Expr::Identifier(ident) = expr { of(ident) } else { None }
}

/// The name and arguments of a call that has nothing else and whose name is one unquoted word, as a marker's is.
pub fn plain_call(expr: &Expr) -> Option<(&str, Vec<&Expr>)> {
    let Expr::Function(Function { name, args: FunctionArguments::List(list), within_group, filter, over, .. }) = expr
    else {
        return None;
    };
    let [name] = &name.0[..] else { return None };
    let name = name.as_ident().filter(|name| name.quote_style.is_none())?;
    let has_clause = !list.clauses.is_empty() || list.duplicate_treatment.is_some();
    if has_clause || !within_group.is_empty() || filter.is_some() || over.is_some() {
        return None;
    }
    let args = list.args.iter().map(|arg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(arg)) => Some(arg),
        _ => None,
    });
    Some((&name.value, args.collect::<Option<_>>()?))
}
