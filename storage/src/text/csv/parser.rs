//! Parses a chunk, a batch at a time: finds its fields, checks each row's shape, and converts column by column.

use std::sync::Arc;

use tarn_types::buffer::NullBuffer;
use tarn_types::{BATCH_ROWS, Batch, Error, FlatBuilder, Result, SqlState, Value, Vector};

use super::footer;
use super::index::{Fault, Index, Row};
use super::scanner::Dialect;
use crate::text::Chunk;
use crate::text::format::{BadRow, Layout, Parser, Request, Target};
use crate::text::values::{Cell, Span, Spelling, ValueOptions, convert_plain, is_ambiguity};
use crate::text::window::line_ends;

pub(super) struct CsvLayout {
    pub dialect: Dialect,
    pub start: usize,
    /// A row that repeats it is passed over.
    pub header: Vec<u8>,
    /// One for each column.
    pub spellings: Vec<Spelling>,
    /// A row may have more fields than there are columns, up to this, if those are blank.
    pub most_fields: usize,
    pub pads_rows: bool,
    pub trims: [bool; 2],
    pub skips_blank_rows: Option<bool>,
    pub footer_rows: Option<usize>,
    pub refuses_totals: bool,
    pub refuses_notes: bool,
    pub options: ValueOptions,
}

impl Layout for CsvLayout {
    fn start(&self) -> usize {
        self.start
    }

    fn cut(&self, text: &[u8]) -> usize {
        self.dialect.cut(text)
    }

    fn parser(self: Arc<Self>, mut chunk: Chunk, request: &Arc<Request>) -> Result<Box<dyn Parser>> {
        if chunk.is_last {
            chunk.len = footer::len_without(self.dialect, chunk.text(), self.footer_rows.unwrap_or(0));
        }
        if chunk.is_last && self.skips_blank_rows != Some(false) {
            chunk.len = without_line_ends(chunk.text()).len();
        }
        let (request, line) = (Arc::clone(request), chunk.first_line);
        Ok(Box::new(CsvParser {
            layout: self,
            request,
            chunk,
            at: 0,
            counted: (0, line),
            index: Index::default(),
            spans: Vec::new(),
        }))
    }
}

impl CsvLayout {
    fn trimmed(&self, text: &[u8], span: Span) -> Span {
        let whole = &text[span.range()];
        let rest = if self.trims[0] { whole.trim_ascii_start() } else { whole };
        let start = span.end - rest.len() as u32;
        Span { start, end: start + if self.trims[1] { rest.trim_ascii_end() } else { rest }.len() as u32 }
    }
}

struct CsvParser {
    layout: Arc<CsvLayout>,
    request: Arc<Request>,
    chunk: Chunk,
    /// Where the next batch begins.
    at: usize,
    /// A place in the chunk and its line, from which the lines of later bad rows are counted.
    counted: (usize, u64),
    index: Index,
    spans: Vec<Span>,
}

/// A bad row, with the target and the value that are at fault.
type Refusal = (Row, Option<(String, String)>, Error);

impl Parser for CsvParser {
    fn next(&mut self, bad: &mut Vec<BadRow>) -> Result<Option<Batch>> {
        if self.at >= self.chunk.len {
            return Ok(None);
        }
        self.at = self.index.scan(self.layout.dialect, self.chunk.text(), self.at, BATCH_ROWS);
        let (mut rows, mut refused) = (std::mem::take(&mut self.index.rows), Vec::new());
        if self.chunk.is_last && self.at >= self.chunk.len {
            self.refuse_footer(&mut rows, &mut refused);
        }
        rows.retain(|&row| {
            self.is_data(row).unwrap_or_else(|error| {
                refused.push((row, None, error));
                false
            })
        });
        let request = Arc::clone(&self.request);
        let columns = request.targets.iter().map(|target| self.column(&rows, target, &mut refused)).collect();
        let mut batch = Batch::new(columns, rows.len());
        if !refused.is_empty() {
            refused.sort_by_key(|(row, ..)| self.index.start(*row));
            let is_refused =
                |row| refused.binary_search_by_key(&self.index.start(row), |it| self.index.start(it.0)).is_ok();
            batch.select((0..rows.len() as u32).filter(|&at| !is_refused(rows[at as usize])).collect());
            self.report(refused, bad)?;
        }
        self.index.rows = rows;
        Ok(Some(batch))
    }
}

impl CsvParser {
    fn cells(&self, row: Row) -> impl Iterator<Item = Cell<'_>> {
        self.index.cells(&self.layout.dialect, self.chunk.text(), row)
    }

    #[inline]
    fn is_data(&self, row: Row) -> Result<bool> {
        let (layout, text, start) = (&*self.layout, self.chunk.buffer.as_slice(), self.index.start(row));
        // Only a row that starts like this can be blank or a comment, and only one of this length the header again.
        let is_plain = match text[start] {
            byte if byte == layout.dialect.quote => text[start + 1] > b'"',
            byte => byte > b' ' && byte != layout.dialect.separator && byte != layout.dialect.comment,
        };
        let is_as_long = (self.index.end(row) - start).wrapping_sub(layout.header.len() + 1) < 2;
        let is_regular = row.fields as usize == layout.spellings.len() && self.index.fault(row).is_none();
        if is_regular && is_plain && !(is_as_long && text[start..].starts_with(&layout.header)) {
            Ok(true)
        } else {
            self.is_odd_data(row)
        }
    }

    fn is_odd_data(&self, row: Row) -> Result<bool> {
        let (layout, line) = (&*self.layout, self.index.line(self.chunk.text(), row));
        let (fields, columns) = (row.fields as usize, layout.spellings.len());
        if line.first() == Some(&layout.dialect.comment) || !line.is_empty() && line == layout.header {
            return Ok(false);
        }
        if let Some(fault) = self.index.fault(row) {
            return Err(quote_error(Some(fault)));
        }
        if self.cells(row).all(|cell| cell.is_blank()) {
            // With one column, a blank line is the only way to write a NULL.
            return Ok(!layout.skips_blank_rows.unwrap_or(columns != 1) && (fields >= columns || layout.pads_rows));
        }
        let hint = if fields < columns && !layout.pads_rows {
            "Give null_padding => true to fill short rows with NULLs, or skip or skip_footer for a title or a footer."
        } else if self.cells(row).skip(columns).any(|cell| !cell.is_blank()) {
            "A value that holds the separator needs quotes. If the file was misjudged, give sep, quote or skip."
        } else if fields > layout.most_fields.max(columns) {
            "A value that holds the separator needs quotes. To ignore extra separators, give null_padding => true."
        } else {
            return Ok(true);
        };
        let message =
            format!("the row has {fields} field{}, and the table has {columns}", if fields == 1 { "" } else { "s" });
        Err(Error::new(SqlState::BAD_COPY_FILE_FORMAT, message).hint(hint))
    }

    /// Takes the totals and notes off the end of the file's last rows.
    fn refuse_footer(&self, rows: &mut Vec<Row>, refused: &mut Vec<Refusal>) {
        let layout = &*self.layout;
        let mut footer = Vec::new();
        while let Some(&row) = rows.last().filter(|_| layout.footer_rows != Some(0)) {
            let cells: Vec<Cell> = self.cells(row).collect();
            let is_comment = self.chunk.buffer[self.index.start(row)] == layout.dialect.comment;
            let is_remark = cells.len() == 1 && layout.spellings.len() > 2 && self.index.fault(row).is_none();
            let is_note =
                !layout.pads_rows && (is_remark || layout.refuses_notes && footer::is_note(&cells, &layout.options));
            if is_comment || cells.iter().all(Cell::is_blank) {
                if self.is_odd_data(row) != Ok(false) {
                    break;
                }
            } else if is_note || layout.refuses_totals && footer::is_total(&cells, &layout.options) {
                footer.push(row);
            } else {
                break;
            }
            rows.pop();
        }
        let count = footer.len() + layout.footer_rows.unwrap_or(0);
        let error = || {
            Error::new(SqlState::BAD_COPY_FILE_FORMAT, "the file ends with a total, a note or a broken row")
                .hint(format!("Give skip_footer => {count} to leave it out, or skip_footer => 0 if it is data."))
        };
        refused.extend(footer.into_iter().map(|row| (row, None, error())));
    }

    /// Finds a field in each row, without its quotes. One that needs more work than that comes out empty.
    fn find_spans(&mut self, rows: &[Row], field: usize) {
        let (index, text, dialect) = (&self.index, self.chunk.buffer.as_slice(), self.layout.dialect);
        self.spans.clear();
        self.spans.extend(rows.iter().map(|&row| index.span(text, row, field)));
        for span in self.spans.iter_mut().filter(|_| self.layout.trims.contains(&true)) {
            *span = self.layout.trimmed(text, *span);
        }
        if index.has_quotes {
            for span in &mut self.spans {
                let quotes = u32::from((text[span.start as usize] == dialect.quote) & (span.end - span.start > 1));
                let is_odd = index.has_odd_quotes && {
                    let field = &text[span.range()];
                    let inner = field.get(quotes as usize..field.len() - quotes as usize).unwrap_or_default();
                    quotes == 1 && field.last() != Some(&dialect.quote)
                        || memchr::memchr2(dialect.quote, dialect.escape, inner).is_some()
                };
                *span =
                    if is_odd { Span::default() } else { Span { start: span.start + quotes, end: span.end - quotes } };
            }
        }
    }

    fn column(&mut self, rows: &[Row], target: &Target, refused: &mut Vec<Refusal>) -> Vector {
        let physical = target.field.ty.narrowest();
        let Some(field) = target.source else { return Vector::constant(&Value::Null, physical, rows.len()) };
        self.find_spans(rows, field);
        let (layout, zone) = (&*self.layout, &self.request.zone);
        let spelling = &layout.spellings[field];
        let (plain, left) = convert_plain(&self.chunk, &self.spans, spelling, target, zone);
        if left.is_empty() {
            return plain.into();
        }
        // The other values are appended, and then moved to their rows.
        let (mut others, mut places) = (FlatBuilder::new(physical), Vec::from_iter(0..rows.len() as u32));
        let mut is_valid = vec![true; rows.len()];
        for at in left.into_iter().map(|at| at as usize) {
            let text = self.chunk.text();
            let cell = layout.dialect.cell(&text[layout.trimmed(text, self.index.span(text, rows[at], field)).range()]);
            let is_missing = field >= rows[at].fields as usize;
            let value = if is_missing { Ok(Value::Null) } else { spelling.read(&cell, target, zone) };
            let value = value.unwrap_or_else(|error| {
                refused.push((rows[at], Some((target.field.name.clone(), cell.text.into_owned())), error));
                Value::Null
            });
            is_valid[at] = !value.is_null();
            if is_valid[at] {
                places[at] = (rows.len() + others.len()) as u32;
                others.push(&value);
            }
        }
        let all = match others.is_empty() {
            true => plain,
            false => Vector::concat(&[&plain.into(), &others.finish().into()]).take(&places).into_flat(),
        };
        all.with_nulls(Some(NullBuffer::from(is_valid))).into()
    }

    /// Reports each row once. An ambiguity would refuse every row like it, so it ends the scan.
    fn report(&mut self, refused: Vec<Refusal>, bad: &mut Vec<BadRow>) -> Result<()> {
        let (text, mut previous) = (self.chunk.text(), None);
        for (row, field, reason) in refused {
            let start = self.index.start(row);
            self.counted = (start, self.counted.1 + line_ends(&text[self.counted.0..start]));
            let row = BadRow {
                line: self.counted.1,
                field,
                text: String::from_utf8_lossy(self.index.line(text, row)).into_owned(),
                reason,
            };
            if is_ambiguity(&row.reason) {
                return Err(row.into_placed());
            }
            bad.extend((previous.replace(start) != Some(start)).then_some(row));
        }
        Ok(())
    }
}

pub(super) fn without_line_ends(text: &[u8]) -> &[u8] {
    &text[..text.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |last| last + 1)]
}

pub(super) fn quote_error(fault: Option<Fault>) -> Error {
    let message = match fault {
        Some(Fault::UnclosedQuote) => "a quote is not closed",
        Some(Fault::TextAfterQuote) => "a value goes on after its closing quote",
        None => "the quotes in the header do not match",
    };
    Error::new(SqlState::BAD_COPY_FILE_FORMAT, message)
        .hint("A quote inside a value must be doubled. Give escape => '\\' if it has a backslash, or quote => '' if quotes mean nothing.")
}
