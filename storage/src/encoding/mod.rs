//! The form in which one column of one row group is cached: blocks of [`BATCH_ROWS`] rows, read in place.
//!
//! [`encode`] writes an entry and [`Chunk`] reads one. `docs/cache.md` describes the bytes.

#[cfg(all(target_arch = "x86_64", target_feature = "avx2"))]
mod avx2;
mod dictionary;
mod integers;
mod layout;
mod packed;
mod plain;
mod strings;
mod summary;
#[cfg(test)]
mod tests;
mod validity;

use std::ops::RangeInclusive;
use std::sync::Arc;

use tarn_types::buffer::Buffer;
use tarn_types::{BATCH_ROWS, Bounds, Dictionary, Flat, Result, Value, Values, Vector};

use layout::{Block, Kind, Reader, Writer};
pub use summary::{Sketch, Summary};

/// One bit for each row of a block.
pub type Mask = [u64; BATCH_ROWS / 64];

/// Encodes one column of one row group. `I128` values are taken to be decimals, and become `I64` if they all fit.
///
/// Fails only if the strings of one block exceed 2 GiB.
pub fn encode(values: &Vector) -> Result<Buffer> {
    let mut writer = Writer::new(values.len());
    if let Values::Bytes(_) = values.base().values()
        && dictionary::encode(values, &mut writer)?
    {
        return Ok(writer.finish(Kind::Dictionary));
    }
    let flat = values.flat();
    let nulls = flat.nulls();
    let kind = match flat.values() {
        Values::Bool(slots) => integers::encode(slots, nulls, i64::from, &mut writer, Kind::Bool),
        Values::I32(slots) => integers::encode(slots, nulls, i64::from, &mut writer, Kind::I32),
        Values::I64(slots) => integers::encode(slots, nulls, i64::from, &mut writer, Kind::I64),
        Values::I128(slots) if integers::are_narrow(slots, nulls) => {
            integers::encode(slots, nulls, |value| value as i64, &mut writer, Kind::I64)
        }
        Values::I128(slots) => plain::encode(slots, nulls, &mut writer),
        Values::F64(slots) => plain::encode(slots, nulls, &mut writer),
        Values::Bytes(slots) => strings::encode(slots, nulls, &mut writer)?,
    };
    Ok(writer.finish(kind))
}

/// An entry that is open for reading. It pins the entry's buffer, and so do the vectors that point into it.
///
/// A block or row number that is out of range is the caller's bug, and panics.
#[derive(Debug)]
pub struct Chunk {
    reader: Reader,
    /// Made once, so that every vector of the entry has the same dictionary identity.
    dictionary: Option<Arc<Dictionary>>,
}

impl Chunk {
    /// Opens what [`encode`] wrote. Only the outline is checked: the cache's checksum vouches for the rest.
    pub fn open(bytes: Buffer) -> Result<Self> {
        let reader = Reader::open(bytes)?;
        let dictionary = (reader.kind == Kind::Dictionary).then(|| dictionary::open(&reader));
        Ok(Self { reader, dictionary })
    }

    pub fn rows(&self) -> usize {
        self.reader.rows()
    }

    pub fn bounds(&self, block: usize) -> Bounds {
        let block = self.reader.block(block);
        let may_have_values = block.nulls < block.rows;
        let (min, max) = if may_have_values { self.extremes(block) } else { (None, None) };
        Bounds { min, max, may_have_nulls: block.nulls > 0, may_have_values }
    }

    fn extremes(&self, block: &Block) -> (Option<Value>, Option<Value>) {
        let both = |value: fn(i128) -> Value| (Some(value(block.min)), Some(value(block.max)));
        if let Some(dictionary) = &self.dictionary {
            let entries = dictionary.values().strings();
            return strings::bounds(entries.get(block.min as usize), entries.get(block.max as usize));
        }
        match self.reader.kind {
            Kind::Bool => both(|bound| Value::Bool(bound != 0)),
            Kind::I32 => both(|bound| Value::I32(bound as i32)),
            Kind::I64 => both(|bound| Value::I64(bound as i64)),
            Kind::I128 => both(Value::I128),
            Kind::F64 => both(|bound| Value::F64(f64::from_bits(bound as u64))),
            Kind::Strings | Kind::Dictionary => strings::block_bounds(&self.reader, block),
        }
    }

    /// One value for each of `rows`, which ascend within the block, or for every row of the block.
    pub fn decode(&self, block: usize, rows: Option<&[u32]>) -> Vector {
        let (reader, block) = (&self.reader, self.reader.block(block));
        // The count sizes an allocation, whose failure would end the process.
        assert!((1..=BATCH_ROWS).contains(&(block.rows as usize)), "a block's header is damaged");
        if let Some(dictionary) = &self.dictionary {
            let codes = integers::decode::<u32>(reader, block, rows).into();
            return Vector::Dictionary { codes, dictionary: Arc::clone(dictionary) };
        }
        let flat: Flat = match reader.kind {
            Kind::Bool => integers::decode::<u8>(reader, block, rows).into(),
            Kind::I32 => integers::decode::<i32>(reader, block, rows).into(),
            Kind::I64 => integers::decode::<i64>(reader, block, rows).into(),
            Kind::I128 => plain::decode::<i128>(reader, block, rows),
            Kind::F64 => plain::decode::<f64>(reader, block, rows),
            Kind::Strings | Kind::Dictionary => strings::decode(reader, block, rows).into(),
        };
        flat.with_nulls(validity::decode(reader, block, rows)).into()
    }

    /// Clears the bit of each row that is NULL or outside `low..=high`. Bits past the block's last row are never set,
    /// but may be cleared. Returns false, with the mask untouched, unless the column decodes to `Bool`, `I32` or `I64`.
    pub fn retain_range(&self, block: usize, low: i64, high: i64, mask: &mut Mask) -> bool {
        let is_integer = matches!(self.reader.kind, Kind::Bool | Kind::I32 | Kind::I64);
        if is_integer {
            let block = self.reader.block(block);
            integers::retain_range(&self.reader, block, low, high, mask);
            validity::retain(&self.reader, block, mask);
        }
        is_integer
    }

    /// The entries that the rows are codes for, if they are. They are sorted, with NULL last.
    pub fn dictionary(&self) -> Option<&Arc<Dictionary>> {
        self.dictionary.as_ref()
    }

    /// Clears the bit of each row whose code, in [`Self::dictionary`], is outside `codes`.
    pub fn retain_codes(&self, block: usize, codes: RangeInclusive<u32>, mask: &mut Mask) {
        let mut block = *self.reader.block(block);
        if let Some(dictionary) = self.dictionary.as_ref().filter(|_| block.nulls > 0) {
            // The block's bounds leave out the code of NULL.
            block.max = dictionary.values().len() as i128 - 1;
        }
        integers::retain_range(&self.reader, &block, (*codes.start()).into(), (*codes.end()).into(), mask);
    }

    /// Statistics for the whole entry. They take a pass over the block headers, so callers keep the result.
    pub fn summary(&self) -> Summary {
        let mut summary = Summary { distinct: self.reader.sketch(), ..Summary::default() };
        for (index, block) in self.reader.blocks().iter().enumerate() {
            let Bounds { min, max, .. } = self.bounds(index);
            summary.include(block.rows.into(), block.nulls.into(), min.as_ref(), max.as_ref());
        }
        summary
    }
}
