//! String functions and operators, in the C collation.

mod concat;
mod like;
mod search;
mod substring;
mod transform;

/// The byte offset of character number `chars`, or the length if there are not that many.
#[inline]
pub fn offset_of(text: &str, chars: usize, ascii: bool) -> usize {
    if ascii { chars.min(text.len()) } else { text.char_indices().nth(chars).map_or(text.len(), |(offset, _)| offset) }
}

#[inline]
fn char_count(text: &str, ascii: bool) -> usize {
    if ascii { text.len() } else { text.chars().count() }
}

/// Lends a string's buffer to a writer of text forms, which appends UTF-8 as bytes.
pub fn write_bytes(out: &mut String, write: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = std::mem::take(out).into_bytes();
    write(&mut bytes);
    *out = String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
}
