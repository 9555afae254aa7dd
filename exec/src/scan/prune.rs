//! Decides from bounds alone that no row can pass a filter.

use std::cmp::Ordering;

use tarn_expr::{ColumnId, CompareOp, Expr, ExprKind};
use tarn_types::{Bounds, Value, key};

/// `column op value`, whichever way round it was written, if the type compares as its bounds do.
pub fn comparison(expr: &Expr) -> Option<(ColumnId, CompareOp, &Value)> {
    let (ExprKind::Compare(op), [left, right]) = (&expr.kind, &expr.args[..]) else { return None };
    let (column, op, value) = match left.as_column() {
        Some(column) => (column, *op, right.as_literal()?),
        None => (right.as_column()?, op.flip(), left.as_literal()?),
    };
    (key::has_physical_order(&left.ty) && !value.is_null()).then_some((column, op, value))
}

/// False only if `expr` is true for no row whose columns are within `bounds`.
pub fn may_pass(expr: &Expr, bounds: &dyn Fn(ColumnId) -> Bounds) -> bool {
    if let Some((column, op, value)) = comparison(expr) {
        return may_compare(&bounds(column), op, value);
    }
    let bounds_of_argument = |expr: &Expr| expr.args[0].as_column().map_or(Bounds::UNKNOWN, bounds);
    match &expr.kind {
        ExprKind::And => expr.args.iter().all(|term| may_pass(term, bounds)),
        ExprKind::Or => expr.args.iter().any(|term| may_pass(term, bounds)),
        ExprKind::IsNull => bounds_of_argument(expr).may_have_nulls,
        ExprKind::Not if expr.args[0].kind == ExprKind::IsNull => bounds_of_argument(&expr.args[0]).may_have_values,
        ExprKind::InList(values) if key::has_physical_order(&expr.args[0].ty) => {
            let bounds = bounds_of_argument(expr);
            values.iter().any(|value| may_compare(&bounds, CompareOp::Eq, value))
        }
        ExprKind::Column(column) => may_compare(&bounds(*column), CompareOp::Eq, &Value::Bool(true)),
        _ => true,
    }
}

/// Whether narrow enough bounds would rule out most rows that fail `expr`.
pub fn can_skip(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::And | ExprKind::Or => expr.args.iter().all(can_skip),
        ExprKind::InList(_) => expr.args[0].as_column().is_some() && key::has_physical_order(&expr.args[0].ty),
        _ => comparison(expr).is_some_and(|(_, op, _)| !matches!(op, CompareOp::NotEq | CompareOp::Distinct)),
    }
}

pub fn may_compare(bounds: &Bounds, op: CompareOp, value: &Value) -> bool {
    // A bound that is unknown could be as far out as any.
    let min = bounds.min.as_ref().and_then(|min| min.compare(value)).unwrap_or(Ordering::Less);
    let max = bounds.max.as_ref().and_then(|max| max.compare(value)).unwrap_or(Ordering::Greater);
    let some_value_may = match op {
        CompareOp::Eq | CompareOp::NotDistinct => min.is_le() && max.is_ge(),
        CompareOp::NotEq | CompareOp::Distinct => min.is_ne() || max.is_ne(),
        CompareOp::Less => min.is_lt(),
        CompareOp::LessEq => min.is_le(),
        CompareOp::Greater => max.is_gt(),
        CompareOp::GreaterEq => max.is_ge(),
    };
    (bounds.may_have_values && some_value_may) || (op == CompareOp::Distinct && bounds.may_have_nulls)
}

#[cfg(test)]
mod tests {
    use tarn_expr::Column;
    use tarn_types::Type;

    use super::*;

    #[test]
    fn a_comparison_is_ruled_out_exactly_when_no_value_in_the_bounds_passes() {
        use CompareOp::*;
        let column = Expr::column(&Column { id: ColumnId(0), ty: Type::Int4 });
        type Test = fn(&i32, &i32) -> bool;
        let tests: [(CompareOp, Test); 6] = [
            (Eq, i32::eq),
            (NotEq, i32::ne),
            (Less, i32::lt),
            (LessEq, i32::le),
            (Greater, i32::gt),
            (GreaterEq, i32::ge),
        ];
        for (op, test) in tests {
            for (max, value) in (1..3).flat_map(|max| (0..4).map(move |value| (max, value))) {
                let bounds = |_| Bounds { min: Some(Value::I32(1)), max: Some(Value::I32(max)), ..Bounds::UNKNOWN };
                let literal = Expr::literal(Value::I32(value), Type::Int4);
                let expected = (1..=max).any(|row| test(&row, &value));
                assert_eq!(may_pass(&Expr::compare(op, column.clone(), literal.clone()), &bounds), expected);
                assert_eq!(may_pass(&Expr::compare(op.flip(), literal, column.clone()), &bounds), expected);
            }
        }
    }
}
