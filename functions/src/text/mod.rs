//! String functions and operators, in the C collation.

mod concat;
mod hash;
mod like;
mod quote;
mod search;
mod substring;
mod transform;
mod unicode;

use tarn_types::{Error, Result, SqlState};

pub use like::escape_character;
pub use quote::{quote_ident, quote_literal};
pub use substring::{negative_length, overlay_end};

/// Refuses to make a string that is longer than PostgreSQL allows.
pub fn check_length(bytes: usize) -> Result<()> {
    const MAX_BYTES: usize = (1 << 30) - 5;
    if bytes > MAX_BYTES {
        Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "requested length too large"))
    } else {
        Ok(())
    }
}

/// The byte offset of character number `chars`, or the length if there are not that many.
#[inline]
pub fn offset_of(text: &str, chars: usize, ascii: bool) -> usize {
    if ascii { chars.min(text.len()) } else { text.char_indices().nth(chars).map_or(text.len(), |(offset, _)| offset) }
}

#[inline]
pub fn char_count(text: &str, ascii: bool) -> usize {
    if ascii { text.len() } else { text.chars().count() }
}

/// Lends a string's buffer to a writer of text forms, which appends UTF-8 as bytes.
pub fn write_bytes(out: &mut String, write: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = std::mem::take(out).into_bytes();
    write(&mut bytes);
    *out = String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
}
