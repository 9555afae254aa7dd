//! Which expressions may raise an error, and so must not be shown rows that would not have reached them.

use std::sync::Arc;

use tarn_expr::{Expr, ExprKind, Syntax, evaluate_constant};
use tarn_types::numeric::Numeric;
use tarn_types::{Physical, Type, Value};

use crate::logical::{JoinKind, Plan};

/// Whether some row could make the expression raise. Sharper than [`Expr::can_fail`], since it looks at the arguments.
pub fn may_raise(expr: &Expr) -> bool {
    expr.walk().any(|expr| match expr.kind {
        ExprKind::Call(function) if function.can_fail => match function.syntax {
            Syntax::Cast => !is_widening(&expr.args[0].ty, &expr.ty),
            _ => !cannot_overflow(function.name, expr) && !has_valid_options(function.name, expr),
        },
        _ => false,
    })
}

/// Whether it matters which rows an expression sees, or how often.
pub fn is_pinned(expr: &Expr) -> bool {
    expr.is_volatile() || may_raise(expr)
}

/// Whether some row could make the node itself raise.
pub fn node_may_raise(plan: &Plan) -> bool {
    matches!(plan, Plan::Join { kind: JoinKind::Single, .. } | Plan::Unnest { .. })
        || plan.exprs().into_iter().any(may_raise)
}

/// The most digits before the point, for exact numbers.
fn whole_digits(ty: &Type) -> Option<u8> {
    match ty {
        Type::Int2 => Some(5),
        Type::Int4 => Some(10),
        Type::Int8 => Some(19),
        Type::Decimal { precision, scale } => Some(precision.saturating_sub(*scale)),
        _ => None,
    }
}

fn is_widening(from: &Type, to: &Type) -> bool {
    let Some(digits) = whole_digits(from) else { return false };
    let from_scale = if let Type::Decimal { scale, .. } = from { *scale } else { 0 };
    match to {
        Type::Numeric | Type::Float8 => true,
        Type::Decimal { scale, .. } => *scale >= from_scale && whole_digits(to) >= Some(digits),
        _ => whole_digits(to) > Some(digits),
    }
}

/// A `numeric` has room for 131,072 digits, which is taken to be enough for any sum, product or quotient.
fn cannot_overflow(name: &str, call: &Expr) -> bool {
    let is_safe_divisor = |divisor: &Expr| match divisor.as_literal() {
        Some(Value::Bytes(bytes)) => divisor.ty == Type::Numeric && !Numeric::decode(bytes).is_zero(),
        Some(value) => whole_digits(&call.ty).is_some() && value.as_integer().is_some_and(|value| value > 0),
        None => false,
    };
    match name {
        "+" | "-" | "*" => call.ty == Type::Numeric,
        "/" | "%" => is_safe_divisor(&call.args[1]),
        _ => false,
    }
}

/// Some functions accept any subject, and fail only for a bad pattern, length or field. If those are literals, one
/// trial settles it for all rows.
fn has_valid_options(name: &str, call: &Expr) -> bool {
    let subject = match name {
        "~~" | "!~~" | "~~*" | "!~~*" | "~" | "!~" | "~*" | "!~*" | "regexp_like" => 0,
        "substring" | "substr" | "split_part" => 0,
        "extract" | "date_part" | "date_trunc" => 1,
        _ => return false,
    };
    let trial = call.args.iter().enumerate().map(|(index, arg)| {
        if index != subject {
            return arg.as_literal().map(|_| arg.clone());
        }
        let value = match arg.ty.physical() {
            Physical::I32 => Value::I32(0),
            Physical::I64 => Value::I64(0),
            Physical::Bytes => Value::text(""),
            _ => return None,
        };
        Some(Expr::literal(value, arg.ty.clone()))
    });
    trial
        .collect::<Option<Vec<_>>>()
        .is_some_and(|args| evaluate_constant(&call.with_args(args), &Arc::default()).is_ok())
}
