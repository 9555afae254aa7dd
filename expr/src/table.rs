//! Set-returning functions as the planner and engine see them.

use tarn_types::{Field, Flat, FlatBuilder, Result};

use crate::{Context, Expr};

/// One overload of a set-returning function. Each is a `static`, and is identified by its address.
pub struct TableFunction {
    pub name: &'static str,
    pub generator: fn(call: &TableCall, context: &Context) -> Result<Box<dyn Generator>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TableCall {
    pub function: &'static TableFunction,
    pub args: Vec<Expr>,
    /// The columns of its rows. The one column of a function that gives no name for it is named after the function.
    pub fields: Vec<Field>,
}

/// Gives the rows of one call at a time, a piece at a time, since there may be any number of them.
pub trait Generator: Send {
    /// Begins the call whose arguments are at `row`. They may be NULL.
    fn start(&mut self, args: &[Flat], row: usize) -> Result<()>;

    /// Appends up to `most` more rows to `columns`, and tells how many. Fewer than `most` means that there are no more.
    fn fill(&mut self, columns: &mut [FlatBuilder], most: usize) -> Result<usize>;
}
