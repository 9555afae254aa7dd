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

/// A grouping that is fed with another's states.
pub struct Coarser {
    pub grouping: Arc<Grouping>,
    /// The places of its keys among the other's.
    keys: Vec<usize>,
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
            groups: (!forms.is_empty()).then(|| GroupTable::new(forms, query.steps, &query.words)),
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
            all.extend(columns(accumulator.as_mut())?.into_iter().map(Vector::Flat));
        }
        Ok(Batch::new(all, len))
    }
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

    /// Sends the keys and the results of every group `downstream`, and their states to each of the `coarser` groupings.
    pub async fn finish(self: Arc<Self>, coarser: Vec<Coarser>, downstream: &Downstream) -> Result<()> {
        let (query, runs) = (Arc::clone(&self.query), std::mem::take(&mut *self.runs.lock()));
        let parts = Parts::new(&query, &self.forms, runs).await?;
        let count = parts.len();
        let results = move |part| {
            let mut states = self.merge(parts.get(part))?;
            let rows = states.take(|accumulator| match coarser.is_empty() {
                true => Ok(vec![accumulator.finish()?]),
                false => Ok(accumulator.take_state()),
            })?;
            let rows = if coarser.is_empty() { rows } else { self.pass_on(rows, &coarser)? };
            Ok(Box::new(rows.into_slices()) as _)
        };
        downstream.drain_parts(&query, count, results).await
    }

    /// Gives the finished states of some groups to coarser groupings, and turns them into results.
    fn pass_on(&self, mut rows: Batch, coarser: &[Coarser]) -> Result<Batch> {
        let states = rows.columns.split_off(self.forms.len());
        for Coarser { grouping, keys } in coarser.iter().filter(|_| rows.len > 0) {
            let columns = keys.iter().map(|&key| &rows.columns[key]).chain(&states).cloned().collect();
            let mut merged = grouping.merge(Part { slices: vec![Batch::new(columns, rows.len)], ascends: false })?;
            grouping.set_aside(&mut merged, false)?;
        }
        let (groups, mut states): (Vec<u32>, _) = ((0..rows.len as u32).collect(), states.into_iter());
        for mut accumulator in States::new(self)?.accumulators {
            let state: Vec<Flat> =
                states.by_ref().take(accumulator.take_state().len()).map(Vector::into_flat).collect();
            accumulator.grow(rows.len);
            accumulator.merge(&groups, &state)?;
            rows.columns.push(accumulator.finish()?.into());
        }
        Ok(rows)
    }

    /// Makes a run of the states. One that is `full` is partitioned now, while it is in the CPU's cache.
    fn set_aside(&self, states: &mut States, full: bool) -> Result<()> {
        let ascends = states.groups.as_ref().is_some_and(GroupTable::is_ascending);
        let rows = states.take(|accumulator| Ok(accumulator.take_state()))?;
        let mut memory = self.query.pool.reservation(PURPOSE);
        memory.grow(rows.bytes())?;
        let mut run = Run::new(rows, ascends, memory);
        if full && !ascends {
            run.partition(&self.forms, &self.query.words);
        }
        self.runs.lock().push(run);
        Ok(())
    }

    fn merge(&self, part: Part) -> Result<States> {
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
        Ok(states)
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

    fn flush(&mut self, full: bool) -> Result<()> {
        if std::mem::take(&mut self.rows) == 0 { Ok(()) } else { self.feed.grouping.set_aside(&mut self.states, full) }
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
