//! The share of rows that pass a condition.

use tarn_expr::{ColumnId, CompareOp, Expr, ExprKind};
use tarn_types::{Physical, Value};

use super::{Distribution, Estimate, position};
use crate::optimize::scalar::compared_with_literal;

/// An equality on a column whose values have not been counted. Columns that are filtered on tend to have few.
const EQUALITY: f64 = 0.1;
/// An inequality with no bounds to place it in.
const INEQUALITY: f64 = 1.0 / 3.0;
/// A threshold on a computed value, as in HAVING, which is usually there to pick outliers.
const THRESHOLD: f64 = 0.05;
/// A function such as LIKE.
const FUNCTION: f64 = 0.1;
/// The least share of NULLs that a query is taken to look for.
const NULLS: f64 = 0.02;

impl Estimate {
    pub fn filtered(self, conjuncts: &[Expr]) -> Self {
        if conjuncts.is_empty() { self } else { self.narrowed(conjuncts).0 }
    }

    /// The filtered rows, and their share, which unlike a row count is not rounded up to one row.
    pub(super) fn narrowed(mut self, conjuncts: &[Expr]) -> (Self, f64) {
        let mut total = 1.0;
        for conjunct in conjuncts {
            let share = self.selectivity(conjunct);
            let restricted = self.restricted(conjunct, share);
            self = self.sampled(share);
            self.columns.extend(restricted);
            total *= share;
        }
        (self, total)
    }

    /// What is left of a column that the conjunct compares with constants.
    fn restricted(&self, conjunct: &Expr, share: f64) -> Option<(ColumnId, Distribution)> {
        let (subject, values, range) = match (&conjunct.kind, compared_with_literal(conjunct)) {
            (ExprKind::InList(values), _) => (&conjunct.args[0], Some(values.len() as f64), None),
            (_, Some((subject, CompareOp::Eq, _))) => (subject, Some(1.0), None),
            (_, Some((subject, op, value))) => (subject, None, clip(&self.distribution(subject), op, value)),
            _ => return None,
        };
        let mut column = self.distribution(subject);
        column.domain = values.unwrap_or(column.domain * share).min(column.domain).max(1.0);
        column.distinct = values.unwrap_or(column.distinct * share).min(column.distinct).max(1.0);
        column.is_measured |= values.is_some();
        column.range = range.or(column.range);
        column.null_share = 0.0;
        Some((subject.as_column()?, column))
    }

    pub(super) fn selectivity(&self, condition: &Expr) -> f64 {
        let terms = condition.args.iter().map(|term| self.selectivity(term));
        let share = match &condition.kind {
            ExprKind::Literal(value) => f64::from(*value == Value::Bool(true)),
            ExprKind::And => terms.product(),
            ExprKind::Or => 1.0 - terms.map(|share| 1.0 - share).product::<f64>(),
            ExprKind::Not => 1.0 - self.selectivity(&condition.args[0]),
            ExprKind::IsNull => self.distribution(&condition.args[0]).null_share.max(NULLS),
            ExprKind::InList(values) => one_of(&self.distribution(&condition.args[0]), values.len()),
            ExprKind::Compare(op) => match compared_with_literal(condition) {
                Some((subject, op, _)) if subject.kind == ExprKind::Case && is_ordering(op) => INEQUALITY,
                Some((subject, op, value)) => against_constant(&self.distribution(subject), op, value),
                None => between(&self.distribution(&condition.args[0]), *op, &self.distribution(&condition.args[1])),
            },
            // The operators for NOT LIKE and its kin begin with `!`.
            ExprKind::Call(function) if function.name.starts_with('!') => 1.0 - FUNCTION,
            ExprKind::Call(_) => FUNCTION,
            _ => 0.5,
        };
        share.clamp(0.0, 1.0)
    }
}

fn is_ordering(op: CompareOp) -> bool {
    matches!(op, CompareOp::Less | CompareOp::LessEq | CompareOp::Greater | CompareOp::GreaterEq)
}

fn one_of(column: &Distribution, values: usize) -> f64 {
    let exact = (values as f64 / column.distinct).min(1.0);
    let guessed = 1.0 - (1.0 - EQUALITY).powf(values as f64);
    let is_unknown = !column.is_measured && column.range.is_none();
    (1.0 - column.null_share) * if is_unknown { exact.max(guessed) } else { exact }
}

fn against_constant(column: &Distribution, op: CompareOp, value: &Expr) -> f64 {
    match (op, column.range.zip(clip(column, op, value))) {
        (CompareOp::Eq | CompareOp::NotDistinct, _) => one_of(column, 1),
        (CompareOp::NotEq | CompareOp::Distinct, _) => 1.0 - one_of(column, 1).min(0.5),
        (_, Some(((min, max), (low, high)))) => {
            let step = step(value);
            (1.0 - column.null_share) * (high - low + step) / (max - min + step).max(f64::MIN_POSITIVE)
        }
        _ if column.source.is_none() => THRESHOLD,
        _ => INEQUALITY,
    }
}

fn between(left: &Distribution, op: CompareOp, right: &Distribution) -> f64 {
    let equal = 1.0 / left.domain.max(right.domain);
    match op {
        CompareOp::Eq | CompareOp::NotDistinct => equal,
        CompareOp::NotEq | CompareOp::Distinct => 1.0 - equal.min(0.5),
        _ => INEQUALITY,
    }
}

/// The part of the column's range that passes an inequality.
fn clip(column: &Distribution, op: CompareOp, value: &Expr) -> Option<(f64, f64)> {
    let (min, max) = column.range.filter(|_| !column.is_stretch)?;
    let bound = position(value.as_literal()?, &value.ty)?;
    match op {
        CompareOp::Less => Some((min, max.min(bound - step(value)))),
        CompareOp::LessEq => Some((min, max.min(bound))),
        CompareOp::Greater => Some((min.max(bound + step(value)), max)),
        CompareOp::GreaterEq => Some((min.max(bound), max)),
        _ => None,
    }
}

/// The distance between neighbouring values.
fn step(value: &Expr) -> f64 {
    if value.ty.physical() == Physical::F64 { 0.0 } else { 1.0 }
}
