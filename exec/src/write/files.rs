//! A sink that writes rows to a table's new files.

use std::sync::Arc;
use std::task::{Context, Poll};

use futures::future::try_join_all;
use parking_lot::Mutex;
use tarn_storage::{NewFile, PartWriter, TableWriter};
use tarn_types::{Batch, Result};

use crate::pipeline::{Sink, Writer};
use crate::query::Query;

/// Lends a part writer to each task. A later pipeline takes over those of an earlier one, so that the number of files
/// does not depend on the shape of the plan.
pub struct Files {
    table: TableWriter,
    idle: Mutex<Vec<PartWriter>>,
}

impl Files {
    pub fn new(table: TableWriter) -> Arc<Self> {
        Arc::new(Self { table, idle: Mutex::default() })
    }

    pub fn borrow(self: &Arc<Self>) -> Part {
        Part { files: Arc::clone(self), writer: None }
    }

    /// Ends every file, each on a worker of its own.
    pub async fn finish(&self, query: &Query) -> Result<Vec<NewFile>> {
        let mut parts = std::mem::take(&mut *self.idle.lock());
        PartWriter::regroup(&mut parts);
        let tasks = parts.into_iter().map(|part| query.scheduler.spawn(async move { part.finish().await }));
        Ok(try_join_all(tasks).await?.into_iter().flatten().collect())
    }
}

impl Sink for Files {
    fn writer(self: Arc<Self>) -> Result<Box<dyn Writer>> {
        Ok(Box::new(self.borrow()))
    }
}

/// One task's writer, which it takes only once it has a row.
pub struct Part {
    files: Arc<Files>,
    writer: Option<PartWriter>,
}

impl Part {
    pub fn give_back(self) {
        self.files.idle.lock().extend(self.writer);
    }
}

impl Writer for Part {
    fn write(&mut self, _: u64, batch: Batch) -> Result<()> {
        let Files { table, idle } = &*self.files;
        self.writer.get_or_insert_with(|| idle.lock().pop().unwrap_or_else(|| table.part())).write(&batch)
    }

    fn poll_ready(&mut self, _: u64, context: &mut Context) -> Poll<()> {
        self.writer.as_mut().map_or(Poll::Ready(()), |writer| writer.poll_ready(context))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.give_back();
        Ok(())
    }
}
