//! Refuses a query whose syntax tree would be deep enough to overflow a stack, which would abort the process.
//!
//! The check is on tokens because a tree that is too deep cannot even be dropped. Chains count as well as brackets:
//! the parser reads `a + b + c` in a loop, but each operator adds a level to the tree.

use sqlparser::tokenizer::{Token, TokenWithSpan};
use tarn_types::{Error, Result, SqlState};

use super::cursor::word;

/// The stack, in bytes, that a thread needs to parse, bind, optimize or drop any statement that [`crate::parse`]
/// accepts. Untouched stack costs nothing.
pub const STACK_SIZE: usize = 256 << 20;

/// The parser's own limit, above anything that passes [`check`].
pub(super) const PARSER_RECURSION: usize = 2 * LIMIT / LEVEL;

/// The limit, in links.
const LIMIT: usize = 101_000;
/// A link of a chain that the binder flattens, so that only dropping the tree recurses on it.
const LINK: usize = 1;
/// A level that every later step recurses on.
const LEVEL: usize = 25;
/// A level that the parser recurses on too, with far larger frames.
const BRACKET: usize = 75;

pub(crate) fn too_complex() -> Error {
    Error::new(SqlState::STATEMENT_TOO_COMPLEX, "statement is too complex")
        .hint("Nest it less deeply, or split it into several statements.")
}

/// An upper bound on the depth of what stands between a pair of brackets.
#[derive(Default)]
struct Group {
    /// Set operations and joins, which stand above everything else.
    set_operations: usize,
    /// The deepest list item that has ended.
    deepest_item: usize,
    /// The ANDs and ORs of the current item, and its deepest term that has ended.
    connectives: usize,
    deepest_term: usize,
    /// The operators of the current term, and its deepest bracket.
    operators: usize,
    deepest_bracket: usize,
    /// Whether the next AND belongs to a BETWEEN.
    in_between: bool,
}

impl Group {
    fn end_term(&mut self) {
        self.deepest_term = self.deepest_term.max(self.operators + self.deepest_bracket);
        (self.operators, self.deepest_bracket) = (0, 0);
    }

    fn end_item(&mut self) {
        self.end_term();
        self.deepest_item = self.deepest_item.max(self.connectives + self.deepest_term);
        (self.connectives, self.deepest_term) = (0, 0);
    }

    fn depth(mut self) -> usize {
        self.end_item();
        self.set_operations + self.deepest_item
    }

    fn add(&mut self, token: &Token, next: Option<&str>) {
        match (word(token), token) {
            (Some("and"), _) if self.in_between => self.in_between = false,
            (Some("and" | "or"), _) => {
                self.end_term();
                self.connectives += LINK;
            }
            (Some("union" | "intersect" | "except"), _) => {
                self.end_item();
                self.set_operations += if (word(token), next) == (Some("union"), Some("all")) { LINK } else { LEVEL };
            }
            (Some("when" | "then" | "else"), _) | (_, Token::Comma) => self.end_item(),
            (Some("between"), _) => {
                self.in_between = true;
                self.operators += LEVEL;
            }
            (Some("join"), _) => self.set_operations += LEVEL,
            (Some("not" | "is" | "isnull" | "notnull" | "in" | "like" | "ilike" | "similar"), _)
            | (Some("at" | "collate" | "overlaps" | "operator" | "symmetric" | "variadic"), _) => {
                self.operators += LEVEL
            }
            (_, Token::Word(_) | Token::Number(..) | Token::SingleQuotedString(_))
            | (_, Token::Placeholder(_) | Token::Period) => {}
            _ => self.operators += LEVEL,
        }
    }
}

pub(super) fn check(tokens: &[TokenWithSpan]) -> Result<()> {
    // Each enclosing group comes with whether CASE opened the group inside it.
    let mut enclosing: Vec<(Group, bool)> = Vec::new();
    let mut group = Group::default();
    for (index, TokenWithSpan { token, .. }) in tokens.iter().enumerate() {
        let previous = index.checked_sub(1).map_or(&Token::EOF, |previous| &tokens[previous].token);
        if matches!(token, Token::Word(_)) && (*previous == Token::Period || word(previous) == Some("as")) {
            continue;
        }
        match (word(token), token) {
            (Some("case"), _) | (_, Token::LParen | Token::LBracket) => {
                // Each subscript of a chain applies to the result of those before it.
                group.operators += if *token == Token::LBracket { LEVEL } else { 0 };
                if enclosing.len() > LIMIT / BRACKET {
                    return Err(too_complex());
                }
                enclosing.push((std::mem::take(&mut group), word(token).is_some()));
            }
            (Some("end"), _) | (_, Token::RParen | Token::RBracket) => {
                if let Some((outer, _)) = enclosing.pop_if(|(_, case)| *case == word(token).is_some()) {
                    group = close(outer, group);
                }
            }
            _ => group.add(token, tokens.get(index + 1).and_then(|next| word(&next.token))),
        }
    }
    let whole = enclosing.into_iter().rev().fold(group, |inner, (outer, _)| close(outer, inner));
    if whole.depth() > LIMIT { Err(too_complex()) } else { Ok(()) }
}

fn close(mut outer: Group, inner: Group) -> Group {
    outer.deepest_bracket = outer.deepest_bracket.max(inner.depth() + BRACKET);
    outer
}
