//! Intervals as text, in each `IntervalStyle`.

use super::datetime_output::{write_fraction, write_infinity, write_time};
use super::number::{write_integer, write_padded};
use crate::datetime::{Clock, Interval, IntervalStyle};

pub(super) fn write_interval(interval: Interval, style: IntervalStyle, out: &mut Vec<u8>) {
    match style {
        _ if !interval.is_finite() => write_infinity(interval.months < 0, out),
        IntervalStyle::Postgres => write_postgres(interval, out),
        IntervalStyle::Verbose => write_verbose(interval, out),
        IntervalStyle::Standard => write_standard(interval, out),
        IntervalStyle::Iso8601 => write_iso(interval, out),
    }
}

/// Years, months, days, hours and minutes, each with its sign.
fn counts(Interval { months, days, micros }: Interval) -> [i64; 5] {
    let clock = Clock::from_micros(micros);
    let [hours, minutes] = [clock.hour, clock.minute].map(|count| micros.signum() * i64::from(count));
    [(months / 12).into(), (months % 12).into(), days.into(), hours, minutes]
}

fn has_seconds(clock: Clock) -> bool {
    clock.second != 0 || clock.micros != 0
}

/// `1 year -2 days +03:04:05.6`
fn write_postgres(interval: Interval, out: &mut Vec<u8>) {
    // A positive field shows its sign only right after a negative one.
    let mut previous = 0;
    let mut begin_field = |value: i64, out: &mut Vec<u8>| {
        out.extend((previous != 0).then_some(b' '));
        out.extend(if value < 0 { Some(b'-') } else { (previous < 0).then_some(b'+') });
        previous = value;
    };
    for (count, unit) in counts(interval).into_iter().zip([" year", " mon", " day"]).filter(|(count, _)| *count != 0) {
        begin_field(count, out);
        write_integer(count.unsigned_abs(), out);
        out.extend_from_slice(unit.as_bytes());
        out.extend((count != 1).then_some(b's'));
    }
    if interval.micros != 0 || interval == Interval::default() {
        begin_field(interval.micros, out);
        write_time(interval.micros, out);
    }
}

/// `@ 1 year -2 days 3 hours 5.6 secs ago`, where `ago` takes the sign of the first field.
fn write_verbose(interval: Interval, out: &mut Vec<u8>) {
    let (counts, clock) = (counts(interval), Clock::from_micros(interval.micros));
    let sign = counts.into_iter().chain([interval.micros]).find(|count| *count != 0).map_or(0, i64::signum);
    out.push(b'@');
    for (count, unit) in counts.into_iter().zip([" year", " mon", " day", " hour", " min"]) {
        if count != 0 {
            out.push(b' ');
            write_integer(sign * count, out);
            out.extend_from_slice(unit.as_bytes());
            out.extend((sign * count != 1).then_some(b's'));
        }
    }
    if has_seconds(clock) {
        out.extend_from_slice(if interval.micros.signum() == sign { b" " } else { b" -" });
        write_integer(clock.second, out);
        write_fraction(clock.micros, out);
        out.extend_from_slice(if (clock.second, clock.micros) == (1, 0) { b" sec" } else { b" secs" });
    }
    out.extend_from_slice(match sign {
        0 => b" 0",
        -1 => b" ago",
        _ => b"",
    });
}

/// `1-2` or `-3 4:05:06`. What the standard cannot express has all three parts, each with a sign.
fn write_standard(Interval { months, days, micros }: Interval, out: &mut Vec<u8>) {
    let write_months = |out: &mut Vec<u8>| {
        write_integer(months.unsigned_abs() / 12, out);
        out.push(b'-');
        write_integer(months.unsigned_abs() % 12, out);
    };
    let sign = |is_negative| if is_negative { b'-' } else { b'+' };
    let has_day_or_time = days != 0 || micros != 0;
    if (months != 0 && has_day_or_time) || i64::from(days.signum()) * micros.signum() < 0 {
        out.push(sign(months < 0));
        write_months(out);
        out.extend([b' ', sign(days < 0)]);
        write_integer(days.unsigned_abs(), out);
        out.extend([b' ', sign(micros < 0)]);
    } else {
        out.extend((months < 0 || days < 0 || micros < 0).then_some(b'-'));
        if !has_day_or_time {
            return if months == 0 { out.push(b'0') } else { write_months(out) };
        }
        if days != 0 {
            write_integer(days.unsigned_abs(), out);
            out.push(b' ');
        }
    }
    let clock = Clock::from_micros(micros);
    write_integer(clock.hour, out);
    for count in [clock.minute, clock.second] {
        out.push(b':');
        write_padded(count, 2, out);
    }
    write_fraction(clock.micros, out);
}

/// `P1Y-2DT3H5.6S`
fn write_iso(interval: Interval, out: &mut Vec<u8>) {
    let (is_zero, clock) = (interval == Interval::default(), Clock::from_micros(interval.micros));
    out.push(b'P');
    for (count, unit) in counts(interval).into_iter().zip(*b"YMDHM") {
        out.extend((unit == b'H' && (interval.micros != 0 || is_zero)).then_some(b'T'));
        if count != 0 {
            write_integer(count, out);
            out.push(unit);
        }
    }
    if has_seconds(clock) || is_zero {
        out.extend((interval.micros < 0).then_some(b'-'));
        write_integer(clock.second, out);
        write_fraction(clock.micros, out);
        out.push(b'S');
    }
}
