//! Join ordering. A region of adjacent joins becomes a [`graph`], [`search`] finds its cheapest [`tree`], and this
//! module turns that tree into operators.

mod graph;
mod search;
mod tree;

use tarn_expr::{CompareOp, Expr};

use self::graph::{Graph, Step};
use self::tree::{Filter, Shape, Tree};
use super::{BUILD_SIDE, JOIN_FILTERS, JOIN_ORDER, Lowered, Lowering, RANGE_JOIN};
use crate::logical::{self, Plan};
use crate::optimize::estimate::Key;
use crate::optimize::scalar::ColumnSet;
use crate::physical::{Band, Bound, Join, JoinKey, JoinKind, Node, NullKeys, Operator, Side};

/// A join filter that keeps more than this share is not worth sending for the sake of its estimate alone.
const SELECTIVE: f64 = 0.6;

pub(super) fn starts_region(plan: &Plan) -> bool {
    match plan {
        Plan::Filter { input, .. } => graph::is_movable(plan) && graph::is_movable(input),
        _ => matches!(plan, Plan::Join { .. }),
    }
}

pub(super) fn lower(lowering: &mut Lowering, plan: &Plan, needed: &ColumnSet) -> Lowered {
    let mut graph = Graph::new(plan, lowering.optimizer.is_enabled(JOIN_ORDER));
    graph.may_swap_sides = lowering.optimizer.is_enabled(BUILD_SIDE);
    graph.may_filter = lowering.optimizer.is_enabled(JOIN_FILTERS);
    graph.may_search = lowering.optimizer.is_enabled(RANGE_JOIN);
    let read: ColumnSet = needed.iter().copied().chain(graph.columns_read()).collect();
    let (mut nodes, mut leaves) = (Vec::new(), Vec::new());
    for (index, relation) in graph.relations.iter().enumerate() {
        let Lowered { node, estimate, cost } = lowering.lower(relation.plan, &read);
        nodes.push(Some(node));
        leaves.push(Tree::leaf(index, estimate, super::cost::width(relation.plan.columns(), needed), cost));
    }
    let tree = search::cheapest(&graph, leaves);
    let node = Assembly { lowering, graph: &graph, leaves: nodes }.node(&tree, &[]);
    Lowered { node, estimate: tree.estimate.as_ref().clone(), cost: tree.cost }
}

struct Assembly<'a, 'b> {
    lowering: &'a mut Lowering<'b>,
    graph: &'a Graph<'a>,
    leaves: Vec<Option<Node>>,
}

impl Assembly<'_, '_> {
    /// The operators for a tree, whose row counts allow for the `filters` that joins above will send.
    fn node(&mut self, tree: &Tree, filters: &[Filter]) -> Node {
        let share = tree.share_kept(filters);
        let Shape::Join(join) = &tree.shape else {
            let mut node = self.leaves[tree.relations.trailing_zeros() as usize].take().expect("a leaf is used once");
            scale_rows(&mut node, share);
            return node;
        };
        let step = self.graph.step(&join.left, &join.right).expect("the search took this step");
        self.note_choices(join, &step);
        let (build, probe) = join.build_and_probe();
        let (build, probe) = (self.node(build, filters), self.node(probe, &join.probe_filters(filters)));
        let rows = (tree.estimate.rows * share).max(1.0);
        let node = Node::new(Operator::Join(Box::new(operator(&step, join.builds_left, build, probe))), rows);
        if step.after.is_empty() {
            return node;
        }
        let conjuncts = step.after.into_iter().cloned().collect();
        Node::new(Operator::Filter { input: Box::new(node), conjuncts }, rows)
    }

    fn note_choices(&mut self, join: &tree::Join, step: &Step) {
        if !self.graph.was_written(join.left.relations | join.right.relations) {
            self.lowering.fired.push(JOIN_ORDER);
        }
        if join.builds_left == (join.left.relations < join.right.relations) {
            self.lowering.fired.push(BUILD_SIDE);
        }
        if !step.inequalities.is_empty() {
            self.lowering.fired.push(RANGE_JOIN);
        }
        // The keys of a change are seldom a fair sample of its target's, whatever the estimate says.
        let target = self.graph.relations.iter().position(|relation| reads_row_ids(relation.plan));
        let target = target.map_or(0, |index| 1 << index);
        for sender in join.senders.iter().filter(|sender| sender.reach & target != 0 || sender.share(1.0) < SELECTIVE) {
            let key = step.keys[sender.key];
            self.lowering.selective_keys.insert((key.left.clone(), key.right.clone()));
        }
    }
}

fn reads_row_ids(plan: &Plan) -> bool {
    matches!(plan, Plan::Scan { table, columns, .. } if columns.iter().any(|(_, place)| *place == table.fields.len()))
}

fn operator(step: &Step, builds_left: bool, build: Node, probe: Node) -> Join {
    let side = if builds_left { Side::Build } else { Side::Probe };
    let kind = match step.kind {
        logical::JoinKind::Inner => JoinKind::Inner,
        logical::JoinKind::Left => JoinKind::Outer(side),
        logical::JoinKind::Full => JoinKind::Full,
        logical::JoinKind::Semi => JoinKind::Semi(side),
        logical::JoinKind::Anti => JoinKind::Anti(side),
        logical::JoinKind::Single => JoinKind::Single,
        logical::JoinKind::Mark { column, test } => {
            JoinKind::Mark { side, column: column.clone(), test: test.clone().filter(|_| !step.is_test_the_key) }
        }
    };
    let keys = step.keys.iter().map(|key| {
        let (build, probe) = if builds_left { (key.left, key.right) } else { (key.right, key.left) };
        let nulls = match key.op {
            CompareOp::NotDistinct => NullKeys::Equal,
            _ if step.is_test_the_key => NullKeys::Unknown,
            _ => NullKeys::Unequal,
        };
        JoinKey { probe: probe.clone(), build: build.clone(), nulls }
    });
    let residual: Vec<Expr> = step.residual.iter().copied().cloned().collect();
    let band = band(&step.inequalities, builds_left);
    Join { kind, probe, build, keys: keys.collect(), residual, band, grouped: Vec::new(), filters: Vec::new() }
}

/// Two inequalities that bound one expression from both sides narrow a search most, so they are preferred.
fn band(inequalities: &[Key], builds_left: bool) -> Band {
    let (mut starts, mut ends) = (Vec::new(), Vec::new());
    for key in inequalities {
        let (build, op, probe) =
            if builds_left { (key.left, key.op, key.right) } else { (key.right, key.op.flip(), key.left) };
        let bounds = if matches!(op, CompareOp::Less | CompareOp::LessEq) { &mut starts } else { &mut ends };
        bounds.push(Bound { probe: probe.clone(), build: build.clone() });
    }
    let mut pairs = starts.iter().flat_map(|start| ends.iter().map(move |end| (start, end)));
    match pairs.find(|(start, end)| start.probe == end.probe || start.build == end.build) {
        Some((start, end)) => Band { start: Some(start.clone()), end: Some(end.clone()) },
        None => Band { start: starts.into_iter().next(), end: ends.into_iter().next() },
    }
}

/// Shrinks the row counts along the way that a join filter takes to its scan.
fn scale_rows(node: &mut Node, share: f64) {
    node.rows = (node.rows * share).max(1.0);
    match &mut node.operator {
        Operator::Filter { input, .. } | Operator::Compute { input, .. } | Operator::Aggregate { input, .. } => {
            scale_rows(input, share);
        }
        Operator::Join(join) => scale_rows(&mut join.probe, share),
        Operator::Append { inputs, .. } => inputs.iter_mut().for_each(|(input, _)| scale_rows(input, share)),
        _ => {}
    }
}
