//! Chooses the filters that joins send to scans.
//!
//! A join that drops probe rows without a match loses nothing if they are dropped sooner. A scan may obey a filter for
//! some rows and not for others, so a group or an outer join in between can then give rows that are wrong. The join
//! drops those too, but they must not meet an expression that may raise on their way to it.

use rustc_hash::FxHashSet;
use tarn_expr::{Column, ColumnId, Expr};

use crate::optimize::properties::may_raise;
use crate::physical::{FilterId, Join, JoinKey, JoinKind, Node, NullKeys, Operator, Side};

/// The two sides of each key whose build side is estimated to lack many of the probe side's values.
pub(super) type SelectiveKeys = FxHashSet<(Expr, Expr)>;

/// Adds the filters to a plan, and tells whether there were any.
pub(super) fn add(root: &mut Node, selective: &SelectiveKeys) -> bool {
    let mut count = 0;
    visit(root, selective, &mut count);
    count > 0
}

/// Goes from the top, so that a build side has received its own filters by the time it is judged.
fn visit(node: &mut Node, selective: &SelectiveKeys, count: &mut u32) {
    if let Operator::Join(join) = &mut node.operator
        && !keeps_unmatched(&join.kind, Side::Probe)
    {
        // A subquery is written to reject rows, even one that reads a whole table.
        let is_filtered = join.kind == JoinKind::Semi(Side::Probe) || is_filtered(&join.build);
        let is_exposed = join.keys.iter().any(|key| may_raise(&key.probe));
        for (index, JoinKey { probe, build, nulls }) in join.keys.iter().enumerate() {
            let is_selective =
                [(probe, build), (build, probe)].iter().any(|&(a, b)| selective.contains(&(a.clone(), b.clone())));
            if let (Some(column), NullKeys::Unequal, true) = (probe.as_column(), nulls, is_filtered || is_selective) {
                let mut delivery = Delivery { id: FilterId(*count), has_arrived: false };
                delivery.send(&mut join.probe, column, is_exposed);
                if delivery.has_arrived {
                    join.filters.push((delivery.id, index));
                    *count += 1;
                }
            }
        }
    }
    node.inputs_mut().into_iter().rev().for_each(|input| visit(input, selective, count));
}

/// Whether a row of that side can affect the result without having a match.
fn keeps_unmatched(kind: &JoinKind, side: Side) -> bool {
    match kind {
        JoinKind::Inner | JoinKind::Semi(_) => false,
        JoinKind::Full => true,
        JoinKind::Single => side == Side::Probe,
        JoinKind::Outer(kept) | JoinKind::Anti(kept) | JoinKind::Mark { side: kept, .. } => side == *kept,
    }
}

/// Whether anything may have removed rows from the tables below.
fn is_filtered(node: &Node) -> bool {
    match &node.operator {
        Operator::Scan(scan) => !scan.filters.is_empty() || !scan.join_filters.is_empty(),
        Operator::Join(join)
            if !join.residual.is_empty() || matches!(join.kind, JoinKind::Semi(_) | JoinKind::Anti(_)) =>
        {
            true
        }
        Operator::Filter { .. }
        | Operator::Limit { .. }
        | Operator::Sort { limit: Some(_), .. }
        | Operator::Values { .. }
        | Operator::Recursive { .. }
        | Operator::Shared { .. } => true,
        _ => node.inputs().into_iter().any(is_filtered),
    }
}

/// One filter on its way down.
struct Delivery {
    id: FilterId,
    has_arrived: bool,
}

impl Delivery {
    /// Takes the filter to the scans that `column` comes from, if it comes from this node, and gives the other columns
    /// found to be equal to it. `is_exposed` says that a wrong row from this node could raise an error above.
    fn send(&mut self, node: &mut Node, column: ColumnId, is_exposed: bool) -> Vec<ColumnId> {
        let source = |pairs: &[(Column, Expr)]| pairs.iter().find(|(it, _)| it.id == column)?.1.as_column();
        match &mut node.operator {
            Operator::Scan(scan) if scan.columns.iter().any(|(it, _)| it.id == column) => {
                if !scan.join_filters.contains(&(self.id, column)) {
                    scan.join_filters.push((self.id, column));
                }
                self.has_arrived = true;
            }
            Operator::Filter { input, conjuncts } => {
                return self.send(input, column, is_exposed || conjuncts.iter().any(may_raise));
            }
            Operator::Compute { input, exprs } => {
                let is_exposed = is_exposed || exprs.iter().any(|(_, expr)| may_raise(expr));
                return self.send(input, source(exprs).unwrap_or(column), is_exposed);
            }
            Operator::Aggregate { input, keys, aggregates } if !is_exposed => {
                if let Some(key) = source(keys) {
                    let exprs = keys.iter().map(|(_, key)| key).chain(aggregates.iter().flat_map(|(_, it)| it.exprs()));
                    self.send(input, key, exprs.into_iter().any(may_raise));
                }
            }
            Operator::Append { columns, inputs } => {
                if let Some(place) = columns.iter().position(|it| it.id == column) {
                    for (input, fed) in inputs {
                        self.send(input, fed[place].id, is_exposed);
                    }
                }
            }
            Operator::With { body, .. } => return self.send(body, column, is_exposed),
            Operator::Join(join) => return self.send_through(join, column, is_exposed),
            _ => {}
        }
        Vec::new()
    }

    fn send_through(&mut self, join: &mut Join, column: ColumnId, is_exposed: bool) -> Vec<ColumnId> {
        let Join { kind, probe, build, keys, residual, .. } = join;
        let test = if let JoinKind::Mark { test, .. } = &*kind { test.as_ref() } else { None };
        let mut own = keys.iter().flat_map(|key| [&key.probe, &key.build]).chain(&*residual).chain(test);
        let is_exposed_below = is_exposed || *kind == JoinKind::Single || own.any(may_raise);
        let is_inner = matches!(kind, JoinKind::Inner | JoinKind::Semi(_));
        let mut equals = Vec::new();
        for (side, other_side) in [(Side::Probe, Side::Build), (Side::Build, Side::Probe)] {
            // Dropping a row of a side that is padded would not remove its partner's row.
            if keeps_unmatched(kind, other_side) {
                continue;
            }
            let (near, far) = if side == Side::Probe { (&mut *probe, &mut *build) } else { (&mut *build, &mut *probe) };
            let found = self.send(near, column, is_exposed_below);
            let across = keys.iter().filter(|key| key.nulls != NullKeys::Unknown).find_map(|key| {
                let (near, far) = if side == Side::Probe { (&key.probe, &key.build) } else { (&key.build, &key.probe) };
                near.as_column().filter(|near| *near == column || found.contains(near)).and(far.as_column())
            });
            equals.extend(found);
            if let Some(across) = across.filter(|_| is_inner || !is_exposed) {
                let found = self.send(far, across, is_exposed_below);
                if *kind == JoinKind::Inner {
                    equals.extend(found.into_iter().chain([across]));
                }
            }
        }
        equals
    }
}
