//! Everything about a file that comes before the types of its columns.

use tarn_types::{Error, Result, SqlState};

use super::dialect::Opening;
use super::scanner::{ABSENT, Dialect};
use super::{Csv, header, parser};
use crate::text::columns::{MAX_COLUMNS, too_many_columns};
use crate::text::format::Sampling;
use crate::text::values::Kind;
use crate::text::window::line_ends;

const OTHER_FORMATS: [&[u8]; 5] = [b"{\"", b"[{", b"<?xml", b"<!DOCTYPE", b"<html"];

/// What the first rows of a file show.
pub(super) struct Heading {
    pub dialect: Dialect,
    /// The lines above the table.
    pub skipped: u64,
    /// Where the first row of data is.
    pub start: usize,
    /// The first row of the header as the file has it, or nothing.
    pub header: Vec<u8>,
    pub names: Vec<String>,
    /// How many of those are surely columns. Others may come from separators at the ends of the lines.
    pub named: usize,
    /// The number of fields in most rows.
    pub width: usize,
    pub trims: [bool; 2],
}

/// The first rows, and which of them begins the table.
fn find_table<'a>(csv: &Csv, separator: Option<u8>, text: &'a [u8], is_all: bool) -> (Opening<'a>, usize) {
    let opening = Opening::detect(csv, separator, text, is_all);
    let at = header::table_start(&opening, csv);
    if separator.is_some() || opening.lines.get(at).is_none_or(|line| line.cells.len() > 1) {
        return (opening, at);
    }
    // One column, whose values may have commas. If most do, and are not numbers, they are rows under a title.
    let whole = Opening::read(Dialect { separator: ABSENT, ..opening.dialect }, text, is_all);
    let is_divided = opening.lines.iter().filter(|line| line.cells.len() > 1).count() * 2 >= opening.lines.len();
    if is_divided && whole.lines.iter().skip(1).any(|line| line.cells[0].kind(&csv.values) == Some(Kind::Text)) {
        return (opening, at);
    }
    let at = header::table_start(&whole, csv);
    (whole, at)
}

impl Heading {
    /// `all` is the start of the file, or if it `is_all`, the whole.
    pub fn read(csv: &Csv, all: &[u8], is_all: bool, sampling: &Sampling) -> Result<Self> {
        let (named_separator, top) = excel_separator(all);
        let top = top.max(after_lines(all, csv.skip.unwrap_or(0)));
        let text = &all[top..];
        let (opening, at) = find_table(csv, csv.separator.or(named_separator), text, is_all);
        let (dialect, width) = (opening.dialect, opening.width);
        let Some(first) = opening.lines.get(at) else {
            if !opening.is_whole {
                let error = Error::new(SqlState::BAD_COPY_FILE_FORMAT, "no row is near the start of the file");
                return Err(error.hint("The option skip passes over lines, up to the size of the sample."));
            }
            let (header, names) = Default::default();
            return Ok(Self {
                dialect,
                skipped: 0,
                start: all.len(),
                header,
                names,
                named: 0,
                width,
                trims: [false; 2],
            });
        };
        let line = &text[first.range.clone()];
        if first.cells.len() > MAX_COLUMNS + 1 {
            return Err(too_many_columns());
        }
        if csv.separator.is_none() && OTHER_FORMATS.iter().any(|start| line.trim_ascii_start().starts_with(start)) {
            return Err(Error::new(SqlState::BAD_COPY_FILE_FORMAT, "the file is JSON, XML or HTML, and not CSV")
                .hint("For JSON, use read_json. To read it as CSV all the same, give the option sep."));
        }
        let skipped = line_ends(&all[..top + first.range.start]);
        let in_line = |error: Error| error.context(format!("line {}", skipped + 1));
        let rows = header::header_rows(&opening, at, csv, sampling).map_err(in_line)?;
        let trims = csv.trims.map(|side| side.unwrap_or_else(|| opening.is_spaced(at)));
        let (start, header, cells, named) = match opening.lines[at..].iter().take(rows).next_back() {
            Some(_) if first.is_faulty => return Err(in_line(parser::quote_error(None))),
            Some(last) => (last.range.end, parser::without_line_ends(line).to_vec(), &first.cells[..], first.len()),
            // Blank lines at the top may be rows.
            None => (
                if at == 0 { 0 } else { first.range.start },
                Vec::new(),
                &[][..],
                first.len().max(first.cells.len() - 1),
            ),
        };
        let names = header::names(cells, first.cells.len());
        let skipped = if rows == 0 && at == 0 { line_ends(&all[..top]) } else { skipped };
        Ok(Self { dialect, skipped, start: top + start, header, names, named, width, trims })
    }

    /// The options that would say the same.
    pub fn describe(&self, encoding: &str) -> String {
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
