//! Dates and times as text, in the ISO style.

use super::number::write_padded;
use crate::Zone;
use crate::datetime::{Civil, Clock, MICROS_PER_SECOND, is_finite_date, is_finite_timestamp, split_timestamp};

pub(super) fn write_date(date: i32, out: &mut Vec<u8>) {
    if !is_finite_date(date) {
        return write_infinity(date < 0, out);
    }
    write_dated(date, out, |_| {});
}

/// Appends a `timestamptz` if there is a zone, and a `timestamp` otherwise.
pub(super) fn write_timestamp(timestamp: i64, zone: Option<&Zone>, out: &mut Vec<u8>) {
    if !is_finite_timestamp(timestamp) {
        return write_infinity(timestamp < 0, out);
    }
    let offset = zone.map(|zone| zone.offset_at(timestamp));
    let (date, time) = split_timestamp(timestamp.saturating_add(i64::from(offset.unwrap_or(0)) * MICROS_PER_SECOND));
    write_dated(date, out, |out| {
        out.push(b' ');
        write_time(time, out);
        if let Some(offset) = offset {
            write_offset(offset, out);
        }
    });
}

/// Appends the date, then whatever `write_rest` does, then the era.
fn write_dated(date: i32, out: &mut Vec<u8>, write_rest: impl FnOnce(&mut Vec<u8>)) {
    let Civil { year, month, day } = Civil::from_days(date);
    write_padded(if year > 0 { year } else { 1 - year } as u32, 4, out);
    write_field(b'-', month, out);
    write_field(b'-', day, out);
    write_rest(out);
    if year <= 0 {
        out.extend_from_slice(b" BC");
    }
}

/// Appends the magnitude of `micros` as hours, minutes and seconds.
pub(super) fn write_time(micros: i64, out: &mut Vec<u8>) {
    let clock = Clock::from_micros(micros);
    write_padded(clock.hour, 2, out);
    write_field(b':', clock.minute, out);
    write_field(b':', clock.second, out);
    write_fraction(clock.micros, out);
}

#[inline]
pub(super) fn write_fraction(micros: u32, out: &mut Vec<u8>) {
    if micros != 0 {
        out.push(b'.');
        write_padded(micros, 6, out);
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

/// Appends an offset from UTC, with minutes and seconds only if it has them.
pub(crate) fn write_offset(offset: i32, out: &mut Vec<u8>) {
    let clock = Clock::from_micros(i64::from(offset) * MICROS_PER_SECOND);
    write_field(if offset < 0 { b'-' } else { b'+' }, clock.hour, out);
    if clock.minute != 0 || clock.second != 0 {
        write_field(b':', clock.minute, out);
    }
    if clock.second != 0 {
        write_field(b':', clock.second, out);
    }
}

#[inline]
fn write_field(separator: u8, value: u32, out: &mut Vec<u8>) {
    out.push(separator);
    write_padded(value, 2, out);
}

pub(super) fn write_infinity(negative: bool, out: &mut Vec<u8>) {
    out.extend_from_slice(if negative { b"-infinity" } else { b"infinity" });
}
