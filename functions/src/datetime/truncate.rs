//! `date_trunc`.

use tarn_expr::Context;
use tarn_macros::scalar;
use tarn_types::datetime::{
    self, Civil, Interval, MICROS_PER_DAY, MICROS_PER_HOUR, MICROS_PER_MINUTE, MICROS_PER_SECOND,
};
use tarn_types::text::IntervalUnit as Unit;
use tarn_types::{Result, Type, Zone};

use super::field::{Field, FieldName};

/// The length of what to truncate to.
#[derive(Clone, Copy)]
enum Step {
    Micros(i64),
    Week,
    Months(i32),
}

impl Step {
    #[inline]
    fn named(name: &FieldName, ty: &Type) -> Result<Self> {
        Ok(match name.field(ty)? {
            Field::Unit(Unit::Microsecond) => Self::Micros(1),
            Field::Unit(Unit::Millisecond) => Self::Micros(1000),
            Field::Unit(Unit::Second) => Self::Micros(MICROS_PER_SECOND),
            Field::Unit(Unit::Minute) => Self::Micros(MICROS_PER_MINUTE),
            Field::Unit(Unit::Hour) => Self::Micros(MICROS_PER_HOUR),
            Field::Unit(Unit::Day) => Self::Micros(MICROS_PER_DAY),
            Field::Unit(Unit::Week) => Self::Week,
            Field::Unit(Unit::Month) => Self::Months(1),
            Field::Quarter => Self::Months(3),
            Field::Unit(Unit::Year) => Self::Months(12),
            Field::Unit(Unit::Decade) => Self::Months(120),
            Field::Unit(Unit::Century) => Self::Months(1200),
            Field::Unit(Unit::Millennium) => Self::Months(12_000),
            Field::Offset | Field::OffsetHour | Field::OffsetMinute => return Err(name.unsupported(ty)),
            _ => return Err(name.unrecognized(ty)),
        })
    }

    #[inline]
    fn truncate(self, timestamp: i64) -> Result<i64> {
        if !datetime::is_finite_timestamp(timestamp) {
            return Ok(timestamp);
        }
        let (date, time) = datetime::split_timestamp(timestamp);
        let (date, time) = match self {
            Self::Micros(step) => (date.into(), time - time % step),
            Self::Week => (i64::from(date) - i64::from((datetime::weekday(date) + 6) % 7), 0),
            Self::Months(step) => {
                let civil = Civil { day: 1, ..Civil::from_days(date) };
                // Centuries and millennia begin in the year 1, and decades in the year 0.
                let months = (civil.year - i32::from(step > 120)) * 12 + civil.month as i32 - 1;
                (civil.add_months(-months.rem_euclid(step)).to_days(), 0)
            }
        };
        datetime::join_timestamp(date, time)
    }
}

/// Gives the start of the unit, such as `month` or `hour`, that the timestamp lies in.
#[scalar(
    "date_trunc(text, timestamp) -> timestamp",
    example("date_trunc('quarter', timestamp '2024-05-17 09:30')", "2024-04-01 00:00:00")
)]
fn truncate_timestamp(#[prepare(FieldName::parse)] name: &FieldName, timestamp: i64) -> Result<i64> {
    Step::named(name, &Type::Timestamp)?.truncate(timestamp)
}

/// Gives the start of the unit that the timestamp lies in, in the session's time zone.
#[scalar(
    "date_trunc(text, timestamptz) -> timestamptz",
    stable,
    example("date_trunc('week', date '2024-05-17')", "2024-05-13 00:00:00+00")
)]
fn truncate_timestamptz(
    #[prepare(FieldName::parse)] name: &FieldName,
    timestamp: i64,
    context: &Context,
) -> Result<i64> {
    truncate_in_zone(name, timestamp, &context.time_zone)
}

/// Gives the start of the unit that the timestamp lies in, in the given time zone.
#[scalar(
    "date_trunc(text, timestamptz, text) -> timestamptz",
    example("date_trunc('day', timestamptz '2024-05-17 09:30+00', 'Asia/Tokyo')", "2024-05-16 15:00:00+00")
)]
fn truncate_in_zone(
    #[prepare(FieldName::parse)] name: &FieldName,
    timestamp: i64,
    #[prepare(Zone::lookup)] zone: &Zone,
) -> Result<i64> {
    let (step, local) = (Step::named(name, &Type::TimestampTz)?, zone.to_local(timestamp)?);
    let start = step.truncate(local)?;
    match step {
        // Within a day the offset is kept, so an hour that is repeated stays on its own side of the change.
        Step::Micros(micros) if micros < MICROS_PER_DAY => Ok(timestamp.saturating_sub(local - start)),
        _ => zone.to_utc(start),
    }
}

/// Drops whatever is smaller than the unit.
#[scalar(
    "date_trunc(text, interval) -> interval",
    example("date_trunc('hour', interval '2 days 3:40')", "2 days 03:00:00")
)]
fn truncate_interval(#[prepare(FieldName::parse)] name: &FieldName, interval: Interval) -> Result<Interval> {
    let Interval { months, days, micros } = interval;
    Ok(match Step::named(name, &Type::Interval)? {
        Step::Week => return Err(name.unsupported(&Type::Interval).detail("Months usually have fractional weeks.")),
        _ if !interval.is_finite() => interval,
        Step::Micros(MICROS_PER_DAY) => Interval::new(months, days, 0),
        Step::Micros(step) => Interval::new(months, days, micros - micros % step),
        Step::Months(step) => Interval::new(months - months % step, 0, 0),
    })
}
