//! Finds the rows in JSON text: where a chunk may end, and each row in a chunk.

use tarn_types::jsonb::{JsonText, scan_value};
use tarn_types::{Error, Result, SqlState};

use crate::text::window::line_ends;
use crate::text::{BadRow, Chunk};

/// How much of a token an error shows.
const SHOWN_BYTES: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Framing {
    /// The elements of one array. A chunk ends after a comma.
    Array,
    /// Values with only white space between them.
    Stream,
    /// The same, mostly with one on each line, so that reading can go on after a line that is not JSON.
    Lines,
}

/// A key and its value.
pub(super) type Member<'a> = (JsonText<'a>, JsonText<'a>);

impl Framing {
    /// The length of the whole rows that `text` begins with.
    pub fn cut(self, text: &[u8]) -> usize {
        // No string holds a line break, and within a value a comma would have to part these two braces.
        let is_between_objects =
            |&at: &usize| text.get(at + 1) == Some(&b'{') && text[..at].trim_ascii_end().ends_with(b"}");
        let quick = (self != Self::Array).then(|| memchr::memrchr_iter(b'\n', text).find(is_between_objects));
        quick.flatten().map_or_else(|| self.cut_by_depth(text), |at| at + 1)
    }

    fn cut_by_depth(self, text: &[u8]) -> usize {
        let (mut at, mut depth, mut cut) = (0, 0usize, 0);
        while let Some(&byte) = text.get(at) {
            at += 1;
            match byte {
                b'"' => at = string_end(text, at),
                b'[' | b'{' => depth += 1,
                // The array's end is left to the last chunk, which checks that nothing follows it.
                b']' | b'}' if depth == 0 && self == Self::Array => break,
                b']' | b'}' => {
                    depth = depth.saturating_sub(1);
                    cut = if depth == 0 && self != Self::Array { at } else { cut };
                }
                b',' if depth == 0 && self == Self::Array => cut = at,
                b'\n' | b' ' if depth == 0 && self == Self::Stream => cut = at,
                _ => {}
            }
        }
        cut
    }
}

/// Just past the string whose content begins `at`. One that is not closed ends with its line.
fn string_end(text: &[u8], mut at: usize) -> usize {
    while let Some(&byte) = text.get(at) {
        at += 1 + usize::from(byte == b'\\');
        if byte == b'"' || byte == b'\n' {
            break;
        }
    }
    at
}

pub(super) fn text_of(chunk: &Chunk) -> Result<&str> {
    simdutf8::basic::from_utf8(chunk.text()).map_err(|_| Error::internal("a chunk of text is not UTF-8"))
}

pub(super) fn malformed(detail: impl Into<String>) -> Error {
    Error::new(SqlState::INVALID_TEXT_REPRESENTATION, "invalid input syntax for type json").detail(detail)
}

/// A place in the text of a chunk.
pub(super) struct Rows {
    framing: Framing,
    is_last: bool,
    at: usize,
    has_closed: bool,
    /// An offset and its line, from which later lines are counted.
    counted: (usize, u64),
}

impl Rows {
    pub fn new(chunk: &Chunk, framing: Framing) -> Self {
        Self { framing, is_last: chunk.is_last, at: 0, has_closed: false, counted: (0, chunk.first_line) }
    }

    /// The next row, with its `members` if it is an object. Only a bad line can be passed over: other faults leave no
    /// way to tell where the next row begins.
    pub fn next<'a>(
        &mut self,
        text: &'a str,
        members: &mut Vec<Member<'a>>,
    ) -> Result<Option<Result<JsonText<'a>, BadRow>>> {
        members.clear();
        match (self.peek(text), self.framing) {
            (None, Framing::Array) if self.is_last && !self.has_closed => {
                return Err(self.fatal(text, self.at, malformed("The file ends before its array does.")));
            }
            (None, _) => return Ok(None),
            (Some(b']'), Framing::Array) => {
                (self.at, self.has_closed) = (self.at + 1, true);
                let more = || {
                    malformed("Text follows the array.")
                        .hint("With format => 'newline_delimited', each array is a row.")
                };
                return self.peek(text).map_or(Ok(None), |_| Err(self.fatal(text, self.at, more())));
            }
            _ => {}
        }
        let start = self.at;
        match scan_value(&text[start..], |key, value| members.push((key, value))) {
            Ok(length) => self.at += length,
            Err(_)
                if self.framing == Framing::Lines
                    && let Some(bad) = self.bad_line(text) =>
            {
                return Ok(Some(Err(bad)));
            }
            Err((offset, error)) => return Err(self.fatal(text, start + offset, error)),
        }
        let row = JsonText::new(&text[start..self.at]);
        if self.framing == Framing::Array {
            match self.peek(text) {
                Some(b',') => self.at += 1,
                Some(b']') | None => {}
                Some(_) => {
                    return Err(self.fatal(text, self.at, malformed("Expected \",\" or \"]\" after an element.")));
                }
            }
        }
        Ok(Some(Ok(row)))
    }

    /// Moves past the rest of a line that is not JSON, unless the next line may belong to the same value.
    fn bad_line(&mut self, text: &str) -> Option<BadRow> {
        let rest = &text[self.at..];
        let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
        if after.trim_start_matches(['\r', '\n']).starts_with([' ', '\t', '"'])
            && line.trim_ascii_end().ends_with(['{', '[', ','])
        {
            return None;
        }
        let (_, reason) = scan_value(line.trim_ascii_end(), |_, _| {}).err()?;
        let bad = BadRow {
            line: self.line_of(text, line),
            field: None,
            text: line.trim_ascii_end().to_owned(),
            reason: shortened(reason),
        };
        self.at += line.len();
        Some(bad)
    }

    /// Skips white space, and the mark with which each of several joined files may begin.
    fn peek(&mut self, text: &str) -> Option<u8> {
        let rest = text[self.at..].trim_start_matches([' ', '\t', '\r', '\n', '\u{feff}']);
        self.at = text.len() - rest.len();
        rest.bytes().next()
    }

    /// The line on which a `part` of the text begins. Parts must be asked about in their order.
    pub fn line_of(&mut self, text: &str, part: &str) -> u64 {
        let (offset, (from, line)) = (part.as_ptr().addr() - text.as_ptr().addr(), self.counted);
        self.counted = (offset, line + line_ends(&text.as_bytes()[from..offset]));
        self.counted.1
    }

    fn fatal(&mut self, text: &str, offset: usize, error: Error) -> Error {
        shortened(error).context(format!("line {}", self.line_of(text, &text[offset..])))
    }
}

/// A string that is not closed is a token as long as the chunk.
fn shortened(error: Error) -> Error {
    match error.detail.as_ref().filter(|detail| detail.len() > SHOWN_BYTES) {
        Some(detail) => Error::new(error.state, &error.message)
            .detail(format!("{}...", &detail[..detail.floor_char_boundary(SHOWN_BYTES)])),
        None => error,
    }
}
