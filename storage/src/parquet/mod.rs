//! Parquet bytes to vectors, through the parquet crate.
//!
//! Nothing here does I/O. Every failure names the file, even one that the crate reports by panicking.

mod column;
mod conversion;
mod dremio;
mod footer;
mod json;
mod nested;
mod scalars;
mod schema;
mod shredding;
mod surrogate;
mod thrift;
mod variant;

use tarn_types::{Error, Result, SqlState};
use url::Url;

pub(crate) use column::ColumnDecoder;
pub(crate) use conversion::Conversion;
pub(crate) use footer::Footer;
pub(crate) use schema::{TYPES_KEY, describe_types};
pub(crate) use surrogate::{is_textual, stands_in};

use crate::store::{guard, show};

/// Why a file could not be decoded, before the file's name is added.
type Fault = Box<dyn std::error::Error + Send + Sync>;

fn corrupt(file: &Url, cause: &str) -> Error {
    let cause = cause.trim_start_matches("Parquet argument error: ").trim_start_matches("Parquet error: ");
    Error::new(SqlState::DATA_CORRUPTED, format!("corrupt Parquet file \"{}\": {cause}", show(file)))
}

fn decoding<T>(file: &Url, decode: impl FnOnce() -> Result<T, Fault>) -> Result<T> {
    let explain = |fault: Fault| match fault.downcast_ref::<Error>() {
        Some(error) => Error::new(error.state, format!("cannot read file \"{}\": {}", show(file), error.message)),
        None => corrupt(file, &fault.to_string()),
    };
    guard(|| decode().map_err(explain), |panic| corrupt(file, panic))
}
