//! Chooses a match and its groups by PostgreSQL's rules.
//!
//! The match is the longest or the shortest of those that begin first, as the pattern prefers. It is then divided among
//! the parts, from left to right, each taking the length that it prefers among those that let the rest match.
//!
//! The lengths come from carrying a whole set of offsets through the tree, so nothing is retried. A back reference
//! passes there for whatever its group could match, and is compared only when the match is divided. That can fail, and
//! is the only cause of backtracking.

use std::cell::Cell;
use std::collections::HashSet;
use std::ops::Range;

use regex_automata::util::look::LookMatcher;
use regex_syntax::hir::Look;
use tarn_types::interrupt::checkpoint;
use tarn_types::{Error, Result, SqlState};

use super::tree::{Kind, Node, Preference, Repeat};
use super::{Groups, after_character, class, too_complex};

/// The steps after which a search gives up.
const MAX_STEPS: usize = 200_000_000;
/// Bounds the recursion over the parts of a match.
const MAX_DIVISIONS: usize = 600;

/// Byte offsets, ascending.
type Offsets = Vec<usize>;

pub fn find(tree: &Node, text: &str, from: usize, groups: &mut Groups) -> Result<Option<Range<usize>>> {
    let steps = Cell::new(0);
    let walk = Walk { text, steps: &steps, limit: text.len(), is_backward: false, ignores_constraints: false };
    let mut start = from;
    while start <= text.len() {
        for end in by_preference(walk.node(tree, vec![start])?, tree.preference) {
            groups.fill(None);
            if (Divider { walk, groups, depth: 0 }).node(tree, start..end)? {
                groups[0] = Some(start..end);
                return Ok(Some(start..end));
            }
        }
        start = after_character(text, start);
    }
    Ok(None)
}

fn by_preference(mut ends: Offsets, preference: Option<Preference>) -> Offsets {
    if preference != Some(Preference::Shortest) {
        ends.reverse();
    }
    ends
}

/// Finds where matches end, given where they begin, or the reverse.
#[derive(Clone, Copy)]
struct Walk<'a> {
    text: &'a str,
    steps: &'a Cell<usize>,
    /// The offset that the walk may not pass.
    limit: usize,
    is_backward: bool,
    /// Set within a back reference, which repeats its group's text but not the conditions on its surroundings.
    ignores_constraints: bool,
}

impl Walk<'_> {
    fn forward_to(self, limit: usize) -> Self {
        Self { limit, is_backward: false, ..self }
    }

    fn backward_to(self, limit: usize) -> Self {
        Self { limit, is_backward: true, ..self }
    }

    fn node(self, node: &Node, mut offsets: Offsets) -> Result<Offsets> {
        checkpoint();
        self.steps.set(self.steps.get() + offsets.len() + 1);
        if self.steps.get() > MAX_STEPS {
            return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "regular expression takes too long to match"));
        }
        match &node.kind {
            _ if offsets.is_empty() => {}
            Kind::Class(class) => offsets.retain_mut(|at| self.step(at).is_some_and(|it| class::contains(class, it))),
            Kind::Look(_) | Kind::Lookaround { .. } if self.ignores_constraints => {}
            Kind::Look(look) => offsets.retain(|&at| self.holds(*look, at)),
            Kind::Lookaround { body, is_behind, is_negated } => {
                let walk = if *is_behind { self.backward_to(0) } else { self.forward_to(self.text.len()) };
                for at in std::mem::take(&mut offsets) {
                    offsets.extend((walk.node(body, vec![at])?.is_empty() == *is_negated).then_some(at));
                }
            }
            Kind::Sequence(parts) => return self.sequence(parts, offsets),
            Kind::Alternatives(branches) => {
                let starts = std::mem::take(&mut offsets);
                for branch in branches {
                    offsets.extend(self.node(branch, starts.clone())?);
                }
                offsets.sort_unstable();
                offsets.dedup();
            }
            Kind::Repeat(repeat) => return self.repeat(&repeat.body, repeat.min, repeat.max, offsets),
            Kind::Group(_, body) => return self.node(body, offsets),
            Kind::Backreference { body, .. } => return Self { ignores_constraints: true, ..self }.node(body, offsets),
        }
        Ok(offsets)
    }

    /// Moves over a character.
    fn step(self, at: &mut usize) -> Option<char> {
        if self.is_backward {
            self.text[self.limit..*at].chars().next_back().inspect(|passed| *at -= passed.len_utf8())
        } else {
            self.text[*at..self.limit].chars().next().inspect(|passed| *at += passed.len_utf8())
        }
    }

    fn holds(self, look: Look, at: usize) -> bool {
        let look = regex_automata::util::look::Look::from_repr(look.as_repr());
        look.is_some_and(|look| LookMatcher::new().matches(look, self.text.as_bytes(), at))
    }

    fn sequence(self, parts: &[Node], offsets: Offsets) -> Result<Offsets> {
        let through = |offsets, part| self.node(part, offsets);
        if self.is_backward {
            parts.iter().try_rfold(offsets, through)
        } else {
            parts.iter().try_fold(offsets, through)
        }
    }

    fn repeat(self, body: &Node, min: u32, max: Option<u32>, offsets: Offsets) -> Result<Offsets> {
        let mut fresh = (0..min).try_fold(offsets, |offsets, _| self.node(body, offsets))?;
        let mut reached: HashSet<usize> = fresh.iter().copied().collect();
        for _ in min..max.unwrap_or(u32::MAX) {
            fresh = self.node(body, fresh)?;
            fresh.retain(|&at| reached.insert(at));
            if fresh.is_empty() {
                break;
            }
        }
        let mut reached = Vec::from_iter(reached);
        reached.sort_unstable();
        Ok(reached)
    }
}

/// The offsets that are in both sets.
fn common(mut offsets: Offsets, others: &Offsets) -> Offsets {
    offsets.retain(|at| others.binary_search(at).is_ok());
    offsets
}

/// Divides a span that a node matches among its parts. It gives `false` if a back reference differs.
struct Divider<'a> {
    walk: Walk<'a>,
    groups: &'a mut Groups,
    depth: usize,
}

impl Divider<'_> {
    fn node(&mut self, node: &Node, span: Range<usize>) -> Result<bool> {
        match &node.kind {
            _ if !node.has_structure() => Ok(true),
            Kind::Group(number, body) => {
                self.groups[*number] = Some(span.clone());
                self.node(body, span)
            }
            Kind::Backreference { .. } => Ok(self.repeats_group(node, 1, Some(1), span)),
            Kind::Sequence(parts) => self.sequence(parts, span),
            Kind::Alternatives(branches) => {
                for branch in branches {
                    let ends = self.walk.forward_to(span.end).node(branch, vec![span.start])?;
                    if ends.last() == Some(&span.end) && self.attempt(|this| this.node(branch, span.clone()))? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
            Kind::Repeat(repeat) => self.repeat(repeat, node.preference, span),
            Kind::Class(_) | Kind::Look(_) | Kind::Lookaround { .. } => Ok(true),
        }
    }

    /// Undoes the changes to the groups if `divide` fails.
    fn attempt(&mut self, divide: impl FnOnce(&mut Self) -> Result<bool>) -> Result<bool> {
        if self.depth == MAX_DIVISIONS {
            return Err(too_complex());
        }
        let before = self.groups.clone();
        self.depth += 1;
        let is_divided = divide(self)?;
        self.depth -= 1;
        if !is_divided {
            *self.groups = before;
        }
        Ok(is_divided)
    }

    /// Leading parts that have no groups and agree in their preference choose their length as one.
    fn sequence(&mut self, parts: &[Node], span: Range<usize>) -> Result<bool> {
        match parts {
            [only] => return self.node(only, span),
            _ if !parts.iter().any(Node::has_structure) => return Ok(true),
            _ => {}
        }
        let (mut plain, mut preference) = (0, None);
        while !parts[plain].has_structure() && !parts[plain].clashes_with(preference) {
            preference = preference.or(parts[plain].preference);
            plain += 1;
        }
        let (head, tail) = parts.split_at(plain.max(1));
        let head_ends = self.walk.forward_to(span.end).sequence(head, vec![span.start])?;
        let tail_starts = self.walk.backward_to(span.start).sequence(tail, vec![span.end])?;
        for middle in by_preference(common(head_ends, &tail_starts), preference.or(head[0].preference)) {
            let divide = |this: &mut Self| {
                Ok(this.sequence(head, span.start..middle)? && this.sequence(tail, middle..span.end)?)
            };
            if self.attempt(divide)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn repeat(&mut self, repeat: &Repeat, preference: Option<Preference>, span: Range<usize>) -> Result<bool> {
        let Repeat { body, min, max, .. } = repeat;
        if matches!(body.kind, Kind::Backreference { .. }) {
            return Ok(self.repeats_group(body, *min, *max, span));
        }
        if *min == 0 || body.has_backreferences {
            return self.rounds(repeat, span);
        }
        // Only the last round sets groups, so the others choose their length as one.
        let others = self.walk.forward_to(span.end).repeat(body, min - 1, max.map(|max| max - 1), vec![span.start])?;
        let last_starts = self.walk.backward_to(span.start).node(body, vec![span.end])?;
        match by_preference(common(others, &last_starts), preference).first() {
            Some(&middle) => self.node(body, middle..span.end),
            None => Ok(false),
        }
    }

    /// Divides a span into rounds, each of the length that the body prefers. A round is empty only to make up the count.
    fn rounds(&mut self, Repeat { body, min, max, .. }: &Repeat, span: Range<usize>) -> Result<bool> {
        if span.is_empty() && *min == 0 && body.preference == Some(Preference::Shortest) {
            return Ok(true);
        }
        let (min_rounds, before) = ((*min).max(1) as usize, self.groups.clone());
        let can_finish = self.walk.backward_to(span.start).repeat(body, 0, *max, vec![span.end])?;
        // The rounds still to try, each with its number. The last is tried first.
        let mut pending = vec![(0, span.start..span.start)];
        while let Some((count, round)) = pending.pop() {
            self.groups.clone_from(&before);
            if count > 0 && !self.node(body, round.clone())? {
                continue;
            }
            if round.end == span.end && count >= min_rounds {
                return Ok(true);
            }
            if max.is_none_or(|max| count < max as usize) {
                let mut ends = common(self.walk.forward_to(span.end).node(body, vec![round.end])?, &can_finish);
                ends.retain(|&end| end > round.end || count + (span.end - end) < min_rounds);
                let ends = by_preference(ends, body.preference);
                pending.extend(ends.into_iter().rev().map(|end| (count + 1, round.end..end)));
            }
        }
        *self.groups = before;
        Ok(span.is_empty() && *min == 0)
    }

    /// Whether a span is so many copies of the text that a back reference stands for.
    fn repeats_group(&self, reference: &Node, min: u32, max: Option<u32>, span: Range<usize>) -> bool {
        let Kind::Backreference { number, ignores_case, .. } = reference.kind else { return false };
        let Some(group) = self.groups[number].clone() else { return false };
        let (original, copies) = (&self.walk.text.as_bytes()[group], &self.walk.text.as_bytes()[span]);
        if original.is_empty() {
            return copies.is_empty();
        }
        let is_same = |copy: &[u8]| if ignores_case { copy.eq_ignore_ascii_case(original) } else { copy == original };
        let count = (copies.len() / original.len()) as u32;
        (min..=max.unwrap_or(u32::MAX)).contains(&count) && copies.chunks(original.len()).all(is_same)
    }
}
