//! The insertion of a COPY FROM, which is planned before its rows arrive.

use std::sync::Arc;

use futures::stream::BoxStream;
use tarn_exec::Feed;
use tarn_planner::copy::Input;
use tarn_planner::dml::ChangeText;
use tarn_storage::TableHandle;
use tarn_types::{Batch, Error, Result};

use super::job::Job;
use crate::session::Session;

pub struct Load {
    job: Job,
    table: TableHandle,
    input: Arc<Input>,
}

impl Load {
    pub async fn plan(session: &mut Session, text: &ChangeText) -> Result<Self> {
        let (_, mut jobs, _) = super::plan_jobs(session, text, Vec::new()).await?;
        let load = jobs.pop().and_then(|(job, table, ..)| Some(Self { input: job.input()?, job, table }));
        load.ok_or_else(|| Error::internal("a COPY has no input"))
    }

    pub fn input(&self) -> Arc<Input> {
        Arc::clone(&self.input)
    }

    /// Writes the rows as they come, and tells how many were added.
    pub async fn run(self, session: &mut Session, batches: BoxStream<'static, Result<Batch>>) -> Result<u64> {
        let job = self.job.fed(Feed { columns: self.input.columns.clone(), batches });
        let written = job.run(session, Arc::clone(&self.table.snapshot), Vec::new()).await?;
        session.work().lock().write(&self.table, written.snapshot)?;
        Ok(written.rows)
    }
}
