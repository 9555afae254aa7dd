//! How PostgreSQL's catalog and wire protocol identify each type.

use std::sync::Arc;

use crate::Type;

const RECORD: u32 = 2249;
const RECORD_ARRAY: u32 = 2287;

/// A type modifier counts the four bytes of PostgreSQL's length header.
const HEADER: i32 = 4;

/// Each scalar type without modifiers, its OID, and the OID of its arrays.
static SCALARS: [(Type, u32, u32); 21] = [
    (Type::Bool, 16, 1000),
    (Type::Int2, 21, 1005),
    (Type::Int4, 23, 1007),
    (Type::Int8, 20, 1016),
    (Type::Float4, 700, 1021),
    (Type::Float8, 701, 1022),
    (Type::Numeric, 1700, 1231),
    (Type::Text, 25, 1009),
    (Type::Varchar(None), 1043, 1015),
    (Type::Char(None), 1042, 1014),
    (Type::Bytea, 17, 1001),
    (Type::Date, 1082, 1182),
    (Type::Time, 1083, 1183),
    (Type::TimeTz, 1266, 1270),
    (Type::Timestamp, 1114, 1115),
    (Type::TimestampTz, 1184, 1185),
    (Type::Interval, 1186, 1187),
    (Type::Uuid, 2950, 2951),
    (Type::Json, 114, 199),
    (Type::Jsonb, 3802, 3807),
    (Type::Unknown, 705, 1009),
];

impl Type {
    /// The type's `pg_type.oid`.
    pub fn oid(&self) -> u32 {
        match self {
            Self::Array(element) => element.oids().1,
            _ => self.oids().0,
        }
    }

    /// The OIDs of the innermost element type and of its arrays.
    fn oids(&self) -> (u32, u32) {
        let plain = match self {
            Self::Array(element) => return element.oids(),
            Self::Record(_) => return (RECORD, RECORD_ARRAY),
            Self::Decimal { .. } | Self::WideNumeric { .. } => &Self::Numeric,
            Self::Varchar(_) => &Self::Varchar(None),
            Self::Char(_) => &Self::Char(None),
            other => other,
        };
        let (_, oid, array) = SCALARS.iter().find(|(ty, ..)| ty == plain).expect("every scalar type is listed");
        (*oid, *array)
    }

    /// The type with this OID, without modifiers. `record` has none, since its OID does not tell its fields.
    pub fn from_oid(oid: u32) -> Option<Self> {
        SCALARS.iter().find_map(|(ty, scalar, array)| {
            (oid == *scalar).then(|| ty.clone()).or_else(|| (oid == *array).then(|| Self::Array(Arc::new(ty.clone()))))
        })
    }

    /// The type's modifiers as in `pg_attribute.atttypmod`, or -1 if it has none.
    pub fn typmod(&self) -> i32 {
        match self {
            Self::Decimal { precision, scale } => (i32::from(*precision) << 16 | i32::from(*scale)) + HEADER,
            Self::WideNumeric { precision, scale } => {
                (i32::from(*precision) << 16 | i32::from(*scale) & 0x7ff) + HEADER
            }
            Self::Varchar(Some(length)) | Self::Char(Some(length)) => (*length as i32).saturating_add(HEADER),
            Self::Array(element) => element.typmod(),
            _ => -1,
        }
    }

    /// The type's `pg_type.typlen`: its size in PostgreSQL, or a negative number if that varies.
    pub fn typlen(&self) -> i16 {
        match self {
            Self::Bool => 1,
            Self::Int2 => 2,
            Self::Int4 | Self::Float4 | Self::Date => 4,
            Self::Int8 | Self::Float8 | Self::Time | Self::Timestamp | Self::TimestampTz => 8,
            Self::TimeTz => 12,
            Self::Interval | Self::Uuid => 16,
            Self::Unknown => -2,
            _ => -1,
        }
    }
}
