//! Types as resolution sees them: without modifiers, and in categories.

use tarn_types::{Error, Field, Result, SqlState, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Category {
    Array,
    Boolean,
    DateTime,
    Internal,
    Number,
    Pseudo,
    String,
    Timespan,
    Other,
    Unknown,
}

impl Category {
    pub fn of(ty: &Type) -> Self {
        match ty {
            Type::Unknown => Self::Unknown,
            Type::Bool => Self::Boolean,
            Type::Int2 | Type::Int4 | Type::Int8 | Type::Float4 | Type::Float8 => Self::Number,
            Type::Decimal { .. } | Type::Numeric | Type::WideNumeric { .. } => Self::Number,
            Type::Text | Type::Varchar(_) | Type::Char(_) => Self::String,
            Type::Date | Type::Time | Type::TimeTz | Type::Timestamp | Type::TimestampTz => Self::DateTime,
            Type::Interval => Self::Timespan,
            Type::Bytea | Type::Uuid | Type::Json | Type::Jsonb => Self::Other,
            Type::Oid | Type::Reg(_) => Self::Number,
            Type::Name => Self::String,
            Type::Byte | &Type::NODE_TREE => Self::Internal,
            Type::Xid | Type::Opaque(_) => Self::Other,
            Type::Array(_) | Type::Int2Vector | Type::OidVector => Self::Array,
            Type::Record(_) | Type::Void => Self::Pseudo,
        }
    }
}

/// Whether the type wins ties within its category.
pub fn is_preferred(ty: &Type) -> bool {
    matches!(ty, Type::Bool | Type::Float8 | Type::Oid | Type::Text | Type::TimestampTz | Type::Interval)
}

/// The type without its modifiers.
pub fn base(ty: &Type) -> Type {
    match ty {
        Type::Decimal { .. } | Type::WideNumeric { .. } => Type::Numeric,
        Type::Varchar(_) => Type::Varchar(None),
        Type::Char(_) => Type::Char(None),
        Type::Array(element) => Type::Array(base(element).into()),
        Type::Record(fields) => Type::Record(fields.iter().map(|it| Field::new(&it.name, base(&it.ty))).collect()),
        other => other.clone(),
    }
}

/// Whether values of the type can be tested for equality and ordered.
pub fn is_comparable(ty: &Type) -> bool {
    match ty {
        Type::Array(element) => is_comparable(element),
        Type::Record(fields) => fields.iter().all(|field| is_comparable(&field.ty)),
        _ => !matches!(ty, Type::Json | Type::Void),
    }
}

pub fn require_order(ty: &Type) -> Result<()> {
    if is_comparable(ty) {
        return Ok(());
    }
    Err(Error::new(SqlState::UNDEFINED_FUNCTION, format!("could not identify a comparison function for type {ty}")))
}
