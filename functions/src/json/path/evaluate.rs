//! Finds a path's items depth first, so those before an error are found, and a search for one stops there.

use std::cell::Cell;
use std::cmp::Ordering;
use std::ops::ControlFlow::{self, Break, Continue};

use tarn_expr::CompareOp;
use tarn_types::interrupt::checkpoint;
use tarn_types::jsonb::{Jsonb, Kind, Node};
use tarn_types::numeric::Numeric;
use tarn_types::{Error, Result, SqlState};

use super::methods::scalar;
use super::tree::{Predicate, Start, Step, Term};
use crate::json::Document;

/// Breaks with an error, or with none once no more items are wanted.
type Flow<T = ()> = ControlFlow<Option<Error>, T>;
type Sink<'s> = &'s mut dyn FnMut(Jsonb) -> Flow;

fn attempt<T>(result: Result<T>) -> Flow<T> {
    result.map_or_else(|error| Break(Some(error)), Continue)
}

fn finish(flow: Flow) -> Result<()> {
    flow.break_value().flatten().map_or(Ok(()), Err)
}

/// Gives `None` for an error that is the document's fault, which makes a predicate unknown and may be silenced.
pub fn tolerate<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if ![SqlState::UNDEFINED_OBJECT, SqlState::PROGRAM_LIMIT_EXCEEDED].contains(&error.state) => {
            Ok(None)
        }
        other => other.map(Some),
    }
}

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub root: Jsonb<'a>,
    pub variables: Jsonb<'a>,
    /// What `@` and `last` stand for.
    pub current: Jsonb<'a>,
    pub last: i64,
    pub is_lax: bool,
    /// Whether a step that does not fit its item gives nothing, rather than an error.
    pub skips_misfits: bool,
    /// The work so far, in bytes.
    pub spent: &'a Cell<usize>,
}

impl Scope<'_> {
    /// Each step can multiply the items, so the work on one value has a limit.
    fn spend(self, bytes: usize) -> Flow {
        const PER_ITEM: usize = 16;
        const MOST: usize = 1 << 29;
        checkpoint();
        self.spent.set(self.spent.get() + PER_ITEM + bytes);
        if self.spent.get() > MOST {
            return Break(Some(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "JSON path visits too many items")));
        }
        Continue(())
    }

    /// Appends the stored form of each item.
    pub fn collect(self, term: &Term, items: &mut Vec<Vec<u8>>) -> Result<()> {
        finish(self.term(term, &mut |item| {
            items.push(item.as_bytes().to_vec());
            self.spend(item.as_bytes().len())
        }))
    }

    /// Strict mode goes on after the first item, since an error may follow.
    pub fn exists(self, term: &Term) -> Result<bool> {
        // Here alone, PostgreSQL passes over what cannot take a sign.
        if let (Start::Signed { operand, .. }, [], true) = (&term.start, &term.steps[..], self.is_lax) {
            return Ok(self.operands(operand)?.iter().any(|item| Jsonb::new(item).kind() == Kind::Number));
        }
        let mut found = false;
        finish(self.term(term, &mut |_| {
            found = true;
            if self.is_lax { Break(None) } else { Continue(()) }
        }))?;
        Ok(found)
    }

    /// The items, in lax mode with an array's elements in its place.
    fn operands(self, term: &Term) -> Result<Vec<Vec<u8>>> {
        let mut items = Vec::new();
        finish(self.term(term, &mut |item| {
            self.unwrapping(item, &mut |item| {
                items.push(item.as_bytes().to_vec());
                self.spend(item.as_bytes().len())
            })
        }))?;
        Ok(items)
    }

    fn unwrapping(self, item: Jsonb, sink: Sink) -> Flow {
        if self.is_lax && item.kind() == Kind::Array { item.elements().try_for_each(sink) } else { sink(item) }
    }

    fn term(self, Term { start, steps }: &Term, sink: Sink) -> Flow {
        let number = |number: Numeric| attempt(scalar(|out| out.number(&number)));
        let computed = match start {
            Start::Root => return self.steps(steps, self.root, sink),
            Start::Current => return self.steps(steps, self.current, sink),
            Start::Constant(value) => return self.steps(steps, Jsonb::new(value), sink),
            Start::Variable(name) => {
                let missing =
                    || Error::new(SqlState::UNDEFINED_OBJECT, format!("could not find jsonpath variable \"{name}\""));
                return self.steps(steps, attempt(self.variables.member(name).ok_or_else(missing))?, sink);
            }
            Start::Signed { is_negated, operand } => {
                return attempt(self.operands(operand))?.iter().try_for_each(|item| {
                    let Node::Number(value) = Jsonb::new(item).node() else {
                        let message = "operand of unary jsonpath operator is not a numeric value";
                        return Break(Some(Error::new(SqlState::SQL_JSON_NUMBER_NOT_FOUND, message)));
                    };
                    self.steps(steps, Jsonb::new(&number(if *is_negated { value.neg() } else { value })?), sink)
                });
            }
            Start::Last => number(self.last.into())?,
            Start::Arithmetic { symbol, apply, operands } => {
                let (left, right) = (attempt(self.operands(&operands[0]))?, attempt(self.operands(&operands[1]))?);
                let Some((left, right)) = sole_number(&left).zip(sole_number(&right)) else {
                    let message = format!("operand of jsonpath operator {symbol} is not a single numeric value");
                    return Break(Some(Error::new(SqlState::SINGLETON_SQL_JSON_ITEM_REQUIRED, message)));
                };
                number(attempt(apply(&left, &right))?)?
            }
            Start::Predicate(predicate) => match attempt(self.test(predicate))? {
                Some(truth) => attempt(scalar(|out| out.bool(truth)))?,
                None => Vec::new(),
            },
        };
        self.steps(steps, Jsonb::new(&computed), sink)
    }

    fn misfit(self, state: SqlState, message: &str) -> Flow {
        if self.skips_misfits { Continue(()) } else { Break(Some(Error::new(state, message))) }
    }

    fn steps(self, steps: &[Step], item: Jsonb, sink: Sink) -> Flow {
        self.spend(0)?;
        let Some((step, rest)) = steps.split_first() else { return sink(item) };
        let scope = Self { skips_misfits: self.skips_misfits || matches!(step, Step::Descendants { .. }), ..self };
        let next: Sink = &mut |item| scope.steps(rest, item, sink);
        match step {
            Step::Member(_) | Step::AllMembers | Step::Filter(_) | Step::Convert(_) => {
                self.unwrapping(item, &mut |item| self.step(step, item, next))
            }
            _ => self.step(step, item, next),
        }
    }

    fn step(self, step: &Step, item: Jsonb, next: Sink) -> Flow {
        let is_array = item.kind() == Kind::Array;
        match step {
            Step::Member(key) => match item.member(key) {
                Some(member) => next(member),
                None if self.skips_misfits => Continue(()),
                None => self.misfit(SqlState::SQL_JSON_MEMBER_NOT_FOUND, &format!("JSON object has no key \"{key}\"")),
            },
            Step::AllMembers if item.kind() == Kind::Object => children(item).try_for_each(next),
            Step::AllMembers => self
                .misfit(SqlState::SQL_JSON_OBJECT_NOT_FOUND, "jsonpath accessor .* can only be applied to an object"),
            Step::AllElements | Step::Elements(_) | Step::Size if !is_array && !self.is_lax => self
                .misfit(SqlState::SQL_JSON_ARRAY_NOT_FOUND, "jsonpath array accessor can only be applied to an array"),
            Step::AllElements => wrapped(item).try_for_each(next),
            Step::Elements(ranges) => self.elements(ranges, &wrapped(item).collect::<Vec<_>>(), next),
            Step::Size => {
                let size = Numeric::from(wrapped(item).count() as i64);
                next(Jsonb::new(&attempt(scalar(|out| out.number(&size)))?))
            }
            Step::Type => next(Jsonb::new(&attempt(scalar(|out| out.string(item.kind().name())))?)),
            Step::Convert(method) => next(Jsonb::new(&attempt(method.apply(item))?)),
            Step::Filter(predicate) => match attempt(Scope { current: item, ..self }.test(predicate))? {
                Some(true) => next(item),
                _ => Continue(()),
            },
            &Step::Descendants { first, last } => descendants(item, first, last, next),
        }
    }

    fn elements(self, ranges: &[(Term, Option<Term>)], elements: &[Jsonb], next: Sink) -> Flow {
        let scope = Self { last: elements.len() as i64 - 1, ..self };
        for (first, last) in ranges {
            let first = attempt(scope.index(first))?;
            let last = attempt(last.as_ref().map_or(Ok(first), |last| scope.index(last)))?;
            if first < 0 || first > last || last > scope.last {
                self.misfit(SqlState::INVALID_SQL_JSON_SUBSCRIPT, "jsonpath array subscript is out of bounds")?;
            }
            (first.max(0)..=last.min(scope.last)).try_for_each(|index| next(elements[index as usize]))?;
        }
        Continue(())
    }

    fn index(self, term: &Term) -> Result<i64> {
        let mut items = Vec::new();
        self.collect(term, &mut items)?;
        let index = sole_number(&items).and_then(|number| number.trunc(0).ok()?.to_integer::<i32>("integer").ok());
        let message = "jsonpath array subscript is not a single numeric value in integer range";
        index.map(i64::from).ok_or_else(|| Error::new(SqlState::INVALID_SQL_JSON_SUBSCRIPT, message))
    }

    /// `None` is unknown.
    fn test(self, predicate: &Predicate) -> Result<Option<bool>> {
        Ok(match predicate {
            Predicate::And(operands) | Predicate::Or(operands) => {
                let decisive = Some(matches!(predicate, Predicate::Or(_)));
                let left = self.test(&operands[0])?;
                let right = if left == decisive { left } else { self.test(&operands[1])? };
                if right == decisive { right } else { left.and(right) }
            }
            Predicate::Not(operand) => self.test(operand)?.map(|truth| !truth),
            Predicate::IsUnknown(operand) => Some(self.test(operand)?.is_none()),
            Predicate::Exists(term) => tolerate(self.exists(term))?,
            Predicate::Compare(op, left, right) => {
                let Some(left) = tolerate(self.operands(left))? else { return Ok(None) };
                let Some(right) = tolerate(self.operands(right))? else { return Ok(None) };
                self.any(
                    left.iter().flat_map(|a| right.iter().map(move |b| compare(*op, Jsonb::new(a), Jsonb::new(b)))),
                )
            }
            Predicate::StartsWith(whole, prefix) => {
                let Some(items) = tolerate(self.operands(whole))? else { return Ok(None) };
                let mut prefixes = Vec::new();
                self.collect(prefix, &mut prefixes)?;
                self.any(items.iter().map(|item| Some(string(item)?.starts_with(string(prefixes.first()?)?))))
            }
            Predicate::Matches(term, regex) => {
                let Some(items) = tolerate(self.operands(term))? else { return Ok(None) };
                let matches =
                    items.iter().map(|item| string(item).map(|it| regex.borrow_mut().is_match(it)).transpose());
                self.any(matches.collect::<Result<Vec<_>>>()?.into_iter())
            }
        })
    }

    /// In lax mode one that is true outweighs one that is unknown. In strict mode it is the other way round.
    fn any(self, truths: impl Iterator<Item = Option<bool>>) -> Option<bool> {
        let (decisive, mut result) = (self.is_lax.then_some(true), Some(false));
        for truth in truths.filter(|truth| *truth != Some(false)) {
            if truth == decisive {
                return truth;
            }
            result = truth;
        }
        result
    }
}

fn children(item: Jsonb<'_>) -> impl Iterator<Item = Jsonb<'_>> {
    item.members().flatten().map(|(_, value)| value).chain(item.elements())
}

/// An array's elements, or anything else alone.
fn wrapped(item: Jsonb<'_>) -> impl Iterator<Item = Jsonb<'_>> {
    item.elements().chain((item.kind() != Kind::Array).then_some(item))
}

fn descendants(item: Jsonb, first: u32, last: u32, next: Sink) -> Flow {
    let mut pending = vec![(item, 0)];
    while let Some((item, level)) = pending.pop() {
        if level >= first || (first.min(last) == Step::DEEPEST && level > 0 && item.kind().is_scalar()) {
            next(item)?;
        }
        if level < last {
            let start = pending.len();
            pending.extend(children(item).map(|child| (child, level + 1)));
            pending[start..].reverse();
        }
    }
    Continue(())
}

fn sole_number(items: &[Vec<u8>]) -> Option<Numeric> {
    let [item] = items else { return None };
    if let Node::Number(number) = Jsonb::new(item).node() { Some(number) } else { None }
}

fn string(item: &[u8]) -> Option<&str> {
    if let Node::String(text) = Jsonb::new(item).node() { Some(text) } else { None }
}

fn compare(op: CompareOp, left: Jsonb, right: Jsonb) -> Option<bool> {
    let order = match (left.node(), right.node()) {
        (Node::Null, Node::Null) => Ordering::Equal,
        (Node::Null, _) | (_, Node::Null) => return Some(op == CompareOp::NotEq),
        (Node::Bool(left), Node::Bool(right)) => left.cmp(&right),
        (Node::Number(left), Node::Number(right)) => left.cmp(&right),
        (Node::String(left), Node::String(right)) => left.cmp(right),
        _ => return None,
    };
    Some(match op {
        CompareOp::Less => order.is_lt(),
        CompareOp::LessEq => order.is_le(),
        CompareOp::Greater => order.is_gt(),
        CompareOp::GreaterEq => order.is_ge(),
        CompareOp::Eq | CompareOp::NotDistinct => order.is_eq(),
        CompareOp::NotEq | CompareOp::Distinct => order.is_ne(),
    })
}
