//! Decides whether a cast is allowed, and strings together the steps that make it.

use tarn_expr::{Coercion, Context, Expr, ExprKind, ScalarFunction};
use tarn_types::built_in::BUILT_IN;
use tarn_types::{Error, Flat, Result, SqlState, Type, Value};

use super::Registry;
use super::category::{Category, base};
use crate::cast::{self, RELABEL};
use crate::declare::{Body, Formal, Overload, call};
use crate::math::{Digits, decimal_literal};

/// The cast between two different base types, and the strictest place that allows it.
fn find(from: &Type, to: &Type) -> Option<(&'static ScalarFunction, Coercion)> {
    listed(from, to).or_else(|| match (Category::of(from), Category::of(to)) {
        (_, Category::String) => Some((cast::to_text(from), Coercion::Assignment)),
        (Category::String, _) => Some((cast::from_text(to), Coercion::Explicit)),
        _ => None,
    })
}

/// A cast other than those that any type has through its text.
fn listed(from: &Type, to: &Type) -> Option<(&'static ScalarFunction, Coercion)> {
    let declared = Registry::get().overloads("cast").iter().find_map(|overload| match overload {
        Overload {
            params: [Formal::Exact(source)],
            returns: Formal::Exact(target),
            body: Body::Cast { function, coercion },
            ..
        } if source == from && target == to => Some((function, *coercion)),
        _ => None,
    });
    declared.or_else(|| cast::by_family(from, to))
}

/// The casts as `pg_cast` lists them: from which type to which, and the strictest place that allows each.
pub fn casts() -> Vec<(u32, u32, Coercion)> {
    let types: Vec<Type> = BUILT_IN.iter().filter_map(|ty| Type::from_oid(ty.oid)).collect();
    let pairs = types.iter().flat_map(|from| types.iter().filter(move |to| *to != from).map(move |to| (from, to)));
    pairs.filter_map(|(from, to)| Some((from.oid(), to.oid(), listed(from, to)?.1))).collect()
}

/// Whether one base type turns into another without being asked.
pub fn is_implicit(from: &Type, to: &Type) -> bool {
    match (from, to) {
        (Type::Unknown, _) => true,
        (Type::Array(from), Type::Array(to)) => is_implicit(from, to),
        (Type::Record(from), Type::Record(to)) => {
            from.len() == to.len() && from.iter().zip(to.iter()).all(|(from, to)| is_implicit(&from.ty, &to.ty))
        }
        _ => from == to || find(from, to).is_some_and(|(_, coercion)| coercion == Coercion::Implicit),
    }
}

/// Converts `expr` to exactly the type `to`.
pub fn cast(expr: Expr, to: &Type, coercion: Coercion, context: &Context) -> Result<Expr> {
    if expr.ty == *to {
        return Ok(expr);
    }
    let (source, target) = (base(&expr.ty), base(to));
    let converted = match (&source, &target) {
        (Type::Unknown, _) => give_type(expr, target, context)?,
        (Type::Array(_), Type::Array(_)) | (Type::Record(_), Type::Record(_)) => {
            return cast_nested(expr, to, coercion, context);
        }
        (Type::Int2Vector | Type::OidVector, Type::Array(_)) if let Some(element) = source.element() => {
            let array = apply(&RELABEL, expr, &Type::Array(element.clone().into()), context);
            return cast(array, to, coercion, context);
        }
        // An OID that is given a name only to lose it stays a column that a scan can be pruned by.
        (Type::Reg(_), Type::Oid) if expr.kind == ExprKind::Call(&cast::TO_ALIAS) && expr.args[0].ty == Type::Oid => {
            return Ok(expr.args[0].clone());
        }
        _ if source == target => expr,
        _ => {
            let Some((function, _)) = find(&source, &target).filter(|(_, needed)| coercion >= *needed) else {
                return Err(Error::new(SqlState::CANNOT_COERCE, format!("cannot cast type {source} to {target}")));
            };
            if let (Some(from), Some(to_digits)) = (Digits::of(&expr.ty), Digits::of(to))
                && (source == Type::Numeric || target == Type::Numeric)
            {
                return Ok(apply(cast::rescale(from, to_digits, &expr.ty, to), expr, to, context));
            }
            apply(function, expr, &target, context)
        }
    };
    if matches!(to, Type::Array(_) | Type::Record(_)) && converted.ty != *to {
        return cast_nested(converted, to, coercion, context);
    }
    Ok(apply_modifiers(converted, to, coercion, context))
}

/// Converts between types that differ at most in their modifiers.
fn apply_modifiers(expr: Expr, to: &Type, coercion: Coercion, context: &Context) -> Expr {
    if expr.ty == *to {
        return expr;
    }
    let function = match (Digits::of(&expr.ty), Digits::of(to), to) {
        (Some(from), Some(to_digits), _) => cast::rescale(from, to_digits, &expr.ty, to),
        (Some(_), None, Type::WideNumeric { .. }) => {
            return apply_modifiers(apply_modifiers(expr, &Type::Numeric, coercion, context), to, coercion, context);
        }
        (None, None, Type::WideNumeric { .. }) => &cast::FIT_NUMERIC,
        (Some(_), None, _) => &cast::DECIMAL_TO_NUMERIC,
        (None, Some(_), _) => &cast::NUMERIC_TO_DECIMAL,
        (None, None, Type::Varchar(Some(_)) | Type::Char(Some(_))) => cast::fit_length(coercion),
        (None, None, _) => &RELABEL,
    };
    apply(function, expr, to, context)
}

fn cast_nested(expr: Expr, to: &Type, coercion: Coercion, context: &Context) -> Result<Expr> {
    if expr.as_literal().is_some_and(Value::is_null) {
        return Ok(Expr::literal(Value::Null, to.clone()));
    }
    Ok(apply(cast::nested(&expr.ty, to, coercion, context)?, expr, to, context))
}

/// Gives a quoted literal, a NULL or a parameter the type that its context asks for.
fn give_type(expr: Expr, to: Type, context: &Context) -> Result<Expr> {
    match expr.as_literal().and_then(Value::as_str) {
        Some(literal) => Ok(Expr::literal(cast::parse(&to, literal, context)?, to)),
        None if matches!(expr.kind, ExprKind::Literal(_) | ExprKind::Parameter(_)) => Ok(Expr { ty: to, ..expr }),
        None => Ok(call(cast::from_text(&to), [expr], to)),
    }
}

/// Calls a cast, at once if its argument is a literal. An error is left for a row that reaches the cast to raise.
pub fn apply(function: &'static ScalarFunction, expr: Expr, to: &Type, context: &Context) -> Expr {
    let cast = call(function, [expr], to.clone());
    let argument = &cast.args[0];
    let folded = argument.as_literal().and_then(|value| {
        if value.is_null() {
            return Some(Value::Null);
        }
        let row = Flat::from_value(value, argument.ty.physical());
        Some((function.kernel)(&cast, context).ok()?.call(&[row], 1).ok()?.get(0))
    });
    folded.map_or(cast, |value| Expr::literal(value, to.clone()))
}

/// The expression as a [`Type::Decimal`], if it is an exact number whose scale is known.
pub fn as_decimal(expr: &Expr, context: &Context) -> Result<Option<Expr>> {
    let digits = Digits::of(&expr.ty);
    match (expr.as_literal(), &expr.ty) {
        (_, Type::Decimal { .. }) => Ok(Some(expr.clone())),
        (Some(Value::Bytes(_)), Type::Unknown) => {
            as_decimal(&give_type(expr.clone(), Type::Numeric, context)?, context)
        }
        (Some(Value::Bytes(bytes)), Type::Numeric) => Ok(cast::numeric_as_decimal(bytes)),
        (Some(value), _) if digits.is_some() && !value.is_null() => {
            Ok(value.as_integer().map(|integer| decimal_literal(integer, 0)))
        }
        _ => digits.map(|digits| cast(expr.clone(), &digits.ty(), Coercion::Implicit, context)).transpose(),
    }
}
