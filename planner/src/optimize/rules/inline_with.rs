//! Puts a shared subplan that has only one reader in that reader's place, where filters can reach it, and drops one
//! that has none.
//!
//! Does not apply to a volatile definition, which a reader in a subquery would compute once per outer value.

use std::sync::Arc;

use tarn_expr::{Column, Expr};

use crate::logical::Plan;
use crate::optimize::{Optimizer, Pass, Rewrite, bottom_up};

pub const PASS: Pass = Pass::new("inline_with", Rewrite::Node(apply));

fn apply(_: &mut Optimizer, plan: &Plan) -> Option<Arc<Plan>> {
    let Plan::With { id, definition, body } = plan else { return None };
    let readers = body.walk().filter(|node| matches!(node, Plan::Shared { id: read, .. } if read == id)).count();
    if readers > 1 || definition.walk().flat_map(Plan::exprs).any(Expr::is_volatile) {
        return None;
    }
    Some(bottom_up(body, &mut |node| match node {
        Plan::Shared { id: read, columns } if read == id => {
            let renames = columns
                .iter()
                .map(|(column, source)| (column.clone(), Expr::column(&Column { id: *source, ty: column.ty.clone() })));
            Some(Plan::compute(Arc::clone(definition), renames.collect()))
        }
        _ => None,
    }))
}
