//! A compiled LIKE pattern: the segments between its `%` signs.
//!
//! The first segment must begin the string and the last must end it. Each of the others takes its leftmost match,
//! which leaves the most room for the rest, so nothing is ever retried.

use memchr::memmem::Finder;
use tarn_types::{Error, Result, SqlState};

/// Stands for `_` among a segment's bytes. UTF-8 never uses it.
const ANY: u8 = 0xff;

fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

struct Segment {
    bytes: Vec<u8>,
    has_wildcards: bool,
    /// Finds the bytes before the first `_`.
    head: Finder<'static>,
}

impl Segment {
    fn new(bytes: Vec<u8>) -> Self {
        let head = Finder::new(&bytes[..memchr::memchr(ANY, &bytes).unwrap_or(bytes.len())]).into_owned();
        Self { has_wildcards: head.needle().len() < bytes.len(), head, bytes }
    }

    /// What follows a match at the start of `text`.
    #[inline]
    fn strip_start<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        self.bytes.iter().try_fold(text, |text, &expected| match text.split_first()? {
            (_, rest) if expected == ANY => {
                Some(&rest[rest.iter().take_while(|&&byte| is_continuation(byte)).count()..])
            }
            (&byte, rest) => (byte == expected).then_some(rest),
        })
    }

    /// What precedes a match at the end of `text`.
    #[inline]
    fn strip_end<'a>(&self, text: &'a [u8]) -> Option<&'a [u8]> {
        self.bytes.iter().try_rfold(text, |text, &expected| match text.split_last()? {
            _ if expected == ANY => Some(&text[..text.iter().rposition(|&byte| !is_continuation(byte))?]),
            (&byte, rest) => (byte == expected).then_some(rest),
        })
    }

    /// What follows the leftmost match in `text`.
    #[inline]
    fn skip_past<'a>(&self, mut text: &'a [u8]) -> Option<&'a [u8]> {
        if !self.has_wildcards {
            return Some(&text[self.head.find(text)? + self.bytes.len()..]);
        }
        loop {
            text = &text[self.head.find(text)?..];
            if !is_continuation(*text.first()?)
                && let Some(rest) = self.strip_start(text)
            {
                return Some(rest);
            }
            text = &text[1..];
        }
    }
}

pub struct Pattern {
    first: Segment,
    middle: Vec<Segment>,
    /// Absent if the pattern has no `%`.
    last: Option<Segment>,
    /// Whether the pattern ends in a lone escape, which is compiled as `_%`: an error for the strings that reach it.
    is_unfinished: bool,
}

impl Pattern {
    pub fn compile(pattern: &str) -> Result<Self> {
        let (mut segments, mut current) = (Vec::new(), Vec::new());
        let (mut bytes, mut is_unfinished) = (pattern.bytes(), false);
        while let Some(byte) = bytes.next() {
            match byte {
                b'%' => segments.push(Segment::new(std::mem::take(&mut current))),
                b'_' => current.push(ANY),
                b'\\' => {
                    let escaped = bytes.next();
                    is_unfinished = escaped.is_none();
                    current.push(escaped.unwrap_or(ANY));
                }
                _ => current.push(byte),
            }
        }
        if is_unfinished {
            segments.push(Segment::new(std::mem::take(&mut current)));
        }
        let (mut segments, last) = (segments.into_iter(), Segment::new(current));
        Ok(match segments.next() {
            Some(first) => {
                let middle = segments.filter(|it| !it.bytes.is_empty()).collect();
                Self { first, middle, last: Some(last), is_unfinished }
            }
            None => Self { first: last, middle: Vec::new(), last: None, is_unfinished },
        })
    }

    pub fn can_fail(&self) -> bool {
        self.is_unfinished
    }

    /// As [`Self::matches`], for any pattern.
    #[inline]
    pub fn try_match(&self, text: &[u8]) -> Result<bool> {
        match self.matches(text) {
            true if self.is_unfinished => {
                Err(Error::new(SqlState::INVALID_ESCAPE_SEQUENCE, "LIKE pattern must not end with escape character"))
            }
            matches => Ok(matches),
        }
    }

    /// For a pattern that cannot fail.
    #[inline]
    pub fn matches(&self, text: &[u8]) -> bool {
        let Some(text) = self.first.strip_start(text) else { return false };
        let Some(last) = &self.last else { return text.is_empty() };
        let middle = last.strip_end(text);
        middle.and_then(|text| self.middle.iter().try_fold(text, |text, segment| segment.skip_past(text))).is_some()
    }

    /// The bytes that every match begins with.
    pub fn prefix(&self) -> &[u8] {
        self.first.head.needle()
    }

    /// The longest bytes that every match has between two `%` signs, if there are any.
    pub fn infix(&self) -> Option<&[u8]> {
        let heads = self.middle.iter().map(|segment| segment.head.needle());
        heads.filter(|head| !head.is_empty()).max_by_key(|head| head.len())
    }

    /// Whether it is `%`, the [`Self::infix`] and `%`.
    pub fn is_only_infix(&self) -> bool {
        let has_free_ends = self.first.bytes.is_empty() && self.last.as_ref().is_some_and(|last| last.bytes.is_empty());
        has_free_ends && matches!(&self.middle[..], [only] if !only.has_wildcards)
    }
}
