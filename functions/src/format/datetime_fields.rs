//! What `to_date` and `to_timestamp` have read, and the date and time that it comes to.

use tarn_types::datetime::{self, Civil, MICROS_PER_SECOND, UNIX_EPOCH_JULIAN_DAY};
use tarn_types::{Error, Result, SqlState, Zone};

use super::datetime_template::Field;

#[derive(Clone, Copy, PartialEq)]
pub enum Slot {
    Afternoon,
    Hour,
    Minute,
    Second,
    Millisecond,
    Microsecond,
    SecondOfDay,
    BeforeChrist,
    Century,
    Year,
    /// Read, and then ignored.
    Quarter,
    Month,
    Week,
    WeekOfMonth,
    Day,
    DayOfYear,
    /// From 1 for Sunday.
    Weekday,
    Julian,
    OffsetHour,
    OffsetMinute,
}

#[derive(Default)]
pub struct Fields {
    /// As in PostgreSQL, a field that is 0 counts as not given.
    values: [i64; Slot::OffsetMinute as usize + 1],
    /// Whether dates are by ISO weeks, once a pattern has said.
    is_iso: Option<bool>,
    pub clock_has_12_hours: bool,
    /// Whether the year's pattern leaves room for a century.
    pub year_is_short: bool,
    pub precision: Option<u32>,
    pub offset_sign: Option<i64>,
    pub zone: Option<Zone>,
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(SqlState::INVALID_DATETIME_FORMAT, message)
}

pub fn field_overflow(text: &str) -> Error {
    Error::new(SqlState::DATETIME_FIELD_OVERFLOW, format!("date/time field value out of range: \"{text}\""))
}

impl Fields {
    fn get(&self, slot: Slot) -> i64 {
        self.values[slot as usize]
    }

    fn given(&self, slot: Slot) -> Option<i64> {
        Some(self.get(slot)).filter(|&value| value != 0)
    }

    pub fn set(&mut self, slot: Slot, value: i64, pattern: &str) -> Result<()> {
        if slot != Slot::Quarter && self.given(slot).is_some_and(|earlier| earlier != value) {
            return Err(invalid(format!("conflicting values for \"{pattern}\" field in formatting string"))
                .detail("This value contradicts a previous setting for the same field type."));
        }
        self.values[slot as usize] = value;
        Ok(())
    }

    /// Notes the calendar that a field belongs to.
    pub fn choose_calendar(&mut self, field: Field) -> Result<()> {
        let is_iso = match field {
            Field::IsoYear(_) | Field::IsoWeek | Field::IsoDayOfYear | Field::IsoWeekday => true,
            Field::Year(_) | Field::YearWithComma | Field::Month | Field::MonthName { .. } | Field::RomanMonth => false,
            Field::WeekOfMonth | Field::WeekOfYear | Field::Day | Field::DayOfYear | Field::Weekday => false,
            _ => return Ok(()),
        };
        if *self.is_iso.get_or_insert(is_iso) != is_iso {
            return Err(invalid("invalid combination of date conventions")
                .hint("Do not mix Gregorian and ISO week date conventions in a formatting template."));
        }
        Ok(())
    }

    /// The days since 1970, and the microseconds since midnight. `text` is what was read.
    pub fn days_and_time(&self, text: &str) -> Result<(i64, i64)> {
        let (time, days) = (self.time()?, self.days()?);
        days.zip(time).ok_or_else(|| field_overflow(text))
    }

    /// The seconds east of UTC, if they were given as a number.
    pub fn offset(&self, text: &str) -> Result<Option<i64>> {
        match (self.get(Slot::OffsetHour), self.get(Slot::OffsetMinute)) {
            (hours @ 0..16, minutes @ 0..60) => Ok(self.offset_sign.map(|sign| sign * (hours * 60 + minutes) * 60)),
            _ => Err(Error::new(
                SqlState::INVALID_TIME_ZONE_DISPLACEMENT_VALUE,
                format!("time zone displacement out of range: \"{text}\""),
            )),
        }
    }

    /// Gives `None` if a field is out of range.
    fn time(&self) -> Result<Option<i64>> {
        let seconds = self.get(Slot::SecondOfDay);
        let mut hour = self.given(Slot::Hour).unwrap_or(seconds / 3600);
        let minute = self.given(Slot::Minute).unwrap_or(seconds / 60 % 60);
        let second = self.given(Slot::Second).unwrap_or(seconds % 60);
        let micros = self.get(Slot::Millisecond) * 1000 + self.get(Slot::Microsecond);
        if self.clock_has_12_hours {
            if !(1..=12).contains(&hour) {
                return Err(invalid(format!("hour \"{hour}\" is invalid for the 12-hour clock"))
                    .hint("Use the 24-hour clock, or give an hour between 1 and 12."));
            }
            hour = hour % 12 + 12 * self.get(Slot::Afternoon);
        }
        let is_valid = matches!((hour, minute, second, micros), (0..24, 0..60, 0..60, 0..MICROS_PER_SECOND));
        Ok(is_valid.then(|| ((hour * 60 + minute) * 60 + second) * MICROS_PER_SECOND + micros))
    }

    /// The year, where 0 is 1 BC.
    fn year(&self) -> Option<i64> {
        let sign = 1 - 2 * self.get(Slot::BeforeChrist);
        let (century, year) = (self.get(Slot::Century) * sign, self.get(Slot::Year));
        let within_century = match year {
            _ if century == 0 => None,
            0 => Some(if century > 0 { 1 } else { 100 }),
            _ => self.year_is_short.then_some((year - 1).rem_euclid(100) + 1),
        };
        let written = within_century.map_or(year * sign, |year| century.signum() * ((century.abs() - 1) * 100 + year));
        (written != 0).then_some(written + i64::from(written < 0))
    }

    /// Gives `None` if a field is out of range.
    fn days(&self) -> Result<Option<i64>> {
        let (Ok(year), is_iso) = (i32::try_from(self.year().unwrap_or(0)), self.is_iso == Some(true)) else {
            return Ok(None);
        };
        let new_year = Civil { year, month: 1, day: 1 }.to_days();
        // The first ISO week is the one with January 4 in it.
        let first_monday = new_year + 3 - (new_year + 6).rem_euclid(7);
        let whole = match (self.given(Slot::Week), self.given(Slot::Julian)) {
            (Some(week), _) if is_iso => {
                Some(first_monday + (week - 1) * 7 + self.given(Slot::Weekday).map_or(0, |day| (day + 5) % 7))
            }
            (_, julian) => julian.map(|julian| julian - i64::from(UNIX_EPOCH_JULIAN_DAY)),
        };
        let base = match whole.map(datetime::checked_date) {
            Some(Ok(date)) => Civil::from_days(date),
            Some(Err(_)) => return Ok(None),
            None => Civil { year, month: 1, day: 1 },
        };
        let week_start = |slot| self.given(slot).map(|week| (week - 1) * 7 + 1);
        let mut month = self.given(Slot::Month).unwrap_or(base.month.into());
        let mut day = week_start(Slot::WeekOfMonth).or(self.given(Slot::Day)).unwrap_or(base.day.into());
        let day_of_year = week_start(Slot::Week).filter(|_| !is_iso).or(self.given(Slot::DayOfYear));
        if let Some(day_of_year) = day_of_year.filter(|_| month <= 1 || day <= 1) {
            if base.year == 0 && self.get(Slot::BeforeChrist) == 0 {
                return Err(invalid("cannot calculate day of year without year information"));
            }
            if is_iso {
                return Ok(Some(first_monday + day_of_year - 1));
            }
            let date = datetime::checked_date(Civil { month: 1, day: 1, ..base }.to_days() + day_of_year - 1).ok();
            let Some(date) = date.map(Civil::from_days).filter(|date| date.year == base.year) else { return Ok(None) };
            month = if month <= 1 { date.month.into() } else { month };
            day = if day <= 1 { date.day.into() } else { day };
        }
        let civil = u32::try_from(day).ok().and_then(|day| Civil::new(base.year, month as u32, day));
        Ok(civil.map(Civil::to_days))
    }
}
