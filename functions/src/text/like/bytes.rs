//! LIKE on byte strings, which reads each byte as a character.

use tarn_macros::scalar;
use tarn_types::Result;

use super::Pattern;

fn widen(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

/// `LIKE`, in which `_` is any byte.
#[scalar("~~(bytea, bytea) -> bool", example("'ö'::bytea LIKE '__'", "t"))]
fn like(bytes: &[u8], pattern: &[u8]) -> Result<bool> {
    super::like(&widen(bytes), &Pattern::compile(&widen(pattern))?)
}

/// `NOT LIKE`, in which `_` is any byte.
#[scalar("!~~(bytea, bytea) -> bool", example("'ö'::bytea NOT LIKE '_'", "t"))]
fn not_like(bytes: &[u8], pattern: &[u8]) -> Result<bool> {
    Ok(!like(bytes, pattern)?)
}

/// `ESCAPE`, for a byte string.
#[scalar("like_escape(bytea, bytea) -> bytea", example("'%'::bytea LIKE '!%'::bytea ESCAPE '!'::bytea", "t"))]
fn like_escape(pattern: &[u8], escape: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let mut rewritten = String::new();
    super::like_escape(&widen(pattern), &widen(escape), &mut rewritten)?;
    out.extend(rewritten.chars().map(|character| character as u8));
    Ok(())
}
