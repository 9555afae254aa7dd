//! Blocks of strings: `rows + 1` offsets, then the bytes end to end. Decoding makes views of them in place.

use std::ops::Range;
use std::sync::Arc;

use tarn_types::buffer::NullBuffer;
use tarn_types::{Charset, Error, Result, SqlState, Strings, Value, View};

use super::layout::{Block, Kind, Reader, Writer, block_rows, nulls_among};
use super::validity;

/// Bounds are copied for every block that a scan considers, so longer strings give looser ones.
const LONGEST_BOUND: usize = 256;

pub fn encode(strings: &Strings, nulls: Option<&NullBuffer>, writer: &mut Writer) -> Result<Kind> {
    for rows in block_rows(strings.len()) {
        let block = write(strings, nulls, rows, writer)?;
        writer.push(block);
    }
    Ok(Kind::Strings)
}

/// Writes `rows` as one block, and returns its header. NULLs are stored as empty strings.
pub fn write(strings: &Strings, nulls: Option<&NullBuffer>, rows: Range<usize>, writer: &mut Writer) -> Result<Block> {
    let nulls = nulls_among(nulls, &rows);
    let strings = strings.slice(rows.start, rows.len());
    let is_valid = |row: &usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(*row));
    let mut block = Block { data: writer.section(), rows: rows.len() as u32, ..Block::default() };

    let mut total = 0;
    writer.extend(&[0u32]);
    for row in 0..strings.len() {
        total += if is_valid(&row) { strings.view(row).length() } else { 0 };
        writer.extend(&[total as u32]);
    }
    if total > i32::MAX as usize {
        return Err(Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, "the strings of one block of rows exceed 2 GiB"));
    }
    block.string_bytes = total as u32;

    let start = writer.bytes.len();
    writer.bytes.reserve(total);
    let first = (0..strings.len()).find(is_valid).unwrap_or(0);
    let (mut least, mut greatest) = (first, first);
    for row in (first..strings.len()).filter(is_valid) {
        let bytes = strings.get(row);
        writer.extend(bytes);
        writer.sketch.add_bytes(bytes);
        if strings.compare(row, &strings, greatest).is_gt() {
            greatest = row;
        } else if strings.compare(row, &strings, least).is_lt() {
            least = row;
        }
    }
    (block.min, block.max) = (least as i128, greatest as i128);
    block.charset = if writer.bytes[start..].is_ascii() { Charset::Ascii } else { strings.charset() } as u8;
    validity::write(nulls.as_ref(), &mut block, writer);
    Ok(block)
}

/// A block's offsets, and where in the entry the bytes that they index start.
fn offsets<'a>(reader: &'a Reader, block: &Block) -> (&'a [u32], u64) {
    let offsets = reader.slice(block.data, block.rows as usize + 1);
    (offsets, block.data + size_of_val(offsets) as u64)
}

pub fn decode(reader: &Reader, block: &Block, rows: Option<&[u32]>) -> Strings {
    let (offsets, start) = offsets(reader, block);
    let bytes = reader.tail(start);
    let views: Vec<u128> = match rows {
        Some(rows) => rows.iter().map(|&row| view(bytes, offsets[row as usize], offsets[row as usize + 1])).collect(),
        None => offsets.iter().zip(&offsets[1..]).map(|(&start, &end)| view(bytes, start, end)).collect(),
    };
    let buffer = reader.bytes.slice_with_length(start as usize, block.string_bytes as usize);
    let charset = [Charset::Ascii, Charset::Utf8, Charset::Binary][usize::from(block.charset)];
    // SAFETY: `write` stored the charset of these very strings, and NULLs are empty. An entry that has been on disk is
    // decoded only once it has matched its checksum. As `Segment::map` says, only a later change by another program
    // escapes that, and what comes of it is thrown away.
    unsafe { Strings::from_parts(views.into(), Arc::new([buffer]), charset) }
}

/// As [`View::new`], but with no branch on the length, which is unpredictable. It reads past the string's end.
#[inline(always)]
fn view(bytes: &[u8], start: u32, end: u32) -> u128 {
    /// By length, the bits to keep of the prefix, of the next eight bytes, and of the offset.
    static KEEP: [[u64; 4]; View::INLINE + 2] = {
        let mut keep = [[u64::MAX << 32, 0, u64::MAX, 0]; View::INLINE + 2];
        let mut len = 0;
        while len <= View::INLINE {
            let inline = ((1u128 << (8 * len)) - 1) << 32;
            keep[len] = [inline as u64, (inline >> 64) as u64, 0, 0];
            len += 1;
        }
        keep
    };
    let len = end - start;
    let [prefix_bits, rest_bits, offset_bits, _] = KEEP[(len as usize).min(View::INLINE + 1)];
    let window = &bytes[start as usize..start as usize + View::INLINE];
    let word = |at: usize| u64::from_le(bytemuck::pod_read_unaligned(&window[at..at + 8]));
    let low = word(0) << 32 & prefix_bits | u64::from(len);
    let high = word(4) & rest_bits | u64::from(start) << 32 & offset_bits;
    u128::from(high) << 64 | u128::from(low)
}

pub fn block_bounds(reader: &Reader, block: &Block) -> (Option<Value>, Option<Value>) {
    let (offsets, start) = offsets(reader, block);
    let string = |row: usize| &reader.tail(start)[offsets[row] as usize..offsets[row + 1] as usize];
    bounds(string(block.min as usize), string(block.max as usize))
}

/// Bounds for strings from `least` to `greatest`. A prefix is still a lower bound, but not an upper one.
pub fn bounds(least: &[u8], greatest: &[u8]) -> (Option<Value>, Option<Value>) {
    let is_boundary = |&at: &usize| least.get(at).is_none_or(|byte| byte & 0xc0 != 0x80);
    let cut = (0..=least.len().min(LONGEST_BOUND)).rfind(is_boundary).unwrap_or(0);
    (Some(Value::Bytes(least[..cut].into())), (greatest.len() <= LONGEST_BOUND).then(|| Value::Bytes(greatest.into())))
}
