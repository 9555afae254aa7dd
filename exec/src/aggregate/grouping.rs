//! The runs that the tasks of one grouping set aside, in memory or on disk, and their merge.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use tarn_expr::AggregateCall;
use tarn_types::{BATCH_ROWS, Batch, Result};

use super::groups::GroupTable;
use super::runs::{Parts, Run};
use super::spilled::SpilledRuns;
use super::states::{Content, States};
use super::{MOST_GROUPS, PURPOSE};
use crate::keys::KeyForm;
use crate::pipeline::{Batches, Downstream};
use crate::query::Query;

/// The shared state of one GROUP BY.
pub struct Grouping {
    pub query: Arc<Query>,
    forms: Vec<KeyForm>,
    calls: Vec<AggregateCall>,
    runs: Mutex<Runs>,
}

/// Runs are numbered as they come and merged in that order, which an ordered aggregate relies on.
#[derive(Default)]
struct Runs {
    count: usize,
    kept: VecDeque<(usize, Run<Content>)>,
    /// Present once a run has not fitted. The others then follow it.
    spilled: Option<Arc<SpilledRuns>>,
}

/// A grouping that is fed with another's states.
pub struct Coarser {
    pub grouping: Arc<Grouping>,
    /// The places of its keys among the other's.
    keys: Vec<usize>,
}

impl Grouping {
    pub fn new(query: &Arc<Query>, forms: Vec<KeyForm>, calls: Vec<AggregateCall>) -> Arc<Self> {
        Arc::new(Self { query: Arc::clone(query), forms, calls, runs: Mutex::default() })
    }

    /// The same aggregates, grouped by only some of the keys, with no rows yet.
    pub fn coarser(&self, keys: Vec<usize>) -> Coarser {
        let forms = keys.iter().map(|&key| self.forms[key].clone()).collect();
        Coarser { grouping: Self::new(&self.query, forms, self.calls.clone()), keys }
    }

    pub fn states(&self) -> Result<States> {
        States::new(&self.query, &self.forms, &self.calls)
    }

    /// Makes a run of the states. One that is `full` is partitioned now, while it is in the CPU's cache.
    pub fn set_states_aside(&self, states: &mut States, full: bool) -> Result<()> {
        let ascends = states.groups.as_ref().is_some_and(GroupTable::is_ascending);
        self.set_aside(states.take()?, Content::States, ascends, full && !ascends)
    }

    pub fn set_aside(&self, rows: Batch, content: Content, ascends: bool, partitions: bool) -> Result<()> {
        let mut memory = self.query.pool.reservation(PURPOSE);
        let mut runs = self.runs.lock();
        runs.count += 1;
        let number = runs.count;
        if self.forms.is_empty() {
            // The one group must fit in the end anyway.
            memory.grow(rows.bytes())?;
        } else if runs.spilled.is_some() || !memory.try_grow(rows.bytes()) {
            let spilled = runs.spilled.get_or_insert_with(|| SpilledRuns::new(&self.query, &self.forms));
            let (spilled, older) = (Arc::clone(spilled), runs.kept.pop_front());
            drop(runs);
            spilled.write(number, &rows, &content)?;
            return older.map_or(Ok(()), |(number, run)| spilled.write(number, &run.rows, &run.label));
        }
        drop(runs);
        let mut run = Run::labelled(rows, ascends, memory, content);
        if partitions {
            run.partition(&self.forms, &self.query.words);
        }
        if matches!(run.label, Content::Rows(_)) {
            run.copy_strings();
        }
        self.runs.lock().kept.push_back((number, run));
        Ok(())
    }

    /// Sends the keys and the results of every group `downstream`, and their states to each of the `coarser` groupings.
    pub async fn finish(self: Arc<Self>, coarser: Vec<Coarser>, downstream: &Downstream) -> Result<()> {
        let (query, Runs { kept, spilled, .. }) = (Arc::clone(&self.query), std::mem::take(&mut *self.runs.lock()));
        if let Some(spilled) = spilled {
            let parts = spilled.into_parts(kept).await?;
            let count = parts.len();
            let results = move |part| self.results(self.merge(parts.get(part), 0)?, &coarser);
            return downstream.drain_parts(&query, count, results).await;
        }
        let parts = Parts::new(&query, &self.forms, kept.into_iter().map(|(_, run)| run).collect()).await?;
        let count = parts.len();
        // Parts by hash have about as many groups as each other, however many rows those have.
        let latest_groups = AtomicUsize::new(MOST_GROUPS);
        let results = move |part| {
            let part = parts.get(part);
            let rows = if part.ascends { 0 } else { part.slices.iter().map(|slice| slice.len).sum() };
            let expected = rows.min(latest_groups.load(Relaxed) / 8 * 9 + BATCH_ROWS);
            let states = self.merge(part.slices.into_iter().zip(part.labels).map(Ok), expected)?;
            latest_groups.store(states.len(), Relaxed);
            self.results(states, &coarser)
        };
        downstream.drain_parts(&query, count, results).await
    }

    fn merge<'a>(&self, slices: impl Iterator<Item = Result<(Batch, &'a Content)>>, rows: usize) -> Result<States> {
        let mut states = self.states()?;
        states.groups.iter_mut().for_each(|groups| groups.expect(rows.min(MOST_GROUPS)));
        for slice in slices {
            let (slice, content) = slice?;
            slice.into_slices().try_for_each(|batch| states.add(&batch, content))?;
        }
        Ok(states)
    }

    /// Gives the finished states of some groups to coarser groupings, and turns them into results.
    fn results(&self, mut states: States, coarser: &[Coarser]) -> Result<Batches> {
        if coarser.is_empty() {
            return Ok(Box::new(states.finish()?.into_slices()));
        }
        let rows = states.take()?;
        for Coarser { grouping, keys } in coarser.iter().filter(|_| rows.len > 0) {
            let columns = keys.iter().map(|&key| &rows.columns[key]).chain(&rows.columns[self.forms.len()..]);
            let own = (Batch::new(columns.cloned().collect(), rows.len), &Content::States);
            grouping.set_states_aside(&mut grouping.merge([Ok(own)].into_iter(), rows.len)?, false)?;
        }
        Ok(Box::new(states.finish_taken(rows)?.into_slices()))
    }
}
