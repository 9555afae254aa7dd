//! Three-valued logic.

use tarn_types::buffer::{BooleanBuffer, NullBuffer};
use tarn_types::{Flat, Result, Vector, positions};

use super::{Rows, Step};

/// The rows of a boolean vector that are true, and so neither false nor NULL.
pub fn true_rows(vector: &Vector) -> Vec<u32> {
    let flat = vector.flat();
    let mut mask = positions::pack(flat.slots());
    if let Some(nulls) = flat.nulls() {
        mask.iter_mut().zip(nulls.inner().bit_chunks().iter_padded()).for_each(|(word, valid)| *word &= valid);
    }
    positions::from_mask(&mask)
}

pub(super) fn not(args: &[Flat], _: usize) -> Result<Flat> {
    Ok(args[0].slots::<u8>().iter().map(|flag| flag ^ 1).collect::<Vec<_>>().into())
}

pub(super) fn is_null(args: &[Flat], len: usize) -> Result<Flat> {
    let flags = match args[0].nulls() {
        Some(nulls) => nulls.iter().map(|valid| u8::from(!valid)).collect(),
        None => vec![0; len],
    };
    Ok(flags.into())
}

/// How far a row is towards its outcome. Combining terms takes the greatest.
const OPEN: u8 = 0;
const UNKNOWN: u8 = 1;
const DECIDED: u8 = 2;

/// AND or OR. A term that can fail sees only the rows that those before it left undecided.
pub(super) struct Connective {
    /// The value that decides a row: 1 for OR, 0 for AND.
    decisive: u8,
    /// Each with whether it can fail.
    terms: Vec<(Box<dyn Step>, bool)>,
}

impl Connective {
    pub fn new(is_or: bool, terms: Vec<(Box<dyn Step>, bool)>) -> Self {
        Self { decisive: is_or.into(), terms }
    }
}

fn progress(term: &Vector, decisive: u8) -> Vec<u8> {
    let flat = term.flat();
    let mut states: Vec<u8> =
        flat.slots::<u8>().iter().map(|&flag| if flag == decisive { DECIDED } else { OPEN }).collect();
    if let Some(nulls) = flat.nulls() {
        (!nulls.inner()).set_indices().for_each(|row| states[row] = UNKNOWN);
    }
    states
}

impl Step for Connective {
    fn evaluate(&mut self, rows: Rows) -> Result<Vector> {
        let mut states = vec![OPEN; rows.len];
        for (term, can_fail) in &mut self.terms {
            let undecided = states.iter().map(|&state| u32::from(state != DECIDED)).sum::<u32>() as usize;
            if undecided == 0 {
                break;
            }
            // Running a harmless term over decided rows too is cheaper than picking the others out, unless they are few.
            if undecided == rows.len || (!*can_fail && undecided * 4 > rows.len) {
                let next = progress(&term.evaluate(rows)?, self.decisive);
                states.iter_mut().zip(next).for_each(|(state, next)| *state = next.max(*state));
            } else {
                let flags: Vec<u8> = states.iter().map(|&state| u8::from(state != DECIDED)).collect();
                let chosen = positions::from_flags(&flags);
                let next = progress(&rows.evaluate_some(term.as_mut(), &chosen)?, self.decisive);
                for (row, next) in chosen.into_iter().zip(next) {
                    states[row as usize] = next.max(states[row as usize]);
                }
            }
        }
        let nulls = states
            .contains(&UNKNOWN)
            .then(|| NullBuffer::new(BooleanBuffer::collect_bool(rows.len, |row| states[row] != UNKNOWN)));
        states.iter_mut().for_each(|state| *state = u8::from(*state != DECIDED) ^ self.decisive);
        Ok(Flat::from(states).with_nulls(nulls).into())
    }
}
