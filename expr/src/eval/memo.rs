//! Steps that remember results: of a constant, and of each entry of a dictionary.

use std::sync::Arc;

use tarn_types::{Dictionary, Flat, Result, Vector};

use super::{Rows, Step};

/// An expression of no column, evaluated when the first row reaches it.
pub(super) struct Once {
    step: Box<dyn Step>,
    value: Option<Flat>,
}

impl Once {
    pub fn new(step: Box<dyn Step>) -> Self {
        Self { step, value: None }
    }
}

impl Step for Once {
    fn evaluate(&mut self, rows: Rows) -> Result<Vector> {
        match &mut self.value {
            Some(value) => value.evaluate(rows),
            None => self.value.insert(self.step.evaluate(Rows::all(&[], 1))?.into_flat()).evaluate(rows),
        }
    }
}

/// An expression of one column. When that arrives as a dictionary, so does the result, with the same codes.
pub(super) struct PerEntry {
    column: usize,
    /// Compiled for a batch of that column alone.
    step: Box<dyn Step>,
    dictionary_id: u64,
    memo: Memo,
}

enum Memo {
    /// So many rows of this dictionary have been evaluated one by one.
    Counting(usize),
    Known(Arc<Dictionary>),
    /// Some entry raises an error, and perhaps no live row uses it.
    Failed,
}

impl PerEntry {
    pub fn new(column: usize, step: Box<dyn Step>) -> Self {
        Self { column, step, dictionary_id: 0, memo: Memo::Failed }
    }

    /// The results for all of `dictionary`, once enough rows have come for that to be the cheaper way.
    fn results(&mut self, dictionary: &Dictionary, rows: usize) -> Option<Arc<Dictionary>> {
        if self.dictionary_id != dictionary.id() {
            (self.dictionary_id, self.memo) = (dictionary.id(), Memo::Counting(0));
        }
        if let Memo::Counting(seen) = &mut self.memo {
            *seen += rows;
            let entries = dictionary.values();
            if *seen * 2 >= entries.len() {
                let results = self.step.evaluate(Rows::all(&[entries.clone().into()], entries.len()));
                self.memo = results.map_or(Memo::Failed, |results| Memo::Known(Dictionary::new(results.into_flat())));
            }
        }
        if let Memo::Known(results) = &self.memo { Some(Arc::clone(results)) } else { None }
    }
}

impl Step for PerEntry {
    fn evaluate(&mut self, rows: Rows) -> Result<Vector> {
        let column = rows.column(self.column);
        if let Vector::Dictionary { codes, dictionary } = &column
            && let Some(results) = self.results(dictionary, rows.len)
        {
            return Ok(Vector::Dictionary { codes: codes.clone(), dictionary: results });
        }
        self.step.evaluate(Rows::all(&[column], rows.len))
    }
}
