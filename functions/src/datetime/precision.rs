//! The precision of types such as `timestamp(3)`.

use tarn_macros::scalar;
use tarn_types::Result;
use tarn_types::datetime::{self, Interval};

/// PostgreSQL counts from 2000, so that is what it rounds a half away from.
const YEAR_2000: i128 = 946_684_800_000_000;

fn round(micros: i128, digits: i32) -> i128 {
    let unit = 10_i128.pow(6 - digits.clamp(0, 6) as u32);
    micros.signum() * ((micros.abs() + unit / 2) / unit * unit)
}

/// Implements `timestamp(p)`: rounds the seconds to a number of places.
#[scalar(
    "round_seconds(timestamp, int4) -> timestamp",
    "round_seconds(timestamptz, int4) -> timestamptz",
    example("round_seconds(timestamp '2020-01-01 10:00:00.26', 1)", "2020-01-01 10:00:00.3")
)]
fn round_timestamp(timestamp: i64, digits: i32) -> Result<i64> {
    if !datetime::is_finite_timestamp(timestamp) {
        return Ok(timestamp);
    }
    datetime::checked_timestamp(round(i128::from(timestamp) - YEAR_2000, digits) + YEAR_2000)
}

/// Implements `time(p)`.
#[scalar("round_seconds(time, int4) -> time", example("round_seconds(time '10:00:00.5', 0)", "10:00:01"))]
fn round_time(time: i64, digits: i32) -> i64 {
    round(time.into(), digits) as i64
}

/// Implements `interval(p)`.
#[scalar("round_seconds(interval, int4) -> interval", example("round_seconds(interval '-1.25 s', 1)", "-00:00:01.3"))]
fn round_interval(interval: Interval, digits: i32) -> Result<Interval> {
    if !interval.is_finite() {
        return Ok(interval);
    }
    Interval::checked(interval.months.into(), interval.days.into(), round(interval.micros.into(), digits))
}
