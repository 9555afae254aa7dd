//! Scalars inside `jsonb`: numbers and booleans as themselves, and the rest as strings.

use tarn_types::jsonb::JsonbBuilder;
use tarn_types::numeric::Numeric;
use tarn_types::{Type, ValueRef, Zone};

use super::Fault;

pub(super) fn write(ty: &Type, value: ValueRef, out: &mut JsonbBuilder) -> Result<(), Fault> {
    let scale = if let Type::Decimal { scale, .. } = ty { *scale } else { 0 };
    let is_exact = matches!(ty, Type::Int2 | Type::Int4 | Type::Int8 | Type::Decimal { .. });
    match value {
        ValueRef::Null => out.null(),
        ValueRef::Bool(value) => out.bool(value),
        ValueRef::I32(unscaled) if is_exact => out.number(&Numeric::new(unscaled.into(), scale)),
        ValueRef::I64(unscaled) if is_exact => out.number(&Numeric::new(unscaled.into(), scale)),
        ValueRef::I128(unscaled) if is_exact => out.number(&Numeric::new(unscaled, scale)),
        // A float's text has all the digits that identify it, where a cast would keep fewer.
        ValueRef::F64(_) => out.number(&Numeric::parse(&text(ty, value)?)?),
        ValueRef::Bytes(bytes) if *ty == Type::Text => out.string(std::str::from_utf8(bytes)?),
        _ => out.string(&text(ty, value)?),
    }
    Ok(())
}

/// The text that PostgreSQL gives a scalar in JSON. A `timestamptz` is in UTC, since a cached value has no session.
pub(super) fn text(ty: &Type, value: ValueRef) -> Result<String, Fault> {
    if let ValueRef::Bool(value) = value {
        return Ok(value.to_string());
    }
    let mut bytes = Vec::new();
    tarn_types::text::write_value(ty, value, &Zone::default(), &mut bytes);
    let text = String::from_utf8(bytes)?;
    Ok(match ty {
        Type::Timestamp | Type::TimestampTz => text.replacen(' ', "T", 1).replace("+00", "+00:00"),
        _ => text,
    })
}
