//! The operators on dates, times, timestamps and intervals.

use tarn_expr::Context;
use tarn_macros::scalar;
use tarn_types::datetime::{self, Interval, MICROS_PER_DAY};
use tarn_types::{Error, Result, SqlState};

/// Adds days.
#[scalar("+(date, int4) -> date", example("date '2024-02-28' + 2", "2024-03-01"))]
fn date_plus_days(date: i32, days: i32) -> Result<i32> {
    datetime::add_days(date, days.into())
}

/// Subtracts days.
#[scalar("-(date, int4) -> date", example("date '2024-03-01' - 1", "2024-02-29"))]
fn date_minus_days(date: i32, days: i32) -> Result<i32> {
    datetime::add_days(date, -i64::from(days))
}

/// Counts the days from the second date to the first.
#[scalar("-(date, date) -> int4", example("date '2025-01-01' - date '2024-01-01'", "366"))]
fn date_minus_date(end: i32, start: i32) -> Result<i32> {
    if !datetime::is_finite_date(end) || !datetime::is_finite_date(start) {
        return Err(Error::new(SqlState::DATETIME_FIELD_OVERFLOW, "cannot subtract infinite dates"));
    }
    Ok(end.wrapping_sub(start))
}

/// Adds an interval to the start of the day.
#[scalar("+(date, interval) -> timestamp", example("date '2024-01-31' + interval '1 month'", "2024-02-29 00:00:00"))]
fn date_plus_interval(date: i32, interval: Interval) -> Result<i64> {
    datetime::add_interval(datetime::date_to_timestamp(date)?, interval)
}

/// Subtracts an interval from the start of the day.
#[scalar("-(date, interval) -> timestamp", example("date '2024-03-01' - interval '1 hour'", "2024-02-29 23:00:00"))]
fn date_minus_interval(date: i32, interval: Interval) -> Result<i64> {
    date_plus_interval(date, interval.negate()?)
}

/// Gives that time of that day.
#[scalar(
    "+(date, time) -> timestamp",
    "timestamp(date, time) -> timestamp",
    example("date '2024-03-01' + time '09:30'", "2024-03-01 09:30:00")
)]
fn date_plus_time(date: i32, time: i64) -> Result<i64> {
    date_plus_interval(date, Interval::new(0, 0, time))
}

/// Gives that time of that day, in the session's time zone.
#[scalar(
    "timestamptz(date, time) -> timestamptz",
    stable,
    example("timestamptz(date '2024-03-01', time '09:30')", "2024-03-01 09:30:00+00")
)]
fn date_and_time_in_zone(date: i32, time: i64, context: &Context) -> Result<i64> {
    context.time_zone.to_utc(date_plus_time(date, time)?)
}

/// Adds an interval.
#[scalar("+(timestamp, interval) -> timestamp", example("timestamp '2024-03-01' + '36 hours'", "2024-03-02 12:00:00"))]
fn timestamp_plus_interval(timestamp: i64, interval: Interval) -> Result<i64> {
    datetime::add_interval(timestamp, interval)
}

/// Subtracts an interval.
#[scalar(
    "-(timestamp, interval) -> timestamp",
    example("timestamp '2024-02-29' - interval '1 year'", "2023-02-28 00:00:00")
)]
fn timestamp_minus_interval(timestamp: i64, interval: Interval) -> Result<i64> {
    datetime::add_interval(timestamp, interval.negate()?)
}

/// Adds an interval. Its months and days follow the calendar of the session's time zone.
#[scalar(
    "+(timestamptz, interval) -> timestamptz",
    "date_add(timestamptz, interval) -> timestamptz",
    stable,
    example("timestamptz '2024-03-01 12:00+02' + '1 day'", "2024-03-02 10:00:00+00")
)]
fn timestamptz_plus_interval(timestamp: i64, interval: Interval, context: &Context) -> Result<i64> {
    datetime::add_interval_in(timestamp, interval, &context.time_zone)
}

/// Subtracts an interval. Its months and days follow the calendar of the session's time zone.
#[scalar(
    "-(timestamptz, interval) -> timestamptz",
    "date_subtract(timestamptz, interval) -> timestamptz",
    stable,
    example("timestamptz '2024-03-01 12:00+00' - interval '1 day'", "2024-02-29 12:00:00+00")
)]
fn timestamptz_minus_interval(timestamp: i64, interval: Interval, context: &Context) -> Result<i64> {
    timestamptz_plus_interval(timestamp, interval.negate()?, context)
}

/// Gives the time from the second to the first, in days and less.
#[scalar(
    "-(timestamp, timestamp) -> interval",
    "-(timestamptz, timestamptz) -> interval",
    example("timestamp '2024-03-01 06:00' - timestamp '2024-02-01'", "29 days 06:00:00")
)]
fn timestamp_minus_timestamp(end: i64, start: i64) -> Result<Interval> {
    datetime::difference(end, start)
}

fn shift_time(time: i64, interval: Interval, sign: i64, infinite: &str) -> Result<i64> {
    if !interval.is_finite() {
        return Err(Error::new(SqlState::DATETIME_FIELD_OVERFLOW, infinite));
    }
    Ok((time % MICROS_PER_DAY + interval.micros % MICROS_PER_DAY * sign).rem_euclid(MICROS_PER_DAY))
}

/// Adds an interval, wrapping around at midnight.
#[scalar("+(time, interval) -> time", example("time '23:00' + interval '2 hours'", "01:00:00"))]
pub fn time_plus_interval(time: i64, interval: Interval) -> Result<i64> {
    shift_time(time, interval, 1, "cannot add infinite interval to time")
}

/// Subtracts an interval, wrapping around at midnight.
#[scalar("-(time, interval) -> time", example("time '01:00' - interval '2 hours'", "23:00:00"))]
pub fn time_minus_interval(time: i64, interval: Interval) -> Result<i64> {
    shift_time(time, interval, -1, "cannot subtract infinite interval from time")
}

/// Gives the time from the second to the first.
#[scalar("-(time, time) -> interval", example("time '09:00' - time '10:30'", "-01:30:00"))]
fn time_minus_time(end: i64, start: i64) -> Interval {
    Interval::new(0, 0, end.wrapping_sub(start))
}

/// Adds, keeping months, days and time apart.
#[scalar("+(interval, interval) -> interval", example("interval '1 day' + interval '25 hours'", "1 day 25:00:00"))]
fn interval_plus_interval(a: Interval, b: Interval) -> Result<Interval> {
    a.plus(b)
}

/// Subtracts, keeping months, days and time apart.
#[scalar("-(interval, interval) -> interval", example("interval '1 mon' - interval '1 day'", "1 mon -1 days"))]
fn interval_minus_interval(a: Interval, b: Interval) -> Result<Interval> {
    a.minus(b)
}

/// Negates.
#[scalar("-(interval) -> interval", example("-interval '1 hour'", "-01:00:00"))]
fn negate_interval(interval: Interval) -> Result<Interval> {
    interval.negate()
}

/// Multiplies. Fractions of months and days spill into smaller units.
#[scalar("*(interval, float8) -> interval", example("interval '1 day' * 1.5", "1 day 12:00:00"))]
fn interval_times(interval: Interval, factor: f64) -> Result<Interval> {
    interval.times(factor)
}

/// Divides. Fractions of months and days spill into smaller units.
#[scalar("/(interval, float8) -> interval", example("interval '1 mon' / 2", "15 days"))]
fn interval_divided(interval: Interval, divisor: f64) -> Result<Interval> {
    interval.divided_by(divisor)
}

/// Declares operators that are others with their operands exchanged.
macro_rules! commuted {
    ($($name:ident = $signature:literal, $original:ident($first:ty, $second:ty) -> $result:ty;)*) => {$(
        /// The same as with the operands exchanged.
        #[scalar($signature)]
        fn $name(second: $second, first: $first) -> Result<$result> {
            $original(first, second)
        }
    )*};
}

commuted! {
    days_plus_date = "+(int4, date) -> date", date_plus_days(i32, i32) -> i32;
    interval_plus_date = "+(interval, date) -> timestamp", date_plus_interval(i32, Interval) -> i64;
    time_plus_date = "+(time, date) -> timestamp", date_plus_time(i32, i64) -> i64;
    interval_plus_timestamp = "+(interval, timestamp) -> timestamp", timestamp_plus_interval(i64, Interval) -> i64;
    interval_plus_time = "+(interval, time) -> time", time_plus_interval(i64, Interval) -> i64;
    times_interval = "*(float8, interval) -> interval", interval_times(Interval, f64) -> Interval;
}

/// The same as with the operands exchanged.
#[scalar("+(interval, timestamptz) -> timestamptz", stable)]
fn interval_plus_timestamptz(interval: Interval, timestamp: i64, context: &Context) -> Result<i64> {
    timestamptz_plus_interval(timestamp, interval, context)
}
