//! Lengths of time: ages, justified intervals, bins and overlaps.

use tarn_expr::{Context, Expr, Kernel};
use tarn_macros::{kernel, scalar};
use tarn_types::datetime::{self, Civil, Interval, MICROS_PER_DAY};
use tarn_types::{Error, Result, SqlState, Type, Zone};

use crate::declare::never_run;

const DAYS_PER_MONTH: i128 = Interval::DAYS_PER_MONTH as i128;

/// Gives the time from the second timestamp to the first, in years, months and days of the calendar.
#[scalar(
    "age(timestamp, timestamp) -> interval",
    example("age(timestamp '2024-03-01', timestamp '2021-01-15 06:00')", "3 years 1 mon 16 days 18:00:00")
)]
fn age(end: i64, start: i64) -> Result<Interval> {
    age_by_wall_clock(end, start, end < start)
}

/// The same, by the calendar of the session's time zone.
#[scalar(
    "age(timestamptz, timestamptz) -> interval",
    stable,
    example("age(date '2024-01-01', '2024-03-02')", "-2 mons -1 days")
)]
fn age_in_zone(end: i64, start: i64, context: &Context) -> Result<Interval> {
    age_by_wall_clock(context.time_zone.to_local(end)?, context.time_zone.to_local(start)?, end < start)
}

/// Gives the age at the start of today.
#[scalar("age(timestamp) -> interval", stable, example("age(current_date - interval '1 day')", "1 day"))]
fn age_today(start: i64, context: &Context) -> Result<Interval> {
    age(datetime::date_to_timestamp(super::construct::current_date(context)?)?, start)
}

/// The same, by the calendar of the session's time zone.
#[scalar("age(timestamptz) -> interval", stable, example("age(current_date)", "00:00:00"))]
fn age_today_in_zone(start: i64, context: &Context) -> Result<Interval> {
    age_today(context.time_zone.to_local(start)?, context)
}

/// A borrowed month has the length of the earlier timestamp's.
fn age_by_wall_clock(end: i64, start: i64, is_negative: bool) -> Result<Interval> {
    if !datetime::is_finite_timestamp(end) || !datetime::is_finite_timestamp(start) {
        return datetime::difference(end, start);
    }
    let [(late, late_time), (early, early_time)] = if is_negative { [start, end] } else { [end, start] }
        .map(datetime::split_timestamp)
        .map(|(date, time)| (Civil::from_days(date), time));
    let days = late.day as i32 - early.day as i32 - i32::from(late_time < early_time);
    let months = (late.year - early.year) * 12 + late.month as i32 - early.month as i32 - i32::from(days < 0);
    let days = if days < 0 { days + datetime::days_in_month(early.year, early.month) as i32 } else { days };
    let age = Interval::new(months, days, (late_time - early_time).rem_euclid(MICROS_PER_DAY));
    if is_negative { age.negate() } else { Ok(age) }
}

/// Moves whole larger units out of a smaller field, and leaves both with one sign.
fn carry(large: i128, small: i128, ratio: i128) -> (i128, i128) {
    let total = large * ratio + small;
    (total / ratio, total % ratio)
}

fn justify(interval: Interval, rearrange: fn(i128, i128, i128) -> (i128, i128, i128)) -> Result<Interval> {
    let (months, days, micros) = rearrange(interval.months.into(), interval.days.into(), interval.micros.into());
    if interval.is_finite() { Interval::checked(months, days, micros) } else { Ok(interval) }
}

/// Turns each 30 days into a month.
#[scalar("justify_days(interval) -> interval", example("justify_days('65 days')", "2 mons 5 days"))]
fn justify_days(interval: Interval) -> Result<Interval> {
    justify(interval, |months, days, micros| {
        let (months, days) = carry(months, days, DAYS_PER_MONTH);
        (months, days, micros)
    })
}

/// Turns each 24 hours into a day.
#[scalar("justify_hours(interval) -> interval", example("justify_hours('50 hours')", "2 days 02:00:00"))]
fn justify_hours(interval: Interval) -> Result<Interval> {
    justify(interval, |months, days, micros| {
        let (days, micros) = carry(days, micros, MICROS_PER_DAY.into());
        (months, days, micros)
    })
}

/// Does both, and gives all the fields one sign.
#[scalar("justify_interval(interval) -> interval", example("justify_interval('1 mon -1 hour')", "29 days 23:00:00"))]
fn justify_interval(interval: Interval) -> Result<Interval> {
    justify(interval, |months, days, micros| {
        let (days, micros) = carry(months * DAYS_PER_MONTH + days, micros, MICROS_PER_DAY.into());
        (days / DAYS_PER_MONTH, days % DAYS_PER_MONTH, micros)
    })
}

/// Gives the start of the bin that a timestamp lies in, where bins have the given width and one starts at the origin.
#[scalar(
    "date_bin(interval, timestamp, timestamp) -> timestamp",
    "date_bin(interval, timestamptz, timestamptz) -> timestamptz",
    example("date_bin('15 min', timestamp '2024-05-17 09:44', timestamp '2000-01-01')", "2024-05-17 09:30:00")
)]
fn date_bin(width: Interval, timestamp: i64, origin: i64) -> Result<i64> {
    let refuse = |message| Err(Error::new(SqlState::DATETIME_FIELD_OVERFLOW, message));
    match (i64::try_from(width.span()), timestamp.checked_sub(origin)) {
        _ if !datetime::is_finite_timestamp(timestamp) => Ok(timestamp),
        _ if !datetime::is_finite_timestamp(origin) => refuse("origin out of range"),
        _ if !width.is_finite() => refuse("timestamps cannot be binned into infinite intervals"),
        _ if width.months != 0 => Err(Error::unsupported("binning timestamps into intervals of months or years")),
        (Ok(..=0), _) => refuse("stride must be greater than zero"),
        (Ok(width), Some(distance)) => {
            datetime::checked_timestamp(i128::from(timestamp) - i128::from(distance.rem_euclid(width)))
        }
        _ => refuse("interval out of range"),
    }
}

/// Adds an interval, by the calendar of a time zone.
#[scalar(
    "date_add(timestamptz, interval, text) -> timestamptz",
    example("date_add('2024-03-30 12:00+00', '1 day', 'Europe/Oslo')", "2024-03-31 11:00:00+00")
)]
fn date_add(timestamp: i64, interval: Interval, #[prepare(Zone::lookup)] zone: &Zone) -> Result<i64> {
    datetime::add_interval_in(timestamp, interval, zone)
}

/// Subtracts an interval, by the calendar of a time zone.
#[scalar(
    "date_subtract(timestamptz, interval, text) -> timestamptz",
    example("date_subtract('2024-03-31 11:00+00', '1 day', 'Europe/Oslo')", "2024-03-30 12:00:00+00")
)]
fn date_subtract(timestamp: i64, interval: Interval, #[prepare(Zone::lookup)] zone: &Zone) -> Result<i64> {
    date_add(timestamp, interval.negate()?, zone)
}

/// Tests whether a date is other than an infinity.
#[scalar("isfinite(date) -> bool", example("isfinite(date 'infinity')", "f"))]
fn is_finite_date(date: i32) -> bool {
    datetime::is_finite_date(date)
}

/// Tests whether a timestamp is other than an infinity.
#[scalar("isfinite(timestamp) -> bool", "isfinite(timestamptz) -> bool", example("isfinite(now())", "t"))]
fn is_finite_timestamp(timestamp: i64) -> bool {
    datetime::is_finite_timestamp(timestamp)
}

/// Tests whether an interval is other than an infinity.
#[scalar("isfinite(interval) -> bool", example("isfinite(interval '-infinity')", "f"))]
fn is_finite_interval(interval: Interval) -> bool {
    interval.is_finite()
}

/// `OVERLAPS`: tests whether two periods, each given by its ends in either order, share an instant. A period includes
/// its start but not its end.
#[scalar(
    "overlaps(time, time, time, time) -> bool",
    "overlaps(timestamp, timestamp, timestamp, timestamp) -> bool",
    "overlaps(timestamptz, timestamptz, timestamptz, timestamptz) -> bool",
    example("\"overlaps\"(time '9:00', time '10:00', time '10:00', time '11:00')", "f")
)]
pub fn overlaps(a: Option<i64>, b: Option<i64>, c: Option<i64>, d: Option<i64>) -> Option<bool> {
    let period = |one: Option<i64>, other: Option<i64>| match one.zip(other) {
        Some((one, other)) => Some((one.min(other), Some(one.max(other)))),
        None => Some((one.or(other)?, None)),
    };
    let (one, other) = (period(a, b)?, period(c, d)?);
    let ((first_start, first_end), (second_start, second_end)) = (one.min(other), one.max(other));
    if first_start != second_start && second_start < first_end? {
        return Some(true);
    }
    first_end.and(second_end).map(|_| first_start == second_start)
}

/// The same, with a length in place of one end or both.
#[kernel(
    "overlaps(time, interval, time, interval) -> bool",
    "overlaps(time, interval, time, time) -> bool",
    "overlaps(time, time, time, interval) -> bool",
    "overlaps(timestamp, interval, timestamp, interval) -> bool",
    "overlaps(timestamp, interval, timestamp, timestamp) -> bool",
    "overlaps(timestamp, timestamp, timestamp, interval) -> bool",
    "overlaps(timestamptz, interval, timestamptz, interval) -> bool",
    "overlaps(timestamptz, interval, timestamptz, timestamptz) -> bool",
    "overlaps(timestamptz, timestamptz, timestamptz, interval) -> bool",
    specialize = with_ends,
    example("\"overlaps\"(time '9:00', interval '2 hours', time '10:00', time '11:00')", "t")
)]
fn overlaps_by_length(call: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    never_run(call)
}

fn with_ends(call: &Expr, context: &Context) -> Result<Option<Expr>> {
    let mut args = call.args.to_vec();
    for end in [1, 3].into_iter().filter(|&end| call.args[end].ty == Type::Interval) {
        args[end] = crate::registry().operator("+", call.args[end - 1..=end].to_vec(), context)?;
    }
    crate::registry().scalar("overlaps", args, context).map(Some)
}
