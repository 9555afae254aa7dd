//! CASE and COALESCE, which evaluate each branch only for the rows that take it.

use tarn_types::{Dictionary, FlatBuilder, Physical, Result, Vector, gather, positions};

use super::logic::true_rows;
use super::{Rows, Step};

/// The result so far: the values of the branches taken, and which of them each row has.
struct Outcome {
    values: FlatBuilder,
    sources: Vec<u32>,
    /// The rows that have taken no branch yet.
    remaining: Vec<u32>,
}

impl Outcome {
    fn new(physical: Physical, len: usize) -> Self {
        Self { values: FlatBuilder::new(physical), sources: vec![0; len], remaining: (0..len as u32).collect() }
    }

    /// Takes `chosen`, which count within the remaining rows, out of those, and returns their row numbers.
    fn claim(&mut self, chosen: &[u32]) -> Vec<u32> {
        let claimed = gather(&self.remaining, chosen);
        let mut left = vec![1; self.remaining.len()];
        chosen.iter().for_each(|&index| left[index as usize] = 0);
        self.remaining = gather(&self.remaining, &positions::from_flags(&left));
        claimed
    }

    fn assign(&mut self, rows: &[u32], values: &Vector) {
        let first = self.values.len() as u32;
        if let Vector::Constant { value, .. } = values {
            self.values.extend_flat(value);
            rows.iter().for_each(|&row| self.sources[row as usize] = first);
        } else {
            self.values.extend(values);
            rows.iter().zip(first..).for_each(|(&row, source)| self.sources[row as usize] = source);
        }
    }

    /// Gives the remaining rows to the last branch.
    fn finish(mut self, last: &mut dyn Step, rows: Rows) -> Result<Vector> {
        let remaining = std::mem::take(&mut self.remaining);
        if remaining.len() == rows.len {
            return last.evaluate(rows);
        }
        if !remaining.is_empty() {
            self.assign(&remaining, &rows.evaluate_some(last, &remaining)?);
        }
        let values = self.values.finish();
        // A few strings, as in a CASE that labels rows, are cheaper to group and compare as a dictionary.
        Ok(if values.physical() == Physical::Bytes && values.len() * 8 < rows.len {
            Vector::Dictionary { codes: self.sources.into(), dictionary: Dictionary::new(values) }
        } else {
            values.take(&self.sources).into()
        })
    }
}

pub(super) struct Case {
    /// Conditions and results in turn, then the ELSE.
    steps: Vec<Box<dyn Step>>,
    physical: Physical,
}

impl Case {
    pub fn new(steps: Vec<Box<dyn Step>>, physical: Physical) -> Self {
        Self { steps, physical }
    }
}

impl Step for Case {
    fn evaluate(&mut self, rows: Rows) -> Result<Vector> {
        let mut outcome = Outcome::new(self.physical, rows.len);
        let (branches, otherwise) = self.steps.as_chunks_mut();
        for [condition, result] in branches {
            if outcome.remaining.is_empty() {
                break;
            }
            let chosen = true_rows(&rows.evaluate_some(condition.as_mut(), &outcome.remaining)?);
            if chosen.len() == rows.len {
                return result.evaluate(rows);
            }
            if !chosen.is_empty() {
                let taken = outcome.claim(&chosen);
                outcome.assign(&taken, &rows.evaluate_some(result.as_mut(), &taken)?);
            }
        }
        outcome.finish(otherwise[0].as_mut(), rows)
    }
}

pub(super) struct Coalesce {
    steps: Vec<Box<dyn Step>>,
    physical: Physical,
}

impl Coalesce {
    pub fn new(steps: Vec<Box<dyn Step>>, physical: Physical) -> Self {
        Self { steps, physical }
    }
}

impl Step for Coalesce {
    fn evaluate(&mut self, rows: Rows) -> Result<Vector> {
        let mut outcome = Outcome::new(self.physical, rows.len);
        let last = self.steps.len() - 1;
        for step in &mut self.steps[..last] {
            if outcome.remaining.is_empty() {
                break;
            }
            let values = rows.evaluate_some(step.as_mut(), &outcome.remaining)?.into_flat();
            if values.len() == rows.len && values.nulls().is_none() {
                return Ok(values.into());
            }
            let valid = values.valid_rows().unwrap_or_else(|| (0..values.len() as u32).collect());
            let taken = outcome.claim(&valid);
            outcome.assign(&taken, &values.take(&valid).into());
        }
        outcome.finish(self.steps[last].as_mut(), rows)
    }
}
