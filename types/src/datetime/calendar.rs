//! The proleptic Gregorian calendar, and the 24-hour clock.

use super::{MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND};

pub const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// In the order of [`weekday`].
pub const WEEKDAY_NAMES: [&str; 7] = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

/// The calendar repeats after 400 years, which have this many days.
pub(super) const DAYS_PER_ERA: i64 = 146_097;

/// Conversions count from a March 1 this many eras before the year 0. Starting in March puts each leap day at the end
/// of its year, and starting so early keeps the count positive for any `i32` year, so that the divisions are cheap.
const ERAS_BEFORE_ZERO: i64 = 5_400_000;
const DAYS_BEFORE_1970: i64 = ERAS_BEFORE_ZERO * DAYS_PER_ERA + 719_468;

/// A calendar date. The year 0 is 1 BC, and months and days count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Civil {
    pub year: i32,
    pub month: u32,
    pub day: u32,
}

impl Civil {
    /// The date, if the month has such a day.
    pub fn new(year: i32, month: u32, day: u32) -> Option<Self> {
        let exists = (1..=12).contains(&month) && (1..=days_in_month(year, month)).contains(&day);
        exists.then_some(Self { year, month, day })
    }

    /// The date that is `days` after 1970-01-01.
    #[inline]
    pub fn from_days(days: i32) -> Self {
        // In quarter days, centuries and years each have a whole average length.
        let quarters = (i64::from(days) + DAYS_BEFORE_1970) as u64 * 4 + 3;
        let century = (quarters / DAYS_PER_ERA as u64) as i64;
        let quarters = (quarters % DAYS_PER_ERA as u64) as u32 | 3;
        let (year_of_century, day_of_year) = (quarters / 1461, quarters % 1461 / 4);
        // From March on, every five months have 153 days.
        let fifths = day_of_year * 5 + 2;
        let (month, day) = (fifths / 153 + 3, fifths % 153 / 5 + 1);
        let year = ((century - ERAS_BEFORE_ZERO * 4) * 100) as i32 + year_of_century as i32;
        if month > 12 { Self { year: year + 1, month: month - 12, day } } else { Self { year, month, day } }
    }

    /// The days since 1970-01-01, which may be beyond the range of dates.
    #[inline]
    pub fn to_days(self) -> i64 {
        let early = self.month < 3;
        let years = (i64::from(self.year) - i64::from(early) + ERAS_BEFORE_ZERO * 400) as u64;
        let months = if early { self.month + 9 } else { self.month - 3 };
        let before_year = years * 365 + years / 4 - years / 100 + years / 400;
        before_year as i64 + i64::from((months * 153 + 2) / 5 + self.day) - 1 - DAYS_BEFORE_1970
    }

    /// The same day of another month, or that month's last day if it is too short.
    #[inline]
    pub fn add_months(self, months: i32) -> Self {
        let months = i64::from(self.year) * 12 + i64::from(self.month) - 1 + i64::from(months);
        let (year, month) = (months.div_euclid(12) as i32, months.rem_euclid(12) as u32 + 1);
        Self { year, month, day: self.day.min(days_in_month(year, month)) }
    }
}

/// A time of day, or a length of time if `hour` is above 24.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clock {
    pub hour: u32,
    pub minute: u32,
    pub second: u32,
    pub micros: u32,
}

impl Clock {
    /// Splits the magnitude of `micros`.
    #[inline]
    pub fn from_micros(micros: i64) -> Self {
        let part = |unit: i64| micros.unsigned_abs() / unit as u64;
        Self {
            hour: part(MICROS_PER_HOUR) as u32,
            minute: (part(MICROS_PER_MINUTE) % 60) as u32,
            second: (part(MICROS_PER_SECOND) % 60) as u32,
            micros: (part(1) % MICROS_PER_SECOND as u64) as u32,
        }
    }
}

pub fn is_leap_year(year: i32) -> bool {
    year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)
}

pub fn days_in_month(year: i32, month: u32) -> u32 {
    match month {
        2 => 28 + u32::from(is_leap_year(year)),
        4 | 6 | 9 | 11 => 30,
        _ => 31,
    }
}

/// The day of the week of a date, from 0 for Sunday.
#[inline]
pub fn weekday(date: i32) -> u32 {
    (i64::from(date) + 4).rem_euclid(7) as u32
}

/// The ISO year and week of a date, which are those of the week's Thursday.
pub fn iso_week(date: i32) -> (i32, i64) {
    let thursday = date.saturating_add(3 - (weekday(date) as i32 + 6) % 7);
    let year = Civil::from_days(thursday).year;
    (year, (i64::from(thursday) - Civil { year, month: 1, day: 1 }.to_days()) / 7 + 1)
}
