//! Rounding to the precision that a type such as `timestamp(3)` asks for.

use tarn_macros::scalar;
use tarn_types::Result;
use tarn_types::datetime::{self, Interval};

/// Rounds the seconds to a number of decimal places, as a cast to `timestamp(p)` does.
#[scalar(
    "round_seconds(timestamp, int4) -> timestamp",
    "round_seconds(timestamptz, int4) -> timestamptz",
    example("round_seconds(timestamp '2024-05-17 09:30:00.25', 1)", "2024-05-17 09:30:00.3")
)]
fn round_timestamp(timestamp: i64, precision: i32) -> Result<i64> {
    datetime::round_timestamp(timestamp, precision as u32)
}

/// The same, as a cast to `time(p)` does.
#[scalar("round_seconds(time, int4) -> time", example("round_seconds(time '23:59:59.5', 0)", "24:00:00"))]
pub fn round_time(time: i64, precision: i32) -> i64 {
    datetime::round_micros(time.into(), precision as u32) as i64
}

/// The same, as a cast to `interval(p)` does.
#[scalar("round_seconds(interval, int4) -> interval", example("round_seconds(interval '-0.5 sec', 0)", "-00:00:01"))]
fn round_interval(interval: Interval, precision: i32) -> Result<Interval> {
    let micros = datetime::round_micros(interval.micros.into(), precision as u32);
    if interval.is_finite() {
        Interval::checked(interval.months.into(), interval.days.into(), micros)
    } else {
        Ok(interval)
    }
}
