//! A sink that writes rows to a table's new files.
//!
//! Rows that are scattered over more partitions than there is memory to keep files open for would make ever more small
//! files. So from then on they are kept, and written in the end in the order of their partitions.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};

use futures::future::try_join_all;
use parking_lot::Mutex;
use tarn_expr::{Column, ColumnId, SortKey};
use tarn_storage::{NewFile, PartWriter, TableWriter};
use tarn_types::{Batch, Result};

use crate::collect::Collector;
use crate::memory::{Account, Reservation};
use crate::pipeline::{Downstream, Sink, Writer};
use crate::project::references;
use crate::query::Query;
use crate::sort::{self, Sorting};

const PURPOSE: &str = "writing files";

/// The same writer, with its part of the node's memory for each task.
pub fn within_allowance(query: &Query, table: &TableWriter) -> TableWriter {
    table.within(query.pool.allowance() / 2 / query.scheduler.threads())
}

/// A part writer, and what pays for it.
pub struct Paid {
    pub writer: PartWriter,
    memory: Reservation,
}

impl Paid {
    pub fn new(table: &TableWriter, account: &Account) -> Self {
        Self { writer: table.part(), memory: account.reservation(PURPOSE) }
    }

    pub fn write(&mut self, batch: &Batch) -> Result<()> {
        self.writer.write(batch)?;
        self.memory.resize(self.writer.memory())
    }
}

/// Lends a part writer to each task. A later pipeline takes over those of an earlier one, so that the number of files
/// does not depend on the shape of the plan.
pub struct Files {
    table: TableWriter,
    account: Account,
    idle: Mutex<Vec<Paid>>,
    may_postpone: AtomicBool,
    postponed: Arc<Collector>,
}

impl Files {
    pub fn new(query: &Query, table: &TableWriter) -> Arc<Self> {
        Arc::new(Self {
            table: within_allowance(query, table),
            account: query.pool.clone(),
            idle: Mutex::default(),
            may_postpone: true.into(),
            postponed: Collector::new(query, PURPOSE),
        })
    }

    pub fn borrow(self: &Arc<Self>) -> Part {
        Part { files: Arc::clone(self), paid: None }
    }

    /// Writes what was postponed, and ends every file.
    pub async fn finish(self: &Arc<Self>, query: &Query) -> Result<Vec<NewFile>> {
        let mut files = self.close(query).await?;
        if !self.postponed.is_empty() {
            self.may_postpone.store(false, Relaxed);
            let columns = self.table.types().zip(0..).map(|(ty, id)| Column { id: ColumnId(id), ty: ty.clone() });
            let mut exprs = references(&columns.collect::<Vec<_>>());
            let order = self.table.partition_columns().iter().map(|&column| SortKey::ascending(exprs[column].clone()));
            let order: Vec<SortKey> = order.collect();
            let keys = sort::keys(&mut exprs, &order);
            let sorting = Sorting::by(&keys, exprs.len());
            sort::send(query, self.postponed.rows(query, exprs), sorting, &Downstream::new(query, self.clone()))
                .await?;
            files.extend(self.close(query).await?);
        }
        Ok(files)
    }

    /// Ends the open files, each writer's on a worker of its own.
    async fn close(&self, query: &Query) -> Result<Vec<NewFile>> {
        let idle = std::mem::take(&mut *self.idle.lock());
        let (mut parts, _memory): (Vec<_>, Vec<_>) = idle.into_iter().map(|paid| (paid.writer, paid.memory)).unzip();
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
    paid: Option<Paid>,
}

impl Part {
    pub fn give_back(self) {
        self.files.idle.lock().extend(self.paid);
    }
}

impl Writer for Part {
    fn write(&mut self, morsel: u64, batch: Batch) -> Result<()> {
        let Files { table, account, idle, may_postpone, postponed } = &*self.files;
        let paid = self.paid.get_or_insert_with(|| idle.lock().pop().unwrap_or_else(|| Paid::new(table, account)));
        if paid.writer.is_scattered() && may_postpone.load(Relaxed) {
            postponed.add(morsel, batch)
        } else {
            paid.write(&batch)
        }
    }

    fn poll_ready(&mut self, _: u64, context: &mut Context) -> Poll<()> {
        self.paid.as_mut().map_or(Poll::Ready(()), |paid| paid.writer.poll_ready(context))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.give_back();
        Ok(())
    }
}
