//! Reads the binary forms.

use super::{EPOCH_DAYS, EPOCH_MICROS, JSONB_VERSION, NULL_LENGTH};
use crate::array::{ArrayBuilder, Dimension, check_dimension_count, element_count};
use crate::datetime::{
    Interval, MICROS_PER_DAY, ZonedTime, checked_date, checked_timestamp, is_finite_date, is_finite_timestamp,
    out_of_range,
};
use crate::numeric::Numeric;
use crate::{Error, Field, Result, SqlState, Type, Value, Zone, record, reg, text};

/// Reads a value that takes up all of `bytes`.
pub fn parse(ty: &Type, bytes: &[u8]) -> Result<Value> {
    let mut reader = Reader(bytes);
    let value = reader.value(ty)?;
    if reader.0.is_empty() { Ok(value) } else { Err(invalid("incorrect binary data format")) }
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn value(&mut self, ty: &Type) -> Result<Value> {
        Ok(match ty {
            Type::Bool => Value::Bool(self.fixed()? != [0]),
            Type::Int2 => Value::I32(i16::from_be_bytes(self.fixed()?).into()),
            Type::Int4 => Value::I32(self.i32()?),
            Type::Int8 => Value::I64(self.i64()?),
            Type::Float4 => Value::F64(f32::from_be_bytes(self.fixed()?).into()),
            Type::Float8 => Value::F64(f64::from_be_bytes(self.fixed()?)),
            Type::Decimal { precision, scale } => Value::decimal(self.numeric()?.to_decimal(*precision, *scale)?),
            Type::Numeric => self.numeric()?.to_value(),
            Type::WideNumeric { precision, scale } => {
                self.numeric()?.fit((*precision).into(), (*scale).into())?.to_value()
            }
            Type::Unknown | Type::Text | Type::Varchar(_) | Type::Char(_) | Type::Json => self.text(ty)?,
            Type::Jsonb => match self.fixed()? {
                [JSONB_VERSION] => self.text(ty)?,
                [version] => return Err(invalid(format!("unsupported jsonb version number {version}"))),
            },
            Type::Bytea => Value::Bytes(std::mem::take(&mut self.0).into()),
            Type::Uuid => Value::Bytes(self.fixed::<16>()?.into()),
            Type::Date => Value::I32(match self.i32()? {
                days if is_finite_date(days) => checked_date(i64::from(days) + i64::from(EPOCH_DAYS))?,
                infinity => infinity,
            }),
            Type::Time => match self.i64()? {
                time @ 0..=MICROS_PER_DAY => Value::I64(time),
                _ => return Err(out_of_range("time")),
            },
            Type::TimeTz => match (self.i64()?, self.i32()?) {
                (time @ 0..=MICROS_PER_DAY, west @ -57_599..=57_599) => {
                    Value::I64(ZonedTime { time, offset: -west }.pack())
                }
                _ => return Err(out_of_range("time")),
            },
            Type::Timestamp | Type::TimestampTz => Value::I64(match self.i64()? {
                micros if is_finite_timestamp(micros) => {
                    checked_timestamp(i128::from(micros) + i128::from(EPOCH_MICROS))?
                }
                infinity => infinity,
            }),
            Type::Interval => {
                Value::I128(Interval { micros: self.i64()?, days: self.i32()?, months: self.i32()? }.pack())
            }
            Type::Name | Type::Void | Type::Opaque(_) => self.text(ty)?,
            Type::Byte => Value::text(&text::byte_text(self.fixed::<1>()?[0])),
            Type::Oid | Type::Xid => Value::I64((self.i32()? as u32).into()),
            Type::Reg(_) => reg::build(self.i32()? as u32, ""),
            Type::Int2Vector => self.array(&Type::Int2)?,
            Type::OidVector => self.array(&Type::Oid)?,
            Type::Array(element) => self.array(element)?,
            Type::Record(fields) => self.record(fields)?,
        })
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        let short = || Error::new(SqlState::PROTOCOL_VIOLATION, "insufficient data left in message");
        self.0.split_off(..length).ok_or_else(short)
    }

    fn fixed<const N: usize>(&mut self) -> Result<[u8; N]> {
        Ok(self.take(N)?.as_chunks().0[0])
    }

    fn i32(&mut self) -> Result<i32> {
        self.fixed().map(i32::from_be_bytes)
    }

    fn i64(&mut self) -> Result<i64> {
        self.fixed().map(i64::from_be_bytes)
    }

    fn count(&mut self, what: &str) -> Result<usize> {
        let count = self.i32()?;
        count.try_into().map_err(|_| invalid(format!("invalid {what}: {count}")))
    }

    fn text(&mut self, ty: &Type) -> Result<Value> {
        text::parse(ty, text::from_utf8(std::mem::take(&mut self.0))?, &Zone::default())
    }

    fn numeric(&mut self) -> Result<Numeric> {
        let mut word = || self.fixed().map(u16::from_be_bytes);
        let (count, weight, sign, scale) = (word()?, word()?, word()?, word()?);
        let groups: Vec<u16> = (0..count).map(|_| word()).collect::<Result<_>>()?;
        Numeric::receive(weight as i16, sign, scale, &groups)
    }

    fn array(&mut self, element: &Type) -> Result<Value> {
        let rank = self.count("number of dimensions")?;
        check_dimension_count(rank)?;
        if !matches!(self.i32()?, 0 | 1) {
            return Err(invalid("invalid array flags"));
        }
        self.expect_type(element, "array element type")?;
        let dimension = |_| Ok(Dimension { len: self.count("array length")?, lower: self.i32()? });
        let dimensions: Vec<Dimension> = (0..rank).map(dimension).collect::<Result<_>>()?;
        let mut builder = ArrayBuilder::new();
        for _ in 0..element_count(&dimensions)? {
            builder.push(&self.nested(element)?);
        }
        builder.shape(dimensions)?;
        Ok(Value::Bytes(builder.finish().into()))
    }

    fn record(&mut self, fields: &[Field]) -> Result<Value> {
        let count = self.count("number of columns")?;
        if count != fields.len() {
            let message = format!("wrong number of columns: {count}, expected {}", fields.len());
            return Err(Error::new(SqlState::DATATYPE_MISMATCH, message));
        }
        let value = |field: &Field| self.expect_type(&field.ty, "type").and_then(|()| self.nested(&field.ty));
        Ok(record::build(&fields.iter().map(value).collect::<Result<Vec<_>>>()?))
    }

    fn expect_type(&mut self, ty: &Type, what: &str) -> Result<()> {
        let oid = self.i32()? as u32;
        if oid == ty.oid() {
            return Ok(());
        }
        let message = format!("binary data has {what} {oid} instead of expected {} ({ty})", ty.oid());
        Err(Error::new(SqlState::DATATYPE_MISMATCH, message))
    }

    /// Reads a length, and a value of that length.
    fn nested(&mut self, ty: &Type) -> Result<Value> {
        match self.i32()? {
            NULL_LENGTH => Ok(Value::Null),
            length => parse(ty, self.take(length as u32 as usize)?),
        }
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(SqlState::INVALID_BINARY_REPRESENTATION, message)
}
