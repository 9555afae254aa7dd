//! The worker threads: a small executor with one queue, so that running queries take turns.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Poll;
use std::time::{Duration, Instant};

use async_task::{Runnable, ScheduleInfo, WithInfo};
use futures::FutureExt;
use futures::future::try_join_all;
use parking_lot::{Condvar, Mutex};
use tarn_types::{Error, Result, SqlState};

/// A running task. Dropping it cancels the task at its next suspension.
pub type Task<T> = async_task::Task<Result<T>>;

/// Expressions and plans are walked recursively, to a depth that the parser bounds. Untouched stack costs nothing.
const STACK_BYTES: usize = 256 << 20;

#[derive(Default)]
struct Queue {
    ready: VecDeque<Runnable>,
    closed: bool,
    /// How many workers there are too many, now that those which stood aside are back.
    surplus: usize,
}

thread_local! {
    /// The scheduler whose worker this thread is.
    static EMPLOYER: OnceCell<Arc<Scheduler>> = const { OnceCell::new() };
}

/// Runs `wait`, which blocks. If this thread is a worker, another takes its place meanwhile.
pub fn stand_aside<T>(wait: impl FnOnce() -> Result<T>) -> Result<T> {
    let Some(scheduler) = EMPLOYER.with(|employer| employer.get().cloned()) else { return wait() };
    scheduler.add_worker().map_err(|error| {
        Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, format!("could not start a thread to wait on: {error}"))
    })?;
    let outcome = wait();
    scheduler.queue.lock().surplus += 1;
    scheduler.work_arrived.notify_one();
    outcome
}

pub struct Scheduler {
    queue: Mutex<Queue>,
    work_arrived: Condvar,
    threads: usize,
}

impl Scheduler {
    pub fn start(threads: usize) -> Arc<Self> {
        let scheduler = Arc::new(Self { queue: Mutex::default(), work_arrived: Condvar::new(), threads });
        for _ in 0..threads {
            scheduler.add_worker().expect("the system starts a worker thread");
        }
        scheduler
    }

    fn add_worker(self: &Arc<Self>) -> std::io::Result<()> {
        let scheduler = Arc::clone(self);
        let thread = std::thread::Builder::new().name("tarn-worker".to_owned()).stack_size(STACK_BYTES);
        thread.spawn(move || EMPLOYER.with(|employer| employer.get_or_init(|| scheduler).work())).map(drop)
    }

    /// Lets the workers exit once they have nothing to do.
    pub fn close(&self) {
        self.queue.lock().closed = true;
        self.work_arrived.notify_all();
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    fn work(&self) {
        let mut queue = self.queue.lock();
        while queue.surplus == 0 {
            match queue.ready.pop_front() {
                Some(task) => _ = parking_lot::MutexGuard::unlocked(&mut queue, || task.run()),
                None if queue.closed => return,
                None => self.work_arrived.wait(&mut queue),
            }
        }
        queue.surplus -= 1;
        // This thread may have been woken for a task, which it now leaves to another.
        self.work_arrived.notify_one();
    }

    /// Runs `future` on a worker. A panic becomes its error.
    pub fn spawn<T: Send + 'static>(
        self: &Arc<Self>,
        future: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Task<T> {
        let scheduler = Arc::clone(self);
        let schedule = move |task, info: ScheduleInfo| {
            scheduler.queue.lock().ready.push_back(task);
            // A task that only yielded is taken up by its own worker, where its data is still in the CPU's cache.
            if !info.woken_while_running {
                scheduler.work_arrived.notify_one();
            }
        };
        let guarded = AssertUnwindSafe(future).catch_unwind().map(|outcome| {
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
        self: &Arc<Self>,
        count: usize,
        rows: usize,
        job: impl Fn(usize) -> T + Send + Sync + 'static,
    ) -> Result<Vec<T>> {
        const FEWEST_ROWS: usize = 16_384;
        if count < 2 || rows < FEWEST_ROWS {
            return Ok((0..count).map(job).collect());
        }
        let shared = Arc::new((job, AtomicUsize::new(0)));
        let tasks = (0..count.min(self.threads)).map(|_| {
            let shared = Arc::clone(&shared);
            self.spawn(async move {
                let (job, next) = &*shared;
                let (mut results, mut slice) = (Vec::new(), TimeSlice::start());
                while let index = next.fetch_add(1, Ordering::Relaxed)
                    && index < count
                {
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
    use futures::executor::block_on;

    use super::*;

    #[test]
    fn a_panic_fails_its_task_and_spares_the_worker() {
        let scheduler = Scheduler::start(1);
        let error = block_on(scheduler.spawn::<()>(async { panic!("oops") })).unwrap_err();
        assert_eq!(error.state, SqlState::INTERNAL_ERROR);
        assert_eq!(block_on(scheduler.map(3, usize::MAX, |index| index * 2)), Ok(vec![0, 2, 4]));
    }

    #[test]
    fn an_endless_task_shares_its_worker_and_can_be_cancelled() {
        let scheduler = Scheduler::start(1);
        let (alive, dropped) = futures::channel::oneshot::channel::<()>();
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
}
