//! Decides when a query may start, so that it waits rather than fail or overfill its warehouse.
//!
//! The engine awaits the admission as the first step of a query. So cancelling a query that waits, or timing it out,
//! is no different from doing so to one that runs.

mod estimate;
mod queue;
mod ticket;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use parking_lot::Mutex;
use tarn_exec::{Permit, Place, Pool, Share};
use tarn_planner::Optimized;
use tarn_storage::{Lake, Oid, Warehouse};
use tarn_types::{Error, Result};
use tokio::sync::Notify;

pub use self::queue::Usage;
use self::queue::{Applicant, Queue};
pub use self::ticket::Ticket;

/// How soon a waiting query notices a stalled client, memory that a running query gave back, or an ALTER WAREHOUSE.
const REVIEW_PERIOD: Duration = Duration::from_millis(200);

pub struct Admission {
    queue: Mutex<Queue>,
    someone_waits: Notify,
}

/// What a run of the engine asks for.
#[derive(Clone, Copy)]
pub enum Needs {
    /// It starts at once, so that one can always look at a busy server and stop its queries.
    Nothing,
    /// A place in its warehouse, and about so many bytes.
    Slot(usize),
}

impl Needs {
    pub fn of(plan: &Optimized) -> Self {
        if plan.is_light && plan.target.is_none() { Self::Nothing } else { Self::Slot(estimate::memory(plan)) }
    }

    /// Those of writing files anew, perhaps in another order.
    pub fn of_rewrite(sorts: bool) -> Self {
        Self::Slot(if sorts { usize::MAX } else { estimate::MOST_FOR_WRITING })
    }
}

/// A query's place in the queue, or among those that run.
struct Slot {
    admission: Arc<Admission>,
    id: u64,
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.admission.queue.lock().leave(self.id);
    }
}

impl Admission {
    pub fn new(pool: Arc<Pool>) -> Arc<Self> {
        Arc::new(Self { queue: Mutex::new(Queue::new(pool)), someone_waits: Notify::new() })
    }

    /// Where a session's query is to run. It joins the queue only once the engine starts it.
    pub fn place(self: &Arc<Self>, ticket: &Arc<Ticket>, warehouse: Result<Warehouse>, needs: Needs) -> Place {
        let (warehouse, missing) = warehouse.map_or_else(|error| (Warehouse::default(), Some(error)), |it| (it, None));
        let share = Share { warehouse: warehouse.oid, weight: warehouse.limits.cpu_weight };
        let pool = self.queue.lock().configure(&warehouse).child(usize::MAX);
        let admission = match (needs, missing) {
            (Needs::Nothing, _) => None,
            (Needs::Slot(_), Some(error)) => Some(async { Err(error) }.boxed()),
            (Needs::Slot(memory), None) => {
                let (ticket, pool) = (Arc::clone(ticket), Arc::clone(&pool));
                Some(Arc::clone(self).admit(Applicant { ticket, warehouse: warehouse.oid, pool, memory }).boxed())
            }
        };
        Place { share, pool, admission }
    }

    async fn admit(self: Arc<Self>, query: Applicant) -> Result<Permit> {
        let (id, admitted) = {
            let mut queue = self.queue.lock();
            let joined = queue.join(query);
            if queue.has_waiting() {
                self.someone_waits.notify_one();
            }
            joined
        };
        let slot = Slot { admission: self, id };
        admitted.await.map_err(|_| Error::internal("a query has lost its place in the queue"))?;
        Ok(Box::new(slot))
    }

    pub fn usage(&self, warehouse: Oid) -> Usage {
        self.queue.lock().usage(warehouse)
    }

    /// Looks at the queue from time to time, for as long as there is one.
    pub async fn supervise(self: Arc<Self>, lake: Arc<Lake>) {
        loop {
            self.someone_waits.notified().await;
            while self.has_waiting() {
                tokio::time::sleep(REVIEW_PERIOD).await;
                let (catalog, mut queue) = (lake.last_seen_roles(), self.queue.lock());
                catalog.warehouses().for_each(|warehouse| drop(queue.configure(&warehouse)));
                queue.review(Instant::now());
            }
        }
    }

    fn has_waiting(&self) -> bool {
        self.queue.lock().has_waiting()
    }
}
