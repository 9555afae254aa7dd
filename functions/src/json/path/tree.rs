//! A parsed path.

use std::cell::RefCell;

use tarn_expr::CompareOp;
use tarn_types::Result;
use tarn_types::numeric::Numeric;

use crate::regex::Regex;

pub struct Path {
    /// Whether arrays are unwrapped and wrapped as a step needs, and a step that does not fit gives nothing.
    pub is_lax: bool,
    pub term: Term,
}

/// Gives a sequence of items, by applying each step to each item of the one before it.
pub struct Term {
    pub start: Start,
    pub steps: Vec<Step>,
}

impl From<Start> for Term {
    fn from(start: Start) -> Self {
        Self { start, steps: Vec::new() }
    }
}

impl From<Predicate> for Term {
    fn from(predicate: Predicate) -> Self {
        Start::Predicate(predicate.into()).into()
    }
}

pub type Arithmetic = fn(&Numeric, &Numeric) -> Result<Numeric>;

pub enum Start {
    Root,
    Current,
    Last,
    Variable(String),
    /// The stored form of a `jsonb` scalar.
    Constant(Vec<u8>),
    Signed {
        is_negated: bool,
        operand: Box<Term>,
    },
    Arithmetic {
        symbol: &'static str,
        apply: Arithmetic,
        operands: Box<[Term; 2]>,
    },
    Predicate(Box<Predicate>),
}

pub enum Step {
    Member(String),
    AllMembers,
    /// Each is an index, or the first and last of a range.
    Elements(Vec<(Term, Option<Term>)>),
    AllElements,
    /// What is from `first` to `last` levels down. If both are [`Step::DEEPEST`], the scalars at any level.
    Descendants {
        first: u32,
        last: u32,
    },
    Filter(Predicate),
    Type,
    Size,
    Convert(Method),
}

impl Step {
    pub const DEEPEST: u32 = u32::MAX;
}

/// A method that turns a scalar into another.
pub struct Method {
    pub name: &'static str,
    /// The precision and scale of `decimal`.
    pub digits: Option<(u32, i32)>,
}

pub enum Predicate {
    And(Box<[Self; 2]>),
    Or(Box<[Self; 2]>),
    Not(Box<Self>),
    IsUnknown(Box<Self>),
    Exists(Term),
    Compare(CompareOp, Term, Term),
    StartsWith(Term, Term),
    Matches(Term, Box<RefCell<Regex>>),
}
