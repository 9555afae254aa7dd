//! The binary form of each type, as PostgreSQL's wire protocol and `COPY` carry it.

mod input;
mod output;

pub use input::parse;
pub use output::{write, write_value};

use crate::datetime::MICROS_PER_DAY;

/// On the wire, dates and timestamps count from 2000-01-01.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * MICROS_PER_DAY;

/// The byte before the text of a `jsonb`.
const JSONB_VERSION: u8 = 1;

/// The length that stands for a NULL element or field.
const NULL_LENGTH: i32 = -1;
