//! `json`: text that was checked when it came in, and is searched in place by skipping over values.
//!
//! A file that another engine wrote may still hold malformed text. That reads as some value, and never panics.

use std::borrow::Cow;

use super::Kind;
use super::parser::{plain_end, unescape};
use crate::Result;

/// The text of a `json` value, or of any value inside one.
#[derive(Clone, Copy, Debug)]
pub struct JsonText<'a>(&'a str);

impl<'a> JsonText<'a> {
    #[inline]
    pub fn new(text: &'a str) -> Self {
        Self(text.trim_ascii())
    }

    #[inline]
    pub fn as_str(self) -> &'a str {
        self.0
    }

    #[inline]
    pub fn kind(self) -> Kind {
        match self.0.as_bytes().first() {
            Some(b'{') => Kind::Object,
            Some(b'[') => Kind::Array,
            Some(b'"') => Kind::String,
            Some(b't' | b'f') => Kind::Bool,
            Some(b'n') | None => Kind::Null,
            Some(_) => Kind::Number,
        }
    }

    /// A string's content, and the text of anything else.
    #[inline]
    pub fn unquoted(self) -> Result<Cow<'a, str>> {
        match self.0.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(content) if content.bytes().any(|byte| byte == b'\\') => unescape(content).map(Cow::Owned),
            content => Ok(Cow::Borrowed(content.unwrap_or(self.0))),
        }
    }

    /// An array's elements, or an object's keys and values in turn.
    #[inline]
    pub fn children(self) -> impl Iterator<Item = Self> + Clone {
        let (bytes, mut at) = (self.0.as_bytes(), if self.kind().is_scalar() { self.0.len() } else { 1 });
        std::iter::from_fn(move || {
            while is_separator(*bytes.get(at)?) {
                at += 1;
            }
            let start = at;
            at = value_end(bytes, start)?;
            self.0.get(start..at).map(Self)
        })
    }

    /// An object's keys and values, as they were written.
    #[inline]
    pub fn members(self) -> impl Iterator<Item = (Self, Self)> {
        let mut children = self.children();
        std::iter::from_fn(move || Some((children.next()?, children.next()?)))
    }
}

#[inline]
fn is_separator(byte: u8) -> bool {
    matches!(byte, 0..=b' ' | b',' | b':')
}

/// The end of the value that begins at `start`, if one does.
#[inline]
fn value_end(bytes: &[u8], start: usize) -> Option<usize> {
    match bytes[start] {
        b'"' => string_end(bytes, start),
        b'[' | b'{' => container_end(bytes, start),
        b']' | b'}' => None,
        _ => Some(start + bytes[start..].iter().position(|&byte| is_separator(byte) || matches!(byte, b']' | b'}'))?),
    }
}

#[inline]
fn string_end(bytes: &[u8], start: usize) -> Option<usize> {
    let mut at = start + 1;
    loop {
        at = plain_end(bytes, at);
        match bytes.get(at)? {
            b'"' => return Some(at + 1),
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

fn container_end(bytes: &[u8], start: usize) -> Option<usize> {
    let (mut at, mut depth) = (start + 1, 1usize);
    while depth > 0 {
        match bytes.get(at)? {
            b'"' => at = string_end(bytes, at)? - 1,
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth -= 1,
            _ => {}
        }
        at += 1;
    }
    Some(at)
}
