//! Reads JSON text. The limit on nesting bounds its recursion.

use super::{JsonbBuilder, MAX_DEPTH, too_deep};
use crate::numeric::Numeric;
use crate::{Error, Result, SqlState};

/// The stored form of JSON text.
pub fn parse(text: &str) -> Result<Vec<u8>> {
    let mut builder = JsonbBuilder::new();
    builder.json(text)?;
    builder.finish().map(<[u8]>::to_vec)
}

/// Checks the syntax of a `json` value, which unlike `jsonb` may hold any escape and any number.
pub fn validate(text: &str) -> Result<()> {
    Parser { text, at: 0, builder: None }.document()
}

impl JsonbBuilder {
    /// Adds the value that JSON text holds.
    pub fn json(&mut self, text: &str) -> Result<()> {
        Parser { text, at: 0, builder: Some(self) }.document()
    }
}

struct Parser<'a> {
    text: &'a str,
    at: usize,
    /// Absent when only validating.
    builder: Option<&'a mut JsonbBuilder>,
}

impl<'a> Parser<'a> {
    fn document(&mut self) -> Result<()> {
        self.value(0)?;
        if self.peek().is_none() { Ok(()) } else { Err(self.expected("end of input")) }
    }

    #[inline]
    fn value(&mut self, depth: usize) -> Result<()> {
        match self.peek() {
            Some(b'"') => self.string(),
            Some(b'[') => self.container(b']', depth),
            Some(b'{') => self.container(b'}', depth),
            None | Some(b']' | b'}' | b',' | b':') => Err(self.expected("JSON value")),
            Some(_) => self.word(),
        }
    }

    fn container(&mut self, closer: u8, depth: usize) -> Result<()> {
        if depth == MAX_DEPTH {
            return Err(too_deep());
        }
        self.at += 1;
        self.emit(if closer == b'}' { JsonbBuilder::begin_object } else { JsonbBuilder::begin_array });
        let mut is_open = !self.take(closer);
        while is_open {
            if closer == b'}' {
                self.key()?;
            }
            self.value(depth + 1)?;
            is_open = self.take(b',');
            if !is_open && !self.take(closer) {
                return Err(self.expected(if closer == b'}' { r#""," or "}""# } else { r#""," or "]""# }));
            }
        }
        self.emit(JsonbBuilder::end);
        Ok(())
    }

    #[inline]
    fn key(&mut self) -> Result<()> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("string"));
        }
        self.string()?;
        if self.take(b':') { Ok(()) } else { Err(self.expected(r#"":""#)) }
    }

    #[inline]
    fn string(&mut self) -> Result<()> {
        let start = self.at;
        self.at = string_end(self.text, start)?;
        if let Some(builder) = &mut self.builder {
            match &self.text[start + 1..self.at - 1] {
                content if content.contains('\\') => builder.string(&unescape(content)?),
                content => builder.string(content),
            }
        }
        Ok(())
    }

    fn word(&mut self) -> Result<()> {
        let start = self.at;
        self.at = word_end(self.text, start)?;
        if let Some(builder) = &mut self.builder {
            match &self.text[start..self.at] {
                "null" => builder.null(),
                word @ ("true" | "false") => builder.bool(word == "true"),
                number => builder.number(&Numeric::parse(number)?),
            }
        }
        Ok(())
    }

    #[inline]
    fn emit(&mut self, add: impl FnOnce(&mut JsonbBuilder)) {
        if let Some(builder) = &mut self.builder {
            add(builder);
        }
    }

    /// Skips white space, and gives the first byte of the next token.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match self.text.as_bytes().get(self.at) {
                Some(b' ' | b'\t' | b'\n' | b'\r') => self.at += 1,
                other => return other.copied(),
            }
        }
    }

    #[inline]
    fn take(&mut self, punctuation: u8) -> bool {
        let is_next = self.peek() == Some(punctuation);
        self.at += usize::from(is_next);
        is_next
    }

    /// The error for a next token that is malformed, or else is not `what` the grammar allows.
    #[cold]
    fn expected(&mut self, what: &str) -> Error {
        let end = match self.peek() {
            None => return invalid("The input string ended unexpectedly."),
            Some(b'{' | b'}' | b'[' | b']' | b',' | b':') => Ok(self.at + 1),
            Some(b'"') => string_end(self.text, self.at),
            Some(_) => word_end(self.text, self.at),
        };
        end.map_or_else(
            |error| error,
            |end| invalid(format!("Expected {what}, but found \"{}\".", &self.text[self.at..end])),
        )
    }
}

/// Checks the string that begins at `start`.
#[inline]
fn string_end(text: &str, start: usize) -> Result<usize> {
    let mut end = start + 1;
    loop {
        end += match text.as_bytes().get(end) {
            None => return Err(invalid_token(&text[start..])),
            Some(b'"') => return Ok(end + 1),
            Some(b'\\') => escape_length(&text[end..])?,
            Some(byte @ ..b' ') => return Err(unescaped_control(*byte)),
            Some(_) => 1,
        };
    }
}

fn escape_length(text: &str) -> Result<usize> {
    match &text.as_bytes()[1..] {
        [] => Ok(1),
        [b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Ok(2),
        [b'u', hex @ ..] if hex.get(..4).is_some_and(|hex| hex.iter().all(u8::is_ascii_hexdigit)) => Ok(6),
        [b'u', ..] => Err(invalid("\"\\u\" must be followed by four hexadecimal digits.")),
        _ => Err(invalid(format!("Escape sequence \"{}\" is invalid.", text.chars().take(2).collect::<String>()))),
    }
}

/// Checks the number, `true`, `false` or `null` that begins at `start`.
fn word_end(text: &str, start: usize) -> Result<usize> {
    let rest = &text.as_bytes()[start..];
    let numeric = matches!(rest[0], b'-' | b'0'..=b'9');
    let in_word = |byte: &&u8| {
        byte.is_ascii_alphanumeric() || matches!(byte, b'_' | 0x80..) || (numeric && matches!(byte, b'+' | b'-' | b'.'))
    };
    let word = &rest[..rest.iter().take_while(in_word).count().max(1)];
    let (end, is_valid) = (start + word.len(), is_number(word) || matches!(word, b"true" | b"false" | b"null"));
    if is_valid { Ok(end) } else { Err(invalid_token(&text[start..end])) }
}

fn is_number(word: &[u8]) -> bool {
    fn after_digits(text: &[u8]) -> Option<&[u8]> {
        let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (digits > 0).then(|| &text[digits..])
    }
    let after_whole = match word.strip_prefix(b"-").unwrap_or(word) {
        [b'0', rest @ ..] => Some(rest),
        unsigned => after_digits(unsigned),
    };
    match after_whole.and_then(|rest| rest.strip_prefix(b".").map_or(Some(rest), after_digits)) {
        Some([b'e' | b'E', b'+' | b'-', exponent @ ..] | [b'e' | b'E', exponent @ ..]) => after_digits(exponent),
        rest => rest,
    }
    .is_some_and(<[u8]>::is_empty)
}

/// Resolves escapes whose syntax has been checked.
pub(super) fn unescape(content: &str) -> Result<String> {
    let (mut chars, mut units) = (content.chars(), Vec::with_capacity(content.len()));
    while let Some(c) = chars.next() {
        if c != '\\' {
            units.extend_from_slice(c.encode_utf16(&mut [0; 2]));
            continue;
        }
        units.push(match chars.next() {
            Some('u') => chars.by_ref().take(4).filter_map(|c| c.to_digit(16)).fold(0, |unit, x| unit << 4 | x as u16),
            Some('b') => 0x08,
            Some('f') => 0x0c,
            Some('n') => b'\n'.into(),
            Some('r') => b'\r'.into(),
            Some('t') => b'\t'.into(),
            other => other.map_or(0, |c| c as u16),
        });
    }
    if units.contains(&0) {
        return Err(Error::new(SqlState::UNTRANSLATABLE_CHARACTER, "unsupported Unicode escape sequence")
            .detail("\\u0000 cannot be converted to text."));
    }
    String::from_utf16(&units).map_err(|_| invalid("Unicode low surrogate must follow a high surrogate."))
}

#[cold]
fn unescaped_control(byte: u8) -> Error {
    invalid(format!("Character with value 0x{byte:02x} must be escaped."))
}

fn invalid_token(token: &str) -> Error {
    invalid(format!("Token \"{token}\" is invalid."))
}

fn invalid(detail: impl Into<String>) -> Error {
    Error::new(SqlState::INVALID_TEXT_REPRESENTATION, "invalid input syntax for type json").detail(detail)
}
