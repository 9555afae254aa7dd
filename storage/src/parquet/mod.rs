//! Parquet bytes to vectors, through the parquet crate.
//!
//! Nothing here does I/O. Every failure names the file, even one that the crate reports by panicking.

mod column;
mod conversion;
mod footer;
mod nested;
mod scalars;
mod variant;

use tarn_types::{Error, Result, SqlState};
use url::Url;

pub(crate) use column::ColumnDecoder;
pub(crate) use conversion::Conversion;
pub(crate) use footer::Footer;

use crate::store::{guard, show};

/// Why a file could not be decoded, before the file's name is added.
type Fault = Box<dyn std::error::Error + Send + Sync>;

fn corrupt(file: &Url, cause: &str) -> Error {
    let cause = cause.trim_start_matches("Parquet argument error: ").trim_start_matches("Parquet error: ");
    Error::new(SqlState::DATA_CORRUPTED, format!("corrupt Parquet file \"{}\": {cause}", show(file)))
}

fn decoding<T>(file: &Url, decode: impl FnOnce() -> Result<T, Fault>) -> Result<T> {
    guard(|| decode().map_err(|fault| corrupt(file, &fault.to_string())), |panic| corrupt(file, panic))
}
