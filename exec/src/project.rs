//! The operators that evaluate expressions, and the layouts of the batches between operators.

use std::sync::Arc;

use tarn_expr::{Column, ColumnId, Evaluator, Expr, ExprKind, Predicate};
use tarn_types::{Batch, Result};

use crate::compact::Compactor;
use crate::pipeline::{Downstream, map};
use crate::query::Query;

/// The distinct columns that `exprs` refer to, in order of appearance.
pub fn inputs<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<Column> {
    let mut columns: Vec<Column> = Vec::new();
    for expr in exprs.into_iter().flat_map(Expr::walk) {
        if let ExprKind::Column(id) = expr.kind
            && !columns.iter().any(|column| column.id == id)
        {
            columns.push(Column { id, ty: expr.ty.clone() });
        }
    }
    columns
}

pub fn ids(columns: &[Column]) -> Vec<ColumnId> {
    columns.iter().map(|column| column.id).collect()
}

pub fn references(columns: &[Column]) -> Vec<Expr> {
    columns.iter().map(Expr::column).collect()
}

/// The position of `item` in `items`, to which it is added if it is new.
pub fn intern<T: PartialEq + Clone>(items: &mut Vec<T>, item: &T) -> usize {
    items.iter().position(|other| other == item).unwrap_or_else(|| {
        items.push(item.clone());
        items.len() - 1
    })
}

/// Whether so many of `len` rows are active that it is cheaper to carry the others along than to drop them.
pub fn is_dense(active: usize, len: usize) -> bool {
    active * 8 >= len * 7
}

/// Puts an operator in front of `downstream` that computes `exprs` from batches of `layout`.
pub fn project(query: &Query, layout: &[Column], exprs: Vec<Expr>, downstream: &Downstream) -> Downstream {
    let layout = ids(layout);
    if exprs.iter().map(Expr::as_column).eq(layout.iter().copied().map(Some)) {
        return downstream.clone();
    }
    let context = Arc::clone(&query.context);
    let only_columns = exprs.iter().all(|expr| expr.as_column().is_some());
    downstream.behind(move || {
        let mut evaluators: Vec<Evaluator> = exprs.iter().map(|expr| Evaluator::new(expr, &layout, &context)).collect();
        map(move |batch| {
            let batch = if only_columns || is_dense(batch.rows(), batch.len) { batch } else { batch.compact() };
            let columns =
                evaluators.iter_mut().map(|evaluator| evaluator.evaluate_in_place(&batch)).collect::<Result<_>>()?;
            Ok(Batch { columns, ..batch })
        })
    })
}

/// Puts operators in front of `downstream` that keep the `wanted` columns of the rows that pass `conjuncts`.
/// Gives the layout that they expect.
pub fn filter(
    query: &Query,
    conjuncts: &[Expr],
    wanted: &[Column],
    downstream: &Downstream,
) -> (Vec<Column>, Downstream) {
    let layout = inputs(references(wanted).iter().chain(conjuncts));
    let (conjuncts, ids, context) = (conjuncts.to_vec(), ids(&layout), Arc::clone(&query.context));
    let filtered =
        project(query, &layout, references(wanted), &downstream.behind(Compactor::boxed)).behind(move || {
            let mut predicate = Predicate::new(&conjuncts, &ids, &context);
            map(move |mut batch| predicate.filter(&mut batch).map(|()| batch))
        });
    (layout, filtered)
}
