//! Every SQL function, operator and cast, and PostgreSQL's rules for choosing among them.
//!
//! A function is one declaration, in the file of its family: see [`tarn_macros`]. It registers itself.
//!
//! Invariants:
//! - `numeric` is one type to overload resolution. A function sees it as [`tarn_types::Type::Numeric`], unless it
//!   specializes on [`tarn_types::Type::Decimal`], which it may do only if it knows PostgreSQL's scale for the result.
//! - No kernel panics on any bit pattern of a fixed-width slot, since it may be given the slots of NULLs.

#![allow(unexpected_cfgs, reason = "`inventory::submit!` names a target that older compilers do not know")]

mod aggregate;
mod array;
mod attempt;
mod bytea;
mod cast;
mod catalog;
mod conditional;
mod datetime;
mod declare;
mod format;
mod json;
mod math;
mod record;
mod reference;
mod regex;
mod resolve;
mod series;
mod session;
mod syntax;
mod system;
mod text;
mod uuid;
mod window;

pub use catalog::{Routine, RoutineKind, acl_item, operators, routines};
pub use json::write_json;
pub use reference::{examples, reference};
pub use resolve::{casts, is_comparable};
pub use text::quote_ident;

/// All the functions.
pub fn registry() -> &'static dyn tarn_expr::Functions {
    resolve::Registry::get()
}
