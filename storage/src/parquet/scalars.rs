//! Arrow arrays of scalars as vectors, sharing their buffers wherever the layouts agree.

use arrow::array::{Array, ArrayRef, AsArray, GenericByteViewArray};
use arrow::compute::cast;
use arrow::datatypes::{
    ArrowPrimitiveType, ByteViewType, DataType, Date32Type, Decimal64Type, Decimal128Type, Float64Type, Int32Type,
    Int64Type, TimeUnit, UInt64Type,
};
use tarn_types::{Charset, Dictionary, Flat, FlatBuilder, Native, Physical, Strings, Type, Value, Vector};

use super::Fault;

/// The SQL type that holds every value of an Arrow type. Whether a timestamp has a zone is for the table to say.
pub(super) fn sql_type(ty: &DataType) -> Option<Type> {
    Some(match *ty {
        DataType::Boolean => Type::Bool,
        DataType::Int8 | DataType::UInt8 | DataType::Int16 => Type::Int2,
        DataType::UInt16 | DataType::Int32 => Type::Int4,
        DataType::UInt32 | DataType::Int64 => Type::Int8,
        DataType::UInt64 => Type::Decimal { precision: 20, scale: 0 },
        DataType::Float16 | DataType::Float32 => Type::Float4,
        DataType::Float64 => Type::Float8,
        DataType::Decimal64(precision, scale) | DataType::Decimal128(precision, scale) => {
            Type::Decimal { precision, scale: scale.try_into().ok()? }
        }
        DataType::Utf8 | DataType::Utf8View => Type::Text,
        DataType::Binary | DataType::BinaryView | DataType::FixedSizeBinary(_) => Type::Bytea,
        DataType::Date32 => Type::Date,
        DataType::Time32(_) | DataType::Time64(_) => Type::Time,
        DataType::Timestamp(..) => Type::Timestamp,
        _ => return None,
    })
}

pub(super) fn vector(array: &ArrayRef) -> Result<Vector, Fault> {
    let Some(array) = array.as_dictionary_opt::<Int32Type>() else { return Ok(flat(array)?.into()) };
    let (entries, keys) = (flat(array.values())?, array.keys());
    if keys.null_count() == 0 {
        return Ok(Vector::Dictionary {
            codes: keys.values().inner().clone().into(),
            dictionary: Dictionary::new(entries),
        });
    }
    let null_code = entries.len() as u32;
    let mut with_null = FlatBuilder::with_capacity(Physical::Bytes, entries.len() + 1);
    with_null.extend_flat(&entries);
    with_null.push(&Value::Null);
    let codes = keys.iter().map(|key| key.map_or(null_code, |key| key as u32)).collect();
    Ok(Vector::Dictionary { codes, dictionary: Dictionary::new(with_null.finish()) })
}

/// The values, laid out as [`sql_type`] says.
pub(super) fn flat(array: &ArrayRef) -> Result<Flat, Fault> {
    let through = |ty| flat(&cast(array, &ty)?);
    let slots = match array.data_type() {
        DataType::Boolean => array.as_boolean().values().iter().map(u8::from).collect::<Vec<_>>().into(),
        DataType::Int8 | DataType::UInt8 | DataType::Int16 | DataType::UInt16 => through(DataType::Int32)?,
        DataType::Int32 => shared::<Int32Type>(array),
        DataType::Date32 => shared::<Date32Type>(array),
        DataType::UInt32 => through(DataType::Int64)?,
        DataType::Int64 => shared::<Int64Type>(array),
        DataType::UInt64 => mapped::<UInt64Type, _>(array, i128::from),
        DataType::Float16 | DataType::Float32 => through(DataType::Float64)?,
        DataType::Float64 => shared::<Float64Type>(array),
        DataType::Decimal64(..) => shared::<Decimal64Type>(array),
        DataType::Decimal128(..=Type::MAX_NARROW_PRECISION, _) => {
            mapped::<Decimal128Type, _>(array, |wide| wide as i64)
        }
        DataType::Decimal128(..) => shared::<Decimal128Type>(array),
        DataType::Time32(_) => through(DataType::Time64(TimeUnit::Microsecond))?,
        DataType::Timestamp(unit, _) | DataType::Time64(unit) => microseconds(&cast(array, &DataType::Int64)?, *unit),
        DataType::Utf8 => through(DataType::Utf8View)?,
        DataType::Binary => through(DataType::BinaryView)?,
        DataType::FixedSizeBinary(_) => through(DataType::Binary)?,
        DataType::Utf8View => views(array.as_string_view()),
        DataType::BinaryView => views(array.as_binary_view()),
        other => return Err(format!("unexpected values of type {other}").into()),
    };
    Ok(slots.with_nulls(array.nulls().cloned()))
}

fn shared<T: ArrowPrimitiveType<Native: Native>>(array: &ArrayRef) -> Flat {
    Flat::new(Native::wrap(array.as_primitive::<T>().values().clone()), None)
}

fn mapped<T: ArrowPrimitiveType, U: Native>(array: &ArrayRef, map: impl Fn(T::Native) -> U) -> Flat {
    array.as_primitive::<T>().values().iter().map(|&value| map(value)).collect::<Vec<_>>().into()
}

fn microseconds(ticks: &ArrayRef, unit: TimeUnit) -> Flat {
    match unit {
        TimeUnit::Second => mapped::<Int64Type, _>(ticks, |ticks| ticks.saturating_mul(1_000_000)),
        TimeUnit::Millisecond => mapped::<Int64Type, _>(ticks, |ticks| ticks.saturating_mul(1000)),
        TimeUnit::Microsecond => shared::<Int64Type>(ticks),
        TimeUnit::Nanosecond => mapped::<Int64Type, _>(ticks, |ticks| ticks.div_euclid(1000)),
    }
}

fn views<T: ByteViewType>(array: &GenericByteViewArray<T>) -> Flat {
    let charset = if T::IS_UTF8 { Charset::Utf8 } else { Charset::Binary };
    let buffers = array.data_buffers().iter().cloned().collect();
    // SAFETY: in an Arrow array of strings every slot is UTF-8, and anything is binary.
    unsafe { Strings::from_parts(array.views().clone(), buffers, charset) }.into()
}
