//! Functions that make and read UUIDs.

use std::sync::atomic::{AtomicI64, Ordering};

use tarn_expr::Context;
use tarn_macros::scalar;
use tarn_types::datetime::{self, Interval};
use tarn_types::{Error, Result, SqlState};
use uuid::{Builder, Uuid, Variant, Version};

use crate::datetime::clock_timestamp;

/// The steps of 100 ns from the start of the Gregorian calendar to 1970.
const GREGORIAN_TICKS: i64 = 122_192_928_000_000_000;

/// Makes a random UUID.
#[scalar("gen_random_uuid() -> uuid", "uuidv4() -> uuid", volatile, example("uuidv4() = uuidv4()", "f"))]
fn uuidv4(out: &mut Vec<u8>) {
    out.extend_from_slice(Uuid::new_v4().as_bytes());
}

/// Makes a UUID that begins with the time, shifted by an interval if one is given. Those of one server ascend.
#[scalar("uuidv7() -> uuid", "uuidv7(interval) -> uuid", volatile, example("uuidv7('-1 day') < uuidv7()", "t"))]
fn uuidv7(#[default(Interval::default())] shift: Interval, context: &Context, out: &mut Vec<u8>) -> Result<()> {
    static LAST: AtomicI64 = AtomicI64::new(0);
    // Twelve bits hold the fraction of a millisecond, so there are about four steps to a microsecond.
    LAST.fetch_max(clock_timestamp() * 4, Ordering::Relaxed);
    let now = LAST.fetch_add(1, Ordering::Relaxed);
    let micros = datetime::add_interval_in(now / 4, shift, &context.time_zone)?;
    let millis = u64::try_from(micros).ok().map(|micros| micros / 1000).filter(|millis| millis >> 48 == 0);
    let millis = millis.ok_or_else(|| Error::new(SqlState::DATETIME_FIELD_OVERFLOW, "timestamp out of range"))?;
    let mut bytes = Uuid::new_v4().into_bytes();
    bytes[..8].copy_from_slice(&(millis << 16 | (micros % 1000 * 4 + now % 4) as u64).to_be_bytes());
    out.extend_from_slice(Builder::from_bytes(bytes).with_version(Version::SortRand).as_uuid().as_bytes());
    Ok(())
}

fn standard(bytes: &[u8]) -> Option<Uuid> {
    Uuid::from_slice(bytes).ok().filter(|uuid| uuid.get_variant() == Variant::RFC4122)
}

/// Gives the version of a UUID of the standard variant.
#[scalar("uuid_extract_version(uuid) -> int2", example("uuid_extract_version(uuidv4())", "4"))]
fn uuid_extract_version(bytes: &[u8]) -> Option<i16> {
    standard(bytes).map(|uuid| uuid.get_version_num() as i16)
}

/// Gives the time in a UUID of version 1 or 7.
#[scalar(
    "uuid_extract_timestamp(uuid) -> timestamptz",
    example("uuid_extract_timestamp('018f85e4-5a00-7000-8000-000000000000')", "2024-05-17 09:31:26.08+00")
)]
fn uuid_extract_timestamp(bytes: &[u8]) -> Option<i64> {
    let uuid = standard(bytes)?;
    let (low, middle, high, _) = uuid.as_fields();
    let (low, middle, high) = (i64::from(low), i64::from(middle), i64::from(high & 0xfff));
    match uuid.get_version_num() {
        1 => Some((high << 48 | middle << 32 | low) / 10 - GREGORIAN_TICKS / 10),
        7 => Some((low << 16 | middle) * 1000),
        _ => None,
    }
}
