//! Functions that make a date or a time: from the clock, from fields, or from one in another zone.

use tarn_expr::Context;
use tarn_macros::scalar;
use tarn_types::datetime::{self, Civil};
use tarn_types::{Error, Result, SqlState, Zone};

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

/// Gives the time at which the transaction began, in the session's time zone.
#[scalar("localtimestamp() -> timestamp", stable, example("localtimestamp = now()::timestamp", "t"))]
fn localtimestamp(context: &Context) -> Result<i64> {
    context.time_zone.to_local(now(context))
}

/// Gives the day on which the transaction began, in the session's time zone.
#[scalar("current_date() -> date", stable, example("current_date = now()::date", "t"))]
fn current_date(context: &Context) -> Result<i32> {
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
