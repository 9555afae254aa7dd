//! Small tools for expressions that many passes use.

use rustc_hash::{FxHashMap, FxHashSet};
use tarn_expr::{Column, ColumnId, CompareOp, Expr, ExprKind, Syntax};
use tarn_types::Value;

pub(super) type ColumnSet = FxHashSet<ColumnId>;

/// What to put in the place of some columns.
pub(super) type Substitution = FxHashMap<ColumnId, Expr>;

/// Replaces each subtree for which `rule` gives a replacement, arguments first. Gives `None` if there is none.
pub(super) fn bottom_up(expr: &Expr, rule: &dyn Fn(&Expr) -> Option<Expr>) -> Option<Expr> {
    if expr.args.is_empty() {
        return None;
    }
    let mut replaced: Option<Vec<Expr>> = None;
    for (index, arg) in expr.args.iter().enumerate() {
        if let Some(new) = bottom_up(arg, rule) {
            replaced.get_or_insert_with(|| expr.args.to_vec())[index] = new;
        }
    }
    let replaced = replaced.map(|args| expr.with_args(args));
    rule(replaced.as_ref().unwrap_or(expr)).or(replaced)
}

pub(super) fn substitution(definitions: &[(Column, Expr)]) -> Substitution {
    definitions.iter().map(|(column, expr)| (column.id, expr.clone())).collect()
}

pub(super) fn substitute(expr: &Expr, substitution: &Substitution) -> Expr {
    if substitution.is_empty() {
        return expr.clone();
    }
    expr.replace(&mut |expr| substitution.get(&expr.as_column()?).cloned())
}

pub(super) fn reads_only(expr: &Expr, columns: &ColumnSet) -> bool {
    expr.columns().all(|id| columns.contains(&id))
}

pub(super) fn reads_any(expr: &Expr, columns: &ColumnSet) -> bool {
    expr.columns().any(|id| columns.contains(&id))
}

pub(super) fn is_true(expr: &Expr) -> bool {
    expr.as_literal() == Some(&Value::Bool(true))
}

/// Whether the expression is a literal that no row passes.
pub(super) fn is_false_or_null(expr: &Expr) -> bool {
    matches!(expr.as_literal(), Some(Value::Bool(false) | Value::Null))
}

/// The expression that a cast converts.
pub(super) fn cast_argument(expr: &Expr) -> Option<&Expr> {
    matches!(expr.kind, ExprKind::Call(function) if function.syntax == Syntax::Cast).then(|| &expr.args[0])
}

/// Reads a comparison with a literal as `subject op literal`, whichever way round it was written.
pub(super) fn compared_with_literal(expr: &Expr) -> Option<(&Expr, CompareOp, &Expr)> {
    let (ExprKind::Compare(op), [left, right]) = (&expr.kind, &*expr.args) else { return None };
    match (left.as_literal(), right.as_literal()) {
        (None, Some(_)) => Some((left, *op, right)),
        (Some(_), None) => Some((right, op.flip(), left)),
        _ => None,
    }
}

/// The sides of `=` or `IS NOT DISTINCT FROM`, the one that reads only `left` and the one that reads none of it.
/// Such a conjunct can be a key of a hash join.
pub(super) fn join_key<'a>(expr: &'a Expr, left: &ColumnSet) -> Option<(&'a Expr, CompareOp, &'a Expr)> {
    let (ExprKind::Compare(op @ (CompareOp::Eq | CompareOp::NotDistinct)), [a, b]) = (&expr.kind, &*expr.args) else {
        return None;
    };
    if expr.is_volatile() || a.columns().next().is_none() || b.columns().next().is_none() {
        return None;
    }
    let (a, b) = [(a, b), (b, a)].into_iter().find(|(a, b)| reads_only(a, left) && !reads_any(b, left))?;
    Some((a, *op, b))
}

/// The sides of `column = column`.
pub(super) fn equal_columns(expr: &Expr) -> Option<[ColumnId; 2]> {
    let (ExprKind::Compare(CompareOp::Eq), [a, b]) = (&expr.kind, &*expr.args) else { return None };
    Some([a.as_column()?, b.as_column()?])
}

/// Conjuncts without nested ANDs, repeats, or any that are always true.
pub(super) fn flatten(conjuncts: &[Expr]) -> Vec<Expr> {
    let mut seen = FxHashSet::default();
    let terms = conjuncts.iter().flat_map(Expr::conjuncts);
    terms.filter(|term| !is_true(term) && (seen.insert(*term) || term.is_volatile())).cloned().collect()
}
