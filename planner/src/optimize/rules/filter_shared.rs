//! Filters a shared subplan by what all its readers ask of a column.
//!
//! ```text
//! With s = totals                        With s = totals where year = 2001 OR year = 2002
//!   Join                                   Join
//!     Shared s where year = 2001    =>       Shared s where year = 2001
//!     Shared s where year = 2002             Shared s where year = 2002
//! ```
//!
//! A column at a time, since a condition on several could pass no aggregate that computes one of them.

use std::sync::Arc;

use tarn_expr::{Column, Expr};

use crate::logical::{Plan, SharedId};
use crate::optimize::properties::is_pinned;
use crate::optimize::rules::push_filters::push;
use crate::optimize::scalar::substitute;
use crate::optimize::{Pass, Rewrite};

pub const PASS: Pass = Pass::new("filter_shared", Rewrite::Node(|_, plan| apply(plan)));

fn apply(plan: &Plan) -> Option<Arc<Plan>> {
    let Plan::With { id, definition, body } = plan else { return None };
    let filters: Vec<Vec<Expr>> = body.walk().filter_map(|node| reader_filter(node, *id)).collect();
    let readers = body.walk().filter(|node| matches!(node, Plan::Shared { id: read, .. } if read == id)).count();
    if readers == 0 || filters.len() < readers || definition.walk().flat_map(Plan::exprs).any(Expr::is_volatile) {
        return None;
    }
    let asked_of = |column: &Column| {
        let is_about = |it: &&Expr| it.columns().next().is_some() && it.columns().all(|id| id == column.id);
        let mut choices = Vec::new();
        for filter in &filters {
            let terms: Vec<Expr> = filter.iter().filter(is_about).cloned().collect();
            let choice = (!terms.is_empty()).then(|| Expr::and(terms))?;
            choices.extend((!choices.contains(&choice)).then_some(choice));
        }
        Some(Expr::or(choices))
    };
    let conjuncts: Vec<Expr> = definition.columns().into_iter().filter_map(asked_of).collect();
    (!conjuncts.is_empty())
        .then(|| Arc::new(Plan::With { id: *id, definition: push(definition, conjuncts), body: Arc::clone(body) }))
}

/// The conjuncts of a filter on the subplan, in terms of its definition's columns.
fn reader_filter(plan: &Plan, id: SharedId) -> Option<Vec<Expr>> {
    let Plan::Filter { input, conjuncts } = plan else { return None };
    let Plan::Shared { id: read, columns } = input.as_ref() else { return None };
    let source =
        |(column, source): &(Column, _)| (column.id, Expr::column(&Column { id: *source, ty: column.ty.clone() }));
    let sources = columns.iter().map(source).collect();
    (*read == id).then(|| conjuncts.iter().filter(|it| !is_pinned(it)).map(|it| substitute(it, &sources)).collect())
}
