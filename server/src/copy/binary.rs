//! Cuts the binary format into rows. A row is a count, and then each value after its length.

use tarn_types::Result;

use super::{Cut, bad_format};

/// The signature, no flags, and no extension.
pub const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
pub const TRAILER: &[u8] = b"\xff\xff";
const SIGNATURE_BYTES: usize = 11;
const NULL_LENGTH: i32 = -1;

fn word(data: &[u8], at: usize) -> Option<i32> {
    data.get(at..)?.first_chunk().copied().map(i32::from_be_bytes)
}

/// `data` `is_all` if no more will follow.
pub fn cut_header(data: &[u8], is_all: bool) -> Result<Cut> {
    let lacks = |message| if is_all { Err(bad_format(message)) } else { Ok(Cut::Incomplete) };
    let unknown = "COPY file signature not recognized";
    match data.get(..SIGNATURE_BYTES) {
        None => return lacks(unknown),
        Some(signature) if !HEADER.starts_with(signature) => return Err(bad_format(unknown)),
        Some(_) => {}
    }
    match (word(data, SIGNATURE_BYTES), word(data, SIGNATURE_BYTES + 4)) {
        (None, _) => lacks("invalid COPY file header (missing flags)"),
        (Some(flags), _) if flags >> 16 != 0 => Err(bad_format("unrecognized critical flags in COPY file header")),
        (_, Some(extension @ 0..)) if data.len() >= HEADER.len() + extension as usize => {
            Ok(Cut::Skip(HEADER.len() + extension as usize))
        }
        _ => lacks("invalid COPY file header (wrong length)"),
    }
}

pub fn cut_row(data: &[u8], is_all: bool, width: usize) -> Result<Cut> {
    match data.first_chunk().copied().map(i16::from_be_bytes) {
        None => return Ok(Cut::Incomplete),
        Some(-1) if data.len() > TRAILER.len() => return Err(bad_format("received copy data after EOF marker")),
        // The trailer stays, so that whatever follows it is noticed.
        Some(-1) => return Ok(Cut::Incomplete),
        Some(count) if count as usize != width => {
            return Err(bad_format(format!("row field count is {count}, expected {width}")));
        }
        Some(_) => {}
    }
    let mut length = 2;
    for _ in 0..width {
        length += match word(data, length) {
            None | Some(NULL_LENGTH) => 4,
            Some(bytes) => 4 + usize::try_from(bytes).map_err(|_| bad_format("invalid field size"))?,
        };
    }
    match data.len() >= length {
        true => Ok(Cut::Row { length, next: length }),
        false if is_all => Err(bad_format("unexpected EOF in COPY data")),
        false => Ok(Cut::Incomplete),
    }
}

/// The values of a whole row.
pub fn values(row: &[u8]) -> impl Iterator<Item = Option<&[u8]>> {
    let mut at = 2;
    std::iter::from_fn(move || {
        let length = usize::try_from(word(row, at)?).ok();
        at += 4 + length.unwrap_or(0);
        Some(length.map(|length| &row[at - length..at]))
    })
}
