//! Parquet's variant encoding to `jsonb`.

use tarn_types::jsonb::JsonbBuilder;
use tarn_types::{Type, ValueRef};

use super::{Fault, json};

/// Keeps the recursion well inside a worker's stack.
const MAX_DEPTH: usize = 200;
/// The kind of value that has members.
const OBJECT: usize = 2;
const MALFORMED: &str = "a variant is malformed";

/// Adds the variant `value`, whose object keys are in `metadata`.
pub(super) fn write(metadata: &[u8], value: &[u8], out: &mut JsonbBuilder) -> Result<(), Fault> {
    Writer::new(metadata, value, out)?.value(Cursor(value), 0)
}

/// Adds the members of the variant `value`, which must be an object, to the object that is open.
pub(super) fn write_members(metadata: &[u8], value: &[u8], out: &mut JsonbBuilder) -> Result<(), Fault> {
    let mut bytes = Cursor(value);
    match bytes.unsigned(1)? {
        byte if byte & 3 == OBJECT => Writer::new(metadata, value, out)?.children(true, byte >> 2, bytes, 0),
        _ => Err(MALFORMED.into()),
    }
}

#[derive(Clone, Copy)]
struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, len: usize) -> Result<&'a [u8], Fault> {
        Ok(self.0.split_off(..len).ok_or(MALFORMED)?)
    }

    fn after(mut self, len: usize) -> Result<Self, Fault> {
        self.take(len).map(|_| self)
    }

    fn unsigned(&mut self, width: usize) -> Result<usize, Fault> {
        Ok(self.take(width)?.iter().rfold(0, |high, &byte| high << 8 | usize::from(byte)))
    }

    fn signed(&mut self, width: usize) -> Result<i128, Fault> {
        let unused = 128 - 8 * width;
        Ok(self.take(width)?.iter().rfold(0, |high, &byte| high << 8 | i128::from(byte)) << unused >> unused)
    }
}

/// Offsets, one more than there are items, and then the bytes that they point into.
struct Table<'a> {
    offsets: Cursor<'a>,
    width: usize,
    items: Cursor<'a>,
}

impl<'a> Table<'a> {
    fn read(mut bytes: Cursor<'a>, count: usize, width: usize) -> Result<Self, Fault> {
        Ok(Self { offsets: Cursor(bytes.take((count + 1) * width)?), width, items: bytes })
    }

    fn offset(&self, index: usize) -> Result<usize, Fault> {
        self.offsets.after(index * self.width)?.unsigned(self.width)
    }

    fn text(&self, index: usize) -> Result<&'a str, Fault> {
        Ok(std::str::from_utf8(self.items.0.get(self.offset(index)?..self.offset(index + 1)?).ok_or(MALFORMED)?)?)
    }
}

struct Writer<'a> {
    keys: Table<'a>,
    /// Each value takes a byte, so a variant that seems to have more values than bytes has offsets that overlap.
    values_left: usize,
    out: &'a mut JsonbBuilder,
}

impl<'a> Writer<'a> {
    fn new(metadata: &'a [u8], value: &[u8], out: &'a mut JsonbBuilder) -> Result<Self, Fault> {
        let mut metadata = Cursor(metadata);
        let header = metadata.unsigned(1)?;
        if header & 0xf != 1 {
            return Err(format!("a variant has the unknown version {}", header & 0xf).into());
        }
        let width = (header >> 6) + 1;
        let count = metadata.unsigned(width)?;
        Ok(Self { keys: Table::read(metadata, count, width)?, values_left: value.len(), out })
    }

    fn value(&mut self, mut bytes: Cursor, depth: usize) -> Result<(), Fault> {
        self.values_left = self.values_left.checked_sub(1).ok_or(MALFORMED)?;
        if depth > MAX_DEPTH {
            return Err(format!("a variant is nested more than {MAX_DEPTH} deep").into());
        }
        let byte = bytes.unsigned(1)?;
        let (kind, header) = (byte & 3, byte >> 2);
        match kind {
            0 => self.primitive(header, bytes),
            1 => json::write(&Type::Text, ValueRef::Bytes(bytes.take(header)?), self.out),
            _ => {
                if kind == OBJECT {
                    self.out.begin_object();
                } else {
                    self.out.begin_array();
                }
                self.children(kind == OBJECT, header, bytes, depth).map(|()| self.out.end())
            }
        }
    }

    fn children(&mut self, is_object: bool, header: usize, mut bytes: Cursor, depth: usize) -> Result<(), Fault> {
        let (id_width, is_large) =
            if is_object { ((header >> 2 & 3) + 1, header & 16 != 0) } else { (0, header & 4 != 0) };
        let count = bytes.unsigned(if is_large { 4 } else { 1 })?;
        let mut ids = Cursor(bytes.take(count * id_width)?);
        let children = Table::read(bytes, count, (header & 3) + 1)?;
        for index in 0..count {
            if is_object {
                self.out.key(self.keys.text(ids.unsigned(id_width)?)?);
            }
            self.value(children.items.after(children.offset(index)?)?, depth + 1)?;
        }
        Ok(())
    }

    fn primitive(&mut self, id: usize, mut bytes: Cursor) -> Result<(), Fault> {
        let timestamp = |has_zone| if has_zone { Type::TimestampTz } else { Type::Timestamp };
        let (ty, value) = match id {
            0 => (Type::Unknown, ValueRef::Null),
            1 | 2 => (Type::Bool, ValueRef::Bool(id == 1)),
            3..=6 => (Type::Int8, ValueRef::I64(bytes.signed(1 << (id - 3))? as i64)),
            7 => (Type::Float8, ValueRef::F64(f64::from_bits(bytes.signed(8)? as u64))),
            8..=10 => {
                let ty = Type::Decimal { precision: Type::MAX_PRECISION, scale: bytes.take(1)?[0] };
                (ty, ValueRef::I128(bytes.signed(4 << (id - 8))?))
            }
            11 => (Type::Date, ValueRef::I32(bytes.signed(4)? as i32)),
            12 | 13 => (timestamp(id == 12), ValueRef::I64(bytes.signed(8)? as i64)),
            14 => (Type::Float4, ValueRef::F64(f32::from_bits(bytes.signed(4)? as u32).into())),
            15 | 16 => {
                let len = bytes.unsigned(4)?;
                (if id == 15 { Type::Bytea } else { Type::Text }, ValueRef::Bytes(bytes.take(len)?))
            }
            17 => (Type::Time, ValueRef::I64(bytes.signed(8)? as i64)),
            18 | 19 => (timestamp(id == 18), ValueRef::I64((bytes.signed(8)? as i64).div_euclid(1000))),
            20 => (Type::Uuid, ValueRef::Bytes(bytes.take(16)?)),
            _ => return Err(format!("a variant has the unknown type {id}").into()),
        };
        json::write(&ty, value, self.out)
    }
}

#[cfg(test)]
mod tests {
    use tarn_types::jsonb::Jsonb;

    use super::*;

    const KEYS: &[u8] = &[1, 2, 0, 1, 3, b'a', b'b', b'c'];

    fn text(value: &[u8]) -> Result<String, Fault> {
        let (mut json, mut text) = (JsonbBuilder::new(), Vec::new());
        write(KEYS, value, &mut json)?;
        Jsonb::new(json.finish()?).write(&mut text);
        Ok(String::from_utf8(text)?)
    }

    #[test]
    fn a_variant_reads_as_json_and_no_part_of_one_does() {
        let array = [3, 3, 0, 2, 8, 13, 3 << 2, 0xff, 8 << 2, 2, 150, 0, 0, 0, 11 << 2, 1, 0, 0, 0];
        let object = [&[2, 2, 0, 1, 3, 0, 22, 2 << 2 | 1, b'h', b'i'][..], &array].concat();
        assert_eq!(text(&object).unwrap(), r#"{"a": [-1, 1.50, "1970-01-02"], "bc": "hi"}"#);
        assert!((0..object.len()).all(|len| text(&object[..len]).is_err()));
    }

    #[test]
    fn offsets_that_overlap_cannot_multiply_the_work() {
        let doubled = [[3, 2, 0, 0, 0].repeat(60), vec![0]].concat();
        assert_eq!(text(&doubled).unwrap_err().to_string(), MALFORMED);
    }
}
