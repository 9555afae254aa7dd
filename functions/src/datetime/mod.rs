//! Date and time functions and operators.

mod arithmetic;
mod construct;
mod extract;
mod field;
mod precision;
mod span;
mod truncate;
mod zoned_time;

pub use construct::clock_timestamp;
