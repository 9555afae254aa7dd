//! From an OR over both sides of a join, derives a weaker filter for each side. The OR itself stays.
//!
//! ```text
//! (a.x = 1 AND b.y = 2) OR (a.x = 3 AND b.y = 4)     gives     a.x IN (1, 3)     and     b.y IN (2, 4)
//! ```

use std::sync::Arc;

use tarn_expr::{Expr, ExprKind};

use crate::logical::{JoinKind, Plan};
use crate::optimize::properties::is_pinned;
use crate::optimize::rules::push_filters::push;
use crate::optimize::rules::simplify_booleans::disjunction;
use crate::optimize::scalar::{ColumnSet, is_true, reads_only};
use crate::optimize::{Pass, Rewrite};

pub const PASS: Pass = Pass::new("split_disjunctions", Rewrite::Plan(|_, plan| split(plan)));

fn split(plan: &Plan) -> Arc<Plan> {
    let Plan::Join { kind, left, right, conjuncts, .. } = plan else { return plan.map_inputs(|input| split(input)) };
    let side = |side: &Arc<Plan>, drops_unmatched: bool| {
        let columns = side.column_ids();
        let disjunctions = conjuncts.iter().filter(|conjunct| drops_unmatched && conjunct.kind == ExprKind::Or);
        let derived: Vec<Expr> = disjunctions.map(|or| implied(or, &columns)).filter(|it| !is_true(it)).collect();
        if derived.is_empty() { split(side) } else { split(&push(side, derived)) }
    };
    let left = side(left, matches!(kind, JoinKind::Inner | JoinKind::Semi));
    Plan::join(kind.clone(), left, side(right, *kind != JoinKind::Full), conjuncts.clone())
}

/// A condition on `columns` alone that is true whenever `condition` is.
fn implied(condition: &Expr, columns: &ColumnSet) -> Expr {
    let terms = condition.args.iter().map(|term| implied(term, columns));
    match condition.kind {
        ExprKind::And => Expr::and(terms.filter(|term| !is_true(term))),
        ExprKind::Or => disjunction(&terms.collect::<Vec<_>>()),
        _ if reads_only(condition, columns) && !is_pinned(condition) => condition.clone(),
        _ => Expr::boolean(true),
    }
}
