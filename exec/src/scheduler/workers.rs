//! The worker threads.
//!
//! A task should yield within milliseconds, but one step of a sort or one call of a function may take far longer. If
//! another query is waiting then, a new thread takes the worker's place, and the old one ends once its step does.

use std::cell::OnceCell;
use std::io;
use std::sync::Arc;
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use async_task::Runnable;
use parking_lot::{Condvar, Mutex, MutexGuard};
use tarn_types::{Error, Result, SqlState};

use super::turns::{QueryId, Share, Turns};

/// Expressions and plans are walked recursively, to a depth that the parser bounds. Untouched stack costs nothing.
const STACK_BYTES: usize = 256 << 20;
/// How long a task may keep another query waiting.
const PATIENCE: Duration = Duration::from_millis(10);

thread_local! {
    /// The workers of which this thread is one.
    static EMPLOYER: OnceCell<Arc<Workers>> = const { OnceCell::new() };
}

/// Runs `wait`, which blocks. If this thread is a worker, another takes its place.
pub fn stand_aside<T>(wait: impl FnOnce() -> Result<T>) -> Result<T> {
    if let Some(workers) = EMPLOYER.with(|employer| employer.get().cloned()) {
        workers.replace(&mut workers.state.lock(), thread::current().id()).map_err(|error| {
            Error::new(SqlState::PROGRAM_LIMIT_EXCEEDED, format!("could not start a thread to wait on: {error}"))
        })?;
    }
    wait()
}

pub struct Workers {
    state: Mutex<State>,
    work_arrived: Condvar,
    contest_began: Condvar,
    pub threads: usize,
}

#[derive(Default)]
struct State {
    turns: Turns<Runnable>,
    /// The workers that have a task, oldest first. One that is taken out has been replaced.
    running: Vec<Running>,
    /// Whether the watcher is awake.
    is_watched: bool,
    /// The latest thing that every worker is to do, and when that was asked.
    chore: Option<(Instant, fn())>,
    closed: bool,
}

struct Running {
    thread: ThreadId,
    query: Option<QueryId>,
    since: Instant,
}

impl State {
    /// Charges a worker's turn to its query, and tells whether the worker still had its place.
    fn end_turn(&mut self, thread: ThreadId) -> bool {
        let Some(index) = self.running.iter().position(|running| running.thread == thread) else { return false };
        let Running { query, since, .. } = self.running.remove(index);
        // Had anyone been waiting, the turn would have been ended by now.
        query.into_iter().for_each(|query| self.turns.charge(query, since.elapsed().min(2 * PATIENCE)));
        true
    }

    /// The worker that has been longest at a task for which another query waits.
    fn in_the_way(&self) -> Option<&Running> {
        self.running.iter().find(|running| self.turns.has_rival(running.query))
    }
}

impl Workers {
    pub fn start(threads: usize) -> Arc<Self> {
        let (work_arrived, contest_began) = Default::default();
        let workers = Arc::new(Self { state: Mutex::default(), work_arrived, contest_began, threads });
        let watched = Arc::clone(&workers);
        let watcher = thread::Builder::new().name("tarn-watch".to_owned()).spawn(move || watched.watch());
        watcher.and_then(|_| (0..threads).try_for_each(|_| workers.hire())).expect("the system starts threads");
        workers
    }

    fn hire(self: &Arc<Self>) -> io::Result<()> {
        let workers = Arc::clone(self);
        let thread = thread::Builder::new().name("tarn-worker".to_owned()).stack_size(STACK_BYTES);
        thread.spawn(move || EMPLOYER.with(|employer| employer.get_or_init(|| workers).work())).map(drop)
    }

    fn replace(self: &Arc<Self>, state: &mut State, thread: ThreadId) -> io::Result<()> {
        if state.running.iter().any(|running| running.thread == thread) {
            self.hire()?;
            state.end_turn(thread);
        }
        Ok(())
    }

    /// Lets the workers exit once they have nothing to do.
    pub fn close(&self) {
        self.state.lock().closed = true;
        self.work_arrived.notify_all();
        self.contest_began.notify_all();
    }

    /// Has each worker call `chore` when it next has no task.
    pub fn assign(&self, chore: fn()) {
        self.state.lock().chore = Some((Instant::now(), chore));
        self.work_arrived.notify_all();
    }

    pub(super) fn begin(&self, share: Share) -> QueryId {
        self.state.lock().turns.begin(share)
    }

    pub(super) fn stop(&self, query: QueryId) {
        self.state.lock().turns.stop(query);
    }

    /// A task that only `yielded` is taken up by its own worker, where its data is still in the CPU's cache.
    pub(super) fn push(&self, query: QueryId, task: Runnable, yielded: bool) {
        let mut state = self.state.lock();
        state.turns.push(query, task);
        self.alert_watcher(&mut state);
        drop(state);
        if !yielded {
            self.work_arrived.notify_one();
        }
    }

    fn work(&self) {
        let (thread, mut last_chore) = (thread::current().id(), None);
        let mut state = self.state.lock();
        loop {
            if let Some((query, task)) = state.turns.pop() {
                state.running.push(Running { thread, query, since: Instant::now() });
                self.alert_watcher(&mut state);
                MutexGuard::unlocked(&mut state, || task.run());
                if !state.end_turn(thread) {
                    break;
                }
            } else if state.closed {
                break;
            } else if let Some((asked, chore)) = state.chore.filter(|(asked, _)| Some(*asked) != last_chore) {
                last_chore = Some(asked);
                MutexGuard::unlocked(&mut state, chore);
            } else {
                self.work_arrived.wait(&mut state);
            }
        }
        // This thread's task may have yielded, and is now left to another.
        self.work_arrived.notify_one();
    }

    fn alert_watcher(&self, state: &mut State) {
        if !state.is_watched && state.running.len() == self.threads && state.in_the_way().is_some() {
            state.is_watched = true;
            self.contest_began.notify_one();
        }
    }

    /// Replaces the workers that keep another query waiting for too long. It sleeps unless queries compete.
    fn watch(self: &Arc<Self>) {
        let mut state = self.state.lock();
        while !state.closed {
            let oldest = state.in_the_way().filter(|_| state.running.len() == self.threads);
            let oldest = oldest.map(|running| (running.thread, running.since + PATIENCE));
            state.is_watched = oldest.is_some();
            match oldest {
                None => self.contest_began.wait(&mut state),
                Some((_, due)) if Instant::now() < due => _ = self.contest_began.wait_until(&mut state, due),
                Some((thread, _)) => {
                    if self.replace(&mut state, thread).is_err() {
                        self.contest_began.wait_for(&mut state, PATIENCE);
                    }
                }
            }
        }
    }
}
