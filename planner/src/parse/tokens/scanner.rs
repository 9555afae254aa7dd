//! Finds where tokens begin and end, by PostgreSQL's lexical rules. It allocates nothing, so a long text can be looked
//! through without being held as tokens.

use std::ops::Range;

use tarn_types::{Error, Result, SqlState};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Word,
    /// `"…"`
    QuotedWord,
    /// `U&"…"`
    UnicodeWord,
    Number,
    /// `$1`
    Parameter,
    /// A string in single quotes, with any that continue it on later lines.
    String(Prefix),
    /// `$tag$…$tag$`, or the path in ``parquet.`…` ``, with the length of each delimiter.
    DollarString(usize),
    Operator,
    /// Any other character, `::`, `:=` or `..`.
    Punctuation,
}

/// What stands before a string's first quote.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Prefix {
    None,
    Escape,
    Unicode,
    Bits,
    Hex,
}

/// A token with its bytes in the text.
pub(super) type Lexeme = (Kind, Range<usize>);

#[derive(Clone)]
pub(super) struct Scanner<'a> {
    text: &'a str,
    offset: usize,
    /// Up to here are signs that an operator has left over, each of which is an operator of its own.
    signs_end: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, offset: 0, signs_end: 0 }
    }

    pub fn spelling(&self, range: Range<usize>) -> &'a str {
        &self.text[range]
    }

    /// Moves past the next token if it is spelled so, in any case.
    pub fn eat(&mut self, spelling: &str) -> bool {
        let mut ahead = self.clone();
        let found =
            matches!(ahead.scan(), Ok(Some((_, range))) if self.text[range.clone()].eq_ignore_ascii_case(spelling));
        if found {
            *self = ahead;
        }
        found
    }

    /// The next token, or `None` at the end of the text.
    pub fn scan(&mut self) -> Result<Option<Lexeme>> {
        self.skip_gap()?;
        let start = self.offset;
        let rest = &self.text.as_bytes()[start..];
        let string = |prefix, letters: usize| {
            let length = string_length(&rest[letters..], prefix == Prefix::Escape);
            length.map(|length| (Kind::String(prefix), letters + length)).ok_or("unterminated quoted string")
        };
        let name = |kind, letters: usize| match quoted_length(&rest[letters..], false) {
            Some(2) => Err(self.error("zero-length delimited identifier", start..start + letters + 2)),
            Some(length) => Ok((kind, letters + length)),
            None => Err(self.error("unterminated quoted identifier", start..self.text.len())),
        };
        let to_end = |problem| self.error(problem, start..self.text.len());
        let (kind, length) = match rest {
            [] => return Ok(None),
            [b'(' | b')' | b',', ..] => (Kind::Punctuation, 1),
            [b'\'', ..] => string(Prefix::None, 0).map_err(to_end)?,
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => self.unspoiled(Kind::Number, number_length(rest))?,
            [b'e' | b'E', b'\'', ..] => string(Prefix::Escape, 1).map_err(to_end)?,
            [b'b' | b'B', b'\'', ..] => string(Prefix::Bits, 1).map_err(to_end)?,
            [b'x' | b'X', b'\'', ..] => string(Prefix::Hex, 1).map_err(to_end)?,
            [b'u' | b'U', b'&', b'\'', ..] => string(Prefix::Unicode, 2).map_err(to_end)?,
            [b'u' | b'U', b'&', b'"', ..] => name(Kind::UnicodeWord, 2)?,
            [b'"', ..] => name(Kind::QuotedWord, 0)?,
            [first, ..] if starts_word(*first) => (Kind::Word, word_length(rest)),
            [b'$', b'0'..=b'9', ..] => {
                self.unspoiled(Kind::Parameter, 1 + run_length(&rest[1..], |byte| byte.is_ascii_digit()))?
            }
            [b'$', ..] if let Some(tag) = tag_length(rest) => {
                let body = self.text[start + tag..].find(&self.text[start..start + tag]);
                (Kind::DollarString(tag), body.ok_or_else(|| to_end("unterminated dollar-quoted string"))? + 2 * tag)
            }
            // To PostgreSQL a backtick is an operator, which cannot follow a period.
            [b'`', path @ ..]
                if self.text[..start].ends_with('.')
                    && let Some(end) = path.iter().position(|&it| it == b'`') =>
            {
                (Kind::DollarString(1), end + 2)
            }
            [b':', b':' | b'=', ..] | [b'.', b'.', ..] => (Kind::Punctuation, 2),
            [first, ..] if is_operator(*first) => (Kind::Operator, self.operator_length()),
            _ => (Kind::Punctuation, 1),
        };
        self.offset += length;
        Ok(Some((kind, start..self.offset)))
    }

    pub fn error(&self, problem: &str, range: Range<usize>) -> Error {
        let message = format!("{problem} at or near \"{}\"", &self.text[range.clone()]);
        Error::new(SqlState::SYNTAX_ERROR, message).at(range.start)
    }

    fn skip_gap(&mut self) -> Result<()> {
        loop {
            let rest = &self.text.as_bytes()[self.offset..];
            self.offset += match rest {
                [first, ..] if is_space(*first) => 1,
                [b'-', b'-', ..] => line_length(rest),
                [b'/', b'*', ..] => comment_length(rest)
                    .ok_or_else(|| self.error("unterminated /* comment", self.offset..self.text.len()))?,
                _ => return Ok(()),
            };
        }
    }

    /// A number or a parameter, unless a word follows it without a gap.
    fn unspoiled(&self, kind: Kind, length: usize) -> Result<(Kind, usize)> {
        let rest = &self.text.as_bytes()[self.offset + length..];
        if !rest.first().is_some_and(|&next| starts_word(next)) {
            return Ok((kind, length));
        }
        let problem =
            format!("trailing junk after {}", if kind == Kind::Number { "numeric literal" } else { "parameter" });
        Err(self.error(&problem, self.offset..self.offset + length + word_length(rest)))
    }

    /// A run of operator characters is one operator, except that one made only of standard SQL's characters leaves its
    /// trailing signs to the operand, as in `a<-1`.
    fn operator_length(&mut self) -> usize {
        if self.offset < self.signs_end {
            return 1;
        }
        let rest = &self.text.as_bytes()[self.offset..];
        let goes_on = |&at: &usize| is_operator(rest[at]) && !matches!(rest[at..], [b'-', b'-', ..] | [b'/', b'*', ..]);
        let run = &rest[..(0..rest.len()).take_while(goes_on).count()];
        self.signs_end = self.offset + run.len();
        if !run.iter().all(|byte| b"+-*/<>=".contains(byte)) {
            return run.len();
        }
        run.iter().rposition(|byte| !b"+-".contains(byte)).map_or(1, |last| last + 1)
    }
}

/// What stands between the quotes of each part of a string.
pub(super) fn parts(spelling: &str, prefix: Prefix) -> impl Iterator<Item = &str> {
    let mut rest = spelling.trim_start_matches(|letter| letter != '\'');
    std::iter::from_fn(move || {
        let (part, after) = rest.split_at(quoted_length(rest.as_bytes(), prefix == Prefix::Escape)?);
        rest = &after[continuation(after.as_bytes()).unwrap_or(after.len())..];
        Some(&part[1..part.len() - 1])
    })
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t'..=b'\r')
}

fn starts_word(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_' || !byte.is_ascii()
}

fn is_operator(byte: u8) -> bool {
    b"+-*/<>=~!@#%^&|`?".contains(&byte)
}

fn run_length(bytes: &[u8], belongs: impl Fn(u8) -> bool) -> usize {
    bytes.iter().position(|&byte| !belongs(byte)).unwrap_or(bytes.len())
}

fn word_length(bytes: &[u8]) -> usize {
    run_length(bytes, |byte| starts_word(byte) || byte.is_ascii_digit() || byte == b'$')
}

fn line_length(bytes: &[u8]) -> usize {
    run_length(bytes, |byte| !matches!(byte, b'\n' | b'\r'))
}

/// Comments nest.
fn comment_length(bytes: &[u8]) -> Option<usize> {
    let (mut length, mut open) = (2, 1usize);
    while open > 0 {
        (length, open) = match bytes[length..] {
            [] => return None,
            [b'/', b'*', ..] => (length + 2, open + 1),
            [b'*', b'/', ..] => (length + 2, open - 1),
            _ => (length + 1, open),
        };
    }
    Some(length)
}

/// The length of the `$tag$` that opens a string.
fn tag_length(bytes: &[u8]) -> Option<usize> {
    let name = run_length(&bytes[1..], |byte| starts_word(byte) || byte.is_ascii_digit());
    (bytes.get(name + 1) == Some(&b'$')).then_some(name + 2)
}

/// The length up to and including the quote that closes the first byte.
fn quoted_length(bytes: &[u8], has_escapes: bool) -> Option<usize> {
    let (quote, mut length) = (*bytes.first()?, 1);
    loop {
        length += run_length(bytes.get(length..)?, |byte| byte != quote && !(has_escapes && byte == b'\\'));
        if *bytes.get(length)? == quote && bytes.get(length + 1) != Some(&quote) {
            return Some(length + 1);
        }
        length += 2;
    }
}

fn string_length(bytes: &[u8], has_escapes: bool) -> Option<usize> {
    let mut length = quoted_length(bytes, has_escapes)?;
    while let Some(gap) = continuation(&bytes[length..]) {
        length += gap + quoted_length(&bytes[length + gap..], has_escapes)?;
    }
    Some(length)
}

/// The gap before a quote that continues a string. It must have a line break, and no block comment.
fn continuation(bytes: &[u8]) -> Option<usize> {
    let (mut gap, mut has_break) = (0, false);
    loop {
        gap += match bytes[gap..] {
            [b'\'', ..] if has_break => return Some(gap),
            [b'-', b'-', ..] => line_length(&bytes[gap..]),
            [first, ..] if is_space(first) => {
                has_break |= matches!(first, b'\n' | b'\r');
                1
            }
            _ => return None,
        };
    }
}

/// Digits, each of which may follow an underscore.
fn digits_length(bytes: &[u8], radix: u32) -> usize {
    let (mut length, is_digit) = (0, |byte: u8| char::from(byte).is_digit(radix));
    loop {
        length += match bytes[length..] {
            [digit, ..] if is_digit(digit) => 1,
            [b'_', digit, ..] if is_digit(digit) && (length > 0 || radix != 10) => 2,
            _ => return length,
        };
    }
}

fn number_length(bytes: &[u8]) -> usize {
    let radix = match bytes {
        [b'0', b'x' | b'X', ..] => 16,
        [b'0', b'o' | b'O', ..] => 8,
        [b'0', b'b' | b'B', ..] => 2,
        _ => 10,
    };
    if radix != 10
        && let digits @ 1.. = digits_length(&bytes[2..], radix)
    {
        return 2 + digits;
    }
    let mut length = digits_length(bytes, 10);
    if bytes.get(length) == Some(&b'.') && bytes.get(length + 1) != Some(&b'.') {
        length += 1 + digits_length(&bytes[length + 1..], 10);
    }
    let marker = match bytes[length..] {
        [b'e' | b'E', b'0'..=b'9', ..] => 1,
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => 2,
        _ => return length,
    };
    length + marker + digits_length(&bytes[length + marker..], 10)
}
