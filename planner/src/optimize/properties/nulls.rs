//! What expressions do with NULLs, and aggregates with no rows.

use tarn_expr::{AggregateCall, Context, Expr, ExprKind};
use tarn_types::Value;

use crate::optimize::scalar::ColumnSet;

/// The columns of which a NULL in any one makes the expression NULL.
pub fn strict_columns(expr: &Expr) -> ColumnSet {
    let is_strict = match &expr.kind {
        ExprKind::Column(id) => return ColumnSet::from_iter([*id]),
        ExprKind::Call(function) => function.strict,
        ExprKind::Compare(op) => op.is_strict(),
        ExprKind::InList(values) => !values.is_empty(),
        ExprKind::Not => true,
        _ => false,
    };
    if is_strict { expr.args.iter().flat_map(strict_columns).collect() } else { ColumnSet::default() }
}

/// The columns of which a NULL in any one keeps the condition from being true.
pub fn rejected_nulls(condition: &Expr) -> ColumnSet {
    match (&condition.kind, &*condition.args) {
        (ExprKind::And, terms) => terms.iter().flat_map(rejected_nulls).collect(),
        (ExprKind::Or, terms) => terms.iter().map(rejected_nulls).reduce(|a, b| &a & &b).unwrap_or_default(),
        (ExprKind::Not, [test]) if test.kind == ExprKind::IsNull => strict_columns(&test.args[0]),
        _ => strict_columns(condition),
    }
}

/// What an aggregate gives for no rows, unless that is NULL: `count`'s zero. Such an aggregate never gives NULL.
pub fn value_when_empty(call: &AggregateCall, context: &Context) -> Option<Expr> {
    let mut accumulator = (call.function.accumulator)(call, context).ok()?;
    accumulator.grow(1);
    let value: Value = accumulator.finish().ok()?.get(0);
    (!value.is_null()).then(|| Expr::literal(value, call.ty.clone()))
}
