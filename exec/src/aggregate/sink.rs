//! The two phases of a grouping: tasks that aggregate their input into runs, and the merge of those.

use std::sync::Arc;

use parking_lot::Mutex;
use tarn_expr::{Accumulator, AggregateCall, Groups, true_rows};
use tarn_types::{Batch, Flat, Result, Vector, gather, positions};

use super::groups::GroupTable;
use super::runs::{Part, Parts, Run};
use crate::keys::KeyForm;
use crate::memory::Reservation;
use crate::pipeline::{Downstream, Sink, Writer};
use crate::query::Query;

const PURPOSE: &str = "grouping";

/// The shared state of one GROUP BY.
pub struct Grouping {
    query: Arc<Query>,
    forms: Vec<KeyForm>,
    calls: Vec<AggregateCall>,
    runs: Mutex<Vec<Run>>,
}

/// A table of groups, with each aggregate's states.
struct States {
    /// With no keys there is no table, and always one group.
    groups: Option<GroupTable>,
    accumulators: Vec<Box<dyn Accumulator>>,
    memory: Reservation,
}

impl States {
    fn new(grouping: &Grouping) -> Result<Self> {
        let Grouping { query, forms, calls, .. } = grouping;
        let accumulators = calls.iter().map(|call| (call.function.accumulator)(call, &query.context));
        Ok(Self {
            groups: (!forms.is_empty()).then(|| GroupTable::new(forms, query.steps)),
            accumulators: accumulators.collect::<Result<_>>()?,
            memory: query.pool.reservation(PURPOSE),
        })
    }

    fn len(&self) -> usize {
        self.groups.as_ref().map_or(1, GroupTable::len)
    }

    /// Gives every group a state.
    fn grow(&mut self) -> Result<()> {
        let len = self.len();
        self.accumulators.iter_mut().for_each(|accumulator| accumulator.grow(len));
        let states: usize = self.accumulators.iter().map(|accumulator| accumulator.bytes()).sum();
        self.memory.resize(states + self.groups.as_ref().map_or(0, GroupTable::bytes))
    }

    /// The keys, then the `columns` of each accumulator. No groups are left.
    fn take(&mut self, mut columns: impl FnMut(&mut dyn Accumulator) -> Result<Vec<Flat>>) -> Result<Batch> {
        self.grow()?;
        let len = self.len();
        let mut all = self.groups.as_mut().map(GroupTable::take).unwrap_or_default();
        for accumulator in &mut self.accumulators {
            all.extend(columns(accumulator.as_mut())?);
        }
        Ok(Batch::new(all.into_iter().map(Vector::Flat).collect(), len))
    }
}

impl Grouping {
    pub fn new(query: &Arc<Query>, forms: Vec<KeyForm>, calls: Vec<AggregateCall>) -> Arc<Self> {
        Arc::new(Self { query: Arc::clone(query), forms, calls, runs: Mutex::default() })
    }

    /// The same aggregates, grouped by only some of the keys.
    pub fn coarser(&self, keys: &[usize]) -> Arc<Self> {
        let coarser =
            Self::new(&self.query, keys.iter().map(|&key| self.forms[key].clone()).collect(), self.calls.clone());
        let run = |run: &Run| {
            let mut rows = run.rows.clone();
            rows.columns.splice(..self.forms.len(), keys.iter().map(|&key| run.rows.columns[key].clone()));
            Run::new(rows, false, self.query.pool.reservation(PURPOSE))
        };
        *coarser.runs.lock() = self.runs.lock().iter().map(run).collect();
        coarser
    }

    /// Sends the keys and the results of every group `downstream`.
    pub async fn finish(self: Arc<Self>, downstream: &Downstream) -> Result<()> {
        let (query, runs) = (Arc::clone(&self.query), std::mem::take(&mut *self.runs.lock()));
        let parts = Parts::new(&query, &self.forms, runs).await?;
        downstream
            .drain_parts(&query, parts.len(), move |part| Ok(Box::new(self.merge(parts.get(part))?.into_slices())))
            .await
    }

    fn merge(&self, part: Part) -> Result<Batch> {
        let mut states = States::new(self)?;
        let widths: Vec<usize> =
            states.accumulators.iter_mut().map(|accumulator| accumulator.take_state().len()).collect();
        if let Some(groups) = states.groups.as_mut().filter(|_| !part.ascends) {
            groups.expect(part.slices.iter().map(|slice| slice.len).sum::<usize>().min(Aggregator::MOST_GROUPS));
        }
        for batch in part.slices.into_iter().flat_map(Batch::into_slices) {
            let (keys, mut rest) = batch.columns.split_at(self.forms.len());
            let groups =
                states.groups.as_mut().map_or_else(|| vec![0; batch.len], |groups| groups.find_or_add(keys, batch.len));
            states.grow()?;
            for (accumulator, &width) in states.accumulators.iter_mut().zip(&widths) {
                let state: Vec<Flat> = rest[..width].iter().map(|column| column.base().clone()).collect();
                accumulator.merge(&groups, &state)?;
                rest = &rest[width..];
            }
        }
        states.take(|accumulator| Ok(vec![accumulator.finish()?]))
    }
}

/// Where one aggregate finds its arguments and its filter in a batch.
pub struct Input {
    aggregate: usize,
    args: Vec<usize>,
    filter: Option<usize>,
}

impl Input {
    /// `columns` are the positions of the call's arguments, then of its filter.
    pub fn new(aggregate: usize, call: &AggregateCall, columns: &[usize]) -> Self {
        Self { aggregate, args: columns[..call.args.len()].to_vec(), filter: columns.get(call.args.len()).copied() }
    }
}

/// A sink that updates some or all of a grouping's aggregates. The first columns of its batches are the keys.
pub struct Feed {
    pub grouping: Arc<Grouping>,
    pub inputs: Vec<Input>,
}

impl Sink for Feed {
    fn writer(self: Arc<Self>) -> Result<Box<dyn Writer>> {
        Ok(Box::new(Aggregator { states: States::new(&self.grouping)?, feed: self, rows: 0, unmerged_runs: 0 }))
    }
}

struct Aggregator {
    feed: Arc<Feed>,
    states: States,
    /// The rows that the current states stand for.
    rows: usize,
    /// How many more runs are not worth looking for existing groups in.
    unmerged_runs: u32,
}

impl Aggregator {
    /// A hash table of so many groups still fits the CPU's cache.
    const MOST_GROUPS: usize = 1 << 17;
    /// Ascending groups are set aside between morsels, so that the runs of different tasks do not overlap.
    const FEWEST_ASCENDING: usize = 1 << 10;
    /// Up to so many groups, listing each one's rows is cheaper than a scattered update per aggregate.
    const FEW_GROUPS: usize = 8;

    fn update(&mut self, batch: &Batch, groups: Option<&[u32]>) -> Result<()> {
        let (inputs, positions) = (&self.feed.inputs, batch.positions.as_deref());
        let lists: Option<Vec<(u32, Vec<u32>)>> = match groups {
            None => positions.map(|rows| vec![(0, rows.to_vec())]),
            Some(groups) if self.states.len() <= Self::FEW_GROUPS && inputs.len() > 1 => {
                let rows_of = |group| {
                    positions::from_flags(&groups.iter().map(|&other| u8::from(other == group)).collect::<Vec<_>>())
                };
                Some(
                    (0..self.states.len() as u32)
                        .map(|group| (group, positions::compose(positions, rows_of(group))))
                        .collect(),
                )
            }
            Some(_) => None,
        };
        let lists: Option<Vec<(u32, &[u32])>> =
            lists.as_ref().map(|lists| lists.iter().map(|(group, rows)| (*group, &rows[..])).collect());
        let active = |column: usize| {
            positions.map_or_else(|| batch.columns[column].clone(), |rows| batch.columns[column].take(rows))
        };

        for input in inputs {
            let accumulator = &mut self.states.accumulators[input.aggregate];
            let args = |column: &dyn Fn(usize) -> Vector| {
                input.args.iter().map(|&arg| column(arg).into_flat()).collect::<Vec<_>>()
            };
            if let Some(filter) = input.filter {
                let passed = true_rows(&active(filter));
                let groups = groups.map(|groups| gather(groups, &passed));
                accumulator
                    .update(spread_groups(groups.as_deref(), passed.len()), &args(&|arg| active(arg).take(&passed)))?;
            } else if let Some(lists) = &lists {
                accumulator.update(Groups::Listed(lists), &args(&|arg| batch.columns[arg].clone()))?;
            } else {
                accumulator.update(spread_groups(groups, batch.rows()), &args(&active))?;
            }
        }
        Ok(())
    }

    /// Sets the states aside as a run. One that is `full` is partitioned now, while it is in the CPU's cache.
    fn flush(&mut self, full: bool) -> Result<()> {
        if std::mem::take(&mut self.rows) == 0 {
            return Ok(());
        }
        let grouping = &self.feed.grouping;
        let ascends = self.states.groups.as_ref().is_some_and(GroupTable::is_ascending);
        let rows = self.states.take(|accumulator| Ok(accumulator.take_state()))?;
        let mut memory = grouping.query.pool.reservation(PURPOSE);
        memory.grow(rows.bytes())?;
        let mut run = Run::new(rows, ascends, memory);
        if full && !ascends {
            run.partition(&grouping.forms);
        }
        grouping.runs.lock().push(run);
        Ok(())
    }

    /// Flushes a full table. If it hardly merged any rows, the next few runs do not try.
    fn overflow(&mut self) -> Result<()> {
        const RUNS_BETWEEN_TRIALS: u32 = 8;
        let ascends = self.states.groups.as_ref().is_some_and(GroupTable::is_ascending);
        self.unmerged_runs = match self.unmerged_runs {
            0 if !ascends && self.states.len() * 10 > self.rows * 8 => RUNS_BETWEEN_TRIALS,
            runs => runs.saturating_sub(1),
        };
        self.flush(true)?;
        if let Some(groups) = self.states.groups.as_mut().filter(|_| self.unmerged_runs > 0) {
            groups.stop_merging();
        }
        Ok(())
    }
}

fn spread_groups(groups: Option<&[u32]>, rows: usize) -> Groups<'_> {
    groups.map_or(Groups::Single { rows }, Groups::PerRow)
}

impl Writer for Aggregator {
    fn write(&mut self, _: u64, batch: Batch) -> Result<()> {
        let active = |key: &Vector| batch.positions.as_ref().map_or_else(|| key.clone(), |rows| key.take(rows));
        let keys: Vec<Vector> = batch.columns[..self.feed.grouping.forms.len()].iter().map(active).collect();
        let groups = self.states.groups.as_mut().map(|groups| groups.find_or_add(&keys, batch.rows()));
        self.states.grow()?;
        self.update(&batch, groups.as_deref())?;
        self.rows += batch.rows();
        let is_full = |groups: &GroupTable| {
            groups.len() >= if groups.is_direct() { Self::MOST_GROUPS * 32 } else { Self::MOST_GROUPS }
        };
        if self.states.groups.as_ref().is_some_and(is_full) { self.overflow() } else { Ok(()) }
    }

    fn end_morsel(&mut self, _: u64) -> Result<()> {
        let is_long_ascent = |groups: &GroupTable| groups.is_ascending() && groups.len() >= Self::FEWEST_ASCENDING;
        if self.states.groups.as_ref().is_some_and(is_long_ascent) { self.flush(false) } else { Ok(()) }
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.flush(false)
    }
}
