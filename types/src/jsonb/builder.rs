//! Writes `jsonb` values.

use std::ops::Range;

use super::{ARRAY, FALSE, Jsonb, MAX_DEPTH, NULL, NUMBER, OBJECT, STRING, TRUE, key_order, too_deep};
use crate::numeric::Numeric;
use crate::{Error, Result, SqlState};

/// The most bytes in a value, as in PostgreSQL.
const MAX_BYTES: usize = (1 << 28) - 1;

/// Builds a value from its parts in text order. Inside an object, each value follows a [`Self::key`]. Keys may come in
/// any order, and the last of equal keys wins.
#[derive(Debug, Default)]
pub struct JsonbBuilder {
    bytes: Vec<u8>,
    /// Where the finished children of all open containers are.
    children: Vec<Range<usize>>,
    open: Vec<Container>,
    /// An object's bytes and members while they are sorted. They are kept for their memory.
    unsorted: Vec<u8>,
    members: Vec<[Range<usize>; 2]>,
}

#[derive(Debug)]
struct Container {
    start: usize,
    first_child: usize,
}

impl JsonbBuilder {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn null(&mut self) {
        self.push(NULL, &[]);
    }

    pub fn bool(&mut self, value: bool) {
        self.push(if value { TRUE } else { FALSE }, &[]);
    }

    /// JSON has no NaN or infinities, so those become strings.
    pub fn number(&mut self, value: &Numeric) {
        if value.is_finite() { value.encode(|bytes| self.push(NUMBER, bytes)) } else { self.string(&value.to_string()) }
    }

    pub fn string(&mut self, value: &str) {
        self.push(STRING, value.as_bytes());
    }

    pub fn key(&mut self, key: &str) {
        self.string(key);
    }

    /// Copies a finished value.
    pub fn value(&mut self, value: Jsonb) {
        self.push(value.tag(), value.payload());
    }

    /// Adds an array of finished values.
    pub fn array<'a>(&mut self, elements: impl Iterator<Item = Jsonb<'a>>) {
        self.begin_array();
        elements.for_each(|element| self.value(element));
        self.end();
    }

    /// Adds an object of finished values.
    pub fn object<'a>(&mut self, members: impl Iterator<Item = (&'a str, Jsonb<'a>)>) {
        self.begin_object();
        for (key, value) in members {
            self.key(key);
            self.value(value);
        }
        self.end();
    }

    fn push(&mut self, tag: u8, payload: &[u8]) {
        let start = self.bytes.len();
        self.bytes.push(tag);
        self.bytes.extend_from_slice(payload);
        self.children.push(start..self.bytes.len());
    }

    pub fn begin_array(&mut self) {
        self.begin(ARRAY);
    }

    pub fn begin_object(&mut self) {
        self.begin(OBJECT);
    }

    fn begin(&mut self, tag: u8) {
        self.open.push(Container { start: self.bytes.len(), first_child: self.children.len() });
        self.bytes.push(tag);
    }

    /// Closes the innermost array or object.
    pub fn end(&mut self) {
        let Container { start, first_child } = self.open.pop().expect("a container is open");
        if self.bytes[start] == OBJECT {
            self.sort_members(start + 1, first_child);
        }
        let (count, mut deepest) = (self.children.len() - first_child, 0);
        for child in self.children.drain(first_child..) {
            deepest = deepest.max(Jsonb(&self.bytes[child.clone()]).depth());
            self.bytes.extend_from_slice(&((child.end - start - 1) as u32).to_le_bytes());
        }
        self.bytes.extend([count, deepest + 1].into_iter().flat_map(|word| (word as u32).to_le_bytes()));
        self.children.push(start..self.bytes.len());
    }

    fn sort_members(&mut self, start: usize, first_child: usize) {
        let (members, unpaired) = self.children[first_child..].as_chunks::<2>();
        assert!(unpaired.is_empty(), "every key has a value");
        let order = |[a, _]: &[Range<usize>; 2], [b, _]: &[Range<usize>; 2]| {
            key_order(&self.bytes[a.clone()], &self.bytes[b.clone()])
        };
        if members.is_sorted_by(|a, b| order(a, b).is_lt()) {
            return;
        }
        // Reversed, a stable sort puts the last of equal keys first.
        self.members.extend(members.iter().rev().cloned());
        self.members.sort_by(order);
        self.members.dedup_by(|a, b| order(a, b).is_eq());
        self.unsorted.clear();
        self.unsorted.extend_from_slice(&self.bytes[start..]);
        self.bytes.truncate(start);
        self.children.truncate(first_child);
        for child in self.members.drain(..).flatten() {
            let at = self.bytes.len();
            self.bytes.extend_from_slice(&self.unsorted[child.start - start..child.end - start]);
            self.children.push(at..self.bytes.len());
        }
    }

    /// The stored form of the one value that was written.
    pub fn finish(&self) -> Result<&[u8]> {
        assert!(self.open.is_empty() && self.children.len() == 1, "exactly one value was written");
        if self.bytes.len() > MAX_BYTES {
            let message = format!("total size of jsonb value exceeds the maximum of {MAX_BYTES} bytes");
            return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message));
        }
        if Jsonb(&self.bytes).depth() > MAX_DEPTH { Err(too_deep()) } else { Ok(&self.bytes) }
    }

    /// Gets ready for another value, keeping the memory.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.children.clear();
        self.open.clear();
    }
}
