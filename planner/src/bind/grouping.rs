//! The rule that what comes after GROUP BY sees only keys and aggregates.

use std::collections::BTreeMap;
use std::sync::Arc;

use tarn_expr::{AggregateCall, Column, ColumnId, Expr, ExprKind, InputOrder};
use tarn_types::{Result, SqlState, Type, Value};

use super::Binder;
use super::attachment::{Attachment, attach};
use super::limit::sort_keys;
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
    /// The keys that stand only for the output that names them, because it repeats an earlier output.
    pub repeats: Vec<ColumnId>,
    /// If there are several grouping sets: the positions of each one's keys, and the column that tells a row's set.
    pub sets: Option<(Vec<Vec<usize>>, Column)>,
    pub aggregates: Vec<(Column, AggregateCall)>,
    /// What the keys and the aggregates' arguments need joined to the input.
    pub attachments: Vec<Attachment>,
    /// The references from the output to input columns that are not keys.
    pub loose: Vec<LooseReference>,
    /// How the columns of USING clauses are computed, so that grouping by one form allows the other.
    pub merged: Vec<(ColumnId, Expr)>,
    /// The direct arguments of ordered-set aggregates, to which the rule applies too.
    pub direct_arguments: Vec<Expr>,
}

pub(super) struct LooseReference {
    column: NamedColumn,
    from_subquery: bool,
    place: Place,
}

impl Grouping {
    /// Where an expression is among the keys.
    pub fn position(&self, expr: &Expr) -> Option<usize> {
        self.keys.iter().position(|(column, key)| key == expr && !self.repeats.contains(&column.id))
    }

    /// If what an output repeats has not become a key, the repeat's key stands for both.
    pub fn release_lone_repeats(&mut self) {
        for index in 0..self.keys.len() {
            if self.position(&self.keys[index].1).is_none() {
                let id = self.keys[index].0.id;
                self.repeats.retain(|repeat| *repeat != id);
            }
        }
    }

    fn key(&self, expr: &Expr) -> Option<Expr> {
        self.position(expr).filter(|_| expr.as_literal().is_none()).map(|position| Expr::column(&self.keys[position].0))
    }

    /// An expression that reads the keys wherever it can.
    fn regrouped(&self, expr: &Expr) -> Expr {
        expr.replace(&mut |part| self.key(part).or_else(|| self.merged_key(part)))
    }

    /// A merged column whose sources are keys, or the expression for one that is a key itself.
    fn merged_key(&self, expr: &Expr) -> Option<Expr> {
        self.merged.iter().find_map(|(id, value)| {
            if value == expr {
                return self.key(&Expr::column(&Column { id: *id, ty: value.ty.clone() }));
            }
            let value = (expr.as_column() == Some(*id)).then(|| self.regrouped(value))?;
            let is_grouped = value.columns().all(|read| self.keys.iter().any(|(key, _)| key.id == read));
            is_grouped.then_some(value)
        })
    }

    /// The forms that an aggregate takes, each with the numbers of its grouping sets. They differ if its first `direct`
    /// arguments read a key, which is NULL in the sets that lack it.
    pub fn forms_by_set(&self, aggregate: AggregateCall, direct: usize) -> Vec<(AggregateCall, Vec<Value>)> {
        let Some((sets, _)) = self.sets.as_ref().filter(|_| direct > 0) else { return vec![(aggregate, Vec::new())] };
        let mut forms: Vec<(AggregateCall, Vec<Value>)> = Vec::new();
        for (set, number) in sets.iter().zip(0..) {
            let mut form = aggregate.clone();
            for arg in &mut form.args[..direct] {
                *arg = arg.replace(&mut |part| {
                    let key = self.position(part).filter(|_| part.as_literal().is_none())?;
                    Some(if set.contains(&key) { part.clone() } else { Expr::literal(Value::Null, part.ty.clone()) })
                });
            }
            match forms.iter_mut().find(|(other, _)| *other == form) {
                Some((_, numbers)) => numbers.push(Value::I32(number)),
                None => forms.push((form, vec![Value::I32(number)])),
            }
        }
        forms
    }

    /// Chooses by the number of a row's grouping set among at least one value. The last is for all other sets.
    pub fn by_set(&self, mut values: Vec<(Expr, Vec<Value>)>) -> Expr {
        let (last, _) = values.remove(values.len() - 1);
        let Some((_, number)) = self.sets.as_ref().filter(|_| !values.is_empty()) else { return last };
        let branches = values.into_iter().flat_map(|(value, numbers)| {
            [Expr::new(ExprKind::InList(numbers.into()), [Expr::column(number)], Type::Bool), value]
        });
        let ty = last.ty.clone();
        Expr::new(ExprKind::Case, branches.chain([last]).collect::<Vec<_>>(), ty)
    }

    /// GROUPING: a bit for each of these keys, set in the rows of the grouping sets that lack it.
    pub fn absent_keys(&self, keys: &[Expr]) -> Option<Expr> {
        let positions: Vec<usize> = keys.iter().map(|key| self.position(key)).collect::<Option<_>>()?;
        let Some((sets, _)) = &self.sets else { return Some(integer_literal(0)) };
        let mut by_bits: BTreeMap<i32, Vec<Value>> = BTreeMap::new();
        for (set, number) in sets.iter().zip(0..) {
            let bits = positions.iter().fold(0, |bits, key| (bits << 1) | i32::from(!set.contains(key)));
            by_bits.entry(bits).or_default().push(Value::I32(number));
        }
        Some(self.by_set(by_bits.into_iter().map(|(bits, numbers)| (integer_literal(bits), numbers)).collect()))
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
            let grouped = grouping.regrouped(expr);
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
        let Grouping { keys, sets, mut aggregates, attachments, .. } = grouping;
        if let Some(place) = self.level().working_table.filter(|_| !aggregates.is_empty()) {
            let message = "aggregate functions are not allowed in a recursive query's recursive term";
            return Err(self.error(SqlState::INVALID_RECURSION, message, &place));
        }
        // Rows are aggregated in parallel, so the order of a sorted subquery has to be asked for.
        for (_, call) in &mut aggregates {
            if call.function.input_order == InputOrder::Ordered && call.order.is_empty() && !call.distinct {
                call.order = sort_keys(&input).to_vec();
            }
        }
        let input = attach(input, attachments);
        Ok(match sets {
            Some((sets, set_number)) => Arc::new(Plan::GroupingSets { input, keys, sets, set_number, aggregates }),
            None if keys.is_empty() && aggregates.is_empty() => super::one_row(),
            None => Arc::new(Plan::Aggregate { input, keys, aggregates }),
        })
    }
}
