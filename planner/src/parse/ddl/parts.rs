//! The pieces of grammar that several statements share.

use std::collections::BTreeMap;
use std::sync::Arc;

use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan};
use tarn_types::{Error, Result, TimePrecision, Type};

use crate::ddl::{Expression, Name, syntax_error};
use crate::parse::cursor::{Cursor, word};
use crate::parse::{Place, is_reserved, query_or_other, read_start, type_name};
use crate::{Identifier, QueryText, Statement};

impl Cursor<'_> {
    pub(in crate::parse) fn require(&mut self, phrase: &str) -> Result<()> {
        phrase.split(' ').try_for_each(|word| if self.eat(word) { Ok(()) } else { Err(self.error()) })
    }

    pub(in crate::parse) fn require_token(&mut self, token: &Token) -> Result<()> {
        if self.eat_token(token) { Ok(()) } else { Err(self.error()) }
    }

    pub(in crate::parse) fn eat_any(&mut self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.eat(phrase))
    }

    pub(in crate::parse) fn ends_with(&self, phrase: &str) -> bool {
        let last = self.rest().iter().rev().take(phrase.split(' ').count());
        last.map(|token| word(&token.token)).eq(phrase.rsplit(' ').map(Some))
    }

    /// Fails if one of these phrases comes next, with the name of the feature that it begins.
    pub(super) fn refuse(&mut self, features: &[(&str, &str)]) -> Result<()> {
        let position = self.position();
        let found = features.iter().find(|(phrase, _)| self.eat(phrase));
        found.map_or(Ok(()), |(_, feature)| Err(Error::unsupported(feature).at(position)))
    }

    pub(super) fn cascade(&mut self) -> bool {
        !self.eat("restrict") && self.eat("cascade")
    }

    /// The name of an object, which is a reserved word only if it is quoted.
    pub(in crate::parse) fn object(&mut self) -> Result<Identifier> {
        if self.peek_word().is_some_and(is_reserved) { Err(self.error()) } else { self.label() }
    }

    fn label(&mut self) -> Result<Identifier> {
        let quoted = self.peek_word().is_none();
        Ok(Identifier { name: self.name()?, quoted })
    }

    pub(super) fn dotted(&mut self) -> Result<Vec<Identifier>> {
        let mut parts = vec![self.object()?];
        while self.eat_token(&Token::Period) {
            parts.push(self.label()?);
        }
        Ok(parts)
    }

    /// There is one database, and any name reaches it.
    pub(in crate::parse) fn relation(&mut self) -> Result<Name> {
        let position = self.position();
        match &self.dotted()?[..] {
            [name] => Ok(Name { schema: None, name: name.clone() }),
            [schema, name] | [_, schema, name] => Ok(Name { schema: Some(schema.clone()), name: name.clone() }),
            parts => {
                let name = parts.iter().map(|part| part.name.as_str()).collect::<Vec<_>>().join(".");
                Err(syntax_error(format!("improper qualified name (too many dotted names): {name}"), position))
            }
        }
    }

    pub(in crate::parse) fn string(&mut self) -> Result<String> {
        if matches!(self.peek(), Token::SingleQuotedString(_)) { self.value() } else { Err(self.error()) }
    }

    pub(in crate::parse) fn unsigned<T: std::str::FromStr>(&mut self) -> Result<T> {
        let Token::Number(digits, _) = self.peek() else { return Err(self.error()) };
        let number = digits.parse().map_err(|_| self.error())?;
        self.advance(1);
        Ok(number)
    }

    pub(in crate::parse) fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat_token(&Token::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub(in crate::parse) fn bracketed<T>(&mut self, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.require_token(&Token::LParen)?;
        let inside = inside(self)?;
        self.require_token(&Token::RParen).map(|()| inside)
    }

    pub(in crate::parse) fn bracketed_list<T>(&mut self, item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.bracketed(|cursor| cursor.separated(item))
    }

    pub(super) fn columns(&mut self) -> Result<Vec<Identifier>> {
        self.bracketed_list(Self::object)
    }

    pub(in crate::parse) fn optional_columns(&mut self) -> Result<Vec<Identifier>> {
        if *self.peek() == Token::LParen { self.columns() } else { Ok(Vec::new()) }
    }

    /// A string, or words joined by dots. Keys are case-sensitive, so the words are not folded.
    pub(super) fn property_key(&mut self) -> Result<String> {
        if self.peek_word().is_none() {
            return self.value();
        }
        let first = self.rest();
        self.name()?;
        while self.eat_token(&Token::Period) {
            self.name()?;
        }
        Ok(self.source.slice(self.range_since(first)).to_owned())
    }

    pub(super) fn properties(&mut self) -> Result<BTreeMap<String, String>> {
        let pairs = self.bracketed_list(|cursor| {
            let key = cursor.property_key()?;
            cursor.eat_token(&Token::Eq);
            Ok((key, cursor.value()?))
        })?;
        Ok(pairs.into_iter().collect())
    }

    /// The bytes of the tokens that have been read since the rest was `earlier`.
    fn range_since(&self, earlier: &[TokenWithSpan]) -> std::ops::Range<usize> {
        let read = &earlier[..earlier.len() - self.rest().len()];
        let ends = read.first().zip(read.last());
        ends.and_then(|(first, last)| self.source.range(Place::of(first.span), Place::of(last.span)))
            .unwrap_or_default()
    }

    pub(in crate::parse) fn standalone_expression(&mut self) -> Result<Expression> {
        let first = self.rest();
        let ast = self.delegate(|parser| parser.parse_expr())?;
        Ok(Expression { ast: Arc::new(ast), source: Arc::clone(self.source), range: self.range_since(first) })
    }

    pub(in crate::parse) fn column_type(&mut self) -> Result<(Type, Option<TimePrecision>)> {
        const SERIALS: [&str; 6] = ["serial", "bigserial", "smallserial", "serial2", "serial4", "serial8"];
        self.refuse(&SERIALS.map(|name| (name, "type serial")))?;
        let position = self.position();
        crate::bind::column_type(&self.delegate(type_name::parse)?).map_err(|error| error.at(position))
    }

    /// Reads the query that makes up the statement but for its `last` tokens. Gives its text too.
    pub(in crate::parse) fn query_until(&mut self, last: usize) -> Result<(QueryText, String)> {
        let first = self.rest();
        let tokens = &first[..first.len().saturating_sub(last)];
        let misplaced = self.error();
        if tokens.is_empty() {
            return Err(misplaced);
        }
        self.advance(tokens.len());
        match query_or_other(&Cursor::new(tokens, self.source))? {
            Statement::Query(query) => Ok((query, self.source.slice(self.range_since(first)).to_owned())),
            Statement::Unsupported(error) => Err(error),
            _ => Err(misplaced),
        }
    }

    /// Lets sqlparser read as much as it will of the current list item.
    fn delegate<T>(&mut self, read: impl FnOnce(&mut Parser) -> Result<T, ParserError>) -> Result<T> {
        let (item, after) = self.rest().split_at(item_length(self.rest()));
        let end = after.first().map_or(self.end(), |token| Place::of(token.span));
        let (tree, next) = read_start(self.source, item, end, read)?;
        self.advance(item.partition_point(|token| Place::of(token.span) < next));
        Ok(tree)
    }
}

/// How many tokens come before the comma or bracket that ends a list item.
fn item_length(tokens: &[TokenWithSpan]) -> usize {
    let mut depth = 0;
    let end = tokens.iter().position(|token| {
        match token.token {
            Token::Comma | Token::RParen if depth == 0 => return true,
            Token::LParen | Token::LBracket => depth += 1,
            Token::RParen | Token::RBracket => depth -= 1,
            _ => {}
        }
        false
    });
    end.unwrap_or(tokens.len())
}
