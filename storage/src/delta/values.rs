//! Values as the log writes them in text.

use arrow::compute::kernels::cast_utils::parse_decimal;
use arrow::datatypes::Decimal128Type;
use delta_kernel::expressions::Scalar;
use delta_kernel::schema::PrimitiveType;
use percent_encoding::percent_decode_str;
use tarn_types::{Error, Field, Result, SqlState, Type, Value, Zone, text};

/// Hive's name for the folder of NULLs.
pub(crate) const NULL_FOLDER: &str = "__HIVE_DEFAULT_PARTITION__";

/// Reads a partition value. An empty one is NULL, whatever the type.
pub(crate) fn partition_value(field: &Field, text: Option<&str>) -> Result<Value> {
    let Some(text) = text.filter(|text| !text.is_empty()) else { return Ok(Value::Null) };
    // Some writers have logged the value as it stands in the name of the file's folder.
    let from_folder = || match text {
        NULL_FOLDER => Some(Value::Null),
        _ => parse(&field.ty, &percent_decode_str(text).decode_utf8().ok()?),
    };
    parse(&field.ty, text).or_else(from_folder).ok_or_else(|| {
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
        Type::Interval if let Some(interval) = super::intervals::parse(text) => Value::I128(interval.pack()),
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
