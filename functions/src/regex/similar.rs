//! `SIMILAR TO`, whose patterns are rewritten as regular expressions.

use tarn_macros::scalar;
use tarn_types::{Error, Result, SqlState};

use crate::text::escape_character;

/// `SIMILAR TO … ESCAPE`: rewrites a SQL pattern as a regular expression. What lies between two escaped double quotes
/// becomes its only group.
#[scalar(
    "similar_to_escape(text) -> text",
    "similar_to_escape(text, text) -> text",
    example("'5%' ~ similar_to_escape('[0-9]+!%', '!')", "t")
)]
pub fn similar_to_escape(pattern: &str, #[default("\\")] escape: &str, out: &mut String) -> Result<()> {
    let escape = escape_character(escape)?;
    let mut separators = ["){1,1}?(", "){1,1}(?:"].into_iter();
    // Within brackets: how deep, and the offset in `out` at which a `]` would be a member.
    let (mut depth, mut first_member) = (0, 0);
    let mut characters = pattern.chars();
    out.push_str("^(?:");
    while let Some(character) = characters.next() {
        match character {
            _ if Some(character) == escape => match characters.next() {
                Some('"') if depth == 0 => out.push_str(separators.next().ok_or_else(too_many_separators)?),
                Some(escaped) => out.extend(['\\', escaped]),
                None => {}
            },
            '\\' => out.push_str("\\\\"),
            '%' if depth == 0 => out.push_str(".*"),
            '_' if depth == 0 => out.push('.'),
            '(' if depth == 0 => out.push_str("(?:"),
            '.' | '^' | '$' if depth == 0 => out.extend(['\\', character]),
            _ => {
                match character {
                    '[' if depth == 0 => (depth, first_member) = (1, out.len() + 1),
                    '[' => depth += 1,
                    '^' if out.len() == first_member && out.ends_with('[') => first_member += 1,
                    ']' if depth > 0 && out.len() > first_member => depth -= 1,
                    _ => {}
                }
                out.push(character);
            }
        }
    }
    out.push_str(")$");
    Ok(())
}

fn too_many_separators() -> Error {
    let message = "SQL regular expression may not contain more than two escape-double-quote separators";
    Error::new(SqlState::INVALID_USE_OF_ESCAPE_CHARACTER, message)
}
