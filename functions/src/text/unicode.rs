//! Code points and normal forms.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicode, HirKind};
use tarn_macros::scalar;
use tarn_types::{Error, Result, SqlState};
use unicode_normalization::UnicodeNormalization;

/// Gives the code point of the first character, or 0 if there is none.
#[scalar("ascii(text) -> int4", example("ascii('ö')", "246"))]
fn ascii(text: &str) -> i32 {
    text.chars().next().map_or(0, |first| first as i32)
}

/// Gives the character with a code point.
#[scalar("chr(int4) -> text", example("chr(246)", "ö"))]
fn chr(code: i32, out: &mut String) -> Result<()> {
    let refuse = |message| Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, message);
    let problem = if code > char::MAX as i32 { "too large" } else { "not valid" };
    out.push(match code {
        ..0 => return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, "character number must be positive")),
        0 => return Err(refuse("null character not permitted".to_owned())),
        _ => char::from_u32(code as u32)
            .ok_or_else(|| refuse(format!("requested character {problem} for encoding: {code}")))?,
    });
    Ok(())
}

/// Replaces the escapes `\XXXX`, `\+XXXXXX`, `\uXXXX` and `\UXXXXXXXX` with their characters.
#[scalar("unistr(text) -> text", example("unistr('gr\\00F6\\u00DFe')", "größe"))]
fn unistr(mut text: &str, out: &mut String) -> Result<()> {
    let unpaired = || Error::new(SqlState::SYNTAX_ERROR, "invalid Unicode surrogate pair");
    while let Some((before, escaped)) = text.split_once('\\') {
        out.push_str(before);
        let mut code;
        (code, text) = read_escape(escaped)?;
        if (0xd800..0xdc00).contains(&code) {
            let low;
            (low, text) = read_escape(text.strip_prefix('\\').ok_or_else(unpaired)?)?;
            let low = low.checked_sub(0xdc00).filter(|&bits| bits < 0x400).ok_or_else(unpaired)?;
            code = 0x10000 + ((code - 0xd800) << 10) + low;
        }
        out.push(char::from_u32(code).ok_or_else(unpaired)?);
    }
    out.push_str(text);
    Ok(())
}

/// Splits what follows a backslash into a code point and the rest.
fn read_escape(text: &str) -> Result<(u32, &str)> {
    let (start, end) = match text.as_bytes().first() {
        Some(b'\\') => return Ok(('\\'.into(), &text[1..])),
        Some(b'u') => (1, 5),
        Some(b'+') => (1, 7),
        Some(b'U') => (1, 9),
        _ => (0, 4),
    };
    let digits = text.get(start..end).filter(|digits| !digits.starts_with('+'));
    match digits.and_then(|digits| u32::from_str_radix(digits, 16).ok()) {
        Some(code @ 1..=0x10_ffff) => Ok((code, &text[end..])),
        Some(code) => {
            Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("invalid Unicode code point: {code:04X}")))
        }
        None => Err(Error::new(SqlState::SYNTAX_ERROR, "invalid Unicode escape")
            .hint("Unicode escapes must be \\XXXX, \\+XXXXXX, \\uXXXX, or \\UXXXXXXXX.")),
    }
}

/// Converts to the normal form `NFC`, `NFD`, `NFKC` or `NFKD`.
#[scalar("normalize(text) -> text", "normalize(text, text) -> text", example("length(\"normalize\"('ö', 'NFD'))", "2"))]
fn normalize(text: &str, #[default("NFC")] form: &str, out: &mut String) -> Result<()> {
    match ["NFC", "NFD", "NFKC", "NFKD"].iter().position(|name| name.eq_ignore_ascii_case(form)) {
        Some(0) => out.extend(text.nfc()),
        Some(1) => out.extend(text.nfd()),
        Some(2) => out.extend(text.nfkc()),
        Some(_) => out.extend(text.nfkd()),
        None => {
            return Err(Error::new(SqlState::INVALID_PARAMETER_VALUE, format!("invalid normalization form: {form}")));
        }
    }
    Ok(())
}

/// `IS NORMALIZED`: tests whether the string is in a normal form.
#[scalar("is_normalized(text) -> bool", "is_normalized(text, text) -> bool", example("is_normalized('ö', 'NFD')", "f"))]
fn is_normalized(text: &str, #[default("NFC")] form: &str) -> Result<bool> {
    let mut normal = String::new();
    normalize(text, form, &mut normal).map(|()| normal == text)
}

/// Gives the version of Unicode by which `unicode_assigned` goes.
#[scalar("unicode_version() -> text", example("unicode_version()", "16.0"))]
fn unicode_version() -> &'static str {
    "16.0"
}

/// Tests whether Unicode has assigned every character of the string.
#[scalar("unicode_assigned(text) -> bool", example("unicode_assigned('a' || chr(888))", "f"))]
fn unicode_assigned(text: &str) -> bool {
    static UNASSIGNED: LazyLock<ClassUnicode> =
        LazyLock::new(|| match regex_syntax::parse(r"\p{Unassigned}").map(|class| class.into_kind()) {
            Ok(HirKind::Class(Class::Unicode(class))) => class,
            other => unreachable!("a general category is a class, not {other:?}"),
        });
    let ranges = UNASSIGNED.ranges();
    text.chars()
        .all(|it| ranges.get(ranges.partition_point(|range| range.end() < it)).is_none_or(|next| next.start() > it))
}
