//! Casts. Those between base types are declared. Those that depend on modifiers, or go through text, are chosen in
//! `resolve`.

mod datetime;
mod decimal;
mod json;
mod nested;
mod number;
mod string;
mod system;

use tarn_expr::{Context, Expr, Kernel, ScalarFunction, Syntax};
use tarn_macros::kernel;
use tarn_types::Result;

use crate::declare::{MakeKernel, boxed, specialized};
pub use datetime::widen_for_comparison;
pub use decimal::{
    DECIMAL_TO_NUMERIC, FIT_NUMERIC, NUMERIC_TO_DECIMAL, RESCALE_SATURATING, numeric_as_decimal, rescale,
};
pub use nested::nested;
pub use string::{fit_length, from_text, parse, to_text};
pub use system::{TO_ALIAS, by_family};

const fn cast_function(can_fail: bool, kernel: MakeKernel) -> ScalarFunction {
    specialized("cast", Syntax::Cast, can_fail, kernel)
}

/// Changes the type and keeps the vector.
pub static RELABEL: ScalarFunction = cast_function(false, relabel);

#[kernel(
    "cast(int2) -> int4",
    "cast(float4) -> float8",
    "cast(text) -> varchar",
    "cast(text) -> bpchar",
    "cast(varchar) -> text",
    "cast(varchar) -> bpchar",
    implicit
)]
fn relabel(_: &Expr, _: &Context) -> Result<Box<dyn Kernel>> {
    boxed(|args, _| Ok(args[0].clone()))
}
