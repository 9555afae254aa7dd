//! Divides a plan into its pipelines, as the engine does.

use crate::physical::{Node, Operator};

pub(super) struct Pipelines<'a> {
    /// In the order in which they run, each from its source to its sink.
    pub all: Vec<Vec<&'a Node>>,
    /// By node, the number of the last pipeline in which its rows come out. The first is 1.
    pub numbers: Vec<usize>,
}

/// Whether the operator takes in all of an input before it gives a row.
pub(super) fn blocks(operator: &Operator) -> bool {
    match operator {
        Operator::Join(_)
        | Operator::Aggregate { .. }
        | Operator::GroupingSets { .. }
        | Operator::Window { .. }
        | Operator::Sort { .. }
        | Operator::With { .. }
        | Operator::Recursive { .. } => true,
        Operator::Scan(_)
        | Operator::Values { .. }
        | Operator::Shared { .. }
        | Operator::Filter { .. }
        | Operator::Compute { .. }
        | Operator::Unnest { .. }
        | Operator::Limit { .. }
        | Operator::Append { .. } => false,
    }
}

impl<'a> Pipelines<'a> {
    pub fn of(root: &'a Node) -> Self {
        let mut pipelines = Self { all: Vec::new(), numbers: vec![0; root.walk().count()] };
        pipelines.visit(root);
        pipelines
    }

    /// Gives the positions of the pipelines in which the node's rows come out.
    fn visit(&mut self, node: &'a Node) -> Vec<usize> {
        let (kept, passed_on) = match &node.operator {
            Operator::Join(join) => (vec![&join.build], vec![&join.probe]),
            Operator::With { definition, body, .. } => (vec![&**definition], vec![&**body]),
            operator if blocks(operator) => (node.inputs(), Vec::new()),
            _ => (Vec::new(), node.inputs()),
        };
        kept.into_iter().for_each(|input| drop(self.feed(input, node)));
        let mut open: Vec<usize> = passed_on.into_iter().flat_map(|input| self.feed(input, node)).collect();
        if open.is_empty() {
            open.push(self.all.len());
            self.all.push(vec![node]);
        }
        self.numbers[node.id] = open[open.len() - 1] + 1;
        open
    }

    fn feed(&mut self, input: &'a Node, node: &'a Node) -> Vec<usize> {
        let open = self.visit(input);
        open.iter().for_each(|&pipeline| self.all[pipeline].push(node));
        open
    }
}
