//! Casts among dates, times, timestamps and intervals.

use tarn_expr::{Context, ScalarFunction, Volatility};
use tarn_macros::scalar;
use tarn_types::datetime::{self, Interval, MICROS_PER_DAY, MICROS_PER_SECOND};
use tarn_types::{Error, Result, SqlState, Type};

use super::cast_function;
use crate::declare::{MakeKernel, boxed, sql};
use crate::math::as_i64;

/// Widens a date or a timestamp for a comparison, in which a value that the wider type cannot hold lies beyond all of
/// its finite values.
pub fn widen_for_comparison(to: &Type) -> &'static ScalarFunction {
    const KERNEL: MakeKernel = |call, context| {
        let is_date = call.args[0].ty == Type::Date;
        let zone = (call.ty == Type::TimestampTz).then(|| context.time_zone.clone());
        let widen = move |slot: i64| {
            let local = match is_date {
                true if !datetime::is_finite_date(slot as i32) => return if slot < 0 { i64::MIN } else { i64::MAX },
                false if !datetime::is_finite_timestamp(slot) => return slot,
                true => slot.saturating_mul(MICROS_PER_DAY),
                false => slot,
            };
            let offset = zone.as_ref().map_or(0, |zone| zone.offset_of_local(local));
            local.saturating_sub(i64::from(offset) * MICROS_PER_SECOND).clamp(i64::MIN + 1, i64::MAX - 1)
        };
        boxed(move |args, len| {
            let slots = as_i64(&args[0]);
            sql::Timestamp::collect(len, |row| Ok(Some(widen(slots[row]))))
        })
    };
    static TO_TIMESTAMP: ScalarFunction = cast_function(false, KERNEL);
    static TO_INSTANT: ScalarFunction =
        ScalarFunction { volatility: Volatility::Stable, ..cast_function(false, KERNEL) };
    if *to == Type::TimestampTz { &TO_INSTANT } else { &TO_TIMESTAMP }
}

#[scalar("cast(date) -> timestamp", implicit, example("date '2024-02-29'::timestamp", "2024-02-29 00:00:00"))]
fn date_to_timestamp(date: i32) -> Result<i64> {
    datetime::date_to_timestamp(date)
}

#[scalar("cast(date) -> timestamptz", implicit, stable)]
fn date_to_timestamptz(date: i32, context: &Context) -> Result<i64> {
    timestamp_to_timestamptz(date_to_timestamp(date)?, context)
}

#[scalar("cast(timestamp) -> timestamptz", implicit, stable)]
fn timestamp_to_timestamptz(timestamp: i64, context: &Context) -> Result<i64> {
    context.time_zone.to_utc(timestamp)
}

#[scalar("cast(timestamptz) -> timestamp", assignment, stable)]
fn timestamptz_to_timestamp(timestamp: i64, context: &Context) -> Result<i64> {
    context.time_zone.to_local(timestamp)
}

#[scalar("cast(timestamp) -> date", assignment, example("timestamp '1969-12-31 23:59'::date", "1969-12-31"))]
fn timestamp_to_date(timestamp: i64) -> i32 {
    datetime::timestamp_to_date(timestamp)
}

#[scalar("cast(timestamptz) -> date", assignment, stable)]
fn timestamptz_to_date(timestamp: i64, context: &Context) -> Result<i32> {
    timestamptz_to_timestamp(timestamp, context).map(timestamp_to_date)
}

#[scalar("cast(timestamp) -> time", assignment, example("timestamp '1969-12-31 23:59'::time", "23:59:00"))]
fn timestamp_to_time(timestamp: i64) -> Option<i64> {
    datetime::is_finite_timestamp(timestamp).then(|| datetime::split_timestamp(timestamp).1)
}

#[scalar("cast(timestamptz) -> time", assignment, stable)]
fn timestamptz_to_time(timestamp: i64, context: &Context) -> Result<Option<i64>> {
    timestamptz_to_timestamp(timestamp, context).map(timestamp_to_time)
}

#[scalar("cast(time) -> interval", implicit)]
fn time_to_interval(time: i64) -> Interval {
    Interval::new(0, 0, time)
}

#[scalar("cast(interval) -> time", assignment, example("interval '-1 hour'::time", "23:00:00"))]
fn interval_to_time(interval: Interval) -> Result<i64> {
    if !interval.is_finite() {
        return Err(Error::new(SqlState::DATETIME_FIELD_OVERFLOW, "cannot convert infinite interval to time"));
    }
    Ok(interval.micros.rem_euclid(MICROS_PER_DAY))
}
