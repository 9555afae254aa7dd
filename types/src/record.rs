//! Row values. A record is its fields one after another, each a tag byte and a payload, so reading needs no types.

use crate::{Value, ValueRef};

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const I32: u8 = 3;
const I64: u8 = 4;
const I128: u8 = 5;
const F64: u8 = 6;
/// Followed by a length, then that many bytes.
const BYTES: u8 = 7;

/// The record with these fields.
pub fn build<'a>(fields: impl IntoIterator<Item = impl Into<ValueRef<'a>>>) -> Value {
    let mut record = Vec::new();
    fields.into_iter().for_each(|field| push(field.into(), &mut record));
    Value::Bytes(record.into())
}

/// Appends a field to a record. No bytes at all are a record without fields.
pub fn push(field: ValueRef, record: &mut Vec<u8>) {
    let mut append = |tag, payload: &[u8]| {
        record.push(tag);
        record.extend_from_slice(payload);
    };
    match field {
        ValueRef::Null => append(NULL, &[]),
        ValueRef::Bool(value) => append(if value { TRUE } else { FALSE }, &[]),
        ValueRef::I32(value) => append(I32, &value.to_le_bytes()),
        ValueRef::I64(value) => append(I64, &value.to_le_bytes()),
        ValueRef::I128(value) => append(I128, &value.to_le_bytes()),
        ValueRef::F64(value) => append(F64, &value.to_le_bytes()),
        ValueRef::Bytes(bytes) => {
            append(BYTES, &(bytes.len() as u32).to_le_bytes());
            record.extend_from_slice(bytes);
        }
    }
}

/// The fields of a record, in order.
pub fn fields(record: &[u8]) -> Fields<'_> {
    Fields(record)
}

/// An iterator over the fields of a record or the elements of an array.
#[derive(Clone, Debug)]
pub struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    /// The record of the fields that are still to come.
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    fn payload<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }
}

impl<'a> Iterator for Fields<'a> {
    type Item = ValueRef<'a>;

    fn next(&mut self) -> Option<ValueRef<'a>> {
        Some(match *self.0.split_off_first()? {
            FALSE => ValueRef::Bool(false),
            TRUE => ValueRef::Bool(true),
            I32 => ValueRef::I32(i32::from_le_bytes(self.payload()?)),
            I64 => ValueRef::I64(i64::from_le_bytes(self.payload()?)),
            I128 => ValueRef::I128(i128::from_le_bytes(self.payload()?)),
            F64 => ValueRef::F64(f64::from_le_bytes(self.payload()?)),
            BYTES => {
                let length = u32::from_le_bytes(self.payload()?) as usize;
                ValueRef::Bytes(self.0.split_off(..length)?)
            }
            _ => ValueRef::Null,
        })
    }
}
