//! Casts to and from the types of the system catalogs.

use tarn_expr::{Coercion, Context, Expr, Kernel, ScalarFunction, Volatility};
use tarn_macros::{kernel, scalar};
use tarn_types::text::{byte_text, text_byte};
use tarn_types::{Error, Flat, Reg, Result, SqlState, Type, ValueRef, reg};

use super::{RELABEL, cast_function, from_text};
use crate::catalog::names::name_of;
use crate::declare::{boxed, sql};

/// The OID in a value of an OID alias type.
static ALIAS_TO_OID: ScalarFunction = cast_function(false, from_alias);
/// Gives a number the name of what it stands for.
pub static TO_ALIAS: ScalarFunction =
    ScalarFunction { volatility: Volatility::Stable, ..cast_function(false, to_alias) };

/// The casts that hold alike for all the OID alias types, or for both vector types.
pub fn by_family(from: &Type, to: &Type) -> Option<(&'static ScalarFunction, Coercion)> {
    static FROM_BIGINT: ScalarFunction =
        ScalarFunction { volatility: Volatility::Stable, ..cast_function(true, to_alias) };
    Some(match (from, to) {
        (Type::Int2 | Type::Int4 | Type::Oid, Type::Reg(_))
        | (Type::Reg(Reg::Proc | Reg::Procedure), Type::Reg(Reg::Proc | Reg::Procedure))
        | (Type::Reg(Reg::Oper | Reg::Operator), Type::Reg(Reg::Oper | Reg::Operator)) => {
            (&TO_ALIAS, Coercion::Implicit)
        }
        (Type::Int8, Type::Reg(_)) => (&FROM_BIGINT, Coercion::Implicit),
        (Type::Reg(_), Type::Oid) => (&ALIAS_TO_OID, Coercion::Implicit),
        (Type::Reg(_), Type::Int4 | Type::Int8) => (&ALIAS_TO_OID, Coercion::Assignment),
        (Type::Text | Type::Varchar(_), Type::Reg(Reg::Class)) => (from_text(to), Coercion::Implicit),
        (Type::Int2Vector | Type::OidVector, Type::Array(element)) if from.element() == Some(&**element) => {
            (&RELABEL, Coercion::Implicit)
        }
        (&Type::NODE_TREE, Type::Text) => (&RELABEL, Coercion::Implicit),
        _ => return None,
    })
}

fn oid_at(values: &Flat, row: usize) -> Result<u32> {
    match ValueRef::at(values, row) {
        ValueRef::I32(number) => Ok(number as u32),
        ValueRef::I64(number) => bigint_to_oid(number),
        other => Ok(reg::split(other.as_bytes().unwrap_or_default()).0),
    }
}

fn from_alias(call: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    match call.ty {
        Type::Int4 => boxed(|args, len| sql::Int4::collect(len, |row| Ok(Some(oid_at(&args[0], row)? as i32)))),
        _ => boxed(|args, len| sql::Oid::collect(len, |row| oid_at(&args[0], row).map(Some))),
    }
}

fn to_alias(call: &Expr, context: &Context) -> Result<Box<dyn Kernel>> {
    let Type::Reg(kind) = call.ty else { return Err(Error::internal(format!("{} is not an OID alias", call.ty))) };
    let context = context.clone();
    boxed(move |args, len| {
        sql::Bytea::write(len, |row, out| {
            let oid = oid_at(&args[0], row)?;
            reg::push(oid, &name_of(kind, oid, &context)?, out);
            Ok(Some(()))
        })
    })
}

#[kernel("cast(text) -> name", "cast(varchar) -> name", "cast(name) -> text", "cast(char) -> text", implicit)]
fn same_text(call: &Expr, context: &Context) -> Result<Box<dyn Kernel>> {
    (RELABEL.kernel)(call, context)
}

#[scalar("cast(text) -> char", "cast(varchar) -> char", "cast(bpchar) -> char", assignment)]
fn first_byte(text: &str, out: &mut String) {
    out.push_str(&byte_text(text_byte(text.as_bytes())));
}

#[scalar("cast(char) -> int4", example("'r'::\"char\"::int4", "114"))]
fn byte_to_integer(text: &str) -> i32 {
    (text_byte(text.as_bytes()) as i8).into()
}

#[scalar("cast(int4) -> char", example("114::\"char\"", "r"))]
fn integer_to_byte(number: i32, out: &mut String) -> Result<()> {
    let out_of_range = |_| Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "\"char\" out of range");
    i8::try_from(number).map(|byte| out.push_str(&byte_text(byte as u8))).map_err(out_of_range)
}

#[scalar("cast(int2) -> oid", "cast(int4) -> oid", implicit, example("(-1)::oid", "4294967295"))]
fn integer_to_oid(number: impl Into<i32>) -> u32 {
    number.into() as u32
}

#[scalar("cast(int8) -> oid", implicit)]
fn bigint_to_oid(number: i64) -> Result<u32> {
    number.try_into().map_err(|_| Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "OID out of range"))
}

#[scalar("cast(oid) -> int4", assignment)]
fn oid_to_integer(oid: u32) -> i32 {
    oid as i32
}

#[scalar("cast(oid) -> int8", assignment)]
fn oid_to_bigint(oid: u32) -> i64 {
    oid.into()
}
