//! Writes the binary forms.

use std::net::IpAddr;

use super::{EPOCH_DAYS, EPOCH_MICROS, JSONB_VERSION, NULL_LENGTH};
use crate::array::Array;
use crate::datetime::{Interval, ZonedTime, is_finite_date, is_finite_timestamp};
use crate::jsonb::Jsonb;
use crate::numeric::Numeric;
use crate::{Field, Flat, Type, ValueRef, record, reg, text};

/// Appends the binary form of a row that is not NULL.
#[inline]
pub fn write(ty: &Type, values: &Flat, row: usize, out: &mut Vec<u8>) {
    write_value(ty, ValueRef::at(values, row), out);
}

/// Appends the binary form of a value, which for NULL is nothing.
pub fn write_value(ty: &Type, value: ValueRef, out: &mut Vec<u8>) {
    match (value, ty) {
        (ValueRef::Null, _) => {}
        (ValueRef::Bool(value), _) => out.push(value.into()),
        (ValueRef::I32(value), Type::Int2) => out.extend((value as i16).to_be_bytes()),
        (ValueRef::I32(date), Type::Date) if is_finite_date(date) => {
            out.extend(date.saturating_sub(EPOCH_DAYS).to_be_bytes());
        }
        (ValueRef::I32(value), _) => out.extend(value.to_be_bytes()),
        (ValueRef::I64(unscaled), Type::Decimal { scale, .. }) => Numeric::new(unscaled.into(), *scale).send(out),
        (ValueRef::I64(timestamp), Type::Timestamp | Type::TimestampTz) if is_finite_timestamp(timestamp) => {
            out.extend(timestamp.saturating_sub(EPOCH_MICROS).to_be_bytes());
        }
        (ValueRef::I64(packed), Type::TimeTz) => {
            let ZonedTime { time, offset } = ZonedTime::unpack(packed);
            out.extend(time.to_be_bytes());
            write_words([-offset], out);
        }
        (ValueRef::I64(oid), Type::Oid | Type::Xid) => out.extend((oid as u32).to_be_bytes()),
        (ValueRef::I64(value), _) => out.extend(value.to_be_bytes()),
        (ValueRef::I128(unscaled), Type::Decimal { scale, .. }) => Numeric::new(unscaled, *scale).send(out),
        (ValueRef::I128(packed), _) => {
            let Interval { months, days, micros } = Interval::unpack(packed);
            out.extend(micros.to_be_bytes());
            write_words([days, months], out);
        }
        (ValueRef::F64(value), Type::Float4) => out.extend((value as f32).to_be_bytes()),
        (ValueRef::F64(value), _) => out.extend(value.to_be_bytes()),
        (ValueRef::Bytes(bytes), Type::Numeric | Type::WideNumeric { .. }) => Numeric::decode(bytes).send(out),
        (ValueRef::Bytes(bytes), Type::Jsonb) => {
            out.push(JSONB_VERSION);
            Jsonb::new(bytes).write(out);
        }
        (ValueRef::Bytes(bytes), Type::Byte) => out.push(text::text_byte(bytes)),
        (ValueRef::Bytes(bytes), Type::Reg(_)) => out.extend(reg::split(bytes).0.to_be_bytes()),
        (_, &Type::INET) if let Some(Ok(address)) = value.as_str().map(str::parse) => write_address(address, out),
        (ValueRef::Bytes(bytes), _) if let Some(element) = ty.element() => write_array(element, Array::new(bytes), out),
        (ValueRef::Bytes(bytes), Type::Record(fields)) => write_record(fields, bytes, out),
        (ValueRef::Bytes(bytes), _) => out.extend_from_slice(bytes),
    }
}

/// An `inet` is its family, its prefix length, a flag for `cidr`, and the counted bytes of the address.
fn write_address(address: IpAddr, out: &mut Vec<u8>) {
    match address {
        IpAddr::V4(address) => out.extend([2, 32, 0, 4].into_iter().chain(address.octets())),
        IpAddr::V6(address) => out.extend([3, 128, 0, 16].into_iter().chain(address.octets())),
    }
}

fn write_array(element: &Type, array: Array, out: &mut Vec<u8>) {
    let has_nulls = array.elements().any(ValueRef::is_null);
    write_words([array.dimensions().len() as i32, has_nulls.into(), element.oid() as i32], out);
    array.dimensions().for_each(|dimension| write_words([dimension.len as i32, dimension.lower], out));
    array.elements().for_each(|value| write_with_length(element, value, out));
}

fn write_record(fields: &[Field], bytes: &[u8], out: &mut Vec<u8>) {
    write_words([fields.len() as i32], out);
    for (field, value) in fields.iter().zip(record::fields(bytes)) {
        write_words([field.ty.oid() as i32], out);
        write_with_length(&field.ty, value, out);
    }
}

fn write_with_length(ty: &Type, value: ValueRef, out: &mut Vec<u8>) {
    write_words([NULL_LENGTH], out);
    if !value.is_null() {
        let start = out.len();
        write_value(ty, value, out);
        let length = (out.len() - start) as i32;
        out[start - size_of::<i32>()..start].copy_from_slice(&length.to_be_bytes());
    }
}

fn write_words<const N: usize>(words: [i32; N], out: &mut Vec<u8>) {
    out.extend_from_slice(words.map(i32::to_be_bytes).as_flattened());
}
