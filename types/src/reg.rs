//! The OID alias types, such as `regclass`.
//!
//! A value is stored as its OID and then its name, so writing one needs no catalog. Only a cast makes such a value:
//! [`crate::text::parse`] and [`crate::binary::parse`] give the half that they read, which a cast from text completes.

use crate::Value;

/// What an OID alias type names. Each variant is its type's OID.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reg {
    Proc = 24,
    Procedure = 2202,
    Oper = 2203,
    Operator = 2204,
    Class = 2205,
    Type = 2206,
    Config = 3734,
    Dictionary = 3769,
    Namespace = 4089,
    Role = 4096,
    Collation = 4191,
}

impl Reg {
    pub const ALL: [Self; 11] = [
        Self::Proc,
        Self::Procedure,
        Self::Oper,
        Self::Operator,
        Self::Class,
        Self::Type,
        Self::Config,
        Self::Dictionary,
        Self::Namespace,
        Self::Role,
        Self::Collation,
    ];
}

/// Appends a value. Without a name, it is written as its number.
pub fn push(oid: u32, name: &str, out: &mut Vec<u8>) {
    out.extend(oid.to_be_bytes());
    out.extend(name.as_bytes());
}

pub fn build(oid: u32, name: &str) -> Value {
    let mut bytes = Vec::new();
    push(oid, name, &mut bytes);
    Value::Bytes(bytes.into())
}

/// The OID and the name in a value.
pub fn split(bytes: &[u8]) -> (u32, &[u8]) {
    bytes.split_first_chunk().map_or((0, &[]), |(oid, name)| (u32::from_be_bytes(*oid), name))
}
