//! Runs a tree on the library's engines, and decides whether their choice of match is PostgreSQL's.

use std::ops::Range;

use regex_automata::util::captures::Captures;
use regex_automata::{Input, meta};
use regex_syntax::hir::{self, ClassUnicode, Hir, Look};

use super::Groups;
use super::spans::Spans;
use super::tree::{Kind, Node, Preference};

pub struct Automaton {
    regex: meta::Regex,
    cache: meta::Cache,
    /// Present if the library finds the same end and groups as PostgreSQL.
    captures: Option<Captures>,
    /// A faster way to the same groups.
    spans: Option<Spans>,
}

impl Automaton {
    /// There is none for back references, lookaround, or a pattern that is too large.
    pub fn build(tree: &Node, groups: usize) -> Option<Self> {
        let regex = meta::Regex::builder().build_from_hir(&translate(tree)?).ok()?;
        let captures = agrees(tree).then(|| regex.create_captures());
        let spans = (captures.is_some() && tree.has_groups).then(|| Spans::compile(tree, groups)).flatten();
        Some(Self { cache: regex.create_cache(), captures, spans, regex })
    }

    pub fn is_exact(&self) -> bool {
        self.captures.is_some()
    }

    pub fn is_match(&mut self, text: &str) -> bool {
        self.regex.search_half_with(&mut self.cache, &Input::new(text).earliest(true)).is_some()
    }

    /// Unless the automaton is exact, only the start of the match counts, and `groups` is left alone.
    pub fn find(&mut self, text: &str, from: usize, groups: &mut Groups) -> Option<Range<usize>> {
        let input = Input::new(text).range(from..);
        let Some(captures) = &mut self.captures else {
            return self.regex.search_with(&mut self.cache, &input).map(|found| found.range());
        };
        if let Some(spans) = &mut self.spans {
            let span = match spans.is_anchored() {
                true => (from == 0).then_some(0..text.len())?,
                false => self.regex.search_with(&mut self.cache, &input)?.range(),
            };
            if let Ok(is_match) = spans.matches(text, span.start, span.end, groups) {
                return groups[0].clone().filter(|_| is_match);
            }
        }
        self.regex.search_captures_with(&mut self.cache, &input, captures);
        for (number, group) in groups.iter_mut().enumerate() {
            *group = captures.get_group(number).map(|span| span.range());
        }
        groups[0].clone()
    }
}

fn translate(node: &Node) -> Option<Hir> {
    let all = |nodes: &[Node]| nodes.iter().map(translate).collect::<Option<_>>();
    Some(match &node.kind {
        Kind::Class(class) => Hir::class(hir::Class::Unicode(class.clone())),
        Kind::Look(look) => Hir::look(*look),
        Kind::Sequence(parts) => Hir::concat(all(parts)?),
        Kind::Alternatives(branches) => Hir::alternation(all(branches)?),
        Kind::Repeat(repeat) => {
            let sub = translate(&repeat.body)?.into();
            Hir::repetition(hir::Repetition { min: repeat.min, max: repeat.max, greedy: true, sub })
        }
        Kind::Group(number, body) => {
            Hir::capture(hir::Capture { index: *number as u32, name: None, sub: translate(body)?.into() })
        }
        Kind::Lookaround { .. } | Kind::Backreference { .. } => return None,
    })
}

/// Whether taking the first way to match, with greedy repeats, also gives each part its longest match.
///
/// That holds if the next character settles every choice. It still holds with a repeat of fixed-length steps that may
/// have to give some back, since it tries its lengths from the longest down, provided that nothing else can make up
/// for them: no other part varies in length before the next group begins or ends, and none at all unless the pattern
/// is anchored at the end.
fn agrees(tree: &Node) -> bool {
    if tree.clashes_with(Some(Preference::Longest)) {
        return false;
    }
    let Kind::Sequence(parts) = &tree.kind else { return settled_start(tree, &ClassUnicode::empty()).is_some() };
    let is_anchored = matches!(parts.last(), Some(Node { kind: Kind::Look(Look::End), .. }));
    let (mut follows, mut varies) = (ClassUnicode::empty(), false);
    for part in parts.iter().rev() {
        let (pieces, is_group) = match &part.kind {
            Kind::Group(_, body) if let Kind::Sequence(pieces) = &body.kind => (&pieces[..], true),
            _ => (std::slice::from_ref(part), false),
        };
        varies &= !(is_group && is_anchored);
        for piece in pieces.iter().rev() {
            let unsettled = || if varies { None } else { start_of_steps(piece, &follows) };
            let Some(start) = settled_start(piece, &follows).or_else(unsettled) else { return false };
            follows = start;
            varies |= !is_fixed(piece);
        }
        varies &= !(is_group && is_anchored);
    }
    true
}

/// Whether the node leaves no choice at all.
fn is_fixed(node: &Node) -> bool {
    match &node.kind {
        Kind::Class(_) | Kind::Look(_) => true,
        Kind::Sequence(parts) => parts.iter().all(is_fixed),
        Kind::Repeat(repeat) => repeat.max == Some(repeat.min) && is_fixed(&repeat.body),
        Kind::Group(_, body) => is_fixed(body),
        _ => false,
    }
}

fn can_be_empty(node: &Node) -> bool {
    match &node.kind {
        Kind::Class(_) => false,
        Kind::Sequence(parts) => parts.iter().all(can_be_empty),
        Kind::Alternatives(branches) => branches.iter().any(can_be_empty),
        Kind::Repeat(repeat) => repeat.min == 0 || can_be_empty(&repeat.body),
        Kind::Group(_, body) => can_be_empty(body),
        _ => true,
    }
}

/// The characters that can come first, if the node repeats steps of one length.
fn start_of_steps(node: &Node, follows: &ClassUnicode) -> Option<ClassUnicode> {
    let Kind::Repeat(repeat) = &node.kind else { return None };
    if !is_fixed(&repeat.body) || repeat.body.has_groups || can_be_empty(&repeat.body) {
        return None;
    }
    let mut start = settled_start(&repeat.body, follows)?;
    if repeat.min == 0 {
        start.union(follows);
    }
    Some(start)
}

/// The characters that can come first, given those that can follow, if the next character settles every choice.
fn settled_start(node: &Node, follows: &ClassUnicode) -> Option<ClassUnicode> {
    match &node.kind {
        Kind::Class(class) => Some(class.clone()),
        Kind::Look(_) => Some(follows.clone()),
        Kind::Group(_, body) => settled_start(body, follows),
        Kind::Sequence(parts) => parts.iter().try_rfold(follows.clone(), |follows, part| settled_start(part, &follows)),
        Kind::Alternatives(branches) if !can_be_empty(node) => branches
            .iter()
            .try_fold(ClassUnicode::empty(), |start, branch| disjoint_union(start, &settled_start(branch, follows)?)),
        Kind::Repeat(repeat) if is_fixed(node) && !node.has_groups => settled_start(&repeat.body, follows),
        // The library keeps a group of an earlier round, which PostgreSQL forgets.
        Kind::Repeat(repeat) if !can_be_empty(&repeat.body) && (repeat.max == Some(1) || !node.has_groups) => {
            let either = disjoint_union(first_characters(&repeat.body), follows)?;
            let start = settled_start(&repeat.body, if repeat.max == Some(1) { follows } else { &either })?;
            Some(if repeat.min == 0 { either } else { start })
        }
        _ => None,
    }
}

/// The characters that a match of the node can begin with.
fn first_characters(node: &Node) -> ClassUnicode {
    let parts = match &node.kind {
        Kind::Class(class) => return class.clone(),
        Kind::Group(_, body) => return first_characters(body),
        Kind::Repeat(repeat) => return first_characters(&repeat.body),
        Kind::Sequence(parts) => {
            &parts[..parts.iter().position(|it| !can_be_empty(it)).map_or(parts.len(), |at| at + 1)]
        }
        Kind::Alternatives(branches) => branches,
        _ => &[],
    };
    ClassUnicode::new(parts.iter().flat_map(|part| first_characters(part).ranges().to_vec()))
}

fn disjoint_union(mut class: ClassUnicode, other: &ClassUnicode) -> Option<ClassUnicode> {
    let mut common = class.clone();
    common.intersect(other);
    class.union(other);
    common.ranges().is_empty().then_some(class)
}
