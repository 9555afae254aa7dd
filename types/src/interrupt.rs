//! Stops work that nobody waits for any more, however deep in a computation its thread is.
//!
//! Whoever runs work on a thread puts it in the [`Interrupt::scope`] of an interrupt. Long loops pass a [`checkpoint`],
//! which unwinds to that scope once the interrupt is raised. An error would not do: optimizer passes and sorts cannot
//! fail, and some callers take an error for an answer, or remember it.
//!
//! So no checkpoint may be passed in a destructor, in the initializer of a `LazyLock`, or while state that outlives the
//! statement is half changed. Outside a scope a checkpoint does nothing, which is how a commit runs to its end.

use std::any::Any;
use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};

use crate::{Error, Result, SqlState};

thread_local! {
    static CURRENT: RefCell<Option<Interrupt>> = const { RefCell::new(None) };
}

/// A request to stop, which all its clones share.
#[derive(Clone, Default)]
pub struct Interrupt(Arc<State>);

#[derive(Default)]
struct State {
    is_raised: AtomicBool,
    waiting: Mutex<Vec<Waker>>,
}

/// What a checkpoint unwinds with.
struct Interrupted;

impl Interrupt {
    /// That of the scope that this thread is in, or else one that nobody will raise.
    pub fn current() -> Self {
        CURRENT.with_borrow(Clone::clone).unwrap_or_default()
    }

    pub fn raise(&self) {
        self.0.is_raised.store(true, Ordering::Relaxed);
        let waiting = std::mem::take(&mut *self.waiting());
        waiting.into_iter().for_each(Waker::wake);
    }

    #[inline]
    pub fn is_raised(&self) -> bool {
        self.0.is_raised.load(Ordering::Relaxed)
    }

    /// Runs `work`, and fails if a checkpoint has cut it short. A panic passes through.
    pub fn scope<T>(&self, work: impl FnOnce() -> T) -> Result<T> {
        let outer = CURRENT.replace(Some(self.clone()));
        let outcome = catch_unwind(AssertUnwindSafe(work));
        CURRENT.set(outer);
        outcome.map_err(|payload| match is_interruption(&*payload) {
            true => Error::new(SqlState::QUERY_CANCELED, "the statement was stopped"),
            false => resume_unwind(payload),
        })
    }

    /// Awaits `future`, or drops it once this is raised. The thread that waits for the outcome should then [`unwind`].
    pub async fn unless_raised<T>(self, future: impl Future<Output = T>) -> Option<T> {
        let mut future = std::pin::pin!(future);
        std::future::poll_fn(|context| {
            let mut waiting = self.waiting();
            if self.is_raised() {
                return Poll::Ready(None);
            }
            if !waiting.last().is_some_and(|last| last.will_wake(context.waker())) {
                waiting.push(context.waker().clone());
            }
            drop(waiting);
            future.as_mut().poll(context).map(Some)
        })
        .await
    }

    fn waiting(&self) -> MutexGuard<'_, Vec<Waker>> {
        self.0.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Leaves the work that this thread is doing, if its interrupt has been raised. It takes about a nanosecond.
#[inline]
pub fn checkpoint() {
    if CURRENT.with_borrow(|current| current.as_ref().is_some_and(Interrupt::is_raised)) {
        unwind()
    }
}

/// So many items are made in a few milliseconds, even in memory that the system has yet to provide.
pub const STRETCH: usize = 1 << 17;

/// Collects any number of items, with a checkpoint after each [`STRETCH`].
pub fn collect<T>(mut items: impl ExactSizeIterator<Item = T>) -> Vec<T> {
    let mut all = Vec::with_capacity(items.len());
    while items.len() > STRETCH {
        all.extend(items.by_ref().take(STRETCH));
        checkpoint();
    }
    all.extend(items);
    all
}

/// Leaves the work that this thread is doing, whose interrupt has been raised.
#[cold]
pub fn unwind() -> ! {
    resume_unwind(Box::new(Interrupted))
}

/// Whether what was caught comes from a checkpoint. If so it is no fault, and must be passed on.
pub fn is_interruption(payload: &(dyn Any + Send)) -> bool {
    payload.is::<Interrupted>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_checkpoint_leaves_only_a_scope_that_is_raised() {
        let interrupt = Interrupt::default();
        assert_eq!(interrupt.scope(checkpoint), Ok(()));
        interrupt.raise();
        assert_eq!(interrupt.scope(checkpoint).unwrap_err().state, SqlState::QUERY_CANCELED);
        assert_eq!(interrupt.scope(|| Interrupt::default().scope(checkpoint)), Ok(Ok(())));
        assert!(!Interrupt::current().is_raised());
    }

    #[test]
    fn a_long_collection_is_whole_or_stops_within_a_stretch() {
        assert!(collect(0..3 * STRETCH + 1).into_iter().eq(0..3 * STRETCH + 1));
        let (interrupt, mut made) = (Interrupt::default(), 0);
        interrupt.raise();
        assert!(interrupt.scope(|| collect((0..3 * STRETCH).map(|_| made += 1))).is_err());
        assert_eq!(made, STRETCH);
    }
}
