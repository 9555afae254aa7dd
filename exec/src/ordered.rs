//! A sink that streams batches to one reader in morsel order, and suspends the tasks that get too far ahead.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::{Mutex, MutexGuard};
use tarn_storage::Watch;
use tarn_types::size::Share;
use tarn_types::{Batch, Result};

use crate::pipeline::{Sink, Writer};

/// How many batches may wait, of the morsel being read and of all morsels together.
const AHEAD_IN_MORSEL: usize = 8;
const AHEAD_IN_ALL: usize = 64;
/// Fewer may, if their rows are wide.
const AHEAD_BYTES: Share = Share { one_in: 32, at_most: 64 << 20 };

#[derive(Default)]
struct Morsel {
    /// Each with its size.
    batches: VecDeque<(Batch, usize)>,
    ended: bool,
}

#[derive(Default)]
struct State {
    /// The morsel being read.
    current: u64,
    morsels: BTreeMap<u64, Morsel>,
    waiting_batches: usize,
    waiting_bytes: usize,
    closed: bool,
    /// The number of the one [`Attempt`] that may write.
    attempt: u32,
    has_been_read: bool,
    reader: Option<Waker>,
    writers: Vec<Waker>,
}

impl State {
    fn wake_reader(&mut self) {
        self.reader.take().into_iter().for_each(Waker::wake);
    }

    /// Moves past the morsels that have ended and been read.
    fn advance(&mut self) {
        while self.morsels.get(&self.current).is_some_and(|morsel| morsel.ended && morsel.batches.is_empty()) {
            self.morsels.remove(&self.current);
            self.current += 1;
        }
    }

    fn readable(&self) -> usize {
        self.morsels.get(&self.current).map_or(0, |morsel| morsel.batches.len())
    }
}

#[derive(Default)]
pub struct Ordered(Mutex<State>);

impl Ordered {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    /// What is written to the sink can be read only if `watch` passes it.
    pub fn sink(self: &Arc<Self>, watch: Watch) -> Arc<Attempt> {
        Arc::new(Attempt { output: Arc::clone(self), number: self.0.lock().attempt, watch })
    }

    /// Forgets the sinks so far and all that they wrote, or returns false if some of it has been read.
    pub fn restart(&self) -> bool {
        let state = &mut *self.0.lock();
        if !state.has_been_read {
            *state = State { attempt: state.attempt + 1, reader: state.reader.take(), ..State::default() };
        }
        !state.has_been_read
    }

    /// Says that no more batches will be written.
    pub fn close(&self) {
        let mut state = self.0.lock();
        state.closed = true;
        state.wake_reader();
    }

    pub fn poll_next(&self, context: &mut Context) -> Poll<Option<Batch>> {
        let state = &mut *self.0.lock();
        let batch = state.morsels.get_mut(&state.current).and_then(|morsel| morsel.batches.pop_front());
        let (batch, bytes) = batch.unzip();
        state.waiting_batches -= usize::from(batch.is_some());
        state.waiting_bytes -= bytes.unwrap_or(0);
        state.has_been_read |= batch.is_some();
        state.advance();
        if state.readable() <= AHEAD_IN_MORSEL / 2 {
            state.writers.drain(..).for_each(Waker::wake);
        }
        if batch.is_none() && !state.closed {
            state.reader = Some(context.waker().clone());
            return Poll::Pending;
        }
        Poll::Ready(batch)
    }
}

/// One run of a query.
pub struct Attempt {
    output: Arc<Ordered>,
    number: u32,
    watch: Watch,
}

impl Attempt {
    /// `None` for the tasks that are left over once another attempt has begun.
    fn state(&self) -> Option<MutexGuard<'_, State>> {
        Some(self.output.0.lock()).filter(|state| state.attempt == self.number)
    }
}

impl Sink for Attempt {
    fn writer(self: Arc<Self>) -> Result<Box<dyn Writer>> {
        Ok(Box::new(self))
    }
}

impl Writer for Arc<Attempt> {
    fn write(&mut self, morsel: u64, batch: Batch) -> Result<()> {
        let batch = self.watch.pass(Ok(self.watch.detach(batch.compact())))?;
        let bytes = batch.bytes();
        let Some(mut state) = self.state() else { return Ok(()) };
        state.morsels.entry(morsel).or_default().batches.push_back((batch, bytes));
        state.waiting_bytes += bytes;
        state.waiting_batches += 1;
        if morsel == state.current {
            state.wake_reader();
        }
        Ok(())
    }

    fn poll_ready(&mut self, morsel: u64, context: &mut Context) -> Poll<()> {
        let Some(mut state) = self.state() else { return Poll::Ready(()) };
        // The current morsel's task waits only for the reader, so later morsels can never hold it up.
        let is_light = state.waiting_bytes < AHEAD_BYTES.bytes();
        let has_room = if morsel == state.current {
            state.readable() < if is_light { AHEAD_IN_MORSEL } else { 2 }
        } else {
            is_light && state.waiting_batches < AHEAD_IN_ALL
        };
        if has_room {
            return Poll::Ready(());
        }
        state.writers.push(context.waker().clone());
        Poll::Pending
    }

    fn end_morsel(&mut self, morsel: u64) -> Result<()> {
        let Some(mut state) = self.state() else { return Ok(()) };
        state.morsels.entry(morsel).or_default().ended = true;
        state.advance();
        if state.readable() > 0 {
            state.wake_reader();
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
