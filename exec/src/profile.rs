//! What each node of a running plan has done so far. Every query is measured, a few clock readings per batch.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tarn_planner::physical::{Actual, Node};

#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, amount: usize) {
        self.0.fetch_add(amount as u64, Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// One node's figures, as [`Actual`] describes them.
#[derive(Default)]
pub struct Meter {
    pub runs: Counter,
    pub rows: Counter,
    pub files: Counter,
    pub files_read: Counter,
    pub blocks: Counter,
    pub blocks_read: Counter,
    pub spilled: Counter,
    nanoseconds: Counter,
    memory: AtomicU64,
    peak_memory: AtomicU64,
}

impl Meter {
    pub fn add_time(&self, time: Duration) {
        self.nanoseconds.add(time.as_nanos() as usize);
    }

    pub fn timing<T>(&self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.add_time(start.elapsed());
        result
    }

    /// What the node holds now.
    pub fn memory(&self) -> usize {
        self.memory.load(Relaxed) as usize
    }

    /// Notes that one of the node's reservations has changed its size.
    pub fn resize(&self, before: usize, after: usize) {
        let change = (after as u64).wrapping_sub(before as u64);
        self.peak_memory.fetch_max(self.memory.fetch_add(change, Relaxed).wrapping_add(change), Relaxed);
    }
}

/// A meter for each node of a plan, by id. It can be read while the plan runs.
#[derive(Clone, Default)]
pub struct Profile(Arc<[Arc<Meter>]>);

impl Profile {
    pub fn new(root: &Node) -> Self {
        Self(root.walk().map(|_| Arc::default()).collect())
    }

    /// A node that the engine made for itself gets a meter that nobody reads.
    pub(crate) fn meter(&self, node: &Node) -> Arc<Meter> {
        self.0.get(node.id).cloned().unwrap_or_default()
    }

    pub fn read(&self) -> Vec<Actual> {
        let read = |meter: &Arc<Meter>| Actual {
            runs: meter.runs.get(),
            rows: meter.rows.get(),
            time: Duration::from_nanos(meter.nanoseconds.get()),
            peak_memory: meter.peak_memory.load(Relaxed),
            spilled: meter.spilled.get(),
            files: meter.files.get(),
            files_read: meter.files_read.get(),
            blocks: meter.blocks.get(),
            blocks_read: meter.blocks_read.get(),
        };
        self.0.iter().map(read).collect()
    }
}

/// Whose work one stage of a pipeline is.
#[derive(Clone)]
pub struct Stage {
    pub owner: Arc<Meter>,
    /// The nodes whose rows are the stage's output. A node that only renames columns has no stage of its own.
    pub producers: Vec<Arc<Meter>>,
}

/// One task's figures for the stages of its pipeline. They reach the meters when it is settled or dropped.
pub struct Tally {
    stages: Vec<(Stage, usize, Duration)>,
    /// When the clock was last read.
    pub now: Instant,
}

impl Tally {
    pub fn new(stages: impl Iterator<Item = Stage>) -> Self {
        Self { stages: stages.map(|stage| (stage, 0, Duration::ZERO)).collect(), now: Instant::now() }
    }

    /// Gives a stage the time since the last reading, in which it gave so many rows.
    pub fn charge(&mut self, stage: usize, rows: usize) {
        let before = std::mem::replace(&mut self.now, Instant::now());
        self.stages[stage].1 += rows;
        self.stages[stage].2 += self.now - before;
    }

    /// Gives nobody the time since the last reading.
    pub fn resume(&mut self) {
        self.now = Instant::now();
    }

    pub fn settle(&mut self) {
        for (stage, rows, time) in &mut self.stages {
            stage.owner.add_time(std::mem::take(time));
            stage.producers.iter().for_each(|node| node.rows.add(*rows));
            *rows = 0;
        }
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.settle();
    }
}
