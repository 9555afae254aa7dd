//! `time with time zone`. Where a zone's offset varies, the one at the start of the transaction is taken.

use tarn_expr::Context;
use tarn_macros::scalar;
use tarn_types::datetime::{self, Interval, MICROS_PER_DAY, MICROS_PER_SECOND, ZonedTime};
use tarn_types::{Error, Result, SqlState, Zone};

use super::arithmetic::{time_minus_interval, time_plus_interval};
use super::construct::{current_date, offset_of};

#[scalar("cast(time) -> timetz", implicit, stable, example("time '09:30'::timetz", "09:30:00+00"))]
fn from_time(time: i64, context: &Context) -> Result<ZonedTime> {
    let local = datetime::join_timestamp(current_date(context)?.into(), time)?;
    Ok(ZonedTime { time, offset: context.time_zone.offset_of_local(local) })
}

#[scalar("cast(timetz) -> time", assignment, example("timetz '09:30+02'::time", "09:30:00"))]
fn to_time(zoned: ZonedTime) -> i64 {
    zoned.time
}

#[scalar("cast(timestamptz) -> timetz", assignment, stable)]
fn from_timestamp(timestamp: i64, context: &Context) -> Option<ZonedTime> {
    let utc = ZonedTime { time: timestamp % MICROS_PER_DAY, offset: 0 };
    datetime::is_finite_timestamp(timestamp).then(|| utc.at_offset(context.time_zone.offset_at(timestamp)))
}

/// Gives the time of day at which the transaction began, with the offset of the session's time zone.
#[scalar("current_time() -> timetz", stable, example("current_time = now()::timetz", "t"))]
fn current_time(context: &Context) -> Option<ZonedTime> {
    from_timestamp(context.transaction_start, context)
}

/// Adds an interval, wrapping around at midnight.
#[scalar("+(timetz, interval) -> timetz", example("timetz '23:00+02' + interval '2 hours'", "01:00:00+02"))]
fn plus_interval(zoned: ZonedTime, interval: Interval) -> Result<ZonedTime> {
    Ok(ZonedTime { time: time_plus_interval(zoned.time, interval)?, ..zoned })
}

/// The same as with the operands exchanged.
#[scalar("+(interval, timetz) -> timetz")]
fn interval_plus(interval: Interval, zoned: ZonedTime) -> Result<ZonedTime> {
    plus_interval(zoned, interval)
}

/// Subtracts an interval, wrapping around at midnight.
#[scalar("-(timetz, interval) -> timetz", example("timetz '01:00+02' - interval '2 hours'", "23:00:00+02"))]
fn minus_interval(zoned: ZonedTime, interval: Interval) -> Result<ZonedTime> {
    Ok(ZonedTime { time: time_minus_interval(zoned.time, interval)?, ..zoned })
}

/// Gives that time of that day.
#[scalar(
    "+(date, timetz) -> timestamptz",
    "timestamptz(date, timetz) -> timestamptz",
    example("date '2024-03-01' + timetz '09:30+02'", "2024-03-01 07:30:00+00")
)]
fn date_plus(date: i32, zoned: ZonedTime) -> Result<i64> {
    if datetime::is_finite_date(date) {
        datetime::join_timestamp(date.into(), zoned.utc())
    } else {
        datetime::date_to_timestamp(date)
    }
}

/// The same as with the operands exchanged.
#[scalar("+(timetz, date) -> timestamptz")]
fn plus_date(zoned: ZonedTime, date: i32) -> Result<i64> {
    date_plus(date, zoned)
}

/// `AT TIME ZONE`: gives the same instant on a clock in the zone.
#[scalar("timezone(text, timetz) -> timetz", stable, example("timetz '09:30+02' AT TIME ZONE 'JST'", "16:30:00+09"))]
fn to_zone(#[prepare(Zone::lookup)] zone: &Zone, zoned: ZonedTime, context: &Context) -> ZonedTime {
    zoned.at_offset(zone.offset_at(context.transaction_start))
}

/// `AT LOCAL`: gives the same instant on a clock in the session's time zone.
#[scalar("timezone(timetz) -> timetz", stable, example("timetz '01:00+02' AT LOCAL", "23:00:00+00"))]
fn to_session_zone(zoned: ZonedTime, context: &Context) -> ZonedTime {
    to_zone(&context.time_zone, zoned, context)
}

/// `AT TIME ZONE`, for a zone that is an interval ahead of UTC.
#[scalar(
    "timezone(interval, timetz) -> timetz",
    example("timetz '09:30+02' AT TIME ZONE interval '-1:30'", "06:00:00-01:30")
)]
fn to_offset(offset: Interval, zoned: ZonedTime) -> Result<ZonedTime> {
    let seconds = offset_of(offset)? / i128::from(MICROS_PER_SECOND);
    if seconds.abs() > ZonedTime::MAX_OFFSET.into() {
        let state = SqlState::INVALID_TIME_ZONE_DISPLACEMENT_VALUE;
        return Err(Error::new(state, "time zone displacement out of range"));
    }
    Ok(zoned.at_offset(seconds as i32))
}

/// Rounds the seconds to a number of decimal places, as a cast to `timetz(p)` does.
#[scalar("round_seconds(timetz, int4) -> timetz", example("'09:30:00.25+02'::timetz(1)", "09:30:00.3+02"))]
fn round_seconds(zoned: ZonedTime, precision: i32) -> ZonedTime {
    ZonedTime { time: super::precision::round_time(zoned.time, precision), ..zoned }
}

/// `OVERLAPS`, for times with offsets.
#[scalar(
    "overlaps(timetz, timetz, timetz, timetz) -> bool",
    example("(timetz '9:00+02', timetz '10:00+02') OVERLAPS (timetz '7:30+00', timetz '7:40+00')", "t")
)]
fn overlaps(a: Option<ZonedTime>, b: Option<ZonedTime>, c: Option<ZonedTime>, d: Option<ZonedTime>) -> Option<bool> {
    let [a, b, c, d] = [a, b, c, d].map(|end| end.map(ZonedTime::pack));
    super::span::overlaps(a, b, c, d)
}

/// Implements a `RANGE` frame: the time that lies before or after another, without wrapping around. As for any time,
/// the months and days of the distance do not count.
#[scalar(
    "range_limit(time, interval, bool) -> time",
    example("range_limit(time '23:00', '2 hours', false) > '24:00'", "t")
)]
fn range_limit(time: i64, distance: Interval, is_before: bool) -> Result<i64> {
    if distance.micros < 0 {
        let state = SqlState::INVALID_PRECEDING_OR_FOLLOWING_SIZE;
        return Err(Error::new(state, "invalid preceding or following size in window function"));
    }
    // This reaches every other time in any zone, and keeps the result within what the packed form holds.
    let distance = distance.micros.min(16 * MICROS_PER_DAY);
    Ok(time.saturating_add(if is_before { -distance } else { distance }))
}

/// The same, for a time with an offset.
#[scalar(
    "range_limit(timetz, interval, bool) -> timetz",
    example("range_limit(timetz '3:00+02', '2 hours', true)", "01:00:00+02")
)]
fn zoned_range_limit(zoned: ZonedTime, distance: Interval, is_before: bool) -> Result<ZonedTime> {
    Ok(ZonedTime { time: range_limit(zoned.time, distance, is_before)?, ..zoned })
}
