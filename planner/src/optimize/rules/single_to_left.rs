//! Drops a scalar subquery's check for a second row where there can be none, so that the join can be reordered.
//!
//! It becomes a left join if the right side is unique on the keys, and an inner join if it always has one row.

use std::sync::Arc;

use tarn_expr::Expr;

use crate::logical::{JoinKind, Plan};
use crate::optimize::properties::{has_one_row, is_unique};
use crate::optimize::scalar::join_key;
use crate::optimize::{Pass, Rewrite};

pub const PASS: Pass = Pass::new("single_to_left", Rewrite::Node(|_, plan| apply(plan)));

fn apply(plan: &Plan) -> Option<Arc<Plan>> {
    let Plan::Join { kind: JoinKind::Single, left, right, conjuncts, dependent } = plan else { return None };
    let left_columns = left.column_ids();
    let keys = conjuncts.iter().filter_map(|conjunct| join_key(conjunct, &left_columns));
    let kind = if conjuncts.is_empty() && has_one_row(right) {
        JoinKind::Inner
    } else if is_unique(right, &keys.map(|(_, _, key)| key).filter_map(Expr::as_column).collect()) {
        JoinKind::Left
    } else {
        return None;
    };
    let (left, right) = (Arc::clone(left), Arc::clone(right));
    Some(Arc::new(Plan::Join { kind, left, right, conjuncts: conjuncts.clone(), dependent: *dependent }))
}
