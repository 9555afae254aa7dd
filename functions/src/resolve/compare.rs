//! Brings the two sides of a comparison to one representation.
//!
//! A column is left uncast whenever the other side can be converted instead, so that scans can skip and filter on it.

use tarn_expr::{Coercion, CompareOp, Context, Expr};
use tarn_types::{Error, Result, SqlState, Type, Value};

use super::category::{Category, base, is_comparable};
use super::coerce::{apply, as_decimal, cast, is_implicit};
use super::common::common_base;
use super::overload::{Notation, undefined};
use crate::cast::{RESCALE_SATURATING, widen_for_comparison};
use crate::math::{Digits, integer_range, power_of_ten};

pub fn bind(op: CompareOp, left: Expr, right: Expr, context: &Context) -> Result<Expr> {
    check_fields(&base(&left.ty), &base(&right.ty))?;
    let Some(ty) = comparison_type(&base(&left.ty), &base(&right.ty)) else {
        let symbol = if op.is_strict() { op.symbol() } else { "=" };
        return Err(undefined(symbol, Notation::Operator, &[left.ty, right.ty]));
    };
    if matches!(ty, Type::Int2 | Type::Int4 | Type::Int8 | Type::Numeric) {
        if let Some(right) = literal_like(&left, &right, &ty, context)? {
            return Ok(Expr::compare(op, left, right));
        }
        if let Some(left) = literal_like(&right, &left, &ty, context)? {
            return Ok(Expr::compare(op, left, right));
        }
    }
    if ty == Type::Numeric
        && let (Some(left), Some(right)) = (as_decimal(&left, context)?, as_decimal(&right, context)?)
    {
        let scale = Digits::scale_of(&left.ty).max(Digits::scale_of(&right.ty));
        return Ok(Expr::compare(op, at_scale(left, scale, context), at_scale(right, scale, context)));
    }
    if left.ty == right.ty && left.ty != Type::Unknown {
        return Ok(Expr::compare(op, left, right));
    }
    let side = |expr: Expr| match expr.ty {
        Type::Date | Type::Timestamp if expr.ty != ty => Ok(apply(widen_for_comparison(&ty), expr, &ty, context)),
        _ => super::coerce_argument(expr, &ty, context),
    };
    Ok(Expr::compare(op, side(left)?, side(right)?))
}

/// Records are compared without casts, so their fields must have the same base types.
fn check_fields(left: &Type, right: &Type) -> Result<()> {
    let (Type::Record(left), Type::Record(right)) = (left, right) else { return Ok(()) };
    let mismatch = |message: String| Err(Error::new(SqlState::DATATYPE_MISMATCH, message));
    if left.len() != right.len() {
        return mismatch("cannot compare record types with different numbers of columns".to_owned());
    }
    for (column, (left, right)) in (1..).zip(left.iter().zip(right.iter())) {
        match (&left.ty, &right.ty) {
            (Type::Unknown, _) | (_, Type::Unknown) => {}
            (left @ Type::Record(_), right @ Type::Record(_)) => check_fields(left, right)?,
            (left, right) if left == right => {}
            (left, right) => {
                return mismatch(format!(
                    "cannot compare dissimilar column types {left} and {right} at record column {column}"
                ));
            }
        }
    }
    Ok(())
}

/// The base type in which PostgreSQL's operators compare two base types.
fn comparison_type(left: &Type, right: &Type) -> Option<Type> {
    let ty = match (left, right) {
        (Type::Unknown, Type::Unknown) => Type::Text,
        (Type::Reg(_), other) | (other, Type::Reg(_)) if is_implicit(other, &Type::Oid) => Type::Oid,
        (Type::Unknown, known) | (known, Type::Unknown) => known.clone(),
        (Type::Byte, other) | (other, Type::Byte) if Category::of(other) == Category::String => Type::Text,
        _ if left == right => left.clone(),
        (Type::Char(_), Type::Varchar(_)) | (Type::Varchar(_), Type::Char(_)) => Type::Char(None),
        (Type::Float4, other) | (other, Type::Float4) if Category::of(other) == Category::Number => Type::Float8,
        (Type::Array(element), Type::Array(_)) if !matches!(**element, Type::Record(_)) => return None,
        (Type::Array(_), Type::Array(_)) | (Type::Record(_), Type::Record(_)) => {
            common_base("ROW", [left, right]).ok()?
        }
        _ if Category::of(left) == Category::String && Category::of(right) == Category::String => Type::Text,
        _ if is_implicit(left, right) => right.clone(),
        _ if is_implicit(right, left) => left.clone(),
        _ => return None,
    };
    match ty {
        _ if !is_comparable(&ty) => None,
        Type::Varchar(_) => Some(Type::Text),
        ty => Some(ty),
    }
}

/// `literal` in the type of `other`, if that is an integer or decimal that holds it exactly.
fn literal_like(other: &Expr, literal: &Expr, compared_as: &Type, context: &Context) -> Result<Option<Expr>> {
    let (Some(target), Some(value)) = (Digits::of(&other.ty), literal.as_literal()) else { return Ok(None) };
    if value.is_null() {
        return Ok(Some(Expr::literal(Value::Null, other.ty.clone())));
    }
    let typed = cast(literal.clone(), compared_as, Coercion::Implicit, context)?;
    let converted = as_decimal(&typed, context)?.and_then(|decimal| {
        let (unscaled, scale) = (decimal.as_literal()?.as_integer()?, Digits::scale_of(&decimal.ty));
        let factor = power_of_ten(scale.abs_diff(target.scale));
        let rescaled = if scale <= target.scale {
            unscaled.checked_mul(factor)?
        } else {
            (unscaled % factor == 0).then_some(unscaled / factor)?
        };
        integer_range(&other.ty).contains(&rescaled).then_some(rescaled)
    });
    Ok(converted.map(|unscaled| {
        let value = match other.ty {
            Type::Int2 | Type::Int4 => Value::I32(unscaled as i32),
            _ => Value::decimal(unscaled),
        };
        Expr::literal(value, other.ty.clone())
    }))
}

fn at_scale(decimal: Expr, scale: u8, context: &Context) -> Expr {
    match Digits::of(&decimal.ty) {
        Some(digits) if digits.scale < scale => {
            apply(&RESCALE_SATURATING, decimal, &digits.at_scale(scale).ty(), context)
        }
        _ => decimal,
    }
}
