//! Whether anybody needs the server, and what it does when nobody does: give memory back, and perhaps stop.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until};

use crate::database::Database;

/// How long the server must be quiet before it gives memory back, which costs the next query its page faults.
const QUIET_TIME: Duration = Duration::from_secs(5);
/// How long a blocking thread waits for more work. It is shorter, since only its end frees the thread's memory.
pub const THREAD_KEEP_ALIVE: Duration = Duration::from_secs(3);

pub struct Lifecycle {
    /// How many sessions are in a request or a transaction, and when one last left.
    busy: Mutex<(usize, Instant)>,
    got_busy: Notify,
    got_idle: Notify,
    draining: watch::Sender<bool>,
}

/// Keeps the server from stopping by itself.
pub struct Busy(Arc<Lifecycle>);

impl Drop for Busy {
    fn drop(&mut self) {
        let mut busy = self.0.busy.lock();
        *busy = (busy.0 - 1, Instant::now());
        if busy.0 == 0 {
            self.0.got_idle.notify_one();
        }
    }
}

impl Lifecycle {
    pub fn new() -> Arc<Self> {
        let (got_busy, got_idle, draining) = Default::default();
        Arc::new(Self { busy: Mutex::new((0, Instant::now())), got_busy, got_idle, draining })
    }

    pub fn busy(self: &Arc<Self>) -> Busy {
        self.busy.lock().0 += 1;
        self.got_busy.notify_one();
        Busy(Arc::clone(self))
    }

    fn idle_since(&self) -> Option<Instant> {
        let (sessions, since) = *self.busy.lock();
        (sessions == 0).then_some(since)
    }

    /// Completes once no session has been busy for so long.
    pub async fn unneeded_for(&self, time: Duration) {
        loop {
            let since = self.idle_since();
            if since.is_some_and(|since| since.elapsed() >= time) {
                return;
            }
            sleep_until(since.unwrap_or_else(Instant::now) + time).await;
        }
    }

    /// Turns new sessions away, has each open one end once it is idle, and completes when none is busy.
    pub async fn drain(&self) {
        self.draining.send_replace(true);
        while self.idle_since().is_none() {
            self.got_idle.notified().await;
        }
    }

    pub fn is_draining(&self) -> bool {
        *self.draining.borrow()
    }

    pub async fn draining(&self) {
        self.draining.subscribe().wait_for(|draining| *draining).await.expect("the lifecycle is itself the sender");
    }
}

/// Gives free memory back to the system after each spell of work. It sets no timer while the server is idle.
///
/// The processor time tells when a spell is over, since work goes on in the background, and since a pool that tests
/// its connections must not keep the memory of an old query here for ever.
pub async fn give_memory_back(database: Arc<Database>) {
    loop {
        database.lifecycle.got_busy.notified().await;
        let mut has_worked = true;
        loop {
            let before = processor_time();
            sleep(QUIET_TIME).await;
            let used = processor_time() - before;
            if used > QUIET_TIME / 20 {
                has_worked = true;
                continue;
            }
            let is_over = used < QUIET_TIME / 500;
            if std::mem::take(&mut has_worked) || is_over {
                database.engine.on_each_worker(crate::allocator::release);
            }
            if is_over {
                break;
            }
        }
    }
}

/// What all threads together have used.
fn processor_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
