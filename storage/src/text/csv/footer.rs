//! The rows at the end of a file that are not data: totals and notes.
//!
//! They are never dropped unasked, since a last row may only look like one.

use super::index::Index;
use super::scanner::Dialect;
use crate::text::values::{Cell, Kind, ValueOptions};

const TOTALS: [&str; 12] = [
    "total",
    "totals",
    "grand total",
    "subtotal",
    "sum",
    "summe",
    "gesamt",
    "gesamtsumme",
    "totaal",
    "totale",
    "итого",
    "合计",
];

/// Whether its first value is a word for a total, and the others are numbers.
pub(super) fn is_total(cells: &[Cell], options: &ValueOptions) -> bool {
    let mut filled = cells.iter().filter(|cell| !cell.is_blank());
    let is_label = |cell: &Cell| TOTALS.contains(&cell.text.trim().trim_end_matches(':').to_lowercase().as_str());
    filled.next().is_some_and(is_label)
        && filled.clone().next().is_some()
        && filled.all(|cell| cell.kind(options).is_none_or(|kind| kind == Kind::Number))
}

/// Whether it has only words, and only in the first of several cells.
pub(super) fn is_note(cells: &[Cell], options: &ValueOptions) -> bool {
    cells.len() > 2 && cells[1..].iter().all(Cell::is_blank) && cells[0].kind(options) == Some(Kind::Text)
}

/// The length of the last chunk's text without its last `rows` rows. Blank ones do not count.
pub(super) fn len_without(dialect: Dialect, text: &[u8], rows: usize) -> usize {
    if rows == 0 {
        return text.len();
    }
    let mut index = Index::default();
    index.scan(dialect, text, 0, usize::MAX);
    let mut filled = index.rows.iter().rev().filter(|&&row| !index.cells(&dialect, text, row).all(|it| it.is_blank()));
    filled.nth(rows - 1).map_or(0, |&row| index.start(row))
}
