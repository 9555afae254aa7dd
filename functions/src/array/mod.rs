//! Array functions and operators.

mod construct;
mod rearrange;
mod search;
mod shape;
mod strings;
mod subscript;

use tarn_expr::{Context, Expr};
use tarn_types::array::{Array, Dimension};
use tarn_types::{Error, Result, SqlState, Type};

use crate::resolve::is_comparable;
pub use construct::stack;

#[cold]
pub fn subscript_error(message: impl Into<String>) -> Error {
    Error::new(SqlState::ARRAY_SUBSCRIPT_ERROR, message)
}

#[cold]
pub fn null_error(message: impl Into<String>) -> Error {
    Error::new(SqlState::NULL_VALUE_NOT_ALLOWED, message)
}

/// The dimension of an array that may have only one. An empty array gets one from 1.
fn sole_dimension(array: Array, refusal: impl FnOnce() -> Error) -> Result<Dimension> {
    if array.dimensions().len() > 1 { Err(refusal()) } else { Ok(array.outermost().unwrap_or(Dimension::new(0))) }
}

/// Refuses a call that would have to compare values which cannot be.
fn needs_equality(call: &Expr, _: &Context) -> Result<Option<Expr>> {
    match &call.args[0].ty {
        ty if is_comparable(ty) => Ok(None),
        ty => {
            let element = if let Type::Array(element) = ty { element } else { ty };
            let message = format!("could not identify an equality operator for type {element}");
            Err(Error::new(SqlState::UNDEFINED_FUNCTION, message))
        }
    }
}
