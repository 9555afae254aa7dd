//! `to_char` for timestamps and intervals.

use std::fmt::Write;

use tarn_expr::Context;
use tarn_macros::scalar;
use tarn_types::datetime::{
    self, Civil, Clock, Interval, MICROS_PER_SECOND, MONTH_NAMES, UNIX_EPOCH_JULIAN_DAY, WEEKDAY_NAMES,
};
use tarn_types::{Error, Result, SqlState, Zone};

use super::datetime_template::{Field, Item, Pattern, Template, eras, meridiems};
use super::{Case, ordinal, roman};

/// Writes a timestamp by a template, such as `YYYY-MM-DD HH24:MI`.
#[scalar(
    "to_char(timestamp, text) -> text",
    example("to_char(timestamp '2024-03-01 15:04', 'Dy FMDDth Mon YYYY, HH:MI am')", "Fri 1st Mar 2024, 03:04 pm")
)]
fn timestamp_to_char(
    timestamp: i64,
    #[prepare(Template::parse)] template: &Template,
    out: &mut String,
) -> Result<Option<()>> {
    Parts::of_timestamp(timestamp, None).map_or(Ok(None), |parts| parts.write(template, out))
}

/// Writes a timestamp by a template, in the session's time zone.
#[scalar(
    "to_char(timestamptz, text) -> text",
    stable,
    example("to_char(date '2024-12-30', 'IYYY-IW TZ')", "2025-01 UTC")
)]
fn timestamptz_to_char(
    timestamp: i64,
    #[prepare(Template::parse)] template: &Template,
    context: &Context,
    out: &mut String,
) -> Result<Option<()>> {
    Parts::of_timestamp(timestamp, Some(&context.time_zone)).map_or(Ok(None), |parts| parts.write(template, out))
}

pub fn write_timestamptz(timestamp: i64, template: &str, context: &Context, out: &mut String) -> Result<()> {
    timestamptz_to_char(timestamp, &Template::parse(template)?, context, out).map(drop)
}

/// Writes an interval or a time by a template.
#[scalar("to_char(interval, text) -> text", example("to_char(interval '30 hours 5 min', 'HH24:MI')", "30:05"))]
fn interval_to_char(
    interval: Interval,
    #[prepare(Template::parse)] template: &Template,
    out: &mut String,
) -> Result<Option<()>> {
    let (year, month, day) = (i64::from(interval.months / 12), i64::from(interval.months % 12), interval.days.into());
    let parts = Parts { year, month, day, time: interval.micros, date: None, zone: None };
    if interval.is_finite() { parts.write(template, out) } else { Ok(None) }
}

/// The fields of a timestamp or of an interval, in which any of them may be zero or negative.
struct Parts<'a> {
    year: i64,
    month: i64,
    day: i64,
    time: i64,
    /// Absent for an interval.
    date: Option<i32>,
    /// The zone, and the instant to look up in it.
    zone: Option<(&'a Zone, i64)>,
}

impl<'a> Parts<'a> {
    fn of_timestamp(timestamp: i64, zone: Option<&'a Zone>) -> Option<Self> {
        datetime::is_finite_timestamp(timestamp).then(|| {
            let offset = i64::from(zone.map_or(0, |zone| zone.offset_at(timestamp)));
            let (date, time) = datetime::split_timestamp(timestamp.saturating_add(offset * MICROS_PER_SECOND));
            let Civil { year, month, day } = Civil::from_days(date);
            let zone = zone.map(|zone| (zone, timestamp));
            Self { year: year.into(), month: month.into(), day: day.into(), time, date: Some(date), zone }
        })
    }

    /// An empty template gives NULL.
    fn write(&self, template: &Template, out: &mut String) -> Result<Option<()>> {
        for item in &template.0 {
            match item {
                Item::Pattern(pattern) => self.write_pattern(pattern, out)?,
                Item::Separator(character) | Item::Literal(character) => out.push(*character),
            }
        }
        Ok((!template.0.is_empty()).then_some(()))
    }

    fn write_pattern(&self, pattern: &Pattern, out: &mut String) -> Result<()> {
        let start = out.len();
        let Some((value, digits)) = self.number(pattern.field)? else {
            self.write_text(pattern, out)?;
            if pattern.field != Field::ZoneName || pattern.case == Case::Lower {
                pattern.case.apply(out, start);
            }
            return Ok(());
        };
        let digits = if pattern.is_trimmed && !matches!(pattern.field, Field::Fraction(_)) { 0 } else { digits };
        _ = match pattern.field {
            Field::YearWithComma => write!(out, "{},{:03}", value / 1000, value % 1000),
            Field::Fraction(_) | Field::DayOfYear | Field::Day => write!(out, "{value:0digits$}"),
            _ => write!(out, "{value:0width$}", width = digits + usize::from(value < 0)),
        };
        out.extend(pattern.ordinal.map(|case| ordinal(&out[start..], case)));
        Ok(())
    }

    /// The date, for the patterns that an interval does not have.
    fn date(&self) -> Result<i32> {
        self.date.ok_or_else(|| {
            Error::new(SqlState::INVALID_DATETIME_FORMAT, "invalid format specification for an interval value")
                .hint("Intervals are not tied to specific calendar dates.")
        })
    }

    /// The date, or the one that an interval's fields spell.
    fn nominal_date(&self) -> i32 {
        let first = || Civil { year: self.year as i32, month: 1, day: 1 }.add_months(self.month as i32 - 1);
        self.date.unwrap_or_else(|| (first().to_days() + self.day - 1) as i32)
    }

    fn day_of_year(&self) -> i64 {
        match self.date {
            Some(date) => i64::from(date) - Civil { year: self.year as i32, month: 1, day: 1 }.to_days() + 1,
            None => (self.year * 12 + self.month) * i64::from(Interval::DAYS_PER_MONTH) + self.day,
        }
    }

    /// A year as it is written in its era.
    fn written(&self, year: i64) -> i64 {
        if self.date.is_some() && year <= 0 { 1 - year } else { year }
    }

    /// The value of a numeric field, and the digits that it is padded to.
    fn number(&self, field: Field) -> Result<Option<(i64, usize)>> {
        let (clock, sign) = (Clock::from_micros(self.time), self.time.signum());
        let hour = sign * i64::from(clock.hour);
        let last_digits = |year, digits| match digits {
            4 => (self.written(year), 4),
            _ => (self.written(year) % 10i64.pow(digits), digits as usize),
        };
        let iso_week = || datetime::iso_week(self.nominal_date());
        let iso_weekday = |date| i64::from(datetime::weekday(date) + 6) % 7 + 1;
        Ok(Some(match field {
            Field::Hour12 => (if hour % 12 == 0 { 12 } else { hour % 12 }, 2),
            Field::Hour24 => (hour, 2),
            Field::Minute => (sign * i64::from(clock.minute), 2),
            Field::Second => (sign * i64::from(clock.second), 2),
            Field::Fraction(digits) => (sign * i64::from(clock.micros / 10u32.pow(6 - digits)), digits as usize),
            Field::SecondOfDay => (self.time / MICROS_PER_SECOND, 0),
            Field::Year(digits) => last_digits(self.year, digits),
            Field::IsoYear(digits) => last_digits(iso_week().0.into(), digits),
            Field::YearWithComma => (self.written(self.year), 0),
            Field::Century if self.date.is_none() => (self.year / 100, 2),
            Field::Century => (if self.year > 0 { (self.year + 99) / 100 } else { self.year / 100 - 1 }, 2),
            Field::Quarter if self.month != 0 => ((self.month - 1) / 3 + 1, 0),
            Field::Month => (self.month, 2),
            Field::WeekOfMonth => ((self.day - 1) / 7 + 1, 0),
            Field::WeekOfYear => ((self.day_of_year() - 1) / 7 + 1, 2),
            Field::IsoWeek => (iso_week().1, 2),
            Field::Day => (self.day, 2),
            Field::DayOfYear => (self.day_of_year(), 3),
            Field::IsoDayOfYear => ((iso_week().1 - 1) * 7 + iso_weekday(self.nominal_date()), 3),
            Field::Weekday => (i64::from(datetime::weekday(self.date()?)) + 1, 0),
            Field::IsoWeekday => (iso_weekday(self.date()?), 0),
            Field::Julian => (i64::from(self.nominal_date()) + i64::from(UNIX_EPOCH_JULIAN_DAY), 0),
            _ => return Ok(None),
        }))
    }

    fn write_text(&self, pattern: &Pattern, out: &mut String) -> Result<()> {
        let mut name = |name: &str, is_short: bool| match is_short {
            true => out.push_str(&name[..3]),
            false if pattern.is_trimmed || pattern.is_translated => out.push_str(name),
            false => _ = write!(out, "{name:9}"),
        };
        match pattern.field {
            Field::MonthName { is_short } => {
                self.date().map(|_| name(MONTH_NAMES[self.month as usize - 1], is_short))?
            }
            Field::WeekdayName { is_short } => name(WEEKDAY_NAMES[datetime::weekday(self.date()?) as usize], is_short),
            Field::Meridiem { has_dots } => {
                out.push_str(meridiems(has_dots)[usize::from(self.time / datetime::MICROS_PER_HOUR % 24 >= 12)]);
            }
            Field::Era { has_dots } => {
                self.date().map(|_| out.push_str(eras(has_dots)[usize::from(self.year <= 0)]))?
            }
            Field::RomanMonth => {
                // An interval of whole years ends in December, and a negative one counts back from there.
                let month = match (self.month, self.year) {
                    (0, 1..) => 12,
                    (0, ..=-1) => 1,
                    (..=-1, _) => self.month + 13,
                    _ => self.month,
                };
                if let Some(numeral) = roman::write(month as u32) {
                    _ = write!(out, "{numeral:width$}", width = if pattern.is_trimmed { 0 } else { 4 });
                }
            }
            Field::ZoneName | Field::Offset | Field::OffsetHour | Field::OffsetMinute => {
                self.date().map(|_| self.write_zone(pattern, out))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn write_zone(&self, pattern: &Pattern, out: &mut String) {
        let offset = self.zone.map_or(0, |(zone, instant)| zone.offset_at(instant));
        let (sign, hours, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs() / 3600, offset.abs() / 60 % 60);
        let digits = if pattern.is_trimmed && pattern.field == Field::Offset { 0 } else { 2 };
        _ = match pattern.field {
            Field::ZoneName => self.zone.map_or(Ok(()), |(zone, at)| out.write_str(&zone.abbreviation_at(at))),
            Field::OffsetMinute => write!(out, "{minutes:02}"),
            Field::Offset if offset % 3600 != 0 => write!(out, "{sign}{hours:0digits$}:{minutes:02}"),
            _ => write!(out, "{sign}{hours:0digits$}"),
        };
    }
}
