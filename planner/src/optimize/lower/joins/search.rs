//! The search for the cheapest join tree.

use std::rc::Rc;

use super::graph::Graph;
use super::tree::Tree;

/// The most relations, and the most joins to try among them, for which the search is exhaustive.
const MAX_EXHAUSTIVE_RELATIONS: usize = 12;
const MAX_EXHAUSTIVE_JOINS: usize = 8_000;

pub(super) fn cheapest(graph: &Graph, leaves: Vec<Rc<Tree>>) -> Rc<Tree> {
    exhaustive(graph, &leaves).unwrap_or_else(|| greedy(graph, leaves))
}

/// Dynamic programming over subsets, with bushy trees. Gives up if that takes too long or needs a cross product.
fn exhaustive(graph: &Graph, leaves: &[Rc<Tree>]) -> Option<Rc<Tree>> {
    if leaves.len() > MAX_EXHAUSTIVE_RELATIONS {
        return None;
    }
    let mut best: Vec<Option<Rc<Tree>>> = vec![None; 1 << leaves.len()];
    for (index, leaf) in leaves.iter().enumerate() {
        best[1 << index] = Some(Rc::clone(leaf));
    }
    let mut budget = MAX_EXHAUSTIVE_JOINS;
    for set in 1..best.len() {
        // Each split is met once, as the part without the set's first relation.
        let others = set & (set - 1);
        let mut part = others;
        while part != 0 {
            if let (Some(a), Some(b)) = (&best[part], &best[set ^ part])
                && let Some(tree) = Tree::join(graph, a, b, false, best[set].as_deref())
            {
                budget = budget.checked_sub(1)?;
                if best[set].as_ref().is_none_or(|rival| tree.cost < rival.cost) {
                    best[set] = Some(Rc::new(tree));
                }
            }
            part = (part - 1) & others;
        }
    }
    best.pop()?
}

/// Keeps making the join with the smallest result (Fegaras). Cross products come last.
fn greedy(graph: &Graph, leaves: Vec<Rc<Tree>>) -> Rc<Tree> {
    let mut parts: Vec<Rc<Tree>> = Vec::new();
    let mut candidates: Vec<Tree> = Vec::new();
    let mut waiting = leaves;
    loop {
        for new in waiting.drain(..) {
            candidates.extend(parts.iter().filter_map(|part| Tree::join(graph, part, &new, false, None)));
            parts.push(new);
        }
        if parts.len() == 1 {
            return parts.remove(0);
        }
        if candidates.is_empty() {
            candidates.extend(smallest_cross_product(graph, &mut parts));
        }
        let rank = |index: &usize| (candidates[*index].estimate.rows, candidates[*index].cost);
        let smallest = (0..candidates.len()).min_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap_or(a.cmp(b)));
        let chosen = candidates.swap_remove(smallest.expect("the written order shows that some join is legal"));
        candidates.retain(|candidate| candidate.relations & chosen.relations == 0);
        parts.retain(|part| part.relations & chosen.relations == 0);
        waiting.push(Rc::new(chosen));
    }
}

fn smallest_cross_product(graph: &Graph, parts: &mut [Rc<Tree>]) -> Option<Tree> {
    parts.sort_by(|a, b| a.estimate.rows.total_cmp(&b.estimate.rows));
    let mut pairs = (1..parts.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
    pairs.find_map(|(first, second)| Tree::join(graph, &parts[first], &parts[second], true, None))
}
