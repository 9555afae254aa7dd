//! The sum of values that are not integers.

use tarn_expr::{Accumulator, Groups};
use tarn_types::datetime::Interval;
use tarn_types::numeric::Numeric;
use tarn_types::{Flat, Result, Values};

use super::{allocated, prefetch_states, try_for_each_value};
use crate::declare::sql;
use crate::math::in_range;

pub trait Addend: Sized + Send + 'static {
    fn read(values: &Flat, row: usize) -> Self;

    fn plus(&self, other: &Self) -> Result<Self>;

    #[inline]
    fn increase(&mut self, other: &Self) -> Result<()> {
        self.plus(other).map(|sum| *self = sum)
    }

    fn collect(totals: Vec<Option<Self>>) -> Result<Flat>;
}

impl Addend for f32 {
    #[inline]
    fn read(values: &Flat, row: usize) -> Self {
        f64::read(values, row) as Self
    }

    #[inline]
    fn plus(&self, other: &Self) -> Result<Self> {
        in_range((self + other).into(), self.is_infinite() || other.is_infinite(), true).map(|sum| sum as Self)
    }

    fn collect(totals: Vec<Option<Self>>) -> Result<Flat> {
        sql::Float4::collect(totals.len(), |group| Ok(totals[group]))
    }
}

impl Addend for f64 {
    #[inline]
    fn read(values: &Flat, row: usize) -> Self {
        values.slots()[row]
    }

    #[inline]
    fn plus(&self, other: &Self) -> Result<Self> {
        in_range(self + other, self.is_infinite() || other.is_infinite(), true)
    }

    fn collect(totals: Vec<Option<Self>>) -> Result<Flat> {
        sql::Float8::collect(totals.len(), |group| Ok(totals[group]))
    }
}

impl Addend for Interval {
    fn read(values: &Flat, row: usize) -> Self {
        Self::unpack(values.slots()[row])
    }

    fn plus(&self, other: &Self) -> Result<Self> {
        Self::plus(*self, *other)
    }

    fn collect(totals: Vec<Option<Self>>) -> Result<Flat> {
        sql::Interval::collect(totals.len(), |group| Ok(totals[group]))
    }
}

/// Also reads integers.
impl Addend for Numeric {
    #[inline]
    fn read(values: &Flat, row: usize) -> Self {
        match values.values() {
            Values::I32(slots) => slots[row].into(),
            Values::I64(slots) => slots[row].into(),
            Values::I128(slots) => Self::new(slots[row], 0),
            _ => Self::at(values.strings(), row),
        }
    }

    #[inline]
    fn plus(&self, other: &Self) -> Result<Self> {
        self.add(other)
    }

    #[inline]
    fn increase(&mut self, other: &Self) -> Result<()> {
        Self::increase(self, other)
    }

    fn collect(mut totals: Vec<Option<Self>>) -> Result<Flat> {
        sql::Numeric::collect(totals.len(), |group| Ok(totals[group].take()))
    }
}

pub fn sum<T: Addend>() -> Box<dyn Accumulator> {
    sum_of(Ok::<T, _>)
}

/// Adds up `term` of each value.
pub fn sum_of<T: Addend>(term: impl Fn(T) -> Result<T> + Send + 'static) -> Box<dyn Accumulator> {
    Box::new(Fold { totals: Vec::new(), term })
}

struct Fold<T, F> {
    totals: Vec<Option<T>>,
    term: F,
}

#[inline(always)]
fn add<T: Addend>(total: &mut Option<T>, value: T) -> Result<()> {
    match total {
        Some(total) => total.increase(&value)?,
        None => *total = Some(value),
    }
    Ok(())
}

/// Adds a run of values to one total, which stays in a register meanwhile.
#[inline]
fn add_all<T: Addend>(total: &mut Option<T>, mut values: impl Iterator<Item = Result<T>>) -> Result<()> {
    if let Some(first) = total.take().map(Ok).or_else(|| values.next()) {
        *total = Some(values.try_fold(first?, |sum, value| sum.plus(&value?))?);
    }
    Ok(())
}

impl<T: Addend, F: Fn(T) -> Result<T> + Send> Accumulator for Fold<T, F> {
    fn grow(&mut self, groups: usize) {
        self.totals.resize_with(groups.max(self.totals.len()), || None);
    }

    fn update(&mut self, groups: Groups, args: &[Flat]) -> Result<()> {
        let (values, totals) = (&args[0], self.totals.as_mut_slice());
        prefetch_states(groups, totals);
        let term = |row: usize| (self.term)(T::read(values, row));
        match (groups, values.nulls()) {
            (Groups::Single { rows }, None) => add_all(&mut totals[0], (0..rows).map(term)),
            (Groups::Listed(lists), None) => lists.iter().try_for_each(|&(group, rows)| {
                add_all(&mut totals[group as usize], rows.iter().map(|&row| term(row as usize)))
            }),
            _ => try_for_each_value(groups, values, |row, group| add(&mut totals[group], term(row)?)),
        }
    }

    fn merge(&mut self, groups: &[u32], state: &[Flat]) -> Result<()> {
        let add_row = |row, group: usize| add(&mut self.totals[group], T::read(&state[0], row));
        try_for_each_value(Groups::PerRow(groups), &state[0], add_row)
    }

    fn take_state(&mut self) -> Vec<Flat> {
        self.finish().into_iter().collect()
    }

    fn finish(&mut self) -> Result<Flat> {
        T::collect(std::mem::take(&mut self.totals))
    }

    fn bytes(&self) -> usize {
        allocated(&self.totals)
    }
}
