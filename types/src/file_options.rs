//! What a statement says of how plain files are read. The catalog stores these types as they are.

use serde::{Deserialize, Serialize};

use crate::{Field, Type};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileOptions {
    /// Names and values as they were written. A list is several values under one name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub settings: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty", with = "stored_fields")]
    pub columns: Vec<Field>,
    #[serde(default)]
    pub declared: Declared,
}

/// What [`FileOptions::columns`] are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Declared {
    /// Types for some of the columns that the files have.
    #[default]
    Types,
    /// The table's columns, whatever the files have.
    Columns,
    /// The columns of a table that is being loaded. The files' columns take their types and spelling by name, or in
    /// their order where a file names none. Others are detected.
    Target,
}

impl FileOptions {
    pub fn is_empty(&self) -> bool {
        self.settings.is_empty() && self.columns.is_empty()
    }

    /// The one spelling of an option's name, of which `nullValue` and `null_value` are two.
    pub fn plain_name(name: &str) -> String {
        name.to_lowercase().replace('_', "")
    }
}

/// A field is stored as `pg_attribute` has it: its name, and its type's OID and modifier.
mod stored_fields {
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    use super::{Field, Type};

    pub fn serialize<S: Serializer>(fields: &[Field], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(fields.iter().map(|field| (&field.name, field.ty.oid(), field.ty.typmod())))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Field>, D::Error> {
        let field = |(name, oid, typmod): (String, u32, i32)| {
            let ty = Type::from_oid(oid).ok_or_else(|| D::Error::custom(format!("unknown type {oid}")))?;
            Ok(Field::new(name, ty.with_typmod(typmod)))
        };
        Vec::deserialize(deserializer)?.into_iter().map(field).collect()
    }
}
