//! A block's validity bitmap, which is stored only if the block has a NULL.

use tarn_types::buffer::{BooleanBuffer, NullBuffer};

use super::Mask;
use super::layout::{Block, Reader, Writer};

pub fn write(nulls: Option<&NullBuffer>, block: &mut Block, writer: &mut Writer) {
    if let Some(nulls) = nulls {
        block.nulls = nulls.null_count() as u32;
        block.validity = writer.section();
        nulls.inner().bit_chunks().iter_padded().for_each(|word| writer.extend(&[word]));
    }
}

fn words<'a>(reader: &'a Reader, block: &Block) -> Option<&'a [u64]> {
    (block.nulls > 0).then(|| reader.slice(block.validity, (block.rows as usize).div_ceil(64)))
}

pub fn decode(reader: &Reader, block: &Block, rows: Option<&[u32]>) -> Option<NullBuffer> {
    let words = words(reader, block)?;
    Some(NullBuffer::new(match rows {
        Some(rows) => {
            BooleanBuffer::collect_bool(rows.len(), |i| words[rows[i] as usize / 64] >> (rows[i] % 64) & 1 == 1)
        }
        None => {
            let bitmap = reader.bytes.slice_with_length(block.validity as usize, size_of_val(words));
            BooleanBuffer::new(bitmap, 0, block.rows as usize)
        }
    }))
}

/// Clears the bits of NULLs.
pub fn retain(reader: &Reader, block: &Block, mask: &mut Mask) {
    mask.iter_mut().zip(words(reader, block).unwrap_or_default()).for_each(|(word, valid)| *word &= valid);
}
