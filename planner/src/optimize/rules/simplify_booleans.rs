//! Brings conditions into the forms that later passes and scans understand. Every step holds in three-valued logic.
//!
//! ```text
//! NOT (a < 1 OR b)            =>   a >= 1 AND NOT b
//! 1 < a AND true              =>   a > 1
//! (p AND q) OR (p AND r)      =>   p AND (q OR r)
//! a = 1 OR a = 2              =>   a IN (1, 2)
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use tarn_expr::{CompareOp, Expr, ExprKind};
use tarn_types::{Type, Value};

use crate::optimize::properties::is_pinned;
use crate::optimize::scalar::{compared_with_literal, flatten, is_true};
use crate::optimize::{Pass, Rewrite};

pub const PASS: Pass = Pass::new("simplify_booleans", Rewrite::Expr(|_, expr| apply(expr)));

fn apply(expr: &Expr) -> Option<Expr> {
    match expr.kind {
        ExprKind::Not => Some(negate(&expr.args[0])),
        ExprKind::And => Some(conjunction(&expr.args)),
        ExprKind::Or => Some(disjunction(&expr.args)),
        _ => compared_with_literal(expr).map(|(subject, op, value)| Expr::compare(op, subject.clone(), value.clone())),
    }
}

fn negate(expr: &Expr) -> Expr {
    let negated_terms = || expr.args.iter().map(negate).collect::<Vec<_>>();
    match expr.kind {
        ExprKind::Not => expr.args[0].clone(),
        ExprKind::Literal(Value::Bool(value)) => Expr::boolean(!value),
        ExprKind::Compare(op) => Expr::new(ExprKind::Compare(op.negate()), expr.args.clone(), Type::Bool),
        ExprKind::And => disjunction(&negated_terms()),
        ExprKind::Or => conjunction(&negated_terms()),
        _ => expr.clone().negated(),
    }
}

fn is_false(expr: &Expr) -> bool {
    expr.as_literal() == Some(&Value::Bool(false))
}

fn conjunction(terms: &[Expr]) -> Expr {
    if terms.iter().any(is_false) { Expr::boolean(false) } else { Expr::and(flatten(terms)) }
}

/// The simplest form of the OR of simplified terms.
pub fn disjunction(terms: &[Expr]) -> Expr {
    if terms.iter().any(is_true) {
        return Expr::boolean(true);
    }
    let mut seen = FxHashSet::default();
    let flat =
        terms.iter().flat_map(|term| if term.kind == ExprKind::Or { &term.args } else { std::slice::from_ref(term) });
    let terms: Vec<&Expr> = flat.filter(|term| !is_false(term) && (seen.insert(*term) || term.is_volatile())).collect();
    factor(&terms).unwrap_or_else(|| merge_equalities(&terms))
}

/// Takes out the conjuncts that all terms have. One that may raise comes out only if nothing precedes it.
fn factor(terms: &[&Expr]) -> Option<Expr> {
    let [first, others @ ..] = terms else { return None };
    if others.is_empty() {
        return None;
    }
    let mut common = Vec::new();
    for (index, conjunct) in first.conjuncts().iter().enumerate() {
        let is_common = others.iter().all(|other| other.conjuncts().contains(conjunct));
        if is_common && !conjunct.is_volatile() && (index == common.len() || !is_pinned(conjunct)) {
            common.push(conjunct.clone());
        }
    }
    if common.is_empty() {
        return None;
    }
    let rest = |term: &&Expr| Expr::and(term.conjuncts().iter().filter(|it| !common.contains(it)).cloned());
    let remainder = disjunction(&terms.iter().map(rest).collect::<Vec<_>>());
    common.push(remainder);
    Some(conjunction(&common))
}

/// Gathers the values that each expression is tested for into one list, at the place of its first test.
fn merge_equalities(terms: &[&Expr]) -> Expr {
    let mut lists: FxHashMap<&Expr, (usize, Vec<Value>)> = FxHashMap::default();
    let mut merged = Vec::new();
    for &term in terms {
        let Some((subject, values)) = tested_values(term) else {
            merged.push(term.clone());
            continue;
        };
        let (place, list) = lists.entry(subject).or_insert((merged.len(), Vec::new()));
        if *place == merged.len() {
            merged.push(term.clone());
        }
        list.extend_from_slice(values);
    }
    for (subject, (place, values)) in lists {
        if values.len() > 1 {
            merged[place] = Expr::new(ExprKind::InList(values.into()), [subject.clone()], Type::Bool);
        }
    }
    Expr::or(merged)
}

fn tested_values(term: &Expr) -> Option<(&Expr, &[Value])> {
    let (subject, values) = match (&term.kind, compared_with_literal(term)) {
        (ExprKind::InList(values), _) => (&term.args[0], &**values),
        // A list's values have the subject's layout, which a wider decimal literal may not.
        (_, Some((subject, CompareOp::Eq, value))) if subject.ty.physical() == value.ty.physical() => {
            (subject, std::slice::from_ref(value.as_literal()?))
        }
        _ => return None,
    };
    (!subject.is_volatile()).then_some((subject, values))
}
