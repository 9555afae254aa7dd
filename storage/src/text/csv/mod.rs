//! CSV and its relatives.
//!
//! Detection goes from the outside in: the separator and quoting, where the table begins, its header, and then the
//! types and spellings of its columns. It decides only what the file shows. For the rest, an error names the option.

mod dialect;
mod footer;
mod header;
mod index;
mod options;
mod parser;
mod scanner;
mod survey;

use std::sync::Arc;

use tarn_types::{Error, Result, SqlState};

use dialect::Opening;
pub(super) use options::Csv;
use parser::CsvLayout;
use scanner::{ABSENT, Dialect};
use survey::{Survey, Tally};

use super::Window;
use super::columns::{MAX_COLUMNS, too_many_columns};
use super::format::{Detected, Format, Found, Sampling};
use super::values::{self, Guess, Kind};
use super::window::line_ends;

/// How far detection reads on for a value that settles how dates or numbers are written.
const MOST_BYTES_TO_SETTLE: usize = 32 << 20;

/// What the first rows of a file show.
struct Heading {
    dialect: Dialect,
    /// The lines above the table.
    skipped: u64,
    /// Where the first row of data is.
    start: usize,
    /// The first row of the header as the file has it, or nothing.
    header: Vec<u8>,
    names: Vec<String>,
    /// How many of those are surely columns. Others may come from separators at the ends of the lines.
    named: usize,
    /// The number of fields in most rows.
    width: usize,
    trims: [bool; 2],
}

impl Format for Csv {
    fn detect(&self, window: &mut Window, sampling: &Sampling) -> Result<Detected> {
        let heading = self.heading(window.text(), window.has_ended(), sampling)?;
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
            most_fields: if tally.has_blank_last || heading.width > count { usual } else { usize::MAX },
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

impl Csv {
    fn heading(&self, all: &[u8], is_all: bool, sampling: &Sampling) -> Result<Heading> {
        let (named_separator, mut skipped) = excel_separator(all);
        skipped = skipped.max(self.skip.map_or(0, |lines| after_lines(all, lines)));
        if skipped == all.len() && !is_all {
            return Err(Error::new(
                SqlState::PROGRAM_LIMIT_EXCEEDED,
                "the lines to skip are longer than the file's sample",
            ));
        }
        let (text, separator) = (&all[skipped..], self.separator.or(named_separator));
        let mut opening = Opening::detect(self, separator, text, is_all);
        let mut at = header::table_start(&opening, self);
        if separator.is_none() && opening.lines.get(at).is_some_and(|line| line.cells.len() == 1) {
            // One column, whose values may have commas. If most do, they are more likely rows under a title.
            let whole = Opening::read(Dialect { separator: ABSENT, ..opening.dialect }, text, is_all);
            let is_divided =
                opening.lines.iter().filter(|line| line.cells.len() > 1).count() * 2 >= opening.lines.len();
            if !is_divided || whole.lines[1..].iter().all(|line| line.cells[0].kind(&self.values) != Some(Kind::Text)) {
                at = header::table_start(&whole, self);
                opening = whole;
            }
        }
        let (dialect, width) = (opening.dialect, opening.width);
        let mut heading = Heading {
            dialect,
            skipped: 0,
            start: all.len(),
            header: Vec::new(),
            names: Vec::new(),
            named: 0,
            width,
            trims: [false; 2],
        };
        let Some(first) = opening.lines.get(at) else {
            let error =
                Error::new(SqlState::BAD_COPY_FILE_FORMAT, "the file begins with too many blank rows or comments");
            return if opening.is_whole { Ok(heading) } else { Err(error.hint("Give their number as skip.")) };
        };
        if first.cells.len() > MAX_COLUMNS + 1 {
            return Err(too_many_columns());
        }
        let first_line = text[first.range.clone()].trim_ascii_start();
        if self.separator.is_none()
            && [&b"{\""[..], b"[{", b"<?xml", b"<!DOCTYPE", b"<html"].iter().any(|start| first_line.starts_with(start))
        {
            return Err(Error::new(SqlState::BAD_COPY_FILE_FORMAT, "the file is JSON, XML or HTML, and not CSV")
                .hint("For JSON, use read_json. To read it as CSV all the same, give the option sep."));
        }
        heading.skipped = line_ends(&all[..skipped + first.range.start]);
        let in_line = |error: Error| error.context(format!("line {}", heading.skipped + 1));
        let rows = header::header_rows(&opening, at, self, sampling).map_err(in_line)?;
        if rows > 0 && first.is_faulty {
            return Err(in_line(parser::quote_error(None)));
        }
        let header = opening.lines[at..].iter().take(rows).next_back();
        // With no header, blank lines at the start may be rows.
        let top = if self.skips_blank_rows == Some(false) && at == 0 { 0 } else { first.range.start };
        heading.start = skipped + header.map_or(top, |last| last.range.end);
        heading.names = header::names(if rows > 0 { &first.cells } else { &[] }, first.cells.len());
        heading.named = if rows > 0 { first.len() } else { first.len().max(first.cells.len() - 1) };
        let without_end =
            |line: &[u8]| line[..line.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |at| at + 1)].to_vec();
        heading.header = if rows > 0 { without_end(&text[first.range.clone()]) } else { Vec::new() };
        heading.trims = self.trims.map(|side| side.unwrap_or_else(|| opening.is_spaced(at)));
        Ok(heading)
    }
}

impl Heading {
    fn describe(&self, encoding: &str) -> String {
        let literal = |byte: u8| match byte {
            ABSENT => "''".to_owned(),
            b'\'' => "''''".to_owned(),
            b'\t' => "'\\t'".to_owned(),
            _ if byte.is_ascii_control() => format!("E'\\x{byte:02x}'"),
            _ => format!("'{}'", char::from(byte)),
        };
        let Dialect { separator, quote, escape, .. } = self.dialect;
        let mut options = vec![format!("sep => {}", literal(separator)), format!("quote => {}", literal(quote))];
        options.extend((escape != ABSENT).then(|| format!("escape => {}", literal(escape))));
        options.extend((self.skipped > 0).then(|| format!("skip => {}", self.skipped)));
        options.push(format!("header => {}", !self.header.is_empty()));
        options.extend((self.trims == [true; 2]).then(|| "trim => true".to_owned()));
        options.push(format!("encoding => '{encoding}'"));
        options.join(", ")
    }
}

/// The separator that a first line such as `sep=;` names, and the length of that line.
fn excel_separator(text: &[u8]) -> (Option<u8>, usize) {
    let len = after_lines(text, 1);
    let line = text[..len].strip_suffix(b"\n").unwrap_or(&text[..len]);
    match line.strip_suffix(b"\r").unwrap_or(line) {
        [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', separator] | [b'"', b's', b'e', b'p', b'=', separator, b'"']
            if *separator != b'"' =>
        {
            (Some(*separator), len)
        }
        _ => (None, 0),
    }
}

/// The place after so many lines, whatever quotes they have.
fn after_lines(text: &[u8], lines: usize) -> usize {
    let ends = memchr::memchr2_iter(b'\n', b'\r', text).filter(|&at| !text[at..].starts_with(b"\r\n"));
    std::iter::once(0).chain(ends.map(|at| at + 1)).nth(lines).unwrap_or(text.len())
}
