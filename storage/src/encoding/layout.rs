//! The outline of an entry: the blocks' data, a table of [`Block`]s, the sketch, and a [`Footer`].
//!
//! Kernels load whole words past the end of a block's data. What follows the data is always long enough for that.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use tarn_types::buffer::{Buffer, NullBuffer, ScalarBuffer};
use tarn_types::{BATCH_ROWS, Error, Result, SqlState};

use super::Sketch;

/// Enough for every section to be read in place as its own type.
const ALIGNMENT: usize = 16;
const MAGIC: [u8; 8] = *b"tarn.col";

/// What an entry's blocks hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    I32,
    I64,
    I128,
    F64,
    Strings,
    Dictionary,
}

impl Kind {
    const ALL: [Self; 7] = [Self::Bool, Self::I32, Self::I64, Self::I128, Self::F64, Self::Strings, Self::Dictionary];
}

/// A block's header, which fills one cache line.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Block {
    /// The least value that is not NULL: an integer, a float's bits, a dictionary code, or a string's row.
    pub min: i128,
    pub max: i128,
    /// Where the values start in the entry.
    pub data: u64,
    /// Where the validity bitmap starts, if `nulls` is not zero.
    pub validity: u64,
    pub rows: u32,
    pub nulls: u32,
    /// For strings, their total length.
    pub string_bytes: u32,
    /// For integers, the number of runs, or zero if they are bit-packed.
    pub runs: u16,
    /// For bit-packed integers, the bits per value.
    pub width: u8,
    /// For strings, their `Charset`.
    pub charset: u8,
}

#[derive(Clone, Copy, Debug)]
#[repr(C)]
struct Footer {
    dictionary: Block,
    blocks: u32,
    kind: u32,
    magic: [u8; 8],
}

const _: () = assert!(size_of::<Block>() == 64 && size_of::<Footer>() == 80);

// SAFETY: every field is an integer, and their sizes add up to the size asserted above, so there is no padding.
unsafe impl Pod for Block {}
// SAFETY: as for `Pod`.
unsafe impl Zeroable for Block {}
// SAFETY: as for `Block`.
unsafe impl Pod for Footer {}
// SAFETY: as for `Block`.
unsafe impl Zeroable for Footer {}

/// The rows of each block of a column.
pub fn block_rows(rows: usize) -> impl Iterator<Item = Range<usize>> {
    (0..rows).step_by(BATCH_ROWS).map(move |start| start..rows.min(start + BATCH_ROWS))
}

/// The NULLs among `rows`, if there are any.
pub fn nulls_among(nulls: Option<&NullBuffer>, rows: &Range<usize>) -> Option<NullBuffer> {
    nulls.map(|nulls| nulls.slice(rows.start, rows.len())).filter(|nulls| nulls.null_count() > 0)
}

/// An entry being written.
pub struct Writer {
    pub bytes: Vec<u8>,
    pub sketch: Sketch,
    pub dictionary: Block,
    blocks: Vec<Block>,
    expected_blocks: usize,
}

impl Writer {
    pub fn new(rows: usize) -> Self {
        let expected_blocks = rows.div_ceil(BATCH_ROWS);
        let blocks = Vec::with_capacity(expected_blocks);
        Self { bytes: Vec::new(), sketch: Sketch::default(), dictionary: Block::default(), blocks, expected_blocks }
    }

    /// Starts a section, and returns where.
    pub fn section(&mut self) -> u64 {
        self.bytes.resize(self.bytes.len().next_multiple_of(ALIGNMENT), 0);
        self.bytes.len() as u64
    }

    pub fn extend<T: Pod>(&mut self, values: &[T]) {
        self.bytes.extend_from_slice(bytemuck::cast_slice(values));
    }

    pub fn push(&mut self, block: Block) {
        // The other blocks are likely to be of about the first one's size, which saves growing by copying.
        if self.blocks.is_empty() {
            let likely = (self.bytes.len() - block.data as usize) * 9 / 8 + size_of::<Block>();
            self.bytes.reserve((likely * self.expected_blocks).min(1 << 28) + Sketch::REGISTERS);
        }
        self.blocks.push(block);
    }

    pub fn finish(mut self, kind: Kind) -> Buffer {
        self.section();
        let footer =
            Footer { dictionary: self.dictionary, blocks: self.blocks.len() as u32, kind: kind as u32, magic: MAGIC };
        for section in [bytemuck::cast_slice(&self.blocks), &self.sketch.registers[..], bytemuck::bytes_of(&footer)] {
            self.bytes.extend_from_slice(section);
        }
        self.bytes.shrink_to_fit();
        Buffer::from_vec(self.bytes)
    }
}

/// The sections of an entry.
#[derive(Debug)]
pub struct Reader {
    pub bytes: Buffer,
    pub kind: Kind,
    pub dictionary: Block,
    table: Range<usize>,
}

impl Reader {
    pub fn open(bytes: Buffer) -> Result<Self> {
        let is_aligned = bytes.as_ptr().addr().is_multiple_of(ALIGNMENT);
        let bytes = if is_aligned { bytes } else { Buffer::from_slice_ref(bytes.as_slice()) };
        Self::parse(bytes).ok_or_else(|| Error::new(SqlState::DATA_CORRUPTED, "cache entry is not an encoded column"))
    }

    fn parse(bytes: Buffer) -> Option<Self> {
        let footer_start = bytes.len().checked_sub(size_of::<Footer>())?;
        let footer: Footer = *bytemuck::try_from_bytes(&bytes[footer_start..]).ok()?;
        let kind = *Kind::ALL.get(footer.kind as usize).filter(|_| footer.magic == MAGIC)?;
        let end = footer_start.checked_sub(Sketch::REGISTERS)?;
        let start = end.checked_sub(footer.blocks as usize * size_of::<Block>())?;
        Some(Self { bytes, kind, dictionary: footer.dictionary, table: start..end })
    }

    pub fn blocks(&self) -> &[Block] {
        bytemuck::cast_slice(&self.bytes[self.table.clone()])
    }

    pub fn block(&self, block: usize) -> &Block {
        &self.blocks()[block]
    }

    pub fn rows(&self) -> usize {
        self.blocks().split_last().map_or(0, |(last, full)| full.len() * BATCH_ROWS + last.rows as usize)
    }

    pub fn sketch(&self) -> Sketch {
        let mut sketch = Sketch::default();
        sketch.registers.copy_from_slice(&self.bytes[self.table.end..][..Sketch::REGISTERS]);
        sketch
    }

    /// Everything from `start` to the end of the entry.
    pub fn tail(&self, start: u64) -> &[u8] {
        &self.bytes[start as usize..]
    }

    pub fn slice<T: Pod>(&self, start: u64, len: usize) -> &[T] {
        bytemuck::cast_slice(&self.tail(start)[..len * size_of::<T>()])
    }

    /// As [`Self::slice`], pinning the entry rather than borrowing it.
    pub fn share<T: tarn_types::Native>(&self, start: u64, len: usize) -> ScalarBuffer<T> {
        self.bytes.slice_with_length(start as usize, len * size_of::<T>()).into()
    }
}
