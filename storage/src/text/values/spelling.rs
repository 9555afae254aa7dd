//! Reads one value as its column spells it.

use tarn_types::datetime::MICROS_PER_SECOND;
use tarn_types::numeric::Numeric;
use tarn_types::{Error, Result, SqlState, Type, Value, Zone, text};

use super::moment::{Moment, Order, is_time};
use super::number::{Number, Sign, is_special};
use super::{Cell, ValueOptions};
use crate::text::format::Target;

pub(crate) struct Spelling {
    /// The decimal point or comma. `None` if the file leaves that open.
    pub(super) mark: Option<u8>,
    pub(super) group: Option<char>,
    pub(super) has_ledger_sign: bool,
    pub(super) order: Option<Order>,
    /// Whether a date has been seen whose meaning depends on `order`.
    pub(super) needs_order: bool,
    /// The words for NULL, besides a blank, if the column is not read as text.
    pub(super) nulls: Vec<String>,
    pub(super) text_nulls: Vec<String>,
    pub(super) seen_nulls: Vec<String>,
    /// Whether `text_nulls` count in quotes too.
    pub(super) quoted_nulls: bool,
    pub(super) options: ValueOptions,
}

/// Whether an error is not the fault of one row, but a question about the whole file.
pub(crate) fn is_ambiguity(error: &Error) -> bool {
    error.state == SqlState::DATA_EXCEPTION
}

pub(super) fn is_text(ty: &Type) -> bool {
    matches!(ty, Type::Text | Type::Varchar(_) | Type::Char(_) | Type::Name | Type::Bytea)
}

impl Spelling {
    pub fn read(&self, cell: &Cell, target: &Target, zone: &Zone) -> Result<Value> {
        let ty = &target.field.ty;
        if is_text(ty) {
            let is_null = (self.quoted_nulls || !cell.is_quoted) && self.text_nulls.iter().any(|it| *it == cell.text);
            return if is_null { Ok(Value::Null) } else { text::parse(ty, &cell.text, zone) };
        }
        let text = cell.text.trim();
        if text.is_empty() || self.nulls.iter().any(|word| word == text) {
            return Ok(Value::Null);
        }
        let value = match ty {
            Type::Int2 | Type::Int4 | Type::Int8 | Type::Float4 | Type::Float8 => self.number(text, target, zone),
            Type::Decimal { .. } | Type::Numeric | Type::WideNumeric { .. } => self.number(text, target, zone),
            Type::Date | Type::Timestamp | Type::TimestampTz => self.moment(text, target, zone),
            Type::Bool if !target.is_declared && truth(text.as_bytes()).is_none() => Err(invalid(ty, text)),
            Type::Time if !target.is_declared && !is_time(text.as_bytes()) => Err(invalid(ty, text)),
            Type::Time => text::parse(ty, &text.replace(',', "."), zone),
            _ => text::parse(ty, &cell.text, zone),
        };
        value.map_err(|error| if error.hint.is_some() { error } else { advise(error, text, target) })
    }

    fn number(&self, text: &str, target: &Target, zone: &Zone) -> Result<Value> {
        let ty = &target.field.ty;
        if is_special(text) {
            return text::parse(ty, text, zone);
        }
        if self.mark.is_none()
            && text.contains(['.', ','])
            && Number::parse(text, b'.').or(Number::parse(text, b',')).is_some()
        {
            let message = format!("number \"{text}\" is ambiguous without the option decimal_separator");
            return Err(Error::new(SqlState::DATA_EXCEPTION, message)
                .detail("Nothing in the file shows whether the mark starts the decimals or divides the thousands.")
                .hint("Give decimal_separator => '.' or decimal_separator => ','."));
        }
        // A mark that the sample did not have may mean something else.
        let is_usual = |number: &Number| {
            let is_same = |(own, seen): (char, char)| own == seen || own.is_whitespace() && seen.is_whitespace();
            (number.group.is_none() || number.group.zip(self.group).is_some_and(is_same))
                && (number.sign != Sign::Ledger || self.has_ledger_sign)
        };
        let Some(number) = Number::parse(text, self.mark.unwrap_or(b'.')).filter(is_usual) else {
            let is_sql = target.is_declared && (self.mark == Some(b'.') || !text.contains('.'));
            return if is_sql { text::parse(ty, text, zone) } else { Err(invalid(ty, text)) };
        };
        let plain = number.plain();
        if !target.is_declared && number.is_code() {
            return Err(invalid(ty, text).detail("As a number it would lose part of its spelling."));
        }
        let exactly = |scale: u8| {
            let exact = Numeric::parse(&plain)?;
            match exact.round(scale.into())? {
                rounded if rounded == exact => text::parse(ty, &rounded.to_string(), zone),
                _ => Err(invalid(ty, text).detail(format!("The column has {scale} decimal places."))),
            }
        };
        match ty {
            Type::Int2 | Type::Int4 | Type::Int8 => exactly(0),
            Type::Decimal { scale, .. } if !target.is_declared => exactly(*scale),
            _ => text::parse(ty, &plain, zone),
        }
        .map_err(|error| match error.message.contains(text) {
            true => error,
            false => Error::new(error.state, format!("value \"{text}\" is out of range for type {ty}")),
        })
    }

    fn moment(&self, text: &str, target: &Target, zone: &Zone) -> Result<Value> {
        let ty = &target.field.ty;
        let Some(moment) = self.options.moment(text.as_bytes()) else {
            // PostgreSQL reads many more spellings, but takes the month to come first, and `now` for a date.
            let has_year_first = text.bytes().take_while(u8::is_ascii_digit).count() >= 4;
            let is_safe = has_year_first || text.trim_start_matches(['+', '-']).eq_ignore_ascii_case("infinity");
            return if target.is_declared && is_safe { text::parse(ty, text, zone) } else { Err(invalid(ty, text)) };
        };
        if moment.needs_order() && self.order.is_none() {
            let [day_first, month_first] = [Order::DayFirst, Order::MonthFirst].map(Order::pattern);
            let message = format!("date \"{text}\" is ambiguous without the option dateformat");
            return Err(Error::new(SqlState::DATA_EXCEPTION, message)
                .detail("The start of the file does not show whether the day or the month comes first.")
                .hint(format!("Give dateformat => '{day_first}' or dateformat => '{month_first}'.")));
        }
        self.moment_value(&moment, target, zone).map_err(|reason| invalid(ty, text).detail(reason))
    }

    /// The error is a sentence. The order of day and month must be known if it matters.
    pub(super) fn moment_value(&self, moment: &Moment, target: &Target, zone: &Zone) -> Result<Value, &'static str> {
        let order = self.order.unwrap_or(Order::DayFirst);
        let missing = match (moment.is_open, order) {
            (true, Order::DayFirst) => "With the day first, there is no such date.",
            (true, Order::MonthFirst) => "With the month first, there is no such date.",
            (false, _) => "There is no such date.",
        };
        let (days, local) = moment.days(order).zip(moment.local(order)).ok_or(missing)?;
        match (&target.field.ty, moment.offset) {
            (Type::TimestampTz, Some(offset)) => Ok(Value::I64(local - i64::from(offset) * MICROS_PER_SECOND)),
            (Type::TimestampTz, None) if target.is_declared => zone.to_utc(local).map(Value::I64).map_err(|_| missing),
            (Type::TimestampTz, None) => Err("It has no time zone, and the column's other values have one."),
            // A time in UTC is often stored without its zone. Any other would silently shift.
            (_, Some(offset)) if offset != 0 || !target.is_declared => Err("It has a time zone, which would be lost."),
            (Type::Timestamp, _) => Ok(Value::I64(local)),
            _ if moment.time.is_some_and(|time| time != 0) => Err("It has a time of day, which would be lost."),
            _ => Ok(Value::I32(days as i32)),
        }
    }

    /// What is worth telling about a column of the type that was detected.
    pub fn note(&self, ty: Option<&Type>) -> Option<String> {
        let mut notes = Vec::new();
        let nulls = if ty.is_none_or(is_text) { &self.text_nulls } else { &self.nulls };
        match ty {
            Some(Type::Int8 | Type::Decimal { .. } | Type::Numeric | Type::Float8) => {
                notes.extend(self.mark.is_none().then(|| "ambiguous: needs decimal_separator".to_owned()));
                notes.extend((self.mark == Some(b',')).then(|| "decimal_separator => ','".to_owned()));
                notes.extend(self.mark.and(self.group).map(|group| format!("thousands => '{group}'")));
            }
            Some(Type::Date | Type::Timestamp | Type::TimestampTz) if self.needs_order => {
                notes.push(match self.order {
                    Some(order) => format!("dateformat => '{}'", order.pattern()),
                    None => "ambiguous: needs dateformat".to_owned(),
                })
            }
            _ => {}
        }
        notes.extend(
            self.seen_nulls.iter().filter(|word| nulls.contains(word)).map(|word| format!("nullstr => '{word}'")),
        );
        (!notes.is_empty()).then(|| notes.join(", "))
    }
}

pub(super) fn truth(text: &[u8]) -> Option<bool> {
    let is = |letter: &[u8], word: &[u8]| text == letter || text.eq_ignore_ascii_case(word);
    is(b"t", b"true").then_some(true).or(is(b"f", b"false").then_some(false))
}

fn invalid(ty: &Type, text: &str) -> Error {
    let is_moment = matches!(ty, Type::Date | Type::Time | Type::Timestamp | Type::TimestampTz);
    let state = if is_moment { SqlState::INVALID_DATETIME_FORMAT } else { SqlState::INVALID_TEXT_REPRESENTATION };
    Error::new(state, format!("invalid input syntax for type {ty}: \"{text}\""))
}

/// Names the options that might make a value fit.
fn advise(error: Error, text: &str, target: &Target) -> Error {
    let has_digits = text.bytes().any(|byte| byte.is_ascii_digit());
    let spelling = match target.field.ty {
        _ if !has_digits => Some("If the value stands for NULL, give it as nullstr."),
        Type::Date | Type::Timestamp | Type::TimestampTz => Some("The option dateformat says how dates are written."),
        _ if text.contains([',', '.']) => {
            Some("The options decimal_separator and thousands say how numbers are written.")
        }
        _ => None,
    };
    let retype = (!target.is_declared).then(|| {
        let name = target.field.name.replace('"', "\"\"").replace('\'', "''");
        format!("To choose the column's type, give types => '\"{name}\" text', or sample_size => -1 to detect it from all rows.")
    });
    let hints: Vec<&str> = spelling.into_iter().chain(retype.as_deref()).collect();
    if hints.is_empty() { error } else { error.hint(hints.join(" ")) }
}
