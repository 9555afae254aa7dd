//! DECLARE, FETCH, MOVE and CLOSE.

use std::sync::Arc;

use futures::StreamExt;
use parking_lot::Mutex;
use tarn_planner::cursor::{CursorOptions, CursorStatement, Motion};
use tarn_planner::{QueryText, Statement};
use tarn_types::{Error, Result, SqlState, Type, Value};

use super::query::Planner;
use super::{Cursor, Formats, Outcome, Prepared, Rows, prepared};
use crate::session::{Portal, Progress, Session};

const KEPT_ROWS: &str = "the rows of a cursor";

pub async fn execute(
    session: &mut Session,
    statement: &CursorStatement,
    parameters: Vec<(Type, Value)>,
) -> Result<Outcome> {
    match statement {
        CursorStatement::Declare { name, options, query } => {
            declare(session, name, *options, query, parameters).await.map(|()| Outcome::Done("DECLARE CURSOR"))
        }
        CursorStatement::Fetch(name, motion) => fetch(session, name, *motion).await.map(Outcome::Rows),
        CursorStatement::Move(name, motion) => {
            let (portal, mut cursor) = resume(session, name).await?;
            let count = if matches!(motion, Motion::Over(0) | Motion::Relative(0)) {
                cursor.is_on_row().into()
            } else {
                let count = cursor.approach(*motion).await?;
                cursor.skip(count).await?
            };
            portal.suspend(cursor);
            Ok(Outcome::Counted("MOVE", count))
        }
        CursorStatement::Close(Some(name)) if session.backend.portals.close(name) => Ok(Outcome::Done("CLOSE CURSOR")),
        CursorStatement::Close(Some(name)) => Err(no_cursor(name)),
        CursorStatement::Close(None) => {
            session.backend.portals.close_all();
            Ok(Outcome::Done("CLOSE CURSOR ALL"))
        }
    }
}

/// The query reads snapshots, so WITH HOLD needs no copy of its rows: it just goes on running after the commit.
async fn declare(
    session: &mut Session,
    name: &str,
    options: CursorOptions,
    query: &QueryText,
    parameters: Vec<(Type, Value)>,
) -> Result<()> {
    if !options.hold {
        session.require_block("DECLARE CURSOR")?;
    }
    let rows = Planner::new(session).start(query.clone(), parameters).await?;
    let prepared = Prepared {
        sql: session.backend.query(),
        statement: Some(Statement::Query(query.clone())),
        parameters: Vec::new(),
        heading: Some(rows.heading.clone()),
        created: session.request_start,
        from_sql: true,
    };
    let cursor = match options.scroll {
        Some(false) => Cursor::new(rows),
        scroll => Cursor::scrolling(rows, scroll.is_some(), session.database.engine.reservation(KEPT_ROWS)),
    };
    session.open_portal(Portal {
        name: name.to_owned(),
        created: prepared.created,
        prepared: Arc::new(prepared),
        formats: Formats::all_binary(options.binary),
        options,
        progress: Mutex::new(Some(Progress::Open(cursor))),
    })?;
    // The statement lasts as long as its query.
    let (portal, mut cursor) = resume(session, name).await?;
    cursor.running = session.running.take();
    portal.suspend(cursor);
    Ok(())
}

/// The rows have the cursor until their end, and then give it back to its portal.
async fn fetch(session: &mut Session, name: &str, motion: Motion) -> Result<Rows> {
    let (portal, mut cursor) = resume(session, name).await?;
    let count = cursor.approach(motion).await?;
    let (heading, binary) = (cursor.rows.heading.clone(), portal.options.binary);
    let batches = futures::stream::try_unfold((portal, cursor, count), |(portal, mut cursor, mut count)| async move {
        let Some(batch) = cursor.advance(&mut count).await? else {
            portal.suspend(cursor);
            return Ok::<_, Error>(None);
        };
        Ok(Some((batch, (portal, cursor, count))))
    });
    Ok(Rows::of_fetch(heading, binary, batches.boxed()))
}

/// A cursor over rows that the client is to read a few at a time. A FETCH moves its own cursor at once even so.
pub async fn open_in_pieces(session: &mut Session, rows: Rows) -> Result<Box<Cursor>> {
    if !rows.is_fetch() {
        return Ok(Cursor::new(rows));
    }
    let mut cursor = Cursor::scrolling(rows, true, session.database.engine.reservation(KEPT_ROWS));
    cursor.skip(i64::MAX).await?;
    cursor.approach(Motion::Absolute(0)).await?;
    Ok(cursor)
}

/// Takes a portal's cursor. A portal that has only been bound is started.
async fn resume(session: &mut Session, name: &str) -> Result<(Arc<Portal>, Box<Cursor>)> {
    let portal = session.backend.portals.get(name).ok_or_else(|| no_cursor(name))?;
    let parameters = match portal.take()? {
        Progress::Open(cursor) => return Ok((portal, cursor)),
        Progress::Bound(parameters) => parameters,
    };
    let has_own_rows =
        portal.prepared.heading.is_some() && !matches!(portal.prepared.statement, Some(Statement::Cursor(_)));
    if has_own_rows && let Outcome::Rows(rows) = prepared::run(session, &portal.prepared, parameters).await? {
        return Ok((portal, Cursor::new(rows)));
    }
    Err(Error::new(SqlState::OBJECT_NOT_IN_PREREQUISITE_STATE, format!("portal \"{name}\" has no rows to fetch")))
}

fn no_cursor(name: &str) -> Error {
    Error::new(SqlState::INVALID_CURSOR_NAME, format!("cursor \"{name}\" does not exist"))
}
