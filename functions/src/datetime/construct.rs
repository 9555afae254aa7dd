//! Functions that make a date or a time: from the clock, from fields, or from one in another zone.

use std::time::{SystemTime, UNIX_EPOCH};

use tarn_expr::Context;
use tarn_macros::scalar;
use tarn_types::datetime::{
    self, Civil, Interval, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND, YEAR_2000,
};
use tarn_types::{Error, Result, SqlState, Zone, text};

use crate::math::in_range;

/// Gives the time at which the transaction began.
#[scalar(
    "now() -> timestamptz",
    "current_timestamp() -> timestamptz",
    "transaction_timestamp() -> timestamptz",
    stable,
    example("now() = current_timestamp", "t")
)]
fn now(context: &Context) -> i64 {
    context.transaction_start
}

/// Gives the time at which the statement began.
#[scalar("statement_timestamp() -> timestamptz", stable, example("statement_timestamp() >= now()", "t"))]
fn statement_timestamp(context: &Context) -> i64 {
    context.statement_start
}

/// Gives the time at this moment.
#[scalar("clock_timestamp() -> timestamptz", volatile, example("clock_timestamp() >= now()", "t"))]
pub fn clock_timestamp() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |elapsed| elapsed.as_micros() as i64)
}

/// Gives the time at this moment, as text.
#[scalar("timeofday() -> text", volatile, example("right(timeofday(), 3)", "UTC"))]
fn timeofday(context: &Context, out: &mut String) -> Result<()> {
    crate::format::write_timestamptz(clock_timestamp(), "Dy Mon DD HH24:MI:SS.US YYYY TZ", context, out)
}

/// Gives the time at which the transaction began, in the session's time zone.
#[scalar("localtimestamp() -> timestamp", stable, example("localtimestamp = now()::timestamp", "t"))]
fn localtimestamp(context: &Context) -> Result<i64> {
    context.time_zone.to_local(now(context))
}

/// Gives the day on which the transaction began, in the session's time zone.
#[scalar("current_date() -> date", stable, example("current_date = now()::date", "t"))]
pub fn current_date(context: &Context) -> Result<i32> {
    localtimestamp(context).map(datetime::timestamp_to_date)
}

/// Gives the time of day at which the transaction began, in the session's time zone.
#[scalar("localtime() -> time", stable, example("localtime = now()::time", "t"))]
fn localtime(context: &Context) -> Result<i64> {
    Ok(datetime::split_timestamp(localtimestamp(context)?).1)
}

/// Makes a date from a year, a month and a day. A negative year is BC.
#[scalar("make_date(int4, int4, int4) -> date", example("make_date(2024, 2, 29)", "2024-02-29"))]
fn make_date(year: i32, month: i32, day: i32) -> Result<i32> {
    let refuse = |what| {
        Error::new(SqlState::DATETIME_FIELD_OVERFLOW, format!("{what} out of range: {year}-{month:02}-{day:02}"))
    };
    let civil = Civil::new(year + i32::from(year < 0), month as u32, day as u32).filter(|_| year != 0);
    datetime::checked_date(civil.ok_or_else(|| refuse("date field value"))?.to_days()).map_err(|_| refuse("date"))
}

/// Makes a time from hours, minutes and seconds.
#[scalar("make_time(int4, int4, float8) -> time", example("make_time(9, 30, 1.5)", "09:30:01.5"))]
fn make_time(hour: i32, minute: i32, second: f64) -> Result<i64> {
    let micros = (second * 1e6).round_ties_even();
    let is_valid = matches!((hour, minute, micros), (0..=24, 0..60, 0.0..=60e6));
    let time = is_valid.then(|| i64::from(hour * 60 + minute) * MICROS_PER_MINUTE + micros as i64);
    time.filter(|&time| time <= MICROS_PER_DAY).ok_or_else(|| {
        let message = format!("time field value out of range: {hour}:{minute:02}:{second:02}");
        Error::new(SqlState::DATETIME_FIELD_OVERFLOW, message)
    })
}

/// Makes a timestamp from the fields of a date and of a time.
#[scalar(
    "make_timestamp(int4, int4, int4, int4, int4, float8) -> timestamp",
    example("make_timestamp(2024, 5, 17, 9, 30, 0)", "2024-05-17 09:30:00")
)]
fn make_timestamp(year: i32, month: i32, day: i32, hour: i32, minute: i32, second: f64) -> Result<i64> {
    datetime::join_timestamp(make_date(year, month, day)?.into(), make_time(hour, minute, second)?)
}

/// Makes a timestamp from the fields of a date and of a time in a time zone.
#[scalar(
    "make_timestamptz(int4, int4, int4, int4, int4, float8, text) -> timestamptz",
    example("make_timestamptz(2024, 5, 17, 9, 30, 0, '+02')", "2024-05-17 07:30:00+00")
)]
fn make_timestamptz(
    year: i32,
    month: i32,
    day: i32,
    hour: i32,
    minute: i32,
    second: f64,
    #[prepare(text::parse_zone)] zone: &Zone,
) -> Result<i64> {
    zone.to_utc(make_timestamp(year, month, day, hour, minute, second)?)
}

/// The same, in the session's time zone.
#[scalar(
    "make_timestamptz(int4, int4, int4, int4, int4, float8) -> timestamptz",
    stable,
    example("make_timestamptz(2024, 5, 17, 9, 30, 0)", "2024-05-17 09:30:00+00")
)]
fn make_local_timestamptz(
    year: i32,
    month: i32,
    day: i32,
    hour: i32,
    minute: i32,
    second: f64,
    context: &Context,
) -> Result<i64> {
    make_timestamptz(year, month, day, hour, minute, second, &context.time_zone)
}

/// Makes an interval from `years`, `months`, `weeks`, `days`, `hours`, `mins` and `secs`, which default to 0.
#[scalar(
    "make_interval() -> interval",
    "make_interval(int4) -> interval",
    "make_interval(int4, int4) -> interval",
    "make_interval(int4, int4, int4) -> interval",
    "make_interval(int4, int4, int4, int4) -> interval",
    "make_interval(int4, int4, int4, int4, int4) -> interval",
    "make_interval(int4, int4, int4, int4, int4, int4) -> interval",
    "make_interval(int4, int4, int4, int4, int4, int4, float8) -> interval",
    example("make_interval(1, 0, 2)", "1 year 14 days")
)]
fn make_interval(
    #[default(0)] years: i32,
    #[default(0)] months: i32,
    #[default(0)] weeks: i32,
    #[default(0)] days: i32,
    #[default(0)] hours: i32,
    #[default(0)] minutes: i32,
    #[default(0.0)] seconds: f64,
) -> Result<Interval> {
    if !seconds.is_finite() {
        return Err(datetime::out_of_range("interval"));
    }
    let scaled = |count: i32, unit: i64| i128::from(count) * i128::from(unit);
    let micros = in_range(seconds * 1e6, false, true)?.round_ties_even() as i128;
    let micros = micros.saturating_add(scaled(hours, MICROS_PER_HOUR) + scaled(minutes, MICROS_PER_MINUTE));
    Interval::checked(scaled(years, 12) + scaled(months, 1), scaled(weeks, 7) + scaled(days, 1), micros)
}

/// Gives the instant that is so many seconds after 1970-01-01 00:00 UTC.
#[scalar("to_timestamp(float8) -> timestamptz", example("to_timestamp(86400.5)", "1970-01-02 00:00:00.5+00"))]
fn from_epoch(seconds: f64) -> Result<i64> {
    match seconds {
        _ if seconds.is_nan() => Err(Error::new(SqlState::DATETIME_FIELD_OVERFLOW, "timestamp cannot be NaN")),
        _ if seconds.is_infinite() => Ok(seconds as i64),
        _ => {
            // Counting from PostgreSQL's epoch gives its rounding.
            let micros = ((seconds - (YEAR_2000 / MICROS_PER_SECOND) as f64) * 1e6).round_ties_even() as i128;
            datetime::checked_timestamp(micros.saturating_add(YEAR_2000.into()))
        }
    }
}

/// `AT TIME ZONE`: gives what a clock in the zone shows at that instant.
#[scalar(
    "timezone(text, timestamptz) -> timestamp",
    example("timestamptz '2024-07-01 12:00+00' AT TIME ZONE 'Europe/Oslo'", "2024-07-01 14:00:00")
)]
fn to_zone(#[prepare(Zone::lookup)] zone: &Zone, timestamp: i64) -> Result<i64> {
    zone.to_local(timestamp)
}

/// `AT TIME ZONE`: gives the instant at which a clock in the zone shows that time.
#[scalar(
    "timezone(text, timestamp) -> timestamptz",
    example("timestamp '2024-01-01 12:00' AT TIME ZONE 'Europe/Oslo'", "2024-01-01 11:00:00+00")
)]
fn from_zone(#[prepare(Zone::lookup)] zone: &Zone, timestamp: i64) -> Result<i64> {
    zone.to_utc(timestamp)
}

/// The microseconds east of UTC that an interval stands for.
pub fn offset_of(interval: Interval) -> Result<i128> {
    if interval.months == 0 && interval.days == 0 {
        return Ok((interval.micros - interval.micros % MICROS_PER_SECOND).into());
    }
    let rule = if interval.is_finite() { "not include months or days" } else { "be finite" };
    Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("interval time zone must {rule}")))
}

fn shift(timestamp: i64, offset: Interval, sign: i128) -> Result<i64> {
    if !datetime::is_finite_timestamp(timestamp) {
        return Ok(timestamp);
    }
    datetime::checked_timestamp(i128::from(timestamp) + sign * offset_of(offset)?)
}

/// `AT TIME ZONE`, for a zone that is an interval ahead of UTC.
#[scalar(
    "timezone(interval, timestamptz) -> timestamp",
    example("timestamptz '2024-07-01 12:00+00' AT TIME ZONE interval '2 hours'", "2024-07-01 14:00:00")
)]
fn to_offset(offset: Interval, timestamp: i64) -> Result<i64> {
    shift(timestamp, offset, 1)
}

/// The same, in the other direction.
#[scalar(
    "timezone(interval, timestamp) -> timestamptz",
    example("timestamp '2024-07-01 12:00' AT TIME ZONE interval '2 hours'", "2024-07-01 10:00:00+00")
)]
fn from_offset(offset: Interval, timestamp: i64) -> Result<i64> {
    shift(timestamp, offset, -1)
}

/// `AT LOCAL`: gives what a clock in the session's time zone shows at that instant.
#[scalar("timezone(timestamptz) -> timestamp", stable, example("timezone(now()) = localtimestamp", "t"))]
fn to_session_zone(timestamp: i64, context: &Context) -> Result<i64> {
    to_zone(&context.time_zone, timestamp)
}

/// `AT LOCAL`: gives the instant at which a clock in the session's time zone shows that time.
#[scalar("timezone(timestamp) -> timestamptz", stable, example("timezone(localtimestamp) = now()", "t"))]
fn from_session_zone(timestamp: i64, context: &Context) -> Result<i64> {
    from_zone(&context.time_zone, timestamp)
}
