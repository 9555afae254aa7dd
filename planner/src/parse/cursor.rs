//! Reads the tokens of one statement, for the statements that sqlparser does not read.

use std::sync::Arc;

use sqlparser::tokenizer::{Token, TokenWithSpan};
use tarn_types::{Error, Result};

use super::{Place, Source};

/// The text of an unquoted word, which is lowercase.
pub(super) fn word(token: &Token) -> Option<&str> {
    match token {
        Token::Word(word) if word.quote_style.is_none() => Some(&word.value),
        _ => None,
    }
}

pub(super) struct Cursor<'a> {
    pub source: &'a Arc<Source>,
    rest: &'a [TokenWithSpan],
    end: Place,
}

impl<'a> Cursor<'a> {
    pub fn new(tokens: &'a [TokenWithSpan], source: &'a Arc<Source>) -> Self {
        let end = tokens.last().map_or(Place::END, |last| Place(Place::of(last.span).0 + 1));
        Self { source, rest: tokens, end }
    }

    pub fn rest(&self) -> &'a [TokenWithSpan] {
        self.rest
    }

    /// The semicolon after the statement, or the end of the input.
    pub fn end(&self) -> Place {
        self.end
    }

    fn place(&self) -> Place {
        self.rest.first().map_or(self.end, |token| Place::of(token.span))
    }

    pub fn position(&self) -> usize {
        self.source.offset(self.place())
    }

    /// A syntax error at the next token.
    pub fn error(&self) -> Error {
        self.source.syntax_error(self.place())
    }

    pub fn finish(&self) -> Result<()> {
        if self.rest.is_empty() { Ok(()) } else { Err(self.error()) }
    }

    pub fn peek(&self) -> &'a Token {
        self.rest.first().map_or(&Token::EOF, |token| &token.token)
    }

    pub fn peek_word(&self) -> Option<&'a str> {
        word(self.peek())
    }

    fn skip_if(&mut self, found: bool, tokens: usize) -> bool {
        if found {
            self.rest = &self.rest[tokens..];
        }
        found
    }

    pub fn advance(&mut self, tokens: usize) {
        self.rest = &self.rest[tokens..];
    }

    pub fn eat_token(&mut self, token: &Token) -> bool {
        self.skip_if(self.peek() == token, 1)
    }

    /// Moves past all the words of `phrase`, or none.
    pub fn eat(&mut self, phrase: &str) -> bool {
        // A statement is tried against dozens of phrases, nearly all of which fail here.
        if !self.peek_word().is_some_and(|first| phrase.starts_with(first)) {
            return false;
        }
        let count = phrase.split(' ').count();
        let next = self.rest.iter().take(count).map(|token| word(&token.token));
        self.skip_if(next.eq(phrase.split(' ').map(Some)), count)
    }

    /// A word, quoted or not.
    pub fn name(&mut self) -> Result<String> {
        let Token::Word(word) = self.peek() else { return Err(self.error()) };
        self.rest = &self.rest[1..];
        Ok(word.value.clone())
    }

    /// A word, a string or a signed number.
    pub fn value(&mut self) -> Result<String> {
        let negative = self.eat_token(&Token::Minus);
        let signed = negative || self.eat_token(&Token::Plus);
        let value = match self.peek() {
            Token::Number(digits, _) if negative => format!("-{digits}"),
            Token::Number(digits, _) => digits.clone(),
            Token::SingleQuotedString(text) if !signed => text.clone(),
            Token::Word(word) if !signed => word.value.clone(),
            _ => return Err(self.error()),
        };
        self.rest = &self.rest[1..];
        Ok(value)
    }
}
