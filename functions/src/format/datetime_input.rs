//! `to_date` and `to_timestamp`: finds in the text the value of each of the template's patterns.

use tarn_expr::Context;
use tarn_macros::scalar;
use tarn_types::datetime::{self, MICROS_PER_SECOND, MONTH_NAMES, WEEKDAY_NAMES};
use tarn_types::{Error, Result, SqlState, Zone};

use super::datetime_fields::{Fields, Slot, field_overflow};
use super::datetime_template::{Field, Item, Pattern, Template, eras, is_separator, is_space, meridiems};

/// The longest first, so that none is taken for the start of another.
const ROMAN_MONTHS: [&str; 12] = ["XII", "XI", "X", "IX", "VIII", "VII", "VI", "V", "IV", "III", "II", "I"];
const MAX_ABBREVIATION: usize = 10;

/// Reads a date by a template.
#[scalar("to_date(text, text) -> date", stable, example("to_date('5 dec 24', 'DD Mon YY')", "2024-12-05"))]
fn to_date(text: &str, #[prepare(Template::parse)] template: &Template, context: &Context) -> Result<i32> {
    let fields = Reader::read(text, template, context)?;
    datetime::checked_date(fields.days_and_time(text)?.0)
}

/// Reads a timestamp by a template. Without a zone, it is in the session's.
#[scalar(
    "to_timestamp(text, text) -> timestamptz",
    stable,
    example("to_timestamp('2024/060 3pm +02', 'YYYY/DDD HHam TZH')", "2024-02-29 13:00:00+00")
)]
fn to_timestamp(text: &str, #[prepare(Template::parse)] template: &Template, context: &Context) -> Result<i64> {
    let fields = Reader::read(text, template, context)?;
    let (days, time) = fields.days_and_time(text)?;
    let local = datetime::join_timestamp(days, time)?;
    let utc = match fields.offset(text)? {
        Some(offset) => datetime::checked_timestamp((local - offset * MICROS_PER_SECOND).into())?,
        None => fields.zone.as_ref().unwrap_or(&context.time_zone).to_utc(local)?,
    };
    datetime::round_timestamp(utc, fields.precision.unwrap_or(6))
}

struct Reader<'a> {
    text: &'a str,
    /// The offset of what has not been read.
    at: usize,
    /// Whether `FX` has been seen.
    is_fixed: bool,
    /// How many more characters have been skipped since the last field than the template has there.
    surplus: isize,
    session_zone: &'a Zone,
    fields: Fields,
}

fn invalid(message: String) -> Error {
    Error::new(SqlState::INVALID_DATETIME_FORMAT, message)
}

impl<'a> Reader<'a> {
    fn read(text: &'a str, template: &Template, context: &'a Context) -> Result<Fields> {
        let session_zone = &context.time_zone;
        let mut reader = Self { text, at: 0, is_fixed: false, surplus: 0, session_zone, fields: Fields::default() };
        for (index, item) in template.0.iter().enumerate() {
            if reader.rest().is_empty() {
                break;
            }
            match item {
                Item::Pattern(Pattern { field: Field::Fixed, .. }) => reader.is_fixed = true,
                Item::Pattern(pattern) => {
                    reader.skip_spaces();
                    reader.pattern(pattern, template.0.get(index + 1))?;
                    reader.surplus = 0;
                    reader.skip_spaces();
                }
                Item::Separator(_) | Item::Literal(_) => {
                    if index == 0 {
                        reader.skip_spaces();
                    }
                    reader.skip(item);
                }
            }
        }
        Ok(reader.fields)
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn eat(&mut self, accept: impl Fn(char) -> bool) -> Option<char> {
        self.rest().chars().next().filter(|&next| accept(next)).inspect(|next| self.at += next.len_utf8())
    }

    fn skip_spaces(&mut self) {
        while !self.is_fixed && self.eat(is_space).is_some() {
            self.surplus += 1;
        }
    }

    /// A separator skips a separator if there is one. Any other character skips whatever is there.
    fn skip(&mut self, item: &Item) {
        match item {
            Item::Separator(_) if !self.is_fixed => self.surplus -= isize::from(self.eat(is_separator).is_none()),
            Item::Literal(_) if !self.is_fixed && self.surplus > 0 => self.surplus -= 1,
            _ => _ = self.eat(|_| true),
        }
    }

    fn pattern(&mut self, pattern: &Pattern, next: Option<&Item>) -> Result<()> {
        self.fields.choose_calendar(pattern.field)?;
        let (slot, value) = match pattern.field {
            Field::Meridiem { has_dots } => (Slot::Afternoon, self.word(pattern, &meridiems(has_dots), false)?),
            Field::Era { has_dots } => (Slot::BeforeChrist, self.word(pattern, &eras(has_dots), false)?),
            Field::MonthName { is_short } => (Slot::Month, self.word(pattern, &MONTH_NAMES, is_short)? + 1),
            Field::WeekdayName { is_short } => (Slot::Weekday, self.word(pattern, &WEEKDAY_NAMES, is_short)? + 1),
            Field::RomanMonth => (Slot::Month, 12 - self.word(pattern, &ROMAN_MONTHS, false)?),
            Field::ZoneName if self.abbreviation() => return Ok(()),
            Field::ZoneName if self.rest().starts_with(|it: char| it.is_ascii_alphabetic()) => {
                return Err(self.bad_value(self.rest(), pattern).detail("Time zone abbreviation is not recognized."));
            }
            Field::ZoneName | Field::Offset | Field::OffsetHour => return self.offset(pattern, next),
            _ => self.numeric(pattern, next)?,
        };
        self.fields.clock_has_12_hours |= matches!(pattern.field, Field::Hour12 | Field::Meridiem { .. });
        self.fields.set(slot, value, pattern.name)
    }

    fn numeric(&mut self, pattern: &Pattern, next: Option<&Item>) -> Result<(Slot, i64)> {
        let (slot, width) = match pattern.field {
            Field::Hour12 | Field::Hour24 => (Slot::Hour, 2),
            Field::Minute => (Slot::Minute, 2),
            Field::Second => (Slot::Second, 2),
            Field::Fraction(digits) if pattern.name == "MS" => (Slot::Millisecond, digits),
            Field::Fraction(digits) => (Slot::Microsecond, digits),
            Field::SecondOfDay => (Slot::SecondOfDay, pattern.name.len() as u32),
            Field::Year(digits) | Field::IsoYear(digits) => (Slot::Year, digits),
            Field::YearWithComma => (Slot::Year, 0),
            Field::Century => (Slot::Century, 2),
            Field::Month => (Slot::Month, 2),
            Field::WeekOfMonth => (Slot::WeekOfMonth, 1),
            Field::WeekOfYear | Field::IsoWeek => (Slot::Week, 2),
            Field::Day => (Slot::Day, 2),
            Field::DayOfYear | Field::IsoDayOfYear => (Slot::DayOfYear, 3),
            Field::Weekday | Field::IsoWeekday => (Slot::Weekday, 1),
            Field::Julian => (Slot::Julian, 1),
            Field::OffsetMinute => (Slot::OffsetMinute, 2),
            _ => (Slot::Quarter, 1),
        };
        let start = self.at;
        let mut value = if width == 0 { self.year_with_comma()? } else { self.integer(pattern, width as usize, next)? };
        let length = (self.at - start) as u32;
        match pattern.field {
            Field::Fraction(digits) => {
                value *= 10i64.pow(if slot == Slot::Millisecond { 3u32 } else { 6 }.saturating_sub(length));
                self.fields.precision = pattern.name.starts_with("FF").then_some(digits).or(self.fields.precision);
            }
            Field::Year(digits) | Field::IsoYear(digits) => {
                self.fields.year_is_short = digits <= 2;
                value = if digits < 4 && length < 4 { nearest_to_2020(value) } else { value };
            }
            Field::IsoWeekday => value = if value >= 7 { 1 } else { value + 1 },
            Field::OffsetMinute => _ = self.fields.offset_sign.get_or_insert(1),
            _ => {}
        }
        if pattern.ordinal.is_some() {
            (0..2).for_each(|_| _ = self.eat(|_| true));
        }
        Ok((slot, value))
    }

    fn bad_value(&self, value: &str, pattern: &Pattern) -> Error {
        invalid(format!("invalid value \"{value}\" for \"{}\"", pattern.name))
    }

    /// Reads all the digits that there are, or exactly `width` characters if another number follows at once.
    fn integer(&mut self, pattern: &Pattern, width: usize, next: Option<&Item>) -> Result<i64> {
        let is_crowded = match next {
            _ if pattern.is_trimmed || pattern.ordinal.is_some() => false,
            Some(Item::Pattern(next)) => is_numeric(next.field),
            Some(Item::Literal(character)) => character.is_ascii_digit(),
            _ => false,
        };
        while self.eat(is_space).is_some() {}
        let (rest, name) = (self.rest(), pattern.name);
        if is_crowded && rest.len() < width {
            return Err(invalid(format!("source string too short for \"{name}\" formatting field")));
        }
        let field = &rest[..rest.floor_char_boundary(width)];
        let number = leading_integer(if is_crowded { field } else { rest });
        if number.is_empty() || (is_crowded && number.len() < width) {
            return Err(self.bad_value(field, pattern).detail("Value must be an integer."));
        }
        self.at += number.len();
        number.parse::<i32>().map(i64::from).map_err(|_| {
            let message = format!("value for \"{name}\" in source string is out of range");
            Error::new(SqlState::DATETIME_FIELD_OVERFLOW, message)
        })
    }

    fn year_with_comma(&mut self) -> Result<i64> {
        let thousands = leading_integer(self.rest());
        let rest = self.rest()[thousands.len()..].strip_prefix(',').unwrap_or("");
        let units = leading_integer(&rest[..rest.floor_char_boundary(3)]);
        if thousands.is_empty() || units.is_empty() {
            return Err(invalid(format!("invalid value \"{}\" for \"Y,YYY\"", self.rest())));
        }
        self.at += thousands.len() + 1 + units.len();
        self.fields.year_is_short = false;
        let year = || thousands.parse::<i32>().ok()?.checked_mul(1000)?.checked_add(units.parse().ok()?);
        year().map(i64::from).ok_or_else(|| field_overflow(self.text))
    }

    /// Reads one of the words in any case, or its first three letters, and gives its index.
    fn word(&mut self, pattern: &Pattern, words: &[&str], is_short: bool) -> Result<i64> {
        let rest = self.rest();
        let spellings = words.iter().map(|word| if is_short { &word[..3] } else { word });
        let is_next = |word: &str| rest.get(..word.len()).is_some_and(|next| next.eq_ignore_ascii_case(word));
        let (index, word) = (0..).zip(spellings).find(|(_, word)| is_next(word)).ok_or_else(|| {
            self.bad_value(rest.split(is_space).next().unwrap_or(rest), pattern)
                .detail("The given value did not match any of the allowed values for this field.")
        })?;
        self.at += word.len();
        Ok(index)
    }

    /// Reads the longest abbreviation of a zone that comes next, if one does.
    fn abbreviation(&mut self) -> bool {
        let rest = self.rest();
        let letters = rest.bytes().take(MAX_ABBREVIATION).take_while(u8::is_ascii_alphabetic).count();
        let known = |length| Some((length, self.session_zone.abbreviated(&rest[..length])?));
        let Some((length, zone)) = (1..=letters).rev().find_map(known) else { return false };
        (self.at, self.fields.zone, self.fields.offset_sign) = (self.at + length, Some(zone), None);
        true
    }

    fn offset(&mut self, pattern: &Pattern, next: Option<&Item>) -> Result<()> {
        // The minus may have been skipped as a separator.
        let skipped_minus = self.surplus > 0 && self.text[..self.at].ends_with('-');
        let is_negative = self.eat(|sign| "+- ".contains(sign)).map_or(skipped_minus, |sign| sign == '-');
        self.fields.offset_sign = Some(if is_negative { -1 } else { 1 });
        let hours = self.integer(pattern, 2, next)?;
        self.fields.set(Slot::OffsetHour, hours, pattern.name)?;
        if pattern.field != Field::OffsetHour && self.eat(|colon| colon == ':').is_some() {
            let minutes = self.integer(pattern, 2, next)?;
            self.fields.set(Slot::OffsetMinute, minutes, pattern.name)?;
        }
        Ok(())
    }
}

fn is_numeric(field: Field) -> bool {
    use Field::{Era, Fixed, Meridiem, MonthName, Offset, OffsetHour, RomanMonth, WeekdayName, ZoneName};
    !matches!(
        field,
        Meridiem { .. }
            | Era { .. }
            | MonthName { .. }
            | WeekdayName { .. }
            | RomanMonth
            | ZoneName
            | Offset
            | OffsetHour
            | Fixed
    )
}

/// The sign and digits that `text` begins with, or nothing if there are no digits.
fn leading_integer(text: &str) -> &str {
    let sign = usize::from(text.starts_with(['+', '-']));
    match text.bytes().skip(sign).take_while(u8::is_ascii_digit).count() {
        0 => "",
        digits => &text[..sign + digits],
    }
}

/// Completes a year of which only the last digits are given.
fn nearest_to_2020(year: i64) -> i64 {
    year + match year {
        ..70 | 100..520 => 2000,
        70..100 => 1900,
        520..1000 => 1000,
        _ => 0,
    }
}
