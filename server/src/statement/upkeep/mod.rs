//! Runs the statements that maintain or describe a Delta table.

mod cache;
mod convert;
pub(super) mod describe;
mod optimize;
mod vacuum;

use tarn_planner::ddl::{Moment, Name, Upkeep, bind_moment};
use tarn_types::{Field, Privileges, Result, Type, Value};

pub use self::cache::cache;
use super::ddl::check_views;
use super::ddl::step::{Step, step};
use super::query::Planner;
use super::{Outcome, Rows, blocking};
use crate::session::Session;

/// The columns of the statement's result, if it has one.
pub fn fields(statement: &Upkeep) -> Option<Vec<Field>> {
    match statement {
        Upkeep::Vacuum(vacuum) if vacuum.dry_run => Some(describe::fields([("path", Type::Text)])),
        Upkeep::History { .. } => Some(describe::history_fields()),
        Upkeep::Detail(_) => Some(describe::detail_fields()),
        Upkeep::Columns(_) => Some(describe::column_fields()),
        Upkeep::Properties { .. } => Some(describe::property_fields()),
        Upkeep::Optimize { .. }
        | Upkeep::Vacuum(_)
        | Upkeep::Analyze(_)
        | Upkeep::Restore { .. }
        | Upkeep::Convert(_) => None,
    }
}

pub async fn execute(session: &mut Session, statement: Upkeep) -> Result<Outcome> {
    let fields = fields(&statement);
    let (tag, rows) = match statement {
        Upkeep::Optimize { table, filter, zorder_by } => {
            ("OPTIMIZE", optimize::optimize(session, table, filter, zorder_by).await.map(|()| Vec::new())?)
        }
        Upkeep::Vacuum(statement) => {
            ("VACUUM", vacuum::vacuum(session, statement).await?.iter().map(|path| vec![Value::text(path)]).collect())
        }
        Upkeep::Convert(statement) => ("CONVERT", convert::convert(session, statement).await.map(|()| Vec::new())?),
        Upkeep::Analyze(targets) => ("ANALYZE", vacuum::analyze(session, targets).await.map(|()| Vec::new())?),
        Upkeep::Restore { table, moment } => {
            ("RESTORE", step(session, move |step| restore(step, &table, &moment)).await.map(|()| Vec::new())?)
        }
        Upkeep::History { table, limit } => {
            let history =
                step(session, move |step| step.table(&table, Privileges::SELECT)?.snapshot.history(limit)).await?;
            ("DESCRIBE", history.into_iter().map(describe::history_row).collect())
        }
        Upkeep::Detail(table) => {
            let row = step(session, move |step| {
                let table = step.table(&table, Privileges::SELECT)?;
                describe::detail_row(&table, table.snapshot.detail()?)
            });
            ("DESCRIBE", vec![row.await?])
        }
        Upkeep::Columns(query) => {
            let planner = Planner::new(session);
            ("DESCRIBE", blocking(move || describe::column_rows(&planner, &query)).await?)
        }
        Upkeep::Properties { table, key } => (
            "SHOW",
            step(session, move |step| {
                describe::property_rows(&step.table(&table, Privileges::SELECT)?, key.as_deref())
            })
            .await?,
        ),
    };
    Ok(fields.map_or(Outcome::Done(tag), |fields| Outcome::Rows(Rows::of_values(tag, fields, &rows))))
}

fn restore(step: &mut Step, name: &Name, moment: &Moment) -> Result<()> {
    let table = step.own_table(name)?;
    step.work.check_can_write(&table, "RESTORE")?;
    let snapshot = table.snapshot.restore(bind_moment(moment, &step.environment)?)?;
    check_views(step, &table, snapshot.definition())?;
    step.work.write(&table, snapshot)
}
