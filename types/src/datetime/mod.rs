//! Dates, times, timestamps and intervals, in the forms that [`crate::Type`] describes.
//!
//! A date is an `i32` of days, and a time or timestamp an `i64` of microseconds. Every function here that takes a date
//! or timestamp handles the infinities.

mod abbreviations;
mod calendar;
mod interval;
mod style;
mod zone;
mod zoned_time;

pub use calendar::{Civil, Clock, MONTH_NAMES, WEEKDAY_NAMES, days_in_month, is_leap_year, iso_week, weekday};
pub use interval::Interval;
pub use style::{DateOrder, IntervalStyle, Style};
pub use zone::Zone;
pub use zoned_time::ZonedTime;

use crate::{Error, Result, SqlState};

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND;
pub const MICROS_PER_HOUR: i64 = 60 * MICROS_PER_MINUTE;
pub const MICROS_PER_DAY: i64 = 24 * MICROS_PER_HOUR;

/// The Julian day number of 1970-01-01. Julian day 0, in 4714 BC, is the first valid date.
pub const UNIX_EPOCH_JULIAN_DAY: i32 = 2_440_588;
/// The timestamp from which PostgreSQL counts.
pub const YEAR_2000: i64 = 10_957 * MICROS_PER_DAY;
/// 5874897-12-31.
const MAX_DATE: i64 = 2_145_042_905;
const MIN_TIMESTAMP: i64 = -(UNIX_EPOCH_JULIAN_DAY as i64) * MICROS_PER_DAY;
/// The end of the year 294246, the last whole one that fits. PostgreSQL counts from 2000, and so goes 30 years further.
const END_TIMESTAMP: i64 = 106_751_982 * MICROS_PER_DAY;

#[inline]
pub fn is_finite_date(date: i32) -> bool {
    date != i32::MIN && date != i32::MAX
}

#[inline]
pub fn is_finite_timestamp(timestamp: i64) -> bool {
    timestamp != i64::MIN && timestamp != i64::MAX
}

/// The date that is `days` after 1970-01-01, if it is in range.
#[inline]
pub fn checked_date(days: i64) -> Result<i32> {
    let valid = (-i64::from(UNIX_EPOCH_JULIAN_DAY)..=MAX_DATE).contains(&days);
    if valid { Ok(days as i32) } else { Err(out_of_range("date")) }
}

/// The timestamp that is `micros` after 1970-01-01 00:00, if it is in range.
#[inline]
pub fn checked_timestamp(micros: i128) -> Result<i64> {
    let valid = (MIN_TIMESTAMP.into()..END_TIMESTAMP.into()).contains(&micros);
    if valid { Ok(micros as i64) } else { Err(out_of_range("timestamp")) }
}

/// The timestamp that is `time` after the start of day `days`, if it is in range.
#[inline]
pub fn join_timestamp(days: i64, time: i64) -> Result<i64> {
    checked_timestamp(i128::from(days) * i128::from(MICROS_PER_DAY) + i128::from(time))
}

/// The date and time of day of a finite timestamp.
#[inline]
pub fn split_timestamp(timestamp: i64) -> (i32, i64) {
    (timestamp.div_euclid(MICROS_PER_DAY) as i32, timestamp.rem_euclid(MICROS_PER_DAY))
}

#[inline]
pub fn date_to_timestamp(date: i32) -> Result<i64> {
    match date {
        i32::MIN => Ok(i64::MIN),
        i32::MAX => Ok(i64::MAX),
        _ => join_timestamp(date.into(), 0)
            .map_err(|_| Error::new(SqlState::DATETIME_FIELD_OVERFLOW, "date out of range for timestamp")),
    }
}

#[inline]
pub fn timestamp_to_date(timestamp: i64) -> i32 {
    match timestamp {
        i64::MIN => i32::MIN,
        i64::MAX => i32::MAX,
        _ => split_timestamp(timestamp).0,
    }
}

#[inline]
pub fn add_days(date: i32, days: i64) -> Result<i32> {
    if is_finite_date(date) { checked_date(days.saturating_add(date.into())) } else { Ok(date) }
}

/// `timestamp + interval`.
#[inline]
pub fn add_interval(timestamp: i64, interval: Interval) -> Result<i64> {
    add_by_calendar(timestamp, interval, shift_date)
}

/// `timestamptz + interval`: months and days move the zone's wall clock, and the rest is elapsed time.
pub fn add_interval_in(timestamp: i64, interval: Interval, zone: &Zone) -> Result<i64> {
    add_by_calendar(timestamp, interval, |utc, months, days| {
        zone.to_utc(shift_date(zone.to_local(utc)?, months, days)?)
    })
}

#[inline]
fn add_by_calendar(
    mut timestamp: i64,
    interval: Interval,
    shift: impl Fn(i64, i32, i32) -> Result<i64>,
) -> Result<i64> {
    if !interval.is_finite() {
        let end = if interval == Interval::INFINITY { i64::MAX } else { i64::MIN };
        return if timestamp == !end { Err(out_of_range("timestamp")) } else { Ok(end) };
    }
    if !is_finite_timestamp(timestamp) {
        return Ok(timestamp);
    }
    if interval.months != 0 {
        timestamp = shift(timestamp, interval.months, 0)?;
    }
    if interval.days != 0 {
        timestamp = shift(timestamp, 0, interval.days)?;
    }
    checked_timestamp(i128::from(timestamp) + i128::from(interval.micros))
}

#[inline]
fn shift_date(timestamp: i64, months: i32, days: i32) -> Result<i64> {
    let (date, time) = split_timestamp(timestamp);
    let date = if months == 0 { date.into() } else { Civil::from_days(date).add_months(months).to_days() };
    join_timestamp(date + i64::from(days), time)
}

/// `end - start`, in days and less.
pub fn difference(end: i64, start: i64) -> Result<Interval> {
    if is_finite_timestamp(end) && is_finite_timestamp(start) {
        let micros = end.checked_sub(start).ok_or_else(|| out_of_range("interval"))?;
        return Ok(Interval::new(0, (micros / MICROS_PER_DAY) as i32, micros % MICROS_PER_DAY));
    }
    if end == start {
        return Err(out_of_range("interval"));
    }
    Ok(if end > start { Interval::INFINITY } else { Interval::NEG_INFINITY })
}

/// Rounds to `precision` decimal places of a second, and halves away from zero.
pub fn round_micros(micros: i128, precision: u32) -> i128 {
    let step = 10i128.pow(6u32.saturating_sub(precision));
    (micros + micros.signum() * (step / 2)) / step * step
}

/// Rounds to `precision` decimal places of a second. As in PostgreSQL, halves go away from the year 2000.
pub fn round_timestamp(timestamp: i64, precision: u32) -> Result<i64> {
    if !is_finite_timestamp(timestamp) {
        return Ok(timestamp);
    }
    checked_timestamp(round_micros(i128::from(timestamp) - i128::from(YEAR_2000), precision) + i128::from(YEAR_2000))
}

/// The error for a result that `type_name` cannot hold.
#[cold]
pub fn out_of_range(type_name: &str) -> Error {
    Error::new(SqlState::DATETIME_FIELD_OVERFLOW, format!("{type_name} out of range"))
}
