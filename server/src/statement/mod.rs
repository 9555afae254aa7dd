//! Parses, describes and runs statements in a session.

mod access;
mod autocommit;
mod catalog;
mod copy;
mod cursor;
mod ddl;
mod dml;
mod explain;
mod export;
mod formats;
mod portal;
mod prepared;
mod query;
mod reruns;
mod rows;
mod upkeep;
mod warehouse;

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use tarn_planner::Statement;
use tarn_planner::cursor::CursorStatement;
use tarn_planner::ddl::{Ddl, Name};
use tarn_storage::WAREHOUSE_SETTING;
use tarn_types::interrupt::Interrupt;
use tarn_types::{Error, Result, SqlState, Type, Value};

pub use self::autocommit::{Call, run};
pub use self::catalog::{LakeCatalog, lake_name};
pub use self::cursor::Cursor;
pub use self::dml::Load;
pub use self::formats::{Format, Formats};
pub use self::portal::open_in_pieces;
pub use self::prepared::Prepared;
use self::query::Planner;
pub use self::reruns::Reruns;
pub use self::rows::{Heading, Rows};
use crate::copy::{Decoder, Encoder};
use crate::session::{IDENTITY_SETTINGS, Session, Status};

pub enum Outcome {
    /// The statement is over, and this is its command tag.
    Done(&'static str),
    /// The same, for a tag that ends with a number of rows.
    Counted(&'static str, u64),
    Rows(Rows),
    /// The statement awaits the data of a COPY.
    CopyIn(Box<Load>, Box<Decoder>),
    CopyOut(Rows, Box<Encoder>),
}

const SHOW_ALL_COLUMNS: [&str; 3] = ["name", "setting", "description"];

/// Each statement comes with its bytes in the text.
pub async fn parse(sql: Arc<str>) -> Result<Vec<(Statement, Range<usize>)>> {
    /// Text of this length is parsed in about the time that it takes to wake another thread and be woken by it.
    const SHORT: usize = 1024;
    blocking_unless(sql.len() <= SHORT, move || tarn_planner::parse_script(&sql)).await
}

async fn describe(
    session: &mut Session,
    statement: &Statement,
    declared: Vec<Type>,
) -> Result<(Vec<Type>, Option<Heading>)> {
    check_allowed(session, statement)?;
    session.start_statement();
    let (parameters, fields) = match statement {
        Statement::Query(query) => {
            let (parameters, heading) = Planner::new(session).describe(query.clone(), declared).await?;
            return Ok((parameters, Some(heading)));
        }
        Statement::Explain(statement, options) => {
            (Box::pin(describe(session, statement, declared)).await?.0, Some(explain::fields(options)))
        }
        Statement::Change(change) => return dml::describe(session, change, declared).await,
        Statement::Ddl(Ddl::CreateTable(table)) if let Some(query) = &table.query => {
            (Planner::new(session).describe(query.clone(), declared).await?.0, None)
        }
        Statement::Cursor(CursorStatement::Declare { query, .. }) | Statement::Cache(query) => {
            (Planner::new(session).describe(query.clone(), declared).await?.0, None)
        }
        Statement::CopyInto(statement) => (declared, Some(dml::copy_into::fields(session, statement).await?)),
        Statement::Upkeep(statement) => (declared, upkeep::fields(statement)),
        Statement::Show(name) => (declared, Some(rows::text_fields(&[session.settings.get(name)?.0]))),
        Statement::ShowAll => (declared, Some(rows::text_fields(&SHOW_ALL_COLUMNS))),
        Statement::Unsupported(error) => return Err(error.clone()),
        _ => (declared, None),
    };
    Ok((parameters, fields.map(Heading::from)))
}

/// A failed transaction block accepts only its own end, or a return to a savepoint.
pub fn check_allowed(session: &Session, statement: &Statement) -> Result<()> {
    let is_way_out =
        matches!(statement, Statement::Commit { .. } | Statement::Rollback { .. } | Statement::RollbackTo(_));
    if session.status() == Status::Failed && !is_way_out {
        let message = "current transaction is aborted, commands ignored until end of transaction block";
        return Err(Error::new(SqlState::IN_FAILED_SQL_TRANSACTION, message));
    }
    Ok(())
}

/// Runs a statement, or if it has rows, starts it. Whatever it writes is written by the time this returns.
async fn execute(session: &mut Session, statement: &Statement, parameters: Vec<(Type, Value)>) -> Result<Outcome> {
    check_allowed(session, statement)?;
    session.start_statement();
    let rows = match statement {
        Statement::Query(query) => Planner::new(session).start(query.clone(), parameters).await?,
        Statement::Explain(statement, options) => explain::execute(session, statement, parameters, options).await?,
        Statement::Change(change) => return dml::execute(session, change, parameters).await,
        Statement::Cache(query) => return done("CACHE", upkeep::cache(session, query, parameters).await),
        Statement::Truncate(tables) => return done("TRUNCATE TABLE", dml::truncate(session, tables).await),
        Statement::Show(name) => {
            let (name, value) = session.settings.get(name)?;
            Rows::of_text("SHOW", [name], &[[value]])
        }
        Statement::ShowAll => Rows::of_text("SHOW", SHOW_ALL_COLUMNS, &session.settings.all()),
        Statement::Set { name, value, local } if IDENTITY_SETTINGS.contains(&name.as_str()) => {
            return done("SET", session.set_identity(name, value.as_deref(), *local).await);
        }
        Statement::Reset(name) if IDENTITY_SETTINGS.contains(&name.as_str()) => {
            return done("RESET", session.set_identity(name, None, false).await);
        }
        Statement::Set { name, value: Some(value), local } if name == WAREHOUSE_SETTING => {
            session.check_warehouse(value).await?;
            return done("SET", session.set(name, Some(value), *local));
        }
        Statement::Set { name, value, local } => return done("SET", session.set(name, value.as_deref(), *local)),
        Statement::Reset(name) => return done("RESET", session.set(name, None, false)),
        Statement::ResetAll => {
            session.settings.reset_all();
            return Ok(Outcome::Done("RESET"));
        }
        Statement::SetTransaction { modes, session: defaults } => {
            return done("SET", session.set_transaction(*modes, *defaults));
        }
        Statement::Begin { modes, start } => {
            return done(if *start { "START TRANSACTION" } else { "BEGIN" }, session.begin(*modes));
        }
        Statement::Savepoint(name) => return done("SAVEPOINT", session.savepoint(name)),
        Statement::Release(name) => return done("RELEASE", session.release(name)),
        Statement::RollbackTo(name) => return done("ROLLBACK", session.rollback_to(name)),
        Statement::Commit { chain } | Statement::Rollback { chain } => {
            let committed = session.end(matches!(statement, Statement::Commit { .. }), *chain).await?;
            return Ok(Outcome::Done(if committed { "COMMIT" } else { "ROLLBACK" }));
        }
        Statement::Copy(statement) => return copy::start(session, statement).await,
        Statement::CopyInto(statement) => return dml::copy_into::execute(session, statement).await,
        Statement::Cursor(statement) => return portal::execute(session, statement, parameters).await,
        Statement::Prepare { name, types, statement } => {
            return done("PREPARE", prepared::prepare(session, name, types, statement).await);
        }
        Statement::Execute(call) => return prepared::execute(session, call, parameters).await,
        Statement::Deallocate(name) => return prepared::deallocate(session, name.as_deref()),
        Statement::Lock(names) => return done("LOCK TABLE", lock(session, names).await),
        Statement::Vacuous(tag) => return Ok(Outcome::Done(tag)),
        Statement::Ddl(statement) => return ddl::execute(session, statement.clone(), parameters).await,
        Statement::Upkeep(statement) => return upkeep::execute(session, statement.clone()).await,
        Statement::Access(statement) => return access::execute(session, statement.clone()).await,
        Statement::Warehouse(statement) => return warehouse::execute(session, statement.clone()).await,
        Statement::DiscardAll => return done("DISCARD ALL", discard_all(session).await),
        Statement::DiscardTemp => {
            session.work().lock().discard_temporaries();
            return Ok(Outcome::Done("DISCARD TEMP"));
        }
        Statement::Unsupported(error) => return Err(error.clone()),
    };
    Ok(Outcome::Rows(rows))
}

/// As [`execute`], whose future is large, and may hold another.
fn execute_boxed<'a>(
    session: &'a mut Session,
    statement: &'a Statement,
    parameters: Vec<(Type, Value)>,
) -> BoxFuture<'a, Result<Outcome>> {
    execute(session, statement, parameters).boxed()
}

fn done(tag: &'static str, result: Result<()>) -> Result<Outcome> {
    result.map(|()| Outcome::Done(tag))
}

/// Readers and writers never exclude each other, so there is only this to do: find each table, and under REPEATABLE
/// READ pin its version.
async fn lock(session: &mut Session, names: &[Name]) -> Result<()> {
    session.require_block("LOCK TABLE")?;
    for name in names {
        Planner::new(session).relation(name.clone()).await?;
    }
    Ok(())
}

async fn discard_all(session: &mut Session) -> Result<()> {
    if session.in_block() {
        return Err(Error::new(SqlState::ACTIVE_SQL_TRANSACTION, "DISCARD ALL cannot run inside a transaction block"));
    }
    prepared::deallocate(session, None)?;
    session.backend.portals.close_all();
    session.unlock_all();
    session.set_identity("session_authorization", None, false).await?;
    session.settings.reset_all();
    session.work().lock().discard_temporaries();
    session.end_requests().await
}

/// Runs work that may wait for a store, or compute for long, away from the threads that serve connections. Dropping the
/// future interrupts the work.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    struct RaisedOnDrop(Interrupt);

    impl Drop for RaisedOnDrop {
        fn drop(&mut self) {
            self.0.raise();
        }
    }

    let guard = RaisedOnDrop(Interrupt::default());
    let interrupt = guard.0.clone();
    blocking_to_the_end(move || interrupt.scope(work)?).await
}

/// As [`blocking`], for work that must not be left half done.
pub async fn blocking_to_the_end<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| match error.try_into_panic() {
        Ok(panic) => panic_error(&*panic),
        Err(_) => Error::new(SqlState::ADMIN_SHUTDOWN, "the server is shutting down"),
    })?
}

/// As [`blocking`], but does work that `is_brief` right here.
async fn blocking_unless<T: Send + 'static>(
    is_brief: bool,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if is_brief { work() } else { blocking(work).await }
}

/// The error for a statement that panicked.
pub fn panic_error(panic: &(dyn Any + Send)) -> Error {
    let message = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    Error::internal(format!("internal error: {}", message.unwrap_or("panic"))).hint("This is a bug in Tarn.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_while_planning_becomes_an_error() {
        let error = blocking::<()>(|| panic!("no such plan")).await.unwrap_err();
        assert_eq!((error.state, error.message.as_str()), (SqlState::INTERNAL_ERROR, "internal error: no such plan"));
    }
}
