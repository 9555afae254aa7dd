//! How a blocking thread waits for a store.

use delta_kernel::KernelResult;
use delta_kernel_default_engine::executor::TaskExecutor;
use delta_kernel_default_engine::executor::tokio::TokioMultiThreadExecutor;
use futures::future::BoxFuture;
use tarn_types::interrupt::{self, Interrupt};
use tokio::runtime::{EnterGuard, Handle};

/// delta_kernel's executor, but a request is dropped once the statement that waits for it is interrupted.
pub(super) struct Executor(TokioMultiThreadExecutor);

impl Executor {
    pub fn new(runtime: Handle) -> Self {
        Self(TokioMultiThreadExecutor::new(runtime))
    }
}

impl TaskExecutor for Executor {
    type Guard<'a> = EnterGuard<'a>;

    fn block_on<T: Future<Output: Send + 'static> + Send + 'static>(&self, task: T) -> T::Output {
        self.0.block_on(Interrupt::current().unless_raised(task)).unwrap_or_else(|| interrupt::unwind())
    }

    fn spawn<F: Future<Output = ()> + Send + 'static>(&self, task: F) {
        self.0.spawn(task);
    }

    fn spawn_blocking<T, R>(&self, task: T) -> BoxFuture<'_, KernelResult<R>>
    where
        T: FnOnce() -> R + Send + 'static,
        R: Send + 'static,
    {
        self.0.spawn_blocking(task)
    }

    fn enter(&self) -> EnterGuard<'_> {
        self.0.enter()
    }
}

/// Waits for I/O that is under way, unless the statement is interrupted first.
pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    futures::executor::block_on(Interrupt::current().unless_raised(future)).unwrap_or_else(|| interrupt::unwind())
}
