//! Tells a file's separator and quoting: those under which its first rows are most alike.

use std::ops::Range;

use super::Csv;
use super::index::Index;
use super::scanner::{ABSENT, Dialect};
use crate::text::columns::MAX_COLUMNS;
use crate::text::values::{Cell, Kind};

/// In the order in which they win a tie. The comma is last, being the most usual inside values.
const SEPARATORS: [u8; 5] = *b"\x01\t;|,";
const OPENING_ROWS: usize = 200;

/// One of a file's first rows that is not blank.
pub(super) struct Line<'a> {
    /// With its line end.
    pub range: Range<usize>,
    pub cells: Vec<Cell<'a>>,
    pub follows_blank: bool,
    pub is_faulty: bool,
}

impl Line<'_> {
    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_blank()).count()
    }

    /// Without the blank cells at its end.
    pub fn len(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_blank()).map_or(0, |last| last + 1)
    }
}

/// The first rows of a file, as some dialect divides them.
pub(super) struct Opening<'a> {
    pub dialect: Dialect,
    pub lines: Vec<Line<'a>>,
    /// The number of fields that most of the text is in rows of.
    pub width: usize,
    /// Whether the file has no other rows.
    pub is_whole: bool,
}

impl<'a> Opening<'a> {
    /// Unless it `is_all`, the text may end within a row.
    pub fn read(dialect: Dialect, text: &'a [u8], is_all: bool) -> Self {
        let mut index = Index::default();
        let is_blank = |byte: &u8| byte.is_ascii_whitespace() || *byte == dialect.separator;
        let blanks = &text[..text.iter().take_while(|byte| is_blank(byte)).count()];
        let start = memchr::memrchr2(b'\n', b'\r', blanks).map_or(0, |end| end + 1);
        let reaches_end = index.scan(dialect, text, start, OPENING_ROWS) == text.len();
        if reaches_end && !is_all && index.rows.len() > 1 {
            index.rows.pop();
        }
        let (mut lines, mut follows_blank) = (Vec::new(), false);
        for &row in index.rows.iter().filter(|&&row| text[index.start(row)] != dialect.comment) {
            let cells = index.cells(&dialect, text, row).take(MAX_COLUMNS + 2).collect();
            let range = index.start(row)..index.end(row).min(text.len());
            let line = Line { range, cells, follows_blank, is_faulty: index.fault(row).is_some() };
            follows_blank = line.len() == 0;
            lines.extend((!follows_blank).then_some(line));
        }
        let weight = |width: &usize| lines.iter().filter(|line| line.cells.len() == *width).count() * width;
        let width = lines.iter().rev().map(|line| line.cells.len()).max_by_key(weight).unwrap_or(0);
        Self { dialect, lines, width, is_whole: reaches_end && is_all }
    }

    pub fn detect(csv: &Csv, separator: Option<u8>, text: &'a [u8], is_all: bool) -> Self {
        let occurs = |byte: &u8| memchr::memchr(*byte, text).is_some();
        let is_free = |byte: &u8| ![csv.quote, csv.escape, Some(csv.comment)].contains(&Some(*byte));
        let candidates = SEPARATORS.into_iter().filter(|byte| separator.is_none() && is_free(byte) && occurs(byte));
        let openings = candidates.rev().map(|separator| Self::with_best_quoting(csv, separator, text, is_all));
        let best =
            openings.filter(|it| it.lines.iter().any(|line| line.cells.len() > 1)).max_by_key(|it| it.score(csv));
        best.unwrap_or_else(|| Self::with_best_quoting(csv, separator.unwrap_or(ABSENT), text, is_all))
    }

    /// The standard quoting gives way only to one that makes more sense of the file.
    fn with_best_quoting(csv: &Csv, separator: u8, text: &'a [u8], is_all: bool) -> Self {
        let read = |quote: u8, escape: u8| {
            let escape = Some(csv.escape.unwrap_or(escape)).filter(|&it| it != quote && quote != ABSENT);
            Self::read(
                Dialect { separator, quote, escape: escape.unwrap_or(ABSENT), comment: csv.comment },
                text,
                is_all,
            )
        };
        let quote = csv.quote.unwrap_or(b'"');
        let mut best = read(quote, ABSENT);
        let has_apostrophes = best.lines.first().is_some_and(|line| {
            line.cells.iter().all(|cell| !cell.is_quoted && cell.text.trim_start().starts_with('\''))
        });
        if best.regular_rows() == best.lines.len() && !has_apostrophes {
            return best;
        }
        let is_open = csv.quote.is_none();
        // Files with tabs often have no quoting. In any other, a quote that is not closed is damage.
        let others = [(quote, b'\\', true), (b'\'', ABSENT, is_open), (ABSENT, ABSENT, is_open && separator == b'\t')];
        for (quote, escape, _) in others.into_iter().filter(|(.., is_allowed)| *is_allowed) {
            let other = read(quote, escape);
            let is_used = quote == ABSENT || other.lines.iter().flat_map(|line| &line.cells).any(|cell| cell.is_quoted);
            let is_sound = is_used && other.lines.iter().all(|line| !line.is_faulty);
            let is_better = other.irregular_rows() < best.irregular_rows() || has_apostrophes && quote == b'\'';
            if is_sound && is_better {
                best = other;
            }
        }
        best
    }

    fn regular_rows(&self) -> usize {
        self.lines.iter().filter(|line| line.cells.len() == self.width && !line.is_faulty).count()
    }

    fn irregular_rows(&self) -> usize {
        self.lines.len() - self.regular_rows()
    }

    /// The share of the rows that are alike, and then that of the cells that are numbers or dates, in thousandths.
    fn score(&self, csv: &Csv) -> (usize, usize) {
        const ROWS_TYPED: usize = 20;
        let cells = || self.lines.iter().take(ROWS_TYPED).flat_map(|line| &line.cells);
        let typed = cells().filter(|cell| cell.kind(&csv.values).is_some_and(|kind| kind != Kind::Text)).count();
        let is_alike = |line: &&Line| !line.is_faulty && (line.len()..=line.cells.len()).contains(&self.width);
        let alike = if self.width > 1 { self.lines.iter().filter(is_alike).count() } else { 0 };
        (alike * 1000 / self.lines.len().max(1), typed * 1000 / cells().count().max(1))
    }

    /// Whether the writer put a space after every separator.
    pub fn is_spaced(&self, from: usize) -> bool {
        let cells = || self.lines[from..].iter().flat_map(|line| &line.cells[1..]);
        let mut bare = cells().filter(|cell| !cell.is_quoted && !cell.text.is_empty()).peekable();
        bare.peek().is_some() && bare.all(|cell| cell.text.starts_with(' '))
    }
}
