//! COPY INTO: an INSERT of the rows of those files that the table has no record of, which also adds them to the record.

mod plan;
mod rejected;
mod validate;

use std::sync::Arc;

use tarn_planner::load::CopyInto;
use tarn_types::{Error, Field, Result, SqlState, Type, Value};

use self::plan::Plan;
use self::rejected::Rejected;
use super::job::Job;
use crate::session::Session;
use crate::statement::query::Planner;
use crate::statement::{Outcome, Rows, blocking};

/// The first two are Databricks's.
const COUNTS: [&str; 5] =
    ["num_affected_rows", "num_inserted_rows", "num_loaded_files", "num_skipped_files", "num_rejected_rows"];

fn count_fields() -> Vec<Field> {
    COUNTS.map(|name| Field::new(name, Type::Int8)).into()
}

/// The columns of the statement's result.
pub async fn fields(session: &mut Session, statement: &CopyInto) -> Result<Vec<Field>> {
    if statement.validate.is_none() {
        return Ok(count_fields());
    }
    Ok(plan(session, statement).await?.0.target.snapshot.fields().to_vec())
}

async fn plan(session: &mut Session, statement: &CopyInto) -> Result<(Plan, Planner, Arc<Rejected>)> {
    let rejected = Arc::new(Rejected::new(session, statement.reject_limit.unwrap_or(0)));
    let collector = statement.reject_limit.map(|_| rejected.collector());
    let (planner, work, statement) = (Planner::new(session), session.work(), statement.clone());
    blocking(move || {
        let work = work.lock().clone();
        Ok((Plan::new(&planner, work, &statement, collector)?, planner, rejected))
    })
    .await
}

pub async fn execute(session: &mut Session, statement: &CopyInto) -> Result<Outcome> {
    let (plan, planner, rejected) = plan(session, statement).await?;
    let Plan { table, target, changes, files, skipped, notices } = plan;
    notices.into_iter().for_each(|notice| session.notice(notice));
    if let Some(limit) = statement.validate {
        let rows = validate::run(session, planner, target.snapshot.fields(), changes, limit).await?;
        rejected.preview().into_iter().for_each(|notice| session.notice(notice));
        return Ok(Outcome::Rows(rows));
    }
    let has_feed = target.snapshot.has_change_feed();
    let jobs =
        move || changes.into_iter().map(|change| Job::new(&planner, change, has_feed)).collect::<Result<Vec<_>>>();
    let (mut snapshot, mut rows) = (target.snapshot, 0);
    for job in blocking(jobs).await? {
        let written = job.run(session, snapshot, Vec::new()).await?;
        (snapshot, rows) = (written.snapshot, rows + written.rows);
    }
    let (loaded, set_aside) = (files.len() as u64, rejected.count());
    if loaded > 0 {
        let (database, now) = (Arc::clone(&session.database), session.transaction().start);
        let record = move || snapshot.record_load(&files, rejected.store(&database.lake, &snapshot, now)?);
        let snapshot = blocking(record).await?;
        session.work().lock().write(&table, snapshot)?;
    }
    if set_aside > 0 {
        let rows = if set_aside == 1 { "row was" } else { "rows were" };
        let hint = format!("SELECT * FROM rejected_rows('{}') shows why.", statement.table);
        session.notice(notice(format!("{set_aside} {rows} set aside")).hint(hint));
    }
    let counts = [rows, rows, loaded, skipped, set_aside].map(|count| Value::I64(count as i64));
    // Clients take whatever follows COPY in a tag for a number, so the tag is a query's.
    Ok(Outcome::Rows(Rows::of_row(count_fields().into(), counts.into())))
}

fn notice(message: String) -> Error {
    Error::new(SqlState::SUCCESSFUL_COMPLETION, message)
}
