//! Drops objects, with what depends on them.

use std::sync::Arc;

use tarn_types::{Error, Result, SqlState};

use super::discovery::TableName;
use super::folders::removal_time;
use super::lookup::Kind;
use super::object::{Body, KeyKind, Object, Oid, Origin, ROOT, is_temporary};
use super::rename::uses_column;
use super::schemas::{TEMPORARY_SCHEMA, no_schema};
use super::transaction::Transaction;

/// An object that a DROP takes with it only under CASCADE, and a description of what it depends on.
type Casualty = (Oid, String);

impl Transaction {
    /// Drops relations, each named with or without its schema. Returns the notices for the client.
    pub fn drop_relations(
        &mut self,
        kind: Kind,
        names: &[(Option<TableName>, TableName)],
        if_exists: bool,
        cascade: bool,
    ) -> Result<Vec<Error>> {
        self.check_not_read_only(&format!("DROP {}", kind.to_string().to_uppercase()))?;
        let (mut targets, mut notices) = (Vec::new(), Vec::new());
        for &(schema, name) in names {
            let Some(entry) = self.lookup(schema, name)? else {
                notices.push(tolerate(self.missing(kind, schema, name)?, if_exists)?);
                continue;
            };
            entry.expect(kind).map_err(|error| {
                let command = entry.kind.to_string().to_uppercase();
                error.hint(format!("Use DROP {command} to remove {}.", entry.kind.with_article()))
            })?;
            if entry.schema == TEMPORARY_SCHEMA || self.require_schema_owner(&entry.schema).is_err() {
                self.require_owner(&entry)?;
            }
            self.check_not_constraint(entry.oid)?;
            self.adopt(entry.oid);
            targets.push(entry.oid);
        }
        notices.extend(self.drop_objects(targets, cascade)?);
        Ok(notices)
    }

    /// Returns the notices for the client.
    pub fn drop_schemas(&mut self, names: &[TableName], if_exists: bool, cascade: bool) -> Result<Vec<Error>> {
        self.check_not_read_only("DROP SCHEMA")?;
        let (mut targets, mut notices) = (Vec::new(), Vec::new());
        for &name in names {
            match self.lasting_schema(name) {
                Ok(schema) => {
                    self.require_schema_owner(&schema)?;
                    self.relations_in(&schema, |_| true)?.into_iter().for_each(|oid| self.adopt(oid));
                    targets.push(self.adopt_schema(&schema));
                }
                Err(error) if error.state == SqlState::INVALID_SCHEMA_NAME => notices.push(tolerate(error, if_exists)?),
                Err(error) => return Err(error),
            }
        }
        notices.extend(self.drop_objects(targets, cascade)?);
        Ok(notices)
    }

    /// Drops the keys on a column that is being dropped, and under `cascade` what reads it. Returns the notice of that.
    pub fn drop_column(&mut self, table: Oid, column: &str, cascade: bool) -> Result<Option<Error>> {
        let subject = format!("column {column} of {}", self.describe(table));
        let users = self.objects().filter(|object| uses_column(object, table, column));
        let (own, others): (Vec<_>, Vec<_>) = users.partition(|object| host(object) == Some(table));
        let casualties = others.iter().map(|object| (object.oid, subject.clone())).collect();
        let doomed = own.iter().chain(&others).map(|object| object.oid).collect();
        let notice = self.drop_with_dependents(doomed, casualties, Some(subject), cascade)?;
        self.retarget_column(table, column, None);
        Ok(notice)
    }

    /// Drops every temporary table and view.
    pub fn discard_temporaries(&mut self) {
        self.temporaries.objects = Arc::default();
        self.temporaries.tables = Arc::default();
        self.changed_temporaries = true;
    }

    fn missing(&mut self, kind: Kind, schema: Option<TableName>, name: TableName) -> Result<Error> {
        let state = if kind == Kind::Index { SqlState::UNDEFINED_OBJECT } else { SqlState::UNDEFINED_TABLE };
        Ok(match schema {
            Some(schema) if self.schema(schema)?.is_none() => no_schema(schema.name),
            _ => Error::new(state, format!("{kind} \"{}\" does not exist", name.name)),
        })
    }

    fn check_not_constraint(&self, oid: Oid) -> Result<()> {
        match self.object(oid) {
            Some(Object { name: Some(name), body: Body::Key { table, key }, .. }) if key.is_constraint() => {
                let constraint = format!("constraint {name} on {}", self.describe(*table));
                let message = format!("cannot drop index {name} because {constraint} requires it");
                Err(Error::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message)
                    .hint(format!("You can drop {constraint} instead.")))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn drop_objects(&mut self, targets: Vec<Oid>, cascade: bool) -> Result<Option<Error>> {
        let subject = (targets.len() == 1).then(|| self.describe(targets[0]));
        self.drop_with_dependents(targets, Vec::new(), subject, cascade)
    }

    /// `subject` describes what the statement drops, if that is one thing.
    fn drop_with_dependents(
        &mut self,
        mut doomed: Vec<Oid>,
        mut casualties: Vec<Casualty>,
        subject: Option<String>,
        cascade: bool,
    ) -> Result<Option<Error>> {
        let mut next = 0;
        while let Some(&oid) = doomed.get(next) {
            next += 1;
            for dependent in self.dependents(oid) {
                if !doomed.contains(&dependent) {
                    doomed.push(dependent);
                    casualties.push((dependent, self.describe(oid)));
                }
            }
        }
        casualties.retain(|(oid, _)| !self.object(*oid).and_then(host).is_some_and(|host| doomed.contains(&host)));
        if !cascade && !casualties.is_empty() {
            return Err(self.refusal(subject, &casualties));
        }
        let notice = self.cascade_notice(&casualties);
        doomed.iter().try_for_each(|&oid| self.hide(oid))?;
        doomed.into_iter().for_each(|oid| self.forget(oid));
        Ok(notice)
    }

    fn refusal(&self, subject: Option<String>, casualties: &[Casualty]) -> Error {
        let message = match subject {
            Some(subject) => format!("cannot drop {subject} because other objects depend on it"),
            None => "cannot drop desired object(s) because other objects depend on them".to_owned(),
        };
        let lines: Vec<_> =
            casualties.iter().map(|(oid, on)| format!("{} depends on {on}", self.describe(*oid))).collect();
        Error::new(SqlState::DEPENDENT_OBJECTS_STILL_EXIST, message)
            .detail(lines.join("\n"))
            .hint("Use DROP ... CASCADE to drop the dependent objects too.")
    }

    fn cascade_notice(&self, casualties: &[Casualty]) -> Option<Error> {
        let notice = |message| Error::new(SqlState::SUCCESSFUL_COMPLETION, message);
        let mut lines: Vec<_> =
            casualties.iter().map(|(oid, _)| format!("drop cascades to {}", self.describe(*oid))).collect();
        match lines.len() {
            0 | 1 => lines.pop().map(notice),
            count => Some(notice(format!("drop cascades to {count} other objects")).detail(lines.join("\n"))),
        }
    }

    fn forget(&mut self, oid: Oid) {
        if is_temporary(oid) {
            Arc::make_mut(&mut self.temporaries.tables).remove(&oid);
        } else if let Some(Body::Table { origin: Origin::Managed, location, .. }) =
            self.base.get(oid).map(|it| &it.body)
            && self.object(oid).is_some()
        {
            let body = Body::Dropped { location: location.clone(), remove_after: removal_time() };
            self.put(Object::unnamed(self.unused_oid(ROOT), body));
            // Nobody will see its changes, so another table may be written in its place.
            self.written.take_if(|table| table.oid == oid);
        }
        self.created.remove(&oid);
        self.remove(oid);
    }

    /// The objects that require `oid`, in order of name.
    pub(super) fn dependents(&self, oid: Oid) -> Vec<Oid> {
        let mut objects: Vec<_> = self.objects().filter(|object| object.requirements().contains(&oid)).collect();
        objects.sort_by_key(|object| object.name());
        objects.into_iter().map(|object| object.oid).collect()
    }

    /// An object as PostgreSQL's messages name it.
    pub(super) fn describe(&self, oid: Oid) -> String {
        match (self.object(oid), self.entry(oid)) {
            (Some(Object { name: Some(name), body: Body::Key { table, key }, .. }), _)
                if matches!(key.kind, KeyKind::ForeignKey { .. }) =>
            {
                format!("constraint {name} on {}", self.describe(*table))
            }
            (_, Some(entry)) if self.search_path().contains(&entry.schema) => format!("{} {}", entry.kind, entry.name),
            (_, Some(entry)) => format!("{} {}.{}", entry.kind, entry.schema, entry.name),
            (_, None) => format!("schema {}", self.schema_name(oid)),
        }
    }
}

/// The table or schema that an object is part of, and goes with without being asked.
fn host(object: &Object) -> Option<Oid> {
    match object.body {
        Body::Key { table, .. } => Some(table),
        Body::DefaultPrivileges { .. } => Some(object.parent),
        _ => None,
    }
}

fn tolerate(missing: Error, if_exists: bool) -> Result<Error> {
    let notice = Error::new(SqlState::SUCCESSFUL_COMPLETION, skipping(&missing).message.clone());
    if if_exists { Ok(notice) } else { Err(missing) }
}

/// The notice that IF EXISTS or IF NOT EXISTS makes of an error.
pub(super) fn skipping(error: &Error) -> Error {
    Error::new(error.state, format!("{}, skipping", error.message))
}
