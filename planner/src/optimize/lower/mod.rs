//! From the rewritten logical plan to the physical one, with every choice that rests on estimates.

mod cost;
mod cutoffs;
mod first_rows;
mod group_joins;
mod join_filters;
mod joins;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tarn_expr::Column;

use self::join_filters::SelectiveKeys;
use super::Optimizer;
use super::estimate::Estimate;
use super::scalar::ColumnSet;
use crate::Source;
use crate::logical::{Plan, SharedId};
use crate::physical::{Node, Operator, Scan};

const JOIN_ORDER: &str = "join_order";
const BUILD_SIDE: &str = "build_side";
const JOIN_FILTERS: &str = "join_filters";
const TOP_N: &str = "top_n";
const CUTOFFS: &str = "cutoffs";
const RANGE_JOIN: &str = "range_join";
const GROUP_JOIN: &str = "group_join";
const FIRST_ROWS: &str = "first_rows";

/// Guesses at the rows of a set-returning call, and at the rounds of a recursive query.
const ROWS_PER_CALL: f64 = 100.0;
const ROUNDS: f64 = 10.0;

/// The choices that can be disabled like passes.
pub(super) const STEPS: [&str; 8] =
    [JOIN_ORDER, BUILD_SIDE, JOIN_FILTERS, TOP_N, CUTOFFS, RANGE_JOIN, GROUP_JOIN, FIRST_ROWS];

pub(super) fn lower(optimizer: &mut Optimizer, plan: &Plan) -> Node {
    optimizer.survey(plan);
    let needed = optimizer.output.iter().copied().collect();
    let mut lowering = Lowering::new(optimizer);
    let mut root = lowering.lower(plan, &needed).node;
    let Lowering { mut fired, selective_keys, .. } = lowering;
    if optimizer.is_enabled(JOIN_FILTERS) && join_filters::add(&mut root, &selective_keys) {
        fired.push(JOIN_FILTERS);
    }
    if optimizer.is_enabled(GROUP_JOIN) {
        root.visit(&mut |node| fired.extend(group_joins::mark(node).then_some(GROUP_JOIN)));
    }
    let mut ids = 0..;
    root.visit(&mut |node| node.id = ids.next().unwrap_or_default());
    if optimizer.is_enabled(CUTOFFS) {
        root.visit(&mut |node| fired.extend(cutoffs::add(node).then_some(CUTOFFS)));
    }
    fired.into_iter().for_each(|step| optimizer.record(step));
    root
}

/// What a part of a plan would cost by itself, in nanoseconds.
pub(super) fn estimate_cost(optimizer: &Optimizer, plan: &Plan) -> f64 {
    Lowering::new(optimizer).lower(plan, &ColumnSet::default()).cost
}

struct Lowering<'a> {
    optimizer: &'a Optimizer<'a>,
    definitions: FxHashMap<SharedId, Estimate>,
    selective_keys: SelectiveKeys,
    fired: Vec<&'static str>,
}

struct Lowered {
    node: Node,
    estimate: Estimate,
    /// The work that would shrink with the scans' output, in nanoseconds.
    cost: f64,
}

impl Lowered {
    fn new(operator: Operator, estimate: Estimate, cost: f64) -> Self {
        Self { node: Node::new(operator, estimate.rows), estimate, cost }
    }
}

impl<'a> Lowering<'a> {
    fn new(optimizer: &'a Optimizer<'a>) -> Self {
        Self {
            optimizer,
            definitions: FxHashMap::default(),
            selective_keys: SelectiveKeys::default(),
            fired: Vec::new(),
        }
    }

    /// `needed` holds the columns that are read above, which joins must carry.
    fn lower(&mut self, plan: &Plan, needed: &ColumnSet) -> Lowered {
        if joins::starts_region(plan) {
            return joins::lower(self, plan, needed);
        }
        let below: ColumnSet = needed.iter().copied().chain(plan.referenced()).collect();
        match plan {
            Plan::Scan { table, columns, filters } => {
                let estimate =
                    self.optimizer.scans.estimate(table, columns, filters, self.optimizer.environment.context);
                let cost = estimate.rows * cost::width(plan.columns(), needed);
                let (columns, filters) = (columns.clone(), filters.clone());
                let rows = if let Source::Ready(rows) = &table.source { Some(rows.clone()) } else { None };
                let scan = Scan { rows, filters, ..Scan::new(table.id, columns) };
                Lowered::new(Operator::Scan(scan), estimate, cost)
            }
            Plan::Values { columns, rows } => {
                let values = Operator::Values { columns: columns.clone(), rows: rows.clone() };
                Lowered::new(values, Estimate::of_rows(rows.len() as f64), 0.0)
            }
            Plan::Append { columns, inputs } => self.append(columns, inputs),
            Plan::Recursive { id, columns, inputs, distinct } => {
                let first = self.lower(&inputs[0].0, &below);
                self.definitions.insert(*id, Estimate::of_rows(first.estimate.rows));
                let step = self.lower(&inputs[1].0, &below);
                let estimate = Estimate::of_rows(first.estimate.rows + step.estimate.rows * ROUNDS);
                let inputs = vec![(first.node, inputs[0].1.clone()), (step.node, inputs[1].1.clone())];
                Lowered::new(
                    Operator::Recursive { id: *id, columns: columns.clone(), inputs, distinct: *distinct },
                    estimate,
                    0.0,
                )
            }
            Plan::With { id, definition, body } => {
                let definition = self.lower(definition, &body.walk().flat_map(Plan::referenced).collect());
                let keeping = definition.cost + definition.estimate.rows * cost::KEEPING;
                self.definitions.insert(*id, definition.estimate.sealed());
                let Lowered { node, estimate, cost } = self.lower(body, needed);
                let with = Operator::With { id: *id, definition: Box::new(definition.node), body: Box::new(node) };
                Lowered::new(with, estimate, keeping + cost)
            }
            Plan::Shared { id, columns } => {
                let renames = columns.iter().map(|(column, source)| (column.id, *source));
                // Given rows have no definition, and `estimate_cost` may start below one.
                let estimate = self.definitions.get(id).map_or(Estimate::of_rows(1.0), |it| it.renamed(renames));
                Lowered::new(Operator::Shared { id: *id, columns: columns.clone() }, estimate, 0.0)
            }
            _ => {
                let input = self.lower(plan.inputs()[0], &below);
                self.unary(plan, input)
            }
        }
    }

    fn unary(&mut self, plan: &Plan, Lowered { node, estimate, cost }: Lowered) -> Lowered {
        let (mut input, rows) = (Box::new(node), estimate.rows);
        let (operator, estimate, cost_per_row) = match plan.clone() {
            Plan::Filter { conjuncts, .. } => {
                if self.optimizer.is_enabled(FIRST_ROWS) && first_rows::mark(&mut input, &conjuncts) {
                    self.fired.push(FIRST_ROWS);
                }
                let estimate = estimate.filtered(&conjuncts);
                (Operator::Filter { input, conjuncts }, estimate, cost::EXPRESSION)
            }
            Plan::Compute { exprs, .. } => {
                let estimate = estimate.computed(&exprs);
                (Operator::Compute { input, exprs }, estimate, cost::EXPRESSION)
            }
            Plan::Aggregate { keys, aggregates, .. } => {
                let estimate = estimate.grouped(&keys);
                let cost_per_row = cost::grouping(estimate.rows, keys.iter().map(|(key, _)| cost::column(key)).sum());
                (Operator::Aggregate { input, keys, aggregates }, estimate, cost_per_row)
            }
            Plan::GroupingSets { keys, sets, set_number, aggregates, .. } => {
                let groups = |set: &Vec<usize>| {
                    estimate.grouped(&set.iter().map(|&key| keys[key].clone()).collect::<Vec<_>>()).rows
                };
                let estimate = estimate.grouped(&keys).sealed().with_rows(sets.iter().map(groups).sum());
                let cost_per_row = cost::grouping(estimate.rows, keys.iter().map(|(key, _)| cost::column(key)).sum());
                (Operator::GroupingSets { input, keys, sets, set_number, aggregates }, estimate, cost_per_row)
            }
            Plan::Window { partition, order, calls, .. } => {
                (Operator::Window { input, partition, order, calls, keeps: None }, estimate.sealed(), cost::SORT)
            }
            Plan::Unnest { calls, ordinality, .. } => (
                Operator::Unnest { input, calls, ordinality },
                estimate.sealed().with_rows(rows * ROWS_PER_CALL),
                cost::EXPRESSION,
            ),
            Plan::Sort { keys, .. } => (Operator::Sort { input, keys, limit: None }, estimate, cost::SORT),
            Plan::Limit { count, offset, .. } => {
                let kept = (rows - offset as f64).min(count.map_or(rows, |count| count as f64));
                (self.limit(input, count, offset), estimate.sampled(kept.max(0.0) / rows).sealed(), 0.0)
            }
            _ => unreachable!("the other nodes have no input or several"),
        };
        Lowered::new(operator, estimate, cost + rows * cost_per_row)
    }

    /// A sort below a limit needs to keep only `offset + count` rows.
    fn limit(&mut self, mut input: Box<Node>, count: Option<u64>, offset: u64) -> Operator {
        if let (Operator::Sort { limit: limit @ None, .. }, Some(count)) = (&mut input.operator, count)
            && self.optimizer.is_enabled(TOP_N)
        {
            let kept = count.saturating_add(offset);
            *limit = Some(kept);
            input.rows = input.rows.min(kept as f64);
            self.fired.push(TOP_N);
            if offset == 0 {
                return input.operator;
            }
        }
        Operator::Limit { input, count, offset }
    }

    fn append(&mut self, columns: &[Column], inputs: &[(Arc<Plan>, Vec<Column>)]) -> Lowered {
        let (mut nodes, mut estimates, mut cost) = (Vec::new(), Vec::new(), 0.0);
        for (input, fed) in inputs {
            let input = self.lower(input, &fed.iter().map(|column| column.id).collect());
            estimates.push(input.estimate.renamed(columns.iter().zip(fed).map(|(column, fed)| (column.id, fed.id))));
            nodes.push((input.node, fed.clone()));
            cost += input.cost;
        }
        let estimate = estimates.into_iter().reduce(Estimate::appended).unwrap_or(Estimate::of_rows(0.0));
        Lowered::new(Operator::Append { columns: columns.to_vec(), inputs: nodes }, estimate, cost)
    }
}
