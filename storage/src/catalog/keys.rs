//! Indexes and key constraints, which are only recorded.

use tarn_types::{Error, Privileges, Result, SqlState};

use super::create::duplicate;
use super::lookup::TableHandle;
use super::object::{Body, Key, KeyKind, Object, Oid, is_temporary};
use super::transaction::Transaction;

#[derive(Clone, Debug, PartialEq)]
pub struct KeyHandle {
    pub oid: Oid,
    pub name: String,
    pub key: Key,
}

impl Key {
    /// If not, it is a plain index.
    pub fn is_constraint(&self) -> bool {
        !matches!(self.kind, KeyKind::Index { .. })
    }
}

impl Transaction {
    /// The indexes and key constraints of a table.
    pub fn keys(&self, table: Oid) -> Vec<KeyHandle> {
        let handle = |object: &Object| match &object.body {
            Body::Key { table: of, key } if *of == table => {
                Some(KeyHandle { oid: object.oid, name: object.name().to_owned(), key: key.clone() })
            }
            _ => None,
        };
        self.state_of(table).objects().filter_map(handle).collect()
    }

    /// Records a key, under the name that PostgreSQL would choose if none is given. Returns the name.
    pub fn create_key(&mut self, table: &TableHandle, name: Option<&str>, key: Key) -> Result<String> {
        self.check_not_read_only(if key.is_constraint() { "ALTER TABLE" } else { "CREATE INDEX" })?;
        self.check_key(table, name, &key)?;
        self.adopt(table.oid);
        // A foreign key has no index, so its name need only be unique in its table.
        let parent = match key.kind {
            KeyKind::ForeignKey { references, .. } => {
                self.adopt(references);
                table.oid
            }
            _ => {
                self.require_in_schema(self.role(), &table.schema, Privileges::CREATE)?;
                self.adopt_schema(&table.schema)
            }
        };
        let is_taken = |name: &str| match parent == table.oid {
            true => Ok(self.state_of(parent).child(parent, name).is_some()),
            false => self.find(&table.schema, name).map(|found| found.is_some()),
        };
        let name = match name {
            Some(name) if is_taken(name)? => return Err(duplicate(name)),
            Some(name) => name.to_owned(),
            None => choose_name(&table.name, &key, is_taken)?,
        };
        self.add(parent, &name, Body::Key { table: table.oid, key });
        Ok(name)
    }

    fn check_key(&self, table: &TableHandle, name: Option<&str>, key: &Key) -> Result<()> {
        let invalid = |message: String| Err(Error::new(SqlState::INVALID_TABLE_DEFINITION, message));
        let others = self.keys(table.oid);
        if key.kind == KeyKind::PrimaryKey && others.iter().any(|other| other.key.kind == KeyKind::PrimaryKey) {
            return invalid(format!("multiple primary keys for table \"{}\" are not allowed", table.name));
        }
        if matches!(key.kind, KeyKind::ForeignKey { references, .. } if is_temporary(references) != table.is_temporary())
        {
            let kind = if table.is_temporary() { "temporary" } else { "permanent" };
            return invalid(format!("constraints on {kind} tables may reference only {kind} tables"));
        }
        if let Some(name) = name.filter(|_| matches!(key.kind, KeyKind::ForeignKey { .. }))
            && others.iter().any(|other| other.key.is_constraint() && other.name == name)
        {
            let message = format!("constraint \"{name}\" for relation \"{}\" already exists", table.name);
            return Err(Error::new(SqlState::DUPLICATE_OBJECT, message));
        }
        Ok(())
    }

    /// Forgets one of a table's [`Self::keys`].
    pub fn drop_key(&mut self, key: Oid) -> Result<()> {
        self.check_not_read_only("ALTER TABLE")?;
        self.remove(key);
        Ok(())
    }
}

fn choose_name(table: &str, key: &Key, is_taken: impl Fn(&str) -> Result<bool>) -> Result<String> {
    let is_expression = |column: &str| column.contains(['(', ' ']);
    let columns: Vec<&str> = key.columns.iter().map(|it| if is_expression(it) { "expr" } else { it }).collect();
    let columns = columns.join("_");
    let stem = match key.kind {
        KeyKind::PrimaryKey => format!("{table}_pkey"),
        KeyKind::Unique => format!("{table}_{columns}_key"),
        KeyKind::ForeignKey { .. } => format!("{table}_{columns}_fkey"),
        KeyKind::Index { .. } => format!("{table}_{columns}_idx"),
    };
    let (mut name, mut number) = (stem.clone(), 0);
    while is_taken(&name)? {
        number += 1;
        name = format!("{stem}{number}");
    }
    Ok(name)
}
