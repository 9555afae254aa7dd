//! Reads JSON text. The limit on nesting bounds its recursion.

use super::{JsonText, JsonbBuilder, MAX_DEPTH, too_deep};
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
    Parser { text, at: 0, reader: &mut Check { escapes: false, numbers: false } }.document()
}

/// Checks that each escape in a `json` value stands for a character that text can hold.
#[inline]
pub fn check_escapes(text: &str) -> Result<()> {
    if memchr::memchr(b'\\', text.as_bytes()).is_none() {
        return Ok(());
    }
    Parser { text, at: 0, reader: &mut Check { escapes: true, numbers: false } }.document()
}

/// Finds an object's member in one pass, which also checks the syntax and the escapes of all the text, and for `jsonb`
/// the range of its numbers.
pub fn find_member<'a>(text: &'a str, key: &str, is_jsonb: bool) -> Result<Option<JsonText<'a>>> {
    let mut parser = Parser { text, at: 0, reader: &mut Check { escapes: true, numbers: is_jsonb } };
    if parser.peek() != Some(b'{') {
        return parser.document().map(|()| None);
    }
    let mut found = None;
    parser.children(b'}', |parser| {
        let written = parser.key()?;
        let start = parser.at;
        parser.value(1)?;
        let is_wanted = if written.has_escapes { unescape(written.text)? == key } else { written.text == key };
        if is_wanted {
            found = Some(start..parser.at);
        }
        Ok(())
    })?;
    parser.end().map(|()| found.map(|range| JsonText::new(&text[range])))
}

/// Checks the syntax of the value with which some text begins, and tells where it ends, or else where it goes wrong.
/// If it is an object, `member` is given its keys and values. Python's `NaN` and `Infinity` pass as numbers.
pub fn scan_value<'a>(
    text: &'a str,
    mut member: impl FnMut(JsonText<'a>, JsonText<'a>),
) -> Result<usize, (usize, Error)> {
    let mut parser = Parser { text, at: 0, reader: &mut Skim };
    let outcome = match parser.peek() {
        Some(b'{') => parser.children(b'}', |parser| {
            parser.peek();
            let key = parser.at;
            let key = key..key + parser.key()?.text.len() + 2;
            let start = parser.at;
            parser.value(1).map(|()| member(JsonText::new(&text[key]), JsonText::new(&text[start..parser.at])))
        }),
        _ => parser.value(0),
    };
    outcome.map(|()| parser.at).map_err(|error| (parser.at, error))
}

impl JsonbBuilder {
    /// Adds the value that JSON text holds.
    pub fn json(&mut self, text: &str) -> Result<()> {
        Parser { text, at: 0, reader: self }.document()
    }
}

/// What stands between a string's quotes.
#[derive(Clone, Copy)]
struct Content<'a> {
    text: &'a str,
    has_escapes: bool,
}

/// Takes the tokens of valid text, in order.
trait Reader {
    /// Words besides JSON's own.
    const OTHER_WORDS: &'static [&'static str] = &[];

    fn string(&mut self, content: Content) -> Result<()>;

    /// A number, `true`, `false` or `null`.
    fn word(&mut self, word: &str) -> Result<()>;

    fn open(&mut self, _closer: u8) {}

    fn close(&mut self) {}
}

/// Keeps and refuses nothing.
struct Skim;

impl Reader for Skim {
    const OTHER_WORDS: &'static [&'static str] = &["NaN", "Infinity", "-Infinity"];

    #[inline]
    fn string(&mut self, _: Content) -> Result<()> {
        Ok(())
    }

    #[inline]
    fn word(&mut self, _: &str) -> Result<()> {
        Ok(())
    }
}

/// Keeps nothing, and refuses the escapes or the numbers that `jsonb` cannot hold.
struct Check {
    escapes: bool,
    numbers: bool,
}

impl Reader for Check {
    #[inline]
    fn string(&mut self, content: Content) -> Result<()> {
        if self.escapes && content.has_escapes { unescape(content.text).map(drop) } else { Ok(()) }
    }

    #[inline]
    fn word(&mut self, word: &str) -> Result<()> {
        /// Without an exponent, a number this short is in range.
        const SHORT: usize = 1000;
        let is_doubtful = || word.as_bytes()[0] <= b'9' && (word.len() > SHORT || word.bytes().any(|byte| byte > b'9'));
        if self.numbers && is_doubtful() { Numeric::parse(word).map(drop) } else { Ok(()) }
    }
}

impl Reader for JsonbBuilder {
    #[inline]
    fn string(&mut self, content: Content) -> Result<()> {
        match content.has_escapes {
            true => Self::string(self, &unescape(content.text)?),
            false => Self::string(self, content.text),
        }
        Ok(())
    }

    #[inline]
    fn word(&mut self, word: &str) -> Result<()> {
        match word {
            "null" => self.null(),
            "true" | "false" => self.bool(word == "true"),
            number => self.number(&Numeric::parse(number)?),
        }
        Ok(())
    }

    fn open(&mut self, closer: u8) {
        if closer == b'}' { self.begin_object() } else { self.begin_array() }
    }

    fn close(&mut self) {
        self.end();
    }
}

struct Parser<'a, 'r, R> {
    text: &'a str,
    at: usize,
    reader: &'r mut R,
}

impl<'a, R: Reader> Parser<'a, '_, R> {
    fn document(&mut self) -> Result<()> {
        self.value(0)?;
        self.end()
    }

    #[inline]
    fn end(&mut self) -> Result<()> {
        if self.peek().is_none() { Ok(()) } else { Err(self.expected("end of input")) }
    }

    #[inline]
    fn value(&mut self, depth: usize) -> Result<()> {
        match self.peek() {
            Some(b'"') => self.string().map(drop),
            Some(b'[') => self.container(b']', depth),
            Some(b'{') => self.container(b'}', depth),
            None | Some(b']' | b'}' | b',' | b':') => Err(self.expected("JSON value")),
            Some(_) => {
                let start = self.at;
                self.at = word_end(self.text, start).or_else(|error| {
                    let other = R::OTHER_WORDS.iter().find(|word| self.text[start..].starts_with(**word));
                    other.map(|word| start + word.len()).ok_or(error)
                })?;
                self.reader.word(&self.text[start..self.at])
            }
        }
    }

    fn container(&mut self, closer: u8, depth: usize) -> Result<()> {
        if depth == MAX_DEPTH {
            return Err(too_deep());
        }
        self.reader.open(closer);
        self.children(closer, |parser| {
            if closer == b'}' {
                parser.key()?;
            }
            parser.value(depth + 1)
        })?;
        self.reader.close();
        Ok(())
    }

    /// Reads from an opening bracket to just after its `closer`.
    #[inline]
    fn children(&mut self, closer: u8, mut child: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.at += 1;
        let mut is_open = !self.take(closer);
        while is_open {
            child(self)?;
            is_open = self.take(b',');
            if !is_open && !self.take(closer) {
                return Err(self.expected(if closer == b'}' { r#""," or "}""# } else { r#""," or "]""# }));
            }
        }
        Ok(())
    }

    #[inline]
    fn key(&mut self) -> Result<Content<'a>> {
        if self.peek() != Some(b'"') {
            return Err(self.expected("string"));
        }
        let key = self.string()?;
        if self.take(b':') { Ok(key) } else { Err(self.expected(r#"":""#)) }
    }

    #[inline]
    fn string(&mut self) -> Result<Content<'a>> {
        let content = string_content(self.text, self.at)?;
        self.at += content.text.len() + 2;
        self.reader.string(content).map(|()| content)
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
            Some(b'"') => string_content(self.text, self.at).map(|content| self.at + content.text.len() + 2),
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
fn string_content(text: &str, start: usize) -> Result<Content<'_>> {
    let (mut end, mut has_escapes) = (start + 1, false);
    loop {
        end = plain_end(text.as_bytes(), end);
        match text.as_bytes().get(end) {
            None => return Err(invalid_token(&text[start..])),
            Some(b'"') => return Ok(Content { text: &text[start + 1..end], has_escapes }),
            Some(b'\\') => (end, has_escapes) = (end + escape_length(&text[end..])?, true),
            Some(&control) => return Err(unescaped_control(control)),
        }
    }
}

/// Skips to the next quote, backslash or control character, eight bytes at a time: most strings are too short for SIMD.
#[inline]
pub(super) fn plain_end(bytes: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    while let Some(&chunk) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(chunk);
        // A borrow can only flag bytes after one that is rightly flagged.
        let below = |word: u64, limit: u8| word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES << 7);
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let flags = equal(b'"') | equal(b'\\') | below(word, b' ');
        if flags != 0 {
            return at + flags.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    while bytes.get(at).is_some_and(|byte| !matches!(byte, b'"' | b'\\' | ..b' ')) {
        at += 1;
    }
    at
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
#[inline]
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
