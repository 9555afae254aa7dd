//! How a blocking thread waits for a store.

use delta_kernel::{KernelError, KernelResult};
use delta_kernel_default_engine::executor::TaskExecutor;
use futures::TryFutureExt;
use futures::future::BoxFuture;
use tarn_types::interrupt::{self, Interrupt};
use tokio::runtime::{EnterGuard, Handle};

/// Runs a request on the thread that waits for it, and drops it once that thread's statement is interrupted.
///
/// delta_kernel's own executor hands it to the runtime's workers. There it would queue behind the network's work, and
/// hold that up in turn: one such request encodes a whole checkpoint.
pub(super) struct Executor(Handle);

impl Executor {
    pub fn new(runtime: Handle) -> Self {
        Self(runtime)
    }
}

impl TaskExecutor for Executor {
    type Guard<'a> = EnterGuard<'a>;

    fn block_on<T: Future<Output: Send + 'static> + Send + 'static>(&self, task: T) -> T::Output {
        let task = Interrupt::current().unless_raised(task);
        // A request may wait for another, which tokio allows only in this way.
        tokio::task::block_in_place(|| self.0.block_on(task)).unwrap_or_else(|| interrupt::unwind())
    }

    fn spawn<F: Future<Output = ()> + Send + 'static>(&self, task: F) {
        self.0.spawn(task);
    }

    fn spawn_blocking<T, R>(&self, task: T) -> BoxFuture<'_, KernelResult<R>>
    where
        T: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        Box::pin(self.0.spawn_blocking(task).map_err(KernelError::generic))
    }

    fn enter(&self) -> EnterGuard<'_> {
        self.0.enter()
    }
}

/// Waits for I/O that is under way, unless the statement is interrupted first.
pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    futures::executor::block_on(Interrupt::current().unless_raised(future)).unwrap_or_else(|| interrupt::unwind())
}
