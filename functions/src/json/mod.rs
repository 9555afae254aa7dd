//! Functions on `json`, which keeps its text, and on `jsonb`, which is also how a table's structs and maps are read.
//!
//! What the two have in common is written once, for any [`Document`].

mod construct;
mod contain;
mod document;
mod edit;
mod expand;
mod extract;
mod format;
mod from_text;
mod populate;
mod validity;
mod writer;

use tarn_expr::{Context, Expr};
use tarn_macros::kernel;
use tarn_types::{Error, Result, SqlState};

pub use construct::pairs;
use document::Document;
pub use writer::{Flavor, MemberRules, Writer};

#[cold]
fn invalid(message: impl Into<String>) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
}

/// Not supported: the SQL/JSON path language.
#[kernel(
    "@?(jsonb, any) -> bool", "@@(jsonb, any) -> bool",
    "jsonb_path_exists(variadic any) -> bool", "jsonb_path_exists_tz(variadic any) -> bool",
    "jsonb_path_match(variadic any) -> bool", "jsonb_path_match_tz(variadic any) -> bool",
    "jsonb_path_query(variadic any) -> jsonb", "jsonb_path_query_tz(variadic any) -> jsonb",
    "jsonb_path_query_array(variadic any) -> jsonb", "jsonb_path_query_array_tz(variadic any) -> jsonb",
    "jsonb_path_query_first(variadic any) -> jsonb", "jsonb_path_query_first_tz(variadic any) -> jsonb",
    "json_exists(variadic any) -> bool", "json_query(variadic any) -> jsonb", "json_value(variadic any) -> text",
    specialize = jsonpath
)]
fn jsonpath<T>(_: &Expr, _: &Context) -> Result<T> {
    Err(Error::unsupported("jsonpath").hint("Use the operators ->, ->>, #> and @>, or jsonb_array_elements."))
}
