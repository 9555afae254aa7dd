//! Aggregate functions.

mod approximate;
mod collect;
mod count;
mod exact_sum;
mod extreme;
mod fold;
mod hypothetical;
mod ordered_set;
mod pick;
mod reducer;
mod regression;
mod sum;
mod variance;

use tarn_expr::{Accumulator, Groups};
use tarn_types::buffer::{BooleanBuffer, NullBuffer};
use tarn_types::{Flat, Result, prefetch};

/// Calls `visit(row, group)` for each active row that is not NULL.
#[inline(always)]
fn for_each_value(groups: Groups, values: &Flat, mut visit: impl FnMut(usize, usize)) {
    match values.nulls() {
        None => groups.for_each(visit),
        Some(nulls) => groups.for_each(|row, group| {
            if nulls.is_valid(row) {
                visit(row, group);
            }
        }),
    }
}

/// As [`for_each_value`], stopping at the first error.
#[inline(always)]
fn try_for_each_value(groups: Groups, values: &Flat, mut visit: impl FnMut(usize, usize) -> Result<()>) -> Result<()> {
    let mut outcome = Ok(());
    for_each_value(groups, values, |row, group| {
        if outcome.is_ok() {
            outcome = visit(row, group);
        }
    });
    outcome
}

/// Starts loading the states of a batch's groups, if they are too many for the CPU's cache. Left to itself, the CPU
/// waits for one at a time wherever rows come in runs of one group.
#[inline]
fn prefetch_states<T>(groups: Groups, states: &[T]) {
    if let Groups::PerRow(groups) = groups
        && size_of_val(states) > 1 << 20
    {
        groups.iter().for_each(|&group| prefetch(states, group as usize));
    }
}

/// The mask in which the rows that fail `is_valid` are NULL.
fn validity(len: usize, is_valid: impl FnMut(usize) -> bool) -> Option<NullBuffer> {
    Some(NullBuffer::new(BooleanBuffer::collect_bool(len, is_valid)))
}

fn allocated<T>(states: &Vec<T>) -> usize {
    states.capacity() * size_of::<T>()
}

/// An aggregate that is computed from others of the same argument, as an average is from a sum and a count.
struct Composite<F> {
    /// Each has a state of one vector.
    parts: Vec<Box<dyn Accumulator>>,
    combine: F,
}

impl<F: Fn(&[Flat]) -> Result<Flat> + Send> Accumulator for Composite<F> {
    fn grow(&mut self, groups: usize) {
        self.parts.iter_mut().for_each(|part| part.grow(groups));
    }

    fn update(&mut self, groups: Groups, args: &[Flat]) -> Result<()> {
        self.parts.iter_mut().try_for_each(|part| part.update(groups, args))
    }

    fn merge(&mut self, groups: &[u32], state: &[Flat]) -> Result<()> {
        self.parts.iter_mut().zip(state.chunks(1)).try_for_each(|(part, state)| part.merge(groups, state))
    }

    fn take_state(&mut self) -> Vec<Flat> {
        self.parts.iter_mut().flat_map(|part| part.take_state()).collect()
    }

    fn finish(&mut self) -> Result<Flat> {
        let parts = self.take_state();
        (self.combine)(&parts)
    }

    fn bytes(&self) -> usize {
        self.parts.iter().map(|part| part.bytes()).sum()
    }
}
