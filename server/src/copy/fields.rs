//! Splits a line of text or CSV into fields, and undoes their escapes and quotes.

use std::ops::Range;

use memchr::memchr2;
use tarn_planner::copy::{Format, Options};
use tarn_types::Result;

use super::bad_format;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    Value,
    Null,
    Default,
}

/// The fields of one line.
#[derive(Default)]
pub struct Fields {
    bytes: Vec<u8>,
    spans: Vec<(Meaning, Range<usize>)>,
}

impl Fields {
    pub fn count(&self) -> usize {
        self.spans.len()
    }

    pub fn get(&self, index: usize) -> Option<(Meaning, &[u8])> {
        self.spans.get(index).map(|(meaning, range)| (*meaning, &self.bytes[range.clone()]))
    }

    pub fn split(&mut self, mut line: &[u8], options: &Options) -> Result<()> {
        self.bytes.clear();
        self.spans.clear();
        loop {
            let start = self.bytes.len();
            let length = match options.format {
                Format::Csv => unquote(line, options, &mut self.bytes)?,
                _ => unescape(line, options.delimiter, &mut self.bytes),
            };
            // The markers count only as they are written, so a quote or an escape makes one a value.
            let meaning = match &line[..length] {
                written if written == options.null.as_bytes() => Meaning::Null,
                written if Some(written) == options.default.as_deref().map(str::as_bytes) => Meaning::Default,
                _ => Meaning::Value,
            };
            self.spans.push((meaning, start..self.bytes.len()));
            let Some(rest) = line.get(length + 1..) else { return Ok(()) };
            line = rest;
        }
    }
}

/// Moves the bytes before the first of two from `rest` to `out`.
fn copy_until(stops: [u8; 2], rest: &mut &[u8], out: &mut Vec<u8>) {
    let (plain, after) = rest.split_at(memchr2(stops[0], stops[1], rest).unwrap_or(rest.len()));
    out.extend_from_slice(plain);
    *rest = after;
}

/// Appends the value of the first field of a line of text, and tells how long it is as written.
fn unescape(line: &[u8], delimiter: u8, out: &mut Vec<u8>) -> usize {
    let mut rest = line;
    loop {
        copy_until([delimiter, b'\\'], &mut rest, out);
        let (byte, length) = match *rest {
            [b'\\'] => return line.len(),
            [b'\\', b'0'..=b'7', ..] => number(rest, 1, 8),
            [b'\\', b'x', digit, ..] if digit.is_ascii_hexdigit() => number(rest, 2, 16),
            [b'\\', letter, ..] => (b"btnvfr".iter().position(|&it| it == letter).map_or(letter, |at| 8 + at as u8), 2),
            _ => return line.len() - rest.len(),
        };
        out.push(byte);
        rest = &rest[length..];
    }
}

/// The byte of an escape of at most four characters whose digits begin at `start`, and the escape's length.
fn number(escape: &[u8], start: usize, radix: u32) -> (u8, usize) {
    let digits = escape.iter().take(4).skip(start).map_while(|&digit| char::from(digit).to_digit(radix));
    let (value, length) = digits.fold((0, start), |(value, length), digit| (value * radix + digit, length + 1));
    (value as u8, length)
}

/// As [`unescape`], for CSV. Quotes may open and close anywhere in a field.
fn unquote(line: &[u8], options: &Options, out: &mut Vec<u8>) -> Result<usize> {
    let &Options { delimiter, quote, escape, .. } = options;
    let (mut rest, mut in_quotes) = (line, false);
    loop {
        copy_until([quote, if in_quotes { escape } else { delimiter }], &mut rest, out);
        let length = match *rest {
            [first, second, ..] if in_quotes && first == escape && [quote, escape].contains(&second) => {
                out.push(second);
                2
            }
            [first, ..] if first == quote => {
                in_quotes = !in_quotes;
                1
            }
            [first, ..] if in_quotes => {
                out.push(first);
                1
            }
            [] if in_quotes => return Err(bad_format("unterminated CSV quoted field")),
            _ => return Ok(line.len() - rest.len()),
        };
        rest = &rest[length..];
    }
}
