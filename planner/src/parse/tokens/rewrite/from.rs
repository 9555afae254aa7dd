//! The rules for FROM clauses.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::Rewriter;
use crate::parse::cursor::word;
use crate::parse::marker;

/// Functions whose arguments are not a plain list.
const SPECIAL_CALLS: [&str; 8] =
    ["cast", "extract", "normalize", "overlay", "position", "substring", "trim", "try_cast"];

/// Functions that need no parentheses.
#[rustfmt::skip]
const KEYWORD_CALLS: [&str; 12] = [
    "current_catalog", "current_date", "current_role", "current_schema", "current_time", "current_timestamp",
    "current_user", "localtime", "localtimestamp", "session_user", "system_user", "user",
];

/// What is known of the tokens so far between a pair of brackets.
#[derive(Clone, Copy, Default, PartialEq)]
enum Context {
    /// FROM is part of a function's syntax here.
    #[default]
    Expression,
    Statement,
    From,
}

/// The indexes, in order, at which an item of a FROM clause may begin.
pub(super) fn item_starts(tokens: &[TokenWithSpan]) -> Vec<usize> {
    let (mut starts, mut enclosing, mut context) = (Vec::new(), Vec::new(), Context::Expression);
    let word_at = |index: usize| tokens.get(index).and_then(|token| word(&token.token));
    for (index, TokenWithSpan { token, .. }) in tokens.iter().enumerate() {
        let is_item = starts.last() == Some(&index);
        let before = word_at(index.wrapping_sub(1));
        let starts_item = match (token, word(token)) {
            (Token::LParen | Token::LBracket, _) => {
                enclosing.push(context);
                context = if is_item { Context::From } else { Context::Expression };
                is_item
            }
            (Token::RParen | Token::RBracket, _) => {
                context = enclosing.pop().unwrap_or_default();
                false
            }
            (Token::Comma, _) => context == Context::From,
            _ if before == Some("as") || (index > 0 && tokens[index - 1].token == Token::Period) => false,
            (_, Some("join" | "lateral")) => context == Context::From,
            (_, Some("from")) if before == Some("distinct") || starts.last() == Some(&index.wrapping_sub(1)) => false,
            // These follow a join or a sort key.
            (_, Some("using")) if word_at(index + 1).is_none_or(|next| next == "operator") => false,
            (_, Some("from" | "using")) if context != Context::Expression => {
                context = Context::From;
                true
            }
            (_, Some("select" | "update" | "delete" | "merge" | "values")) => {
                context = Context::Statement;
                false
            }
            (_, Some("where" | "group" | "window" | "order" | "returning")) if context == Context::From => {
                context = Context::Statement;
                false
            }
            _ => false,
        };
        starts.extend(starts_item.then_some(index + 1));
    }
    starts
}

impl Rewriter<'_> {
    pub(super) fn starts_from_item(&self, index: usize) -> bool {
        self.from_items.binary_search(&index).is_ok()
    }

    /// Puts a function with a syntax of its own in ROWS FROM, where sqlparser reads any expression.
    pub(super) fn special_function(&mut self, index: usize) -> Option<()> {
        let name = Some(self.word(index)).filter(|_| self.starts_from_item(index))?;
        let last = match self.close(index + 1) {
            Some(close) if SPECIAL_CALLS.contains(&name) => close,
            close if KEYWORD_CALLS.contains(&name) => close.unwrap_or(index),
            _ => return None,
        };
        self.replace(index, 1, &[marker::ROWS_FROM, "("]);
        let token = self.token(index).clone();
        self.edits.entry(index).or_default().push(token);
        self.append(last, &[")"]);
        Some(())
    }

    /// Whether the JOIN at `index` is neither CROSS nor NATURAL.
    pub(super) fn takes_condition(&self, index: usize) -> bool {
        let mut before = (0..index).rev().map(|earlier| self.word(earlier));
        !matches!(
            before.find(|word| !["inner", "outer", "left", "right", "full"].contains(word)),
            Some("cross" | "natural")
        )
    }

    /// sqlparser reads `a JOIN b JOIN c ON … ON …`, but needs parentheses if the inner join takes no condition.
    pub(super) fn nested_join(&mut self, index: usize) -> Option<()> {
        let (mut waiting, mut needs_parentheses) = (1, false);
        let is_in_item = |at: &usize| *self.token(*at) != Token::Comma;
        let condition = self.outside_parentheses(index + 1).take_while(is_in_item).find(|&at| {
            match self.word(at) {
                "join" if self.takes_condition(at) => waiting += 1,
                "join" => needs_parentheses = true,
                "on" | "using" => waiting -= 1,
                _ => {}
            }
            waiting == 0
        })?;
        if needs_parentheses {
            self.append(index, &["("]);
            self.replace(condition, 1, &[")", self.word(condition)]);
        }
        Some(())
    }

    pub(super) fn sample(&mut self, index: usize) -> Option<()> {
        let has_method = matches!(self.token(index + 1), Token::Word(_));
        let has_schema = *self.token(index + 2) == Token::Period && has_method;
        let mut close = self.close(index + 1 + usize::from(has_method) + 2 * usize::from(has_schema))?;
        self.replace(index, 1, &["with", "(", marker::SAMPLE, ","]);
        if !has_method {
            let unit = self.word(close - 1);
            self.append(index, &[if unit == "rows" { marker::SAMPLE_ROWS } else { "bernoulli" }]);
            if matches!(unit, "rows" | "percent") {
                self.replace(close - 1, 1, &[]);
            }
        }
        if self.word(close + 1) == "repeatable"
            && let Some(end) = self.close(close + 2)
        {
            self.replace(close + 1, 1, &[","]);
            close = end;
        }
        self.append(close, &[")"]);
        Some(())
    }
}
