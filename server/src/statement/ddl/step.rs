//! The part of a statement that reads and changes the catalog, which may block.

use tarn_planner::ddl::{Name, quote};
use tarn_planner::{Environment, Identifier, QueryText};
use tarn_storage::{Entry, Kind, Relation, TableHandle, TableName, Transaction};
use tarn_types::{Error, Privileges, Result, SqlState};

use crate::session::{Identity, Session};
use crate::statement::blocking;
use crate::statement::catalog::lake_name;
use crate::statement::query::Planner;

pub struct Step<'a> {
    /// A copy of the session's transaction. Expressions and queries are bound to the original.
    pub work: Transaction,
    pub environment: Environment<'a>,
    pub identity: Identity,
    pub notices: Vec<Error>,
    pub warnings: Vec<Error>,
}

/// Runs `action`, and makes its changes the session's.
pub async fn step<T: Send + 'static>(
    session: &mut Session,
    action: impl FnOnce(&mut Step) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (result, work, _) = step_aside(session, action).await?;
    *session.work().lock() = work;
    Ok(result)
}

/// Runs `action`, and gives the transaction as it leaves it, and the planner that it bound with. The session's stays as it was.
pub async fn step_aside<T: Send + 'static>(
    session: &mut Session,
    action: impl FnOnce(&mut Step) -> Result<T> + Send + 'static,
) -> Result<(T, Transaction, Planner)> {
    let work = session.work().lock().clone();
    let (planner, identity) = (Planner::new(session), session.identity().clone());
    let (result, work, notices, warnings, planner) = blocking(move || {
        let mut step =
            Step { work, environment: planner.environment(), identity, notices: Vec::new(), warnings: Vec::new() };
        let result = action(&mut step);
        let Step { work, notices, warnings, .. } = step;
        Ok((result, work, notices, warnings, planner))
    })
    .await?;
    notices.into_iter().for_each(|notice| session.notice(notice));
    warnings.into_iter().for_each(|warning| session.warn(warning.state, &warning.message));
    Ok((result?, work, planner))
}

/// Parses a query that a statement has composed for itself.
pub async fn own_query(sql: String) -> Result<QueryText> {
    blocking(move || QueryText::parse(&sql).map_err(Error::without_position)).await
}

impl Step<'_> {
    pub fn notice(&mut self, message: impl Into<String>) {
        self.notices.push(Error::new(SqlState::SUCCESSFUL_COMPLETION, message));
    }

    /// Turns an error into a notice if the statement says IF EXISTS or IF NOT EXISTS.
    pub fn skip_if(&mut self, allowed: bool, error: Error) -> Result<()> {
        if !allowed {
            return Err(error);
        }
        self.notice(format!("{}, skipping", error.message));
        Ok(())
    }

    pub fn lookup(&mut self, name: &Name) -> Result<Option<Entry>> {
        let (schema, name) = lake_names(name);
        self.work.lookup(schema, name)
    }

    pub fn entry(&mut self, name: &Name) -> Result<Entry> {
        match self.lookup(name)? {
            Some(entry) => Ok(entry),
            None => Err(self.missing(name)?),
        }
    }

    pub fn missing(&mut self, name: &Name) -> Result<Error> {
        Ok(match &name.schema {
            Some(schema) if self.work.schema(lake_name(schema))?.is_none() => {
                Error::new(SqlState::INVALID_SCHEMA_NAME, format!("schema \"{}\" does not exist", schema.name))
            }
            _ => Error::new(SqlState::UNDEFINED_TABLE, format!("relation \"{name}\" does not exist")),
        })
    }

    /// A relation that the user owns.
    pub fn own_entry(&mut self, name: &Name) -> Result<Entry> {
        let entry = self.entry(name)?;
        self.work.require_owner(&entry).map(|()| entry)
    }

    /// A table that the user owns.
    pub fn own_table(&mut self, name: &Name) -> Result<TableHandle> {
        let entry = self.own_entry(name)?;
        self.open_table(entry)
    }

    /// A table on which the user has the privileges that the statement `needs`.
    pub fn table(&mut self, name: &Name, needs: Privileges) -> Result<TableHandle> {
        let entry = self.entry(name)?;
        self.work.require(self.work.role(), entry.oid, needs)?;
        self.open_table(entry)
    }

    pub fn open_table(&self, entry: Entry) -> Result<TableHandle> {
        entry.expect(Kind::Table)?;
        match self.work.open(entry)? {
            Relation::Table(table) => Ok(table),
            Relation::View(view) => Err(Error::internal(format!("\"{}\" is both a table and a view", view.name))),
        }
    }
}

pub fn lake_names(name: &Name) -> (Option<TableName<'_>>, TableName<'_>) {
    (name.schema.as_ref().map(lake_name), lake_name(&name.name))
}

/// The table's name as a query would give it.
pub fn spelled(table: &TableHandle) -> String {
    format!("{}.{}", quote(&table.schema), quote(&table.name))
}

pub fn column_names(table: &TableHandle) -> Vec<&str> {
    table.snapshot.fields().iter().map(|field| field.name.as_str()).collect()
}

pub fn column_position(table: &TableHandle, column: &Identifier) -> Result<usize> {
    column.position(&column_names(table)).ok_or_else(|| no_column(&table.name, column))
}

pub fn no_column(relation: &str, column: &Identifier) -> Error {
    let message = format!("column \"{}\" of relation \"{relation}\" does not exist", column.name);
    Error::new(SqlState::UNDEFINED_COLUMN, message)
}

pub fn column_exists(relation: &str, column: &str) -> Error {
    Error::new(SqlState::DUPLICATE_COLUMN, format!("column \"{column}\" of relation \"{relation}\" already exists"))
}
