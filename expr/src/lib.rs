//! Typed expressions, their vectorized evaluator, and the traits that functions implement.
//!
//! Invariants:
//! - An [`Expr`] is fully typed: every cast is explicit, and both sides of a comparison have the same representation.
//! - A kernel is one loop over flat vectors. Constants, dictionaries, NULLs and position lists are handled here.
//! - A protected row never raises: not an inactive row, a NULL's slot, or an untaken branch.

mod access;
mod aggregate;
mod catalog;
mod context;
mod eval;
mod expr;
mod function;
mod session;
mod table;
mod window;

pub use access::{AccessCatalog, Held, Secured, Tie};
pub use aggregate::{Accumulator, AggregateCall, AggregateFunction, Groups, InputOrder, SortKey};
pub use catalog::{Definition, SystemCatalog};
pub use context::Context;
pub use eval::{Evaluator, Predicate, evaluate_constant, not_distinct, true_rows};
pub use expr::{Column, ColumnId, CompareOp, Expr, ExprKind};
pub use function::{Coercion, FunctionKind, Functions, Kernel, ScalarFunction, Syntax, Volatility};
pub use session::{Connection, LockKey, LockMode, Session};
pub use table::{Generator, TableCall, TableFunction};
pub use window::{Before, Bound, Exclusion, Frame, Reads, Spans, WindowCall, WindowFunction, WindowKind, WindowRows};
