//! From SQL text to a physical plan: parse, bind, optimize.
//!
//! Invariants:
//! - Only this crate knows sqlparser's AST.
//! - It does no I/O of its own and starts no thread. Tables and statistics arrive through [`Catalog`].
//! - Estimates only steer: every plan that they can lead to gives the same answer.

pub mod access;
mod bind;
mod catalog;
mod computed;
pub mod copy;
pub mod cursor;
pub mod ddl;
pub mod dml;
mod explain;
pub mod load;
pub mod logical;
mod optimize;
mod origin;
mod parse;
pub mod physical;
mod statement;
pub mod warehouse;

pub use bind::{Description, bind, bind_argument, describe, type_identity};
pub use catalog::{Catalog, Content, Environment, Identifier, Lookup, Relation, Table, TableId, Usage};
pub use computed::{Computed, Demand, RowCount, Source};
pub use explain::{Advice, ExplainOptions, Explained, Outline, explain, profile, size_text};
pub use optimize::{FIRST_LOOK, Optimized, optimize, pass_names};
pub use origin::Origin;
pub use parse::{STACK_SIZE, file_options, parse, parse_script};
pub use statement::{Execute, Isolation, QueryText, Statement, TransactionModes};
