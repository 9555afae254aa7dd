//! The places of the rows and fields in a stretch of text.

use std::borrow::Cow;

use super::scanner::{BLOCK, Dialect, Scanner};
use crate::text::values::{Cell, Span};

/// Kept from one batch to the next, for its memory.
#[derive(Default)]
pub(super) struct Index {
    /// Where each field starts, which is one past the separator or line end before it. May go on with leftovers.
    starts: Vec<u32>,
    pub rows: Vec<Row>,
    /// The rows whose quotes are wrong, by their [`Row::first`].
    faults: Vec<(u32, Fault)>,
    pub has_quotes: bool,
    pub has_odd_quotes: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Row {
    /// The place of its first field in the index.
    first: u32,
    pub fields: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fault {
    TextAfterQuote,
    UnclosedQuote,
}

impl Index {
    /// Finds up to `most` rows from `from` on, and gives the place after them. The last needs no line end.
    pub fn scan(&mut self, dialect: Dialect, text: &[u8], from: usize, most: usize) -> usize {
        const UNROLLED: usize = 12;
        self.rows.clear();
        self.faults.clear();
        self.starts.resize(self.starts.len().max(2 * BLOCK), 0);
        self.starts[0] = from as u32;
        let (mut scanner, len) = (Scanner::new(dialect, &text[from..]), text.len() - from);
        // How many starts are known, and which is that of the row being read.
        let (mut known, mut first, mut at) = (1, 0, 0);
        let mut faults = Vec::new();
        while at < len && self.rows.len() < most {
            let marks = scanner.block(at);
            if self.starts.len() <= known + 2 * BLOCK {
                self.starts.resize(2 * (known + BLOCK), 0);
            }
            let (all, base) = (marks.separators | marks.line_ends, (from + at + 1) as u32);
            let (out, count) = (&mut self.starts[known..][..BLOCK], all.count_ones() as usize);
            let mut rest = all;
            let mut write = |slot: &mut u32| {
                *slot = base + rest.trailing_zeros();
                rest &= rest.wrapping_sub(1);
            };
            // Writing a fixed number, some in vain, costs less than a loop whose length cannot be predicted.
            out[..UNROLLED].iter_mut().for_each(&mut write);
            if count > UNROLLED {
                out[UNROLLED..count.next_multiple_of(4)].iter_mut().for_each(write);
            }
            for bit in bits(marks.line_ends) {
                let next = known as u32 + (all & ((1 << bit) - 1)).count_ones();
                self.rows.push(Row { first, fields: next - first });
                first = next;
            }
            faults.extend(bits(marks.faults).map(|bit| base - 1 + bit));
            (known, at) = (known + count, at + BLOCK);
        }
        if at >= len && (self.starts[first as usize] as usize) < text.len() {
            self.starts[known] = text.len() as u32 + 1;
            self.rows.push(Row { first, fields: known as u32 - first });
            self.faults.extend(scanner.is_in_quotes().then_some((first, Fault::UnclosedQuote)));
        }
        self.rows.truncate(most);
        (self.has_quotes, self.has_odd_quotes) = (scanner.has_quotes, scanner.has_odd_quotes);
        for place in faults {
            let row = self.rows.partition_point(|&row| self.end(row) <= place as usize);
            self.faults.extend(self.rows.get(row).map(|row| (row.first, Fault::TextAfterQuote)));
        }
        self.faults.sort_by_key(|(first, _)| *first);
        self.rows.last().map_or(text.len(), |&row| self.end(row).min(text.len()))
    }

    pub fn start(&self, row: Row) -> usize {
        self.starts[row.first as usize] as usize
    }

    /// One past the row's line end.
    pub fn end(&self, row: Row) -> usize {
        self.starts[(row.first + row.fields) as usize] as usize
    }

    /// Without its line end.
    pub fn line<'a>(&self, text: &'a [u8], row: Row) -> &'a [u8] {
        let line = &text[self.start(row)..self.end(row) - 1];
        line.strip_suffix(b"\r").unwrap_or(line)
    }

    #[inline]
    pub fn fault(&self, row: Row) -> Option<Fault> {
        let found = self.faults.get(self.faults.partition_point(|(first, _)| *first < row.first))?;
        (found.0 == row.first).then_some(found.1)
    }

    /// With its quotes. A field that the row lacks is empty.
    #[inline(always)]
    pub fn span(&self, text: &[u8], row: Row, field: usize) -> Span {
        let at = row.first as usize + field;
        if field + 1 < row.fields as usize {
            return Span { start: self.starts[at], end: self.starts[at + 1] - 1 };
        }
        if field >= row.fields as usize {
            return Span::default();
        }
        let (start, end) = (self.starts[at], self.starts[at + 1] - 1);
        Span { start, end: end - u32::from(end > start && text[end as usize - 1] == b'\r') }
    }

    pub fn cell<'a>(&self, dialect: &Dialect, text: &'a [u8], row: Row, field: usize) -> Cell<'a> {
        dialect.cell(&text[self.span(text, row, field).range()])
    }

    pub fn cells<'a>(&self, dialect: &Dialect, text: &'a [u8], row: Row) -> impl Iterator<Item = Cell<'a>> {
        (0..row.fields as usize).map(move |field| self.cell(dialect, text, row, field))
    }
}

fn bits(mask: u64) -> impl Iterator<Item = u32> {
    let mut rest = mask;
    std::iter::from_fn(move || {
        let bit = (rest != 0).then(|| rest.trailing_zeros())?;
        rest &= rest - 1;
        Some(bit)
    })
}

impl Dialect {
    /// Takes off a field's quotes.
    pub fn cell<'a>(&self, field: &'a [u8]) -> Cell<'a> {
        let text = |bytes| std::str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed);
        let padding = field.iter().take_while(|&&byte| byte == b' ').count();
        let Some(rest) = field[padding..].strip_prefix(&[self.quote]) else {
            return Cell { text: text(field), is_quoted: false };
        };
        let inner = &rest[..rest.iter().rposition(|&byte| byte == self.quote).unwrap_or(rest.len())];
        if memchr::memchr2(self.quote, self.escape, inner).is_none() {
            return Cell { text: text(inner), is_quoted: true };
        }
        let (mut plain, mut bytes) = (Vec::with_capacity(inner.len()), inner.iter().copied().peekable());
        while let Some(byte) = bytes.next() {
            let is_special = |byte: &u8| [self.quote, self.escape].contains(byte);
            plain.push(if is_special(&byte) { bytes.next_if(is_special).unwrap_or(byte) } else { byte });
        }
        Cell { text: String::from_utf8_lossy(&plain).into_owned().into(), is_quoted: true }
    }
}
