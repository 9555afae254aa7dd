//! From names to OIDs and back.

use tarn_expr::{Context, Expr, Kernel};
use tarn_macros::{kernel, scalar};
use tarn_types::{Error, Flat, Physical, Reg, Result, SqlState, Type, Value, built_in, reg, text};

use super::routines::{self, Routine};
use crate::declare::{boxed, sql};

/// The name that a value of an OID alias type shows. It is empty if the OID names nothing.
pub fn name_of(kind: Reg, oid: u32, context: &Context) -> Result<String> {
    let name = match kind {
        _ if oid == 0 => None,
        Reg::Type if let Some(name) = built_in::format_type(oid, None) => Some(name),
        Reg::Proc | Reg::Oper => routines::of(kind, oid).map(Routine::short_name),
        Reg::Procedure | Reg::Operator => routines::of(kind, oid).map(Routine::signature),
        _ => context.catalog()?.name(kind, oid)?,
    };
    Ok(name.unwrap_or_default())
}

/// Reads a value of an OID alias type.
pub fn parse(kind: Reg, written: &str, context: &Context) -> Result<Value> {
    let oid = match written {
        "-" if !matches!(kind, Reg::Oper | Reg::Operator) => 0,
        _ if !written.is_empty() && written.bytes().all(|byte| byte.is_ascii_digit()) => {
            text::parse(&Type::Oid, written, &context.time_zone)?.as_integer().unwrap_or_default() as u32
        }
        _ => find(kind, written, context)?,
    };
    Ok(reg::build(oid, &name_of(kind, oid, context)?))
}

pub(super) fn find(kind: Reg, written: &str, context: &Context) -> Result<u32> {
    let name = written.trim().strip_prefix("pg_catalog.").unwrap_or(written.trim());
    let (name, args) = match (kind, name.strip_suffix(')').and_then(|rest| rest.split_once('('))) {
        (Reg::Proc | Reg::Oper, _) => (name, None),
        (Reg::Procedure | Reg::Operator, Some((name, args))) => {
            let args = args.split_terminator(',').filter(|ty| !ty.trim().eq_ignore_ascii_case("none"));
            (name.trim(), Some(args.map(|ty| context.catalog()?.find(Reg::Type, ty)).collect::<Result<Vec<_>>>()?))
        }
        (Reg::Procedure | Reg::Operator, None) => {
            return Err(Error::new(SqlState::INVALID_TEXT_REPRESENTATION, "expected a left parenthesis"));
        }
        _ => return context.catalog()?.find(kind, written),
    };
    let name = if name.starts_with('"') { name.trim_matches('"').to_owned() } else { name.to_lowercase() };
    let is_meant = |routine: &&Routine| routine.name == name && args.as_ref().is_none_or(|args| *args == routine.args);
    let noun = if matches!(kind, Reg::Proc | Reg::Procedure) { "function" } else { "operator" };
    match routines::all(kind).iter().filter(is_meant).collect::<Vec<_>>()[..] {
        [only] => Ok(only.oid),
        [] => Err(Error::new(SqlState::UNDEFINED_FUNCTION, format!("{noun} \"{written}\" does not exist"))),
        _ => Err(Error::new(SqlState::AMBIGUOUS_FUNCTION, format!("more than one {noun} named \"{written}\""))),
    }
}

/// Turns the error for a name that means nothing into `None`.
fn if_found<T>(found: Result<T>) -> Result<Option<T>> {
    let is_absence = |state: SqlState| {
        [SqlState::INVALID_SCHEMA_NAME, SqlState::INVALID_TEXT_REPRESENTATION].contains(&state)
            || (state.code().starts_with("42")
                && ![SqlState::SYNTAX_ERROR, SqlState::INSUFFICIENT_PRIVILEGE].contains(&state))
    };
    found.map(Some).or_else(|error| if is_absence(error.state) { Ok(None) } else { Err(error) })
}

/// Finds the object that has a name, or gives NULL.
#[kernel(
    "to_regclass(text) -> regclass",
    "to_regtype(text) -> regtype",
    "to_regnamespace(text) -> regnamespace",
    "to_regrole(text) -> regrole",
    "to_regcollation(text) -> regcollation",
    "to_regproc(text) -> regproc",
    "to_regprocedure(text) -> regprocedure",
    "to_regoper(text) -> regoper",
    "to_regoperator(text) -> regoperator",
    stable,
    can_fail,
    example("to_regtype('int8')", "bigint")
)]
fn to_alias(call: &Expr, context: &Context) -> Result<Box<dyn Kernel>> {
    let Type::Reg(kind) = call.ty else { return Err(Error::internal(format!("{} is not an OID alias", call.ty))) };
    let context = context.clone();
    boxed(move |args, len| {
        let names = args[0].strings().texts()?;
        sql::Bytea::write(len, |row, out| {
            let found = if_found(parse(kind, names.get(row), &context))?;
            Ok(found.as_ref().and_then(Value::as_bytes).map(|bytes| out.extend_from_slice(bytes)))
        })
    })
}

/// Gives the modifier of a type as SQL writes it.
#[scalar("to_regtypemod(text) -> int4", stable, example("to_regtypemod('varchar(32)')", "36"))]
fn to_regtypemod(name: &str, context: &Context) -> Result<Option<i32>> {
    Ok(if_found(context.catalog()?.parse_type(name))?.map(|(_, modifier)| modifier))
}

/// Gives the argument's type.
#[kernel("pg_typeof(any) -> regtype", takes_nulls, example("pg_typeof(1 + 0.5)", "numeric"))]
fn pg_typeof(call: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    let ty = &call.args[0].ty;
    let value = Flat::from_value(&reg::build(ty.oid(), &ty.to_string()), Physical::Bytes);
    boxed(move |_, len| Ok(value.repeat(len)))
}

/// Writes the type that has an OID and a modifier.
#[scalar("format_type(oid, int4) -> text", stable, example("format_type(1043, 36)", "character varying(32)"))]
fn format_type(oid: u32, modifier: Option<i32>, context: &Context, out: &mut String) -> Result<()> {
    let name = match built_in::format_type(oid, modifier) {
        None => context.catalog()?.name(Reg::Type, oid)?,
        name => name,
    };
    out.push_str(name.as_deref().unwrap_or(if oid == 0 { "-" } else { "???" }));
    Ok(())
}
