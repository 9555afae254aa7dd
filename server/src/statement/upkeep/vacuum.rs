//! VACUUM and ANALYZE, each of which has both PostgreSQL's form and the lakehouse's.

use std::sync::Arc;
use std::time::Duration;

use tarn_planner::Identifier;
use tarn_planner::ddl::{Name, Target, Vacuum, quote};
use tarn_storage::{self as storage, Entry, Kind};
use tarn_types::{Error, Privileges, Result, SqlState};

use crate::session::{Session, Status};
use crate::statement::ddl::step::{Step, column_names, column_position, own_query, spelled, step};
use crate::statement::query::Planner;

/// Returns the files that were deleted, or in a dry run would be.
///
/// In PostgreSQL a VACUUM loses nothing, so only one that is spelled as the lakehouse spells it deletes old versions.
pub async fn vacuum(session: &mut Session, statement: Vacuum) -> Result<Vec<String>> {
    if session.status() != Status::Idle && !statement.dry_run {
        return Err(Error::new(SqlState::ACTIVE_SQL_TRANSACTION, "VACUUM cannot run inside a transaction block"));
    }
    let Vacuum { targets, postgres_options, analyze: also_analyze, retain_hours, dry_run } = statement;
    let retain = retain_hours.map(|hours| Duration::try_from_secs_f64(hours * 3600.0).unwrap_or(Duration::MAX));
    let options = storage::Vacuum { retain, check_retention: session.options().retention_check, dry_run };
    let (database, tables) = (Arc::clone(&session.database), targets.clone());
    let deleted = step(session, move |step| {
        let tables =
            tables.iter().map(|target| step.table(&target.table, Privileges::MAINTAIN)).collect::<Result<Vec<_>>>()?;
        if postgres_options || tables.is_empty() {
            let notice = Error::new(SqlState::SUCCESSFUL_COMPLETION, "this form of VACUUM deletes no files");
            step.notices
                .push(notice.hint("VACUUM table deletes those of old versions, and OPTIMIZE table merges small ones."));
            return Ok(Vec::new());
        }
        if !dry_run {
            step.work.check_not_read_only("VACUUM")?;
            tables.iter().try_for_each(|table| step.work.check_may_change_files(table))?;
        }
        let stored = tables.iter().filter(|table| !table.is_temporary());
        Ok(stored.map(|table| database.lake.vacuum(&table.snapshot, options)).collect::<Result<Vec<_>>>()?.concat())
    })
    .await?;
    if also_analyze {
        analyze(session, targets).await?;
    }
    Ok(deleted.into_iter().map(|(path, _)| path).collect())
}

/// Reads the columns, since statistics are gathered from whatever is read.
pub async fn analyze(session: &mut Session, targets: Vec<Target>) -> Result<()> {
    if targets.is_empty() {
        return analyze_all(session).await;
    }
    for target in targets {
        read(session, target).await?;
    }
    Ok(())
}

/// A lake may hold tables that Tarn cannot read, and those must not keep the others from being analyzed.
async fn analyze_all(session: &mut Session) -> Result<()> {
    for table in step(session, maintained_tables).await? {
        let target = Target { table: table.clone(), columns: Vec::new() };
        match read(session, target).await {
            Err(error) if error.state != SqlState::QUERY_CANCELED => {
                session.warn(error.state, format!("skipping \"{table}\": {}", error.message));
            }
            outcome => outcome?,
        }
    }
    Ok(())
}

fn maintained_tables(step: &mut Step) -> Result<Vec<Name>> {
    let work = step.work.refreshed()?;
    let may_analyze = |entry: &Entry| {
        entry.kind == Kind::Table
            && work.may_use(&entry.schema)
            && work.require(work.role(), entry.oid, Privileges::MAINTAIN).is_ok()
    };
    let exactly = |name| Identifier { name, quoted: true };
    let tables = work.relations()?.into_iter().filter(may_analyze);
    Ok(tables.map(|entry| Name { schema: Some(exactly(entry.schema)), name: exactly(entry.name) }).collect())
}

async fn read(session: &mut Session, target: Target) -> Result<()> {
    let scan = step(session, move |step| scan_of(step, &target)).await?;
    let mut rows = Planner::new(session).start(own_query(scan).await?, Vec::new()).await?;
    while rows.next().await?.is_some() {}
    Ok(())
}

fn scan_of(step: &mut Step, target: &Target) -> Result<String> {
    let table = step.table(&target.table, Privileges::MAINTAIN)?;
    let named = target.columns.iter().map(|column| Ok(quote(column_names(&table)[column_position(&table, column)?])));
    let list = if target.columns.is_empty() { "*".to_owned() } else { named.collect::<Result<Vec<_>>>()?.join(", ") };
    Ok(format!("SELECT {list} FROM {}", spelled(&table)))
}
