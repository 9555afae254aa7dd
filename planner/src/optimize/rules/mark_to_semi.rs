//! Turns a mark join whose mark is filtered on into a semi or anti join.
//!
//! ```text
//! Filter NOT m
//!   Mark join m on a.k = b.k     =>     Anti join on a.k = b.k
//! ```
//!
//! `x NOT IN (…)` also rejects a row for which the test is NULL. That is no hash key, so a subquery that has no other
//! link to the outer row stays a mark join, which the engine can run with NULL-aware keys.

use std::sync::Arc;

use tarn_expr::Expr;

use crate::logical::{JoinKind, Plan};
use crate::optimize::rules::push_filters::push;
use crate::optimize::scalar::reads_any;
use crate::optimize::{Pass, Rewrite};

pub const PASS: Pass = Pass::new("mark_to_semi", Rewrite::Node(|_, plan| apply(plan)));

fn apply(plan: &Plan) -> Option<Arc<Plan>> {
    let Plan::Filter { input, conjuncts: filters } = plan else { return None };
    let Plan::Join { kind: JoinKind::Mark { column, test }, left, right, conjuncts, dependent } = input.as_ref() else {
        return None;
    };
    let mark = Expr::column(column);
    let unmarked = mark.clone().negated();
    let place = filters.iter().position(|filter| *filter == mark || *filter == unmarked)?;
    let is_semi = filters[place] == mark;
    let mut conjuncts = conjuncts.clone();
    match test {
        Some(test) if is_semi => conjuncts.extend_from_slice(test.conjuncts()),
        Some(test) => {
            let outer = left.column_ids();
            let is_linked = !conjuncts.is_empty() || right.walk().flat_map(Plan::exprs).any(|it| reads_any(it, &outer));
            if !is_linked || test.is_volatile() {
                return None;
            }
            conjuncts.push(Expr::or([test.clone(), test.clone().null_test()]));
        }
        None => {}
    }
    let kind = if is_semi { JoinKind::Semi } else { JoinKind::Anti };
    let join = Plan::Join { kind, left: Arc::clone(left), right: Arc::clone(right), conjuncts, dependent: *dependent };
    let mut others = filters.clone();
    others.remove(place);
    Some(push(&Plan::compute(Arc::new(join), vec![(column.clone(), Expr::boolean(is_semi))]), others))
}
