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
mod path;
mod populate;
mod validity;
mod writer;

use tarn_types::{Error, SqlState};

pub use construct::pairs;
use document::Document;
pub use writer::{Flavor, MemberRules, Writer, write_json};

#[cold]
fn invalid(message: impl Into<String>) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
}
