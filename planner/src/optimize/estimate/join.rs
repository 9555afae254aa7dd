//! Estimates for joins.

use tarn_expr::{CompareOp, Expr};

use super::{Distribution, Estimate};
use crate::logical::JoinKind;

/// The least share of rows that an anti join is taken to keep: whoever asks expects some.
const UNMATCHED: f64 = 0.1;

/// An equality between the two sides of a join.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub left: &'a Expr,
    pub op: CompareOp,
    pub right: &'a Expr,
}

impl Estimate {
    pub fn of_join(kind: &JoinKind, left: &Self, right: &Self, keys: &[Key], residual: &[&Expr]) -> Self {
        let pairs: Vec<_> =
            keys.iter().map(|key| (left.distribution(key.left), right.distribution(key.right))).collect();
        let mut all = Self { rows: left.rows * right.rows, columns: left.columns.clone() };
        all.columns.extend(&right.columns);
        let passing: f64 = residual.iter().map(|conjunct| all.selectivity(conjunct)).product();
        let not_null: f64 = pairs.iter().map(|(a, b)| (1.0 - a.null_share) * (1.0 - b.null_share)).product();
        let matches = all.rows / combined_domain(&pairs) * not_null * passing;

        let matched = |own: &Self, present: f64| present.min(matches / own.rows).min(1.0);
        let present = |side: fn(&(Distribution, Distribution)) -> f64| {
            pairs.iter().map(|pair| side(pair) / shared_domain(&pair.0, &pair.1)).fold(1.0, f64::min)
        };
        let left_matched = matched(left, present(|(_, right)| right.distinct));
        let right_matched = matched(right, present(|(left, _)| left.distinct));
        let mut joined = match kind {
            JoinKind::Semi => left.clone().sampled(left_matched),
            JoinKind::Anti => left.clone().sampled((1.0 - left_matched).max(UNMATCHED)),
            JoinKind::Mark { .. } => left.clone(),
            JoinKind::Inner => left.clone().sampled(left_matched).beside(right.clone().sampled(right_matched), matches),
            JoinKind::Single => left.clone().beside(right.clone().sealed(), left.rows),
            JoinKind::Left => left.clone().beside(right.clone().sealed(), matches + left.rows * (1.0 - left_matched)),
            JoinKind::Full => all.sealed().with_rows(matches.max(left.rows).max(right.rows)),
        };
        if matches!(kind, JoinKind::Inner | JoinKind::Semi) {
            keys.iter().zip(&pairs).for_each(|(key, (left, right))| joined.equate(key, left, right));
        }
        joined
    }

    fn beside(mut self, other: Self, rows: f64) -> Self {
        self.columns.extend(other.columns);
        self.with_rows(rows)
    }

    /// Keeps the count finite even for a cross product of very many tables.
    pub fn with_rows(mut self, rows: f64) -> Self {
        self.rows = rows.clamp(1.0, 1e100);
        self
    }

    /// Leaves both columns of a key with only the values that they share.
    fn equate(&mut self, key: &Key, left: &Distribution, right: &Distribution) {
        let domain = left.domain.min(right.domain);
        let distinct =
            (left.distinct * right.distinct / shared_domain(left, right)).min(domain).min(self.rows).max(1.0);
        for id in [key.left, key.right].into_iter().filter_map(Expr::as_column) {
            if let Some(column) = self.columns.get_mut(&id) {
                (column.domain, column.distinct, column.null_share) = (domain, distinct, 0.0);
            }
        }
    }
}

/// How many values the two sides of a key draw on together.
pub fn shared_domain(a: &Distribution, b: &Distribution) -> f64 {
    let (small, large) = if a.domain <= b.domain { (a, b) } else { (b, a) };
    let spans_more =
        large.range.zip(small.range).is_some_and(|(large, small)| large.1 - large.0 > 1.1 * (small.1 - small.0));
    // A bound that is only a big table's row count says nothing against its column being a foreign key of the small one.
    let is_foreign_key =
        !large.is_measured && !spans_more && small.source.is_some_and(|it| small.domain >= it.rows / 2.0);
    if is_foreign_key { small.domain } else { large.domain }
}

/// How many values a key of several columns draws on. Columns that join the same two tables are taken to be a key of
/// the smaller table, and so to have no more combinations than it has rows.
fn combined_domain(pairs: &[(Distribution, Distribution)]) -> f64 {
    let sources = |(left, right): &(Distribution, Distribution)| left.source.zip(right.source);
    let mut combined = 1.0;
    for (index, pair) in pairs.iter().enumerate() {
        let Some((left, right)) = sources(pair) else {
            combined *= shared_domain(&pair.0, &pair.1);
            continue;
        };
        let is_sibling = |other: &&(Distribution, Distribution)| sources(other) == Some((left, right));
        if pairs[..index].iter().find(is_sibling).is_none() {
            let domains = pairs.iter().filter(is_sibling).map(|(left, right)| shared_domain(left, right));
            let largest = domains.clone().fold(1.0, f64::max);
            combined *= domains.product::<f64>().min(left.rows.min(right.rows)).max(largest);
        }
    }
    combined
}
