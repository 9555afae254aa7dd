//! Runs the tasks of queries on the worker threads, in turns.

mod turns;
mod workers;

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::Poll;
use std::time::{Duration, Instant};

use async_task::{ScheduleInfo, WithInfo};
use futures::FutureExt;
use futures::future::try_join_all;
use tarn_types::interrupt::{Interrupt, checkpoint};
use tarn_types::{Error, Result};

use self::turns::QueryId;
pub use self::turns::Share;
pub use self::workers::{Workers, stand_aside};

/// A running task. Dropping it cancels the task at its next suspension.
pub type Task<T> = async_task::Task<Result<T>>;

/// What a query holds for as long as it runs.
pub type Permit = Box<dyn Any + Send + Sync>;

/// One query's access to the workers.
pub struct Scheduler {
    workers: Arc<Workers>,
    query: QueryId,
    interrupt: Interrupt,
    permit: OnceLock<Permit>,
}

/// Stops a query when it is dropped, even in the middle of a step.
pub struct Leash {
    workers: Arc<Workers>,
    query: QueryId,
    interrupt: Interrupt,
}

impl Drop for Leash {
    fn drop(&mut self) {
        self.interrupt.raise();
        self.workers.stop(self.query);
    }
}

impl Scheduler {
    pub fn new(workers: &Arc<Workers>, share: Share) -> (Arc<Self>, Leash) {
        let (workers, query, interrupt) = (Arc::clone(workers), workers.begin(share), Interrupt::default());
        let leash = Leash { workers: Arc::clone(&workers), query, interrupt: interrupt.clone() };
        (Arc::new(Self { workers, query, interrupt, permit: OnceLock::new() }), leash)
    }

    pub fn threads(&self) -> usize {
        self.workers.threads
    }

    /// Keeps a permit until the query's operators, and with them its memory, are gone.
    pub fn hold(&self, permit: Permit) {
        self.permit.get_or_init(|| permit);
    }

    /// Runs `future` on a worker. A panic becomes its error.
    pub fn spawn<T: Send + 'static>(&self, future: impl Future<Output = Result<T>> + Send + 'static) -> Task<T> {
        let (workers, query, interrupt) = (Arc::clone(&self.workers), self.query, self.interrupt.clone());
        let schedule = move |task, info: ScheduleInfo| workers.push(query, task, info.woken_while_running);
        let mut future = future.boxed();
        let stoppable = std::future::poll_fn(move |context| interrupt.scope(|| future.poll_unpin(context))?);
        let guarded = AssertUnwindSafe(stoppable).catch_unwind().map(|outcome| {
            outcome.unwrap_or_else(|panic| {
                let message =
                    panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
                Err(Error::internal(format!("the engine failed: {}", message.unwrap_or("unknown panic"))))
            })
        });
        let (runnable, task) = async_task::spawn(guarded, WithInfo(schedule));
        runnable.schedule();
        task
    }

    /// `job(0)` to `job(count - 1)`, shared among the workers if they touch enough `rows` to be worth waking one.
    pub async fn map<T: Send + 'static>(
        &self,
        count: usize,
        rows: usize,
        job: impl Fn(usize) -> T + Send + Sync + 'static,
    ) -> Result<Vec<T>> {
        const FEWEST_ROWS: usize = 16_384;
        if count < 2 || rows < FEWEST_ROWS {
            return Ok((0..count).map(job).collect());
        }
        let shared = Arc::new((job, AtomicUsize::new(0)));
        let tasks = (0..count.min(self.threads())).map(|_| {
            let shared = Arc::clone(&shared);
            self.spawn(async move {
                let (job, next) = &*shared;
                let (mut results, mut slice) = (Vec::new(), TimeSlice::start());
                while let index = next.fetch_add(1, Ordering::Relaxed)
                    && index < count
                {
                    checkpoint();
                    results.push((index, job(index)));
                    slice.yield_if_spent().await;
                }
                Ok(results)
            })
        });
        let mut results: Vec<(usize, T)> = try_join_all(tasks).await?.into_iter().flatten().collect();
        results.sort_unstable_by_key(|(index, _)| *index);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}

/// How long a task has held its worker. Yielding is also what lets a cancellation take effect.
pub struct TimeSlice(Instant);

impl TimeSlice {
    const LENGTH: Duration = Duration::from_millis(2);

    pub fn start() -> Self {
        Self(Instant::now())
    }

    pub fn is_spent(&self, now: Instant) -> bool {
        now > self.0 + Self::LENGTH
    }

    pub async fn yield_if_spent(&mut self) {
        if self.is_spent(Instant::now()) {
            self.yield_now().await;
        }
    }

    pub async fn yield_now(&mut self) {
        let mut yielded = false;
        std::future::poll_fn(|context| {
            if std::mem::replace(&mut yielded, true) {
                return Poll::Ready(());
            }
            context.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
        *self = Self::start();
    }
}

#[cfg(test)]
mod tests {
    use futures::channel::oneshot;
    use futures::executor::block_on;
    use tarn_types::SqlState;

    use super::*;

    fn query(workers: &Arc<Workers>) -> (Arc<Scheduler>, Leash) {
        Scheduler::new(workers, Share { warehouse: 0, weight: 1 })
    }

    #[test]
    fn a_panic_fails_its_task_and_spares_the_worker() {
        let (scheduler, _leash) = query(&Workers::start(1));
        let error = block_on(scheduler.spawn::<()>(async { panic!("oops") })).unwrap_err();
        assert_eq!(error.state, SqlState::INTERNAL_ERROR);
        assert_eq!(block_on(scheduler.map(3, usize::MAX, |index| index * 2)), Ok(vec![0, 2, 4]));
    }

    #[test]
    fn an_endless_task_shares_its_worker_and_can_be_cancelled() {
        let (scheduler, _leash) = query(&Workers::start(1));
        let (alive, dropped) = oneshot::channel::<()>();
        let endless = scheduler.spawn::<()>(async move {
            let (_alive, mut slice) = (alive, TimeSlice::start());
            loop {
                slice.yield_if_spent().await;
            }
        });
        assert_eq!(block_on(scheduler.spawn(async { Ok(1) })), Ok(1));
        drop(endless);
        assert!(block_on(dropped).is_err());
    }

    #[test]
    fn a_task_that_never_yields_holds_up_no_other_query_and_can_be_stopped() {
        let workers = Workers::start(1);
        let ((selfish, leash), (other, _leash)) = (query(&workers), query(&workers));
        let (started, has_started) = oneshot::channel::<()>();
        let endless = selfish.spawn::<()>(async move {
            drop(started);
            loop {
                checkpoint();
            }
        });
        assert!(block_on(has_started).is_err());
        assert_eq!(block_on(other.spawn(async { Ok(1) })), Ok(1));
        drop(leash);
        assert_eq!(block_on(endless).unwrap_err().state, SqlState::QUERY_CANCELED);
    }
}
