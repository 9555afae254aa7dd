//! A table of groups with each aggregate's states, which takes rows of input or the states of other tables.

use std::sync::Arc;

use tarn_expr::{Accumulator, AggregateCall, Groups, true_rows};
use tarn_types::{Batch, Flat, Result, Vector, gather, positions};

use super::PURPOSE;
use super::groups::GroupTable;
use crate::keys::KeyForm;
use crate::memory::Reservation;
use crate::query::Query;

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

/// What follows the keys in a batch.
#[derive(Clone, Default)]
pub enum Content {
    /// The state columns of each aggregate.
    #[default]
    States,
    /// The arguments of these aggregates.
    Rows(Arc<[Input]>),
}

pub struct States {
    /// With no keys there is no table, and always one group.
    pub groups: Option<GroupTable>,
    keys: usize,
    /// Each with the number of its state's columns.
    accumulators: Vec<(Box<dyn Accumulator>, usize)>,
    memory: Reservation,
}

impl States {
    /// Up to so many groups, listing each one's rows is cheaper than a scattered update per aggregate.
    const FEW_GROUPS: usize = 8;

    pub fn new(query: &Query, forms: &[KeyForm], calls: &[AggregateCall]) -> Result<Self> {
        let accumulator = |call: &AggregateCall| {
            let mut accumulator = (call.function.accumulator)(call, &query.context)?;
            let width = accumulator.take_state().len();
            Ok((accumulator, width))
        };
        Ok(Self {
            groups: (!forms.is_empty()).then(|| GroupTable::new(forms, query.steps, &query.words)),
            keys: forms.len(),
            accumulators: calls.iter().map(accumulator).collect::<Result<_>>()?,
            memory: query.pool.reservation(PURPOSE),
        })
    }

    pub fn len(&self) -> usize {
        self.groups.as_ref().map_or(1, GroupTable::len)
    }

    pub fn bytes(&self) -> usize {
        self.memory.bytes()
    }

    /// Takes a batch with at least one active row. One of states has no position list.
    pub fn add(&mut self, batch: &Batch, content: &Content) -> Result<()> {
        let keys: Vec<Vector> = (0..self.keys).map(|key| active(batch, key)).collect();
        let groups = self.groups.as_mut().map(|groups| groups.find_or_add(&keys, batch.rows()));
        self.grow(self.len())?;
        match content {
            Content::States => self.merge(&groups.unwrap_or_else(|| vec![0; batch.len]), &batch.columns[self.keys..]),
            Content::Rows(inputs) => self.update(batch, inputs, groups.as_deref()),
        }
    }

    /// The keys, then the state columns. No groups are left.
    pub fn take(&mut self) -> Result<Batch> {
        self.take_with(|accumulator| Ok(accumulator.take_state()))
    }

    /// The keys, then the results.
    pub fn finish(mut self) -> Result<Batch> {
        self.take_with(|accumulator| Ok(vec![accumulator.finish()?]))
    }

    /// As [`Self::finish`], for what [`Self::take`] gave.
    pub fn finish_taken(mut self, mut rows: Batch) -> Result<Batch> {
        self.grow(rows.len)?;
        self.merge(&(0..rows.len as u32).collect::<Vec<_>>(), &rows.columns.split_off(self.keys))?;
        for (accumulator, _) in &mut self.accumulators {
            rows.columns.push(accumulator.finish()?.into());
        }
        Ok(rows)
    }

    fn take_with(&mut self, mut columns: impl FnMut(&mut dyn Accumulator) -> Result<Vec<Flat>>) -> Result<Batch> {
        let len = self.len();
        self.grow(len)?;
        let mut all = self.groups.as_mut().map(GroupTable::take).unwrap_or_default();
        for (accumulator, _) in &mut self.accumulators {
            all.extend(columns(accumulator.as_mut())?.into_iter().map(Vector::Flat));
        }
        self.grow(0)?;
        Ok(Batch::new(all, len))
    }

    /// Gives `len` groups a state.
    fn grow(&mut self, len: usize) -> Result<()> {
        self.accumulators.iter_mut().for_each(|(accumulator, _)| accumulator.grow(len));
        let states: usize = self.accumulators.iter().map(|(accumulator, _)| accumulator.bytes()).sum();
        self.memory.resize(states + self.groups.as_ref().map_or(0, GroupTable::bytes))
    }

    fn merge(&mut self, groups: &[u32], states: &[Vector]) -> Result<()> {
        let mut states = states.iter().map(|column| column.flat().into_owned());
        self.accumulators.iter_mut().try_for_each(|(accumulator, width)| {
            accumulator.merge(groups, &states.by_ref().take(*width).collect::<Vec<_>>())
        })
    }

    fn update(&mut self, batch: &Batch, inputs: &[Input], groups: Option<&[u32]>) -> Result<()> {
        let positions = batch.positions.as_deref();
        let lists: Option<Vec<(u32, Vec<u32>)>> = match groups {
            None => positions.map(|rows| vec![(0, rows.to_vec())]),
            Some(groups) if self.len() <= Self::FEW_GROUPS && inputs.len() > 1 => {
                let rows_of = |group| {
                    positions::from_flags(&groups.iter().map(|&other| u8::from(other == group)).collect::<Vec<_>>())
                };
                Some(
                    (0..self.len() as u32)
                        .map(|group| (group, positions::compose(positions, rows_of(group))))
                        .collect(),
                )
            }
            Some(_) => None,
        };
        let lists: Option<Vec<(u32, &[u32])>> =
            lists.as_ref().map(|lists| lists.iter().map(|(group, rows)| (*group, &rows[..])).collect());

        for input in inputs {
            let (accumulator, _) = &mut self.accumulators[input.aggregate];
            let args = |column: &dyn Fn(usize) -> Vector| {
                input.args.iter().map(|&arg| column(arg).into_flat()).collect::<Vec<_>>()
            };
            if let Some(filter) = input.filter {
                let passed = true_rows(&active(batch, filter));
                let (groups, args) =
                    (groups.map(|groups| gather(groups, &passed)), args(&|arg| active(batch, arg).take(&passed)));
                accumulator.update(spread_groups(groups.as_deref(), passed.len()), &args)?;
            } else if let Some(lists) = &lists {
                accumulator.update(Groups::Listed(lists), &args(&|arg| batch.columns[arg].clone()))?;
            } else {
                accumulator.update(spread_groups(groups, batch.rows()), &args(&|arg| active(batch, arg)))?;
            }
        }
        Ok(())
    }
}

fn active(batch: &Batch, column: usize) -> Vector {
    let column = &batch.columns[column];
    batch.positions.as_ref().map_or_else(|| column.clone(), |rows| column.take(rows))
}

fn spread_groups(groups: Option<&[u32]>, rows: usize) -> Groups<'_> {
    groups.map_or(Groups::Single { rows }, Groups::PerRow)
}
