//! Date and time functions and operators.

mod arithmetic;
mod construct;
mod extract;
mod field;
mod precision;
mod span;
mod truncate;

pub use construct::clock_timestamp;
