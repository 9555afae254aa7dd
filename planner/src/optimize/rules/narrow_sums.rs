//! Sums a conditional decimal as an integer, where an `ELSE 0` or a `COALESCE` has made it a `numeric` with a scale per value.
//!
//! ```text
//! sum(CASE WHEN p THEN price::numeric ELSE 0 END)
//!   =>   COALESCE(sum(CASE WHEN p THEN price END)::numeric, max(CASE WHEN p THEN NULL ELSE 0 END)::numeric)
//! ```

use std::sync::Arc;

use tarn_expr::{AggregateCall, Coercion, Column, Expr, ExprKind};
use tarn_types::{Type, Value, Zone, text};

use crate::logical::Plan;
use crate::optimize::scalar::cast_argument;
use crate::optimize::{Optimizer, Pass, Rewrite};

pub const PASS: Pass = Pass::new("narrow_sums", Rewrite::Node(apply));

fn apply(optimizer: &mut Optimizer, plan: &Plan) -> Option<Arc<Plan>> {
    let (Plan::Aggregate { aggregates, .. } | Plan::GroupingSets { aggregates, .. }) = plan else { return None };
    let (mut kept, mut results) = (Vec::new(), Vec::new());
    for (column, call) in aggregates {
        match split(optimizer, call) {
            Some((parts, result)) => {
                kept.extend(parts);
                results.push((column.clone(), result));
            }
            None => kept.push((column.clone(), call.clone())),
        }
    }
    let mut narrowed = results.first().map(|_| plan.clone())?;
    if let Plan::Aggregate { aggregates, .. } | Plan::GroupingSets { aggregates, .. } = &mut narrowed {
        *aggregates = kept;
    }
    Some(Plan::compute(Arc::new(narrowed), results))
}

/// The two aggregates, and the expression that makes the sum from them.
fn split(optimizer: &mut Optimizer, call: &AggregateCall) -> Option<(Vec<(Column, AggregateCall)>, Expr)> {
    let [argument] = call.args.as_slice() else { return None };
    if call.function.name != "sum"
        || argument.ty != Type::Numeric
        || call.distinct
        || call.exprs().any(Expr::is_volatile)
    {
        return None;
    }
    let (decimals, zeros) = match (&argument.kind, &*argument.args) {
        (ExprKind::Case, _) => split_case(argument)?,
        (ExprKind::Coalesce, [value, fallback]) if is_zero(fallback) => (decimal(value)?.clone(), zero()),
        _ => return None,
    };
    let (functions, context) = (optimizer.environment.functions, optimizer.environment.context);
    let (mut parts, mut values) = (Vec::new(), Vec::new());
    for (name, argument) in [("sum", decimals), ("max", zeros)] {
        let part =
            AggregateCall { filter: call.filter.clone(), ..functions.aggregate(name, vec![argument], context).ok()? };
        let column = optimizer.columns.add(name, part.ty.clone());
        values.push(functions.cast(Expr::column(&column), &Type::Numeric, Coercion::Assignment, context).ok()?);
        parts.push((column, part));
    }
    Some((parts, Expr::new(ExprKind::Coalesce, values, Type::Numeric)))
}

/// The same CASE with only its decimals, and with only its zeros, if it has no other results.
fn split_case(case: &Expr) -> Option<(Expr, Expr)> {
    let mut results = case.args.chunks(2).filter_map(<[Expr]>::last);
    let ty = &results.clone().find_map(decimal)?.ty;
    let is_null = |result: &Expr| result.as_literal().is_some_and(Value::is_null);
    let is_simple =
        results.all(|it| is_zero(it) || is_null(it) || decimal(it).is_some_and(|decimal| decimal.ty == *ty));
    let decimals = with_results(case, ty, |result| decimal(result).cloned());
    is_simple.then(|| (decimals, with_results(case, &Type::Int4, |result| is_zero(result).then(zero))))
}

fn zero() -> Expr {
    Expr::literal(Value::I32(0), Type::Int4)
}

fn decimal(result: &Expr) -> Option<&Expr> {
    cast_argument(result).filter(|argument| matches!(argument.ty, Type::Decimal { .. }))
}

/// Only a zero without decimal places leaves every sum's scale alone.
fn is_zero(result: &Expr) -> bool {
    result
        .as_literal()
        .is_some_and(|value| !value.is_null() && text::to_string(&result.ty, value, &Zone::default()) == "0")
}

/// The same conditions with other results, which are NULL where `replace` gives none.
fn with_results(case: &Expr, ty: &Type, replace: impl Fn(&Expr) -> Option<Expr>) -> Expr {
    let mut args = case.args.to_vec();
    for result in args.chunks_mut(2).filter_map(<[Expr]>::last_mut) {
        *result = replace(result).unwrap_or_else(|| Expr::literal(Value::Null, ty.clone()));
    }
    Expr::new(ExprKind::Case, args, ty.clone())
}
