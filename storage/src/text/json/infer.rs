//! The narrowest type that holds all the values of a key exactly.

use tarn_types::jsonb::{JsonText, Kind};
use tarn_types::numeric::Numeric;
use tarn_types::{Type, Zone, text};

/// A double keeps any number of so many digits.
const FLOAT_DIGITS: usize = 15;

/// What the values so far have been.
#[derive(Default)]
pub(super) struct Seen {
    /// Never [`Kind::Null`].
    kind: Option<Kind>,
    is_mixed: bool,
    /// For strings, the type that all of them spell.
    spelled: Option<Type>,
    /// Of the longest integer that `bigint` cannot hold.
    long_digits: usize,
    has_fraction: bool,
    /// An exponent or NaN shows that the writer had floats.
    has_float: bool,
    exceeds_float: bool,
    /// Whether there has been a string that is a number if the other values are.
    has_special: bool,
}

impl Seen {
    pub fn add(&mut self, value: JsonText) {
        let (kind, is_special) = (value.kind(), is_special_number(value));
        self.has_special |= is_special;
        if kind == Kind::Null || is_special || self.is_mixed {
            return;
        }
        self.is_mixed = *self.kind.get_or_insert(kind) != kind;
        match kind {
            Kind::Number => self.add_number(value.as_str()),
            Kind::String if self.spelled != Some(Type::Text) => {
                let content = value.as_str().trim_matches('"');
                let is_valid = |ty: &Type| text::parse(ty, content, &Zone::default()).is_ok();
                self.spelled = Some(match (self.spelled.take(), time_type(content).filter(is_valid)) {
                    (None, Some(new)) => new,
                    (Some(old), Some(new)) if old == new => new,
                    _ => Type::Text,
                });
            }
            _ => {}
        }
    }

    fn add_number(&mut self, number: &str) {
        if number.bytes().any(|byte| byte.is_ascii_alphabetic()) {
            self.has_float = true;
        } else if number.contains('.') {
            self.has_fraction = true;
        } else if number.parse::<i64>().is_err() {
            self.long_digits = self.long_digits.max(number.trim_start_matches('-').len());
        }
        self.exceeds_float = self.exceeds_float || exact_float(number).is_none();
    }

    /// `None` if there has been only null.
    pub fn ty(&self) -> Option<Type> {
        let has_float = self.has_float || self.has_special;
        Some(match self.kind.or(self.has_special.then_some(Kind::String))? {
            _ if self.is_mixed => Type::Jsonb,
            Kind::Bool if !self.has_special => Type::Bool,
            Kind::String if self.has_special => Type::Text,
            Kind::String => self.spelled.clone()?,
            Kind::Number if has_float && !self.exceeds_float => Type::Float8,
            Kind::Number if has_float || self.has_fraction => Type::Numeric,
            Kind::Number if self.long_digits == 0 => Type::Int8,
            Kind::Number if self.long_digits <= Type::MAX_PRECISION.into() => {
                Type::Decimal { precision: Type::MAX_PRECISION, scale: 0 }
            }
            Kind::Number => Type::Numeric,
            _ => Type::Jsonb,
        })
    }
}

/// JSON has no number for NaN and the infinities, so PostgreSQL and Tarn write them as strings.
pub(super) fn is_special_number(value: JsonText) -> bool {
    matches!(value.as_str(), "\"NaN\"" | "\"Infinity\"" | "\"-Infinity\"")
}

/// The double that is written as this very number, if there is one.
pub(super) fn exact_float(number: &str) -> Option<f64> {
    let float: f64 = number.parse().ok()?;
    let is_same =
        |other: String| Numeric::parse(&other).ok().is_some_and(|other| Numeric::parse(number).ok() == Some(other));
    let is_short = number.len() <= FLOAT_DIGITS && (float.is_normal() || !number.contains(['e', 'E']));
    // C's `%.17g` writes more digits than the double needs.
    (is_short || is_same(format!("{float:e}")) || is_same(format!("{float:.16e}"))).then_some(float)
}

/// The type of a date or a time that is spelled as ISO 8601 does, to no finer than a microsecond.
pub(super) fn time_type(text: &str) -> Option<Type> {
    fn after<'a>(text: &'a [u8], shape: &[u8]) -> Option<&'a [u8]> {
        let (head, rest) = text.split_at_checked(shape.len())?;
        head.iter()
            .zip(shape)
            .all(|(byte, wanted)| if *wanted == b'0' { byte.is_ascii_digit() } else { byte == wanted })
            .then_some(rest)
    }
    let rest = match after(text.as_bytes(), b"0000-00-00")? {
        [] => return Some(Type::Date),
        [b'T' | b' ', time @ ..] => after(time, b"00:00:00")?,
        _ => return None,
    };
    let digits = rest.strip_prefix(b".").map(|rest| rest.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let (fraction, zone) = rest.split_at(digits.map_or(0, |digits| digits + 1));
    if fraction.iter().skip(".000000".len()).any(|&digit| digit != b'0') {
        return None;
    }
    let is_offset =
        |offset| [&b"00"[..], b"0000", b"00:00"].iter().any(|shape| after(offset, shape).is_some_and(<[u8]>::is_empty));
    match zone {
        [] => Some(Type::Timestamp),
        [b'Z'] => Some(Type::TimestampTz),
        [b'+' | b'-', offset @ ..] if is_offset(offset) => Some(Type::TimestampTz),
        _ => None,
    }
}
