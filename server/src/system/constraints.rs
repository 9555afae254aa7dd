//! Constraints and indexes, and their SQL.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use tarn_planner::ddl::Condition;
use tarn_storage::{KeyHandle, KeyKind, Oid};
use tarn_types::Result;

use super::lookups::quoted;
use super::objects::{Class, Objects};

/// What is only in a table's log has no recorded OID, so one is hashed. Some clients read OIDs as signed.
const DERIVED_OIDS: Range<Oid> = 16384..1 << 31;

pub fn derived_oid(table: Oid, name: &str) -> Oid {
    let mut hasher = DefaultHasher::new();
    (table, name).hash(&mut hasher);
    DERIVED_OIDS.start + hasher.finish() as Oid % (DERIVED_OIDS.end - DERIVED_OIDS.start)
}

/// A CHECK or a NOT NULL.
#[derive(Clone, PartialEq)]
pub struct Derived {
    table: Oid,
    pub name: String,
    pub columns: Vec<i32>,
    pub rule: Rule,
}

#[derive(Clone, PartialEq)]
pub enum Rule {
    Check { condition: String },
    NotNull { column: String },
}

impl Objects {
    /// The constraints in a table's log, with their OIDs.
    pub fn derived_constraints(&self, class: &Class) -> Vec<(Oid, Derived)> {
        let Some(snapshot) = self.snapshot(class) else { return Vec::new() };
        let (definition, table) = (snapshot.definition(), class.oid);
        let names: Vec<_> = definition.columns.iter().map(|column| column.name.as_str()).collect();
        let checks = definition.checks.iter().map(|check| {
            let parsed = Condition::of(check, &names).ok();
            let columns = parsed.iter().flat_map(|it| it.reads(&names)).map(|position| position as i32 + 1).collect();
            let condition = parsed.as_ref().map_or(check.sql.as_str(), Condition::sql).to_owned();
            Derived { table, name: check.name.clone(), columns, rule: Rule::Check { condition } }
        });
        let required =
            definition.columns.iter().zip(1..).filter(|(column, _)| !column.nullable).map(|(column, number)| {
                let name = format!("{}_{}_not_null", class.name, column.name);
                Derived { table, name, columns: vec![number], rule: Rule::NotNull { column: column.name.clone() } }
            });
        checks.chain(required).map(|constraint| (self.number(&constraint), constraint)).collect()
    }

    fn number(&self, constraint: &Derived) -> Oid {
        let (mut given, mut oid) = (self.derived.lock(), derived_oid(constraint.table, &constraint.name));
        while given.entry(oid).or_insert_with(|| constraint.clone()) != constraint {
            oid += 1;
        }
        oid
    }

    pub(super) fn constraint_sql(&self, oid: Oid, pretty: bool) -> Result<Option<String>> {
        if let Some((_, key)) = self.key(oid)? {
            return self.key_sql(key);
        }
        // The OID nearly always comes from this statement's scan of `pg_constraint`.
        if DERIVED_OIDS.contains(&oid) && !self.derived.lock().contains_key(&oid) {
            self.read_logs(self.classes()?)?;
            self.classes()?.iter().for_each(|class| drop(self.derived_constraints(class)));
        }
        Ok(self.derived.lock().get(&oid).map(|constraint| match &constraint.rule {
            Rule::Check { condition } if pretty => format!("CHECK ({condition})"),
            Rule::Check { condition } => format!("CHECK (({condition}))"),
            Rule::NotNull { column } => format!("NOT NULL {}", quoted(column)),
        }))
    }

    fn key_sql(&self, handle: &KeyHandle) -> Result<Option<String>> {
        let list = |names: &[String]| names.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ");
        let columns = list(&handle.key.columns);
        Ok(match &handle.key.kind {
            KeyKind::Index { .. } => None,
            KeyKind::PrimaryKey => Some(format!("PRIMARY KEY ({columns})")),
            KeyKind::Unique => Some(format!("UNIQUE ({columns})")),
            KeyKind::ForeignKey { references, referenced_columns } => self
                .class_name(*references)?
                .map(|table| format!("FOREIGN KEY ({columns}) REFERENCES {table}({})", list(referenced_columns))),
        })
    }

    /// Each of an index's keys as SQL, and whether it is an expression.
    pub fn index_keys(&self, table: &Class, index: &KeyHandle) -> Vec<(String, bool)> {
        let numbers = self.column_numbers(table, &index.key.columns);
        let key = |(text, number): (&String, i32)| match text.split_once('(') {
            _ if number > 0 => (quoted(text), false),
            Some((before, _)) if !before.contains(' ') && text.ends_with(')') => (text.clone(), true),
            _ => (format!("({text})"), true),
        };
        index.key.columns.iter().zip(numbers).map(key).collect()
    }

    pub(super) fn index_sql(&self, oid: Oid, column: i32, pretty: bool) -> Result<Option<String>> {
        let Some((table, index)) = self.key(oid)?.filter(|(_, key)| is_index(key)) else { return Ok(None) };
        let keys: Vec<_> = self.index_keys(&table, index).into_iter().map(|(text, _)| text).collect();
        if column != 0 {
            return Ok(Some(keys.into_iter().zip(1..).find(|(_, number)| *number == column).unwrap_or_default().0));
        }
        let short = if pretty { self.class_name(table.oid)? } else { None };
        let table = short.unwrap_or_else(|| format!("{}.{}", quoted(&table.schema), quoted(&table.name)));
        let unique = if is_unique(index) { "UNIQUE " } else { "" };
        Ok(Some(format!("CREATE {unique}INDEX {} ON {table} USING btree ({})", quoted(&index.name), keys.join(", "))))
    }
}

pub fn is_index(handle: &KeyHandle) -> bool {
    !matches!(handle.key.kind, KeyKind::ForeignKey { .. })
}

pub fn is_unique(handle: &KeyHandle) -> bool {
    matches!(handle.key.kind, KeyKind::PrimaryKey | KeyKind::Unique | KeyKind::Index { unique: true })
}
