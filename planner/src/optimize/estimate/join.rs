//! Estimates for joins.

use tarn_expr::{CompareOp, Expr, ExprKind};

use super::{Distribution, Estimate};
use crate::logical::JoinKind;

/// The least share of rows that an anti join is taken to keep: whoever asks expects some.
const UNMATCHED: f64 = 0.1;
/// The share of a range below which it is a mere stretch.
const NARROW: f64 = 0.25;

/// A comparison between the two sides of a join.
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
        all.columns.extend(right.columns.clone());
        let passing = all.residual_selectivity(residual);
        let not_null: f64 = pairs.iter().map(|(a, b)| (1.0 - a.null_share) * (1.0 - b.null_share)).product();
        let matches = all.rows / combined_domain(&pairs, left.rows.max(right.rows)) * not_null * passing;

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
            JoinKind::Left => {
                let padded = left.rows * (1.0 - left_matched);
                left.clone().beside(right.clone().sealed().padded(padded / (matches + padded)), matches + padded)
            }
            JoinKind::Full => all.sealed().with_rows(matches.max(left.rows).max(right.rows)),
        };
        if matches!(kind, JoinKind::Inner | JoinKind::Semi) {
            keys.iter().zip(&pairs).for_each(|(key, (left, right))| joined.equate(key, left, right));
        }
        joined
    }

    /// Two conjuncts that put a value between two columns pass as much of its range as those are apart.
    fn residual_selectivity(&self, residual: &[&Expr]) -> f64 {
        fn ordered(conjunct: &Expr) -> Option<(&Expr, &Expr)> {
            match conjunct.kind {
                ExprKind::Compare(CompareOp::Less | CompareOp::LessEq) => Some((&conjunct.args[0], &conjunct.args[1])),
                ExprKind::Compare(CompareOp::Greater | CompareOp::GreaterEq) => {
                    Some((&conjunct.args[1], &conjunct.args[0]))
                }
                _ => None,
            }
        }
        let band = |(first, second): (usize, usize)| {
            let ((low, value), (same, high)) = (ordered(residual[first])?, ordered(residual[second])?);
            let [low, value, high] =
                (value == same).then(|| [low, value, high].map(|it| self.distribution(it).range))?;
            let (low, value, high) = (low?, value?, high?);
            let length = ((high.0 - low.0) + (high.1 - low.1)) / 2.0;
            let span = value.1.max(high.1) - value.0.min(low.0);
            (length > 0.0).then_some(([first, second], (length / span).min(1.0)))
        };
        let pairs = (0..residual.len()).flat_map(|first| (0..residual.len()).map(move |second| (first, second)));
        let (used, share) = pairs.take(64).find_map(band).unwrap_or(([usize::MAX; 2], 1.0));
        let others = residual.iter().enumerate().filter(|(index, _)| !used.contains(index));
        // What an OR of ANDs asks of either side alone has been asked of it already.
        let is_split = |it: &Expr| it.kind == ExprKind::Or && it.args.iter().all(|term| term.kind == ExprKind::And);
        others.map(|(_, it)| self.selectivity(it).powf(if is_split(it) { 0.4 } else { 1.0 })).product::<f64>() * share
    }

    /// With NULLs in a further `share` of the rows.
    fn padded(mut self, share: f64) -> Self {
        self.columns.values_mut().for_each(|column| column.null_share += (1.0 - column.null_share) * share.max(0.0));
        self
    }

    /// A key that meets only a stretch of its range, as a calendar's does, takes a stretch of its table with it.
    /// Columns with many values, such as the week, are taken to go in step with it.
    fn keep_stretch(&mut self, key: &Distribution, other: &Distribution) {
        const MANY_VALUES: f64 = 100.0;
        let Some(share) = share_in_overlap(key, other).filter(|&share| share < NARROW && key.source.is_some()) else {
            return;
        };
        for column in self.columns.values_mut().filter(|it| it.source == key.source && it.domain > MANY_VALUES) {
            column.domain = (column.domain * share).max(1.0);
            (column.distinct, column.is_stretch, column.sampled) = (column.distinct.min(column.domain), true, None);
        }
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
        self.keep_stretch(left, right);
        self.keep_stretch(right, left);
        let range = overlap(left, right).or(left.range).or(right.range);
        let distinct =
            (left.distinct * right.distinct / shared_domain(left, right)).min(domain).min(self.rows).max(1.0);
        for id in [key.left, key.right].into_iter().filter_map(Expr::as_column) {
            if let Some(column) = self.columns.get_mut(&id) {
                (column.domain, column.distinct, column.null_share) = (domain, distinct, 0.0);
                (column.range, column.sampled, column.is_stretch) = (range, None, left.is_stretch && right.is_stretch);
            }
        }
    }
}

/// How many values the two sides of a key draw on together: one in so many pairs of their values match.
pub fn shared_domain(a: &Distribution, b: &Distribution) -> f64 {
    let guess = domain_in_overlap(a, b).unwrap_or_else(|| larger_domain(a, b));
    match (&a.sampled, &b.sampled) {
        (Some(a), Some(b)) => 1.0 / a.chance_of_match(b, 1.0 / guess),
        _ => guess,
    }
}

fn overlap(a: &Distribution, b: &Distribution) -> Option<(f64, f64)> {
    a.range.zip(b.range).map(|(a, b)| (a.0.max(b.0), a.1.min(b.1))).filter(|(low, high)| low <= high)
}

/// The share of a column's values that lie in the range of another, if it fills its own range.
fn share_in_overlap(column: &Distribution, other: &Distribution) -> Option<f64> {
    /// A range with fewer of its values than this in use may be stretched by outliers.
    const LEAST_DENSITY: f64 = 0.125;
    let width = |(low, high): (f64, f64)| high - low + 1.0;
    let own = other.range.and(column.range).map(width).filter(|&own| column.domain >= own * LEAST_DENSITY)?;
    (!column.is_stretch && !other.is_stretch).then(|| (overlap(column, other).map_or(1.0, width) / own).min(1.0))
}

/// For keys such as dates, of which one side may span centuries and the other a few years.
fn domain_in_overlap(a: &Distribution, b: &Distribution) -> Option<f64> {
    let (a_share, b_share) = (share_in_overlap(a, b), share_in_overlap(b, a));
    // Whoever picks a few days from a calendar picks them where there is data.
    for (picked, share, data) in [(a, a_share, b), (b, b_share, a)] {
        let is_within = data.is_stretch || share.is_some_and(|share| share < NARROW);
        if is_within && picked.distinct <= data.domain && picked.domain > data.domain {
            return Some(data.domain);
        }
    }
    let (a_share, b_share) = (a_share?, b_share?);
    Some((a.domain * a_share).max(b.domain * b_share).max(1.0) / (a_share * b_share))
}

fn larger_domain(a: &Distribution, b: &Distribution) -> f64 {
    let (small, large) = if a.domain <= b.domain { (a, b) } else { (b, a) };
    let spans_more =
        large.range.zip(small.range).is_some_and(|(large, small)| large.1 - large.0 > 1.1 * (small.1 - small.0));
    // A bound that is only a big table's row count says nothing against its column being a foreign key of the small one.
    let is_foreign_key =
        !large.is_measured && !spans_more && small.source.is_some_and(|it| small.domain >= it.rows / 2.0);
    if is_foreign_key { small.domain } else { large.domain }
}

/// How many values a key of several columns draws on. Columns that join the same two tables are taken to be a key of
/// the smaller table, and so to have no more combinations than it has rows, unless it lacks values that the larger has.
/// Nor are there more than the `rows` of the larger side or table.
fn combined_domain(pairs: &[(Distribution, Distribution)], rows: f64) -> f64 {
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
            let lacks_values = pairs.iter().filter(is_sibling).any(|(a, b)| {
                let (small, large) = if left.rows < right.rows { (a, b) } else { (b, a) };
                small.is_measured && large.is_measured && small.domain < large.domain * 0.85
            });
            let rows = if lacks_values { left.rows.max(right.rows) } else { left.rows.min(right.rows) };
            combined *= domains.product::<f64>().min(rows).max(largest);
        }
    }
    let tables = pairs.iter().flat_map(|(left, right)| [left.source, right.source]).flatten().map(|source| source.rows);
    if pairs.len() > 1 { combined.min(tables.fold(rows, f64::max)) } else { combined }
}
