//! How PostgreSQL's catalog and wire protocol identify each type.

use std::sync::Arc;

use crate::built_in::{BuiltIn, HEADER, INTERVAL_FIELDS};
use crate::{Reg, TimePrecision, Type};

const RECORD: u32 = 2249;

/// Each scalar type that SQL can name, without modifiers, and its OID.
static SCALARS: &[(Type, u32)] = &[
    (Type::Bool, 16),
    (Type::Int2, 21),
    (Type::Int4, 23),
    (Type::Int8, 20),
    (Type::Float4, 700),
    (Type::Float8, 701),
    (Type::Numeric, 1700),
    (Type::Text, 25),
    (Type::Varchar(None), 1043),
    (Type::Char(None), 1042),
    (Type::Bytea, 17),
    (Type::Date, 1082),
    (Type::Time, 1083),
    (Type::TimeTz, 1266),
    (Type::Timestamp, 1114),
    (Type::TimestampTz, 1184),
    (Type::Interval, 1186),
    (Type::Uuid, 2950),
    (Type::Json, 114),
    (Type::Jsonb, 3802),
    (Type::Unknown, 705),
    (Type::Name, 19),
    (Type::Byte, 18),
    (Type::Oid, 26),
    (Type::Xid, 28),
    (Type::Int2Vector, 22),
    (Type::OidVector, 30),
    (Type::Void, 2278),
    (Type::ACL_ITEM, 1033),
    (Type::NODE_TREE, 194),
];

impl Type {
    /// The type's `pg_type.oid`.
    pub fn oid(&self) -> u32 {
        let plain = match self {
            Self::Array(element) if matches!(**element, Self::Array(_)) => return element.oid(),
            // An array of a type that has none in PostgreSQL passes for one of text.
            Self::Array(element) => {
                let array = BuiltIn::of(element.oid()).map(|ty| ty.array).filter(|&array| array != 0);
                return array.unwrap_or_else(|| Self::Array(Arc::new(Self::Text)).oid());
            }
            Self::Record(_) => return RECORD,
            Self::Reg(kind) => return *kind as u32,
            Self::Opaque(oid) => return *oid,
            Self::Decimal { .. } | Self::WideNumeric { .. } => &Self::Numeric,
            Self::Varchar(_) => &Self::Varchar(None),
            Self::Char(_) => &Self::Char(None),
            other => other,
        };
        SCALARS.iter().find(|(ty, _)| ty == plain).expect("every scalar type is listed").1
    }

    /// The type with this OID, without modifiers. `record` has none, since its OID does not tell its fields.
    pub fn from_oid(oid: u32) -> Option<Self> {
        let scalar = SCALARS.iter().find(|(_, own)| *own == oid).map(|(ty, _)| ty.clone());
        scalar
            .or_else(|| Reg::ALL.into_iter().find(|&kind| kind as u32 == oid).map(Self::Reg))
            .or_else(|| Some(Self::Array(Arc::new(Self::from_oid(BuiltIn::element_of(oid)?.oid)?))))
    }

    /// As [`Self::typmod`], for a type that may hold a time of which only so much is kept.
    pub fn typmod_with(&self, precision: Option<&TimePrecision>) -> i32 {
        match precision {
            None => self.typmod(),
            Some(&TimePrecision::Digits(digits)) if *self == Self::Interval => 0x7fff << 16 | i32::from(digits),
            Some(&TimePrecision::Digits(digits)) => digits.into(),
            Some(TimePrecision::Field(last)) => {
                INTERVAL_FIELDS.iter().find(|(field, _)| field == last).map_or(-1, |(_, bit)| bit << 16 | 0xffff)
            }
        }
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

    /// The reverse of [`Self::typmod`], for a type without modifiers.
    pub(crate) fn with_typmod(self, typmod: i32) -> Self {
        let modifiers = typmod - HEADER;
        match self {
            _ if modifiers < 0 => self,
            Self::Array(element) => Self::Array(Arc::new(Arc::unwrap_or_clone(element).with_typmod(typmod))),
            Self::Varchar(_) => Self::Varchar(Some(modifiers as u32)),
            Self::Char(_) => Self::Char(Some(modifiers as u32)),
            // The scale is signed, in 11 bits.
            Self::Numeric => match (modifiers >> 16, modifiers << 21 >> 21) {
                (precision, scale) if precision <= Self::MAX_PRECISION.into() && (0..=precision).contains(&scale) => {
                    Self::Decimal { precision: precision as u8, scale: scale as u8 }
                }
                (precision, scale) => Self::WideNumeric { precision: precision as u16, scale: scale as i16 },
            },
            _ => self,
        }
    }

    /// The type's `pg_type.typlen`: its size in PostgreSQL, or a negative number if that varies.
    pub fn typlen(&self) -> i16 {
        BuiltIn::of(self.oid()).map_or(-1, |ty| ty.len)
    }
}
