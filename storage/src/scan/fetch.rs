//! The result of I/O that is already under way.

use std::pin::Pin;
use std::task::{Context, Poll};

use tarn_types::{Error, Result};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

/// A future that makes progress without being polled, and can be polled from any executor.
///
/// Dropping it does not stop the I/O, so what was asked for still reaches the cache.
pub struct Fetch<T>(State<T>);

enum State<T> {
    Ready(Option<Result<T>>),
    Running(JoinHandle<Result<T>>),
}

impl<T: Send + 'static> Fetch<T> {
    pub(crate) fn ready(result: Result<T>) -> Self {
        Self(State::Ready(Some(result)))
    }

    pub(crate) fn spawn(runtime: &Handle, io: impl Future<Output = Result<T>> + Send + 'static) -> Self {
        Self(State::Running(runtime.spawn(io)))
    }
}

/// The result is only ever moved out, never pinned.
impl<T> Unpin for Fetch<T> {}

impl<T> Future for Fetch<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        match &mut self.0 {
            State::Ready(result) => Poll::Ready(result.take().unwrap_or_else(|| Err(interrupted()))),
            State::Running(task) => Pin::new(task).poll(context).map(|joined| joined.map_err(|_| interrupted())?),
        }
    }
}

/// For a task that panicked, or that was cut short because the server is stopping.
pub(super) fn interrupted() -> Error {
    Error::internal("a request to the lake was interrupted")
}
