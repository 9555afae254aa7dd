//! Compares a column with a constant in the column's own type, so that scans can use its bounds and encodings.
//!
//! ```text
//! day::timestamp < '2024-03-01 12:00'   =>   day <= '2024-03-01'
//! ```
//!
//! Applies only to casts that keep distinct values distinct and in order.

use tarn_expr::{Coercion, CompareOp, Expr, ExprKind, evaluate_constant};
use tarn_types::{Type, Value};

use crate::Environment;
use crate::optimize::scalar::{cast_argument, compared_with_literal};
use crate::optimize::{Pass, Rewrite};

pub const PASS: Pass = Pass::new("unwrap_casts", Rewrite::Expr(apply));

fn apply(environment: &Environment, expr: &Expr) -> Option<Expr> {
    if let (ExprKind::InList(values), [cast]) = (&expr.kind, &*expr.args) {
        let subject = order_preserving(cast)?;
        let exact = values.iter().map(|value| {
            let (near, place) = narrow(environment, cast, &Expr::literal(value.clone(), cast.ty.clone()))?;
            near.as_literal().filter(|_| place.is_eq()).cloned()
        });
        return Some(Expr::new(ExprKind::InList(exact.collect::<Option<_>>()?), [subject.clone()], Type::Bool));
    }
    let (cast, op, constant) = compared_with_literal(expr)?;
    let subject = order_preserving(cast)?;
    let (near, place) = narrow(environment, cast, constant)?;
    let op = match op {
        _ if place.is_eq() => op,
        CompareOp::Less | CompareOp::LessEq if place.is_lt() => CompareOp::LessEq,
        CompareOp::Less | CompareOp::LessEq => CompareOp::Less,
        CompareOp::Greater | CompareOp::GreaterEq if place.is_lt() => CompareOp::Greater,
        CompareOp::Greater | CompareOp::GreaterEq => CompareOp::GreaterEq,
        _ => return None,
    };
    let unwrapped = Expr::compare(op, subject.clone(), near);
    Some(apply(environment, &unwrapped).unwrap_or(unwrapped))
}

/// The argument of a cast that loses nothing.
fn order_preserving(cast: &Expr) -> Option<&Expr> {
    let subject = cast_argument(cast)?;
    let is_lossless = match (&subject.ty, &cast.ty) {
        (Type::Int2, Type::Int4) | (Type::Int2 | Type::Int4, Type::Int8) | (Type::Date, Type::Timestamp) => true,
        (Type::Int2 | Type::Int4 | Type::Int8 | Type::Decimal { .. }, Type::Numeric) => true,
        (Type::Int2 | Type::Int4 | Type::Int8, Type::Decimal { .. }) => true,
        (Type::Decimal { scale: from, .. }, Type::Decimal { scale: to, .. }) => from <= to,
        _ => false,
    };
    is_lossless.then_some(subject)
}

/// The value of the cast's source type that is next to `constant`, and on which side of the constant it lies.
fn narrow(environment: &Environment, cast: &Expr, constant: &Expr) -> Option<(Expr, std::cmp::Ordering)> {
    let Environment { functions, context, .. } = environment;
    let source = &cast.args[0].ty;
    let converted = functions.cast(constant.clone(), source, Coercion::Explicit, context).ok()?;
    let near = Expr::literal(evaluate_constant(&converted, context).ok()?, source.clone());
    let widened = cast.with_args(std::iter::once(near.clone()).chain(cast.args[1..].iter().cloned()));
    let holds = |op| match evaluate_constant(&Expr::compare(op, widened.clone(), constant.clone()), context) {
        Ok(Value::Bool(holds)) => Some(holds),
        _ => None,
    };
    Some((near, holds(CompareOp::Greater)?.cmp(&holds(CompareOp::Less)?)))
}
