//! COPY INTO … VALIDATE runs the query of a load, and writes none of its rows.

use std::sync::Arc;

use tarn_planner::dml::{Change, Layout};
use tarn_planner::logical::Plan;
use tarn_types::{Batch, Field, Result};

use crate::session::Session;
use crate::statement::dml::request;
use crate::statement::query::Planner;
use crate::statement::{Rows, blocking};

/// As in Databricks.
const SHOWN_ROWS: usize = 50;

/// Tests up to `limit` rows against the table's types and constraints, and gives the first as they would be stored.
pub async fn run(
    session: &mut Session,
    mut planner: Planner,
    fields: &[Field],
    changes: Vec<Change>,
    mut limit: u64,
) -> Result<Rows> {
    let (mut shown, mut room) = (Vec::new(), SHOWN_ROWS);
    for Change { layout, mut query, .. } in changes {
        if limit < u64::from(u32::MAX) {
            query.plan = Arc::new(Plan::Limit { input: Arc::clone(&query.plan), count: Some(limit), offset: 0 });
        }
        let planned = blocking(move || Ok((request(&planner, query, None)?, planner))).await?;
        planner = planned.1;
        let mut results = session.database.engine.start(planned.0);
        while let Some(batch) = results.next().await? {
            let violations = batch.columns[Layout::VIOLATION].flat();
            if let Some(row) = (0..batch.len).find(|&row| !violations.is_null(row)) {
                return Err(layout.violations[violations.slots::<i32>()[row] as usize].clone());
            }
            limit = limit.saturating_sub(batch.len as u64);
            if let taken @ 1.. = room.min(batch.len) {
                shown.push(Batch::new(batch.columns[layout.new_row()].to_vec(), batch.len).slice(0, taken));
                room -= taken;
            }
        }
    }
    Ok(Rows::of_batches("SELECT", fields.to_vec().into(), shown))
}
