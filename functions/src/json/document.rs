//! Reading `json` and `jsonb` alike.

use std::borrow::Cow;

use tarn_types::jsonb::{self, JsonText, Jsonb, Kind, Node};
use tarn_types::{Result, ValueRef};

/// A JSON value in either form. One that is not a container of the right kind has no members, or no elements.
pub trait Document<'a>: Copy {
    fn kind(self) -> Kind;

    /// Fails if any string in the value cannot be text, as PostgreSQL does wherever it compares keys.
    fn readable(self) -> Result<Self> {
        Ok(self)
    }

    /// The value as a vector of its type holds it.
    fn stored(self) -> ValueRef<'a>;

    /// The value in JSON's syntax.
    fn text(self) -> Cow<'a, str>;

    /// A string's content, and the text of anything else.
    fn unquoted(self) -> Result<Cow<'a, str>>;

    fn member(self, key: &str) -> Option<Self>;

    fn members(self) -> impl Iterator<Item = Result<(Cow<'a, str>, Self)>>;

    /// A negative index counts from the end.
    fn element(self, index: i32) -> Option<Self>;

    fn elements(self) -> impl Iterator<Item = Self>;

    /// The value as SQL's text, in which JSON's null is NULL.
    #[inline]
    fn sql_text(self) -> Result<Option<Cow<'a, str>>> {
        (self.kind() != Kind::Null).then(|| self.unquoted()).transpose()
    }
}

/// The index that a step of a path stands for in an array.
pub fn parse_index(step: &str) -> Option<i32> {
    step.trim_ascii_start().parse().ok()
}

fn position(index: i32, len: impl FnOnce() -> usize) -> Option<usize> {
    usize::try_from(index).ok().or_else(|| len().checked_add_signed(index as isize))
}

impl<'a> Document<'a> for JsonText<'a> {
    #[inline]
    fn kind(self) -> Kind {
        self.kind()
    }

    #[inline]
    fn readable(self) -> Result<Self> {
        jsonb::check_escapes(self.as_str()).map(|()| self)
    }

    fn stored(self) -> ValueRef<'a> {
        self.as_str().into()
    }

    fn text(self) -> Cow<'a, str> {
        self.as_str().into()
    }

    #[inline]
    fn unquoted(self) -> Result<Cow<'a, str>> {
        self.unquoted()
    }

    /// The last of equal keys wins, so the whole object is read.
    #[inline]
    fn member(self, key: &str) -> Option<Self> {
        if self.kind() != Kind::Object {
            return None;
        }
        // Escapes only lengthen a key.
        let is_key =
            |written: Self| written.as_str().len() >= key.len() + 2 && written.unquoted().is_ok_and(|it| it == key);
        self.members().fold(None, |found, (written, value)| if is_key(written) { Some(value) } else { found })
    }

    fn members(self) -> impl Iterator<Item = Result<(Cow<'a, str>, Self)>> {
        let members = (self.kind() == Kind::Object).then(|| self.members()).into_iter().flatten();
        members.map(|(key, value)| Ok((key.unquoted()?, value)))
    }

    fn element(self, index: i32) -> Option<Self> {
        self.elements().nth(position(index, || self.elements().count())?)
    }

    fn elements(self) -> impl Iterator<Item = Self> {
        (self.kind() == Kind::Array).then(|| self.children()).into_iter().flatten()
    }
}

impl<'a> Document<'a> for Jsonb<'a> {
    #[inline]
    fn kind(self) -> Kind {
        self.kind()
    }

    fn stored(self) -> ValueRef<'a> {
        ValueRef::Bytes(self.as_bytes())
    }

    fn text(self) -> Cow<'a, str> {
        let mut text = String::new();
        crate::text::write_bytes(&mut text, |bytes| self.write(bytes));
        text.into()
    }

    #[inline]
    fn unquoted(self) -> Result<Cow<'a, str>> {
        Ok(if let Node::String(text) = self.node() { text.into() } else { self.text() })
    }

    #[inline]
    fn member(self, key: &str) -> Option<Self> {
        if let Node::Object(members) = self.node() { members.get(key) } else { None }
    }

    fn members(self) -> impl Iterator<Item = Result<(Cow<'a, str>, Self)>> {
        let members = if let Node::Object(members) = self.node() { Some(members.iter()) } else { None };
        members.into_iter().flatten().map(|(key, value)| Ok((key.into(), value)))
    }

    fn element(self, index: i32) -> Option<Self> {
        let Node::Array(elements) = self.node() else { return None };
        elements.get(position(index, || elements.len())?)
    }

    fn elements(self) -> impl Iterator<Item = Self> {
        if let Node::Array(elements) = self.node() { Some(elements.iter()) } else { None }.into_iter().flatten()
    }
}
