//! Waiting, and stopping other sessions.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tarn_expr::Context;
use tarn_macros::scalar;
use tarn_types::datetime::Interval;
use tarn_types::{Error, Result, SqlState};

/// Waits for a number of seconds.
#[scalar("pg_sleep(float8) -> void", volatile, example("pg_sleep(0.01) IS NULL", "f"))]
fn pg_sleep(seconds: f64, context: &Context) -> Result<()> {
    context.session()?.sleep(Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX))
}

/// Waits for a length of time, in which a month is 30 days.
#[scalar("pg_sleep_for(interval) -> void", volatile, example("pg_sleep_for('10 ms') IS NULL", "f"))]
fn pg_sleep_for(time: Interval, context: &Context) -> Result<()> {
    let days = f64::from(time.months) * 30.0 + f64::from(time.days);
    pg_sleep(days * 86_400.0 + time.micros as f64 / 1e6, context)
}

/// Waits until a time.
#[scalar("pg_sleep_until(timestamptz) -> void", volatile, example("pg_sleep_until(now()) IS NULL", "f"))]
fn pg_sleep_until(time: i64, context: &Context) -> Result<()> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    pg_sleep(time as f64 / 1e6 - now.as_secs_f64(), context)
}

/// Cancels the statement of the session with this id, and tells whether there is such a session.
#[scalar("pg_cancel_backend(int4) -> bool", volatile, example("pg_cancel_backend(0)", "f"))]
fn pg_cancel_backend(id: i32, context: &Context) -> Result<bool> {
    context.session()?.cancel(id)
}

/// Ends the session with this id. Given a number of milliseconds, it tells whether the session has ended by then.
#[scalar(
    "pg_terminate_backend(int4) -> bool",
    "pg_terminate_backend(int4, int8) -> bool",
    volatile,
    example("pg_terminate_backend(0)", "f")
)]
fn pg_terminate_backend(id: i32, #[default(0)] timeout: i64, context: &Context) -> Result<bool> {
    let negative = |_| Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "\"timeout\" must not be negative");
    context.session()?.terminate(id, Duration::from_millis(timeout.try_into().map_err(negative)?))
}
