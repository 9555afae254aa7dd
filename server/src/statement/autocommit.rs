//! Commits an implicit transaction with its last statement, and runs that again if it loses a conflict.
//!
//! A statement also runs again if it has failed for want of the memory that others held.

use std::sync::Arc;
use std::time::Duration;

use tarn_planner::Statement;
use tarn_storage::Oid;
use tarn_types::{Error, Result, SqlState, Type, Value};

use super::prepared::check_result_type;
use super::{Heading, Outcome, execute_boxed};
use crate::session::{Session, Status};

/// Every lost conflict is another writer's progress, so this is reached only by a statement that is starved.
const MAX_RERUNS: u32 = 100;
const MAX_PAUSE_MS: u64 = 250;
/// Small queries go on beside one that has asked for all the memory, and may turn out not to be small.
const MAX_RERUNS_FOR_MEMORY: u32 = 3;

/// A request to run a statement.
pub struct Call<'a> {
    pub statement: &'a Statement,
    pub parameters: Vec<(Type, Value)>,
    /// Whether the client is known to wait for ReadyForQuery after this statement.
    pub is_last: bool,
    /// What the client has been told that the rows look like.
    pub described: Option<&'a Heading>,
}

/// Runs a statement, or if it has rows, starts it. After an error the caller must abort the session's transaction.
pub async fn run(session: &mut Session, call: Call<'_>) -> Result<Outcome> {
    session.database.metrics.statements.add(1);
    let is_alone = call.is_last && session.status() == Status::Idle && !session.has_changes();
    let (mut reruns, ticket) = (0, Arc::clone(&session.backend.ticket));
    ticket.start_statement();
    let mut is_worth_waiting = {
        let mut chances = 0..MAX_RERUNS_FOR_MEMORY;
        move |error: &Error| {
            error.state == SqlState::OUT_OF_MEMORY && chances.next().is_some() && ticket.ask_for_all_memory()
        }
    };
    let (mut written, mut turn) = (None, None);
    loop {
        session.transaction();
        // The profile is that of the last attempt.
        drop(session.trace().map(|trace| trace.take_plans()));
        // Under REPEATABLE READ, the statements before this one would not have seen what a rerun sees.
        let may_rerun = is_alone && reruns < MAX_RERUNS && !session.options().repeatable_read;
        match attempt(session, &call, &mut written).await {
            Err(error) if may_rerun && error.state == SqlState::SERIALIZATION_FAILURE => reruns += 1,
            Err(error) if matches!(call.statement, Statement::Query(_)) && is_worth_waiting(&error) => continue,
            Err(error) if may_rerun && is_worth_waiting(&error) => {}
            outcome => return outcome,
        }
        session.discard_work();
        session.take_notices();
        session.shield.lower();
        if let Some(table) = written.filter(|_| turn.is_none()) {
            turn = session.database.reruns.turn(table).await;
        }
        // The winner may be in another process.
        let longest = 2u64.saturating_pow(reruns).min(MAX_PAUSE_MS);
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..longest))).await;
    }
}

/// The commit comes before the statement's rows and tag, so that the client sees either those or the commit's error.
/// Before it, the table that it is to write is put in `written`.
async fn attempt(session: &mut Session, call: &Call<'_>, written: &mut Option<Oid>) -> Result<Outcome> {
    let mut outcome = execute_boxed(session, call.statement, call.parameters.clone()).await?;
    check_result_type(call.described, &outcome)?;
    if let Outcome::Rows(rows) | Outcome::CopyOut(rows, _) = &mut outcome {
        rows.check_memory().await?;
    }
    if call.is_last && session.status() == Status::Idle && is_complete(&outcome) {
        *written = session.written_table();
        session.commit_work().await?;
    }
    Ok(outcome)
}

/// A running query may yet fail, and take the statements before it with it.
fn is_complete(outcome: &Outcome) -> bool {
    match outcome {
        Outcome::Done(_) | Outcome::Counted(..) => true,
        Outcome::Rows(rows) | Outcome::CopyOut(rows, _) => !rows.is_running(),
        Outcome::CopyIn(..) => false,
    }
}
