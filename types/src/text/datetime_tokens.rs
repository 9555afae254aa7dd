//! Splits the text of a date, time or interval into tokens, and reads the parts that those types share.

use crate::datetime::{MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND};
use crate::{Error, SqlState};

/// Why input was refused.
pub(super) enum Fault {
    Syntax,
    FieldOverflow,
    /// A month or day that no date has, which suggests that the fields are in another order.
    FieldOrder,
    Displacement,
    /// The fields are valid, but the type cannot hold their value.
    Range,
    Other(Error),
}

pub(super) type Parsed<T> = Result<T, Fault>;

impl Fault {
    pub(super) fn report(self, type_name: &str, text: &str) -> Error {
        let error = |state, problem: &str| Error::new(state, format!("{problem}: \"{text}\""));
        let field_overflow = || error(SqlState::DATETIME_FIELD_OVERFLOW, "date/time field value out of range");
        match self {
            Self::Syntax => {
                error(SqlState::INVALID_DATETIME_FORMAT, &format!("invalid input syntax for type {type_name}"))
            }
            Self::FieldOverflow if type_name == "interval" => {
                error(SqlState::INTERVAL_FIELD_OVERFLOW, "interval field value out of range")
            }
            Self::FieldOverflow => field_overflow(),
            Self::FieldOrder => field_overflow().hint("Perhaps you need a different \"DateStyle\" setting."),
            Self::Displacement => {
                error(SqlState::INVALID_TIME_ZONE_DISPLACEMENT_VALUE, "time zone displacement out of range")
            }
            Self::Range => {
                let kind = type_name.trim_end_matches(" with time zone");
                error(SqlState::DATETIME_FIELD_OVERFLOW, &format!("{kind} out of range"))
            }
            Self::Other(error) => error,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Token<'a> {
    /// Digits with at most one point.
    Number(&'a str),
    /// Digits with colons.
    Clock(&'a str),
    /// Parts joined by punctuation: `2024-01-08`, `jan-08-99`, `america/new_york`.
    Compound(&'a str),
    Word(&'a str),
    /// Whether the sign is a minus, and the number, clock or word after it.
    Signed(bool, &'a str),
}

/// No valid input has more tokens.
const MAX_TOKENS: usize = 25;

/// Splits lowercase text. A word that `is_keyword` accepts ends at a digit, while any other may be a zone like `utc3`.
pub(super) fn tokenize(mut text: &str, is_keyword: fn(&str) -> bool) -> Parsed<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    loop {
        text =
            text.trim_start_matches(|c: char| super::is_space(c) || (c.is_ascii_punctuation() && !"+-.".contains(c)));
        let (token, rest) = match text.as_bytes().first() {
            None => return Ok(tokens),
            _ if tokens.len() == MAX_TOKENS => return Err(Fault::Syntax),
            Some(b'0'..=b'9') => numeric_token(text),
            Some(b'.') => cut(Token::Number, text, skip(text, 1, u8::is_ascii_digit)),
            Some(b'a'..=b'z') => word_token(text, is_keyword),
            Some(&sign @ (b'+' | b'-')) => signed_token(sign == b'-', text[1..].trim_start_matches(super::is_space))?,
            _ => return Err(Fault::Syntax),
        };
        tokens.push(token);
        text = rest;
    }
}

/// The end of the run of accepted bytes that starts at `start`.
fn skip(text: &str, start: usize, accept: impl Fn(&u8) -> bool) -> usize {
    start + text.as_bytes()[start..].iter().take_while(|byte| accept(byte)).count()
}

fn cut<'a>(kind: impl FnOnce(&'a str) -> Token<'a>, text: &'a str, end: usize) -> (Token<'a>, &'a str) {
    (kind(&text[..end]), &text[end..])
}

fn numeric_token(text: &str) -> (Token<'_>, &str) {
    let end = skip(text, 0, u8::is_ascii_digit);
    match text.as_bytes()[end..] {
        [b':', ..] => cut(Token::Clock, text, skip(text, end, |byte| byte.is_ascii_digit() || b":.".contains(byte))),
        [joint @ (b'-' | b'/' | b'.'), b'0'..=b'9', ..] => {
            let second = skip(text, end + 1, u8::is_ascii_digit);
            if text.as_bytes().get(second) == Some(&joint) {
                cut(Token::Compound, text, skip(text, second, |&byte| byte.is_ascii_digit() || byte == joint))
            } else {
                cut(if joint == b'.' { Token::Number } else { Token::Compound }, text, second)
            }
        }
        [joint @ (b'-' | b'/' | b'.'), ..] => {
            cut(Token::Compound, text, skip(text, end, |&byte| byte.is_ascii_alphanumeric() || byte == joint))
        }
        _ => cut(Token::Number, text, end),
    }
}

fn word_token(text: &str, is_keyword: fn(&str) -> bool) -> (Token<'_>, &str) {
    let end = skip(text, 0, u8::is_ascii_alphabetic);
    let continues = match text.as_bytes().get(end) {
        Some(b'-' | b'/' | b'.') => true,
        Some(b'+' | b'0'..=b'9') => !is_keyword(&text[..end]),
        _ => false,
    };
    if !continues {
        return cut(Token::Word, text, end);
    }
    cut(Token::Compound, text, skip(text, end, |byte| byte.is_ascii_alphanumeric() || b"+-/_.:".contains(byte)))
}

fn signed_token(negative: bool, text: &str) -> Parsed<(Token<'_>, &str)> {
    let end = match text.as_bytes().first() {
        Some(b'0'..=b'9') => skip(text, 0, |byte| byte.is_ascii_digit() || b":.-".contains(byte)),
        Some(b'a'..=b'z') => skip(text, 0, u8::is_ascii_alphabetic),
        _ => return Err(Fault::Syntax),
    };
    Ok(cut(|body| Token::Signed(negative, body), text, end))
}

/// Reads a run of digits.
pub(super) fn integer<T: std::str::FromStr>(digits: &str) -> Parsed<T> {
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(Fault::Syntax);
    }
    digits.parse().map_err(|_| Fault::FieldOverflow)
}

/// Splits a number into the digits before its point and the value of those after.
pub(super) fn split_fraction(number: &str) -> Parsed<(&str, Option<f64>)> {
    match number.find('.').map(|point| number.split_at(point)) {
        None => Ok((number, None)),
        Some((whole, ".")) => Ok((whole, Some(0.0))),
        Some((whole, fraction)) => Ok((whole, Some(fraction.parse().map_err(|_| Fault::Syntax)?))),
    }
}

/// The microseconds in `hours:minutes:seconds`, where the seconds may be a leap second.
pub(super) fn clock_micros(hours: i64, minutes: i64, seconds: i64, fraction: Option<f64>) -> Parsed<i64> {
    if minutes > 59 || seconds > 60 {
        return Err(Fault::FieldOverflow);
    }
    let micros = (fraction.unwrap_or(0.0) * 1e6).round_ties_even() as i64;
    let rest = minutes * MICROS_PER_MINUTE + seconds * MICROS_PER_SECOND + micros;
    hours.checked_mul(MICROS_PER_HOUR).and_then(|micros| micros.checked_add(rest)).ok_or(Fault::FieldOverflow)
}

/// Reads `h:m`, `h:m:s[.f]` or `m:s.f` as microseconds. With `minutes_first`, two parts are always `m:s`.
pub(super) fn parse_clock(text: &str, minutes_first: bool) -> Parsed<i64> {
    let (whole, fraction) = split_fraction(text)?;
    let mut parts = whole.split(':').map(|part| if part.is_empty() { Ok(0) } else { integer(part) });
    match [parts.next(), parts.next(), parts.next(), parts.next()] {
        [Some(m), Some(s), None, _] if minutes_first || fraction.is_some() => clock_micros(0, m?, s?, fraction),
        [Some(h), Some(m), s, None] => clock_micros(h?, m?, s.unwrap_or(Ok(0))?, fraction),
        _ => Err(Fault::Syntax),
    }
}
