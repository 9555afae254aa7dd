//! A join tree and its cost.
//!
//! A join filter shrinks the scans in its join's probe side, and with them all the work in between. So a subtree's cost
//! depends on what is above it, and is worked out again under the filters of each join that would probe with it.

use std::rc::Rc;

use tarn_expr::CompareOp;

use super::graph::{Graph, Relations, Step};
use crate::logical::JoinKind;
use crate::optimize::estimate::{Distribution, Estimate, shared_domain};
use crate::optimize::lower::cost::{self, Input, Method};

/// A side with this many times the rows of the other is far larger.
const LOPSIDED: f64 = 16.0;

pub(super) struct Tree {
    pub relations: Relations,
    /// The rows and the cost without filters from above.
    pub estimate: Rc<Estimate>,
    pub cost: f64,
    /// What it costs to carry a row's columns that are needed above the region.
    width: f64,
    pub shape: Shape,
}

pub(super) enum Shape {
    Leaf,
    Join(Join),
}

pub(super) struct Join {
    pub left: Rc<Tree>,
    pub right: Rc<Tree>,
    pub builds_left: bool,
    method: Method,
    pub senders: Vec<Sender>,
}

/// A key from which a join makes a filter.
pub(super) struct Sender {
    /// The key's place in its [`Step`].
    pub key: usize,
    class: Option<usize>,
    pub reach: Relations,
    build_rows: f64,
    build: Distribution,
    domain: f64,
}

/// A join filter on its way down.
#[derive(Clone, Copy)]
pub(super) struct Filter {
    class: Option<usize>,
    /// The relations whose scans get it.
    reach: Relations,
    share: f64,
}

impl Sender {
    /// The share of probe rows that pass, when other filters keep `build_share` of the build side.
    pub fn share(&self, build_share: f64) -> f64 {
        (self.build.distinct_after(self.build_rows, build_share) / self.domain).min(1.0)
    }
}

impl Tree {
    pub fn leaf(index: usize, estimate: Estimate, width: f64, cost: f64) -> Rc<Self> {
        Rc::new(Self { relations: 1 << index, estimate: Rc::new(estimate), cost, width, shape: Shape::Leaf })
    }

    /// The join of two trees, with the cheaper side as its build side, if it is legal either way round.
    /// Rival trees for the same relations share one estimate, so that they differ only in cost.
    pub fn join(graph: &Graph, a: &Rc<Self>, b: &Rc<Self>, may_cross: bool, rival: Option<&Self>) -> Option<Self> {
        tarn_types::interrupt::checkpoint();
        let (a, b) = if a.relations < b.relations { (a, b) } else { (b, a) };
        let (left, right, step) = [(a, b), (b, a)].into_iter().find_map(|(a, b)| Some((a, b, graph.step(a, b)?)))?;
        if step.is_cross_product() && !may_cross {
            return None;
        }
        let estimate = rival.map_or_else(|| Rc::new(estimate(&step, left, right)), |it| Rc::clone(&it.estimate));
        let may_build_left = graph.may_swap_sides && *step.kind != JoinKind::Single && !step.is_test_the_key;
        let method = match (step.keys.is_empty(), step.inequalities.is_empty()) {
            (false, _) => Method::Hash,
            (true, false) => Method::Search,
            (true, true) => Method::AllPairs,
        };
        // A wild guess at the result's size must not put a table into memory that dwarfs the other side.
        let may_build_left = may_build_left && !left.dwarfs(right);
        let may_build_right = !(may_build_left && right.dwarfs(left));
        let is_tried = |&builds_left: &bool| if builds_left { may_build_left } else { may_build_right };
        let trees = [false, true].into_iter().filter(is_tried).map(|builds_left| {
            let (left, right) = (Rc::clone(left), Rc::clone(right));
            let mut join = Join { left, right, builds_left, method, senders: Vec::new() };
            join.senders = join.senders(graph, &step);
            Self {
                relations: a.relations | b.relations,
                cost: join.cost(estimate.rows, &[]),
                estimate: Rc::clone(&estimate),
                width: a.width + b.width,
                shape: Shape::Join(join),
            }
        });
        trees.min_by(|a, b| a.cost.total_cmp(&b.cost))
    }

    fn dwarfs(&self, other: &Self) -> bool {
        let is_far_larger = self.estimate.rows > LOPSIDED * other.estimate.rows;
        matches!(self.shape, Shape::Leaf) && is_far_larger && self.cost > other.cost
    }

    /// The share of the tree's rows that pass `filters`.
    pub fn share_kept<'a>(&self, filters: impl IntoIterator<Item = &'a Filter>) -> f64 {
        filters.into_iter().filter(|filter| filter.reach & self.relations != 0).map(|filter| filter.share).product()
    }

    fn cost_under(&self, filters: &[Filter]) -> f64 {
        let share = self.share_kept(filters);
        match &self.shape {
            Shape::Join(join) if share < 1.0 => join.cost(self.estimate.rows * share, filters),
            _ => self.cost * share,
        }
    }

    fn input_under(&self, filters: &[Filter]) -> Input {
        Input { rows: (self.estimate.rows * self.share_kept(filters)).max(1.0), width: self.width }
    }
}

fn estimate(step: &Step, left: &Tree, right: &Tree) -> Estimate {
    let joined = Estimate::of_join(step.kind, &left.estimate, &right.estimate, &step.keys, &step.residual);
    step.after.iter().fold(joined, |estimate, conjunct| estimate.filtered(conjunct.conjuncts()))
}

impl Join {
    pub fn build_and_probe(&self) -> (&Tree, &Tree) {
        if self.builds_left { (&self.left, &self.right) } else { (&self.right, &self.left) }
    }

    fn senders(&self, graph: &Graph, step: &Step) -> Vec<Sender> {
        let drops_unmatched_probes = match step.kind {
            _ if !graph.may_filter => false,
            JoinKind::Inner | JoinKind::Semi => true,
            JoinKind::Full => false,
            _ => self.builds_left,
        };
        let (build, probe) = self.build_and_probe();
        let keys = step.keys.iter().enumerate().filter(|(_, key)| drops_unmatched_probes && key.op == CompareOp::Eq);
        let senders = keys.map(|(index, key)| {
            let (built, probed) = if self.builds_left { (key.left, key.right) } else { (key.right, key.left) };
            let mut filterable = graph.equals_of(probed);
            filterable.retain(|(_, column)| probe.estimate.distribution(column).is_filterable);
            let attached = graph.attached_to(&filterable) & probe.relations;
            let (built_values, probed_values) =
                (build.estimate.distribution(built), probe.estimate.distribution(probed));
            let domain = shared_domain(&built_values, &probed_values);
            Sender {
                key: index,
                class: graph.class_of(probed),
                reach: filterable.iter().fold(attached, |reach, (relation, _)| reach | relation),
                build_rows: build.estimate.rows,
                build: built_values.within(domain),
                domain,
            }
        });
        senders.filter(|sender| sender.reach != 0).collect()
    }

    /// The filters from `above`, and this join's own.
    pub fn probe_filters(&self, above: &[Filter]) -> Vec<Filter> {
        let (build, probe) = self.build_and_probe();
        let own = self.senders.iter().map(|sender| {
            // A filter on the same class reaches the probe side by itself, and must not count twice.
            let others = above.iter().filter(|filter| filter.class.is_none() || filter.class != sender.class);
            Filter { class: sender.class, reach: sender.reach, share: sender.share(build.share_kept(others)) }
        });
        above.iter().copied().filter(|filter| filter.reach & probe.relations != 0).chain(own).collect()
    }

    fn cost(&self, rows: f64, above: &[Filter]) -> f64 {
        let (build, probe) = self.build_and_probe();
        let filters = self.probe_filters(above);
        let own = cost::join(build.input_under(above), probe.input_under(&filters), rows, self.method);
        build.cost_under(above) + probe.cost_under(&filters) + own
    }
}
