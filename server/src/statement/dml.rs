//! Runs the statements that change rows.
//!
//! A statement writes files and derives a snapshot, which its transaction takes only once nothing more can fail. So a
//! statement that fails or is cancelled leaves the table as it was.

use std::sync::Arc;

use tarn_exec::{Changed, Destination};
use tarn_expr::{Column, Expr};
use tarn_planner::dml::{self, Change, ChangeText, Removal, Verb};
use tarn_planner::logical::{Columns, Plan, Query};
use tarn_planner::{Description, Table};
use tarn_storage::{Deletions, Edit, Snapshot, TableHandle};
use tarn_types::{Batch, Error, Result, SqlState, Type, Value};

use super::query::Planner;
use super::{Outcome, Rows, blocking};
use crate::session::Session;

/// What a statement made of a table.
pub struct Written {
    pub snapshot: Arc<Snapshot>,
    pub rows: u64,
    returned: Vec<Batch>,
}

pub async fn describe(session: &mut Session, text: &ChangeText, declared: Vec<Type>) -> Result<Description> {
    let (planner, text) = (Planner::new(session), text.clone());
    blocking(move || dml::describe(&text, &planner.environment(), &declared)).await
}

pub async fn explain(
    session: &mut Session,
    text: &ChangeText,
    parameters: Vec<(Type, Value)>,
    costs: bool,
) -> Result<Vec<String>> {
    let (planner, text) = (Planner::new(session), text.clone());
    blocking(move || {
        let Change { table, query, .. } = dml::bind(&text, &planner.environment(), &parameters)?;
        let (first, rest) = text.verb().name().split_at(1);
        let title = format!("{first}{} on {}", rest.to_lowercase(), table.name);
        let plan = dml::optimize(query, &planner.environment(), &planner.disabled)?.explain(costs);
        Ok([title].into_iter().chain(plan.iter().map(|line| format!("  {line}"))).collect())
    })
    .await
}

pub async fn execute(session: &mut Session, text: &ChangeText, parameters: Vec<(Type, Value)>) -> Result<Outcome> {
    let (planner, work, text, verb) = (Planner::new(session), session.work(), text.clone(), text.verb());
    let (table, fields, job) = blocking(move || {
        let change = dml::bind(&text, &planner.environment(), &parameters)?;
        let table = planner.catalog.handle(change.table.id);
        work.lock().check_can_write(&table, verb.name())?;
        let has_feed = table.snapshot.has_change_feed();
        Ok((table.clone(), change.returned(), Job::new(planner, table.snapshot, change, verb, has_feed)?))
    })
    .await?;
    let Written { snapshot, rows, returned } = job.run(session).await?;
    session.work().lock().write(&table, snapshot)?;
    let tag = if verb == Verb::Insert { "INSERT 0" } else { verb.name() };
    Ok(match fields {
        Some(fields) => Outcome::Rows(Rows::of_batches(format!("{tag} {rows}"), fields, returned)),
        None => Outcome::Counted(tag, rows),
    })
}

pub async fn truncate(session: &mut Session, tables: &[ChangeText]) -> Result<()> {
    for table in tables {
        execute(session, table, Vec::new()).await?;
    }
    Ok(())
}

/// Adds the rows of a query that `planner` has bound to a table that is being created, as INSERT would.
pub async fn write_query(session: &mut Session, planner: Planner, table: TableHandle, query: Query) -> Result<Written> {
    let job = blocking(move || {
        let snapshot = Arc::clone(&table.snapshot);
        let change = dml::bind_insertion(planner.catalog.table_for(table), query, &planner.environment())?;
        Job::new(planner, snapshot, change, Verb::Insert, false)
    });
    job.await?.run(session).await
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

/// A change that is ready to run.
struct Job {
    snapshot: Arc<Snapshot>,
    verb: Verb,
    reads_table: bool,
    request: tarn_exec::Request,
    layout: dml::Layout,
    destination: Destination,
}

impl Job {
    fn new(planner: Planner, snapshot: Arc<Snapshot>, change: Change, verb: Verb, has_feed: bool) -> Result<Self> {
        snapshot.check_writable(change.layout.removal != Removal::Nothing)?;
        let reads_table = change.reads_table();
        let Change { table, layout, query } = change;
        let destination = Destination {
            types: table.fields.iter().map(|field| field.ty.clone()).collect(),
            files: snapshot.writer()?,
            feed: has_feed.then(|| snapshot.change_writer()).transpose()?,
            rewrite_from: (!snapshot.uses_deletion_vectors()).then(|| snapshot.reader(planner.use_cache)),
        };
        let plan = dml::optimize(query, &planner.environment(), &planner.disabled)?;
        Ok(Self { snapshot, verb, reads_table, request: planner.request(plan), layout, destination })
    }

    async fn run(self, session: &mut Session) -> Result<Written> {
        let Self { snapshot, verb, reads_table, request, layout, destination } = self;
        let (removal, writer) = (layout.removal, destination.files.clone());
        let Changed { rows, added, deleted, change_files, returned } =
            session.database.engine.change(request, layout, destination).await?;
        for message in writer.notices() {
            session.notice(Error::new(SqlState::SUCCESSFUL_COMPLETION, message));
        }
        let (removed, deleted) = match removal {
            Removal::Everything => ((0..snapshot.reader(false).file_count()).collect(), deleted),
            _ if snapshot.uses_deletion_vectors() => (Vec::new(), deleted),
            _ => (deleted.files(), Deletions::default()),
        };
        let operation = if verb == Verb::Insert { "WRITE" } else { verb.name() };
        let edit =
            Edit { operation, added, removed, deleted, change_files, data_change: true, read_table: reads_table };
        Ok(Written { snapshot: blocking(move || snapshot.change(edit)).await?, rows, returned })
    }
}
