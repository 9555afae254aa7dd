//! The words that stand for NULL. Among numbers or dates they can mean nothing else, but `NA` is also Namibia.

use super::{Cell, ValueOptions};

const WORDS: [&str; 12] = ["\\N", "NULL", "NA", "null", "Null", "(null)", "N/A", "n/a", "#N/A", "<NA>", "None", "NaT"];

/// Some of [`WORDS`].
#[derive(Clone, Copy, Default)]
pub(super) struct WordSet(u16);

impl WordSet {
    const BACKSLASH_N: Self = Self(1);
    const NULL: Self = Self(2);
    const NA: Self = Self(4);

    pub fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn words(self) -> Vec<String> {
        WORDS.iter().enumerate().filter(|(at, _)| self.0 >> at & 1 == 1).map(|(_, word)| (*word).to_owned()).collect()
    }
}

/// What one column has shown.
#[derive(Clone, Default)]
pub(super) struct NullWords {
    seen: WordSet,
    has_bare_blank: bool,
    /// Of the values that are neither blank nor such a word.
    has_quoted: bool,
    has_unquoted: bool,
    has_abbreviation: bool,
    has_bare_word: bool,
}

/// What all the columns of a file have shown.
pub(super) struct FileNulls {
    /// The words that stand among numbers or dates.
    typed: WordSet,
    has_bare_blank: bool,
    pub quotes_all: bool,
}

impl NullWords {
    /// Tells whether the cell is blank, or a word that may stand for NULL.
    pub fn observe(&mut self, cell: &Cell, options: &ValueOptions) -> bool {
        const LONGEST_ABBREVIATION: usize = 5;
        let text = cell.text.trim();
        if text.is_empty() || options.nulls.iter().flatten().any(|word| word == text) {
            self.has_bare_blank |= !cell.is_quoted;
            return true;
        }
        if let Some(word) = WORDS.iter().position(|word| *word == text).filter(|_| options.nulls.is_none()) {
            self.seen.0 |= 1 << word;
            self.has_bare_word |= !cell.is_quoted;
            return true;
        }
        *(if cell.is_quoted { &mut self.has_quoted } else { &mut self.has_unquoted }) = true;
        self.has_abbreviation |= text.len() <= LONGEST_ABBREVIATION && text.bytes().all(|it| it.is_ascii_uppercase());
        false
    }

    pub fn seen(&self) -> WordSet {
        self.seen
    }

    /// The words that are NULL if the column is not read as text. One that comes only late is an error.
    pub fn among_values(&self, file: &FileNulls) -> WordSet {
        self.seen.and(file.typed).and(WordSet::BACKSLASH_N).and(WordSet::NULL)
    }

    /// The words that are NULL if it is, and they have no quotes.
    pub fn in_text(&self, file: &FileNulls) -> WordSet {
        let mut words = file.typed.and(WordSet::BACKSLASH_N);
        if self.has_abbreviation || !(self.has_quoted || self.has_unquoted) {
            words.0 &= !WordSet::NA.0;
        }
        if !file.has_bare_blank {
            words = words.and(WordSet::NULL);
        }
        // A writer that quotes all text means something else by a bare word.
        if self.has_quoted && !self.has_unquoted && !file.quotes_all { words.and(self.seen) } else { words }
    }
}

impl FileNulls {
    /// Each column comes with whether it has a type other than text.
    pub fn of<'a>(columns: impl Iterator<Item = (&'a NullWords, bool)>) -> Self {
        let mut file = Self { typed: WordSet::default(), has_bare_blank: false, quotes_all: true };
        let mut quotes_typed = false;
        for (column, is_typed) in columns {
            file.typed = if is_typed { file.typed.and(column.seen) } else { file.typed };
            file.has_bare_blank |= column.has_bare_blank;
            file.quotes_all &= !(column.has_unquoted || column.has_bare_blank || column.has_bare_word);
            quotes_typed |= is_typed;
        }
        file.quotes_all &= quotes_typed;
        file
    }
}
