//! A batch as bytes, for this process only. Of shared buffers and dictionaries, only what its rows use is written.

use bytemuck::Pod;
use tarn_types::buffer::{BooleanBuffer, Buffer, NullBuffer};
use tarn_types::{Batch, Charset, Dictionary, Flat, Physical, Strings, Values, Vector, View, match_values};

const FLAT: u8 = 0;
const CONSTANT: u8 = 1;
const DICTIONARY: u8 = 2;

const PHYSICALS: [Physical; 6] =
    [Physical::Bool, Physical::I32, Physical::I64, Physical::I128, Physical::F64, Physical::Bytes];
const CHARSETS: [Charset; 3] = [Charset::Ascii, Charset::Utf8, Charset::Binary];

fn tag<T: PartialEq>(all: &[T], one: T) -> u8 {
    all.iter().take_while(|other| **other != one).count() as u8
}

pub fn write(batch: &Batch, out: &mut Vec<u8>) {
    debug_assert!(batch.positions.is_none());
    out.reserve(super::slot_bytes(batch));
    put(&[batch.len, batch.columns.len()], out);
    for column in &batch.columns {
        match column {
            Vector::Constant { value, .. } => write_flat(CONSTANT, value, out),
            Vector::Dictionary { codes, dictionary } if dictionary.values().len() * 4 <= codes.len() => {
                write_flat(DICTIONARY, dictionary.values(), out);
                put(codes, out);
            }
            _ => write_flat(FLAT, &column.flat(), out),
        }
    }
}

fn put<T: Pod>(items: &[T], out: &mut Vec<u8>) {
    out.extend_from_slice(bytemuck::cast_slice(items));
}

fn write_flat(encoding: u8, flat: &Flat, out: &mut Vec<u8>) {
    out.extend([encoding, tag(&PHYSICALS, flat.physical()), flat.nulls().is_some().into()]);
    put(&[flat.len()], out);
    if let Some(nulls) = flat.nulls() {
        out.extend_from_slice(&nulls.inner().sliced()[..flat.len().div_ceil(8)]);
    }
    match_values!(flat.values(), slots => put(&slots[..], out), strings => write_strings(strings, out));
}

/// The views as they are, then the bytes of the long strings, from whose order their new places follow.
fn write_strings(strings: &Strings, out: &mut Vec<u8>) {
    out.push(tag(&CHARSETS, strings.charset()));
    put(strings.views(), out);
    for row in (0..strings.len()).filter(|&row| !strings.view(row).is_inline()) {
        out.extend_from_slice(strings.get(row));
    }
}

/// Takes what [`write`] gave. Each vector gets buffers of its own, so that it keeps no other alive.
pub fn read(bytes: &[u8]) -> Batch {
    let mut input = Input(bytes);
    let (len, width) = (input.count(), input.count());
    let column = |_| match (input.byte(), input.flat()) {
        (CONSTANT, value) => Vector::Constant { value, len },
        (DICTIONARY, values) => {
            Vector::Dictionary { codes: input.items(len).into(), dictionary: Dictionary::new(values) }
        }
        (_, flat) => flat.into(),
    };
    Batch::new((0..width).map(column).collect(), len)
}

struct Input<'a>(&'a [u8]);

impl<'a> Input<'a> {
    fn bytes(&mut self, len: usize) -> &'a [u8] {
        let (first, rest) = self.0.split_at(len);
        self.0 = rest;
        first
    }

    fn byte(&mut self) -> u8 {
        self.bytes(1)[0]
    }

    fn count(&mut self) -> usize {
        bytemuck::pod_read_unaligned(self.bytes(size_of::<usize>()))
    }

    fn items<T: Pod>(&mut self, len: usize) -> Vec<T> {
        self.bytes(len * size_of::<T>()).chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned).collect()
    }

    fn flat(&mut self) -> Flat {
        let (physical, has_nulls, len) = (PHYSICALS[usize::from(self.byte())], self.byte() == 1, self.count());
        let nulls = has_nulls.then(|| BooleanBuffer::new(Buffer::from(self.bytes(len.div_ceil(8))), 0, len));
        let values = match physical {
            Physical::Bool => Values::Bool(self.items(len).into()),
            Physical::I32 => Values::I32(self.items(len).into()),
            Physical::I64 => Values::I64(self.items(len).into()),
            Physical::I128 => Values::I128(self.items(len).into()),
            Physical::F64 => Values::F64(self.items(len).into()),
            Physical::Bytes => Values::Bytes(self.strings(len)),
        };
        Flat::new(values, nulls.map(NullBuffer::new))
    }

    fn strings(&mut self, len: usize) -> Strings {
        let (charset, mut views) = (CHARSETS[usize::from(self.byte())], self.items::<u128>(len));
        let (mut buffers, mut offset) = (Vec::new(), 0);
        for slot in views.iter_mut().filter(|slot| !View(**slot).is_inline()) {
            let view = View(*slot);
            if offset + view.length() > i32::MAX as usize {
                buffers.push(Buffer::from_vec(self.bytes(std::mem::take(&mut offset)).to_vec()));
            }
            *slot = u128::from(view.head()) | (buffers.len() as u128) << 64 | (offset as u128) << 96;
            offset += view.length();
        }
        buffers.extend((offset > 0).then(|| Buffer::from_vec(self.bytes(offset).to_vec())));
        // SAFETY: these are the strings that were written with this charset, to a file that nothing else can open.
        unsafe { Strings::from_parts(views.into(), buffers.into(), charset) }
    }
}

#[cfg(test)]
mod tests {
    use tarn_types::Value;

    use super::*;

    #[test]
    fn every_encoding_comes_back_without_the_bytes_that_it_does_not_use() {
        let texts: Vec<String> = (0..100).map(|row| "é".repeat(row * 7)).collect();
        let texts = Flat::from(texts.iter().map(String::as_str).collect::<Strings>());
        let coded = |values: Flat| Vector::Dictionary {
            codes: (0..100).map(|row| row % 3).collect(),
            dictionary: Dictionary::new(values),
        };
        let nulls: NullBuffer = (0..100).map(|row| row % 5 > 0).collect();
        let columns = vec![
            texts.clone().with_nulls(Some(nulls.clone())).into(),
            coded(texts.slice(0, 3)),
            coded(texts),
            Flat::from((0..100).collect::<Vec<i128>>()).with_nulls(Some(nulls)).into(),
            Vector::constant(&Value::Null, Physical::F64, 100),
        ];
        let (batch, mut bytes) = (Batch::new(columns, 100).slice(3, 13), Vec::new());
        write(&batch, &mut bytes);
        assert!(bytes.len() < 3000);
        let rows = |batch: &Batch| -> Vec<Value> {
            batch.columns.iter().flat_map(|column| (0..batch.len).map(|row| column.get(row))).collect()
        };
        assert_eq!(rows(&read(&bytes)), rows(&batch));
    }
}
