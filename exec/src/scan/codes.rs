//! Tests a column of strings on its packed codes. A dictionary is sorted, so the entries that pass a comparison, a short
//! IN list or a prefix make a few ranges.

use std::ops::RangeInclusive;

use tarn_expr::{Evaluator, true_rows};
use tarn_storage::{ColumnChunk, Mask};
use tarn_types::{BATCH_ROWS, Batch, Dictionary};

/// Each range is a pass over the codes. Beyond this many, decoding them is faster.
const MOST_RANGES: usize = 4;

/// What a conjunct of one column makes of the latest dictionary.
#[derive(Default)]
pub struct PassingCodes {
    dictionary_id: u64,
    ranges: Option<Vec<RangeInclusive<u32>>>,
}

impl PassingCodes {
    /// Clears the bit of each row of a block that fails the conjunct. Gives false if the values must be decoded for that.
    pub fn retain(&mut self, conjunct: &mut Evaluator, chunk: &ColumnChunk, block: usize, mask: &mut Mask) -> bool {
        let Some(dictionary) = chunk.dictionary() else { return false };
        if self.dictionary_id != dictionary.id() {
            *self = Self { dictionary_id: dictionary.id(), ranges: ranges(conjunct, dictionary) };
        }
        let Some(ranges) = &self.ranges else { return false };
        let before = std::mem::take(mask);
        for codes in ranges {
            let mut within = before;
            chunk.retain_codes(block, codes.clone(), &mut within);
            mask.iter_mut().zip(within).for_each(|(word, more)| *word |= more);
        }
        true
    }
}

/// An entry that raises an error gives no ranges, since perhaps no live row uses it.
fn ranges(conjunct: &mut Evaluator, dictionary: &Dictionary) -> Option<Vec<RangeInclusive<u32>>> {
    let entries = Some(dictionary.values()).filter(|entries| entries.len() <= BATCH_ROWS)?;
    let passing = true_rows(&conjunct.evaluate(&Batch::new(vec![entries.clone().into()], entries.len())).ok()?);
    let ranges: Vec<_> =
        passing.chunk_by(|code, next| code + 1 == *next).map(|run| run[0]..=run[run.len() - 1]).collect();
    (ranges.len() <= MOST_RANGES).then_some(ranges)
}
