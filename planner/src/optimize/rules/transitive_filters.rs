//! Copies comparisons with constants across a join's equalities: `a.k = b.k AND a.k < 10` gives `b.k < 10`.

use std::sync::Arc;

use tarn_expr::{Expr, ExprKind};

use crate::logical::{JoinKind, Plan};
use crate::optimize::rules::push_filters::push;
use crate::optimize::scalar::{compared_with_literal, equal_columns, flatten};
use crate::optimize::{Pass, Rewrite};

pub const PASS: Pass = Pass::new("transitive_filters", Rewrite::Plan(|_, plan| spread(plan)));

fn spread(plan: &Plan) -> Arc<Plan> {
    let Plan::Join { kind, left, right, conjuncts, .. } = plan else { return plan.map_inputs(|input| spread(input)) };
    let (left_facts, right_facts) = (facts(left), facts(right));
    let side = |side: &Arc<Plan>, known: &[Expr], across: &[Expr], drops_unmatched: bool| {
        let mut derived = if drops_unmatched { carried(across, conjuncts) } else { Vec::new() };
        let columns = side.column_ids();
        derived.retain(|fact| !known.contains(fact) && fact.columns().all(|id| columns.contains(&id)));
        if derived.is_empty() { spread(side) } else { spread(&push(side, derived)) }
    };
    let left = side(left, &left_facts, &right_facts, matches!(kind, JoinKind::Inner | JoinKind::Semi));
    let right = side(right, &right_facts, &left_facts, *kind != JoinKind::Full);
    Plan::join(kind.clone(), left, right, conjuncts.clone())
}

/// Comparisons of a column with constants that are true for all of a plan's rows. The column is the first argument.
fn facts(plan: &Plan) -> Vec<Expr> {
    let own = |conjuncts: &[Expr]| conjuncts.iter().filter(|conjunct| is_fact(conjunct)).cloned().collect::<Vec<_>>();
    match plan {
        Plan::Scan { filters, .. } => own(filters),
        Plan::Filter { input, conjuncts } => [facts(input), own(conjuncts)].concat(),
        Plan::Compute { input, .. } | Plan::Sort { input, .. } | Plan::Limit { input, .. } => facts(input),
        Plan::Aggregate { input, keys, .. } => {
            let below = facts(input);
            keys.iter().flat_map(|(column, key)| restate(&below, key, &Expr::column(column))).collect()
        }
        Plan::Join { kind: JoinKind::Inner, left, right, conjuncts, .. } => {
            let known = [facts(left), facts(right)].concat();
            flatten(&[carried(&known, conjuncts), known].concat())
        }
        Plan::Join { kind, left, .. } if *kind != JoinKind::Full => facts(left),
        _ => Vec::new(),
    }
}

fn is_fact(conjunct: &Expr) -> bool {
    (matches!(conjunct.kind, ExprKind::InList(_)) || compared_with_literal(conjunct).is_some())
        && conjunct.args[0].as_column().is_some()
}

/// What `facts` say about the columns that `conjuncts` equate with theirs.
fn carried(facts: &[Expr], conjuncts: &[Expr]) -> Vec<Expr> {
    let equalities = conjuncts.iter().filter(|conjunct| equal_columns(conjunct).is_some());
    let directions = equalities.flat_map(|it| [(&it.args[0], &it.args[1]), (&it.args[1], &it.args[0])]);
    directions.flat_map(|(from, to)| restate(facts, from, to)).collect()
}

/// The facts about one column, as facts about another, if their constants suit that column's layout.
fn restate(facts: &[Expr], from: &Expr, to: &Expr) -> Vec<Expr> {
    let about = facts.iter().filter(|fact| fact.args[0] == *from && from.ty.physical() == to.ty.physical());
    about.map(|fact| fact.with_args(std::iter::once(to).chain(&fact.args[1..]).cloned())).collect()
}
