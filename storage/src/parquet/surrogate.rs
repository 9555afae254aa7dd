//! Reads the SQL types that Delta lacks back from the types that stand in for them.

use tarn_types::numeric::Numeric;
use tarn_types::{Flat, FlatBuilder, Result, StringsBuilder, Type, Value, Zone, text};

use crate::delta::intervals;

/// Whether values of the type are stored as the strings that they are.
pub(crate) fn is_textual(ty: &Type) -> bool {
    matches!(
        ty,
        Type::Text
            | Type::Varchar(_)
            | Type::Char(_)
            | Type::Json
            | Type::Unknown
            | Type::Name
            | Type::Byte
            | Type::Opaque(_)
    )
}

/// Whether `stored` stands in for `wanted`. Its bounds then say nothing of the values.
pub(crate) fn stands_in(stored: &Type, wanted: &Type) -> bool {
    match wanted {
        Type::Numeric => matches!(stored, Type::Decimal { .. } | Type::Text),
        Type::WideNumeric { .. } | Type::Oid | Type::Xid | Type::Int2Vector | Type::OidVector => *stored == Type::Text,
        Type::Interval => matches!(stored, Type::Text | Type::Int4 | Type::Int8),
        Type::Time | Type::TimeTz | Type::Uuid | Type::Jsonb | Type::Array(_) | Type::Record(_) => {
            *stored == Type::Text
        }
        _ => false,
    }
}

/// The values that `values` stand in for.
pub(super) fn restore(values: &Flat, stored: &Type, wanted: &Type) -> Result<Flat> {
    let restored = match *stored {
        Type::Decimal { scale, .. } => {
            let mut numerics = StringsBuilder::with_capacity(values.len());
            for &unscaled in values.widen().slots::<i128>() {
                Numeric::new(unscaled, scale).trim_scale().push_to(&mut numerics);
            }
            Flat::from(numerics.finish())
        }
        Type::Int4 => Vec::from_iter(values.slots().iter().map(|&months| intervals::of_months(months).pack())).into(),
        Type::Int8 => Vec::from_iter(values.slots().iter().map(|&micros| intervals::of_micros(micros).pack())).into(),
        _ => return parse(values, wanted),
    };
    Ok(restored.with_nulls(values.nulls().cloned()))
}

fn parse(values: &Flat, wanted: &Type) -> Result<Flat> {
    let (texts, zone) = (values.strings().texts()?, Zone::default());
    let mut parsed = FlatBuilder::with_capacity(wanted.physical(), values.len());
    for row in 0..values.len() {
        parsed.push(&if values.is_null(row) { Value::Null } else { text::parse(wanted, texts.get(row), &zone)? });
    }
    Ok(parsed.finish())
}
