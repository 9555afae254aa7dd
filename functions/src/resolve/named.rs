//! Arguments that are given by name.

use tarn_expr::Expr;
use tarn_types::{Result, Type, Value};

use super::overload::{Notation, undefined};

/// The parameter lists of the functions whose parameters have names in PostgreSQL. A call may use any leading part of a
/// list. A parameter that a later one may be given without has its default after `=`.
const PARAMETERS: &[(&str, &str)] = &[
    ("array_sort", "array descending nulls_first"),
    ("json_array_elements json_array_elements_text json_each json_each_text", "from_json"),
    ("jsonb_array_elements jsonb_array_elements_text jsonb_each jsonb_each_text", "from_json"),
    ("json_object_agg jsonb_object_agg", "key value"),
    ("json_populate_record json_populate_recordset", "base from_json"),
    ("json_strip_nulls jsonb_strip_nulls", "target strip_in_arrays"),
    ("jsonb_insert", "jsonb_in path replacement insert_after"),
    ("jsonb_path_exists jsonb_path_match", "target path vars={} silent"),
    ("jsonb_path_query jsonb_path_query_array jsonb_path_query_first", "target path vars={} silent"),
    ("jsonb_set jsonb_set_lax", "jsonb_in path replacement create_if_missing=true null_value_treatment"),
    ("make_date", "year month day"),
    ("make_interval", "years=0 months=0 weeks=0 days=0 hours=0 mins=0 secs"),
    ("make_time", "hour min sec"),
    ("make_timestamp make_timestamptz", "year month mday hour min sec timezone"),
    ("parse_ident", "str strict"),
    ("random", "min max"),
    ("random_normal", "mean=0 stddev"),
    ("regexp_count", "string pattern start flags"),
    ("regexp_instr", "string pattern start N endoption flags subexpr"),
    ("regexp_like regexp_match regexp_matches regexp_split_to_array regexp_split_to_table", "string pattern flags"),
    ("regexp_replace", "string pattern replacement flags"),
    ("regexp_replace", "string pattern replacement start N flags"),
    ("regexp_substr", "string pattern start N flags subexpr"),
    ("string_agg", "value delimiter"),
    ("uuidv7", "shift"),
];

pub fn arrange(function: &str, args: &[Expr], names: &[&str]) -> Result<Vec<Expr>> {
    let mut lists = PARAMETERS.iter().filter(|(functions, _)| functions.split(' ').any(|name| name == function));
    lists.find_map(|(_, parameters)| in_order(parameters, args, names)).ok_or_else(|| {
        undefined(function, Notation::Function, &args.iter().map(|arg| arg.ty.clone()).collect::<Vec<_>>())
    })
}

fn in_order(parameters: &str, args: &[Expr], names: &[&str]) -> Option<Vec<Expr>> {
    let (positional, named) = args.split_at(args.len() - names.len());
    let (mut ordered, mut left) = (positional.to_vec(), names.len());
    let mut parameters = parameters.split(' ').skip(positional.len());
    while left > 0 {
        let mut parts = parameters.next()?.split('=');
        let name = parts.next()?;
        let given = names.iter().position(|given| *given == name);
        left -= usize::from(given.is_some());
        ordered.push(match given {
            Some(position) => named[position].clone(),
            None => Expr::literal(Value::text(parts.next()?), Type::Unknown),
        });
    }
    Some(ordered)
}
