//! The rule that what comes after GROUP BY sees only keys and aggregates.

use std::collections::BTreeMap;
use std::sync::Arc;

use tarn_expr::{AggregateCall, Column, Expr, ExprKind};
use tarn_types::{Result, SqlState, Type, Value};

use super::Binder;
use super::attachment::{Attachment, attach};
use super::literal::integer_literal;
use super::scope::NamedColumn;
use crate::logical::Plan;
use crate::parse::Place;

/// What a level knows about its groups. It is not known to have any until all its output is bound.
#[derive(Default)]
pub(super) struct Grouping {
    /// Whether there is a GROUP BY or a HAVING.
    pub explicit: bool,
    pub keys: Vec<(Column, Expr)>,
    /// If there are several grouping sets: the positions of each one's keys, and the column that tells a row's set.
    pub sets: Option<(Vec<Vec<usize>>, Column)>,
    pub aggregates: Vec<(Column, AggregateCall)>,
    /// What the keys and the aggregates' arguments need joined to the input.
    pub attachments: Vec<Attachment>,
    /// The references from the output to input columns that are not keys.
    pub loose: Vec<LooseReference>,
    /// The direct arguments of ordered-set aggregates, to which the rule applies too.
    pub direct_arguments: Vec<Expr>,
}

pub(super) struct LooseReference {
    column: NamedColumn,
    from_subquery: bool,
    place: Place,
}

impl Grouping {
    fn key(&self, expr: &Expr) -> Option<Expr> {
        self.keys
            .iter()
            .find(|(_, key)| key == expr && key.as_literal().is_none())
            .map(|(column, _)| Expr::column(column))
    }

    /// GROUPING: a bit for each of these keys, set in the rows of the grouping sets that lack it.
    pub fn absent_keys(&self, keys: &[Expr]) -> Option<Expr> {
        let position = |expr| self.keys.iter().position(|(_, key)| key == expr);
        let positions: Vec<usize> = keys.iter().map(position).collect::<Option<_>>()?;
        let Some((sets, number)) = &self.sets else { return Some(integer_literal(0)) };
        let mut by_bits: BTreeMap<i32, Vec<Value>> = BTreeMap::new();
        for (set, number) in sets.iter().zip(0..) {
            let bits = positions.iter().fold(0, |bits, key| (bits << 1) | i32::from(!set.contains(key)));
            by_bits.entry(bits).or_default().push(Value::I32(number));
        }
        let branches = by_bits.into_iter().flat_map(|(bits, numbers)| {
            [Expr::new(ExprKind::InList(numbers.into()), [Expr::column(number)], Type::Bool), integer_literal(bits)]
        });
        Some(Expr::new(ExprKind::Case, branches.chain([integer_literal(0)]).collect::<Vec<_>>(), Type::Int4))
    }

    /// A reference from the output to an input column. The level's own expressions are matched with the keys later,
    /// whole. A subquery is a plan by then, so its references must be to keys from the start.
    pub fn reference(&mut self, named: &NamedColumn, from_subquery: bool, place: Place) -> Expr {
        let expr = Expr::column(&named.column);
        match self.key(&expr) {
            Some(key) if from_subquery => return key,
            Some(_) => {}
            None => self.loose.push(LooseReference { column: named.clone(), from_subquery, place }),
        }
        expr
    }
}

impl Binder<'_> {
    /// If the level has groups, puts their aggregation on `input`, and makes `output` read from it.
    pub(super) fn aggregate<'e>(
        &mut self,
        input: Arc<Plan>,
        output: impl Iterator<Item = &'e mut Expr>,
    ) -> Result<Arc<Plan>> {
        let grouping = std::mem::take(&mut self.level().grouping);
        if !grouping.explicit && grouping.aggregates.is_empty() {
            return Ok(input);
        }
        let mut offender = grouping.loose.iter().find(|loose| loose.from_subquery);
        let mut regroup = |expr: &Expr| {
            let grouped = expr.replace(&mut |part| grouping.key(part));
            let loose = |id| grouping.loose.iter().find(|loose| loose.column.column.id == id);
            offender = offender.or_else(|| grouped.columns().find_map(loose));
            grouped
        };
        output.for_each(|expr| *expr = regroup(expr));
        grouping.direct_arguments.iter().for_each(|expr| _ = regroup(expr));
        if let Some(LooseReference { column: NamedColumn { table, name, .. }, from_subquery, place }) = offender {
            let message = if *from_subquery {
                format!("subquery uses ungrouped column \"{table}.{name}\" from outer query")
            } else {
                format!(
                    "column \"{table}.{name}\" must appear in the GROUP BY clause or be used in an aggregate function"
                )
            };
            return Err(self.error(SqlState::GROUPING_ERROR, message, place));
        }
        let Grouping { keys, sets, aggregates, attachments, .. } = grouping;
        if let Some(place) = self.level().working_table.filter(|_| !aggregates.is_empty()) {
            let message = "aggregate functions are not allowed in a recursive query's recursive term";
            return Err(self.error(SqlState::INVALID_RECURSION, message, &place));
        }
        let input = attach(input, attachments);
        Ok(match sets {
            Some((sets, set_number)) => Arc::new(Plan::GroupingSets { input, keys, sets, set_number, aggregates }),
            None if keys.is_empty() && aggregates.is_empty() => super::one_row(),
            None => Arc::new(Plan::Aggregate { input, keys, aggregates }),
        })
    }
}
