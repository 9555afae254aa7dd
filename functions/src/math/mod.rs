//! Mathematical functions and operators.

mod bucket;
mod decimal;
mod digits;
mod factors;
mod float;
mod integer;
mod lanes;
mod numeric;
mod random;
mod trigonometry;

use tarn_expr::{Context, Expr, Kernel};
use tarn_macros::kernel;
use tarn_types::{Error, Result, SqlState};

pub use decimal::{drop_digits, half_away_from_zero, store, too_many_digits};
pub use digits::{Digits, decimal_literal, integer_range, power_of_ten};
pub use float::{Float, float_overflow, in_range};
pub use integer::{Integer, as_i64};
pub use lanes::{Lane, narrowed, widened};

#[cold]
pub fn out_of_range(ty: impl std::fmt::Display) -> Error {
    Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, format!("{ty} out of range"))
}

/// Gives the number unchanged.
#[kernel(
    "+(int2) -> int2", "+(int4) -> int4", "+(int8) -> int8",
    "+(float4) -> float4", "+(float8) -> float8", "+(numeric) -> numeric",
    specialize = operand, example("+(1.5 * 2)", "3.0")
)]
fn plus(call: &Expr, context: &Context) -> Result<Box<dyn Kernel>> {
    (crate::cast::RELABEL.kernel)(call, context)
}

fn operand(call: &Expr, _: &Context) -> Result<Option<Expr>> {
    Ok(Some(call.args[0].clone()))
}
