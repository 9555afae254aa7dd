//! What clients ask about kinds of object that a lake never has. Each answers as PostgreSQL does where there are none.

use tarn_expr::{Context, Expr, Kernel};
use tarn_macros::{kernel, scalar, table};
use tarn_types::{Field, Flat, Physical, Reg, Result, Type};

use crate::declare::{Rows, boxed};

/// NULL: there are no triggers, partitioned tables, extended statistics or functions written in SQL.
#[scalar(
    "pg_get_triggerdef(oid) -> text",
    "pg_get_triggerdef(oid, bool) -> text",
    "pg_get_partkeydef(oid) -> text",
    "pg_get_partition_constraintdef(oid) -> text",
    "pg_get_statisticsobjdef(oid) -> text",
    "pg_get_statisticsobjdef_columns(oid) -> text",
    "pg_get_functiondef(oid) -> text",
    "pg_get_function_sqlbody(oid) -> text",
    "pg_relation_filepath(oid) -> text",
    example("pg_get_triggerdef(1) IS NULL", "t")
)]
fn no_definition(_: u32, #[default(false)] _pretty: bool) -> Option<&'static str> {
    None
}

/// NULL: there are no such objects.
#[scalar(
    "pg_conversion_is_visible(oid) -> bool",
    "pg_statistics_obj_is_visible(oid) -> bool",
    "pg_ts_config_is_visible(oid) -> bool",
    "pg_ts_dict_is_visible(oid) -> bool",
    "pg_ts_parser_is_visible(oid) -> bool",
    "pg_ts_template_is_visible(oid) -> bool",
    example("pg_conversion_is_visible(1) IS NULL", "t")
)]
fn no_visibility(_: u32) -> Option<bool> {
    None
}

/// False: no session sees another's temporary schema, and no table is replicated or has policies.
#[scalar(
    "pg_is_other_temp_schema(oid) -> bool",
    "pg_relation_is_publishable(oid) -> bool",
    "row_security_active(oid) -> bool",
    example("pg_is_other_temp_schema(2200)", "f")
)]
fn never(_: u32) -> bool {
    false
}

/// NULL for any table that exists: no column has a sequence.
#[scalar(
    "pg_get_serial_sequence(text, text) -> text",
    stable,
    example("pg_get_serial_sequence('pg_am', 'oid') IS NULL", "t")
)]
fn no_sequence(table: &str, _column: &str, context: &Context) -> Result<Option<&'static str>> {
    context.catalog()?.find(Reg::Class, table).map(|_| None)
}

/// NULL: there are no sequences.
#[scalar("pg_sequence_last_value(oid) -> int8", example("pg_sequence_last_value(1) IS NULL", "t"))]
fn no_last_value(_: u32) -> Option<i64> {
    None
}

/// 0: no index is scanned.
#[scalar("pg_stat_get_numscans(oid) -> int8", example("pg_stat_get_numscans(1)", "0"))]
fn no_scans(_: u32) -> i64 {
    0
}

/// NULL: no function's parameter is listed with a default.
#[scalar("pg_get_function_arg_default(oid, int4) -> text", example("pg_get_function_arg_default(1, 1) IS NULL", "t"))]
fn no_default(_: u32, _parameter: i32) -> Option<&'static str> {
    None
}

/// NULL: no table is replicated, or a partition of another.
#[kernel(
    "pg_get_replica_identity_index(regclass) -> regclass",
    "pg_partition_root(regclass) -> regclass",
    example("pg_partition_root('pg_am') IS NULL", "t")
)]
fn no_relation(_: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    boxed(|_, len| Ok(Flat::null(Physical::Bytes, len)))
}

/// Empty, as for the tablespaces that PostgreSQL begins with.
#[scalar("pg_tablespace_location(oid) -> text", example("length(pg_tablespace_location(1663))", "0"))]
fn no_location(_: u32) -> &'static str {
    ""
}

fn ancestor_columns(_: &[Expr]) -> Vec<Field> {
    vec![Field::new("relid", Type::Reg(Reg::Class))]
}

/// No rows: no table is a partition of another.
#[table(
    "pg_partition_ancestors(oid) -> regclass",
    specialize = ancestor_columns, example("count(*) FROM pg_partition_ancestors(1259)", "0")
)]
fn no_ancestors(_: u32, _out: &mut Rows) {}

fn tree_columns(args: &[Expr]) -> Vec<Field> {
    let others = [("parentrelid", Type::Reg(Reg::Class)), ("isleaf", Type::Bool), ("level", Type::Int4)];
    ancestor_columns(args).into_iter().chain(others.map(|(name, ty)| Field::new(name, ty))).collect()
}

/// Likewise.
#[table("pg_partition_tree(oid) -> any", specialize = tree_columns, example("count(*) FROM pg_partition_tree(1259)", "0"))]
fn no_partitions(_: u32, _out: &mut Rows) {}

fn sequence_columns(_: &[Expr]) -> Vec<Field> {
    vec![Field::new("last_value", Type::Int8), Field::new("is_called", Type::Bool)]
}

/// NULLs: there are no sequences.
#[table(
    "pg_get_sequence_data(oid) -> any",
    specialize = sequence_columns, example("is_called IS NULL FROM pg_get_sequence_data(1259)", "t")
)]
fn no_sequence_data(_: u32, out: &mut Rows) {
    out.push(None::<&str>);
    out.push(None::<&str>);
}
