//! Vectors of scalars as Arrow arrays, sharing their buffers wherever the layouts agree.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, GenericByteViewArray, PrimitiveArray};
use arrow::datatypes::{
    ArrowNativeType, ArrowPrimitiveType, BinaryViewType, ByteViewType, DataType, Date32Type, Decimal64Type,
    Decimal128Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, StringViewType,
    TimestampMicrosecondType,
};
use tarn_types::buffer::{BooleanBuffer, ScalarBuffer};
use tarn_types::datetime::Interval;
use tarn_types::numeric::{Numeric, POWERS_OF_TEN};
use tarn_types::{Error, Flat, Result, SqlState, StringsBuilder, Type, Values, Zone, text};

use super::Form;
use crate::delta::intervals;
use crate::parquet::is_textual;

pub(super) fn array(form: &Form, values: &Flat) -> Result<ArrayRef> {
    let column = Column { form, values };
    Ok(match (form.field.data_type(), values.values()) {
        (DataType::Utf8View, Values::Bytes(strings)) if is_textual(&form.ty) => {
            strings.texts()?;
            // SAFETY: the strings have just been found to be text.
            unsafe { views::<StringViewType>(values) }
        }
        (DataType::Utf8View, _) => {
            let texts = column.texts();
            texts.strings().texts()?;
            // SAFETY: as above.
            unsafe { views::<StringViewType>(&texts) }
        }
        // SAFETY: any bytes are binary.
        (DataType::BinaryView, Values::Bytes(_)) => unsafe { views::<BinaryViewType>(values) },
        (DataType::Boolean, Values::Bool(slots)) => {
            let bits = BooleanBuffer::collect_bool(slots.len(), |row| slots[row] != 0);
            Arc::new(BooleanArray::new(bits, values.nulls().cloned()))
        }
        (DataType::Int32, _) if form.ty == Type::Interval => {
            column.wrap::<Int32Type>(column.counts(intervals::to_months, "year to month")?)
        }
        (DataType::Int64, _) if form.ty == Type::Interval => {
            column.wrap::<Int64Type>(column.counts(intervals::to_micros, "day to second")?)
        }
        (DataType::Int8, Values::I32(slots)) => {
            column.wrap::<Int8Type>(column.map(|row| slots[row].try_into().map_err(|_| not_a_byte(form, slots[row])))?)
        }
        (DataType::Int16, Values::I32(slots)) => column.wrap::<Int16Type>(slots.iter().map(|&n| n as i16).collect()),
        (DataType::Int32, Values::I32(slots)) => column.wrap::<Int32Type>(slots.clone()),
        (DataType::Date32, Values::I32(slots)) => column.wrap::<Date32Type>(slots.clone()),
        (DataType::Int64, Values::I64(slots)) => column.wrap::<Int64Type>(slots.clone()),
        (DataType::Timestamp(..), Values::I64(slots)) => column.wrap::<TimestampMicrosecondType>(slots.clone()),
        (DataType::Float32, Values::F64(slots)) => {
            column.wrap::<Float32Type>(slots.iter().map(|&x| x as f32).collect())
        }
        (DataType::Float64, Values::F64(slots)) => column.wrap::<Float64Type>(slots.clone()),
        (DataType::Decimal64(..), Values::I64(slots)) => column.wrap::<Decimal64Type>(slots.clone()),
        (DataType::Decimal128(..), Values::I128(slots)) => column.wrap::<Decimal128Type>(slots.clone()),
        (DataType::Decimal128(..), Values::I64(_)) => array(form, &values.widen())?,
        (&DataType::Decimal128(precision, scale), Values::Bytes(numerics)) => {
            let unscaled = |row| unscaled(form, &Numeric::decode(numerics.get(row)), precision, scale as u8);
            column.wrap::<Decimal128Type>(column.map(unscaled)?)
        }
        (stored, _) => {
            return Err(Error::unsupported(format_args!(
                "storing {} as {stored} in column \"{}\"",
                form.ty, form.name
            )));
        }
    })
}

struct Column<'a> {
    form: &'a Form,
    values: &'a Flat,
}

impl Column<'_> {
    fn wrap<T: ArrowPrimitiveType>(&self, slots: ScalarBuffer<T::Native>) -> ArrayRef {
        let array = PrimitiveArray::<T>::new(slots, self.values.nulls().cloned());
        Arc::new(array.with_data_type(self.form.field.data_type().clone()))
    }

    /// Converts the rows that are not NULL.
    fn map<T: ArrowNativeType>(&self, slot: impl Fn(usize) -> Result<T>) -> Result<ScalarBuffer<T>> {
        (0..self.values.len()).map(|row| if self.values.is_null(row) { Ok(T::default()) } else { slot(row) }).collect()
    }

    /// Intervals as one of Spark's types, which has only these `fields`.
    fn counts<T: ArrowNativeType>(&self, count: fn(Interval) -> Option<T>, fields: &str) -> Result<ScalarBuffer<T>> {
        let values = self.values.widen();
        self.map(|row| {
            count(Interval::unpack(values.slots::<i128>()[row])).ok_or_else(|| {
                let message = format!("interval is out of range for column \"{}\"", self.form.name);
                Error::new(SqlState::DATETIME_FIELD_OVERFLOW, message)
                    .detail(format!("The column has the Delta type interval {fields}."))
            })
        })
    }

    /// The text form of each row.
    fn texts(&self) -> Flat {
        let (zone, mut bytes) = (Zone::default(), Vec::new());
        let mut texts = StringsBuilder::with_capacity(self.values.len());
        for row in 0..self.values.len() {
            bytes.clear();
            if !self.values.is_null(row) {
                text::write(&self.form.ty, self.values, row, &zone, &mut bytes);
            }
            texts.push(&bytes);
        }
        Flat::from(texts.finish()).with_nulls(self.values.nulls().cloned())
    }
}

/// # Safety
///
/// If `T` is the type of strings, every slot must be UTF-8.
unsafe fn views<T: ByteViewType>(values: &Flat) -> ArrayRef {
    let (strings, nulls) = (values.strings(), values.nulls().cloned());
    let (views, buffers) = (strings.views().clone(), Arc::clone(strings.buffers()));
    // SAFETY: a vector's views are laid out as Arrow's and lie within its buffers. The caller vouches for their bytes.
    Arc::new(unsafe { GenericByteViewArray::<T>::new_unchecked(views, buffers, nulls) })
}

fn not_a_byte(form: &Form, value: i32) -> Error {
    Error::new(
        SqlState::NUMERIC_VALUE_OUT_OF_RANGE,
        format!("value {value} is out of range for column \"{}\"", form.name),
    )
    .detail("The column has the Delta type byte, which holds -128 to 127.")
}

/// A `numeric` that has no scale of its own, as the decimal that stores it.
fn unscaled(form: &Form, value: &Numeric, precision: u8, scale: u8) -> Result<i128> {
    let fitting = value.to_unscaled(scale).filter(|unscaled| unscaled.abs() < POWERS_OF_TEN[usize::from(precision)]);
    let Some(unscaled) = fitting else {
        let detail = format!(
            "Column \"{}\" is stored as decimal({precision},{scale}), which holds finite values below 10^{}.",
            form.name,
            precision - scale
        );
        let error = Error::new(SqlState::NUMERIC_VALUE_OUT_OF_RANGE, "numeric field overflow").detail(detail);
        return Err(error.hint("Declare the column with a precision and a scale."));
    };
    let is_longer = |value: &Numeric| value.scale() > Some(scale.into());
    if is_longer(value) && is_longer(&value.trim_scale()) {
        form.note_rounding();
    }
    Ok(unscaled)
}
