//! Values as the log writes them in text.

use arrow::compute::kernels::cast_utils::parse_decimal;
use arrow::datatypes::Decimal128Type;
use delta_kernel::expressions::Scalar;
use delta_kernel::schema::PrimitiveType;
use tarn_types::{Error, Field, Result, SqlState, Type, Value, Zone, text};

/// Reads a partition value. An empty one is NULL, whatever the type.
pub(crate) fn partition_value(field: &Field, text: Option<&str>) -> Result<Value> {
    let Some(text) = text.filter(|text| !text.is_empty()) else { return Ok(Value::Null) };
    parse(&field.ty, text).ok_or_else(|| {
        let message = format!("invalid value \"{text}\" for partition column \"{}\" of type {}", field.name, field.ty);
        Error::new(SqlState::DATA_CORRUPTED, message)
    })
}

pub(super) fn parse(ty: &Type, text: &str) -> Option<Value> {
    Some(match *ty {
        Type::Bool => Value::Bool(text.to_ascii_lowercase().parse().ok()?),
        Type::Int2 => Value::I32(text.parse::<i16>().ok()?.into()),
        Type::Int4 => Value::I32(text.parse().ok()?),
        Type::Int8 => Value::I64(text.parse().ok()?),
        Type::Float4 => Value::F64(text.parse::<f32>().ok()?.into()),
        Type::Float8 => Value::F64(text.parse().ok()?),
        Type::Decimal { precision, scale } => {
            Value::decimal(parse_decimal::<Decimal128Type>(text, precision, scale.try_into().ok()?).ok()?)
        }
        Type::Text | Type::Varchar(_) | Type::Char(_) | Type::Json | Type::Bytea | Type::Name | Type::Byte => {
            Value::text(text)
        }
        // The scale is that of the decimal which stands in for the value.
        Type::Numeric if text.contains('.') => {
            text::parse(ty, text.trim_end_matches('0').trim_end_matches('.'), &Zone::default()).ok()?
        }
        Type::Numeric
        | Type::WideNumeric { .. }
        | Type::Time
        | Type::TimeTz
        | Type::Interval
        | Type::Uuid
        | Type::Jsonb
        | Type::Oid
        | Type::Xid => text::parse(ty, text, &Zone::default()).ok()?,
        Type::Date => match PrimitiveType::Date.parse_scalar(text) {
            Ok(Scalar::Date(days)) => Value::I32(days),
            _ => return None,
        },
        Type::Timestamp | Type::TimestampTz => Value::I64(timestamp(text)?),
        _ => return None,
    })
}

/// A time with no zone is in UTC. A bare date is left from before its column was widened.
fn timestamp(text: &str) -> Option<i64> {
    ["", "Z", "T00:00:00Z"].iter().find_map(|rest| {
        match PrimitiveType::Timestamp.parse_scalar(&format!("{text}{rest}")) {
            Ok(Scalar::Timestamp(micros)) => Some(micros),
            _ => None,
        }
    })
}
