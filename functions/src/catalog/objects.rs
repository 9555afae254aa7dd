//! The search path, comments and definitions.

use tarn_expr::{Context, Definition, Expr, ExprKind, Kernel};
use tarn_macros::{kernel, scalar, table};
use tarn_types::array::{Array, ArrayBuilder};
use tarn_types::built_in::BuiltIn;
use tarn_types::{Field, Reg, Result, Type};

use crate::declare::{Rows, boxed, sql};

/// The number of the one encoding.
const UTF8: i32 = 6;

fn write(text: Option<String>, out: &mut String) -> Option<()> {
    text.map(|text| out.push_str(&text))
}

/// Gives the first schema of the search path that exists.
#[scalar("current_schema() -> name", stable, example("current_schema", "public"))]
fn current_schema(context: &Context, out: &mut String) -> Result<Option<()>> {
    Ok(write(context.catalog()?.search_path(false)?.into_iter().next(), out))
}

/// Gives the schemas of the search path that exist, optionally with those that are searched without being listed.
#[scalar("current_schemas(bool) -> name[]", stable, example("current_schemas(true)", "{pg_catalog,public}"))]
fn current_schemas(implicit: bool, context: &Context, out: &mut ArrayBuilder) -> Result<()> {
    context.catalog()?.search_path(implicit)?.iter().for_each(|schema| out.push(schema.as_str()));
    Ok(())
}

/// Gives the OID of the session's temporary schema, or 0.
#[scalar("pg_my_temp_schema() -> oid", stable, example("pg_my_temp_schema()", "0"))]
fn pg_my_temp_schema(context: &Context) -> Result<u32> {
    context.catalog()?.temporary_schema()
}

/// Tests whether a relation or a type can be named without its schema.
// No row can make it fail, only the store. Were it marked `can_fail`, it could not narrow a scan below a join.
#[kernel(
    "pg_table_is_visible(oid) -> bool",
    "pg_type_is_visible(oid) -> bool",
    stable,
    example("pg_table_is_visible('pg_class'::regclass)", "t")
)]
fn is_visible(call: &Expr, context: &Context) -> Result<Box<dyn Kernel>> {
    let of_types = matches!(call.kind, ExprKind::Call(function) if function.name == "pg_type_is_visible");
    let context = context.clone();
    boxed(move |args, len| {
        let (catalog, oids) = (context.catalog()?, sql::Oid::column(&args[0], len)?);
        sql::Bool::collect(len, |row| match sql::Oid::get(oids, row) {
            oid if of_types && BuiltIn::of(oid).or_else(|| BuiltIn::element_of(oid)).is_some() => Ok(Some(true)),
            oid => catalog.is_visible(oid),
        })
    })
}

/// Tests whether a collation can be named without its schema, as all can.
#[scalar("pg_collation_is_visible(oid) -> bool", stable, example("pg_collation_is_visible(950)", "t"))]
fn pg_collation_is_visible(oid: u32, context: &Context) -> Result<Option<bool>> {
    Ok(context.catalog()?.name(Reg::Collation, oid)?.map(|_| true))
}

/// Gives the comment on an object, which may be looked for in one catalog table.
#[scalar(
    "obj_description(oid) -> text",
    "obj_description(oid, text) -> text",
    "shobj_description(oid, text) -> text",
    stable,
    example("obj_description('pi'::regproc, 'pg_proc') IS NULL", "f")
)]
fn obj_description(oid: u32, #[default("")] class: &str, context: &Context, out: &mut String) -> Result<Option<()>> {
    Ok(write(context.catalog()?.comment(Some(class).filter(|class| !class.is_empty()), oid, 0)?, out))
}

/// Gives the comment on a relation's column, by its number.
#[scalar("col_description(oid, int4) -> text", stable, example("col_description(1259, 1) IS NULL", "t"))]
fn col_description(oid: u32, column: i32, context: &Context, out: &mut String) -> Result<Option<()>> {
    Ok(write(context.catalog()?.comment(Some("pg_class"), oid, column)?, out))
}

/// Gives a view's query as it was written, with the names that now lead to its tables.
#[scalar(
    "pg_get_viewdef(oid) -> text",
    "pg_get_viewdef(oid, bool) -> text",
    stable,
    example("left(pg_get_viewdef('pg_tables'::regclass), 7)", " SELECT")
)]
fn view_definition(
    oid: u32,
    #[default(false)] _pretty: bool,
    context: &Context,
    out: &mut String,
) -> Result<Option<()>> {
    Ok(write(context.catalog()?.definition(Definition::View, oid)?, out))
}

/// The same. Lines break where they were written to.
#[scalar("pg_get_viewdef(oid, int4) -> text", stable, example("pg_get_viewdef(0, 80) IS NULL", "t"))]
fn wrapped_view_definition(oid: u32, _width: i32, context: &Context, out: &mut String) -> Result<Option<()>> {
    view_definition(oid, true, context, out)
}

/// The same, by the view's name.
#[scalar(
    "pg_get_viewdef(text) -> text",
    "pg_get_viewdef(text, bool) -> text",
    stable,
    example("pg_get_viewdef('pg_class') IS NULL", "t")
)]
fn named_view_definition(
    name: &str,
    #[default(false)] pretty: bool,
    context: &Context,
    out: &mut String,
) -> Result<Option<()>> {
    view_definition(context.catalog()?.find(Reg::Class, name)?, pretty, context, out)
}

/// Writes the rule that stands for a view.
#[scalar(
    "pg_get_ruledef(oid) -> text",
    "pg_get_ruledef(oid, bool) -> text",
    stable,
    example("pg_get_ruledef(0) IS NULL", "t")
)]
fn rule_definition(
    oid: u32,
    #[default(false)] _pretty: bool,
    context: &Context,
    out: &mut String,
) -> Result<Option<()>> {
    Ok(write(context.catalog()?.definition(Definition::Rule, oid)?, out))
}

/// Writes a constraint, optionally with fewer brackets.
#[scalar(
    "pg_get_constraintdef(oid) -> text",
    "pg_get_constraintdef(oid, bool) -> text",
    stable,
    example("pg_get_constraintdef(0) IS NULL", "t")
)]
fn constraint_definition(
    oid: u32,
    #[default(false)] pretty: bool,
    context: &Context,
    out: &mut String,
) -> Result<Option<()>> {
    Ok(write(context.catalog()?.definition(Definition::Constraint { pretty }, oid)?, out))
}

/// Writes the statement that creates an index, or with a number above 0, one of its columns.
#[scalar(
    "pg_get_indexdef(oid) -> text",
    "pg_get_indexdef(oid, int4, bool) -> text",
    stable,
    example("pg_get_indexdef(0) IS NULL", "t")
)]
fn index_definition(
    oid: u32,
    #[default(0)] column: i32,
    #[default(false)] pretty: bool,
    context: &Context,
    out: &mut String,
) -> Result<Option<()>> {
    Ok(write(context.catalog()?.definition(Definition::Index { column, pretty }, oid)?, out))
}

/// Writes a default, a check or an index's expressions, which the catalogs hold as SQL.
#[kernel(
    "pg_get_expr(pg_node_tree, oid) -> text",
    "pg_get_expr(pg_node_tree, oid, bool) -> text",
    example("pg_get_expr(NULL, 0) IS NULL", "t")
)]
fn pg_get_expr(_: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    boxed(|args, _| Ok(args[0].clone()))
}

/// Gives the name of a role.
#[scalar("pg_get_userbyid(oid) -> name", stable, example("pg_get_userbyid(1)", "unknown (OID=1)"))]
fn pg_get_userbyid(oid: u32, context: &Context, out: &mut String) -> Result<()> {
    context.catalog()?.role_name(oid).map(|name| out.push_str(&name))
}

/// Gives the name of the encoding with a number. Tarn has only UTF8.
#[scalar(
    "pg_encoding_to_char(int4) -> name",
    "getdatabaseencoding() -> name",
    example("pg_encoding_to_char(6)", "UTF8")
)]
fn encoding_name(#[default(UTF8)] encoding: i32, out: &mut String) {
    out.extend((encoding == UTF8).then_some("UTF8"));
}

/// Gives the number of an encoding, or -1.
#[scalar("pg_char_to_encoding(text) -> int4", example("pg_char_to_encoding('utf-8')", "6"))]
fn encoding_number(name: &str) -> i32 {
    if ["utf8", "unicode"].contains(&name.replace(['-', '_'], "").to_lowercase().as_str()) { UTF8 } else { -1 }
}

fn option_columns(_: &[Expr]) -> Vec<Field> {
    vec![Field::new("option_name", Type::Text), Field::new("option_value", Type::Text)]
}

/// Gives a row for each `name=value`, with the columns `option_name` and `option_value`.
#[table(
    "pg_options_to_table(text[]) -> any",
    specialize = option_columns, example("option_value FROM pg_options_to_table('{a=1}')", "1")
)]
fn pg_options_to_table(options: Array, out: &mut Rows) {
    for option in options.elements().filter_map(|option| option.as_str()) {
        let (name, value) = option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
        out.push(name);
        out.push(value);
    }
}
