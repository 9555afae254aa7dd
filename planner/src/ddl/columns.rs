//! The columns of a table that is made from a query.

use rustc_hash::FxHashSet;
use tarn_expr::{Expr, ExprKind, Syntax};
use tarn_types::{Field, Type};

use crate::logical::{Plan, Query};

/// A decimal keeps its scale. It keeps its precision only if someone declared that: the precision of `1.5` or of
/// `a + b` only bounds these values, and must not bound those that are inserted later.
pub fn table_fields(query: &Query) -> Vec<Field> {
    let mut inferred = FxHashSet::default();
    let nodes: Vec<_> = query.plan.walk().collect();
    for node in nodes.into_iter().rev() {
        let is_inferred = |expr: &Expr| expr.as_column().map_or_else(|| !is_cast(expr), |id| inferred.contains(&id));
        let columns: Vec<_> = match node {
            Plan::Scan { .. } => Vec::new(),
            Plan::Compute { exprs, .. } => exprs.iter().filter(|(_, expr)| is_inferred(expr)).map(|it| &it.0).collect(),
            Plan::Aggregate { keys, .. } => {
                let is_declared = |id| keys.iter().any(|(key, expr)| key.id == id && !is_inferred(expr));
                node.defined().into_iter().filter(|column| !is_declared(column.id)).collect()
            }
            Plan::Shared { columns, .. } => {
                columns.iter().filter(|(_, id)| inferred.contains(id)).map(|it| &it.0).collect()
            }
            _ => node.defined(),
        };
        inferred.extend(columns.into_iter().map(|column| column.id));
    }
    let fields = query.output.iter().map(|(name, column)| match column.ty {
        Type::Decimal { scale, .. } if inferred.contains(&column.id) => {
            Field::new(name, Type::Decimal { precision: Type::MAX_PRECISION, scale })
        }
        _ => Field::new(name, column.ty.clone()),
    });
    fields.collect()
}

/// A cast of a literal is already folded, and shows only in a precision that the value does not need.
fn is_cast(expr: &Expr) -> bool {
    match (&expr.kind, &expr.ty) {
        (ExprKind::Call(function), _) => function.syntax == Syntax::Cast,
        (ExprKind::Literal(value), &Type::Decimal { precision, scale }) => {
            let digits = value.as_integer().and_then(|value| value.unsigned_abs().checked_ilog10()).unwrap_or(0) + 1;
            u32::from(precision) > digits.max(u32::from(scale) + 1)
        }
        _ => false,
    }
}
