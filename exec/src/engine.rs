//! The engine's public face: start a query, and read its batches.

use std::panic::{AssertUnwindSafe, resume_unwind};
use std::sync::Arc;
use std::task::Poll;

use futures::FutureExt;
use futures::future::BoxFuture;
use tarn_expr::{Column, Context};
use tarn_planner::dml::Layout;
use tarn_planner::{TableId, physical};
use tarn_storage::{NewFile, Reads, TableReader, TableWriter};
use tarn_types::{Batch, Result};

use crate::collect::Rows;
use crate::feed::Feed;
use crate::memory::{Account, Pool, Reservation};
use crate::ordered::Ordered;
use crate::pipeline::Downstream;
use crate::place::{Launch, Place};
use crate::profile::Profile;
use crate::project::references;
use crate::query::{Query, Steps};
use crate::rearrange::Rearrangement;
use crate::run::run;
use crate::scan;
use crate::scheduler::{Leash, Task, Workers};
use crate::write::{self, Changed, Destination};

/// The workers and the memory pool that all queries share.
pub struct Engine {
    workers: Arc<Workers>,
    pool: Arc<Pool>,
}

/// All that the engine needs to run a query.
pub struct Request {
    pub plan: Arc<physical::Query>,
    pub place: Place,
    /// The pinned snapshots, by [`tarn_planner::TableId`].
    pub tables: Vec<TableReader>,
    pub context: Arc<Context>,
    /// Names of [`crate::ADAPTIVE_STEPS`] to switch off. Other names are ignored.
    pub disabled: Vec<String>,
    /// The query spills rather than hold more than this.
    pub query_memory: Option<usize>,
    pub given: Vec<Given>,
    /// Where the figures of the plan's nodes go.
    pub profile: Profile,
    pub feed: Option<Feed>,
}

impl Request {
    /// The part of a table that the plan's scans may read.
    pub fn reads(&self, table: TableId) -> Reads {
        scan::reads(&self.plan.root, table)
    }
}

/// Rows that a plan reads as a shared subplan, and does not define.
#[derive(Clone)]
pub struct Given {
    pub id: physical::SharedId,
    pub columns: Vec<Column>,
    pub batches: Vec<Batch>,
}

impl Engine {
    pub fn new(threads: usize, pool: Arc<Pool>) -> Self {
        Self { workers: Workers::start(threads.max(1)), pool }
    }

    /// Has each worker call `chore` when it next has no task.
    pub fn on_each_worker(&self, chore: fn()) {
        self.workers.assign(chore);
    }

    /// The bytes that running queries hold.
    pub fn reserved_memory(&self) -> usize {
        self.pool.reserved()
    }

    /// An empty share of the pool, for rows that are kept outside the engine.
    pub fn reservation(&self, purpose: &'static str) -> Reservation {
        Account::new(&self.pool, None).reservation(purpose)
    }

    fn query(&self, request: Request) -> (Launch, Arc<Query>, Arc<physical::Query>) {
        let Request { plan, place, tables, context, disabled, query_memory, given, profile, feed } = request;
        let steps = Steps::without(&disabled);
        let context = if steps.simd { context } else { Arc::new(Context { without_simd: true, ..(*context).clone() }) };
        let (launch, account) = place.occupy(&self.workers, query_memory);
        let query = Query::new(&launch.scheduler, account, tables, &context);
        for Given { id, columns, batches } in given {
            let rows = Rows::held(references(&columns), batches, query.pool.reservation("given rows"));
            query.shared.lock().insert(id, Arc::new(rows));
        }
        *query.feed.lock() = feed;
        (launch, Arc::new(Query { steps, profile, ..query }), plan)
    }

    /// Writes a query's rows, whose columns are the table's, to new files. Dropping the future cancels it.
    pub async fn write(&self, request: Request, table: TableWriter) -> Result<Vec<NewFile>> {
        let (launch, query, plan) = self.query(request);
        query.watch.clone().pass(launch.run(write::rows(query, plan, table)).await)
    }

    /// Runs the query of a [`tarn_planner::dml::Change`]. Dropping the future cancels it.
    pub async fn change(&self, request: Request, layout: Layout, table: Destination) -> Result<Changed> {
        let (launch, query, plan) = self.query(request);
        query.watch.clone().pass(launch.run(write::change(query, plan, layout, table)).await)
    }

    pub fn start(&self, request: Request) -> Results {
        let (Launch { scheduler, leash, .. }, output, running) = self.running(request);
        Results { output, task: Some(scheduler.spawn(running)), _leash: leash }
    }

    /// As [`Self::start`], but the calling thread does the first time slice, so that a tiny query wakes no worker.
    pub fn start_here(&self, request: Request) -> Results {
        let (Launch { scheduler, leash, .. }, output, mut running) = self.running(request);
        let task = match (&mut running).now_or_never() {
            Some(Ok(())) => None,
            Some(failure) => Some(scheduler.spawn(async { failure })),
            None => Some(scheduler.spawn(running)),
        };
        if task.is_none() {
            output.close();
        }
        Results { output, task, _leash: leash }
    }

    fn running(&self, request: Request) -> (Launch, Arc<Ordered>, BoxFuture<'static, Result<()>>) {
        let (mut launch, query, plan) = self.query(request);
        let output = Ordered::new();
        let running = launch.admitted(answer(query, plan, Arc::clone(&output)));
        (launch, output, running)
    }

    /// Rewrites files as `OPTIMIZE` asks, and gives the new ones. Dropping the future cancels the work.
    pub async fn rearrange(&self, job: Rearrangement, place: Place) -> Result<Vec<NewFile>> {
        let (launch, account) = place.occupy(&self.workers, job.query_memory);
        let query = Arc::new(Query::new(&launch.scheduler, account, job.tables(), &job.context));
        query.watch.clone().pass(launch.run(job.run(query)).await)
    }
}

/// Runs a query, and runs it again if the cache is damaged under it before any of its rows has been read.
async fn answer(mut query: Arc<Query>, plan: Arc<physical::Query>, output: Arc<Ordered>) -> Result<()> {
    let mut reruns = 0..3;
    loop {
        let downstream = Downstream::new(&query, output.sink(query.watch.clone()));
        let ran = AssertUnwindSafe(run(&query, &plan.root, &plan.output, &downstream)).catch_unwind().await;
        match query.watch.pass(Ok(ran)) {
            Err(_) if reruns.next().is_some() && output.restart() => query = query.afresh(),
            ran => return ran?.unwrap_or_else(|panic| resume_unwind(panic)),
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.workers.close();
    }
}

/// The output of a running query. The query runs only a little ahead of the reader, and dropping this cancels it.
pub struct Results {
    output: Arc<Ordered>,
    /// Present until the query has ended.
    task: Option<Task<()>>,
    _leash: Leash,
}

impl Results {
    /// The next batch, which has no position list. Dropping the future loses nothing.
    pub async fn next(&mut self) -> Result<Option<Batch>> {
        std::future::poll_fn(|context| {
            if let Some(task) = &mut self.task
                && let Poll::Ready(outcome) = task.poll_unpin(context)
            {
                self.task = None;
                self.output.close();
                outcome?;
            }
            self.output.poll_next(context).map(Ok)
        })
        .await
    }
}
