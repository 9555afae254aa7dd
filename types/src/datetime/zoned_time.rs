//! A time of day with an offset from UTC.

use super::{MICROS_PER_DAY, MICROS_PER_SECOND};

/// The low bits of the packed form, which hold the offset.
const OFFSET_BITS: u32 = 21;
const OFFSET_BIAS: i64 = 1 << (OFFSET_BITS - 1);

/// A `time with time zone`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ZonedTime {
    /// Microseconds since midnight.
    pub time: i64,
    /// Seconds east of UTC, at most [`Self::MAX_OFFSET`] either way.
    pub offset: i32,
}

impl ZonedTime {
    /// A week, which no zone exceeds.
    pub const MAX_OFFSET: i32 = 7 * 86_400;

    /// The form that vectors store. Its order is SQL's: by the time in UTC, and then from east to west.
    #[inline]
    pub fn pack(self) -> i64 {
        (self.utc() << OFFSET_BITS) | (OFFSET_BIAS - i64::from(self.offset))
    }

    #[inline]
    pub fn unpack(packed: i64) -> Self {
        let offset = OFFSET_BIAS - (packed & ((1 << OFFSET_BITS) - 1));
        Self { time: (packed >> OFFSET_BITS) + offset * MICROS_PER_SECOND, offset: offset as i32 }
    }

    /// The time in UTC, which may lie in the day before or after.
    pub fn utc(self) -> i64 {
        self.time - i64::from(self.offset) * MICROS_PER_SECOND
    }

    /// The same instant on a clock with another offset.
    pub fn at_offset(self, offset: i32) -> Self {
        Self { time: (self.utc() + i64::from(offset) * MICROS_PER_SECOND).rem_euclid(MICROS_PER_DAY), offset }
    }
}
