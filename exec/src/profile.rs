//! What each node of a running plan has done so far. Every query is measured, a few clock readings per batch.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tarn_planner::physical::{Actual, Node, Operator, Skipped};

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
    pub ends: Counter,
    pub rows: Counter,
    pub rows_read: Counter,
    pub rows_sifted: Counter,
    pub cache_bytes: Counter,
    pub store_bytes: Counter,
    pub files: Counter,
    pub files_read: Counter,
    pub blocks: Counter,
    pub blocks_read: Counter,
    pub spilled: Counter,
    nanoseconds: Counter,
    memory: AtomicU64,
    peak_memory: AtomicU64,
    /// Files and blocks, by filter.
    skipped: Box<[(Counter, Counter)]>,
    /// Whether anybody will read the time.
    is_timed: bool,
}

impl Meter {
    fn of(node: &Node) -> Self {
        let filters = match &node.operator {
            Operator::Scan(scan) => scan.filters.len() + scan.join_filters.len() + usize::from(scan.cutoff.is_some()),
            _ => 0,
        };
        Self { skipped: (0..filters).map(|_| Default::default()).collect(), is_timed: true, ..Self::default() }
    }

    /// Credits one of a scan's filters, numbered as in [`Actual::skipped`].
    pub fn skip(&self, filter: usize, files: usize, blocks: usize) {
        if let Some(skipped) = self.skipped.get(filter) {
            skipped.0.add(files);
            skipped.1.add(blocks);
        }
    }

    pub fn add_time(&self, time: Duration) {
        self.nanoseconds.add(time.as_nanos() as usize);
    }

    pub fn timing<T>(&self, work: impl FnOnce() -> T) -> T {
        let start = self.is_timed.then(Instant::now);
        let result = work();
        start.inspect(|start| self.add_time(start.elapsed()));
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

/// A meter for each node of a plan, by id. It can be read while the plan runs. The default measures nothing.
#[derive(Clone, Default)]
pub struct Profile(Arc<[Arc<Meter>]>);

impl Profile {
    pub fn new(root: &Node) -> Self {
        Self(root.walk().map(|node| Arc::new(Meter::of(node))).collect())
    }

    pub(crate) fn is_on(&self) -> bool {
        !self.0.is_empty()
    }

    /// A node that the engine made for itself gets a meter that nobody reads.
    pub(crate) fn meter(&self, node: &Node) -> Arc<Meter> {
        self.0.get(node.id).cloned().unwrap_or_default()
    }

    pub fn read(&self) -> Vec<Actual> {
        let read = |meter: &Arc<Meter>| Actual {
            runs: meter.runs.get(),
            ends: meter.ends.get(),
            rows: meter.rows.get(),
            time: Duration::from_nanos(meter.nanoseconds.get()),
            peak_memory: meter.peak_memory.load(Relaxed),
            spilled: meter.spilled.get(),
            files: meter.files.get(),
            files_read: meter.files_read.get(),
            blocks: meter.blocks.get(),
            blocks_read: meter.blocks_read.get(),
            rows_read: meter.rows_read.get(),
            rows_sifted: meter.rows_sifted.get(),
            cache_bytes: meter.cache_bytes.get(),
            store_bytes: meter.store_bytes.get(),
            skipped: meter.skipped.iter().map(|it| Skipped { files: it.0.get(), blocks: it.1.get() }).collect(),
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
    /// Empty if nothing is measured.
    stages: Vec<(Stage, usize, Duration)>,
    charges: u32,
    /// When the clock was last read.
    pub now: Instant,
}

impl Tally {
    /// With nothing to measure, the clock is still read once in so many charges, so that the task yields in time.
    const UNMEASURED_STRIDE: u32 = 16;

    pub fn new(profile: &Profile, stages: impl Iterator<Item = Stage>) -> Self {
        let stages = stages.filter(|_| profile.is_on()).map(|stage| (stage, 0, Duration::ZERO));
        Self { stages: stages.collect(), charges: 0, now: Instant::now() }
    }

    /// Gives a stage the time since the last reading, in which it gave so many rows.
    pub fn charge(&mut self, stage: usize, rows: usize) {
        if let Some((_, given, time)) = self.stages.get_mut(stage) {
            let before = std::mem::replace(&mut self.now, Instant::now());
            *given += rows;
            *time += self.now - before;
        } else {
            self.charges = (self.charges + 1) % Self::UNMEASURED_STRIDE;
            if self.charges == 0 {
                self.resume();
            }
        }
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
