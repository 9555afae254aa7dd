//! How SQL types are stored: as the nearest Delta type, with the SQL type in the field's metadata where that loses it.

use std::sync::Arc;

use delta_kernel::schema::{ArrayType, DataType, PrimitiveType};
use tarn_types::built_in::BuiltIn;
use tarn_types::{Error, Result, Type};

/// The key of a field's metadata that holds its SQL type. Other engines ignore it.
pub(super) const SQL_TYPE: &str = "tarn.type";
/// The key for a column's [`tarn_types::TimePrecision`].
pub(super) const PRECISION: &str = "tarn.precision";

/// The type of a scalar's values in data files. Whatever becomes `Text` is stored in its PostgreSQL text form.
fn stored_type(ty: &Type) -> Type {
    match ty {
        Type::Numeric => Type::Decimal { precision: 38, scale: 18 },
        Type::WideNumeric { .. }
        | Type::Varchar(_)
        | Type::Char(_)
        | Type::Time
        | Type::TimeTz
        | Type::Interval
        | Type::Uuid
        | Type::Name
        | Type::Byte
        | Type::Oid
        | Type::Xid
        | Type::Int2Vector
        | Type::OidVector
        | Type::Opaque(_)
        | Type::Json
        | Type::Jsonb => Type::Text,
        _ => ty.clone(),
    }
}

pub(super) fn delta_type(ty: &Type) -> Result<DataType> {
    Ok(match stored_type(ty) {
        Type::Bool => DataType::BOOLEAN,
        Type::Int2 => DataType::SHORT,
        Type::Int4 => DataType::INTEGER,
        Type::Int8 => DataType::LONG,
        Type::Float4 => DataType::FLOAT,
        Type::Float8 => DataType::DOUBLE,
        Type::Decimal { precision, scale } => DataType::decimal(precision, scale)
            .map_err(|_| Error::unsupported(format_args!("a column of type numeric({precision},{scale})")))?,
        Type::Text | Type::Unknown => DataType::STRING,
        Type::Bytea => DataType::BINARY,
        Type::Date => DataType::DATE,
        Type::Timestamp => DataType::TIMESTAMP_NTZ,
        Type::TimestampTz => DataType::TIMESTAMP,
        Type::Array(element) => ArrayType::new(delta_type(&element)?, true).into(),
        _ => return Err(Error::unsupported(format_args!("a column of type {ty}"))),
    })
}

/// What to record under [`SQL_TYPE`], if the Delta type does not say it all.
pub(crate) fn annotation(ty: &Type) -> Option<String> {
    match ty {
        Type::Array(element) => Some(format!("{}[]", annotation(element)?)),
        Type::Varchar(Some(length)) | Type::Char(Some(length)) => Some(format!("{ty}({length})")),
        Type::WideNumeric { precision, scale } => Some(format!("{ty}({precision},{scale})")),
        _ => (stored_type(ty) != *ty).then(|| ty.to_string()),
    }
}

/// The type that an annotation names. It is void if another engine has since changed the field's Delta type.
pub(super) fn annotated(annotation: &str, stored: &DataType) -> Option<Type> {
    if let Some(element) = annotation.strip_suffix("[]") {
        let DataType::Array(array) = stored else { return None };
        let element = annotated(element, &array.element_type).filter(|ty| !matches!(ty, Type::Array(_)))?;
        return Some(Type::Array(Arc::new(element)));
    }
    let (name, modifiers) =
        annotation.strip_suffix(')').and_then(|rest| rest.split_once('(')).unwrap_or((annotation, ""));
    let numeric = match modifiers.split_once(',') {
        Some((precision, scale)) => {
            Type::WideNumeric { precision: precision.parse().ok()?, scale: scale.parse().ok()? }
        }
        None => Type::Numeric,
    };
    use Type::{Char, Interval, Json, Jsonb, Time, TimeTz, Uuid, Varchar};
    let length = modifiers.parse().ok();
    let known = [Varchar(length), Char(length), numeric, Time, TimeTz, Interval, Uuid, Json, Jsonb];
    let listed =
        BuiltIn::named(name.trim_matches('"')).map(|ty| Type::from_oid(ty.oid).unwrap_or(Type::Opaque(ty.oid)));
    known.into_iter().chain(listed).find(|ty| ty.to_string() == name && delta_type(ty).is_ok_and(|ty| ty == *stored))
}

pub(super) fn scalar_type(primitive: &PrimitiveType) -> Type {
    match primitive {
        PrimitiveType::Boolean => Type::Bool,
        PrimitiveType::Byte | PrimitiveType::Short => Type::Int2,
        PrimitiveType::Integer => Type::Int4,
        PrimitiveType::Long => Type::Int8,
        PrimitiveType::Float => Type::Float4,
        PrimitiveType::Double => Type::Float8,
        PrimitiveType::Decimal(decimal) => Type::Decimal { precision: decimal.precision(), scale: decimal.scale() },
        // No file stores a void column, so it reads as NULL.
        PrimitiveType::String | PrimitiveType::Void => Type::Text,
        PrimitiveType::Binary => Type::Bytea,
        PrimitiveType::Date => Type::Date,
        PrimitiveType::Timestamp => Type::TimestampTz,
        PrimitiveType::TimestampNtz => Type::Timestamp,
        PrimitiveType::IntervalYearMonth | PrimitiveType::IntervalDayTime => Type::Interval,
    }
}
