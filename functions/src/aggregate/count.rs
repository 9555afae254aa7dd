//! Counting.

use tarn_expr::{Accumulator, AggregateCall, Groups};
use tarn_macros::aggregate;
use tarn_types::{Flat, Result};

use super::{allocated, prefetch_states};

/// Counts the rows, or those in which the argument is not NULL.
#[aggregate("count() -> int8", "count(any) -> int8", example("count(x) FROM (VALUES (1), (NULL), (3)) t(x)", "2"))]
pub fn count(_: &AggregateCall) -> Box<dyn Accumulator> {
    Box::new(Count(Vec::new()))
}

struct Count(Vec<i64>);

impl Accumulator for Count {
    fn grow(&mut self, groups: usize) {
        self.0.resize(groups.max(self.0.len()), 0);
    }

    fn update(&mut self, groups: Groups, args: &[Flat]) -> Result<()> {
        let counts = self.0.as_mut_slice();
        prefetch_states(groups, counts);
        match (groups, args.first().and_then(Flat::nulls)) {
            (Groups::Single { rows }, None) => counts[0] += rows as i64,
            (Groups::Listed(lists), None) => {
                lists.iter().for_each(|&(group, rows)| counts[group as usize] += rows.len() as i64);
            }
            (Groups::PerRow(groups), None) => groups.iter().for_each(|&group| counts[group as usize] += 1),
            (Groups::Single { rows }, Some(nulls)) => counts[0] += nulls.inner().slice(0, rows).count_set_bits() as i64,
            (_, Some(nulls)) => groups.for_each(|row, group| counts[group] += i64::from(nulls.is_valid(row))),
        }
        Ok(())
    }

    fn merge(&mut self, groups: &[u32], state: &[Flat]) -> Result<()> {
        let counts = self.0.as_mut_slice();
        groups.iter().zip(state[0].slots::<i64>()).for_each(|(&group, count)| counts[group as usize] += count);
        Ok(())
    }

    fn take_state(&mut self) -> Vec<Flat> {
        vec![std::mem::take(&mut self.0).into()]
    }

    fn finish(&mut self) -> Result<Flat> {
        Ok(std::mem::take(&mut self.0).into())
    }

    fn bytes(&self) -> usize {
        allocated(&self.0)
    }
}
