//! One statement, as other threads see it while it runs.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures::FutureExt;
use parking_lot::Mutex;
use tarn_exec::Profile;
use tarn_planner::{Explained, Outline};
use tarn_storage::TableHandle;

use super::secrets::{self, Shown};
use super::{Origin, advice, progress};

/// A statement's part of what the client sent.
pub struct Text {
    pub request: Arc<str>,
    pub range: Range<usize>,
}

/// A plan that has been handed to the engine.
#[derive(Clone)]
pub struct Recorded {
    pub plan: Arc<Outline>,
    pub profile: Profile,
    /// By [`tarn_planner::TableId`].
    pub tables: Vec<TableHandle>,
    pub ceiling: advice::Ceiling,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Queued,
    Planning,
    Running,
}

/// How long a statement has spent in each phase.
#[derive(Clone, Copy, Default)]
pub struct Times {
    pub queue: Duration,
    pub plan: Duration,
    pub run: Duration,
}

pub struct Trace {
    pub origin: Origin,
    text: Text,
    shown: OnceLock<Shown>,
    state: Mutex<State>,
}

struct State {
    phase: Phase,
    since: Instant,
    /// Those of the earlier phases.
    times: Times,
    plans: Vec<Recorded>,
    /// For work that has no plan: the rows that are done, and how many there are.
    rewrite: Option<(Arc<AtomicU64>, u64)>,
    /// The most that has been reported.
    progress: f64,
}

impl Text {
    pub fn whole(request: &Arc<str>) -> Self {
        Self { request: Arc::clone(request), range: 0..request.len() }
    }
}

impl Times {
    pub fn total(&self) -> Duration {
        self.queue + self.plan + self.run
    }

    fn and(mut self, phase: Phase, time: Duration) -> Self {
        match phase {
            Phase::Queued => self.queue += time,
            Phase::Planning => self.plan += time,
            Phase::Running => self.run += time,
        }
        self
    }
}

impl Recorded {
    pub fn explained(&self) -> Explained {
        let actual = self.profile.read();
        Explained { advice: advice::on_plan(self, &actual), plan: Arc::clone(&self.plan), actual }
    }
}

impl Trace {
    /// The statement has taken `parsing` so far.
    pub fn new(origin: Origin, text: Text, phase: Phase, parsing: Duration) -> Self {
        let (since, times) = (Instant::now(), Times { plan: parsing, ..Times::default() });
        let state = State { phase, since, times, plans: Vec::new(), rewrite: None, progress: 0.0 };
        Self { origin, text, shown: OnceLock::new(), state: Mutex::new(state) }
    }

    /// The text, as others may see it.
    pub fn shown(&self) -> &Shown {
        self.shown.get_or_init(|| secrets::show(self.text.request[self.text.range.clone()].trim()))
    }

    pub fn phase(&self) -> Phase {
        self.state.lock().phase
    }

    pub fn enter(&self, phase: Phase) {
        let (mut state, now) = (self.state.lock(), Instant::now());
        state.times = state.times.and(state.phase, now - state.since);
        (state.phase, state.since) = (phase, now);
    }

    /// Counts any wait for the `admission` as time in the queue.
    pub async fn queued_until<T>(self: Arc<Self>, mut admission: impl Future<Output = T> + Unpin) -> T {
        if let Some(at_once) = (&mut admission).now_or_never() {
            return at_once;
        }
        self.enter(Phase::Queued);
        let admitted = admission.await;
        self.enter(Phase::Running);
        admitted
    }

    pub fn times(&self) -> Times {
        let state = self.state.lock();
        state.times.and(state.phase, state.since.elapsed())
    }

    pub fn record(&self, plan: Recorded) {
        self.state.lock().plans.push(plan);
    }

    /// Gives the counter of the rows that have been rewritten, out of `rows`.
    pub fn record_rewrite(&self, rows: u64) -> Arc<AtomicU64> {
        Arc::clone(&self.state.lock().rewrite.insert((Arc::default(), rows)).0)
    }

    pub fn plans(&self) -> Vec<Recorded> {
        self.state.lock().plans.clone()
    }

    /// False if that is not known, since no plan was recorded.
    pub(super) fn reads_no_table(&self) -> bool {
        let state = self.state.lock();
        !state.plans.is_empty() && state.plans.iter().all(|plan| plan.tables.is_empty())
    }

    pub fn take_plans(&self) -> Vec<Recorded> {
        std::mem::take(&mut self.state.lock().plans)
    }

    /// The share of the work that is done, if that can be told, and the rows that have been read. It never falls.
    pub fn progress(&self) -> (Option<f64>, u64) {
        /// What follows the last row, such as a commit, is not measured.
        const ALMOST_DONE: f64 = 0.99;
        let (share, rows) = progress::of(&self.plans());
        let mut state = self.state.lock();
        let (share, rows) = match &state.rewrite {
            Some((done, all)) => (Some(done.load(Relaxed) as f64 / (*all).max(1) as f64), done.load(Relaxed)),
            None => (share.or((state.phase != Phase::Running).then_some(0.0)), rows),
        };
        state.progress = share.unwrap_or_default().clamp(state.progress, ALMOST_DONE);
        (share.map(|_| state.progress), rows)
    }

    /// The figures so far, as JSON.
    pub fn profile(&self) -> Option<String> {
        self.render(&self.plans().iter().map(Recorded::explained).collect::<Vec<_>>(), self.times())
    }

    /// A plan holds the statement's constants, so there is none to show of a statement with a secret.
    pub(super) fn render(&self, plans: &[Explained], times: Times) -> Option<String> {
        const LONGEST_PROFILE: usize = 1 << 20;
        let is_shown = !plans.is_empty() && !self.shown().had_secret;
        let profile = is_shown.then(|| tarn_planner::profile(plans, times.plan, times.run));
        profile.filter(|profile| profile.len() <= LONGEST_PROFILE && !secrets::has_secret(profile))
    }
}
