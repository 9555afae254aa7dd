//! From a JSON value to one of a column's type.

use std::borrow::Cow;

use tarn_types::jsonb::{self, JsonText, Jsonb, Kind, Node};
use tarn_types::numeric::Numeric;
use tarn_types::{Error, Result, SqlState, Type, Value, ValueRef, Zone, array, text};

use super::infer::{exact_float, is_special_number, time_type};
use crate::text::format::Target;

pub(super) const SAMPLE_HINT: &str = "With sample_size => -1, every row is looked at first.";

/// A value that has been converted. Most text needs no copy.
pub(super) enum Cell<'a> {
    Text(Cow<'a, str>),
    Value(Value),
}

impl Cell<'_> {
    pub fn value(&self) -> ValueRef<'_> {
        match self {
            Self::Text(text) => ValueRef::Bytes(text.as_bytes()),
            Self::Value(value) => value.into(),
        }
    }
}

pub(super) fn convert<'a>(value: JsonText<'a>, target: &Target, zone: &Zone) -> Result<Cell<'a>> {
    match &target.field.ty {
        _ if value.kind() == Kind::Null => Ok(Cell::Value(Value::Null)),
        Type::Text => value.unquoted().map(Cell::Text),
        Type::Int8 if let Ok(integer) = value.as_str().parse() => Ok(Cell::Value(Value::I64(integer))),
        ty if target.is_declared || matches!(ty, Type::Jsonb) => declared(value, ty, zone).map(Cell::Value),
        ty => detected(value, ty, zone).map(Cell::Value).ok_or_else(|| {
            let message = format!("value {} does not fit the detected type {ty}", shown(value.as_str()));
            Error::new(SqlState::INVALID_TEXT_REPRESENTATION, message)
                .hint(format!("{SAMPLE_HINT} The option types declares a column's type."))
        }),
    }
}

/// `None` unless the type holds the value exactly.
fn detected(value: JsonText, ty: &Type, zone: &Zone) -> Option<Value> {
    let (kind, text) = (value.kind(), value.unquoted().ok()?);
    let is_number = kind == Kind::Number || is_special_number(value);
    let fits = match ty {
        Type::Bool => kind == Kind::Bool,
        Type::Float8 if is_number => return exact_float(&text).map(Value::F64),
        Type::Numeric => is_number,
        Type::Int8 | Type::Decimal { .. } if is_number => return text::parse(ty, &whole_number(&text)?, zone).ok(),
        // One file may have dates where another has times.
        Type::Timestamp => matches!(time_type(&text), Some(Type::Date | Type::Timestamp)),
        _ => time_type(&text).as_ref() == Some(ty),
    };
    fits.then(|| text::parse(ty, &text, zone).ok())?
}

fn declared(value: JsonText, ty: &Type, zone: &Zone) -> Result<Value> {
    let is_time = matches!(ty, Type::Date | Type::Timestamp | Type::TimestampTz | Type::Time | Type::TimeTz);
    match (ty, value.kind()) {
        (_, Kind::Null) => Ok(Value::Null),
        (Type::Json, _) => text::parse(ty, value.as_str(), zone),
        (Type::Jsonb, _) => document(value.as_str()),
        (Type::Array(element), Kind::Array) => {
            let elements = value.children().map(|child| declared(child, element, zone));
            Ok(array::build(&elements.collect::<Result<Vec<_>>>()?))
        }
        // Writers that know only floats give 1.0 for 1.
        (Type::Int2 | Type::Int4 | Type::Int8, Kind::Number) => text::parse(ty, value.as_str(), zone)
            .or_else(|error| whole_number(value.as_str()).map_or(Err(error), |whole| text::parse(ty, &whole, zone))),
        (_, kind) if is_time && (kind == Kind::Number || may_begin_with_day(&value.unquoted()?)) => {
            let message = format!("cannot tell which {ty} {} is", shown(value.as_str()));
            Err(Error::new(SqlState::INVALID_DATETIME_FORMAT, message)
                .detail("JSON has dates and times as strings that begin with the year, such as \"2030-04-03\".")
                .hint("Read the column as text or as a number, and convert it with to_date or to_timestamp."))
        }
        _ => text::parse(ty, &value.unquoted()?, zone),
    }
}

/// Whether it is spelled as 03/04/2030 is, which is in March for some and in April for others.
fn may_begin_with_day(text: &str) -> bool {
    let parts = text.trim_start().splitn(3, ['/', '.', '-']).take(2);
    parts.filter(|part| part.len() <= 2 && part.parse::<u8>().is_ok()).count() == 2
}

/// The digits of a number that has no fraction, however it is written.
fn whole_number(number: &str) -> Option<String> {
    let number = Numeric::parse(number).ok()?.trim_scale();
    (number.scale() == Some(0)).then(|| number.to_unscaled(0))?.map(|whole| whole.to_string())
}

/// `jsonb` would keep only the last of an object's values for one key.
fn document(text: &str) -> Result<Value> {
    fn written_keys(text: &str) -> usize {
        let (mut in_string, mut is_escaped, mut keys) = (false, false, 0);
        for byte in text.bytes() {
            keys += usize::from(byte == b':' && !in_string);
            in_string ^= byte == b'"' && !is_escaped;
            is_escaped = byte == b'\\' && !is_escaped;
        }
        keys
    }
    fn kept_keys(value: Jsonb) -> usize {
        match (!value.kind().is_scalar()).then(|| value.node()) {
            Some(Node::Array(elements)) => elements.iter().map(kept_keys).sum(),
            Some(Node::Object(members)) => members.iter().map(|(_, value)| 1 + kept_keys(value)).sum(),
            _ => 0,
        }
    }
    let stored = jsonb::parse(text)?;
    if written_keys(text) != kept_keys(Jsonb::new(&stored)) {
        let message = format!("an object in {} has the same key twice", shown(text));
        return Err(Error::new(SqlState::DUPLICATE_JSON_OBJECT_KEY_VALUE, message)
            .hint("A column that is declared as json, with the option types, keeps the text as it is."));
    }
    Ok(Value::Bytes(stored.into()))
}

/// The start of a value, for an error.
pub(super) fn shown(text: &str) -> Cow<'_, str> {
    const SHOWN_BYTES: usize = 100;
    if text.len() <= SHOWN_BYTES {
        text.into()
    } else {
        format!("{}...", &text[..text.floor_char_boundary(SHOWN_BYTES)]).into()
    }
}
