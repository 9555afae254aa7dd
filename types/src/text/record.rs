//! Records as text.

use super::{Setting, parse_in, quote_from, trim, write_value};
use crate::{Error, Field, Result, SqlState, Value, Zone, record};

pub(super) fn parse(fields: &[Field], text: &str, setting: Setting) -> Result<Value> {
    let malformed = |detail: &str| {
        Error::new(SqlState::INVALID_TEXT_REPRESENTATION, format!("malformed record literal: \"{text}\""))
            .detail(detail)
    };
    let mut rest = trim(text).strip_prefix('(').ok_or_else(|| malformed("Missing left parenthesis."))?;
    let mut values = Vec::with_capacity(fields.len());
    for field in fields {
        if !values.is_empty() {
            rest = rest.strip_prefix(',').ok_or_else(|| malformed("Too few columns."))?;
        }
        let (content, after) = split_field(rest).ok_or_else(|| malformed("Unexpected end of input."))?;
        values.push(if after.len() == rest.len() { Value::Null } else { parse_in(&field.ty, &content, setting)? });
        rest = after;
    }
    match rest.strip_prefix(')') {
        Some("") => Ok(record::build(&values)),
        Some(_) => Err(malformed("Junk after right parenthesis.")),
        None => Err(malformed("Too many columns.")),
    }
}

/// The unquoted content of the first field, and the text from the delimiter that ends it.
fn split_field(text: &str) -> Option<(String, &str)> {
    let (mut chars, mut content, mut quoted) = (text.chars(), String::new(), false);
    loop {
        let rest = chars.as_str();
        match chars.next()? {
            ',' | ')' if !quoted => return Some((content, rest)),
            '\\' => content.push(chars.next()?),
            '"' if quoted && rest.starts_with("\"\"") => content.push(chars.next()?),
            '"' => quoted = !quoted,
            c => content.push(c),
        }
    }
}

pub(super) fn write(fields: &[Field], bytes: &[u8], zone: &Zone, out: &mut Vec<u8>) {
    out.push(b'(');
    for (index, (field, value)) in fields.iter().zip(record::fields(bytes)).enumerate() {
        out.extend((index > 0).then_some(b','));
        if !value.is_null() {
            let start = out.len();
            write_value(&field.ty, value, zone, out);
            quote_from(start, false, *b"()", |byte| byte, out);
        }
    }
    out.push(b')');
}
