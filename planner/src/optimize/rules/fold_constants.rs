//! Computes what does not depend on a row: `1 + 10` becomes `11`, and `x + NULL` becomes `NULL`.
//!
//! A constant that fails stays as it is, so that it raises only if a row reaches it.

use tarn_expr::{Expr, ExprKind, evaluate_constant};
use tarn_types::Value;

use crate::Environment;
use crate::optimize::scalar::{is_false_or_null, is_true};
use crate::optimize::{Pass, Rewrite};

pub const PASS: Pass = Pass::new("fold_constants", Rewrite::Expr(apply));

fn apply(environment: &Environment, expr: &Expr) -> Option<Expr> {
    if expr.args.iter().all(|arg| arg.as_literal().is_some()) && !expr.is_volatile() {
        return Some(Expr::literal(evaluate_constant(expr, environment.context).ok()?, expr.ty.clone()));
    }
    let null_if_any_is = || expr.args.iter().any(is_null).then(|| Expr::literal(Value::Null, expr.ty.clone()));
    match expr.kind {
        ExprKind::Call(function) if function.strict => null_if_any_is(),
        ExprKind::Compare(op) if op.is_strict() => null_if_any_is(),
        ExprKind::Case => Some(fold_case(expr)),
        _ => None,
    }
}

fn is_null(expr: &Expr) -> bool {
    expr.as_literal().is_some_and(Value::is_null)
}

/// Drops the branches that are never taken.
fn fold_case(case: &Expr) -> Expr {
    let mut args = Vec::new();
    for branch in case.args.chunks(2) {
        match branch {
            [condition, _] if is_false_or_null(condition) => {}
            [condition, result] if is_true(condition) => {
                args.push(result.clone());
                break;
            }
            _ => args.extend_from_slice(branch),
        }
    }
    match args.as_slice() {
        [only] if only.ty == case.ty => only.clone(),
        [_] => case.clone(),
        _ => case.with_args(args),
    }
}
