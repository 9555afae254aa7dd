//! Joins vectors end to end, without copying the bytes of long strings or expanding dictionaries.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_buffer::{Buffer, NullBufferBuilder};

use super::{Charset, Dictionary, Flat, FlatBuilder, Strings, Vector, View};
use crate::Physical;
use crate::interrupt::checkpoint;

impl Vector {
    /// The rows of one or more vectors of the same type.
    pub fn concat(parts: &[&Self]) -> Self {
        if let [only] = parts {
            return (*only).clone();
        }
        let len = parts.iter().map(|part| part.len()).sum();
        if let Some(coded) = concat_codes(parts, len) {
            return coded;
        }
        if parts[0].base().physical() == Physical::Bytes {
            return concat_strings(parts, len).into();
        }
        let mut builder = FlatBuilder::with_capacity(parts[0].base().physical(), len);
        for part in parts {
            checkpoint();
            builder.extend(part);
        }
        builder.finish().into()
    }
}

/// Keeps dictionary vectors coded if they share a dictionary, or if their dictionaries are small enough to merge.
fn concat_codes(parts: &[&Vector], len: usize) -> Option<Vector> {
    let mut dictionaries: Vec<&Arc<Dictionary>> = Vec::new();
    let mut first_codes: HashMap<u64, usize> = HashMap::new();
    let mut entries = 0;
    let mut shifted = Vec::with_capacity(parts.len());
    for part in parts {
        let Vector::Dictionary { codes, dictionary } = part else { return None };
        let first_code = *first_codes.entry(dictionary.id()).or_insert_with(|| {
            dictionaries.push(dictionary);
            entries += dictionary.values().len();
            entries - dictionary.values().len()
        });
        shifted.push((codes, first_code as u32));
    }
    let dictionary = match dictionaries[..] {
        [only] => Arc::clone(only),
        _ if entries * 4 > len => return None,
        _ => {
            let values: Vec<Vector> = dictionaries.iter().map(|part| part.values().clone().into()).collect();
            Dictionary::new(Vector::concat(&values.iter().collect::<Vec<_>>()).into_flat())
        }
    };
    let mut all = Vec::with_capacity(len);
    for (codes, first_code) in shifted {
        checkpoint();
        all.extend(codes.iter().map(|code| code + first_code));
    }
    Some(Vector::Dictionary { codes: all.into(), dictionary })
}

fn concat_strings(parts: &[&Vector], len: usize) -> Flat {
    let mut views = Vec::with_capacity(len);
    let mut nulls = NullBufferBuilder::new(len);
    let mut buffers: Vec<Buffer> = Vec::new();
    // For each list of buffers met so far, by its address, where it starts in `buffers`.
    let mut first_buffers = HashMap::new();
    let mut charset = Charset::Ascii;
    for part in parts {
        checkpoint();
        let flat = part.flat();
        let strings = flat.strings();
        let first_buffer = *first_buffers.entry(strings.buffers().as_ptr()).or_insert_with(|| {
            buffers.extend_from_slice(strings.buffers());
            buffers.len() - strings.buffers().len()
        });
        let shift = (first_buffer as u128) << 64;
        views.extend(strings.views().iter().map(|&slot| if View(slot).is_inline() { slot } else { slot + shift }));
        match flat.nulls() {
            Some(part_nulls) => nulls.append_buffer(part_nulls),
            None => nulls.append_n_non_nulls(flat.len()),
        }
        charset = charset.max(strings.charset());
    }
    // SAFETY: each view still denotes the bytes that it did in its part, and no part's charset is looser than this.
    let strings = unsafe { Strings::from_parts(views.into(), buffers.into(), charset) };
    Flat::from(strings).with_nulls(nulls.finish())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Value;

    fn rows(vector: &Vector) -> Vec<Value> {
        (0..vector.len()).map(|row| vector.get(row)).collect()
    }

    fn coded(entries: [&str; 2]) -> Vector {
        let dictionary = Dictionary::new(Strings::from_iter(entries).into());
        Vector::Dictionary { codes: (0..16).map(|row| row % 2).collect(), dictionary }
    }

    #[test]
    fn every_mix_of_encodings_keeps_its_rows() {
        let parts = [
            coded(["a string too long to be inline", "short"]),
            coded(["x", "another string that is too long"]),
            Flat::from(Strings::from_iter(["größer als zwölf Bytes", ""])).into(),
            Vector::constant(&Value::Null, Physical::Bytes, 3),
        ];
        for (a, b) in parts.iter().flat_map(|a| parts.iter().map(move |b| (a, b))) {
            assert_eq!(rows(&Vector::concat(&[a, b, a])), [rows(a), rows(b), rows(a)].concat());
        }
        assert!(matches!(Vector::concat(&[&parts[0], &parts[1]]), Vector::Dictionary { .. }));
    }
}
