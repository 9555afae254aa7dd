//! Tells where a file's table begins, below any title, and whether its first row has the names of the columns.

use tarn_types::{Error, Result, SqlState};

use super::Csv;
use super::dialect::{Line, Opening};
use crate::text::format::Sampling;
use crate::text::position_of;
use crate::text::values::{Cell, Guess, Kind};

/// A title, and the notes under it, take no more rows than this.
const MOST_TITLE_ROWS: usize = 30;

/// How a row stands to the columns below it that are not text.
#[derive(Default)]
struct Fit {
    typed_columns: usize,
    fits: usize,
    misfits: usize,
}

impl Fit {
    fn of(opening: &Opening, at: usize, csv: &Csv) -> Self {
        let (line, mut fit) = (&opening.lines[at], Self::default());
        let is_repeat = |other: &Line| other.cells.iter().map(|it| &it.text).eq(line.cells.iter().map(|it| &it.text));
        let body: Vec<&Line> = opening.lines[at + 1..].iter().filter(|other| !is_repeat(other)).collect();
        for (column, cell) in line.cells.iter().enumerate() {
            // Most decide, so that neither a second header nor a footer hides a column's kind.
            let kinds: Vec<Kind> = body.iter().filter_map(|it| it.cells.get(column)?.kind(&csv.values)).collect();
            let is_usual = |kind: &Kind| kinds.iter().filter(|own| *own == kind).count() * 2 >= kinds.len();
            let Some(usual) = [Kind::Number, Kind::Moment, Kind::Bool, Kind::Time]
                .into_iter()
                .find(|it| !kinds.is_empty() && is_usual(it))
            else {
                continue;
            };
            fit.typed_columns += 1;
            match cell.kind(&csv.values) {
                Some(kind) if kind == usual => fit.fits += 1,
                Some(_) => fit.misfits += 1,
                None => {}
            }
        }
        fit
    }

    fn is_header(&self) -> bool {
        self.misfits > 0 && self.fits == 0
    }
}

fn is_typed(cell: &Cell, csv: &Csv) -> bool {
    let mut guess = Guess::default();
    guess.observe(cell, &csv.values);
    guess.is_typed()
}

/// The first of the table's lines. Lines above it are passed over only if it is clearly a header, so none is a row.
pub(super) fn table_start(opening: &Opening, csv: &Csv) -> usize {
    let (lines, width) = (&opening.lines, opening.width);
    // In a narrow table, a title with a comma or a dated note has most of the width.
    let names_all = |at: usize| lines[at].filled() == width && Fit::of(opening, at, csv).is_header();
    let is_full_header_below =
        lines.iter().take(MOST_TITLE_ROWS).position(|it| it.len() == width).is_some_and(names_all);
    let is_caption = |line: &Line| is_full_header_below && line.len() == 2 && width == 3 && !line.cells[0].is_blank();
    let is_wide = |line: &Line| {
        (line.len()..=line.cells.len() + 1).contains(&width) && line.filled() * 2 > width && !is_caption(line)
    };
    let is_note = |line: &Line| !is_wide(line) || line.filled() <= 2 && !is_typed(&line.cells[0], csv);
    let is_header = |&at: &usize| {
        let (line, above) = (&lines[at], &lines[..at]);
        if !is_wide(line) || csv.header_rows == Some(0) {
            return false;
        }
        let is_title = |line: &Line| !is_wide(line) && (line.cells.len() != width || !line.cells[0].is_blank());
        let (is_under_title, fit) = (above.iter().all(is_title), Fit::of(opening, at, csv));
        if fit.typed_columns > 0 {
            let is_set_off = line.follows_blank && above.iter().all(is_note);
            return (is_under_title || is_set_off) && (fit.is_header() || has_years(line));
        }
        let is_set_off = line.follows_blank || above.iter().all(|line| line.cells[0].text.starts_with('#'));
        is_under_title && is_set_off && !line.cells.iter().any(|cell| is_typed(cell, csv))
    };
    let is_at_top =
        csv.skip.is_some() || lines.first().is_some_and(|first| is_wide(first) && Fit::of(opening, 0, csv).is_header());
    if is_at_top { 0 } else { (1..lines.len().min(MOST_TITLE_ROWS)).find(is_header).unwrap_or(0) }
}

/// Whether all its numbers are years in a row, after a name, as over a cross table.
fn has_years(line: &Line) -> bool {
    let years: Vec<i32> = line.cells.iter().filter_map(|cell| cell.text.trim().parse().ok()).collect();
    let is_run = [1, -1].iter().any(|step| years.windows(2).all(|pair| pair[0].checked_add(*step) == Some(pair[1])));
    (2..line.cells.len()).contains(&years.len()) && is_run && (1900..2100).contains(&years[0])
}

/// How many of the lines from `at` on are the header.
pub(super) fn header_rows(opening: &Opening, at: usize, csv: &Csv, sampling: &Sampling) -> Result<usize> {
    if let Some(rows) = csv.header_rows {
        return Ok(rows);
    }
    let (line, body) = (&opening.lines[at], &opening.lines[at + 1..]);
    let is_declared =
        |cell: &Cell| position_of(sampling.declared.iter().map(|it| it.name.as_str()), &cell.text).is_some();
    let fit = Fit::of(opening, at, csv);
    let has_header = if line.cells.iter().any(is_declared) || fit.is_header() || has_years(line) {
        true
    } else if fit.misfits > 0 {
        return Err(unclear("Some of its values are like those below them, and some are not."));
    } else if fit.fits > 0 || line.cells.iter().any(|cell| is_typed(cell, csv)) && fit.typed_columns == 0 {
        false
    } else {
        let is_value = |(column, cell): (usize, &Cell)| {
            let is_again = |other: &Line| other.cells.get(column).is_some_and(|it| it.text == cell.text);
            let is_whole_again =
                |other: &Line| line.len() > 1 && other.cells.iter().zip(&line.cells).all(|(a, b)| a.text == b.text);
            let is_address =
                cell.text.contains("://") || cell.text.split_once('@').is_some_and(|(_, host)| host.contains('.'));
            is_address || !cell.is_blank() && body.iter().any(|other| is_again(other) && !is_whole_again(other))
        };
        // Over a column of numbers, a blank is a NULL, unless it is the unnamed index that pandas writes first.
        let has_nulls = fit.typed_columns > usize::from(line.cells[0].is_blank());
        let is_row = has_nulls || line.cells.iter().enumerate().any(is_value);
        if !is_row && sampling.declares_all {
            return Err(unclear("All the columns are text, and none has the name of one of the table's."));
        }
        if !is_row && body.first().is_some_and(|next| next.filled() > 2 * line.filled()) {
            let error = unclear("It has few names, and may be a title.");
            return Err(error.hint("Give skip => 1 if it is a title, and otherwise the option header."));
        }
        !is_row
    };
    if has_header && body.len() > 1 && is_second_header(opening, at + 1, csv) {
        return Err(Error::new(SqlState::BAD_COPY_FILE_FORMAT, "the header seems to have a second row, of units or names")
            .hint("Give header_rows => 2 to take the names from the first, skip to pass over the first, or header => true if the second is data."));
    }
    Ok(has_header.into())
}

fn is_second_header(opening: &Opening, at: usize, csv: &Csv) -> bool {
    let (line, fit) = (&opening.lines[at], Fit::of(opening, at, csv));
    let is_repeat = line.cells.iter().map(|it| &it.text).eq(opening.lines[at - 1].cells.iter().map(|it| &it.text));
    fit.is_header() && !is_repeat && line.cells.len() > 1
}

fn unclear(detail: &str) -> Error {
    Error::new(SqlState::BAD_COPY_FILE_FORMAT, "cannot tell whether the first row is a header")
        .detail(detail)
        .hint("Give header => true or header => false.")
}

/// Distinct names for `count` columns, even where case is ignored. One that has none is named by its number.
pub(super) fn names(header: &[Cell], count: usize) -> Vec<String> {
    let written = |at: usize| header.get(at).map(|cell| cell.text.trim()).filter(|name| !name.is_empty());
    let reserved: std::collections::HashSet<String> = (0..count).filter_map(written).map(str::to_lowercase).collect();
    let mut taken = std::collections::HashSet::new();
    let name = |at: usize| {
        let base = written(at).map_or_else(|| format!("column{}", at + 1), str::to_owned);
        let (mut name, mut copy) = (base.clone(), 1);
        while (copy > 1 || written(at).is_none()) && reserved.contains(&name.to_lowercase())
            || !taken.insert(name.to_lowercase())
        {
            copy += 1;
            name = format!("{base}_{copy}");
        }
        name
    };
    (0..count).map(name).collect()
}
