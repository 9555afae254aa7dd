//! Blocks of floats and wide integers, stored as they are, so that decoding a whole block copies nothing.

use bytemuck::Pod;
use tarn_types::buffer::NullBuffer;
use tarn_types::key::ordered_float;
use tarn_types::{Flat, Native, gather};

use super::layout::{Block, Kind, Reader, Writer, block_rows, nulls_among};
use super::validity;

pub trait Plain: Native + Pod {
    const KIND: Kind;

    /// A number that sorts as the value does.
    fn key(self) -> i128;

    /// The value, as a block's header holds it.
    fn bound(self) -> i128;
}

impl Plain for i128 {
    const KIND: Kind = Kind::I128;

    fn key(self) -> i128 {
        self
    }

    fn bound(self) -> i128 {
        self
    }
}

impl Plain for f64 {
    const KIND: Kind = Kind::F64;

    fn key(self) -> i128 {
        ordered_float(self).into()
    }

    fn bound(self) -> i128 {
        self.to_bits().into()
    }
}

pub fn encode<T: Plain>(slots: &[T], nulls: Option<&NullBuffer>, writer: &mut Writer) -> Kind {
    for rows in block_rows(slots.len()) {
        let (nulls, values) = (nulls_among(nulls, &rows), &slots[rows]);
        let mut block = Block { data: writer.section(), rows: values.len() as u32, ..Block::default() };
        writer.extend(values);
        validity::write(nulls.as_ref(), &mut block, writer);
        let (mut least, mut greatest) = (i128::MAX, i128::MIN);
        for (_, &value) in values.iter().enumerate().filter(|(row, _)| nulls.as_ref().is_none_or(|n| n.is_valid(*row)))
        {
            let key = value.key();
            if key <= least {
                (least, block.min) = (key, value.bound());
            }
            if key >= greatest {
                (greatest, block.max) = (key, value.bound());
            }
            // A value that fits an `i64` must count as the same value as it does in a narrow entry.
            let excess = (key.wrapping_sub((key as i64).into()) >> 64) as i64;
            writer.sketch.add_integer(key as i64 ^ excess.wrapping_mul(0x2545_f491_4f6c_dd1d));
        }
        writer.push(block);
    }
    T::KIND
}

pub fn decode<T: Plain>(reader: &Reader, block: &Block, rows: Option<&[u32]>) -> Flat {
    match rows {
        Some(rows) => gather(reader.slice::<T>(block.data, block.rows as usize), rows).into(),
        None => Flat::new(T::wrap(reader.share(block.data, block.rows as usize)), None),
    }
}
