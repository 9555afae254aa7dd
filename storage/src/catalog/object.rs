//! What the catalog records. These types are stored as they are: a change to one is a change to the format.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tarn_types::{FileOptions, ViewDefinition};

use super::access::{Class, Grant, ROLES, Rights, Role, SUPERUSER};
use super::warehouses::{WAREHOUSES, WarehouseLimits};

/// Names an object for as long as it exists, whatever it is renamed to.
pub type Oid = u32;

/// The parent of schemas, and of the records that have no name.
pub(super) const ROOT: Oid = 0;
/// As in PostgreSQL.
pub(super) const PUBLIC_OID: Oid = 2200;
pub(super) const TEMPORARY_SCHEMA_OID: Oid = TEMPORARY_OIDS.start - 1;

/// Drawn at random, so that servers need not agree on a counter before they commit.
pub(super) const CREATED_OIDS: Range<Oid> = 16384..TEMPORARY_SCHEMA_OID;
pub(super) const TEMPORARY_OIDS: Range<Oid> = 0x3f00_0000..0x4000_0000;
/// Hashed from a folder's path, so that they are stable with nothing written.
pub(super) const DISCOVERED_OIDS: Range<Oid> = 0x4000_0000..0x8000_0000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Object {
    pub oid: Oid,
    /// The object among whose children the name is unique.
    pub parent: Oid,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    #[serde(default = "superuser", skip_serializing_if = "is_superuser")]
    pub owner: Oid,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub acl: Option<Vec<Grant>>,
    #[serde(flatten)]
    pub body: Body,
}

/// A `location` is relative to the lake if it lies inside, so that a lake can be moved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(super) enum Body {
    Database,
    Role(Role),
    Warehouse(WarehouseLimits),
    /// A prefix on which privileges are granted.
    Location {
        location: String,
    },
    /// Its list is given to the objects of the class that its owner creates in its parent.
    DefaultPrivileges {
        class: Class,
    },
    Schema,
    Table {
        origin: Origin,
        format: TableFormat,
        location: String,
        #[serde(default, skip_serializing_if = "FileOptions::is_empty")]
        options: FileOptions,
    },
    View(ViewDefinition),
    Key {
        table: Oid,
        key: Key,
    },
    /// Keeps discovery from finding the Delta table with this id. With no id, it hides a table that cannot be read.
    Hidden {
        location: String,
        delta_id: Option<String>,
    },
    /// The folder of a managed table that was dropped. The time is in milliseconds since 1970.
    Dropped {
        location: String,
        remove_after: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Origin {
    /// Tarn chose the folder, and removes it some time after the table is dropped.
    Managed,
    /// The files are someone else's.
    External,
    /// The same, and it was no superuser who named them.
    Granted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TableFormat {
    Delta,
    Parquet,
    Csv,
    Json,
}

/// An index or a constraint that is recorded, and neither enforced nor trusted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Key {
    #[serde(flatten)]
    pub kind: KeyKind,
    /// Column names. For an index on an expression, its SQL.
    pub columns: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum KeyKind {
    Index { unique: bool },
    PrimaryKey,
    Unique,
    ForeignKey { references: Oid, referenced_columns: Vec<String> },
}

impl Object {
    pub fn named(oid: Oid, parent: Oid, name: &str, body: Body) -> Self {
        Self { parent, name: Some(name.to_owned()), ..Self::unnamed(oid, body) }
    }

    pub fn unnamed(oid: Oid, body: Body) -> Self {
        Self { oid, parent: ROOT, name: None, comment: None, owner: SUPERUSER, acl: None, body }
    }

    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    /// The earliest format of the catalog that can hold it.
    pub fn format(&self) -> u32 {
        match self.body {
            Body::Warehouse(_) | Body::Table { format: TableFormat::Csv | TableFormat::Json, .. } => 2,
            _ => 1,
        }
    }

    pub fn rights(&self, class: Class) -> Rights {
        Rights { class, owner: self.owner, acl: self.acl.clone() }
    }

    /// The objects that this one cannot exist without.
    pub fn requirements(&self) -> Vec<Oid> {
        let mut oids = match &self.body {
            Body::View(view) => {
                // The system relations have no records.
                view.bindings.iter().map(|binding| binding.oid).filter(|oid| *oid >= CREATED_OIDS.start).collect()
            }
            Body::Key { table, key: Key { kind: KeyKind::ForeignKey { references, .. }, .. } } => {
                vec![*table, *references]
            }
            Body::Key { table, .. } => vec![*table],
            Body::Role(role) => role.member_of.iter().flat_map(|it| [it.role, it.grantor]).collect(),
            _ => Vec::new(),
        };
        oids.extend(self.acl.iter().flatten().flat_map(|grant| [grant.grantee, grant.grantor]));
        oids.extend([self.parent, self.owner]);
        // PUBLIC has the OID of the root.
        oids.retain(|oid| ![ROOT, ROLES, WAREHOUSES].contains(oid));
        oids
    }
}

fn superuser() -> Oid {
    SUPERUSER
}

fn is_superuser(owner: &Oid) -> bool {
    *owner == SUPERUSER
}

pub(super) fn is_temporary(oid: Oid) -> bool {
    oid == TEMPORARY_SCHEMA_OID || TEMPORARY_OIDS.contains(&oid)
}
