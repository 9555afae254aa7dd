//! The tokens of a path.

use tarn_types::numeric::Numeric;
use tarn_types::{Error, Result, SqlState};

#[derive(Clone, PartialEq)]
pub enum Token {
    Symbol(&'static str),
    /// A keyword, or a key without quotes.
    Word(String),
    String(String),
    Variable(String),
    Number(Numeric),
    End,
}

/// A symbol comes before any that it begins with.
const SYMBOLS: &str = "** && || == != <> <= >= < > ! ? % $ . [ ] { } ( ) @ , * - + / | & = # :";

pub fn syntax_error(problem: &str) -> Error {
    Error::new(SqlState::SYNTAX_ERROR, format!("{problem} in jsonpath input"))
}

fn is_in_word(c: char) -> bool {
    !SYMBOLS.contains(c) && !c.is_ascii_whitespace() && c != '"'
}

pub fn tokenize(mut rest: &str) -> Result<Vec<Token>> {
    let mut tokens = Vec::new();
    loop {
        rest = rest.trim_ascii_start();
        tokens.push(match rest.as_bytes() {
            [] => return Ok(tokens),
            [b'/', b'*', ..] => {
                rest = rest[2..].split_once("*/").ok_or_else(|| syntax_error("unterminated comment"))?.1;
                continue;
            }
            [b'"', ..] => Token::String(name(&mut rest)?),
            [b'$', ..] if rest[1..].starts_with(|c| c == '"' || is_in_word(c)) => {
                rest = &rest[1..];
                Token::Variable(name(&mut rest)?)
            }
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => Token::Number(number(&mut rest)?),
            _ => match SYMBOLS.split(' ').find(|symbol| rest.starts_with(symbol)) {
                Some(symbol) => {
                    rest = &rest[symbol.len()..];
                    Token::Symbol(symbol)
                }
                None => Token::Word(name(&mut rest)?),
            },
        });
    }
}

fn number(rest: &mut &str) -> Result<Numeric> {
    let word_end = |from: usize| from + rest[from..].find(|c| !is_in_word(c)).unwrap_or(rest.len() - from);
    let mut end = word_end(0);
    let is_decimal = rest[..end].bytes().all(|byte| byte.is_ascii_digit() || byte == b'_');
    if is_decimal && rest[end..].starts_with('.') {
        end = word_end(end + 1);
    }
    if rest[..end].ends_with(['e', 'E']) && rest[end..].starts_with(['+', '-']) && !rest[..end].contains(['x', 'X']) {
        end = word_end(end + 1);
    }
    let (digits, after) = rest.split_at(end);
    *rest = after;
    let has_leading_zero = matches!(digits.as_bytes(), [b'0', b'0'..=b'9' | b'_', ..]);
    Numeric::parse(digits).ok().filter(|_| !has_leading_zero).ok_or_else(|| syntax_error("invalid numeric literal"))
}

/// Reads a quoted string, or else a word.
fn name(rest: &mut &str) -> Result<String> {
    let is_quoted = rest.starts_with('"');
    *rest = &rest[usize::from(is_quoted)..];
    let mut units = Vec::new();
    loop {
        let mut chars = rest.chars();
        match chars.next() {
            Some('"') if is_quoted => break *rest = chars.as_str(),
            Some(c) if is_quoted || is_in_word(c) => {
                *rest = chars.as_str();
                let code = if c == '\\' { escape(rest)? } else { c.into() };
                match char::from_u32(code) {
                    Some(c) => units.extend_from_slice(c.encode_utf16(&mut [0; 2])),
                    None => units.push(u16::try_from(code).map_err(|_| syntax_error("invalid Unicode escape"))?),
                }
            }
            None if is_quoted => return Err(syntax_error("unterminated quoted string")),
            _ => break,
        }
    }
    if units.contains(&0) {
        return Err(Error::new(SqlState::UNTRANSLATABLE_CHARACTER, "unsupported Unicode escape sequence"));
    }
    String::from_utf16(&units)
        .map_err(|_| Error::new(SqlState::INVALID_TEXT_REPRESENTATION, "invalid input syntax for type jsonpath"))
}

/// Reads what follows a backslash, which may stand for half of a surrogate pair.
fn escape(rest: &mut &str) -> Result<u32> {
    let mut chars = rest.chars();
    let (letter, after) = (chars.next(), chars.as_str());
    let hex = match letter {
        Some('u') if let Some(braced) = after.strip_prefix('{') => braced.split_once('}'),
        Some('u') => after.split_at_checked(4),
        Some('x') => after.split_at_checked(2),
        Some(other) => {
            *rest = after;
            // These are the control characters from 8 on, in order.
            return Ok("btnvfr".find(other).map_or(other.into(), |index| 8 + index as u32));
        }
        None => None,
    };
    let code = hex.and_then(|(digits, after)| {
        *rest = after;
        u32::from_str_radix(digits, 16).ok()
    });
    code.ok_or_else(|| syntax_error("invalid escape sequence"))
}
