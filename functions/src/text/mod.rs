//! String functions and operators, in the C collation.

mod concat;
mod hash;
mod like;
mod quote;
mod search;
mod substring;
mod transform;
mod unicode;

pub use like::escape_character;
pub use quote::{quote_ident, quote_literal};
pub use substring::{negative_length, overlay_end};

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
pub fn write_bytes<T>(out: &mut String, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    let mut bytes = std::mem::take(out).into_bytes();
    let outcome = write(&mut bytes);
    *out = String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    outcome
}
