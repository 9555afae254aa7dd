//! What relations, indexes and types can do.

use tarn_expr::{Context, Expr, Kernel};
use tarn_macros::{kernel, scalar};
use tarn_types::array::Array;
use tarn_types::{Result, Type, ValueRef, built_in, record};

use crate::declare::{Datum, boxed};

const BTREE: u32 = 403;

/// Tests a property of the one index method, which stands for PostgreSQL's B-tree.
#[scalar("pg_indexam_has_property(oid, text) -> bool", example("pg_indexam_has_property(403, 'can_order')", "t"))]
fn method_property(method: u32, property: &str) -> Option<bool> {
    let known = ["can_order", "can_unique", "can_multi_col", "can_exclude", "can_include"];
    (method == BTREE && known.contains(&property)).then_some(true)
}

/// True: every operator class and family is in `pg_catalog`.
#[scalar(
    "pg_opclass_is_visible(oid) -> bool",
    "pg_opfamily_is_visible(oid) -> bool",
    example("bool_and(pg_opclass_is_visible(oid)) FROM pg_opclass", "t")
)]
fn class_is_visible(_: u32) -> bool {
    true
}

/// Tests a property of an index. None is built, so none can be scanned.
#[scalar(
    "pg_index_has_property(regclass, text) -> bool",
    stable,
    example("pg_index_has_property('pg_am', 'clusterable') IS NULL", "t")
)]
fn index_property(index: u32, property: &str, context: &Context) -> Result<Option<bool>> {
    let is_known = ["clusterable", "index_scan", "bitmap_scan", "backward_scan"].contains(&property);
    Ok((is_known && context.catalog()?.kind(index)? == Some('i')).then_some(false))
}

/// Tests a property of an index's column. Each is recorded as ascending.
#[scalar(
    "pg_index_column_has_property(regclass, int4, text) -> bool",
    stable,
    example("pg_index_column_has_property('pg_am', 1, 'asc') IS NULL", "t")
)]
fn index_column_property(index: u32, column: i32, property: &str, context: &Context) -> Result<Option<bool>> {
    let holds = match property {
        "asc" | "nulls_last" | "orderable" => true,
        "desc" | "nulls_first" | "distance_orderable" | "returnable" | "search_array" | "search_nulls" => false,
        _ => return Ok(None),
    };
    Ok((column > 0 && context.catalog()?.kind(index)? == Some('i')).then_some(holds))
}

/// Gives a bit for each of `UPDATE`, `INSERT` and `DELETE` that a relation of its kind takes.
#[scalar(
    "pg_relation_is_updatable(regclass, bool) -> int4",
    stable,
    example("pg_relation_is_updatable('pg_tables', true)", "0")
)]
fn relation_is_updatable(relation: u32, _triggers: bool, context: &Context) -> Result<i32> {
    Ok(if context.catalog()?.kind(relation)? == Some('r') { 0b11100 } else { 0 })
}

/// Tests whether a column is a table's, since no view can be written to.
#[scalar(
    "pg_column_is_updatable(regclass, int4, bool) -> bool",
    stable,
    example("pg_column_is_updatable('pg_tables', 1, true)", "f")
)]
fn column_is_updatable(relation: u32, column: i32, triggers: bool, context: &Context) -> Result<bool> {
    Ok(column > 0 && relation_is_updatable(relation, triggers, context)? != 0)
}

/// Gives the OID of a table or an index, as `pg_class.relfilenode` does.
#[scalar("pg_relation_filenode(regclass) -> oid", stable, example("pg_relation_filenode('pg_tables') IS NULL", "t"))]
fn relation_filenode(relation: u32, context: &Context) -> Result<Option<u32>> {
    Ok(context.catalog()?.kind(relation)?.filter(|kind| *kind != 'v').map(|_| relation))
}

/// 0: each row of a catalog is made by the statement that reads it, so a tool that looks for new rows reads them all.
#[scalar("age(xid) -> int4", example("age(xmin) FROM pg_tablespace", "0"))]
fn transaction_age(_: u32) -> i32 {
    0
}

/// Writes a list of types.
#[scalar("oidvectortypes(oidvector) -> text", example("oidvectortypes('23 25')", "integer, text"))]
fn type_list(types: &[u8], out: &mut String) {
    let name = |oid| if let ValueRef::I64(oid) = oid { built_in::format_type(oid as u32, None) } else { None };
    let names: Vec<_> = Array::new(types).elements().map(|oid| name(oid).unwrap_or("???".to_owned())).collect();
    out.push_str(&names.join(", "));
}

/// Gives its argument, since there are no domains.
#[kernel("pg_basetype(regtype) -> regtype", example("pg_basetype('int4')", "integer"))]
fn pg_basetype(_: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    boxed(|args, _| Ok(args[0].clone()))
}

fn field<'a>(row: Datum<'a>, name: &str) -> Option<ValueRef<'a>> {
    let Type::Record(fields) = row.ty else { return None };
    record::fields(row.value.as_bytes()?).nth(fields.iter().position(|field| field.name == name)?)
}

/// Gives the type of a row of `pg_attribute`. The row of `pg_type` would matter for a domain.
#[scalar(
    "_pg_truetypid(any, any) -> oid",
    example(
        "information_schema._pg_truetypid(a, t) FROM pg_attribute a, pg_type t WHERE attname = 'amname' LIMIT 1",
        "19"
    )
)]
fn true_type(attribute: Datum, _type: Datum) -> Option<u32> {
    if let ValueRef::I64(oid) = field(attribute, "atttypid")? { Some(oid as u32) } else { None }
}

/// The same, for the type's modifier.
#[scalar(
    "_pg_truetypmod(any, any) -> int4",
    example(
        "information_schema._pg_truetypmod(a, t) FROM pg_attribute a, pg_type t WHERE attname = 'amname' LIMIT 1",
        "-1"
    )
)]
fn true_modifier(attribute: Datum, _type: Datum) -> Option<i32> {
    field(attribute, "atttypmod")?.as_i32()
}
