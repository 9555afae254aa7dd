//! Sums a conditional decimal as an integer, where an `ELSE 0` has made it a `numeric` with a scale per value.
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
    let Plan::Aggregate { input, keys, aggregates } = plan else { return None };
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
    let aggregate = Plan::Aggregate { input: Arc::clone(input), keys: keys.clone(), aggregates: kept };
    Some(Plan::compute(Arc::new(aggregate), results))
}

/// The two aggregates, and the expression that makes the sum from them.
fn split(optimizer: &mut Optimizer, call: &AggregateCall) -> Option<(Vec<(Column, AggregateCall)>, Expr)> {
    let [case] = call.args.as_slice() else { return None };
    let is_conditional_sum = call.function.name == "sum" && case.kind == ExprKind::Case && case.ty == Type::Numeric;
    if !is_conditional_sum || call.distinct || call.exprs().any(Expr::is_volatile) {
        return None;
    }
    let results = || case.args.chunks(2).filter_map(<[Expr]>::last);
    let ty = &results().find_map(decimal)?.ty;
    let is_null = |result: &Expr| result.as_literal().is_some_and(Value::is_null);
    if !results().all(|result| is_zero(result) || is_null(result) || decimal(result).is_some_and(|it| it.ty == *ty)) {
        return None;
    }
    let decimals = with_results(case, ty, |result| decimal(result).cloned());
    let zeros = with_results(case, &Type::Int4, |it| is_zero(it).then(|| Expr::literal(Value::I32(0), Type::Int4)));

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
