//! Integers in other bases. A negative one is written in two's complement.

use std::fmt::{Binary, LowerHex, Octal, Write};

use tarn_macros::scalar;

/// Writes an integer in base 2.
#[scalar("to_bin(int4) -> text", "to_bin(int8) -> text", example("to_bin(10)", "1010"))]
fn to_bin(value: impl Binary, out: &mut String) {
    _ = write!(out, "{value:b}");
}

/// Writes an integer in base 8.
#[scalar("to_oct(int4) -> text", "to_oct(int8) -> text", example("to_oct(10)", "12"))]
fn to_oct(value: impl Octal, out: &mut String) {
    _ = write!(out, "{value:o}");
}

/// Writes an integer in base 16.
#[scalar("to_hex(int4) -> text", "to_hex(int8) -> text", example("to_hex(-2)", "fffffffe"))]
fn to_hex(value: impl LowerHex, out: &mut String) {
    _ = write!(out, "{value:x}");
}
