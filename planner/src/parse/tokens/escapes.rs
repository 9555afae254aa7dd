//! The escapes of `E'…'`, `U&'…'` and `U&"…"`.

use tarn_types::{Error, Result, SqlState};

fn invalid(message: &str) -> Error {
    Error::new(SqlState::SYNTAX_ERROR, message)
}

/// Text in which a character may arrive as a pair of UTF-16 surrogates.
#[derive(Default)]
struct Decoded {
    bytes: Vec<u8>,
    high_surrogate: Option<u32>,
}

impl Decoded {
    fn check_paired(&self) -> Result<()> {
        if self.high_surrogate.is_some() { Err(invalid("invalid Unicode surrogate pair")) } else { Ok(()) }
    }

    fn push_byte(&mut self, byte: u8) -> Result<()> {
        self.bytes.push(byte);
        self.check_paired()
    }

    fn push_code(&mut self, code: u32) -> Result<()> {
        let code = match (self.high_surrogate.take(), code) {
            (Some(high), 0xDC00..=0xDFFF) => 0x10000 + ((high - 0xD800) << 10) + (code - 0xDC00),
            (Some(_), _) | (None, 0xDC00..=0xDFFF) => return Err(invalid("invalid Unicode surrogate pair")),
            (None, 0xD800..=0xDBFF) => {
                self.high_surrogate = Some(code);
                return Ok(());
            }
            (None, _) => code,
        };
        let character =
            char::from_u32(code).filter(|_| code != 0).ok_or_else(|| invalid("invalid Unicode escape value"));
        self.bytes.extend(character?.encode_utf8(&mut [0; 4]).bytes());
        Ok(())
    }

    fn finish(self) -> Result<String> {
        self.check_paired()?;
        let text = String::from_utf8(self.bytes).ok().filter(|text| !text.contains('\0'));
        text.ok_or_else(|| {
            Error::new(SqlState::CHARACTER_NOT_IN_REPERTOIRE, "invalid byte sequence for encoding \"UTF8\"")
        })
    }
}

/// Takes a number of `least` to `most` digits from the front of `rest`.
fn number(rest: &mut &[u8], radix: u32, least: usize, most: usize) -> Option<u32> {
    let digits = rest.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
    let (count, value) = digits.fold((0, 0), |(count, value), digit| (count + 1, value * radix + digit));
    (count >= least).then(|| rest.split_off(..count)).map(|_| value)
}

/// Decodes what stands between the quotes of the parts of an `E` string.
pub(super) fn backslashes<'a>(mut parts: impl Iterator<Item = &'a str>) -> Result<String> {
    let mut decoded = Decoded::default();
    parts.try_for_each(|part| decode_part(part.as_bytes(), &mut decoded))?;
    decoded.finish()
}

fn decode_part(mut rest: &[u8], decoded: &mut Decoded) -> Result<()> {
    while let Some(&byte) = rest.split_off_first() {
        let byte = match byte {
            b'\'' => rest.split_off_first().map_or(byte, |_| byte),
            b'\\' if let Some(octal) = number(&mut rest, 8, 1, 3) => octal as u8,
            b'\\' => match rest.split_off_first().copied().unwrap_or(byte) {
                b'b' => 0x08,
                b'f' => 0x0C,
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                b'v' => 0x0B,
                b'x' => number(&mut rest, 16, 1, 2).map_or(b'x', |value| value as u8),
                letter @ (b'u' | b'U') => {
                    let digits = if letter == b'u' { 4 } else { 8 };
                    let malformed = || Error::new(SqlState::INVALID_ESCAPE_SEQUENCE, "invalid Unicode escape");
                    decoded.push_code(number(&mut rest, 16, digits, digits).ok_or_else(malformed)?)?;
                    continue;
                }
                other => other,
            },
            _ => byte,
        };
        decoded.push_byte(byte)?;
    }
    Ok(())
}

/// Decodes a `U&` string or identifier, given the string after its UESCAPE.
pub(super) fn unicode(text: &str, escape: &str) -> Result<String> {
    let escape = match *escape.as_bytes() {
        [byte] if !byte.is_ascii_hexdigit() && !byte.is_ascii_whitespace() && !b"+'\"".contains(&byte) => byte,
        _ => return Err(invalid("invalid Unicode escape character")),
    };
    let (mut rest, mut decoded) = (text.as_bytes(), Decoded::default());
    while let Some(&byte) = rest.split_off_first() {
        let mut eat = |expected| rest.first() == Some(&expected) && rest.split_off_first().is_some();
        if byte != escape || eat(escape) {
            decoded.push_byte(byte)?;
        } else {
            let digits = if eat(b'+') { 6 } else { 4 };
            decoded
                .push_code(number(&mut rest, 16, digits, digits).ok_or_else(|| invalid("invalid Unicode escape"))?)?;
        }
    }
    decoded.finish()
}
