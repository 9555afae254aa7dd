//! Reads JSON text. It keeps its own stack of containers, so deep input cannot overflow the thread's.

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
    Parser { rest: text, builder: None }.document()
}

impl JsonbBuilder {
    /// Adds the value that JSON text holds.
    pub fn json(&mut self, text: &str) -> Result<()> {
        Parser { rest: text, builder: Some(self) }.document()
    }
}

struct Parser<'a> {
    rest: &'a str,
    /// Absent when only validating.
    builder: Option<&'a mut JsonbBuilder>,
}

impl<'a> Parser<'a> {
    fn document(&mut self) -> Result<()> {
        let mut closers = Vec::new();
        let mut token = self.token()?;
        loop {
            if closers.last() == Some(&"}") {
                token = self.key(token)?;
            }
            if let Some(closer) = self.begin_value(token)? {
                closers.push(closer);
                if closers.len() > MAX_DEPTH {
                    return Err(too_deep());
                }
                token = self.token()?;
                if token != closer {
                    continue;
                }
            } else {
                token = self.token()?;
            }
            while closers.pop_if(|closer| *closer == token).is_some() {
                self.emit(JsonbBuilder::end);
                token = self.token()?;
            }
            match (closers.last(), token) {
                (None, "") => return Ok(()),
                (None, _) => return Err(expected("end of input", token)),
                (Some(_), ",") => token = self.token()?,
                (Some(closer), _) => return Err(expected(&format!("\",\" or \"{closer}\""), token)),
            }
        }
    }

    fn emit(&mut self, add: impl FnOnce(&mut JsonbBuilder)) {
        if let Some(builder) = &mut self.builder {
            add(builder);
        }
    }

    /// Takes a key and its colon, and gives the token after them.
    fn key(&mut self, token: &str) -> Result<&'a str> {
        if !token.starts_with('"') {
            return Err(expected("string", token));
        }
        self.string(token)?;
        match self.token()? {
            ":" => self.token(),
            other => Err(expected("\":\"", other)),
        }
    }

    /// Takes a scalar, or opens a container and gives the token that will close it.
    fn begin_value(&mut self, token: &str) -> Result<Option<&'static str>> {
        match token.bytes().next() {
            Some(b'[') => self.emit(JsonbBuilder::begin_array),
            Some(b'{') => self.emit(JsonbBuilder::begin_object),
            Some(b'"') => self.string(token)?,
            Some(b'n') => self.emit(JsonbBuilder::null),
            Some(first @ (b't' | b'f')) => self.emit(|builder| builder.bool(first == b't')),
            Some(b'-' | b'0'..=b'9') => {
                if let Some(builder) = &mut self.builder {
                    builder.number(&Numeric::parse(token)?);
                }
            }
            _ => return Err(expected("JSON value", token)),
        }
        Ok([("[", "]"), ("{", "}")].into_iter().find_map(|(opener, closer)| (token == opener).then_some(closer)))
    }

    fn string(&mut self, token: &str) -> Result<()> {
        let content = &token[1..token.len() - 1];
        match &mut self.builder {
            Some(builder) if content.contains('\\') => builder.string(&unescape(content)?),
            Some(builder) => builder.string(content),
            None => {}
        }
        Ok(())
    }

    /// The next well-formed token, which is empty at the end.
    fn token(&mut self) -> Result<&'a str> {
        let text = self.rest.trim_start_matches([' ', '\t', '\n', '\r']);
        let length = match text.bytes().next() {
            None => 0,
            Some(b'{' | b'}' | b'[' | b']' | b',' | b':') => 1,
            Some(b'"') => string_length(text)?,
            Some(_) => word_length(text)?,
        };
        self.rest = &text[length..];
        Ok(&text[..length])
    }
}

fn string_length(text: &str) -> Result<usize> {
    let mut end = 1;
    loop {
        end += match &text.as_bytes()[end..] {
            [] | [b'\\'] => return Err(invalid_token(text)),
            [b'"', ..] => return Ok(end + 1),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', hex @ ..] if hex.get(..4).is_some_and(|hex| hex.iter().all(u8::is_ascii_hexdigit)) => 6,
            [b'\\', b'u', ..] => return Err(invalid("\"\\u\" must be followed by four hexadecimal digits.")),
            [b'\\', ..] => {
                let sequence: String = text[end..].chars().take(2).collect();
                return Err(invalid(format!("Escape sequence \"{sequence}\" is invalid.")));
            }
            [byte @ ..b' ', ..] => return Err(invalid(format!("Character with value 0x{byte:02x} must be escaped."))),
            _ => 1,
        };
    }
}

/// The length of a number, `true`, `false` or `null`.
fn word_length(text: &str) -> Result<usize> {
    let numeric = text.starts_with(|c: char| c == '-' || c.is_ascii_digit());
    let in_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii() || (numeric && "+-.".contains(c));
    let word = &text[..text.find(|c| !in_word(c)).unwrap_or(text.len()).max(1)];
    if matches!(word, "true" | "false" | "null") || is_number(word) { Ok(word.len()) } else { Err(invalid_token(word)) }
}

fn is_number(word: &str) -> bool {
    let is_digits = |digits: &str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    let unsigned = word.strip_prefix('-').unwrap_or(word);
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
    [whole, fraction, crate::text::split_sign(exponent).1].into_iter().all(is_digits)
        && (whole == "0" || !whole.starts_with('0'))
}

/// Resolves escapes whose syntax has been checked.
fn unescape(content: &str) -> Result<String> {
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

fn expected(what: &str, token: &str) -> Error {
    match token {
        "" => invalid("The input string ended unexpectedly."),
        _ => invalid(format!("Expected {what}, but found \"{token}\".")),
    }
}

fn invalid_token(token: &str) -> Error {
    invalid(format!("Token \"{token}\" is invalid."))
}

fn invalid(detail: impl Into<String>) -> Error {
    Error::new(SqlState::INVALID_TEXT_REPRESENTATION, "invalid input syntax for type json").detail(detail)
}
