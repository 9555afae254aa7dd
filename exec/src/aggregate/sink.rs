//! The tasks of a grouping, which turn their input into runs.

use std::sync::Arc;

use tarn_types::{Batch, Result};

use super::grouping::Grouping;
use super::groups::GroupTable;
use super::states::{Content, Input, States};
use super::{MOST_GROUPS, PURPOSE};
use crate::memory::Reservation;
use crate::pipeline::{Sink, Writer};
use crate::query::Query;

/// A sink that updates some or all of a grouping's aggregates. The first columns of its batches are the keys.
pub struct Feed {
    grouping: Arc<Grouping>,
    content: Content,
}

impl Feed {
    pub fn new(grouping: &Arc<Grouping>, inputs: Vec<Input>) -> Arc<Self> {
        Arc::new(Self { grouping: Arc::clone(grouping), content: Content::Rows(inputs.into()) })
    }
}

impl Sink for Feed {
    fn writer(self: Arc<Self>) -> Result<Box<dyn Writer>> {
        let query = &self.grouping.query;
        Ok(Box::new(Aggregator {
            states: self.grouping.states()?,
            unmerged: (Vec::new(), query.pool.reservation(PURPOSE)),
            rows: 0,
            run_bytes: run_bytes(query),
            unmerged_runs: 0,
            feed: self,
        }))
    }
}

fn run_bytes(query: &Query) -> usize {
    query.pool.allowance() / 4 / query.scheduler.threads()
}

/// The run that a task is making is either `states` or `unmerged`.
struct Aggregator {
    feed: Arc<Feed>,
    states: States,
    unmerged: (Vec<Batch>, Reservation),
    /// The rows that the run stands for.
    rows: usize,
    /// The memory at which it ends.
    run_bytes: usize,
    /// For how many more runs it is not worth looking for existing groups. Those are the rows as they came.
    unmerged_runs: u32,
}

impl Aggregator {
    /// Ascending groups are set aside between morsels, so that the runs of different tasks do not overlap.
    const FEWEST_ASCENDING: usize = 1 << 10;
    const RUNS_BETWEEN_TRIALS: u32 = 16;

    fn flush(&mut self, full: bool) -> Result<()> {
        let (Feed { grouping, content }, (batches, memory)) = (&*self.feed, &mut self.unmerged);
        if std::mem::take(&mut self.rows) == 0 {
            return Ok(());
        }
        if batches.is_empty() {
            return grouping.set_states_aside(&mut self.states, full);
        }
        let rows = Batch::concat(&std::mem::take(batches));
        memory.resize(0)?;
        grouping.set_aside(rows, content.clone(), false, true)
    }

    /// Ends a run that is full. If it hardly merged any rows, the next few do not try.
    fn overflow(&mut self) -> Result<()> {
        let ascends = self.states.groups.as_ref().is_some_and(GroupTable::is_ascending);
        self.unmerged_runs = match self.unmerged_runs {
            0 if !ascends && self.states.len() * 10 > self.rows * 8 => Self::RUNS_BETWEEN_TRIALS,
            runs => runs.saturating_sub(1),
        };
        self.flush(true)?;
        self.run_bytes = run_bytes(&self.feed.grouping.query);
        if self.states.bytes() > self.run_bytes / 2 {
            // An emptied table keeps its size.
            self.states = self.feed.grouping.states()?;
        }
        Ok(())
    }
}

impl Writer for Aggregator {
    fn write(&mut self, _: u64, batch: Batch) -> Result<()> {
        self.rows += batch.rows();
        let is_full = if self.unmerged_runs > 0 {
            let (batch, (batches, memory)) = (batch.compact(), &mut self.unmerged);
            memory.grow(batch.bytes())?;
            batches.push(batch);
            // Each batch may keep a row group alive.
            self.rows >= MOST_GROUPS || memory.bytes() > self.run_bytes || batches.len() >= 256
        } else {
            self.states.add(&batch, &self.feed.content)?;
            self.states.groups.as_ref().is_some_and(|groups| {
                groups.len() >= if groups.is_direct() { MOST_GROUPS * 32 } else { MOST_GROUPS }
                    || self.states.bytes() > self.run_bytes
            })
        };
        if is_full { self.overflow() } else { Ok(()) }
    }

    fn end_morsel(&mut self, _: u64) -> Result<()> {
        let is_long_ascent = |groups: &GroupTable| groups.is_ascending() && groups.len() >= Self::FEWEST_ASCENDING;
        if self.states.groups.as_ref().is_some_and(is_long_ascent) { self.flush(false) } else { Ok(()) }
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.flush(false)
    }
}
