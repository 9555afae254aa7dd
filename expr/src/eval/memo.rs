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

/// An expression of a few columns. When those arrive as dictionaries, so does the result, with an entry for each
/// combination of theirs. With one column it has the same codes.
pub(super) struct PerEntry {
    columns: Vec<usize>,
    /// Compiled for a batch of those columns alone.
    step: Box<dyn Step>,
    dictionary_ids: Vec<u64>,
    memo: Memo,
}

enum Memo {
    /// So many rows of these dictionaries have been evaluated one by one.
    Counting(usize),
    Known(Arc<Dictionary>),
    /// Some entry raises an error, and perhaps no live row uses it.
    Failed,
}

/// The codes of a column, and its dictionary.
type Coded<'a> = (&'a [u32], &'a Dictionary);

impl PerEntry {
    const MOST_COMBINATIONS: usize = 1 << 14;

    pub fn new(columns: Vec<usize>, step: Box<dyn Step>) -> Self {
        Self { columns, step, dictionary_ids: Vec::new(), memo: Memo::Failed }
    }

    /// The results for all combinations, once enough rows have come for that to be the cheaper way.
    fn results(&mut self, columns: &[Coded], rows: usize) -> Option<Arc<Dictionary>> {
        let ids = columns.iter().map(|(_, dictionary)| dictionary.id());
        if !ids.clone().eq(self.dictionary_ids.iter().copied()) {
            (self.dictionary_ids, self.memo) = (ids.collect(), Memo::Counting(0));
        }
        if let Memo::Counting(seen) = &mut self.memo {
            *seen += rows;
            let count = columns.iter().fold(1, |count: usize, (_, it)| count.saturating_mul(it.values().len()));
            if *seen * 2 >= count && (columns.len() == 1 || count <= Self::MOST_COMBINATIONS) {
                let results = self.step.evaluate(Rows::all(&combinations(columns, count), count));
                self.memo = results.map_or(Memo::Failed, |results| Memo::Known(Dictionary::new(results.into_flat())));
            }
        }
        if let Memo::Known(results) = &self.memo { Some(Arc::clone(results)) } else { None }
    }
}

/// The last column's entries vary fastest.
fn combinations(columns: &[Coded], count: usize) -> Vec<Vector> {
    let mut stride = count;
    let entries = |(_, dictionary): &Coded| {
        let entries = dictionary.values();
        stride /= entries.len();
        if entries.len() == count {
            return entries.clone().into();
        }
        entries.take(&(0..count).map(|place| (place / stride % entries.len()) as u32).collect::<Vec<_>>()).into()
    };
    columns.iter().map(entries).collect()
}

impl Step for PerEntry {
    fn evaluate(&mut self, rows: Rows) -> Result<Vector> {
        let columns: Vec<Vector> = self.columns.iter().map(|&column| rows.column(column)).collect();
        let coded = columns.iter().map(|column| match column {
            Vector::Dictionary { codes, dictionary } => Some((&codes[..], &**dictionary)),
            _ => None,
        });
        let Some((coded, dictionary)) = coded
            .collect::<Option<Vec<Coded>>>()
            .and_then(|coded| self.results(&coded, rows.len).map(|results| (coded, results)))
        else {
            return self.step.evaluate(Rows::all(&columns, rows.len));
        };
        if let [Vector::Dictionary { codes, .. }] = &columns[..] {
            return Ok(Vector::Dictionary { codes: codes.clone(), dictionary });
        }
        let mut places = vec![0; rows.len];
        for (codes, dictionary) in coded {
            let len = dictionary.values().len() as u32;
            places.iter_mut().zip(codes).for_each(|(place, code)| *place = *place * len + code);
        }
        Ok(Vector::Dictionary { codes: places.into(), dictionary })
    }
}
