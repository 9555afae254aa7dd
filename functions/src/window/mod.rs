//! Window functions. Every aggregate can be called with OVER too.

mod rank;
mod value;
