//! Binary string functions.

mod encode;
mod hash;
mod parts;
