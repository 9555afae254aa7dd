//! A parsed pattern.

use std::sync::Arc;

use regex_syntax::hir::{ClassUnicode, Look};
use tarn_types::Result;

use super::too_complex;

/// Bounds the recursion of everything that walks a tree.
pub const MAX_DEPTH: usize = 200;
const MAX_WEIGHT: usize = 1 << 20;

/// Which of its matches a node takes when it has the choice.
#[derive(Clone, Copy, PartialEq)]
pub enum Preference {
    Longest,
    Shortest,
}

pub struct Repeat {
    pub body: Node,
    pub min: u32,
    pub max: Option<u32>,
    /// A fixed count leaves the preference to the body.
    pub preference: Option<Preference>,
}

pub enum Kind {
    /// One character.
    Class(ClassUnicode),
    Look(Look),
    Lookaround {
        body: Box<Node>,
        is_behind: bool,
        is_negated: bool,
    },
    Sequence(Vec<Node>),
    Alternatives(Vec<Node>),
    Repeat(Box<Repeat>),
    Group(usize, Arc<Node>),
    /// The number and body of the group that it repeats.
    Backreference {
        number: usize,
        body: Arc<Node>,
        ignores_case: bool,
    },
}

pub struct Node {
    pub kind: Kind,
    pub preference: Option<Preference>,
    /// Whether some part has the other preference.
    pub is_mixed: bool,
    pub has_groups: bool,
    pub has_backreferences: bool,
    depth: usize,
    /// The number of nodes, with counted repeats written out.
    weight: usize,
}

impl Node {
    pub fn new(kind: Kind) -> Result<Self> {
        let (children, own, copies) = match &kind {
            Kind::Class(_) | Kind::Look(_) => (&[][..], None, 1),
            Kind::Lookaround { body, .. } => (std::slice::from_ref(&**body), None, 1),
            Kind::Group(_, body) | Kind::Backreference { body, .. } => (std::slice::from_ref(&**body), None, 1),
            Kind::Sequence(parts) => (&parts[..], None, 1),
            Kind::Alternatives(branches) => (&branches[..], Some(Preference::Longest), 1),
            Kind::Repeat(it) => (std::slice::from_ref(&it.body), it.preference, it.max.unwrap_or(it.min + 1)),
        };
        let depth = 1 + children.iter().map(|child| child.depth).max().unwrap_or(0);
        let weight = 1 + children.iter().map(|child| child.weight).sum::<usize>() * copies as usize;
        if depth > MAX_DEPTH || weight > MAX_WEIGHT {
            return Err(too_complex());
        }
        let parts = if matches!(kind, Kind::Lookaround { .. } | Kind::Backreference { .. }) { &[] } else { children };
        let preference = own.or_else(|| parts.iter().find_map(|part| part.preference));
        Ok(Self {
            preference,
            is_mixed: parts.iter().any(|part| part.clashes_with(preference)),
            has_groups: matches!(kind, Kind::Group(..)) || parts.iter().any(|part| part.has_groups),
            has_backreferences: matches!(kind, Kind::Backreference { .. })
                || parts.iter().any(|part| part.has_backreferences),
            depth,
            weight,
            kind,
        })
    }

    /// Whether the node, or a part of it, has a preference other than the given one.
    pub fn clashes_with(&self, preference: Option<Preference>) -> bool {
        self.is_mixed || self.preference.zip(preference).is_some_and(|(own, other)| own != other)
    }

    /// Whether more matters of a match than where it begins and ends.
    pub fn has_structure(&self) -> bool {
        self.has_groups || self.has_backreferences
    }
}
