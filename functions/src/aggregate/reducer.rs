//! Makes an accumulator of an aggregate that is written for one group and one row at a time.

use tarn_expr::{Accumulator, AggregateCall, Groups};
use tarn_types::{Error, Flat, FlatBuilder, Physical, Result, SqlState, StringsBuilder, Value, ValueRef, record, size};

use super::allocated;

/// The most memory of one group. It keeps a saved state within what a vector's value can hold.
const MAX_BYTES: usize = 1 << 31;

pub trait Reducer: Send + 'static {
    type State: Default + Send;

    /// The arguments may be NULL.
    fn add(&self, state: &mut Self::State, args: &[Flat], row: usize) -> Result<()>;

    /// As [`Self::add`] for each of the rows.
    fn add_all(&self, state: &mut Self::State, args: &[Flat], rows: &[u32]) -> Result<()> {
        rows.iter().try_for_each(|&row| {
            self.add(state, args, row as usize)?;
            size::check_state(Self::heap_bytes(state))
        })
    }

    /// Appends the state as bytes.
    fn save(&self, state: Self::State, out: &mut Vec<u8>);

    /// Adds the rows that a saved state stands for.
    fn merge(&self, state: &mut Self::State, saved: &[u8]) -> Result<()>;

    fn finish(&self, state: Self::State) -> Result<Value>;

    /// The memory that the state owns.
    fn heap_bytes(_: &Self::State) -> usize {
        0
    }
}

pub fn reduce(call: &AggregateCall, reducer: impl Reducer) -> Box<dyn Accumulator> {
    Box::new(States { reducer, result: call.ty.narrowest(), states: Vec::new(), heap_bytes: 0 })
}

struct States<R: Reducer> {
    reducer: R,
    result: Physical,
    states: Vec<R::State>,
    heap_bytes: usize,
}

impl<R: Reducer> States<R> {
    #[inline]
    fn change(&mut self, group: usize, change: impl FnOnce(&R, &mut R::State) -> Result<()>) -> Result<()> {
        let state = &mut self.states[group];
        let before = R::heap_bytes(state);
        change(&self.reducer, state)?;
        let after = R::heap_bytes(state);
        self.heap_bytes = self.heap_bytes + after - before;
        if after > MAX_BYTES { Err(too_large()) } else { size::check_state(self.heap_bytes) }
    }

    fn take(&mut self) -> Vec<R::State> {
        self.heap_bytes = 0;
        std::mem::take(&mut self.states)
    }
}

#[cold]
fn too_large() -> Error {
    Error::new(
        SqlState::PROGRAM_LIMIT_EXCEEDED,
        format!("an aggregate may hold at most {MAX_BYTES} bytes for one group"),
    )
}

impl<R: Reducer> Accumulator for States<R> {
    fn grow(&mut self, groups: usize) {
        self.states.resize_with(groups.max(self.states.len()), Default::default);
    }

    fn update(&mut self, groups: Groups, args: &[Flat]) -> Result<()> {
        match groups {
            Groups::Single { rows } => self.update(Groups::Listed(&[(0, &Vec::from_iter(0..rows as u32))]), args),
            Groups::Listed(lists) => lists.iter().try_for_each(|&(group, rows)| {
                self.change(group as usize, |reducer, state| reducer.add_all(state, args, rows))
            }),
            Groups::PerRow(groups) => groups.iter().enumerate().try_for_each(|(row, &group)| {
                self.change(group as usize, |reducer, state| reducer.add(state, args, row))
            }),
        }
    }

    fn merge(&mut self, groups: &[u32], state: &[Flat]) -> Result<()> {
        let mut rows = groups.iter().zip(state[0].strings().iter());
        rows.try_for_each(|(&group, saved)| self.change(group as usize, |reducer, state| reducer.merge(state, saved)))
    }

    fn take_state(&mut self) -> Vec<Flat> {
        let (mut saved, mut buffer) = (StringsBuilder::with_capacity(self.states.len()), Vec::new());
        for state in self.take() {
            buffer.clear();
            self.reducer.save(state, &mut buffer);
            saved.push_taking(&mut buffer);
        }
        vec![saved.finish().into()]
    }

    fn finish(&mut self) -> Result<Flat> {
        let mut results = FlatBuilder::with_capacity(self.result, self.states.len());
        for state in self.take() {
            results.push(&self.reducer.finish(state)?);
        }
        Ok(results.finish())
    }

    fn bytes(&self) -> usize {
        allocated(&self.states) + self.heap_bytes
    }
}

/// An aggregate that needs all its rows at once. `finish` is given the arguments of each row in turn, except that the
/// first `direct` ones, which are the same in all of a group's rows, come only once. An empty group gives NULL.
pub fn gather(
    call: &AggregateCall,
    direct: usize,
    finish: impl Fn(record::Fields) -> Result<Value> + Send + 'static,
) -> Box<dyn Accumulator> {
    gather_or(call, direct, Value::Null, finish)
}

/// As [`gather`], where an empty group gives `empty`.
pub fn gather_or(
    call: &AggregateCall,
    direct: usize,
    empty: Value,
    finish: impl Fn(record::Fields) -> Result<Value> + Send + 'static,
) -> Box<dyn Accumulator> {
    reduce(call, Gather { direct, empty, finish: Box::new(finish) })
}

type Finish = dyn Fn(record::Fields) -> Result<Value> + Send;

struct Gather {
    direct: usize,
    empty: Value,
    finish: Box<Finish>,
}

impl Reducer for Gather {
    /// Laid out like the fields of one long record.
    type State = Vec<u8>;

    #[inline]
    fn add(&self, values: &mut Vec<u8>, args: &[Flat], row: usize) -> Result<()> {
        let args = if values.is_empty() { args } else { &args[self.direct..] };
        args.iter().for_each(|arg| record::push(ValueRef::at(arg, row), values));
        Ok(())
    }

    fn save(&self, values: Vec<u8>, out: &mut Vec<u8>) {
        *out = values;
    }

    fn merge(&self, values: &mut Vec<u8>, saved: &[u8]) -> Result<()> {
        let mut saved = record::fields(saved);
        if !values.is_empty() {
            saved.by_ref().take(self.direct).for_each(drop);
        }
        values.extend_from_slice(saved.rest());
        Ok(())
    }

    fn finish(&self, values: Vec<u8>) -> Result<Value> {
        if values.is_empty() { Ok(self.empty.clone()) } else { (self.finish)(record::fields(&values)) }
    }

    fn heap_bytes(values: &Vec<u8>) -> usize {
        values.capacity()
    }
}
