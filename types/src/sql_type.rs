//! SQL types, and how each is stored.

use std::fmt;
use std::sync::Arc;

use crate::Reg;
use crate::built_in::BuiltIn;

/// How values are laid out in a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Physical {
    /// One byte, 0 or 1.
    Bool,
    I32,
    I64,
    I128,
    F64,
    /// 16-byte views.
    Bytes,
}

/// A PostgreSQL type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// A quoted literal, NULL or parameter whose context has not yet given it a type.
    Unknown,
    Bool,
    /// Stored as `I32`.
    Int2,
    Int4,
    Int8,
    /// Stored as `F64`, holding only values that an `f32` can.
    Float4,
    Float8,
    /// A `numeric` whose scale is known at bind time, stored as the value times 10^scale.
    ///
    /// `precision` is an upper bound of at most 38. Up to 18, vectors are always `I64`. Above that, each vector is
    /// `I64` or `I128`, as narrow as its producer could make it.
    Decimal {
        precision: u8,
        scale: u8,
    },
    /// A `numeric` with a scale per value, stored as bytes.
    Numeric,
    /// A `numeric` declared with digits that no [`Type::Decimal`] has: more than 38, or a scale outside the precision.
    /// It is stored as [`Type::Numeric`] is, and functions see it as one.
    WideNumeric {
        precision: u16,
        scale: i16,
    },
    Text,
    Varchar(Option<u32>),
    /// Blank-padded. Trailing spaces do not count in comparisons.
    Char(Option<u32>),
    Bytea,
    /// Days since 1970-01-01. The least and greatest `i32` are the infinities.
    Date,
    /// Microseconds since midnight.
    Time,
    /// A time and an offset, packed in an `I64`.
    TimeTz,
    /// Microseconds since 1970-01-01 00:00. The least and greatest `i64` are the infinities.
    Timestamp,
    /// As [`Type::Timestamp`], in UTC.
    TimestampTz,
    /// Months, days and microseconds, packed in an `I128`.
    Interval,
    /// The 16 bytes themselves.
    Uuid,
    Json,
    Jsonb,
    /// An array of any number of dimensions, stored as bytes.
    Array(Arc<Type>),
    /// A row value, stored as bytes.
    Record(Arc<[Field]>),
    /// An identifier. It is stored as text, and has no limit on its length.
    Name,
    /// `"char"`, stored as its text.
    Byte,
    /// Unsigned, so stored as `I64`.
    Oid,
    /// Stored as [`Type::Oid`] is.
    Xid,
    /// An OID alias, stored as [`crate::reg`] says.
    Reg(Reg),
    /// Stored as an array whose subscripts begin at 0.
    Int2Vector,
    OidVector,
    /// The result of a function that has none, stored as an empty string.
    Void,
    /// The type with this OID, which only system relations have values of. It is stored as its text.
    Opaque(u32),
}

/// A named column of a table, a result or a record.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub name: String,
    pub ty: Type,
}

impl Field {
    pub fn new(name: impl Into<String>, ty: Type) -> Self {
        Self { name: name.into(), ty }
    }
}

impl Type {
    /// The most digits of a [`Type::Decimal`].
    pub const MAX_PRECISION: u8 = 38;
    /// The most digits that always fit an `i64`.
    pub const MAX_NARROW_PRECISION: u8 = 18;

    pub const ACL_ITEM: Self = Self::Opaque(1033);
    pub const INET: Self = Self::Opaque(869);
    /// `pg_node_tree`, which here holds an expression's SQL.
    pub const NODE_TREE: Self = Self::Opaque(194);

    /// The type of the elements of an array, an `int2vector` or an `oidvector`.
    pub fn element(&self) -> Option<&Self> {
        match self {
            Self::Array(element) => Some(element),
            Self::Int2Vector => Some(&Self::Int2),
            Self::OidVector => Some(&Self::Oid),
            _ => None,
        }
    }

    /// How the type is stored. A wide [`Type::Decimal`] reports `I128`, though its vectors may be narrower.
    pub fn physical(&self) -> Physical {
        match self {
            Self::Bool => Physical::Bool,
            Self::Int2 | Self::Int4 | Self::Date => Physical::I32,
            Self::Int8 | Self::Time | Self::TimeTz | Self::Timestamp | Self::TimestampTz | Self::Oid | Self::Xid => {
                Physical::I64
            }
            Self::Decimal { precision, .. } if *precision <= Self::MAX_NARROW_PRECISION => Physical::I64,
            Self::Decimal { .. } | Self::Interval => Physical::I128,
            Self::Float4 | Self::Float8 => Physical::F64,
            Self::Unknown
            | Self::Numeric
            | Self::WideNumeric { .. }
            | Self::Text
            | Self::Varchar(_)
            | Self::Char(_)
            | Self::Bytea
            | Self::Uuid
            | Self::Json
            | Self::Jsonb
            | Self::Name
            | Self::Byte
            | Self::Reg(_)
            | Self::Int2Vector
            | Self::OidVector
            | Self::Void
            | Self::Opaque(_)
            | Self::Array(_)
            | Self::Record(_) => Physical::Bytes,
        }
    }

    /// As [`Self::physical`], but `I64` for every decimal: what a vector starts as, until a value makes it widen.
    pub fn narrowest(&self) -> Physical {
        if matches!(self, Self::Decimal { .. }) { Physical::I64 } else { self.physical() }
    }
}

/// The name that PostgreSQL uses in messages, without modifiers.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unknown => "unknown",
            Self::Bool => "boolean",
            Self::Int2 => "smallint",
            Self::Int4 => "integer",
            Self::Int8 => "bigint",
            Self::Float4 => "real",
            Self::Float8 => "double precision",
            Self::Decimal { .. } | Self::Numeric | Self::WideNumeric { .. } => "numeric",
            Self::Text => "text",
            Self::Varchar(_) => "character varying",
            Self::Char(_) => "character",
            Self::Bytea => "bytea",
            Self::Date => "date",
            Self::Time => "time without time zone",
            Self::TimeTz => "time with time zone",
            Self::Timestamp => "timestamp without time zone",
            Self::TimestampTz => "timestamp with time zone",
            Self::Interval => "interval",
            Self::Uuid => "uuid",
            Self::Json => "json",
            Self::Jsonb => "jsonb",
            Self::Array(element) => return write!(f, "{element}[]"),
            Self::Record(_) => "record",
            Self::Byte => "\"char\"",
            Self::Name
            | Self::Oid
            | Self::Xid
            | Self::Reg(_)
            | Self::Int2Vector
            | Self::OidVector
            | Self::Void
            | Self::Opaque(_) => BuiltIn::of(self.oid()).map_or("unknown", |ty| ty.name),
        })
    }
}
