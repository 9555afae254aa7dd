//! From SQL text to a physical plan: parse, bind, optimize.
//!
//! Invariants:
//! - Only this crate knows sqlparser's AST.
//! - It does no I/O of its own and starts no thread. Tables and statistics arrive through [`Catalog`].
//! - Estimates only steer: every plan that they can lead to gives the same answer.

mod catalog;
pub mod logical;
pub mod physical;

pub use catalog::{Catalog, Identifier, Table, TableId};
