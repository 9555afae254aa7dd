//! Blocks of integers: constant, run-length, or bit-packed above the block's least value.

use std::ops::Range;

use tarn_types::buffer::NullBuffer;

use super::layout::{Block, Kind, Reader, Writer, block_rows, nulls_among};
use super::packed::{self, Lane, Packed};
use super::{Mask, validity};

/// Each run costs a mispredicted branch, so with shorter runs than this, unpacking is faster.
const LEAST_AVERAGE_RUN: usize = 64;

/// Whether every value that is not NULL fits an `i64`.
pub fn are_narrow(slots: &[i128], nulls: Option<&NullBuffer>) -> bool {
    let is_excused = |row| nulls.is_some_and(|nulls| nulls.is_null(row));
    slots.iter().enumerate().all(|(row, &value)| i64::try_from(value).is_ok() || is_excused(row))
}

/// Writes all the blocks of a column, and returns `kind`.
pub fn encode<T: Copy>(
    slots: &[T],
    nulls: Option<&NullBuffer>,
    widen: impl Fn(T) -> i64,
    writer: &mut Writer,
    kind: Kind,
) -> Kind {
    let mut values = Vec::new();
    for rows in block_rows(slots.len()) {
        values.clear();
        values.extend(slots[rows.clone()].iter().map(|&slot| widen(slot)));
        encode_block(&mut values, nulls_among(nulls, &rows).as_ref(), writer);
    }
    kind
}

fn encode_block(values: &mut [i64], nulls: Option<&NullBuffer>, writer: &mut Writer) {
    if let Some(nulls) = nulls {
        fill_nulls(values, nulls);
    }
    let mut block = write(values, writer);
    validity::write(nulls, &mut block, writer);
    if block.nulls < block.rows {
        let distinct = if block.min == block.max { &values[..1] } else { values };
        let sketch = &mut writer.sketch;
        distinct.iter().for_each(|&value| sketch.add_integer(value));
    }
    writer.push(block);
}

/// Gives each NULL a neighbour's value, so that it widens no bounds and breaks no run.
fn fill_nulls(values: &mut [i64], nulls: &NullBuffer) {
    let mut previous = nulls.valid_indices().next().map_or(0, |row| values[row]);
    for (value, is_valid) in values.iter_mut().zip(nulls) {
        previous = if is_valid { *value } else { previous };
        *value = previous;
    }
}

/// Writes the data of one block, and returns its header.
pub fn write(values: &[i64], writer: &mut Writer) -> Block {
    let (min, max) = values.iter().fold((i64::MAX, i64::MIN), |(min, max), &value| (min.min(value), max.max(value)));
    let width = packed::width_of(max.wrapping_sub(min) as u64);
    let runs = 1 + values.iter().zip(&values[1..]).filter(|(a, b)| a != b).count();
    let rows = values.len() as u32;
    let block = Block { min: min.into(), max: max.into(), data: writer.section(), rows, ..Block::default() };
    if width < 2 || runs * LEAST_AVERAGE_RUN > values.len() {
        packed::pack(values, min, width, &mut writer.bytes);
        return Block { width, ..block };
    }
    let (firsts, lengths): (Vec<i64>, Vec<u16>) =
        values.chunk_by(|a, b| a == b).map(|run| (run[0], run.len() as u16)).unzip();
    writer.extend(&firsts);
    writer.extend(&lengths);
    Block { runs: runs as u16, ..block }
}

fn runs<'a>(reader: &'a Reader, block: &Block) -> impl Iterator<Item = (i64, Range<usize>)> + use<'a> {
    let values: &[i64] = reader.slice(block.data, block.runs.into());
    let lengths: &[u16] = reader.slice(block.data + size_of_val(values) as u64, values.len());
    values.iter().zip(lengths).scan(0, |end, (&value, &len)| {
        let start = std::mem::replace(end, *end + usize::from(len));
        Some((value, start..*end))
    })
}

fn packed<'a>(reader: &'a Reader, block: &Block) -> Packed<'a> {
    Packed::new(reader.tail(block.data), block.rows as usize, block.min as i64, block.width)
}

pub fn decode<T: Lane>(reader: &Reader, block: &Block, rows: Option<&[u32]>) -> Vec<T> {
    if block.width > 0 {
        let packed = packed(reader, block);
        return rows.map_or_else(|| packed.unpack(), |rows| packed.gather(rows));
    }
    let len = rows.map_or(block.rows as usize, <[u32]>::len);
    if block.runs == 0 {
        return vec![T::truncate(block.min as i64); len];
    }
    let mut values = Vec::with_capacity(len);
    for (value, run) in runs(reader, block) {
        let end = rows.map_or(run.end, |rows| rows.partition_point(|&row| (row as usize) < run.end));
        values.resize(end.min(len), T::truncate(value));
    }
    assert_eq!(values.len(), len, "a row is out of range");
    values
}

/// Clears the bit of each row whose slot is outside `low..=high`.
pub fn retain_range(reader: &Reader, block: &Block, low: i64, high: i64, mask: &mut Mask) {
    let (min, max) = (block.min as i64, block.max as i64);
    let (low, high) = (low.max(min), high.min(max));
    if low > high {
        mask.fill(0);
    } else if (low, high) != (min, max) {
        if block.width > 0 {
            return packed(reader, block).retain(low, high, mask);
        }
        runs(reader, block).filter(|(value, _)| !(low..=high).contains(value)).for_each(|(_, rows)| clear(mask, rows));
    }
}

fn clear(mask: &mut Mask, rows: Range<usize>) {
    for (index, word) in mask.iter_mut().enumerate().take(rows.end.div_ceil(64)).skip(rows.start / 64) {
        let from = |row: usize| u64::MAX.unbounded_shl(row.saturating_sub(index * 64) as u32);
        *word &= !from(rows.start) | from(rows.end);
    }
}
