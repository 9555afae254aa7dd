//! Runs the statements that change rows.
//!
//! A statement writes files and derives a snapshot, which its transaction takes only after the rows have passed every
//! test. So a statement that fails or is cancelled leaves the table as it was.

pub mod copy_into;
mod job;
mod load;

use std::sync::Arc;

use tarn_exec::{Given, Request};
use tarn_expr::{Column, Expr};
use tarn_planner::Table;
use tarn_planner::dml::{self, Change, ChangeText, Removal, Steps, Verb};
use tarn_planner::logical::{Columns, Plan, Query, SharedId};
use tarn_storage::{Snapshot, TableHandle};
use tarn_types::{Error, Result, Type, Value};

use self::job::{Job, Written};
pub use self::load::Load;
use super::query::Planner;
use super::{Heading, Outcome, Rows, blocking};
use crate::session::Session;

/// The types of a statement's parameters, and of its rows if it gives any.
pub async fn describe(
    session: &mut Session,
    text: &ChangeText,
    declared: Vec<Type>,
) -> Result<(Vec<Type>, Option<Heading>)> {
    let (planner, text) = (Planner::new(session), text.clone());
    blocking(move || {
        let (parameters, steps) = dml::describe(&text, &planner.environment(), &declared)?;
        Ok((parameters, heading(&steps)))
    })
    .await
}

fn heading(steps: &Steps) -> Option<Heading> {
    steps.fields().map(|fields| Heading { fields, origins: steps.origins() })
}

/// Plans a statement, for EXPLAIN, and runs nothing.
pub async fn plan(session: &mut Session, text: &ChangeText, parameters: Vec<(Type, Value)>) -> Result<()> {
    let (planner, text) = (Planner::new(session), text.clone());
    blocking(move || {
        let Steps { changes, query } = dml::bind(&text, &planner.environment(), &parameters)?;
        for Change { verb, table, query, .. } in changes {
            request(&planner, query, Some((verb, &table)))?;
        }
        query.map_or(Ok(()), |query| request(&planner, query, None).map(drop))
    })
    .await
}

/// Plans one of a statement's queries, whose rows may go to a `target`.
fn request(planner: &Planner, query: Query, target: Option<(Verb, &Table)>) -> Result<Request> {
    let mut plan = dml::optimize(query, &planner.environment(), &planner.disabled)?;
    plan.target = target.map(|(verb, table)| {
        let (first, rest) = verb.name().split_at(1);
        (format!("{first}{}", rest.to_lowercase()), table.name.clone())
    });
    Ok(planner.request(plan))
}

/// A job, its table and verb, and how later steps name the rows that it returns.
type Planned = (Job, TableHandle, Verb, Option<(SharedId, Vec<Column>)>);

/// Gives the columns of the statement's rows, its jobs, and the query that follows them.
async fn plan_jobs(
    session: &mut Session,
    text: &ChangeText,
    parameters: Vec<(Type, Value)>,
) -> Result<(Option<Heading>, Vec<Planned>, Option<Request>)> {
    let (planner, work, text) = (Planner::new(session), session.work(), text.clone());
    blocking(move || {
        let steps = dml::bind(&text, &planner.environment(), &parameters)?;
        check_one_removal(&planner, &steps.changes)?;
        let (heading, mut jobs) = (heading(&steps), Vec::new());
        for change in steps.changes {
            let (table, verb, shared_as) =
                (planner.catalog.handle(change.table.id), change.verb, change.shared_as.clone());
            work.lock().check_can_write(&table, verb.name())?;
            jobs.push((Job::new(&planner, change, table.snapshot.has_change_feed())?, table, verb, shared_as));
        }
        Ok((heading, jobs, steps.query.map(|query| request(&planner, query, None)).transpose()?))
    })
    .await
}

pub async fn execute(session: &mut Session, text: &ChangeText, parameters: Vec<(Type, Value)>) -> Result<Outcome> {
    let (heading, jobs, query) = plan_jobs(session, text, parameters).await?;
    // Each snapshot that was planned against, with what a step has made of it.
    let mut derived: Vec<(Arc<Snapshot>, Arc<Snapshot>)> = Vec::new();
    let mut given = Vec::new();
    for (job, table, verb, shared_as) in jobs {
        let latest = derived.iter().rfind(|(planned, _)| Arc::ptr_eq(planned, &table.snapshot));
        let latest = Arc::clone(latest.map_or(&table.snapshot, |(_, latest)| latest));
        let written = job.run(session, latest, given.clone()).await?;
        session.work().lock().write(&table, Arc::clone(&written.snapshot))?;
        let Some((id, columns)) = shared_as else { return Ok(outcome(verb, heading, written)) };
        given.push(Given { id, columns, batches: written.returned });
        derived.push((table.snapshot, written.snapshot));
    }
    let (query, heading) = query.zip(heading).ok_or_else(|| Error::internal("a WITH clause leads to no statement"))?;
    let results = session.database.engine.start(Request { given, ..query });
    Ok(Outcome::Rows(Rows::of_query(heading, results, false)))
}

fn outcome(verb: Verb, heading: Option<Heading>, Written { rows, returned, .. }: Written) -> Outcome {
    let tag = if verb == Verb::Insert { "INSERT 0" } else { verb.name() };
    match heading {
        Some(heading) => Outcome::Rows(Rows::of_batches(tag, heading, returned)),
        None => Outcome::Counted(tag, rows),
    }
}

/// Rows are named by their places in the table's files, which taking rows out moves.
fn check_one_removal(planner: &Planner, changes: &[Change]) -> Result<()> {
    let removing = changes.iter().filter(|change| change.layout.removal != Removal::Nothing);
    let tables: Vec<_> = removing.map(|change| planner.catalog.handle(change.table.id).snapshot).collect();
    if (0..tables.len()).any(|index| tables[..index].iter().any(|earlier| Arc::ptr_eq(earlier, &tables[index]))) {
        return Err(Error::unsupported("updating or deleting the rows of one table in two parts of a statement"));
    }
    Ok(())
}

pub async fn truncate(session: &mut Session, tables: &[ChangeText]) -> Result<()> {
    for table in tables {
        execute(session, table, Vec::new()).await?;
    }
    Ok(())
}

/// Adds the rows of a query that `planner` has bound to a table that is being created, as INSERT would.
pub async fn write_query(session: &mut Session, planner: Planner, table: TableHandle, query: Query) -> Result<Written> {
    let snapshot = Arc::clone(&table.snapshot);
    let job = blocking(move || {
        let change = dml::bind_insertion(planner.catalog.table_for(table), query, &planner.environment())?;
        Job::new(&planner, change, false)
    });
    job.await?.run(session, snapshot, Vec::new()).await
}

/// Adds a row to `to` for each row of `from`. In the `row`, a column's id is its position in `from`.
pub async fn rewrite(session: &mut Session, from: TableHandle, to: TableHandle, row: Vec<Expr>) -> Result<Written> {
    let planner = Planner::new(session);
    let query = projection(planner.catalog.table_for(from), row);
    write_query(session, planner, to, query).await
}

fn projection(table: Arc<Table>, row: Vec<Expr>) -> Query {
    let mut columns = Columns::default();
    let scanned = table.fields.iter().map(|field| columns.add(&field.name, field.ty.clone())).zip(0..).collect();
    let input = Arc::new(Plan::Scan { table, columns: scanned, filters: Vec::new() });
    let exprs: Vec<(Column, _)> = row.into_iter().map(|expr| (columns.add("value", expr.ty.clone()), expr)).collect();
    let output = exprs.iter().map(|(column, _)| (String::new(), column.clone())).collect();
    Query { plan: Arc::new(Plan::Compute { input, exprs }), output, columns }
}
