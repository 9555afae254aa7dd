//! CONVERT TO DELTA.

use tarn_planner::load::{Convert, Convertible};
use tarn_types::{Error, Result, SqlState};

use crate::session::{Session, Status};
use crate::statement::ddl::check_views;
use crate::statement::ddl::step::{Step, step};

/// A rollback could not take back the log, which other engines see at once.
pub async fn convert(session: &mut Session, statement: Convert) -> Result<()> {
    if session.status() != Status::Idle {
        let message = "CONVERT TO DELTA cannot run inside a transaction block";
        return Err(Error::new(SqlState::ACTIVE_SQL_TRANSACTION, message));
    }
    step(session, move |step| run(step, &statement)).await
}

fn run(step: &mut Step, Convert { source, with_statistics, partition_by }: &Convert) -> Result<()> {
    step.work.check_not_read_only("CONVERT TO DELTA")?;
    let (location, entry) = match source {
        Convertible::Folder(location) => (location.clone(), None),
        Convertible::Table(name) => {
            let entry = step.own_entry(name)?;
            let Some(location) = step.work.parquet_location(&entry)? else {
                step.notice(format!("\"{name}\" is already a Delta table, skipping"));
                return Ok(());
            };
            (location, Some(entry))
        }
    };
    let snapshot = step.work.plan_conversion(&location, partition_by.as_deref(), *with_statistics)?;
    if let Some(entry) = &entry {
        let table = step.open_table(entry.clone())?;
        step.work.check_may_change_files(&table)?;
        check_views(step, &table, snapshot.definition())?;
    } else if !snapshot.has_changes() {
        step.notice(format!("\"{location}\" is already a Delta table, skipping"));
    }
    step.work.finish_conversion(&snapshot, entry.map(|entry| entry.oid))
}
