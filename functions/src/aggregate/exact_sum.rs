//! The sum of integers or decimals, in one `i64` per group for as long as that is enough.

use tarn_expr::{Accumulator, Groups};
use tarn_types::{Flat, Result, Type, Values};

use super::{allocated, for_each_value, prefetch_states, try_for_each_value, validity};
use crate::math::{Lane, integer_range, narrowed, out_of_range, too_many_digits};

/// Marks a group that has had no value, which saves keeping a flag for that. No total is left at it.
const EMPTY: i64 = i64::MIN;

pub struct ExactSum {
    /// The type of the result.
    ty: Type,
    totals: Vec<i64>,
    /// What overflowed from each total. It stays empty until one does.
    carries: Vec<i128>,
}

impl ExactSum {
    pub fn new(ty: Type) -> Self {
        Self { ty, totals: Vec::new(), carries: Vec::new() }
    }

    fn add_vector<T: Lane>(&mut self, groups: Groups, values: &Flat) -> Result<()> {
        let slots = values.slots::<T>();
        let wide = |slot: &T| -> i128 { (*slot).into() };
        let narrow = |slot: &T| wide(slot) as i64;
        // With room for the carries of a whole vector, a running total needs no checks.
        let has_headroom = || T::magnitude_bits(slots) + slots.len().max(1).ilog2() < i64::BITS - 2;
        match groups {
            Groups::Single { rows } if values.nulls().is_none() && rows > 0 && has_headroom() => {
                self.add(0, slots[..rows].iter().map(narrow).sum::<i64>().into())
            }
            Groups::Single { .. }
                if let Some(nulls) = values.nulls().filter(|nulls| nulls.null_count() < nulls.len())
                    && has_headroom() =>
            {
                let of_word = |(slots, valid): (&[T], u64)| -> i64 {
                    slots.iter().enumerate().map(|(bit, slot)| narrow(slot) & -((valid >> bit & 1) as i64)).sum()
                };
                let words = nulls.inner().bit_chunks();
                self.add(0, slots.chunks(64).zip(words.iter_padded()).map(of_word).sum::<i64>().into())
            }
            Groups::Listed(lists) if values.nulls().is_none() && has_headroom() => {
                let mut filled = lists.iter().filter(|(_, rows)| !rows.is_empty());
                filled.try_for_each(|&(group, rows)| self.add(group as usize, sum_rows(slots, rows, narrow).into()))
            }
            _ => {
                let totals = self.totals.as_mut_slice();
                let mut overflows = Vec::new();
                for_each_value(groups, values, |row, group| {
                    if !try_add(&mut totals[group], narrow(&slots[row])) {
                        note(&mut overflows, row, group);
                    }
                });
                overflows.into_iter().try_for_each(|(row, group)| self.add(group, wide(&slots[row])))
            }
        }
    }

    #[inline]
    fn add(&mut self, group: usize, value: i128) -> Result<()> {
        match i64::try_from(value) {
            Ok(value) if try_add(&mut self.totals[group], value) => Ok(()),
            _ => self.carry(group, value),
        }
    }

    /// Moves a group's total and `value` to its carry.
    fn carry(&mut self, group: usize, value: i128) -> Result<()> {
        self.carries.resize(self.totals.len(), 0);
        let total = or_zero(std::mem::take(&mut self.totals[group]));
        let carry = value.checked_add(total.into()).and_then(|value| value.checked_add(self.carries[group]));
        // The margin leaves room for the total that is added to the carry at the end.
        self.carries[group] = carry.filter(|carry| carry.unsigned_abs() < 3 << 125).ok_or_else(too_many_digits)?;
        Ok(())
    }

    fn take(&mut self) -> Flat {
        let (mut totals, mut carries) = (std::mem::take(&mut self.totals), std::mem::take(&mut self.carries));
        let mut nulls = None;
        if totals.contains(&EMPTY) {
            nulls = validity(totals.len(), |group| totals[group] != EMPTY);
            totals.iter_mut().for_each(|total| *total = or_zero(*total));
        }
        if carries.is_empty() {
            return Flat::from(totals).with_nulls(nulls);
        }
        carries.resize(totals.len(), 0);
        carries.iter_mut().zip(totals).for_each(|(carry, total)| *carry += i128::from(total));
        narrowed(carries).with_nulls(nulls)
    }
}

#[inline(always)]
fn or_zero(total: i64) -> i64 {
    if total == EMPTY { 0 } else { total }
}

/// Adds to a total, unless that would overflow it.
#[inline(always)]
fn try_add(total: &mut i64, value: i64) -> bool {
    match or_zero(*total).checked_add(value) {
        None | Some(EMPTY) => false,
        Some(sum) => {
            *total = sum;
            true
        }
    }
}

/// Kept out of line, so that the loop which calls it stays tight.
#[cold]
fn note(overflows: &mut Vec<(usize, usize)>, row: usize, group: usize) {
    overflows.push((row, group));
}

#[inline]
fn sum_rows<T>(slots: &[T], rows: &[u32], narrow: impl Fn(&T) -> i64) -> i64 {
    let value = |&row: &u32| narrow(&slots[row as usize]);
    let (unrolled, rest) = rows.as_chunks::<8>();
    unrolled.iter().map(|rows| rows.iter().map(value).sum::<i64>()).chain(rest.iter().map(value)).sum()
}

impl Accumulator for ExactSum {
    fn grow(&mut self, groups: usize) {
        self.totals.resize(groups.max(self.totals.len()), EMPTY);
    }

    fn update(&mut self, groups: Groups, args: &[Flat]) -> Result<()> {
        let values = &args[0];
        prefetch_states(groups, &self.totals);
        match values.values() {
            Values::I32(_) => self.add_vector::<i32>(groups, values),
            Values::I64(_) => self.add_vector::<i64>(groups, values),
            _ => {
                let slots = values.slots::<i128>();
                try_for_each_value(groups, values, |row, group| self.add(group, slots[row]))
            }
        }
    }

    fn merge(&mut self, groups: &[u32], state: &[Flat]) -> Result<()> {
        self.update(Groups::PerRow(groups), state)
    }

    fn take_state(&mut self) -> Vec<Flat> {
        vec![self.take()]
    }

    fn finish(&mut self) -> Result<Flat> {
        let (sums, range) = (self.take(), integer_range(&self.ty));
        match sums.values() {
            Values::I128(wide) if !wide.iter().all(|sum| range.contains(sum)) => {
                Err(if self.ty == Type::Int8 { out_of_range(&self.ty) } else { too_many_digits() })
            }
            _ => Ok(sums),
        }
    }

    fn bytes(&self) -> usize {
        allocated(&self.totals) + allocated(&self.carries)
    }
}
