//! Conversions between byte strings and text.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tarn_macros::scalar;
use tarn_types::text::{from_utf8, parse_escaped_bytes, parse_hex, write_hex};
use tarn_types::{Error, Result, SqlState};

use crate::text::write_bytes;

/// The bytes that make one line of 76 characters.
const BASE64_LINE: usize = 57;

enum Format {
    Base64,
    Escape,
    Hex,
}

impl Format {
    fn parse(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "base64" => Ok(Self::Base64),
            "escape" => Ok(Self::Escape),
            "hex" => Ok(Self::Hex),
            _ => Err(invalid(format!("unrecognized encoding: \"{name}\""))),
        }
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(SqlState::INVALID_PARAMETER_VALUE, message)
}

/// Writes bytes as `base64`, `escape` or `hex`.
#[scalar("encode(bytea, text) -> text", example("encode('tarn', 'base64')", "dGFybg=="))]
fn encode(bytes: &[u8], #[prepare(Format::parse)] format: &Format, out: &mut String) {
    match format {
        Format::Base64 => bytes.chunks(BASE64_LINE).for_each(|line| {
            STANDARD.encode_string(line, out);
            out.extend((line.len() == BASE64_LINE).then_some('\n'));
        }),
        Format::Escape => bytes.iter().for_each(|&byte| match byte {
            0 | 0x80.. => _ = write!(out, "\\{byte:03o}"),
            b'\\' => out.push_str("\\\\"),
            _ => out.push(byte.into()),
        }),
        Format::Hex => write_bytes(out, |out| write_hex(bytes, out)),
    }
}

/// Reads bytes that are written as `base64`, `escape` or `hex`.
#[scalar("decode(text, text) -> bytea", example("decode('/w==', 'base64')", "\\xff"))]
fn decode(text: &str, #[prepare(Format::parse)] format: &Format, out: &mut Vec<u8>) -> Result<()> {
    match format {
        Format::Base64 => return decode_base64(text, out),
        Format::Escape => *out = parse_escaped_bytes(text)?,
        Format::Hex => *out = parse_hex(text)?,
    }
    Ok(())
}

/// Unlike the library's decoder, takes white space and stray bits, and words its errors as PostgreSQL does.
fn decode_base64(text: &str, out: &mut Vec<u8>) -> Result<()> {
    let (mut group, mut filled, mut kept) = (0u32, 0, None);
    for symbol in text.chars().filter(|symbol| !" \t\n\r".contains(*symbol)) {
        let bits = match symbol {
            '=' if kept.is_none() && filled < 2 => {
                return Err(invalid("unexpected \"=\" while decoding base64 sequence"));
            }
            '=' => {
                kept.get_or_insert_with(|| filled - 1);
                0
            }
            _ => base64::alphabet::STANDARD
                .as_str()
                .find(symbol)
                .ok_or_else(|| invalid(format!("invalid symbol \"{symbol}\" found while decoding base64 sequence")))?,
        };
        (group, filled) = (group << 6 | bits as u32, (filled + 1) % 4);
        if filled == 0 {
            out.extend_from_slice(&group.to_be_bytes()[1..=kept.unwrap_or(3)]);
        }
    }
    if filled != 0 {
        return Err(invalid("invalid base64 end sequence")
            .hint("Input data is missing padding, is truncated, or is otherwise corrupted."));
    }
    Ok(())
}

enum Encoding {
    Utf8,
    Latin1,
}

impl Encoding {
    fn parse(name: &str) -> Result<Self> {
        const OTHERS: [&str; 12] =
            ["latin", "iso8859", "win", "euc", "koi8", "sjis", "shiftjis", "big5", "gb", "uhc", "johab", "mule"];
        match name.to_ascii_lowercase().replace(['-', '_'], "").as_str() {
            "utf8" | "unicode" | "sqlascii" => Ok(Self::Utf8),
            "latin1" | "iso88591" => Ok(Self::Latin1),
            other if OTHERS.iter().any(|family| other.starts_with(family)) => {
                Err(Error::unsupported(format_args!("encoding \"{name}\"")))
            }
            _ => Err(invalid(format!("invalid encoding name \"{name}\""))),
        }
    }
}

/// Reads text in the encoding `UTF8` or `LATIN1`.
#[scalar("convert_from(bytea, text) -> text", example("convert_from('\\xf6', 'LATIN1')", "ö"))]
fn convert_from(bytes: &[u8], #[prepare(Encoding::parse)] encoding: &Encoding, out: &mut String) -> Result<()> {
    match encoding {
        Encoding::Utf8 => out.push_str(from_utf8(bytes)?),
        Encoding::Latin1 => out.extend(bytes.iter().copied().map(char::from)),
    }
    from_utf8(out.as_bytes()).map(drop)
}

/// Counts the characters that the bytes stand for in an encoding.
#[scalar("length(bytea, text) -> int4", example("length('\\xc3b6', 'UTF8')", "1"))]
fn length(bytes: &[u8], #[prepare(Encoding::parse)] encoding: &Encoding) -> Result<i32> {
    let mut text = String::new();
    convert_from(bytes, encoding, &mut text).map(|()| text.chars().count() as i32)
}

/// Writes text in the encoding `UTF8` or `LATIN1`.
#[scalar("convert_to(text, text) -> bytea", example("convert_to('ö', 'UTF8')", "\\xc3b6"))]
fn convert_to(text: &str, #[prepare(Encoding::parse)] encoding: &Encoding, out: &mut Vec<u8>) -> Result<()> {
    if matches!(encoding, Encoding::Utf8) {
        out.extend_from_slice(text.as_bytes());
        return Ok(());
    }
    for character in text.chars() {
        out.push(character.try_into().map_err(|_| {
            let message = format!("character \"{character}\" has no equivalent in encoding \"LATIN1\"");
            Error::new(SqlState::UNTRANSLATABLE_CHARACTER, message)
        })?);
    }
    Ok(())
}

/// Converts text from one encoding to another.
#[scalar("convert(bytea, text, text) -> bytea", example("convert('\\xf6', 'LATIN1', 'UTF8')", "\\xc3b6"))]
fn convert(
    bytes: &[u8],
    #[prepare(Encoding::parse)] from: &Encoding,
    #[prepare(Encoding::parse)] to: &Encoding,
    out: &mut Vec<u8>,
) -> Result<()> {
    let mut text = String::new();
    convert_from(bytes, from, &mut text)?;
    convert_to(&text, to, out)
}
