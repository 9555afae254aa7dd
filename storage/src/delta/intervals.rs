//! Spark's two types of interval, which files store as a count of months or of microseconds.

use delta_kernel::expressions::Scalar;
use delta_kernel::schema::PrimitiveType;
use tarn_types::datetime::{Interval, MICROS_PER_DAY};

pub(crate) fn of_months(months: i32) -> Interval {
    Interval::new(months, 0, 0)
}

/// Spark's days all have 24 hours.
pub(crate) fn of_micros(micros: i64) -> Interval {
    Interval::new(0, (micros / MICROS_PER_DAY) as i32, micros % MICROS_PER_DAY)
}

pub(crate) fn to_months(interval: Interval) -> Option<i32> {
    (interval == of_months(interval.months)).then_some(interval.months)
}

pub(crate) fn to_micros(interval: Interval) -> Option<i64> {
    interval.span().try_into().ok().filter(|_| interval.months == 0)
}

/// Reads a partition value, such as `INTERVAL '1-6' YEAR TO MONTH`.
pub(super) fn parse(literal: &str) -> Option<Interval> {
    let kinds = [PrimitiveType::IntervalYearMonth, PrimitiveType::IntervalDayTime];
    kinds.iter().find_map(|kind| match kind.parse_scalar(literal) {
        Ok(Scalar::IntervalYearMonth(months)) => Some(of_months(months)),
        Ok(Scalar::IntervalDayTime(micros)) => Some(of_micros(micros)),
        _ => None,
    })
}
