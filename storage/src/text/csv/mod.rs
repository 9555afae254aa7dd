//! CSV and its relatives.
//!
//! Detection goes from the outside in: the separator and quoting, where the table begins, its header, and then the
//! types and spellings of its columns. It decides only what the file shows. For the rest, an error names the option.

mod dialect;
mod footer;
mod header;
mod heading;
mod index;
mod options;
mod parser;
mod scanner;
mod survey;

use std::sync::Arc;

use tarn_types::Result;

use heading::Heading;
pub(super) use options::Csv;
use parser::CsvLayout;
use survey::{Survey, Tally};

use super::Window;
use super::format::{Detected, Format, Found, Sampling};
use super::values::{self, Guess};

/// How far detection reads on for a value that settles how dates or numbers are written.
const MOST_BYTES_TO_SETTLE: usize = 32 << 20;

impl Format for Csv {
    fn detect(&self, window: &mut Window, sampling: &Sampling) -> Result<Detected> {
        let heading = Heading::read(self, window.text(), window.has_ended(), sampling)?;
        let Heading { dialect, named, start, .. } = heading;
        let guesses = vec![Guess::default(); heading.names.len()];
        let mut survey =
            Survey { csv: self, dialect, header: &heading.header, named, guesses, tally: Tally::default() };
        let mut settled = Vec::new();
        window.skip(start)?;
        while named > 0
            && let Some(chunk) = window.next_chunk(&|text| dialect.cut(text))?
        {
            survey.observe(&chunk);
            settled = values::settle(&survey.guesses, &self.values, dialect.separator, chunk.is_last);
            let is_open = settled.iter().any(|(ty, spelling)| values::is_open(ty.as_ref(), spelling));
            if survey.tally.rows >= sampling.rows && !(is_open && survey.tally.bytes < MOST_BYTES_TO_SETTLE) {
                break;
            }
        }
        let Survey { guesses, tally, .. } = survey;
        let mut count = guesses.iter().rposition(|guess| !guess.is_blank()).map_or(0, |last| last + 1).max(named);
        if heading.header.is_empty()
            && sampling.declares_all
            && (count..=guesses.len()).contains(&sampling.declared.len())
        {
            count = sampling.declared.len();
        }
        let found = heading.names.iter().zip(&settled).take(count).map(|(name, (ty, spelling))| Found {
            name: name.clone(),
            ty: ty.clone(),
            note: spelling.note(ty.as_ref()),
        });
        let columns = found.collect();
        // A separator too many may be one inside a value, which has pushed a blank last field out of the row.
        let usual = heading.width.max(guesses.len());
        let layout = CsvLayout {
            dialect,
            start,
            most_fields: if !self.pads_rows && (tally.has_blank_last || heading.width > count) {
                usual
            } else {
                usize::MAX
            },
            pads_rows: self.pads_rows,
            trims: heading.trims,
            skips_blank_rows: self.skips_blank_rows,
            footer_rows: self.footer_rows,
            refuses_totals: !tally.has_inner_totals,
            refuses_notes: guesses.first().is_some_and(Guess::is_typed),
            options: self.values.clone(),
            header: if count > 1 { heading.header.clone() } else { Vec::new() },
            spellings: settled.into_iter().take(count).map(|(_, spelling)| spelling).collect(),
        };
        Ok(Detected {
            columns,
            has_names: !heading.header.is_empty(),
            row_bytes: (tally.bytes + start) as f64 / tally.rows.max(1) as f64,
            description: heading.describe(window.encoding_name()),
            layout: Arc::new(layout),
        })
    }
}
