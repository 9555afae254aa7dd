//! Functions that rewrite a string.

use tarn_macros::scalar;
use tarn_types::{Error, Result, SqlState};

/// The longest string that a function may make, as in PostgreSQL.
const MAX_BYTES: usize = (1 << 30) - 1;

/// Converts ASCII letters to upper case.
#[scalar("upper(text) -> text", example("upper('Tarn')", "TARN"))]
fn upper(text: &str, out: &mut String) {
    out.push_str(text);
    out.make_ascii_uppercase();
}

/// Converts ASCII letters to lower case.
#[scalar("lower(text) -> text", example("lower('Tarn')", "tarn"))]
fn lower(text: &str, out: &mut String) {
    out.push_str(text);
    out.make_ascii_lowercase();
}

/// Replaces each occurrence of the second string in the first with the third.
#[scalar("replace(text, text, text) -> text", example("replace('banana', 'an', 'o')", "booa"))]
fn replace(text: &str, from: &str, to: &str, out: &mut String) -> Result<()> {
    let mut copied = 0;
    for (offset, _) in text.match_indices(from).take_while(|_| !from.is_empty()) {
        if out.len() + to.len() > MAX_BYTES {
            return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "string is too long"));
        }
        out.extend([&text[copied..offset], to]);
        copied = offset + from.len();
    }
    out.push_str(&text[copied..]);
    Ok(())
}
