//! Where the columns of a result come from, which clients use to find their constraints and to edit rows.

use rustc_hash::FxHashMap;
use tarn_expr::{ColumnId, Expr, ExprKind, Syntax};
use tarn_types::Type;

use crate::logical::{Plan, Query};

/// What a client is told about a column of a result, beyond its name and type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The OID of the table or view whose column it is, or 0.
    pub relation: u32,
    /// Its position there, from 1, or 0.
    pub number: i16,
    /// The type's modifiers, or -1 unless they were declared.
    pub typmod: i32,
}

impl Origin {
    /// For a value that no relation holds.
    pub fn of_type(ty: &Type) -> Self {
        Self { relation: 0, number: 0, typmod: ty.typmod() }
    }
}

/// How a node defines a column that it does not compute from many rows.
enum Definition<'a> {
    Copy(ColumnId),
    Expr(&'a Expr),
}

impl Query {
    /// The origin of each of the output's columns.
    pub fn origins(&self) -> Vec<Origin> {
        let mut definitions = FxHashMap::default();
        for node in self.plan.walk() {
            match node {
                Plan::Compute { exprs, .. }
                | Plan::Aggregate { keys: exprs, .. }
                | Plan::GroupingSets { keys: exprs, .. } => definitions.extend(exprs.iter().map(|(column, expr)| {
                    (column.id, expr.as_column().map_or(Definition::Expr(expr), Definition::Copy))
                })),
                Plan::Shared { columns, .. } => {
                    definitions.extend(columns.iter().map(|(column, source)| (column.id, Definition::Copy(*source))));
                }
                _ => {}
            }
        }
        let origin = |mut id, ty: &Type| loop {
            match (self.columns.origin(id), definitions.get(&id)) {
                (Some(origin), _) => return origin,
                (None, Some(Definition::Copy(source))) => id = *source,
                (None, Some(Definition::Expr(expr))) if declares_type(expr) => return Origin::of_type(ty),
                // Tarn tracks the digits of sums and products, which PostgreSQL reports as plain `numeric`.
                _ if matches!(ty, Type::Decimal { .. }) => return Origin::of_type(&Type::Numeric),
                _ => return Origin::of_type(ty),
            }
        };
        self.output.iter().map(|(_, column)| origin(column.id, &column.ty)).collect()
    }
}

/// Whether an expression is a cast, or what a cast made of a constant: one with more digits than its value needs.
fn declares_type(expr: &Expr) -> bool {
    match (&expr.kind, &expr.ty) {
        (ExprKind::Call(function), _) => function.syntax == Syntax::Cast,
        (ExprKind::Literal(value), Type::Decimal { precision, scale }) => {
            let digits = value.as_integer().map(|unscaled| unscaled.unsigned_abs().checked_ilog10().unwrap_or(0) + 1);
            digits.is_none_or(|digits| u32::from(*precision) > digits.max(u32::from(*scale) + 1))
        }
        _ => false,
    }
}
