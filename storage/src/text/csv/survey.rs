//! Goes through the rows of a file's sample, for the types of its columns and the shape of its rows.

use super::index::{Index, Row};
use super::scanner::Dialect;
use super::{Csv, footer};
use crate::text::Chunk;
use crate::text::values::{Cell, Guess};

pub(super) struct Survey<'a> {
    pub csv: &'a Csv,
    pub dialect: Dialect,
    /// As the file has it. Files that were joined end to end repeat it.
    pub header: &'a [u8],
    /// The fields that a row must have. `guesses` may have more, which the header does not name.
    pub named: usize,
    pub guesses: Vec<Guess>,
    pub tally: Tally,
}

#[derive(Default)]
pub(super) struct Tally {
    pub rows: u64,
    pub bytes: usize,
    /// Whether totals come before the end, and so are part of the data.
    pub has_inner_totals: bool,
    /// Whether a row with as many fields as the header has left the last named one blank.
    pub has_blank_last: bool,
}

impl Survey<'_> {
    pub fn observe(&mut self, chunk: &Chunk) {
        let (dialect, options) = (self.dialect, &self.csv.values);
        let footer_rows = self.csv.footer_rows.filter(|_| chunk.is_last).unwrap_or(0);
        let text = &chunk.text()[..footer::len_without(dialect, chunk.text(), footer_rows)];
        let mut index = Index::default();
        index.scan(dialect, text, 0, usize::MAX);
        self.tally.bytes += text.len();
        let cells = |row: Row| -> Vec<Cell> { index.cells(&dialect, text, row).collect() };
        let may_be_footer = |row: &&Row| {
            let cells = cells(**row);
            let is_odd = cells.len() < self.named || cells.iter().all(Cell::is_blank);
            is_odd || footer::is_total(&cells, options) || footer::is_note(&cells, options)
        };
        let has_footer = chunk.is_last && self.csv.footer_rows != Some(0) && !self.csv.pads_rows;
        let footer = index.rows.iter().rev().take_while(|row| has_footer && may_be_footer(row)).count();
        let (body, footer) = index.rows.split_at(index.rows.len() - footer);
        for &row in body {
            let line = index.line(text, row);
            let is_data = line.first() != Some(&dialect.comment) && (line != self.header || self.named < 2);
            if is_data && index.fault(row).is_none() {
                let cells = cells(row);
                self.tally.has_inner_totals |= footer::is_total(&cells, options);
                self.observe_row(&cells);
            }
        }
        // Those that the scan will take for data after all.
        for cells in footer.iter().map(|&row| cells(row)) {
            let is_total = footer::is_total(&cells, options);
            if if is_total { self.tally.has_inner_totals } else { !self.guesses[0].is_typed() } {
                self.observe_row(&cells);
            }
        }
    }

    fn observe_row(&mut self, cells: &[Cell]) {
        let is_short = cells.len() < self.named && !self.csv.pads_rows;
        let is_long = cells.iter().skip(self.guesses.len()).any(|cell| !cell.is_blank());
        if is_short || is_long || cells.iter().all(Cell::is_blank) {
            return;
        }
        self.tally.rows += 1;
        self.tally.has_blank_last |= cells.len() == self.named && cells[self.named - 1].is_blank();
        self.guesses.iter_mut().zip(cells).for_each(|(guess, cell)| guess.observe(cell, &self.csv.values));
    }
}
