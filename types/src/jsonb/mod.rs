//! `jsonb`: JSON in a binary form that is read in place.
//!
//! A value is a tag byte and a payload: nothing, a string's UTF-8, a [`Numeric`]'s stored form, or a container's
//! children. After the children come the end offset of each, their number, and the container's depth, so a container is
//! written in one pass. An object's children alternate between keys and values, with shorter keys first.

mod builder;
mod parser;
mod text;

use std::cmp::Ordering;
use std::fmt;

pub use builder::JsonbBuilder;
pub use parser::{check_escapes, find_member, parse, scan_value, validate};
pub use text::JsonText;

use crate::numeric::Numeric;
use crate::text::write_hex;
use crate::{Error, SqlState};

/// How deeply containers may nest. It bounds the stack of everything that walks a value.
pub const MAX_DEPTH: usize = 1000;

const NULL: u8 = 0;
const STRING: u8 = 1;
const NUMBER: u8 = 2;
const FALSE: u8 = 3;
const TRUE: u8 = 4;
const ARRAY: u8 = 5;
const OBJECT: u8 = 6;

/// The size of an offset, a count or a depth.
const WORD: usize = size_of::<u32>();

/// A `jsonb` value, or any value inside one.
#[derive(Clone, Copy, Debug)]
pub struct Jsonb<'a>(&'a [u8]);

/// What a [`Jsonb`] holds.
#[derive(Clone, Debug)]
pub enum Node<'a> {
    Null,
    Bool(bool),
    Number(Numeric),
    String(&'a str),
    Array(Elements<'a>),
    Object(Members<'a>),
}

/// The type of a JSON value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    Array,
    Object,
}

impl Kind {
    /// The name that `jsonb_typeof` gives.
    pub fn name(self) -> &'static str {
        ["null", "boolean", "number", "string", "array", "object"][self as usize]
    }

    pub fn is_scalar(self) -> bool {
        !matches!(self, Self::Array | Self::Object)
    }
}

impl<'a> Jsonb<'a> {
    pub const EMPTY_ARRAY: Self = Self(&[ARRAY, 0, 0, 0, 0, 1, 0, 0, 0]);
    pub const EMPTY_OBJECT: Self = Self(&[OBJECT, 0, 0, 0, 0, 1, 0, 0, 0]);

    /// Views bytes that a [`JsonbBuilder`] made. No bytes at all, as in the slot of a NULL, read as `null`.
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(if bytes.is_empty() { &[NULL] } else { bytes })
    }

    /// The stored form, which stands alone even if the value is inside another.
    pub fn as_bytes(self) -> &'a [u8] {
        self.0
    }

    fn tag(self) -> u8 {
        self.0[0]
    }

    fn payload(self) -> &'a [u8] {
        &self.0[1..]
    }

    pub fn node(self) -> Node<'a> {
        match self.tag() {
            STRING => Node::String(self.text()),
            NUMBER => Node::Number(Numeric::decode(self.payload())),
            FALSE | TRUE => Node::Bool(self.tag() == TRUE),
            ARRAY => Node::Array(Elements::new(self.payload())),
            OBJECT => Node::Object(Members(Elements::new(self.payload()))),
            _ => Node::Null,
        }
    }

    fn text(self) -> &'a str {
        std::str::from_utf8(self.payload()).expect("the builder takes only UTF-8")
    }

    fn depth(self) -> usize {
        if self.tag() < ARRAY { 0 } else { word(self.0, self.0.len() - WORD) }
    }

    pub fn kind(self) -> Kind {
        [Kind::Null, Kind::String, Kind::Number, Kind::Bool, Kind::Bool, Kind::Array, Kind::Object]
            [usize::from(self.tag())]
    }

    /// Appends the text form.
    pub fn write(self, out: &mut Vec<u8>) {
        match self.node() {
            Node::Null => out.extend_from_slice(b"null"),
            Node::Bool(value) => out.extend_from_slice(if value { b"true" } else { b"false" }),
            Node::Number(number) => number.write(out),
            Node::String(text) => write_string(text, out),
            Node::Array(elements) => elements.write(*b"[]", [b", ", b", "], out),
            Node::Object(Members(children)) => children.write(*b"{}", [b", ", b": "], out),
        }
    }

    /// Appends bytes that order and equal as the value does. No key is a prefix of another.
    pub(crate) fn write_key(self, out: &mut Vec<u8>) {
        // At the top level only, PostgreSQL sorts an empty array before everything else.
        out.push(u8::from(!matches!(self.node(), Node::Array(elements) if elements.is_empty())));
        self.write_nested_key(out);
    }

    fn write_nested_key(self, out: &mut Vec<u8>) {
        // The tags are numbered in the order of their types.
        out.push(self.tag());
        match self.node() {
            Node::Null | Node::Bool(_) => {}
            Node::Number(number) => number.write_key(out),
            Node::String(text) => crate::key::write_terminated(text.as_bytes(), out),
            Node::Array(children) | Node::Object(Members(children)) => {
                out.extend_from_slice(&(children.len() as u32).to_be_bytes());
                for child in children.iter() {
                    child.write_nested_key(out);
                }
            }
        }
    }
}

impl fmt::Display for Jsonb<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.write(&mut text);
        f.write_str(&String::from_utf8_lossy(&text))
    }
}

/// The elements of an array.
#[derive(Clone, Copy, Debug)]
pub struct Elements<'a> {
    children: &'a [u8],
    ends: &'a [u8],
}

impl<'a> Elements<'a> {
    fn new(payload: &'a [u8]) -> Self {
        let counted = payload.len() - 2 * WORD;
        let (children, ends) = payload[..counted].split_at(counted - word(payload, counted) * WORD);
        Self { children, ends }
    }

    pub fn len(self) -> usize {
        self.ends.len() / WORD
    }

    pub fn is_empty(self) -> bool {
        self.ends.is_empty()
    }

    pub fn get(self, index: usize) -> Option<Jsonb<'a>> {
        (index < self.len()).then(|| self.child(index))
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = Jsonb<'a>> {
        (0..self.len()).map(move |index| self.child(index))
    }

    fn child(self, index: usize) -> Jsonb<'a> {
        let start = index.checked_sub(1).map_or(0, |previous| word(self.ends, previous * WORD));
        Jsonb(&self.children[start..word(self.ends, index * WORD)])
    }

    /// `separators` go before the children at even and at odd positions.
    fn write(self, [open, close]: [u8; 2], separators: [&[u8; 2]; 2], out: &mut Vec<u8>) {
        out.push(open);
        for (index, child) in self.iter().enumerate() {
            if index > 0 {
                out.extend_from_slice(separators[index % 2]);
            }
            child.write(out);
        }
        out.push(close);
    }
}

/// The keys and values of an object.
#[derive(Clone, Copy, Debug)]
pub struct Members<'a>(Elements<'a>);

impl<'a> Members<'a> {
    pub fn len(self) -> usize {
        self.0.len() / 2
    }

    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    pub fn get(self, key: &str) -> Option<Jsonb<'a>> {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            match key_order(self.0.child(middle * 2).payload(), key.as_bytes()) {
                Ordering::Less => low = middle + 1,
                Ordering::Greater => high = middle,
                Ordering::Equal => return Some(self.0.child(middle * 2 + 1)),
            }
        }
        None
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = (&'a str, Jsonb<'a>)> {
        (0..self.len()).map(move |index| (self.0.child(index * 2).text(), self.0.child(index * 2 + 1)))
    }
}

/// Appends `text` as a JSON string.
pub fn write_string(text: &str, out: &mut Vec<u8>) {
    out.push(b'"');
    for byte in text.bytes() {
        match byte {
            b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
            0x08 => out.extend_from_slice(b"\\b"),
            0x0c => out.extend_from_slice(b"\\f"),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            b'\t' => out.extend_from_slice(b"\\t"),
            ..b' ' => {
                out.extend_from_slice(b"\\u00");
                write_hex(&[byte], out);
            }
            _ => out.push(byte),
        }
    }
    out.push(b'"');
}

fn key_order(a: &[u8], b: &[u8]) -> Ordering {
    (a.len(), a).cmp(&(b.len(), b))
}

fn word(bytes: &[u8], at: usize) -> usize {
    u32::from_le(bytemuck::pod_read_unaligned(&bytes[at..at + WORD])) as usize
}

#[cold]
pub fn too_deep() -> Error {
    Error::new(SqlState::STATEMENT_TOO_COMPLEX, "stack depth limit exceeded")
        .detail(format!("JSON values can nest at most {MAX_DEPTH} levels deep."))
}
