//! The way back from tokens and syntax trees to the text.

use std::ops::Range;

use sqlparser::tokenizer::{Location, Span};
use tarn_types::{Error, SqlState};

/// A token's number, counted without whitespace.
///
/// Tokens carry this in their span, in place of a line and column. sqlparser keeps no span for operators and most
/// keywords, but their places can be counted from a neighbour's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Place(pub usize);

impl Place {
    /// Stands for the end of the input, and for a place that is not known.
    pub const END: Self = Self(usize::MAX);

    pub fn of(span: Span) -> Self {
        if span.start.line == 0 { Self::END } else { Self(span.start.column as usize) }
    }

    /// Reads the place from the end of a parser's message, which is the only form in which it is reported.
    pub fn in_message(message: &str) -> Self {
        message.rsplit_once(" at Line: 1, Column: ").and_then(|(_, place)| place.parse().ok()).map_or(Self::END, Self)
    }

    pub fn span(self) -> Span {
        let location = Location::new(1, self.0 as u64);
        Span::new(location, location)
    }

    pub fn back(self, tokens: usize) -> Self {
        if self == Self::END { self } else { Self(self.0.saturating_sub(tokens)) }
    }
}

/// The text that was parsed, and the bytes of each token.
#[derive(Default)]
pub(crate) struct Source {
    pub(super) text: String,
    pub(super) tokens: Vec<Range<usize>>,
}

impl Source {
    /// The byte offset of a token.
    pub fn offset(&self, place: Place) -> usize {
        self.tokens.get(place.0).map_or(self.text.len(), |token| token.start)
    }

    /// A token as it was written.
    pub fn spelling(&self, place: Place) -> Option<&str> {
        self.tokens.get(place.0).map(|token| &self.text[token.clone()])
    }

    /// The bytes from one token through another.
    pub fn range(&self, first: Place, last: Place) -> Option<Range<usize>> {
        Some(self.tokens.get(first.0)?.start..self.tokens.get(last.0)?.end)
    }

    pub fn slice(&self, bytes: Range<usize>) -> &str {
        &self.text[bytes]
    }

    pub fn syntax_error(&self, place: Place) -> Error {
        let message = match self.spelling(place) {
            Some(token) => format!("syntax error at or near \"{token}\""),
            None => "syntax error at end of input".to_owned(),
        };
        Error::new(SqlState::SYNTAX_ERROR, message).at(self.offset(place))
    }
}
